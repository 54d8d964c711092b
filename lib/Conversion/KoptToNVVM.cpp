//===- KoptToNVVM.cpp - Patterns that lower kopt's ops --------------------===//

#include "kopt/Conversion/KoptToNVVM.h"

#include "Conversion/Lowerings.h"
#include "Dialect/Analysis/Kernel.h"
#include "Dialect/IR/AddressSpace.h"
#include "Dialect/IR/Attributes.h"
#include "Ptx/Markers.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Transforms/DialectConversion.h"
#include "llvm/Support/FormatVariadic.h"

using namespace kopt;
using namespace mlir;

namespace {

/// The arrays in shared memory that the buffers of each module become.
class SharedArrays {
public:
  Value addStatic(ImplicitLocOpBuilder &b, SmemAllocOp alloc) {
    Extent extent = alloc.getExtent();
    return LLVM::AddressOfOp::create(
        b, addGlobal(alloc, "kopt_static",
                     std::max<uint64_t>(extent.sizeInBytes, 1),
                     LLVM::Linkage::Internal, extent.alignment));
  }

  /// One array serves the whole module, because ptxas gives every kernel the
  /// largest alignment of any external shared array.
  Value addressInArena(ImplicitLocOpBuilder &b, Operation *op, int64_t offset,
                       uint64_t alignment) {
    LLVM::GlobalOp &arena = arenas[SymbolTable::getNearestSymbolTable(op)];
    if (!arena)
      arena = addGlobal(op, "kopt_smem", 0, LLVM::Linkage::External, 1);
    for (Operation *parent = op; parent; parent = parent->getParentOp())
      if (auto plan = getTypedAttr<SmemPlanAttr>(parent, kPlanAttr))
        alignment = std::max(alignment, plan.getAlignment());
    arena.setAlignment(std::max(alignment, *arena.getAlignment()));
    Value base = LLVM::AddressOfOp::create(b, arena);
    return LLVM::GEPOp::create(
        b, base.getType(), b.getI8Type(), base,
        ArrayRef<LLVM::GEPArg>{int32_t(std::min<int64_t>(offset, 1 << 27))});
  }

private:
  LLVM::GlobalOp addGlobal(Operation *user, StringRef name, uint64_t bytes,
                           LLVM::Linkage linkage, uint64_t alignment) {
    Operation *module = SymbolTable::getNearestSymbolTable(user);
    OpBuilder b(user->getContext());
    auto global = LLVM::GlobalOp::create(
        b, user->getLoc(), LLVM::LLVMArrayType::get(b.getI8Type(), bytes),
        /*isConstant=*/false, linkage, name, /*value=*/nullptr, alignment,
        kSharedSpace);
    symbols.getSymbolTable(module).insert(global,
                                          module->getRegion(0).front().begin());
    return global;
  }

  SymbolTableCollection symbols;
  DenseMap<Operation *, LLVM::GlobalOp> arenas;
};

/// Replaces an op with what `lower` builds. No type changes, so the op's own
/// operands serve as well as the adaptor's.
template <typename Op, typename Lower>
struct Lowering : OpConversionPattern<Op> {
  Lowering(MLIRContext *context, Lower lower)
      : OpConversionPattern<Op>(context), lower(std::move(lower)) {}

  LogicalResult
  matchAndRewrite(Op op, typename Op::Adaptor,
                  ConversionPatternRewriter &rewriter) const override {
    if (!isReadyForLowering(op))
      return rewriter.notifyMatchFailure(op, "kopt-plan-smem has not run");
    ImplicitLocOpBuilder b(op.getLoc(), rewriter);
    if constexpr (std::is_void_v<decltype(lower(b, op))>) {
      lower(b, op);
      rewriter.eraseOp(op);
    } else {
      rewriter.replaceOp(op, lower(b, op));
    }
    return success();
  }

  Lower lower;
};

} // namespace

template <typename Op, typename Lower>
static void add(RewritePatternSet &patterns, Lower lower) {
  patterns.add<Lowering<Op, Lower>>(patterns.getContext(), std::move(lower));
}

bool kopt::isReadyForLowering(Operation *op) {
  if (auto alloc = dyn_cast<SmemAllocOp>(op))
    return alloc.getOffset() || alloc.getIsStatic();
  if (auto descriptor = dyn_cast<SmemDescriptorOp>(op))
    return descriptor.getSwizzleBits().has_value();
  if (auto alloc = dyn_cast<TmemAllocOp>(op))
    return alloc.getBase() && alloc.getOffset();
  if (auto mma = dyn_cast<TmemMmaOp>(op))
    return mma.getByThread();
  return !isa<SmemSizeOp, TmemSizeOp, TmemWaitOp, WarpSpecializeOp,
              WgmmaStoreOp>(op);
}

static Value lowerAlloc(ImplicitLocOpBuilder &b, SmemAllocOp op,
                        SharedArrays &arrays) {
  return buildView(b, op.getType(),
                   op.getIsStatic()
                       ? arrays.addStatic(b, op)
                       : arrays.addressInArena(b, op, *op.getOffset(),
                                               op.getExtent().alignment));
}

static Value lowerRuntimeBuffer(ImplicitLocOpBuilder &b,
                                gpu::DynamicSharedMemoryOp op,
                                SharedArrays &arrays) {
  constexpr uint64_t kUnplannedAlignment = 16;
  auto planned = op->getAttrOfType<IntegerAttr>(kOffsetAttr);
  int64_t offset = planned ? planned.getInt() : 0;
  Value total = NVVM::DynamicSmemSize::create(b, b.getI32Type());
  Value size = LLVM::SubOp::create(
      b, total, LLVM::ConstantOp::create(b, b.getI32Type(), offset));
  return buildView(b, op.getType(),
                   arrays.addressInArena(b, op, offset, kUnplannedAlignment),
                   size);
}

static void lowerChange(ImplicitLocOpBuilder &b, Operation *op) {
  RegisterChange change = *asRegisterChange(op);
  bool raises = change.direction == RegisterChange::Inc;
  auto role = op->getAttrOfType<IntegerAttr>(kRoleAttr);
  if (!role) {
    NVVM::SetMaxRegisterOp::create(b, change.count,
                                   raises
                                       ? NVVM::SetMaxRegisterAction::increase
                                       : NVVM::SetMaxRegisterAction::decrease);
    return;
  }
  // Two `auto` roles may start with the same count. The role's index, as an
  // unused operand, keeps LLVM from merging their ops.
  Value index = LLVM::ConstantOp::create(b, b.getI32Type(), role.getInt());
  buildAssembly(b, nullptr, index,
                llvm::formatv("setmaxnreg.{0}.sync.aligned.u32 {1};",
                              raises ? "inc" : "dec", change.count)
                    .str(),
                "n,~{memory}");
}

static void lowerSend(ImplicitLocOpBuilder &b, ClusterSendOp op) {
  SmallVector<Value> operands{
      buildPeerAddress(b, op.getAddress(), op.getRank()),
      buildPeerAddress(b, op.getBarrier(), op.getRank())};
  std::string constraints = "r,r,";
  for (Value word : splitRegisters(b, op.getValue())) {
    operands.push_back(word);
    constraints += word.getType().isF32() ? "f," : "r,";
  }
  int64_t words = op.getValue().getType().getNumElements();
  buildAssembly(b, nullptr, operands,
                llvm::formatv("st.async.shared::cluster.mbarrier::complete_tx::"
                              "bytes{0}.b32 [$0], {1}, [$1];",
                              words > 1 ? ".v" + std::to_string(words) : "",
                              words > 1 ? operandList(2, words) : "$2")
                    .str(),
                constraints + "~{memory}");
}

static SmallVector<Value> lowerFence(ImplicitLocOpBuilder &b, WgmmaFenceOp op) {
  SmallVector<Value> pinned = pinInPlace(b, op->getOperands());
  NVVM::WgmmaFenceAlignedOp::create(b);
  return pinned;
}

static SmallVector<Value> lowerWait(ImplicitLocOpBuilder &b, WgmmaWaitOp op) {
  NVVM::WgmmaWaitGroupSyncOp::create(b, op.getPending());
  return pinInPlace(b, op->getOperands());
}

void kopt::populateKoptToNVVMConversionPatterns(RewritePatternSet &patterns) {
  auto arrays = std::make_shared<SharedArrays>();
  add<SmemAllocOp>(patterns, [arrays](ImplicitLocOpBuilder &b, SmemAllocOp op) {
    return lowerAlloc(b, op, *arrays);
  });
  add<gpu::DynamicSharedMemoryOp>(
      patterns,
      [arrays](ImplicitLocOpBuilder &b, gpu::DynamicSharedMemoryOp op) {
        return lowerRuntimeBuffer(b, op, *arrays);
      });
  add<SmemInUseOp>(patterns, [](ImplicitLocOpBuilder &, SmemInUseOp) {});
  add<SmemDeallocOp>(patterns, [](ImplicitLocOpBuilder &, SmemDeallocOp) {});
  add<SmemFieldOp>(patterns, lowerField);
  add<SmemAddressOp>(patterns, lowerAddress);
  add<SmemLoadOp>(patterns, lowerLoad);
  add<SmemStoreOp>(patterns, lowerStore);
  add<SmemDescriptorOp>(patterns, lowerDescriptor);
  add<RegAllocOp>(patterns, lowerChange);
  add<RegDeallocOp>(patterns, lowerChange);
  add<RequireOp>(patterns, [](ImplicitLocOpBuilder &b, RequireOp op) {
    buildAssembly(b, nullptr, op.getCondition(),
                  formatRequirement(op.getMessage()), "b");
  });
  add<ClusterSendOp>(patterns, lowerSend);
  add<PrintOp>(patterns, lowerPrint);
  add<vector::PrintOp>(patterns, lowerVectorPrint);
  add<WgmmaOp>(patterns, lowerWgmma);
  add<WgmmaFenceOp>(patterns, lowerFence);
  add<WgmmaWaitOp>(patterns, lowerWait);
  add<TmemAllocOp>(patterns, lowerTmemAlloc);
  add<TmemViewOp>(patterns, lowerTmemView);
  add<TmemAddressOp>(patterns, lowerTmemAddress);
  add<TmemLoadOp>(patterns, lowerTmemLoad);
  add<TmemStoreOp>(patterns, lowerTmemStore);
  add<TmemMmaOp>(patterns, lowerTmemMma);
}

void kopt::configureKoptToNVVMConversionLegality(ConversionTarget &target) {
  target.addIllegalDialect<KoptDialect>();
  target.addIllegalOp<gpu::DynamicSharedMemoryOp>();
  target.addLegalDialect<LLVM::LLVMDialect, NVVM::NVVMDialect>();
  target.addDynamicallyLegalOp<vector::PrintOp>(
      std::not_fn(isPrintableOnDevice));
  target.addLegalOp<UnrealizedConversionCastOp, arith::BitcastOp,
                    arith::IndexCastOp, vector::BitCastOp, vector::ExtractOp,
                    vector::InsertOp>();
}
