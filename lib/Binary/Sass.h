//===- Sass.h - The few machine instructions that kopt looks for ----------===//

#ifndef KOPT_LIB_BINARY_SASS_H
#define KOPT_LIB_BINARY_SASS_H

#include "kopt/Report/Report.h"

#include "llvm/ADT/StringMap.h"

namespace kopt {

struct SassSummary {
  /// In address order.
  std::vector<RegisterChange> changes;
  unsigned wgmmaCount = 0;
  /// Whether some wgmma is followed by another before any wait.
  bool wgmmaOverlap = false;
  /// Whether each wgmma is followed by a wait for all wgmmas, although two in a
  /// row use the same accumulator and so need no wait.
  bool wgmmaSerialized = false;
  /// The offsets of stores to local memory.
  std::vector<uint32_t> localStores;
};

/// The encoding is not documented, so kopt decodes it only for architectures on
/// which tests compare it with nvdisasm.
bool canDecodeSass(Arch arch);
SassSummary decodeSass(llvm::StringRef code, Arch arch);

/// Reads the register changes of each function from nvdisasm's listing.
llvm::StringMap<SassSummary> readSassListing(llvm::StringRef listing);

} // namespace kopt

#endif // KOPT_LIB_BINARY_SASS_H
