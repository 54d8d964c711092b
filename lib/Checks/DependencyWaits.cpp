//===- DependencyWaits.cpp - Accesses ahead of the previous grid ----------===//

#include "Checks/Check.h"

using namespace kopt;
using namespace kopt::exec;
using namespace llvm;

namespace {

class DependencyWaits : public Check {
public:
  explicit DependencyWaits(CheckContext &context)
      : Check(context), gridOrder(*context.gridOrder) {}

  void onGlobalAccess(const GlobalAccess &access) override {
    const Step &step = access.step;
    if (!access.array.isWrittenByPreviousGrid)
      return;
    Lanes early =
        access.lanes & ~gridOrder.lanesAfterPreviousGrid(step.warp.index);
    early &= early ? step.lanesThatUse() : 0;
    if (!early || !isNew(Rule::DependencyWaitMissing, step.site.event))
      return;
    if (!step.isCertain())
      return markUnproven(
          step.site.event,
          "data that kopt does not have decides whether this access "
          "comes before griddepcontrol.wait",
          step.warp.unknownBranchTaint);
    unsigned lane = countr_zero(early);
    Fault fault{
        Rule::DependencyWaitMissing, step.actor(),
        formatv("{0} {1} {2}, which the previous grid writes, with no "
                "griddepcontrol.wait before it",
                run.nameOfThread(step.warp.index, lane),
                access.kind == GlobalAccess::Read ? "reads" : "writes",
                Names::ofElements(access.array, access.addresses[lane], 1)),
        "wait first, in this thread or in one that a barrier orders before it; "
        "if the previous grid does not write this array, list the arrays that "
        "it does write with --previous-writes"};
    fault.namesBlock = true;
    report(std::move(fault));
  }

private:
  GridOrder &gridOrder;
};

} // namespace

std::unique_ptr<Check> exec::createDependencyWaits(CheckContext &context) {
  return std::make_unique<DependencyWaits>(context);
}
