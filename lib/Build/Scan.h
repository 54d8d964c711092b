//===- Scan.h - Verifying each format that other toolchains produce -------===//

#ifndef KOPT_LIB_BUILD_SCAN_H
#define KOPT_LIB_BUILD_SCAN_H

#include "Build/Assemble.h"

#include "llvm/Support/MemoryBufferRef.h"

namespace kopt {

/// The fields are those of kopt::Options.
struct ScanOptions {
  std::optional<Arch> arch;
  std::vector<std::string> kernels;
  std::optional<Dim3> block;
  std::string ptxas;
  std::vector<std::string> ptxasArguments;
  unsigned timeoutSeconds = 600;
  bool lineInfo = true;
  unsigned threads = 0;
  std::function<void(llvm::StringRef file, size_t done, size_t total)>
      onProgress;
};

/// A cubin, a fatbin, an object, an archive or a library; or PTX that is not to
/// be assembled.
Report scanBytes(llvm::MemoryBufferRef input, const ScanOptions &options);
/// A cubin, and the file of the PTX that it came from.
Report scanPair(llvm::MemoryBufferRef cubin, llvm::StringRef ptxPath,
                const ScanOptions &options);
/// Null if the text has no line from ptxas.
std::optional<Report> scanLog(llvm::StringRef text, llvm::StringRef file,
                              const ScanOptions &options);

struct PtxBuild {
  Report report;
  std::string cubin, ptx;
};

/// Assembles the PTX and verifies the result.
PtxBuild buildPtx(std::string text, llvm::StringRef file,
                  const ScanOptions &options, bool pins);

} // namespace kopt

#endif // KOPT_LIB_BUILD_SCAN_H
