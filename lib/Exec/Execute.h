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

/// The second half of a named barrier that waits.
StepResult awaitNamedBarrier(const Step &step);
void exitLanes(Run &run, Warp &warp, Lanes lanes);

/// Null, with the run stopped, unless a valid mbarrier is at the address.
MBarrier *useMBarrier(Run &run, const Step &step, uint64_t address,
                      Window window, Taint taint);
void signalMBarrier(Run &run, const Step &step, MBarrier &barrier,
                    const MBarrierSignal &signal);
/// Calls `visit` once for each address, with the lanes that give it.
void forEachAddress(
    Run &run, const Step &step, Input address,
    llvm::function_ref<void(const Step &, uint64_t address, Taint)> visit);
/// If only its unsized copies are missing, they bring all the bytes that are.
bool endUnsizedCopies(Run &run, MBarrier &barrier);

} // namespace kopt::exec

#endif // KOPT_LIB_EXEC_EXECUTE_H
