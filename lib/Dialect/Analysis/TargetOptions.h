//===- TargetOptions.h - What a #nvvm.target asks for besides its chip ----===//

#ifndef KOPT_LIB_DIALECT_ANALYSIS_TARGETOPTIONS_H
#define KOPT_LIB_DIALECT_ANALYSIS_TARGETOPTIONS_H

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

namespace kopt {

struct TargetOptions {
  /// 0, 1 or 3. A target that states no level has upstream's default of 2, so
  /// kopt reads 2 as 3.
  unsigned optimizationLevel = 3;
  /// For example 87.
  std::optional<unsigned> ptxVersion;
  bool flushesDenormals = false;
  std::vector<std::string> ptxasArguments, link;

  /// An option that kopt cannot honour is an error.
  static llvm::Expected<TargetOptions> read(mlir::NVVM::NVVMTargetAttr target);
  /// The options of the op if it is a gpu.module, or else of the enclosing one.
  static llvm::Expected<TargetOptions> of(mlir::Operation *op);

  /// Whether one compilation can serve both.
  bool agreesWith(const TargetOptions &other) const {
    return std::tie(optimizationLevel, flushesDenormals, ptxasArguments) ==
           std::tie(other.optimizationLevel, other.flushesDenormals,
                    other.ptxasArguments);
  }
};

} // namespace kopt

#endif // KOPT_LIB_DIALECT_ANALYSIS_TARGETOPTIONS_H
