//===- PtxasOptions.h - What ptxas's arguments add to the PTX -------------===//

#ifndef KOPT_LIB_PTX_PTXASOPTIONS_H
#define KOPT_LIB_PTX_PTXASOPTIONS_H

#include "Hardware/LaunchBounds.h"

#include "llvm/ADT/ArrayRef.h"

namespace kopt {

/// The value of one of ptxas's options, by any of its spellings: `--name=V`,
/// `--name V`, `-name=V` or `-name V`.
std::optional<llvm::StringRef>
findPtxasOption(llvm::ArrayRef<std::string> arguments,
                llvm::ArrayRef<llvm::StringRef> names);

/// Puts the words of each `--options-file` in its place. One that cannot be
/// read stays, for ptxas to complain of.
std::vector<std::string>
expandOptionsFiles(llvm::ArrayRef<std::string> arguments);

/// Adds the bounds that ptxas's arguments give, where `bounds` has none.
void addBoundsFromArguments(LaunchBounds &bounds,
                            llvm::ArrayRef<std::string> ptxasArguments);

} // namespace kopt

#endif // KOPT_LIB_PTX_PTXASOPTIONS_H
