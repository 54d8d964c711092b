//===- PtxasLog.h - What ptxas printed, alone or inside a build log -------===//

#ifndef KOPT_LIB_BINARY_PTXASLOG_H
#define KOPT_LIB_BINARY_PTXASLOG_H

#include "Report/Catalogue.h"

namespace kopt {

struct PtxasMessage {
  bool isError = false;
  std::string code;
  /// The whole message, without the code and the prefix that ptxas gives every
  /// line.
  std::string text;
  /// Null if kopt does not know the message.
  const PtxasNoteInfo *known = nullptr;
  /// The function that the message names, if any.
  std::string function;
  unsigned ptxLine = 0;
  unsigned logLine = 0;
};

/// The name for a kernel if the log starts after the line that names it.
inline constexpr llvm::StringLiteral kUnnamedKernel = "<unnamed>";

/// One kernel's part of `ptxas -v`. A number that the log lacks is null.
struct KernelLog {
  std::string name, arch;
  std::optional<unsigned> registers;
  std::optional<uint64_t> stackBytes, smemBytes;
  /// The total for the kernel and its callees.
  std::optional<uint64_t> spillStoreBytes, spillLoadBytes;
  unsigned logLine = 0;
  /// Its lines are interleaved with another kernel's.
  bool ambiguous = false;
};

/// Spills that the log does not tie to a kernel.
struct StraySpills {
  /// Empty if the log does not name the function either.
  std::string function;
  uint64_t storeBytes = 0, loadBytes = 0;
  unsigned logLine = 0;
};

/// The output of one ptxas process.
struct PtxasRun {
  std::vector<PtxasMessage> messages;
  std::vector<KernelLog> kernels;
  std::vector<StraySpills> straySpills;
  /// Somewhere in the log two processes wrote at once. ptxas prints a note long
  /// before its kernel's lines, so the messages may then be another run's.
  bool isInParallelBuild = false;

  const KernelLog *findKernel(llvm::StringRef name) const;
};

/// Skips whatever is not ptxas's.
std::vector<PtxasRun> parseBuildLog(llvm::StringRef text);
/// For text that is known to come from a single process.
PtxasRun parsePtxasLog(llvm::StringRef text);

} // namespace kopt

#endif // KOPT_LIB_BINARY_PTXASLOG_H
