//===- AdoptSmem.cpp - Upstream's shared memory, as kopt's ops ------------===//

#include "Dialect/Analysis/StaticMemory.h"
#include "Dialect/IR/AddressSpace.h"
#include "Dialect/IR/Attributes.h"
#include "Dialect/Transforms/Memory/BufferPass.h"

#include "mlir/Dialect/NVGPU/IR/NVGPUDialect.h"
#include "llvm/ADT/TypeSwitch.h"

namespace kopt {
#define GEN_PASS_DEF_ADOPTSMEM
#include "kopt/Passes.h.inc"
} // namespace kopt

using namespace kopt;
using namespace mlir;

/// Null if the type cannot be a buffer.
static SmemAllocOp createBuffer(ImplicitLocOpBuilder &b, Type type,
                                StringRef name,
                                std::optional<int64_t> alignment,
                                Reporter &reporter) {
  llvm::Error error =
      isSharedMemRef(type)
          ? extentOf(type, alignment).takeError()
          : llvm::createStringError(
                "a workgroup attribution must be a memref in shared memory");
  if (error) {
    reporter.emit(std::move(error), b.getLoc());
    return nullptr;
  }
  auto buffer = SmemAllocOp::create(b, cast<MemRefType>(type), name);
  if (alignment)
    buffer.setAlignmentAttr(b.getI64IntegerAttr(*alignment));
  return buffer;
}

template <typename KernelOp>
static void adoptAttributions(KernelOp kernel, Reporter &reporter) {
  Block &entry = kernel.getBody().front();
  auto attributions = llvm::to_vector(kernel.getWorkgroupAttributions());
  auto b = ImplicitLocOpBuilder::atBlockBegin(kernel.getLoc(), &entry);
  for (auto [index, attribution] : llvm::enumerate(attributions)) {
    std::optional<int64_t> alignment;
    if constexpr (std::is_same_v<KernelOp, gpu::GPUFuncOp>)
      if (Attribute asked =
              kernel.getWorkgroupAttributionAttr(index, "llvm.align");
          asked && isSmallInteger(asked))
        alignment = cast<IntegerAttr>(asked).getValue().getSExtValue();
    b.setLoc(attribution.getLoc());
    SmemAllocOp buffer =
        createBuffer(b, attribution.getType(),
                     "workgroup" + std::to_string(index), alignment, reporter);
    if (!buffer)
      return;
    buffer.setIsStatic(true);
    attribution.replaceAllUsesWith(buffer);
  }
  if (attributions.empty())
    return;
  entry.eraseArguments(attributions.front().getArgNumber(),
                       attributions.size());
  kernel->setAttr(KernelOp::getNumWorkgroupAttributionsAttrName(),
                  b.getI64IntegerAttr(0));
  kernel->removeAttr("workgroup_attrib_attrs");
}

/// Upstream gives no alignment to a vector of packed elements, so each element
/// is moved on its own.
static void
forEachElement(ImplicitLocOpBuilder &b, VectorType type, ValueRange indices,
               function_ref<void(int64_t position, ValueRange indices)> visit) {
  SmallVector<Value> own(indices);
  for (int64_t position = 0; position < type.getNumElements(); ++position) {
    own.back() = arith::AddIOp::create(
        b, indices.back(), arith::ConstantIndexOp::create(b, position));
    visit(position, own);
  }
}

/// Whether it replaced the op.
static bool adoptPackedAccess(Operation *op, ImplicitLocOpBuilder &b) {
  // Like upstream's ops, these ignore a swizzle.
  DenseI32ArrayAttr raw = b.getDenseI32ArrayAttr({0, 0, 0});
  auto load = [&](TypedValue<MemRefType> view, ValueRange indices) -> Value {
    return SmemLoadOp::create(b, view.getType().getElementType(), view, indices,
                              raw);
  };
  return llvm::TypeSwitch<Operation *, bool>(op)
      .Case([&](memref::LoadOp scalar) {
        scalar.replaceAllUsesWith(
            load(scalar.getMemref(), scalar.getIndices()));
        return true;
      })
      .Case([&](memref::StoreOp scalar) {
        SmemStoreOp::create(b, scalar.getValue(), scalar.getMemref(),
                            scalar.getIndices(), raw);
        return true;
      })
      .Case([&](vector::LoadOp wide) {
        if (wide.getType().getRank() != 1 || wide.getIndices().empty())
          return false;
        SmallVector<Value> elements;
        forEachElement(b, wide.getType(), wide.getIndices(),
                       [&](int64_t, ValueRange at) {
                         elements.push_back(load(wide.getBase(), at));
                       });
        wide.replaceAllUsesWith(
            vector::FromElementsOp::create(b, wide.getType(), elements)
                .getResult());
        return true;
      })
      .Case([&](vector::StoreOp wide) {
        if (wide.getVectorType().getRank() != 1 || wide.getIndices().empty())
          return false;
        forEachElement(b, wide.getVectorType(), wide.getIndices(),
                       [&](int64_t position, ValueRange at) {
                         SmemStoreOp::create(
                             b,
                             vector::ExtractOp::create(
                                 b, wide.getValueToStore(), position),
                             wide.getBase(), at, raw);
                       });
        return true;
      })
      .Default(false);
}

/// Whether it replaced the op.
static bool adoptOp(Operation *op, Reporter &reporter) {
  ImplicitLocOpBuilder b(op->getLoc(), op);
  return llvm::TypeSwitch<Operation *, bool>(op)
      .Case<memref::AllocOp, memref::AllocaOp>([&](auto alloc) {
        SmemAllocOp buffer = isSharedMemRef(alloc.getType())
                                 ? createBuffer(b, alloc.getType(), "",
                                                alloc.getAlignment(), reporter)
                                 : nullptr;
        if (buffer)
          op->replaceAllUsesWith(buffer);
        return bool(buffer);
      })
      .Case([&](memref::DeallocOp dealloc) {
        return isSharedMemRef(dealloc.getMemref().getType()) &&
               SmemDeallocOp::create(b, dealloc.getMemref());
      })
      .Case([&](nvgpu::MBarrierCreateOp create) {
        nvgpu::MBarrierGroupType group = create.getType();
        if (!isSharedSpace(group.getMemorySpace()))
          return false;
        auto type =
            MemRefType::get({group.getNumBarriers()}, b.getI64Type(),
                            AffineMap(), b.getI64IntegerAttr(kSharedSpace));
        op->replaceAllUsesWith(UnrealizedConversionCastOp::create(
            b, group, SmemAllocOp::create(b, type, "mbarrier").getResult()));
        return true;
      })
      .Default([&](Operation *) {
        // A view may also be the value that is stored.
        auto base = isa<memref::StoreOp>(op) ? op->getOperands().drop_front()
                                             : op->getOperands();
        return llvm::any_of(base.getTypes(), isPackedMemRef) &&
               adoptPackedAccess(op, b);
      });
}

static void adopt(const Kernel &kernel, Reporter &reporter) {
  if (auto function = dyn_cast<gpu::GPUFuncOp>(kernel.op))
    adoptAttributions(function, reporter);
  else if (auto launch = dyn_cast<gpu::LaunchOp>(kernel.op))
    adoptAttributions(launch, reporter);
  SymbolTableCollection symbols;
  // An external array starts where kopt's dynamic buffers would.
  bool hasArena = !StaticMemory::of(kernel, symbols).externalUse;
  kernel.body().walk([&](Operation *op) {
    Operation *before = op->getPrevNode();
    if (!adoptOp(op, reporter))
      return;
    for (Operation *added = op->getPrevNode(); added != before;
         added = added->getPrevNode()) {
      auto buffer = dyn_cast<SmemAllocOp>(added);
      if (buffer && !hasArena)
        buffer.setIsStatic(true);
      // A launch that states its size has not counted this buffer.
      else if (buffer ? !kernel.launches.empty()
                      : isa<SmemLoadOp, SmemStoreOp>(added))
        added->setAttr(kAdoptedAttr, UnitAttr::get(op->getContext()));
    }
    op->erase();
  });
}

namespace {

struct AdoptSmemPass : kopt::impl::AdoptSmemBase<AdoptSmemPass> {
  void runOnOperation() override {
    if (failed(forEachBufferOwner(getOperation(), getAnalysisManager(), adopt)))
      signalPassFailure();
  }
};

} // namespace
