//===- Backend.h - From a lowered gpu.module to PTX -----------------------===//

#ifndef KOPT_LIB_PIPELINE_BACKEND_H
#define KOPT_LIB_PIPELINE_BACKEND_H

#include "kopt/Report/Report.h"

#include "mlir/IR/Operation.h"

namespace kopt {

struct BackendJob {
  Arch arch;
  /// The newest PTX version that ptxas accepts, for example 87 for 8.7.
  unsigned newestPtxVersion = 0;
  /// The search for libdevice starts in the toolkit of this ptxas.
  std::string ptxasPath;
  std::vector<std::string> link;
  /// Keeps device functions visible to the device linker.
  bool relocatable = false;
  /// Stops at optimized LLVM IR.
  bool emitsLlvm = false;
};

struct GeneratedCode {
  std::string text;
  std::vector<Finding> warnings;
  /// Each kernel's `KernelReport::parameterAlignments`.
  llvm::StringMap<std::vector<unsigned>> alignments;
};

/// Generates PTX or LLVM IR, honouring the options of the module's target. A
/// fatal error in LLVM is returned as an error, located at an op if possible.
llvm::Expected<GeneratedCode> generateCode(mlir::Operation *module,
                                           const BackendJob &job);

/// Whether a file for --link is LLVM IR or bitcode, and not MLIR.
bool isLlvmFile(llvm::StringRef path);

} // namespace kopt

#endif // KOPT_LIB_PIPELINE_BACKEND_H
