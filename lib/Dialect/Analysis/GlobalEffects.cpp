//===- GlobalEffects.cpp - What an op does that other threads can see -----===//

#include "Dialect/Analysis/GlobalEffects.h"

#include "Dialect/Analysis/BufferUses.h"
#include "Dialect/Analysis/InlineAssembly.h"
#include "Dialect/Analysis/Kernel.h"
#include "Dialect/IR/Attributes.h"
#include "Dialect/IR/TmemTiles.h"
#include "Ptx/Instructions.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace kopt;
using namespace mlir;

static bool hasAttribute(BlockArgument argument, StringRef name) {
  return bool(cast<FunctionOpInterface>(argument.getOwner()->getParentOp())
                  .getArgAttr(argument.getArgNumber(), name));
}

bool GlobalAccess::mayOverlap(const GlobalAccess &other) const {
  auto standsAlone = [](BlockArgument argument) {
    return hasAttribute(argument, LLVM::LLVMDialect::getNoAliasAttrName()) ||
           hasAttribute(argument, kConstantAttr);
  };
  return !array || !other.array || array == other.array ||
         (!standsAlone(array) && !standsAlone(other.array));
}

/// Null for any value but an argument of a kernel.
static BlockArgument asArgument(Value value) {
  auto argument = dyn_cast<BlockArgument>(value);
  auto kernel = dyn_cast_or_null<FunctionOpInterface>(
      argument && argument.getOwner()->isEntryBlock()
          ? argument.getOwner()->getParentOp()
          : nullptr);
  return kernel && isKernel(kernel) &&
                 argument.getArgNumber() < kernel.getNumArguments()
             ? argument
             : nullptr;
}

static bool mayBeGlobal(Type type) {
  if (auto pointer = dyn_cast<LLVM::LLVMPointerType>(type))
    return pointer.getAddressSpace() == NVVM::NVVMMemorySpace::Generic ||
           pointer.getAddressSpace() == NVVM::NVVMMemorySpace::Global;
  if (auto memref = dyn_cast<BaseMemRefType>(type))
    return !isSharedMemRef(type) && !isTensorMemRef(type) &&
           memref.getMemorySpace() !=
               gpu::AddressSpaceAttr::get(type.getContext(),
                                          gpu::AddressSpace::Private);
  return isa<VectorType>(type) && isAddressType(type);
}

/// The value that views, casts and offsets have made the address from. Null if
/// that is not in global memory.
static Value baseOf(Value address) {
  while (mayBeGlobal(address.getType())) {
    Operation *op = address.getDefiningOp();
    if (BlockArgument argument = asArgument(address))
      return hasAttribute(argument, "llvm.byval") ? nullptr : address;
    if (isa_and_nonnull<memref::AllocaOp, LLVM::AllocaOp>(op))
      return nullptr;
    if (!op || !forwardsAddresses(op) ||
        llvm::count_if(op->getOperandTypes(), isAddressType) != 1)
      return address;
    address = *llvm::find_if(op->getOperands(), [](Value operand) {
      return isAddressType(operand.getType());
    });
  }
  return nullptr;
}

static GlobalEffects anyEffect() {
  return {
      {{nullptr, /*writes=*/true}}, /*signals=*/true, /*synchronises=*/true};
}

static GlobalEffects effectsOf(const InlineAssembly &assembly) {
  if (!assembly.ptx)
    return anyEffect();
  GlobalEffects effects;
  for (const PtxInstruction &in : assembly.instructions()) {
    Event event = effectOf(in).value_or(Event{event::Wait{}});
    EventEffects memory = memoryEffectsOf(event);
    if (event.is<event::Unknown>() || in.is("call"))
      return anyEffect();
    effects.synchronises |= event.is<event::NamedBarrier, event::ClusterArrive,
                                     event::WarpSync, event::MBarrierArrive>();
    effects.signals |= in.is("membar") || (in.is("fence") && !in.has("proxy"));
    if ((!memory.isGeneric() && !in.has("global")) || in.is("cvta") ||
        in.is("fence") || in.is("prefetch") || in.has("prefetch"))
      continue;
    bool reads = in.is("ld") || in.is("ldu") || in.is("wmma.load") ||
                 (in.is("cp") && stateSpaceOf(in) != "global");
    effects.accesses.push_back({nullptr, !reads, memory.viaAsyncProxy});
    effects.signals |=
        !reads && (in.is("atom") || in.is("red") || in.has("volatile") ||
                   in.has("relaxed") || in.has("release"));
  }
  return effects;
}

static bool isAtomicOrVolatile(Operation *op) {
  auto store = dyn_cast<LLVM::StoreOp>(op);
  return isa<memref::AtomicRMWOp, memref::GenericAtomicRMWOp, LLVM::AtomicRMWOp,
             LLVM::AtomicCmpXchgOp>(op) ||
         (store && (store.getVolatile_() ||
                    store.getOrdering() != LLVM::AtomicOrdering::not_atomic));
}

/// A call of a function that has a body does nothing itself.
static GlobalEffects ownEffectsOf(Operation *op,
                                  SymbolTableCollection &symbols) {
  if (std::optional<InlineAssembly> assembly = readAssembly(op))
    return effectsOf(*assembly);
  if (isa<TmaLoadOp, TmaStoreOp>(op)) {
    bool stores = isa<TmaStoreOp>(op);
    return {{{asArgument(op->getOperand(stores)), stores, true}}};
  }
  StringRef name = op->getName().getStringRef();
  if (name.contains("prefetch"))
    return {};
  if (isa<nvgpu::TmaAsyncLoadOp, nvgpu::TmaAsyncStoreOp>(op) ||
      name.starts_with("nvvm.cp.async.bulk.tensor"))
    return {{{nullptr, /*writes=*/true, /*viaAsyncProxy=*/true}}};
  if (auto call = dyn_cast<CallOpInterface>(op);
      call && intrinsicOf(op).empty()) {
    auto symbol = dyn_cast<SymbolRefAttr>(call.getCallableForCallee());
    // libdevice's functions only compute.
    bool isHarmless =
        calleeOf(op, symbols) ||
        (symbol && symbol.getLeafReference().getValue().starts_with("__nv_"));
    return isHarmless ? GlobalEffects() : anyEffect();
  }
  GlobalEffects effects;
  effects.signals =
      isa<NVVM::MembarOp, NVVM::FenceScClusterOp, LLVM::FenceOp>(op) ||
      intrinsicOf(op).starts_with("llvm.nvvm.membar");
  effects.synchronises =
      isa<gpu::BarrierOp, gpu::AllReduceOp, NVVM::Barrier0Op, NVVM::BarrierOp,
          NVVM::BarrierArriveOp, NVVM::SyncWarpOp, NVVM::ClusterArriveOp>(op) ||
      name.contains("mbarrier.arrive") ||
      intrinsicOf(op).contains("mbarrier.arrive");
  for (OpOperand &use : op->getOpOperands()) {
    Value base = baseOf(use.get());
    BufferUse::Kind kind = base ? classifyUse(use).kind : BufferUse::Forward;
    if (kind == BufferUse::Forward)
      continue;
    // The table of uses leaves out the sources of copies to shared memory.
    bool reads = kind == BufferUse::Read ||
                 isa<nvgpu::DeviceAsyncCopyOp, NVVM::CpAsyncOp,
                     NVVM::CpAsyncBulkGlobalToSharedClusterOp>(op);
    effects.accesses.push_back(
        {asArgument(base), !reads, name.starts_with("nvvm.cp.async.bulk")});
    effects.signals |= isAtomicOrVolatile(op);
  }
  return effects;
}

GlobalEffects GlobalEffects::of(Operation *op, SymbolTableCollection &symbols) {
  GlobalEffects effects = ownEffectsOf(op, symbols);
  if (FunctionOpInterface callee = calleeOf(op, symbols))
    Kernel{callee}.walkCallTree(symbols, [&](Operation *inner) {
      GlobalEffects more = ownEffectsOf(inner, symbols);
      effects.accesses.append(more.accesses);
      effects.signals |= more.signals;
      effects.synchronises |= more.synchronises;
    });
  return effects;
}
