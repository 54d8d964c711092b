//===- Execute.h - What each kind of event does ---------------------------===//

#ifndef KOPT_LIB_EXEC_EXECUTE_H
#define KOPT_LIB_EXEC_EXECUTE_H

#include "Exec/Run.h"

namespace kopt::exec {

enum class StepResult { Done, Blocked };

/// Blocks the step's lanes until the counter changes.
inline StepResult blockOn(const Step &step, const uint32_t &counter) {
  step.group->watched = &counter;
  step.group->seen = counter;
  return StepResult::Blocked;
}

#define EVENT(type, name)                                                      \
  StepResult execute(Run &run, const Step &step, const event::type &event);
#include "Model/Events.def"
StepResult execute(Run &run, const Step &step, const event::Unknown &event);

/// Executes the waiting half of a named barrier.
StepResult awaitNamedBarrier(const Step &step);
void exitLanes(Run &run, Warp &warp, Lanes lanes);

/// Returns the valid mbarrier at the address. If there is none, stops the run
/// and returns null.
MBarrier *useMBarrier(Run &run, const Step &step, uint64_t address,
                      Window window, Taint taint);
void signalMBarrier(Run &run, const Step &step, MBarrier &barrier,
                    const MBarrierSignal &signal);
/// Calls `visit` once for each distinct address, with the lanes that use it.
void forEachAddress(
    Run &run, const Step &step, Input address,
    llvm::function_ref<void(const Step &, uint64_t address, Taint)> visit);
/// If the phase waits only for copies of unknown size, completes them with all
/// the missing bytes and returns true.
bool endUnsizedCopies(Run &run, MBarrier &barrier);

} // namespace kopt::exec

#endif // KOPT_LIB_EXEC_EXECUTE_H
