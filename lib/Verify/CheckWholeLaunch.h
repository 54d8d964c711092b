//===- CheckWholeLaunch.h - Checking a launch from its sizes --------------===//
//
// The executor runs the launch with what is given. The rest is unknown, and so
// are the results of MMAs, which take most of the time and seldom decide
// anything.
//
// Two unknown values may be the same, and stores of one value do not race. So a
// race is reported only if it shows again with products, on random data.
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
  /// The verdict on invented values can stand in: the caller has left out the
  /// argument that is lacking, or a launch that is too long has only tensor
  /// maps, whose boxes cannot leave their arrays.
  bool acceptsSearch = false;
};

/// `steps` is the budget in millions, or 0 for the usual one.
llvm::Expected<LaunchAnswer> checkWholeLaunch(const WholeLaunch &launch,
                                              unsigned steps);

} // namespace kopt

#endif // KOPT_LIB_VERIFY_CHECKWHOLELAUNCH_H
