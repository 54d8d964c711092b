//===- Footprint.cpp - The buffers that a thread keeps busy at each step --===//

#include "Proofs/Reuse/Footprint.h"

using namespace kopt;
using namespace llvm;

bool Footprint::merge(const Footprint &other) {
  bool changed = mergeBits(busy, other.busy);
  changed |= unfenced.merge(other.unfenced);
  changed |= asyncUnfenced.merge(other.asyncUnfenced);
  return changed;
}

static void setAll(BitVector &bits, ArrayRef<unsigned> indices,
                   bool value = true) {
  for (unsigned index : indices)
    bits[index] = value;
}

namespace {

/// What a thread may have started and not finished.
struct Unfinished {
  /// Groups older than this count as one.
  static constexpr unsigned kOldestGroup = 8;

  BitVector holds, notFreed;
  ProxyUses unfenced;
  /// Buffers in flight, by queue and by the age of their group. Age 0 is the
  /// group that is not yet committed.
  std::map<std::pair<AsyncQueue, unsigned>, BitVector> groups;
  bool barrierSinceFence = true;

  bool merge(const Unfinished &other) {
    bool changed =
        other.barrierSinceFence && !std::exchange(barrierSinceFence, true);
    changed |= mergeBits(holds, other.holds);
    changed |= unfenced.merge(other.unfenced);
    changed |= mergeBits(notFreed, other.notFreed);
    for (const auto &[group, buffers] : other.groups)
      changed |= mergeBits(groups[group], buffers);
    return changed;
  }

  void advanceQueue(const MemoryEffect &effect) {
    for (auto &[group, buffers] : std::exchange(groups, {})) {
      auto [queue, age] = group;
      if (queue == effect.queue) {
        age = std::min(age + effect.commits, kOldestGroup);
        if (effect.waitsForAllBut && age > *effect.waitsForAllBut)
          continue;
      }
      groups[{queue, age}] |= buffers;
    }
    if (effect.enqueued.empty())
      return;
    BitVector &open = groups[{*effect.queue, 0}];
    open.resize(notFreed.size());
    setAll(open, effect.enqueued);
  }

  void apply(const MemoryEffect &effect, const ReuseProblem &problem) {
    setAll(holds, effect.closesHolds, false);
    setAll(holds, effect.opensHolds);
    if (effect.fencesAsyncProxy) {
      unfenced = ProxyUses(problem.bufferCount);
      barrierSinceFence = false;
    }
    setAll(unfenced.touched, effect.read);
    setAll(unfenced.touched, effect.written);
    setAll(unfenced.written, effect.written);
    if (effect.allocates && problem.escaping[*effect.allocates])
      notFreed.set(*effect.allocates);
    setAll(notFreed, effect.frees, false);
    if (effect.queue)
      advanceQueue(effect);
  }
};

class Tracer {
public:
  Tracer(const Route &route, const ReuseProblem &problem,
         std::optional<unsigned> hypothetical)
      : route(route), problem(problem), hypothetical(hypothetical),
        none(problem.bufferCount) {}

  Footprints run() {
    std::vector<Unfinished> states = traceUnfinished();
    for (auto [step, state] : enumerate(states))
      result.at.push_back(footprintAt(step, state));
    traceLiveness(states);
    return std::move(result);
  }

private:
  const MemoryEffect *effectAt(unsigned step) const {
    EventSite event = route.eventAt(step);
    if (!event || !event->is<event::BufferEffect>())
      return nullptr;
    const MemoryEffect &effect =
        problem.effects[event->as<event::BufferEffect>()->index];
    return !effect.hypothetical ||
                   event->as<event::BufferEffect>()->index == hypothetical
               ? &effect
               : nullptr;
  }

  /// The state on the way into each step.
  std::vector<Unfinished> traceUnfinished() const {
    std::vector<Unfinished> states(route.steps.size(),
                                   {BitVector(problem.holds.size()),
                                    none,
                                    ProxyUses(none.size()),
                                    {},
                                    false});
    states.front().barrierSinceFence = true;
    for (bool changed = true; std::exchange(changed, false);) {
      for (auto [index, step] : enumerate(route.steps)) {
        Unfinished state = states[index];
        const MemoryEffect *effect = effectAt(index);
        if (effect)
          state.apply(*effect, problem);
        if (effect ? effect->hypothetical
                   : route.eventAt(index) &&
                         !route.eventAt(index)
                              ->is<event::BufferEffect, event::ProxyFence>())
          state.barrierSinceFence = true;
        for (unsigned next : step.next)
          changed |= states[next].merge(state) && next <= index;
      }
    }
    return states;
  }

  Footprint footprintAt(unsigned step, const Unfinished &state) const {
    Footprint footprint(problem.bufferCount);
    footprint.unfenced = state.unfenced;
    for (unsigned hold : state.holds.set_bits())
      footprint.busy.set(problem.holds[hold]);
    for (const auto &[group, buffers] : state.groups)
      footprint.busy |= buffers;
    if (step == route.end())
      footprint.busy |= state.notFreed;
    const MemoryEffect *effect = effectAt(step);
    if (!effect)
      return footprint;
    setAll(footprint.busy, effect->touched);
    // This thread may have used an escaped address right up to here.
    for (unsigned buffer : effect->frees)
      if (state.notFreed[buffer])
        footprint.busy.set(buffer);
    if (state.barrierSinceFence) {
      setAll(footprint.asyncUnfenced.touched, effect->touchedAsync);
      setAll(footprint.asyncUnfenced.written, effect->writtenAsync);
    }
    return footprint;
  }

  void traceLiveness(ArrayRef<Unfinished> states) {
    // A new allocation has no contents to keep, unless an address from the old
    // allocation may still be in use.
    auto forgetContents = [&](unsigned step, BitVector &live) {
      const MemoryEffect *effect = effectAt(step);
      if (effect && effect->allocates &&
          !states[step].notFreed[*effect->allocates])
        live.reset(*effect->allocates);
    };
    result.past.assign(route.steps.size(), none);
    result.future.assign(route.steps.size(), none);
    for (bool changed = true; std::exchange(changed, false);) {
      for (unsigned step = 0; step <= route.end(); ++step) {
        BitVector live = result.past[step];
        forgetContents(step, live);
        live |= result.at[step].busy;
        for (unsigned next : route.steps[step].next)
          changed |= mergeBits(result.past[next], live);
      }
      for (unsigned step = route.steps.size(); step-- > 0;) {
        BitVector live = none;
        for (unsigned next : route.steps[step].next)
          live |= result.future[next];
        forgetContents(step, live);
        live |= result.at[step].busy;
        changed |= mergeBits(result.future[step], live);
      }
    }
  }

  const Route &route;
  const ReuseProblem &problem;
  std::optional<unsigned> hypothetical;
  const BitVector none;
  Footprints result;
};

} // namespace

Footprints kopt::traceFootprints(const Route &route,
                                 const ReuseProblem &problem,
                                 std::optional<unsigned> hypothetical) {
  return Tracer(route, problem, hypothetical).run();
}
