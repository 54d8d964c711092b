//===- Backend.h - From a lowered gpu.module to PTX -----------------------===//

#ifndef KOPT_LIB_PIPELINE_BACKEND_H
#define KOPT_LIB_PIPELINE_BACKEND_H

#include "kopt/Hardware/Arch.h"

#include "mlir/IR/Operation.h"

namespace kopt {

struct BackendJob {
  Arch arch;
  /// For example 87. LLVM's newest is used if it is lower.
  unsigned ptxVersion = 0;
  /// libdevice is looked for beside it.
  std::string ptxasPath;
  std::vector<std::string> link;
  /// Keeps device functions visible to the device linker.
  bool relocatable = false;
  bool flushesDenormals = false;
  /// Stops at optimized LLVM IR.
  bool emitsLlvm = false;
};

/// Whatever LLVM treats as fatal comes back as an error, at an op if possible.
llvm::Expected<std::string> generateCode(mlir::Operation *module,
                                         const BackendJob &job);

/// Takes the flags and the files to link from the module's #nvvm.target.
void readTargetOptions(mlir::Operation *module, BackendJob &job);

/// Whether a file for --link is LLVM IR or bitcode, and not MLIR.
bool isLlvmFile(llvm::StringRef path);

} // namespace kopt

#endif // KOPT_LIB_PIPELINE_BACKEND_H
