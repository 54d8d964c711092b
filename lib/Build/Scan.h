//===- Scan.h - Verifying each format that other toolchains produce -------===//

#ifndef KOPT_LIB_BUILD_SCAN_H
#define KOPT_LIB_BUILD_SCAN_H

#include "Build/Assemble.h"

#include "llvm/Support/MemoryBufferRef.h"

namespace kopt {

/// Checks a cubin, a fatbin, an object, an archive or a library. It also checks
/// PTX, without assembling it.
Report scanBytes(llvm::MemoryBufferRef input, const Options &options);
/// Checks a cubin together with the PTX that it was assembled from. Returns an
/// error if the two do not match.
llvm::Expected<Report> scanPair(llvm::MemoryBufferRef cubin,
                                std::string ptxText, llvm::StringRef ptxName,
                                const Options &options);
/// Checks a build log. Returns null if the text has no line from ptxas.
std::optional<Report> scanLog(llvm::StringRef text, llvm::StringRef file,
                              const Options &options);

} // namespace kopt

#endif // KOPT_LIB_BUILD_SCAN_H
