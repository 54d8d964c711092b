//===- EarlyWaits.cpp - A wait that should have blocked -------------------===//
//
// A run ends as `Lost` when a warp acts on an unknown number. If the warp read
// that number too early because of a wrong parity, the kernel has a fault, and
// is not merely unproven.
//
//===----------------------------------------------------------------------===//

#include "Checks/Check.h"

using namespace kopt;
using namespace kopt::exec;
using namespace llvm;

namespace {

class EarlyWaits : public Check {
public:
  using Check::Check;

  void onMBarrierWait(const Step &step, const MBarrier &barrier,
                      unsigned) override {
    passedAtOnce[step.warp.index] = barrier.phase ? nullptr : step.site.event;
  }

  void onSharedAccess(const SharedAccess &access) override {
    const Step &step = access.step;
    if (access.kind != SharedAccess::Read || step.site.results.empty())
      return;
    if (const Event *wait = passedAtOnce.lookup(step.warp.index);
        wait &&
        !run.device.memory
             .lastWriteTo(access.targets[countr_zero(access.present)].place)
             .serial)
      suspects[step.warp.index] = wait;
  }

  void onLost(const Warp &warp) override {
    if (const Event *wait = suspects.lookup(warp.index))
      report({Rule::BarrierMisuse,
              {warp.index, wait},
              "this wait of " + nameOf(warp.index) +
                  " passes before any phase has ended, and the warp then acts "
                  "on a number that nothing has written",
              "a first wait that has to block takes parity 0"});
  }

private:
  /// For each warp, its last wait, if that passed before any phase had ended.
  DenseMap<unsigned, const Event *> passedAtOnce;
  /// Such a wait, if the warp then loaded a number that nothing had written.
  DenseMap<unsigned, const Event *> suspects;
};

} // namespace

std::unique_ptr<Check> exec::createEarlyWaits(CheckContext &context) {
  return context.run.real ? nullptr : std::make_unique<EarlyWaits>(context);
}
