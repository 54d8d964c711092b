//===- PtxasOptions.h - What ptxas's arguments add to the PTX -------------===//

#ifndef KOPT_LIB_PTX_PTXASOPTIONS_H
#define KOPT_LIB_PTX_PTXASOPTIONS_H

#include "Hardware/LaunchBounds.h"

#include "llvm/ADT/ArrayRef.h"

namespace kopt {

/// The value of one of ptxas's options, in any of its forms: `--name=V`,
/// `--name V`, `-name=V` or `-name V`.
std::optional<llvm::StringRef>
findPtxasOption(llvm::ArrayRef<std::string> arguments,
                llvm::ArrayRef<llvm::StringRef> names);

/// Replaces each `--options-file` with the arguments in the file. If a file
/// cannot be read, the option stays, so that ptxas reports it.
std::vector<std::string>
expandOptionsFiles(llvm::ArrayRef<std::string> arguments);

/// Adds the bounds that ptxas's arguments give, where `bounds` has none.
void addBoundsFromArguments(LaunchBounds &bounds,
                            llvm::ArrayRef<std::string> ptxasArguments);

} // namespace kopt

#endif // KOPT_LIB_PTX_PTXASOPTIONS_H
