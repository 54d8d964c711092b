//===- Check.cpp - One observer that looks for one kind of fault ----------===//

#include "Checks/Check.h"

using namespace kopt;
using namespace kopt::exec;
using namespace llvm;

bool Check::isNew(Rule rule, const Event *event, const Event *other) const {
  constexpr size_t kMostFaults = 64;
  return seen.faults.size() < kMostFaults &&
         none_of(
             seen.faults,
             [&](const Fault &fault) {
               return fault.rule == rule && fault.actor.event == event &&
                      fault.other == other;
             });
}

void Check::report(Fault fault) {
  fault.taint &= kInputBits;
  if (fault.rule == Rule::SyncDeadlock ||
      isNew(fault.rule, fault.actor.event, fault.other))
    seen.faults.push_back(std::move(fault));
}

void Check::markUnproven(const Event *event, const Twine &what, Taint taint) {
  if (!seen.unproven)
    seen.unproven = {event, {}, what.str(), taint & kInputBits};
}

std::optional<uint64_t> Check::wantNumber(const Step &step, Input input) {
  if (!step.has(input))
    return std::nullopt;
  seen.wantedInputs |= (step[input].taint |
                        (step.isCertain() ? 0 : step.warp.unknownBranchTaint)) &
                       kInputBits;
  return step.isCertain() ? step.numberOf(input) : std::nullopt;
}

/// Removes the faults that may only be consequences of earlier ones. After some
/// faults, the recorded order is unreliable. But a bad address is bad in any
/// order, and a deadlock after a misused barrier is still worth reporting.
static void dropConsequentFaults(Observations &seen) {
  bool isOrderLost = seen.missesOrder, isInvalidated = false;
  // A read that comes too early finds garbage too.
  if (any_of(seen.faults, std::mem_fn(&Fault::isRace)))
    erase_if(seen.faults, [](const Fault &fault) {
      return fault.rule == Rule::UninitialisedRead;
    });
  erase_if(seen.faults, [&](const Fault &fault) {
    bool needsNoOrder = is_contained(
        {Rule::SyncDeadlock, Rule::SmemOutOfBounds, Rule::SmemMisaligned,
         Rule::GlobalOutOfBounds, Rule::GlobalMisaligned,
         Rule::LocalOutOfBounds, Rule::DependencyWaitMissing},
        fault.rule);
    bool isEffect = isInvalidated ||
                    (isOrderLost && !needsNoOrder && !fault.invalidatesRun);
    isInvalidated |= fault.invalidatesRun;
    isOrderLost |= fault.hidesOthers();
    return isEffect;
  });
}

AllChecks::AllChecks(Run &run, const SourceNames &source, bool drawsTimeline,
                     std::optional<LaunchRecords> launch)
    : run(run), names(source, run.setup.model, run.setup.layout, run.shape),
      history(run.followsAccesses() ? std::make_unique<AccessHistory>(run)
                                    : nullptr),
      gridOrder(launch ? std::make_unique<GridOrder>(run, launch->order)
                       : nullptr),
      context{run,    names,           history.get(),   drawsTimeline,
              launch, gridOrder.get(), run.outcome.work} {
  if (gridOrder)
    run.observers.push_back(gridOrder.get());
  if (history)
    run.observers.push_back(history.get());
  auto add = [&](auto create, Depth depth) {
    if (std::unique_ptr<Check> check =
            run.program.purpose.depth >= depth ? create(context) : nullptr)
      run.observers.push_back(checks.emplace_back(std::move(check)).get());
  };
#define CHECK(name, depth) add(create##name, Depth::depth);
#include "Checks/Checks.def"
}

Observations exec::runWithChecks(Run &run, const SourceNames &source,
                                 uint64_t mostWork, bool drawsTimeline) {
  AllChecks checks(run, source, drawsTimeline);
  runCluster(run, mostWork);
  return checks.finish();
}

Observations AllChecks::finish() {
  run.observers.clear();
  dropConsequentFaults(context.seen);
  return std::move(context.seen);
}
