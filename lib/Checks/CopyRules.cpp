//===- CopyRules.cpp - The sizes of copies, and whom they signal ----------===//

#include "Checks/Check.h"

using namespace kopt;
using namespace kopt::exec;
using namespace llvm;

namespace {

class CopyRules : public Check {
public:
  using Check::Check;

  EventKinds watchedKinds() const override {
    using namespace event;
    return kindsOf<BulkCopy, SharedFill, ThreadCopy, MemoryStore,
                   MemoryAtomic>();
  }

  void onInstruction(const Step &step) override {
    constexpr unsigned kBulkUnit = 16, kFillUnit = 8;
    if (const auto *copy = step.as<event::BulkCopy>()) {
      requireMultiple(step, copy->bytes, kBulkUnit);
      if (!copy->mask && !copy->isPair)
        requireOneBlock(step, copy->to, copy->barrier);
    } else if (const auto *fill = step.as<event::SharedFill>()) {
      requireMultiple(step, fill->bytes, kFillUnit);
    } else if (const auto *small = step.as<event::ThreadCopy>()) {
      checkSourceSize(step, *small);
    } else if (step.event().is<event::MemoryStore, event::MemoryAtomic>()) {
      const auto *store = step.as<event::MemoryStore>();
      requireOneBlock(step, step.event().asAccess()->at,
                      store ? store->barrier
                            : step.as<event::MemoryAtomic>()->barrier);
    }
  }

private:
  void requireMultiple(const Step &step, Input bytes, unsigned unit) {
    for (unsigned lane : BitsOf{wantNumber(step, bytes) ? step.lanes : 0})
      if (auto size = uint32_t(step[bytes][lane]);
          size % unit && isNew(Rule::InstructionMisuse, step.site.event))
        report({Rule::InstructionMisuse,
                step.actor(),
                formatv("the size of a {0} must be a multiple of {1} bytes, "
                        "but {2} gives {3}",
                        step.event().opcode, unit, nameOf(step), size),
                formatv("round the size up to a multiple of {0}", unit),
                {},
                step[bytes].taint});
  }

  void checkSourceSize(const Step &step, const event::ThreadCopy &copy) {
    for (unsigned lane :
         BitsOf{wantNumber(step, copy.sourceBytes) ? step.lanes : 0})
      if (auto size = uint32_t(step[copy.sourceBytes][lane]);
          size > copy.bytes && isNew(Rule::InstructionMisuse, step.site.event))
        report({Rule::InstructionMisuse,
                step.actor(),
                formatv("the source size of a cp.async must be at most its {0} "
                        "bytes, but lane {1} of {2} gives {3}",
                        copy.bytes, lane, nameOf(step), size),
                formatv("clamp it to between 0 and {0}", copy.bytes),
                {},
                step[copy.sourceBytes].taint});
  }

  void requireOneBlock(const Step &step, SharedPointer to,
                       SharedPointer barrier) {
    if (!barrier || to.window == Window::OwnBlock ||
        !step.numberOf(to.address) || !step.numberOf(barrier.address))
      return;
    for (unsigned lane : BitsOf{step.lanes}) {
      Place written = Place::of(step[to.address][lane]),
            signalled = Place::of(step[barrier.address][lane]);
      if (written.block != signalled.block &&
          std::max(written.block, signalled.block) < run.shape.blocks() &&
          isNew(Rule::InstructionMisuse, step.site.event))
        reportUndefined(
            {Rule::InstructionMisuse,
             step.actor(),
             formatv("an asynchronous write must signal the block that it "
                     "writes, but {0} writes block {1} and signals {2}",
                     nameOf(step), written.block, names.ofMBarrier(signalled)),
             "map the mbarrier to the same rank as the destination",
             {},
             step[to.address].taint | step[barrier.address].taint});
    }
  }
};

} // namespace

std::unique_ptr<Check> exec::createCopyRules(CheckContext &context) {
  return std::make_unique<CopyRules>(context);
}
