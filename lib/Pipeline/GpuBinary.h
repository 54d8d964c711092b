//===- GpuBinary.h - A cubin in a gpu.binary, and its evidence ------------===//
//
// Tools that lack kopt's dialect must be able to read the binary. So everything
// is stored in builtin attributes, and the plan and the report are JSON
// strings.
//
//===----------------------------------------------------------------------===//

#ifndef KOPT_LIB_PIPELINE_GPUBINARY_H
#define KOPT_LIB_PIPELINE_GPUBINARY_H

#include "Build/Assemble.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"

namespace kopt {

/// The file name that locations use for PTX that LLVM generated.
inline constexpr llvm::StringLiteral kGeneratedPtx = "<ptx>";

/// Replaces the module with a gpu.binary, whose object also stores the PTX, the
/// log, ptxas's arguments and the plan.
mlir::gpu::BinaryOp replaceWithBinary(mlir::gpu::GPUModuleOp module,
                                      const PtxBuild &build);

/// Runs every check again, using whatever each object has stored.
Report verifyBinary(mlir::gpu::BinaryOp binary, const Options &launch);
void attachReport(mlir::gpu::BinaryOp binary, const Report &report);

/// Users cannot open the generated PTX, so this moves each location in it to
/// the kernel's location, or else to `fallback`.
void moveOutOfGeneratedPtx(llvm::MutableArrayRef<Finding> findings,
                           const KernelPlans &plans,
                           const SourceLocation &fallback);

} // namespace kopt

#endif // KOPT_LIB_PIPELINE_GPUBINARY_H
