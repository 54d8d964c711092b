//===- Assembler.h - Running ptxas through the cache ----------------------===//

#ifndef KOPT_LIB_BUILD_ASSEMBLER_H
#define KOPT_LIB_BUILD_ASSEMBLER_H

#include "Toolchain/Toolchain.h"

namespace kopt {

struct Assembler {
  Ptxas ptxas;
  /// Whether results are cached by their PTX, so that no text is assembled
  /// twice.
  bool usesCache = false;
  /// The digests of the files that the user's arguments name.
  std::string fileDigests = {};

  /// Makes the cache key depend on any file that the arguments name, such as
  /// that of `--apply-controls`.
  void followFilesIn(llvm::ArrayRef<std::string> arguments);

  /// An error means that the toolchain is broken; bad PTX gives an empty cubin.
  /// `meanwhile` runs while ptxas does, so it is not called on a cache hit.
  llvm::Expected<Assembly>
  assemble(llvm::StringRef ptx, Arch arch,
           llvm::ArrayRef<std::string> arguments,
           llvm::function_ref<void()> meanwhile = nullptr) const;
};

} // namespace kopt

#endif // KOPT_LIB_BUILD_ASSEMBLER_H
