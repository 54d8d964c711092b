//===- MBarrierRules.cpp - What an mbarrier allows, in any order ----------===//

#include "Checks/Check.h"
#include "Checks/MBarrierText.h"

using namespace kopt;
using namespace kopt::exec;
using namespace llvm;

namespace {

class MBarrierRules : public Check {
public:
  using Check::Check;

  void onInvalidMBarrier(const Step &step, Place place,
                         const MBarrier *barrier) override {
    report(
        {Rule::BarrierMisuse, step.actor(),
         formatv("{0} can use {1} {2}", nameOf(step), names.ofMBarrier(place),
                 barrier ? "after its mbarrier.inval"
                         : "before any mbarrier.init has set it up"),
         "initialise the mbarrier, and synchronise all threads that use it "
         "before its first use; use the cluster's barrier if other blocks use "
         "it"});
  }

  void onMBarrierReset(const Step &step, const MBarrier &barrier) override {
    requireOwn(step, barrier.place);
    reportUnawaitedCopy(barrier);
    const auto *init = step.as<event::MBarrierInit>();
    if (uint32_t count = init ? *step.numberOf(init->count) : 0;
        init && !init->allows(count))
      report(
          {Rule::BarrierMisuse,
           step.actor(),
           formatv("the count of {0} must be between 1 and {1}, got {2}",
                   names.ofMBarrier(barrier.place), init->maxArrivals, count),
           "give the number of arrivals that end a phase",
           {},
           step[init->count].taint});
  }

  EventKinds watchedKinds() const override {
    return kindsOf<event::MBarrierTest>();
  }

  void onInstruction(const Step &step) override {
    const auto *test = step.as<event::MBarrierTest>();
    if (std::optional<uint64_t> address =
            test && test->barrier.window == Window::Generic
                ? step.numberOf(test->barrier.address)
                : std::nullopt)
      requireOwn(step, Place::of(*address));
  }

  void onMBarrierSignal(const Step &step, const MBarrier &barrier,
                        const MBarrierSignal &signal) override {
    constexpr uint64_t kMostBytes = (1 << 20) - 1;
    if (signal.kind == MBarrierSignal::UnsizedCopy)
      copiers[&barrier] = step.actor();
    if (!barrier.canTake(signal))
      misuse(step.actor(), barrier,
             formatv("{0} arrives {1} on {2}, whose phase {3} already has {4}",
                     nameOf(step), counted(signal.amount, "time"),
                     names.ofMBarrier(barrier.place), barrier.phase,
                     describeProgress(barrier)),
             "every thread that runs an arrive counts: let one thread arrive, "
             "or raise the count");
    if (signal.kind == MBarrierSignal::Expectation &&
        barrier.bytesExpected + signal.amount >
            kMostBytes + barrier.bytesDelivered)
      report({Rule::InstructionMisuse, step.actor(),
              formatv("a phase can wait for at most {0:N} bytes, but {1} makes "
                      "{2} wait for {3:N}",
                      kMostBytes, nameOf(step), names.ofMBarrier(barrier.place),
                      barrier.bytesExpected + signal.amount -
                          barrier.bytesDelivered),
              "spread the bytes over several phases or barriers"});
    const auto *arrive = step.as<event::MBarrierArrive>();
    if (arrive && arrive->mustNotComplete && signal.amount == barrier.pending &&
        barrier.bytesExpected == barrier.bytesDelivered)
      report({Rule::InstructionMisuse, step.actor(),
              formatv("an arrive with .noComplete must not end a phase, but "
                      "{0} ends phase {1} of {2}",
                      nameOf(step), barrier.phase,
                      names.ofMBarrier(barrier.place)),
              "remove .noComplete, or leave the last arrival to another "
              "instruction"});
  }

  void onMBarrierPhaseEnd(const MBarrier &barrier) override {
    reportUnawaitedCopy(barrier);
  }

  void onEnd() override {
    if (!run.hasStopped())
      for (const MBarrier &barrier : run.device.mbarriers)
        reportUnawaitedCopy(barrier);
  }

private:
  void misuse(Actor actor, const MBarrier &barrier, std::string message,
              std::string fix) {
    report({Rule::BarrierMisuse,
            actor,
            std::move(message),
            std::move(fix),
            {{barrier.initialiser.event,
              formatv("its count is set to {0} here", barrier.count)}}});
  }

  void requireOwn(const Step &step, Place place) {
    if (place.block != step.warp.rank && (place.block || step.site.isMapped))
      reportUndefined(
          {Rule::InstructionMisuse, step.actor(),
           formatv("{0} works only on the block's own mbarriers, but {1} gives "
                   "it {2}",
                   step.event().opcode, nameOf(step), names.ofMBarrier(place)),
           "a block can only arrive on another block's mbarrier or add bytes "
           "to it; let each block initialise and wait on its own mbarriers"});
  }

  void reportUnawaitedCopy(const MBarrier &barrier) {
    if (barrier.unsizedCopies.empty())
      return;
    Actor copier = copiers.lookup(&barrier);
    misuse(copier, barrier,
           formatv("a tensor copy of {0} brings bytes to phase {1} of {2}, "
                   "which has {3} and does not wait for them",
                   nameOf(copier.warp), barrier.phase,
                   names.ofMBarrier(barrier.place), describeProgress(barrier)),
           "announce the bytes of every copy with an arrive.expect_tx");
  }

  /// Who issued each barrier's last copy of unknown size.
  DenseMap<const MBarrier *, Actor> copiers;
};

} // namespace

std::unique_ptr<Check> exec::createMBarrierRules(CheckContext &context) {
  return std::make_unique<MBarrierRules>(context);
}
