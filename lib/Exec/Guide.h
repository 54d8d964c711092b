//===- Guide.h - Hooks that steer a run past unknown values ---------------===//

#ifndef KOPT_LIB_EXEC_GUIDE_H
#define KOPT_LIB_EXEC_GUIDE_H

#include "Exec/Warp.h"

namespace kopt::exec {

/// Decides the branches on unknown values, for the proof against hangs. A
/// guided run pauses once every warp has exited, is blocked, or is held at the
/// start of a loop iteration.
class Guide {
public:
  virtual ~Guide() = default;

  /// Called after an op that only computes.
  virtual void afterOp(Warp &warp, const Op &op, Lanes lanes) = 0;
  /// These two are called each time that the lanes try the event.
  virtual void beforeEvent(const Step &step) = 0;
  virtual void afterEvent(const Step &step, bool isDone) = 0;
  /// Decides a branch or a trap check whose condition is unknown in these
  /// lanes. Returns null if the guide cannot decide it either.
  virtual std::optional<bool> decide(Warp &warp, const Op &op, Lanes lanes) = 0;
  /// Called after the lanes have run both sides of an undecided branch.
  virtual void afterBothSides(Warp &warp, const Op &op, Lanes lanes) = 0;
};

} // namespace kopt::exec

#endif // KOPT_LIB_EXEC_GUIDE_H
