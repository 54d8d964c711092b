//===- Scan.h - Verifying each format that other toolchains produce -------===//

#ifndef KOPT_LIB_BUILD_SCAN_H
#define KOPT_LIB_BUILD_SCAN_H

#include "Build/Assemble.h"

#include "llvm/Support/MemoryBufferRef.h"

namespace kopt {

/// A cubin, a fatbin, an object, an archive or a library; or PTX that is not to
/// be assembled.
Report scanBytes(llvm::MemoryBufferRef input, const Options &options);
/// A cubin, and the PTX that it came from. It is an error if they are not that.
llvm::Expected<Report> scanPair(llvm::MemoryBufferRef cubin,
                                std::string ptxText, llvm::StringRef ptxName,
                                const Options &options);
/// Null if the text has no line from ptxas.
std::optional<Report> scanLog(llvm::StringRef text, llvm::StringRef file,
                              const Options &options);

} // namespace kopt

#endif // KOPT_LIB_BUILD_SCAN_H
