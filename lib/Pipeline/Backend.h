//===- Backend.h - From a lowered gpu.module to PTX -----------------------===//

#ifndef KOPT_LIB_PIPELINE_BACKEND_H
#define KOPT_LIB_PIPELINE_BACKEND_H

#include "kopt/Report/Report.h"

#include "mlir/IR/Operation.h"

namespace kopt {

struct BackendJob {
  Arch arch;
  /// The newest that ptxas reads, for example 87.
  unsigned newestPtxVersion = 0;
  /// libdevice is looked for beside it.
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
  /// By kernel, as `KernelReport::parameterAlignments`.
  llvm::StringMap<std::vector<unsigned>> alignments;
};

/// It honours the options of the module's target.
/// Whatever LLVM treats as fatal comes back as an error, at an op if possible.
llvm::Expected<GeneratedCode> generateCode(mlir::Operation *module,
                                           const BackendJob &job);

/// Whether a file for --link is LLVM IR or bitcode, and not MLIR.
bool isLlvmFile(llvm::StringRef path);

} // namespace kopt

#endif // KOPT_LIB_PIPELINE_BACKEND_H
