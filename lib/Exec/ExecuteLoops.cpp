//===- ExecuteLoops.cpp - Loops that wait, and loops that never end -------===//

#include "Exec/Execute.h"

using namespace kopt;
using namespace kopt::exec;
using namespace llvm;

static uint64_t hashState(const Step &step, const event::LoopRound &loop) {
  uint64_t hash = step.lanes;
  for (Input input : loop.state)
    for (unsigned lane : BitsOf{step.lanes})
      hash = fingerprintOf(hash, step[input][lane]);
  return hash;
}

/// Whether the loop's state has repeated. This is Brent's cycle detection,
/// which compares with a state that is saved at doubling intervals.
static bool repeats(Run &run, const Step &step, const event::LoopRound &loop,
                    uint64_t round) {
  if (loop.readsClock)
    return false;
  auto [entry, isNew] =
      step.warp.loops.try_emplace({&step.site, step.firstLane()});
  LoopState &saved = entry->second;
  uint64_t hash = hashState(step, loop);
  bool isStale = isNew || round <= saved.round ||
                 (loop.readsMemory && saved.memoryChanges != run.memoryChanges);
  bool isRepeated = !isStale && (saved.repeats || saved.hash == hash);
  if (isStale || isRepeated || has_single_bit(round))
    saved = {round, hash, run.memoryChanges, isRepeated};
  return isRepeated;
}

StepResult exec::execute(Run &run, const Step &step,
                         const event::LoopRound &event) {
  // Sampling is enough: a state that repeats also repeats among the samples.
  constexpr uint64_t kRoundsBetweenSamples = 1024;
  uint64_t round = step.inFirstLane(event.round) + 1;
  run.outcome.lastLoop = step.actor();
  if (!step.isCertain() || step.group->hasTried ||
      (!event.polls && round % kRoundsBetweenSamples))
    return StepResult::Done;
  bool isRepeated = repeats(run, step, event, round);
  if (isRepeated && !event.readsMemory)
    run.stop(Outcome::Endless);
  if (!event.polls && !isRepeated)
    return StepResult::Done;
  run.isBusy |= !isRepeated;
  run.waitsForStall = step.warp.hasPolled = true;
  return blockOn(step, run.stalls);
}

StepResult exec::execute(Run &run, const Step &step, const event::ReadClock &) {
  // The clock counts work, so that it is the same on every host. Each stall
  // adds extra ticks.
  constexpr uint64_t kTicksInStall = 10'000;
  step.setResult({run.outcome.work + kTicksInStall * run.stalls});
  return StepResult::Done;
}
