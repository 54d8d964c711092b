//===- CheckWholeLaunch.h - Checking a launch from its sizes --------------===//
//
// The executor runs the launch with the values that are given. All other values
// are unknown, and so are the results of MMAs, which take most of the time and
// seldom decide anything.
//
// Two unknown values may be equal, and stores of equal values do not race. So a
// race is reported only if it shows again on random data, with the MMAs
// computed.
//
//===----------------------------------------------------------------------===//

#ifndef KOPT_LIB_VERIFY_CHECKWHOLELAUNCH_H
#define KOPT_LIB_VERIFY_CHECKWHOLELAUNCH_H

#include "Verdict/Verdict.h"
#include "Verify/WholeLaunch.h"

namespace kopt {

struct LaunchAnswer {
  exec::SyncAnswer answer;
  /// Some of the launch could not be followed.
  bool isUndecided = false;
  /// The verdict on invented launches can replace this one. Either the caller
  /// has left out the argument that is needed, or the launch is too long and
  /// has only tensor maps, whose boxes cannot leave their arrays.
  bool acceptsSearch = false;
};

/// `steps` is the budget in millions, or 0 for the default.
llvm::Expected<LaunchAnswer> checkWholeLaunch(const WholeLaunch &launch,
                                              unsigned steps);

} // namespace kopt

#endif // KOPT_LIB_VERIFY_CHECKWHOLELAUNCH_H
