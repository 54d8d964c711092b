//===- ReadBarriers.cpp - The events of barriers and fences ---------------===//

#include "Ptx/EffectReader.h"

using namespace kopt;
using namespace kopt::event;
using namespace llvm;

EventKind kopt::readSetRegisters(EffectReader &r) {
  std::optional<RegisterChange> change = r.in.asRegisterChange();
  r.isMalformed |= !change;
  return SetRegisters{change.value_or(RegisterChange())};
}

EventKind kopt::readWarpSync(EffectReader &r) { return WarpSync{r.take()}; }

EventKind kopt::readClusterArrive(EffectReader &r) {
  return ClusterArrive{r.has("relaxed"), r.has("aligned")};
}

EventKind kopt::readClusterWait(EffectReader &r) {
  return ClusterWait{r.has("aligned")};
}

EventKind kopt::readNamedBarrier(EffectReader &r) {
  bool reduces = r.has("red");
  if (reduces)
    r.takeResult();
  NamedBarrier barrier{r.take()};
  barrier.threads = r.takeIf(r.operandsLeft() > size_t(reduces));
  barrier.waits = !r.has("arrive");
  barrier.isAligned = r.in.mnemonic == "bar" || r.has("aligned");
  barrier.predicate = r.takeIf(reduces);
  if (reduces)
    barrier.reduction = r.has("and")  ? NamedBarrier::All
                        : r.has("or") ? NamedBarrier::Any
                                      : NamedBarrier::Count;
  return barrier;
}

EventKind kopt::readMBarrierInit(EffectReader &r) {
  constexpr unsigned kMostInLayoutV1 = 511;
  MBarrierInit init{r.takePointer(), r.take()};
  if (r.has("layout::v1"))
    init.maxArrivals = kMostInLayoutV1;
  return init;
}

EventKind kopt::readMBarrierInvalidate(EffectReader &r) {
  return MBarrierInvalidate{r.takePointer()};
}

EventKind kopt::readMBarrierArrive(EffectReader &r) {
  r.takeResult();
  MBarrierArrive arrive{r.takePointer()};
  bool hasMask = r.has("multicast::cluster::32b");
  (r.has("expect_tx") ? arrive.bytes : arrive.count) =
      r.takeIf(r.operandsLeft() > size_t(hasMask));
  arrive.mask = r.takeIf(hasMask);
  arrive.isRelaxed = r.has("relaxed");
  arrive.hasClusterScope = r.has("cluster");
  arrive.drops = r.has("arrive_drop");
  arrive.mustNotComplete = r.has("noComplete");
  return arrive;
}

EventKind kopt::readArriveAfterCopies(EffectReader &r) {
  MBarrierArrive arrive{r.takePointer()};
  arrive.after = AsyncQueue::Copy;
  arrive.counts = r.has("noinc");
  return arrive;
}

EventKind kopt::readMBarrierBytes(EffectReader &r) {
  return MBarrierBytes{r.takePointer(), r.take(), r.has("complete_tx")};
}

EventKind kopt::readMBarrierTest(EffectReader &r) {
  // kopt does not know the forms that have a second result.
  r.isMalformed |= r.takeResult().kind == PtxOperand::List;
  return MBarrierTest{r.takePointer(), r.take(), r.has("relaxed")};
}

EventKind kopt::readProxyFence(EffectReader &r) {
  ProxyFence fence;
  if (r.has("async::generic"))
    fence.half = r.has("release") ? ProxyFence::Release : ProxyFence::Acquire;
  fence.coversPeers = !r.has("shared") && !r.has("shared::cta") &&
                      !r.has("sync_restrict::shared::cta");
  fence.coversStores = !r.has("sync_restrict::shared::cluster::read");
  return fence;
}

EventKind kopt::readMapFence(EffectReader &r) {
  return MapFence{r.takeIf(r.has("acquire"))};
}

EventKind kopt::readMemoryFence(EffectReader &r) {
  return MemoryFence{!r.has("acquire"), !r.has("release"),
                     !r.has("sync_restrict::shared::cta"), r.scope()};
}

EventKind kopt::readGridWait(EffectReader &) { return GridWait{}; }

EventKind kopt::readBreakpoint(EffectReader &) { return Wait{}; }
