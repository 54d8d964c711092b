//===- Guide.h - What takes a run past unknown values ---------------------===//

#ifndef KOPT_LIB_EXEC_GUIDE_H
#define KOPT_LIB_EXEC_GUIDE_H

#include "Exec/Warp.h"

namespace kopt::exec {

/// A run with a guide pauses when each warp has exited, waits, or is held at
/// the start of a loop's round.
class Guide {
public:
  virtual ~Guide() = default;

  /// For an op that only computes.
  virtual void afterOp(Warp &warp, const Op &op, Lanes lanes) = 0;
  /// These two are called each time that the lanes try the event.
  virtual void beforeEvent(const Step &step) = 0;
  virtual void afterEvent(const Step &step, bool isDone) = 0;
  /// For a branch or a check whose condition is unknown in these lanes. Null if
  /// the guide cannot tell either.
  virtual std::optional<bool> decide(Warp &warp, const Op &op, Lanes lanes) = 0;
  /// The lanes have taken both sides of that branch.
  virtual void afterBothSides(Warp &warp, const Op &op, Lanes lanes) = 0;
};

} // namespace kopt::exec

#endif // KOPT_LIB_EXEC_GUIDE_H
