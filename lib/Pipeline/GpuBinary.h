//===- GpuBinary.h - A cubin in a gpu.binary, and its evidence ------------===//
//
// Tools that lack kopt's dialect must be able to read a binary, so all of this
// is in builtin attributes, and the plan and the report are JSON reports.
//
//===----------------------------------------------------------------------===//

#ifndef KOPT_LIB_PIPELINE_GPUBINARY_H
#define KOPT_LIB_PIPELINE_GPUBINARY_H

#include "Build/Assemble.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"

namespace kopt {

/// The name in locations of PTX that LLVM wrote.
inline constexpr llvm::StringLiteral kGeneratedPtx = "<ptx>";

/// The object keeps the PTX, the log, ptxas's arguments and the plan.
mlir::gpu::BinaryOp replaceWithBinary(mlir::gpu::GPUModuleOp module,
                                      const PtxBuild &build);

/// Uses as much of those as each object has, and proves everything anew.
Report verifyBinary(mlir::gpu::BinaryOp binary, const Options &launch);
void attachReport(mlir::gpu::BinaryOp binary, const Report &report);

/// Nobody can open generated PTX, so what stands in it moves to its kernel.
void moveOutOfGeneratedPtx(llvm::MutableArrayRef<Finding> findings,
                           const Report &plan, const SourceLocation &fallback);

} // namespace kopt

#endif // KOPT_LIB_PIPELINE_GPUBINARY_H
