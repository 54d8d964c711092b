//===- ExpandForNVVM.cpp - Rewriting what convert-gpu-to-nvvm cannot lower ===//

#include "Conversion/ExpandForNVVM.h"

#include "Conversion/Fp8Conversions.h"
#include "Dialect/IR/ThreadId.h"
#include "kopt/Hardware/Arch.h"

#include "mlir/Conversion/VectorToSCF/VectorToSCF.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/GPU/Transforms/Passes.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/NVGPU/IR/NVGPUDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/Transforms/LoweringPatterns.h"
#include "mlir/Dialect/Vector/Transforms/VectorRewritePatterns.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

using namespace kopt;
using namespace mlir;

static bool needsPatterns(Operation *op) {
  if (isa<arith::ExtFOp, arith::TruncFOp>(op))
    return llvm::any_of(std::array{op->getOperand(0), Value(op->getResult(0))},
                        [](Value value) {
                          return isa<Float4E2M1FNType, Float8E8M0FNUType>(
                              getElementTypeOrSelf(value));
                        });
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
/// That pass cannot be used, because it does not know the GPU's address spaces.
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
  arith::populateExpandF4E2M1Patterns(patterns);
  arith::populateExpandF8E8M0Patterns(patterns);
  populateGpuBreakDownSubgroupReducePatterns(
      patterns, /*maxShuffleBitwidth=*/32, /*benefit=*/2);
  populateGpuLowerSubgroupReduceToShufflePatterns(patterns, kopt::kWarpSize);
  populateGpuLowerClusteredSubgroupReduceToShufflePatterns(patterns,
                                                           kopt::kWarpSize);
  // Merging blocks would turn immediate operands into block arguments.
  std::ignore =
      applyPatternsGreedily(module, std::move(patterns),
                            GreedyRewriteConfig().setRegionSimplificationLevel(
                                GreedySimplifyRegionLevel::Disabled));
}

static Value expandSubgroupOp(ImplicitLocOpBuilder &b, Operation *op) {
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

/// Upstream splits a vector only if its elements are narrower than a shuffle.
static Value expandVectorReduce(ImplicitLocOpBuilder &b, Operation *op) {
  auto reduce = dyn_cast<gpu::SubgroupReduceOp>(op);
  auto type = reduce ? dyn_cast<VectorType>(reduce.getType()) : nullptr;
  if (!type || type.getElementTypeBitWidth() != 32)
    return nullptr;
  SmallVector<Value> elements =
      vector::ToElementsOp::create(b, reduce.getValue()).getResults();
  for (Value &element : elements)
    element = gpu::SubgroupReduceOp::create(
        b, element, reduce.getOp(), reduce.getUniform(),
        reduce.getClusterSize(), reduce.getClusterStride());
  return vector::FromElementsOp::create(b, type, elements);
}

static Value isIndex(ImplicitLocOpBuilder &b, OpFoldResult position,
                     int64_t index) {
  return arith::CmpIOp::create(b, arith::CmpIPredicate::eq,
                               cast<Value>(position),
                               arith::ConstantIndexOp::create(b, index));
}

static Value extractAt(ImplicitLocOpBuilder &b, Value source,
                       ArrayRef<OpFoldResult> position) {
  if (position.empty())
    return source;
  auto type = cast<VectorType>(source.getType());
  if (type.getRank() == 1 || isa<Attribute>(position.front()))
    return extractAt(b, vector::ExtractOp::create(b, source, position.front()),
                     position.drop_front());
  Value chosen = vector::ExtractOp::create(b, source, 0);
  for (int64_t index = 1; index < type.getDimSize(0); ++index) {
    Value part = vector::ExtractOp::create(b, source, index);
    chosen = arith::SelectOp::create(b, isIndex(b, position.front(), index),
                                     part, chosen);
  }
  return extractAt(b, chosen, position.drop_front());
}

static Value insertAt(ImplicitLocOpBuilder &b, Value value, Value into,
                      ArrayRef<OpFoldResult> position) {
  if (position.empty())
    return value;
  auto type = cast<VectorType>(into.getType());
  if (position.size() > 1)
    value = insertAt(b, value, extractAt(b, into, position.front()),
                     position.drop_front());
  if (type.getRank() == 1 || isa<Attribute>(position.front()))
    return vector::InsertOp::create(b, value, into, position.front());
  for (int64_t index = 0; index < type.getDimSize(0); ++index) {
    Value old = vector::ExtractOp::create(b, into, index);
    Value part = arith::SelectOp::create(b, isIndex(b, position.front(), index),
                                         value, old);
    into = vector::InsertOp::create(b, part, into, index);
  }
  return into;
}

/// LLVM holds the outer dimensions of a vector as an array, which only a
/// constant can index. So each run-time index into one becomes a chain of
/// selects.
static Value expandRunTimeIndex(ImplicitLocOpBuilder &b, Operation *op) {
  if (auto extract = dyn_cast<vector::ExtractOp>(op);
      extract && extract.hasDynamicPosition() &&
      extract.getSourceVectorType().getRank() > 1)
    return extractAt(b, extract.getSource(), extract.getMixedPosition());
  if (auto insert = dyn_cast<vector::InsertOp>(op);
      insert && insert.hasDynamicPosition() &&
      insert.getDestVectorType().getRank() > 1)
    return insertAt(b, insert.getValueToStore(), insert.getDest(),
                    insert.getMixedPosition());
  return nullptr;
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

/// Upstream needs the host's runtime library to copy a strided memref.
static void expandStridedCopy(memref::CopyOp copy) {
  auto isContiguous = [](Type type) {
    auto ranked = dyn_cast<MemRefType>(type);
    return !ranked || ranked.getLayout().isIdentity();
  };
  if (llvm::all_of(copy->getOperandTypes(), isContiguous) ||
      !llvm::all_of(copy->getOperandTypes(), llvm::IsaPred<MemRefType>))
    return;
  ImplicitLocOpBuilder b(copy.getLoc(), copy);
  Value zero = arith::ConstantIndexOp::create(b, 0),
        one = arith::ConstantIndexOp::create(b, 1);
  SmallVector<Value> indices;
  for (int64_t dimension : llvm::seq(copy.getSource().getType().getRank())) {
    auto loop = scf::ForOp::create(
        b, zero, memref::DimOp::create(b, copy.getSource(), dimension), one);
    indices.push_back(loop.getInductionVar());
    b.setInsertionPointToStart(loop.getBody());
  }
  memref::StoreOp::create(b,
                          memref::LoadOp::create(b, copy.getSource(), indices),
                          copy.getTarget(), indices);
  copy.erase();
}

void kopt::expandForNVVM(gpu::GPUModuleOp module) {
  module.walk([](Operation *op) {
    if (auto copy = dyn_cast<memref::CopyOp>(op))
      return expandStridedCopy(copy);
    ImplicitLocOpBuilder b(op->getLoc(), op);
    for (auto expand : {expandSubgroupOp, expandVectorReduce,
                        expandRunTimeIndex, expandFp8Conversion})
      if (Value expanded = expand(b, op)) {
        op->getResult(0).replaceAllUsesWith(expanded);
        return op->erase();
      }
  });
  bool hasWork = false;
  module.walk([&](Operation *op) {
    hasWork |= needsPatterns(op);
    if (auto kernel = dyn_cast<gpu::GPUFuncOp>(op))
      passTensorMapsAsPointers(kernel);
  });
  if (hasWork)
    applyPatterns(module);
}
