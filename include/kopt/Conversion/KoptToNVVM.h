//===- KoptToNVVM.h - Patterns that lower kopt's ops ----------------------===//

#ifndef KOPT_CONVERSION_KOPTTONVVM_H
#define KOPT_CONVERSION_KOPTTONVVM_H

namespace mlir {
class ConversionTarget;
class RewritePatternSet;
} // namespace mlir

namespace kopt {

/// The patterns of convert-kopt-to-nvvm, for a frontend that lowers kopt's ops
/// together with its own. They need kopt-lower-roles and kopt-plan-smem to have
/// run, and leave memrefs as they are. They add globals to the enclosing
/// module, so the conversion must run on that module. Use each pattern set for
/// only one conversion.
void populateKoptToNVVMConversionPatterns(mlir::RewritePatternSet &patterns);

/// Marks what those patterns lower as illegal, and what they create as legal.
void configureKoptToNVVMConversionLegality(mlir::ConversionTarget &target);

} // namespace kopt

#endif // KOPT_CONVERSION_KOPTTONVVM_H
