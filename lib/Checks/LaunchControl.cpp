//===- LaunchControl.cpp - No try_cancel follows one that failed ----------===//

#include "Checks/Check.h"

using namespace kopt;
using namespace kopt::exec;
using namespace llvm;

namespace {

class LaunchControl : public Check {
public:
  using Check::Check;

  EventKinds watchedKinds() const override {
    using namespace event;
    return kindsOf<QueryCancel, TryCancel>();
  }

  void onInstruction(const Step &step) override {
    if (const auto *query = step.as<event::QueryCancel>();
        query && wantNumber(step, query->succeeded) == 0u)
      failures.try_emplace(step.warp.index, step.site.event,
                           order.now(step.warp.index));
    if (!step.as<event::TryCancel>())
      return;
    for (auto [query, stamp] : make_second_range(failures))
      if (order.precedes(stamp, step.warp.index))
        return report(
            {Rule::InstructionMisuse,
             step.actor(),
             nameOf(step) +
                 " runs a try_cancel after one that it knows to have failed",
             "leave the loop at the first try_cancel that fails",
             {{query, "the failure is seen here"}}});
  }

private:
  /// For each warp, where and when it first saw a failure.
  MapVector<unsigned, std::pair<const Event *, Stamp>> failures;
};

} // namespace

std::unique_ptr<Check> exec::createLaunchControl(CheckContext &context) {
  return std::make_unique<LaunchControl>(context);
}
