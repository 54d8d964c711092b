//===- Event.cpp - An event of any kind, and its source location ----------===//

#include "Model/Event.h"

using namespace kopt;
using namespace kopt::event;

bool Event::endsBlock() const {
  static constexpr bool kEndsBlock[] = {
#define EVENT(type, name) true,
#define INLINE_EVENT(type, name) false,
#include "Model/Events.def"
      true};
  return kEndsBlock[kind.index()];
}

const Access *Event::asAccess() const {
  if (const auto *load = as<MemoryLoad>())
    return load;
  if (const auto *store = as<MemoryStore>())
    return store;
  return as<MemoryAtomic>();
}

EventEffects kopt::memoryEffectsOf(const Event &event) {
  EventEffects effects;
  auto writes = [&](SharedPointer at) {
    effects.written = at;
    if (at.window == Window::Generic)
      effects.writtenInGlobal = at.address;
  };
  auto readsAsync = [&](Input descriptor, AsyncQueue queue) {
    effects.isAsync = true;
    effects.queue = queue;
    effects.readsDescriptor = effects.viaAsyncProxy = bool(descriptor);
  };
  auto visitor = llvm::makeVisitor(
      [&](const MBarrierInit &init) { effects.barrier = init.barrier; },
      [&](const MBarrierInvalidate &inval) { effects.barrier = inval.barrier; },
      [&](const MBarrierBytes &bytes) { effects.barrier = bytes.barrier; },
      [&](const MBarrierTest &test) { effects.barrier = test.barrier; },
      [&](const MBarrierArrive &arrive) {
        effects.barrier = arrive.barrier;
        effects.isMulticast = bool(arrive.mask);
      },
      [&](const MemoryLoad &load) { effects.read = load.at; },
      [&](const MemoryStore &store) {
        writes(store.at);
        effects.barrier = store.barrier;
      },
      [&](const MemoryAtomic &atomic) {
        writes(atomic.at);
        effects.barrier = atomic.barrier;
      },
      [&](const SharedFill &fill) {
        effects.written = fill.at;
        effects.bytes = fill.bytes;
      },
      [&](const FragmentAccess &access) {
        access.writes ? writes(access.at) : void(effects.read = access.at);
      },
      [&](const GlobalWrite &write) {
        effects.writtenInGlobal = write.address;
      },
      [&](const ThreadCopy &copy) {
        effects.written = copy.to;
        effects.constantBytes = copy.bytes;
        effects.isAsync = true;
        effects.queue = AsyncQueue::Copy;
      },
      [&](const BulkCopy &copy) {
        effects = {copy.to, copy.from, copy.barrier, false, 0, copy.bytes};
        effects.isAsync = effects.viaAsyncProxy = true;
        effects.usesTensorMap = copy.mode != BulkCopy::Plain;
        effects.isMulticast = bool(copy.mask);
        if (copy.barrier)
          return;
        effects.queue = AsyncQueue::Bulk;
        effects.writtenInGlobal = copy.global;
      },
      [&](const MapEdit &edit) {
        effects.writtenInGlobal = edit.inGlobal;
        writes(edit.inShared);
        effects.constantBytes = kTensorMapBytes;
      },
      [&](const MapPublish &publish) {
        effects.read = publish.from;
        effects.writtenInGlobal = publish.to;
        effects.constantBytes = kTensorMapBytes;
      },
      [&](const TryCancel &cancel) {
        effects = {cancel.to, {}, cancel.barrier, false, kCancelResponseBytes};
        effects.isAsync = true;
        effects.isMulticast = cancel.isMulticast;
      },
      [&](const Wgmma &mma) { readsAsync(mma.b, AsyncQueue::Wgmma); },
      [&](const TmemMma &mma) { readsAsync(mma.b, AsyncQueue::Tcgen05); },
      [&](const TmemCopy &copy) {
        readsAsync(copy.source, AsyncQueue::Tcgen05);
      },
      [&](const TmemAlloc &alloc) {
        effects.written = alloc.slot;
        effects.constantBytes = sizeof(uint32_t);
      },
      // The other kinds take no address.
      [](const auto &) {});
  std::visit(visitor, event.kind);
  if (const Access *access = event.asAccess())
    effects.constantBytes = access->bytes();
  return effects;
}
