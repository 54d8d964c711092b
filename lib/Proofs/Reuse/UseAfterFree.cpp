//===- UseAfterFree.cpp - Uses of a buffer that follow its dealloc --------===//

#include "Proofs/Reuse/Reuse.h"

#include "llvm/ADT/SetVector.h"

using namespace kopt;
using namespace llvm;

/// Whether a thread that runs the dealloc or the use is sure to run both, in
/// this order. Under two separate conditions they may never both run, and each
/// may belong to an iteration of its own.
static bool isSureToFollow(const ThreadFlow &flow, const BasicBlock *free,
                           const BasicBlock *use) {
  if (flow.indexOf(use) > flow.indexOf(free))
    return flow.dominators.dominates(free, use) ||
           flow.postDominators.dominates(use, free) ||
           flow.postDominators.dominates(free, use);
  const Loop *loop = flow.loops.getLoopFor(free);
  while (loop && !loop->contains(use))
    loop = loop->getParentLoop();
  const BasicBlock *latch = loop ? loop->getLoopLatch() : nullptr;
  if (!latch)
    return flow.postDominators.dominates(use, free);
  return flow.dominators.dominates(free, latch) &&
         flow.dominators.dominates(use, latch);
}

std::vector<UseAfterFree> ReuseAnalysis::findUsesAfterFree() const {
  std::vector<UseAfterFree> found;
  DenseSet<const Event *> reported;
  for (const Route &route : routes) {
    auto effectAt = [&](unsigned step) -> const MemoryEffect * {
      EventSite site = route.eventAt(step);
      bool real =
          site && site->is<event::BufferEffect>() &&
          !problem.effects[site->as<event::BufferEffect>()->index].hypothetical;
      return real ? &problem.effects[site->as<event::BufferEffect>()->index]
                  : nullptr;
    };
    for (unsigned free = 0; free < route.end(); ++free) {
      if (!effectAt(free) || effectAt(free)->frees.size() != 1)
        continue;
      unsigned buffer = effectAt(free)->frees.front();
      SetVector<unsigned> later;
      later.insert_range(route.steps[free].next);
      for (size_t i = 0; i < later.size(); ++i) {
        const MemoryEffect *effect = effectAt(later[i]);
        if (effect && effect->allocates == buffer)
          continue;
        later.insert_range(route.steps[later[i]].next);
        if (effect && is_contained(effect->certainlyUsed, buffer) &&
            isSureToFollow(flow, flow.blocks()[free],
                           flow.blocks()[later[i]]) &&
            reported.insert(route.eventAt(later[i]).event).second)
          found.push_back({buffer, route.eventAt(later[i]).event,
                           route.eventAt(free).event});
      }
    }
  }
  return found;
}
