//===- KoptToNVVM.cpp - Lower kopt's ops to NVVM and LLVM -----------------===//

#include "Conversion/KoptToNVVM.h"

#include "Dialect/Analysis/KernelFacts.h"
#include "Dialect/IR/AddressSpace.h"
#include "Dialect/Transforms/Steps.h"

#include "mlir/IR/AttrTypeSubElements.h"
#include "llvm/ADT/TypeSwitch.h"

namespace kopt {
#define GEN_PASS_DEF_CONVERTKOPTTONVVM
#include "kopt/Passes.h.inc"
} // namespace kopt

using namespace kopt;
using namespace mlir;

/// Upstream can lower neither kopt's aggregates nor NVVM's name for shared
/// memory. With the accesses lowered, only a view's descriptor is left of them.
static void replaceTypes(Operation *root) {
  AttrTypeReplacer replacer;
  replacer.addReplacement([](MemRefType type) -> std::optional<Type> {
    Builder b(type.getContext());
    MemRefType::Builder changed(type);
    if (isa<StructType, UnionType>(type.getElementType()))
      changed.setElementType(b.getI8Type());
    if (isSharedMemRef(type) &&
        isa<NVVM::NVVMMemorySpaceAttr>(type.getMemorySpace()))
      changed.setMemorySpace(b.getI64IntegerAttr(kSharedSpace));
    return MemRefType(changed);
  });
  replacer.recursivelyReplaceElementsIn(root, /*replaceAttrs=*/true,
                                        /*replaceLocs=*/false,
                                        /*replaceTypes=*/true);
}

namespace {

class Lowering {
public:
  explicit Lowering(Reporter &reporter) : reporter(reporter) {}

  void lower(Operation *op) {
    ImplicitLocOpBuilder b(op->getLoc(), op);
    auto replace = [&](ValueRange values) { op->replaceAllUsesWith(values); };
    llvm::TypeSwitch<Operation *>(op)
        .Case([&](SmemAllocOp alloc) {
          replace(buildView(b, alloc.getType(),
                            alloc.getIsStatic()
                                ? addStatic(b, alloc)
                                : addressInArena(b, op, *alloc.getOffset())));
        })
        .Case([&](gpu::DynamicSharedMemoryOp rest) {
          replace(lowerRest(b, rest));
        })
        .Case([&](SmemFieldOp field) { replace(lowerField(b, field)); })
        .Case([&](SmemAddressOp address) { replace(lowerAddress(b, address)); })
        .Case([&](SmemLoadOp load) { replace(lowerLoad(b, load)); })
        .Case([&](SmemStoreOp store) { lowerStore(b, store); })
        .Case([&](SmemDescriptorOp descriptor) {
          replace(lowerDescriptor(b, descriptor));
        })
        .Case<RegAllocOp, RegDeallocOp>([&](auto) { lowerChange(b, op); })
        .Case([&](WgmmaOp mma) { replace(lowerWgmma(b, mma)); })
        .Case([&](WgmmaFenceOp) {
          replace(pinInPlace(b, op->getOperands()));
          NVVM::WgmmaFenceAlignedOp::create(b);
        })
        .Case([&](WgmmaWaitOp wait) {
          NVVM::WgmmaWaitGroupSyncOp::create(b, wait.getPending());
          replace(pinInPlace(b, op->getOperands()));
        });
    op->erase();
  }

  /// Whether the passes that this one depends on have run.
  bool isReady(Operation *op) {
    auto alloc = dyn_cast<SmemAllocOp>(op);
    auto descriptor = dyn_cast<SmemDescriptorOp>(op);
    if (!isa<SmemSizeOp, WarpSpecializeOp, WgmmaStoreOp>(op) &&
        !(alloc && !alloc.getOffset() && !alloc.getIsStatic()) &&
        !(descriptor && !descriptor.getSwizzleBits()))
      return true;
    return succeeded(reporter.emit(Rule::InvalidInput, op->getLoc(),
                                   "'" + op->getName().getStringRef() +
                                       "' has not been planned",
                                   "put it in a kernel, or in a function that "
                                   "one calls, and run kopt-plan-smem first"));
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

  Value addStatic(ImplicitLocOpBuilder &b, SmemAllocOp alloc) {
    Extent extent = alloc.getExtent();
    return LLVM::AddressOfOp::create(
        b, addGlobal(alloc, "kopt_static",
                     std::max<uint64_t>(extent.sizeInBytes, 1),
                     LLVM::Linkage::Internal, extent.alignment));
  }

  /// One array serves the whole module, because ptxas gives every kernel the
  /// largest alignment of any.
  Value addressInArena(ImplicitLocOpBuilder &b, Operation *op, int64_t offset) {
    constexpr uint64_t kUnplannedAlignment = 16;
    LLVM::GlobalOp &arena = arenas[SymbolTable::getNearestSymbolTable(op)];
    if (!arena)
      arena = addGlobal(op, "kopt_smem", 0, LLVM::Linkage::External, 1);
    auto alloc = dyn_cast<SmemAllocOp>(op);
    uint64_t alignment =
        std::max(*arena.getAlignment(),
                 alloc ? alloc.getExtent().alignment : kUnplannedAlignment);
    for (Operation *parent = op; parent; parent = parent->getParentOp())
      alignment = std::max(alignment, plannedAlignmentOf(parent));
    arena.setAlignment(alignment);
    Value base = LLVM::AddressOfOp::create(b, arena);
    return LLVM::GEPOp::create(
        b, base.getType(), b.getI8Type(), base,
        ArrayRef<LLVM::GEPArg>{int32_t(std::min<int64_t>(offset, 1 << 27))});
  }

  Value lowerRest(ImplicitLocOpBuilder &b, gpu::DynamicSharedMemoryOp op) {
    auto planned = op->getAttrOfType<IntegerAttr>(kOffsetAttr);
    int64_t offset = planned ? planned.getInt() : 0;
    Value total = NVVM::DynamicSmemSize::create(b, b.getI32Type());
    Value size = LLVM::SubOp::create(
        b, total, LLVM::ConstantOp::create(b, b.getI32Type(), offset));
    return buildView(b, op.getType(), addressInArena(b, op, offset), size);
  }

  static void lowerChange(ImplicitLocOpBuilder &b, Operation *op) {
    RegisterChange change = *asRegisterChange(op);
    bool raises = change.direction == RegisterChange::Inc;
    // Two `auto` roles may start with one count. An operand that the text does
    // not use keeps LLVM from merging their ops.
    if (auto role = op->getAttrOfType<IntegerAttr>(kRoleAttr))
      buildAssembly(b, nullptr,
                    LLVM::ConstantOp::create(b, b.getI32Type(), role.getInt())
                        .getResult(),
                    llvm::formatv("setmaxnreg.{0}.sync.aligned.u32 {1};",
                                  raises ? "inc" : "dec", change.count)
                        .str(),
                    "n,~{memory}");
    else
      NVVM::SetMaxRegisterOp::create(
          b, change.count,
          raises ? NVVM::SetMaxRegisterAction::increase
                 : NVVM::SetMaxRegisterAction::decrease);
  }

  Reporter &reporter;
  SymbolTableCollection symbols;
  DenseMap<Operation *, LLVM::GlobalOp> arenas;
};

struct ConvertKoptToNVVMPass
    : kopt::impl::ConvertKoptToNVVMBase<ConvertKoptToNVVMPass> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    Reporter reporter(module);
    lowerRoles(module, {}, reporter);
    Lowering lowering(reporter);
    SmallVector<Operation *> ops;
    bool hasForeignTypes = false;
    auto noteType = [&](Type type) {
      auto memref = dyn_cast<MemRefType>(type);
      hasForeignTypes |=
          memref &&
          (isa<StructType, UnionType>(memref.getElementType()) ||
           isa_and_nonnull<NVVM::NVVMMemorySpaceAttr>(memref.getMemorySpace()));
    };
    module.walk([&](Operation *op) {
      llvm::for_each(op->getOperandTypes(), noteType);
      llvm::for_each(op->getResultTypes(), noteType);
      if ((isa_and_nonnull<KoptDialect>(op->getDialect()) ||
           isa<gpu::DynamicSharedMemoryOp>(op)) &&
          lowering.isReady(op))
        ops.push_back(op);
    });
    if (reporter.failed())
      return signalPassFailure();
    for (Operation *op : ops)
      lowering.lower(op);
    if (hasForeignTypes)
      replaceTypes(module);
  }
};

} // namespace
