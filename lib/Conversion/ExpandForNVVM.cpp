//===- ExpandForNVVM.cpp - Rewriting what convert-gpu-to-nvvm cannot lower ===//

#include "Conversion/ExpandForNVVM.h"

#include "Dialect/IR/ThreadId.h"
#include "kopt/Hardware/Arch.h"

#include "mlir/Conversion/VectorToSCF/VectorToSCF.h"
#include "mlir/Dialect/GPU/Transforms/Passes.h"
#include "mlir/Dialect/NVGPU/IR/NVGPUDialect.h"
#include "mlir/Dialect/Vector/Transforms/LoweringPatterns.h"
#include "mlir/Dialect/Vector/Transforms/VectorRewritePatterns.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

using namespace kopt;
using namespace mlir;

static bool needsPatterns(Operation *op) {
  if (!isa_and_nonnull<vector::VectorDialect>(op->getDialect()) ||
      isa<vector::ExtractOp, vector::InsertOp>(op))
    return isa<gpu::SubgroupReduceOp>(op);
  auto isWide = [](Type type) {
    return isa<VectorType>(type) && cast<VectorType>(type).getRank() != 1;
  };
  return !isa<vector::BitCastOp, vector::LoadOp, vector::StoreOp,
              vector::ShuffleOp, vector::BroadcastOp, vector::FromElementsOp,
              vector::ToElementsOp, vector::ReductionOp, vector::FMAOp>(op) ||
         llvm::any_of(op->getOperandTypes(), isWide) ||
         llvm::any_of(op->getResultTypes(), isWide);
}

/// Mostly the part of convert-vector-to-llvm that comes before its conversion.
/// That pass itself does not know the GPU's address spaces.
static void applyPatterns(Operation *module) {
  RewritePatternSet patterns(module->getContext());
  vector::populateVectorToVectorCanonicalizationPatterns(patterns);
  vector::populateVectorBitCastLoweringPatterns(patterns);
  vector::populateVectorBroadcastLoweringPatterns(patterns);
  vector::populateVectorContractLoweringPatterns(
      patterns, vector::VectorContractLowering::Dot);
  vector::populateVectorMultiReductionLoweringPatterns(
      patterns, vector::VectorMultiReductionLowering::InnerParallel);
  vector::populateVectorMaskOpLoweringPatterns(patterns);
  vector::populateVectorShapeCastLoweringPatterns(patterns);
  vector::populateVectorInterleaveLoweringPatterns(patterns);
  vector::populateVectorTransposeLoweringPatterns(
      patterns, vector::VectorTransposeLowering::EltWise);
  vector::populateVectorMaskMaterializationPatterns(
      patterns, /*force32BitVectorIndices=*/true);
  vector::populateVectorInsertExtractStridedSliceTransforms(patterns);
  vector::populateVectorRankReducingFMAPattern(patterns);
  vector::populateVectorGatherLoweringPatterns(patterns);
  vector::populateVectorStepLoweringPatterns(patterns);
  vector::populateVectorFromElementsUnrollPatterns(patterns);
  vector::populateVectorToElementsUnrollPatterns(patterns);
  vector::populateVectorTransferLoweringPatterns(patterns,
                                                 /*maxTransferRank=*/1);
  populateVectorToSCFConversionPatterns(
      patterns, VectorTransferToSCFOptions().enableFullUnroll());
  populateGpuBreakDownSubgroupReducePatterns(
      patterns, /*maxShuffleBitwidth=*/32, /*benefit=*/2);
  populateGpuLowerSubgroupReduceToShufflePatterns(patterns, kopt::kWarpSize);
  populateGpuLowerClusteredSubgroupReduceToShufflePatterns(patterns,
                                                           kopt::kWarpSize);
  // Merging blocks would turn immediate operands into block arguments.
  std::ignore =
      applyPatternsGreedily(module, std::move(patterns),
                            GreedyRewriteConfig().setRegionSimplificationLevel(
                                GreedySimplifyRegionLevel::Normal));
}

/// Null for an op that needs no expansion.
static Value expandSubgroupOp(Operation *op) {
  ImplicitLocOpBuilder b(op->getLoc(), op);
  auto warpSize = [&]() -> Value {
    return arith::ConstantIndexOp::create(b, kopt::kWarpSize);
  };
  if (isa<gpu::SubgroupSizeOp>(op))
    return warpSize();
  if (isa<gpu::SubgroupIdOp>(op)) {
    Value thread = buildLinearThreadId(b);
    return arith::DivUIOp::create(b, thread, warpSize());
  }
  auto broadcast = dyn_cast<gpu::SubgroupBroadcastOp>(op);
  // The first active lane is not known here, so that form is left to fail.
  if (!broadcast || !broadcast.getLane() ||
      (!broadcast.getType().isInteger(32) && !broadcast.getType().isF32()))
    return nullptr;
  return gpu::ShuffleOp::create(
             b, broadcast.getSrc(), broadcast.getLane(),
             arith::ConstantIntOp::create(b, kopt::kWarpSize, 32),
             gpu::ShuffleMode::IDX)
      .getShuffleResult();
}

/// Upstream expects nvgpu's types to be gone before a launch is outlined.
static void passTensorMapsAsPointers(gpu::GPUFuncOp kernel) {
  auto b = ImplicitLocOpBuilder::atBlockBegin(kernel.getLoc(), &kernel.front());
  SmallVector<Type> types(kernel.getArgumentTypes());
  for (auto [argument, type] : llvm::zip(kernel.getArguments(), types)) {
    if (!isa<nvgpu::TensorMapDescriptorType>(type))
      continue;
    auto cast = UnrealizedConversionCastOp::create(b, type, argument);
    argument.replaceAllUsesExcept(cast.getResult(0), cast);
    type = LLVM::LLVMPointerType::get(b.getContext());
    argument.setType(type);
  }
  kernel.setFunctionType(b.getFunctionType(types, kernel.getResultTypes()));
}

void kopt::expandForNVVM(gpu::GPUModuleOp module) {
  bool hasWork = false;
  module.walk([&](Operation *op) {
    hasWork |= needsPatterns(op);
    if (auto kernel = dyn_cast<gpu::GPUFuncOp>(op))
      passTensorMapsAsPointers(kernel);
    if (Value expanded = expandSubgroupOp(op)) {
      op->getResult(0).replaceAllUsesWith(expanded);
      op->erase();
    }
  });
  if (hasWork)
    applyPatterns(module);
}
