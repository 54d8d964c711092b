//===- GivenLaunch.h - What the user says of a launch ---------------------===//

#ifndef KOPT_LIB_VERIFY_GIVENLAUNCH_H
#define KOPT_LIB_VERIFY_GIVENLAUNCH_H

#include "Proofs/Sync/Sync.h"
#include "Ptx/Ptx.h"

namespace kopt {

struct GivenLaunch {
  std::optional<Dim3> grid, cluster;
  std::optional<uint64_t> dynamicSmemBytes;
  /// Each is `WHICH=VALUE`, as for --arg and --copy-bytes.
  llvm::ArrayRef<std::string> arguments, copyBytes;
  bool drawsTimeline = false;
};

/// `WHICH=VALUE`, where WHICH is a position or a name, and may end in `+BYTES`.
struct Assignment {
  llvm::StringRef which;
  std::optional<uint64_t> offset;
  SyncParameter::Number value;

  /// The error says what is wrong with the text.
  static llvm::Expected<Assignment> parse(llvm::StringRef text);
};

/// The kernel's parameters, with the values that are given. For MLIR, a
/// position counts the source's arguments, and a memref's fields lie 8 bytes
/// apart.
llvm::Expected<std::vector<SyncParameter>>
readArguments(const PtxFunction &kernel, const KernelReport &report,
              const GivenLaunch &launch);

} // namespace kopt

#endif // KOPT_LIB_VERIFY_GIVENLAUNCH_H
