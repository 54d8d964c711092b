//===- Assembler.h - ptxas, behind the cache ------------------------------===//

#ifndef KOPT_LIB_BUILD_ASSEMBLER_H
#define KOPT_LIB_BUILD_ASSEMBLER_H

#include "Toolchain/Toolchain.h"

namespace kopt {

struct Assembler {
  Ptxas ptxas;
  /// Whether results are kept by their PTX, so that no text is assembled twice.
  bool usesCache = false;
  /// Stands for the files that the user's arguments name.
  std::string fileDigests = {};

  /// Makes the cache follow those files, such as that of `--apply-controls`.
  void followFilesIn(llvm::ArrayRef<std::string> arguments);

  /// An error means that the toolchain is broken, and not the PTX. `meanwhile`
  /// runs beside ptxas, and so not at all after a hit.
  llvm::Expected<Assembly>
  assemble(llvm::StringRef ptx, Arch arch,
           llvm::ArrayRef<std::string> arguments,
           llvm::function_ref<void()> meanwhile = nullptr) const;
};

} // namespace kopt

#endif // KOPT_LIB_BUILD_ASSEMBLER_H
