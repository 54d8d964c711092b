//===- SharedBounds.cpp - Addresses in shared memory ----------------------===//

#include "Checks/Check.h"

using namespace kopt;
using namespace kopt::exec;
using namespace llvm;

namespace {

class SharedBounds : public Check {
public:
  using Check::Check;

  void onBadAddress(const Step &step, const BadAddress &bad) override {
    const Layout::Variable *variable =
        run.setup.layout.variableNear(bad.place.address);
    Rule rule = bad.kind == BadAddress::Misaligned    ? Rule::SmemMisaligned
                : bad.kind == BadAddress::NotOwnBlock ? Rule::InstructionMisuse
                                                      : Rule::SmemOutOfBounds;
    if (!step.isCertain() || !variable)
      return markUnproven(step.site.event,
                          "a data-dependent access may have a bad address",
                          bad.taint | step.warp.unknownBranchTaint);
    if (!isNew(rule, step.site.event))
      return;
    Fault fault{rule, step.actor(), "", "", {}, bad.taint};
    describe(step, bad, *variable, fault);
    if (bad.isSizeInferred && variable->holds(bad.place.address, 1) &&
        bad.kind == BadAddress::OutOfBounds)
      fault.basis = Fault::InferredSize;
    fault.invalidatesRun = bad.kind == BadAddress::NotOwnBlock;
    report(std::move(fault));
  }

private:
  void describe(const Step &step, const BadAddress &bad,
                const Layout::Variable &variable, Fault &fault) const {
    int64_t offset = int64_t(bad.place.address) - variable.start;
    switch (bad.kind) {
    case BadAddress::OutOfBounds:
      fault.message = formatv(
          "thread {0}{1} reaches bytes {2} to {3} of {4}, which has {5}{6}",
          step.warp.inBlock * kWarpSize + step.firstLane(),
          names.inBlock(step.warp.rank), offset,
          offset + int64_t(bad.bytes) - 1, Names::ofVariable(variable),
          variable.isDynamic && !run.setup.layout.sizes.dynamicBytes
              ? "at most "
              : "",
          variable.bytes);
      fault.fix = variable.isDynamic
                      ? "correct the index, or launch with more shared memory"
                      : "correct the index, or make the array larger";
      return;
    case BadAddress::NoSuchBlock:
      fault.message = formatv(
          "{0} reaches the shared memory of block {1}, but the cluster has {2}",
          nameOf(step), bad.place.block, run.shape.blocks());
      fault.fix = "correct the rank or the mask, or the size of the cluster";
      return;
    case BadAddress::NotOwnBlock:
      fault.message = formatv("this {0} takes an address in the block's own "
                              "shared memory, but {1} gives it {2}",
                              step.event().opcode, nameOf(step),
                              names.ofBytes(bad.place, bad.bytes));
      fault.fix =
          "use the .shared::cluster form for an address that comes from mapa";
      return;
    case BadAddress::Misaligned:
      fault.message =
          formatv("this address must be a multiple of {0}, but {1} gives {2}, "
                  "which is off by {3}",
                  bad.alignment, nameOf(step), names.ofBytes(bad.place, 1),
                  bad.place.address % bad.alignment);
      fault.fix =
          formatv("align the buffer, and every offset into it, to {0} bytes",
                  bad.alignment);
      return;
    }
  }
};

} // namespace

std::unique_ptr<Check> exec::createSharedBounds(CheckContext &context) {
  return std::make_unique<SharedBounds>(context);
}
