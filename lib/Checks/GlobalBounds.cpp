//===- GlobalBounds.cpp - Addresses in global and local memory ------------===//

#include "Checks/Check.h"

using namespace kopt;
using namespace kopt::exec;
using namespace llvm;

namespace {

class GlobalBounds : public Check {
public:
  using Check::Check;

  void onBadGlobalAddress(const Step &step,
                          const BadGlobalAddress &bad) override {
    // A negative offset wraps into the previous window, or within 32 bits.
    bool isLocal =
        (bad.address + kMostArrayBytes) >> kWindowShift == kLocalWindow;
    Rule rule = bad.kind == BadGlobalAddress::Misaligned
                    ? Rule::GlobalMisaligned
                : isLocal ? Rule::LocalOutOfBounds
                          : Rule::GlobalOutOfBounds;
    if (!step.isCertain())
      return markUnproven(step.site.event,
                          "data that kopt does not have decides whether an "
                          "access with a bad address runs",
                          step.warp.unknownBranchTaint);
    if (!isNew(rule, step.site.event))
      return;
    Fault fault{rule, step.actor(),
                run.nameOfThread(step.warp.index, step.firstLane()) +
                    (bad.writes ? " writes " : " reads ")};
    fault.namesBlock = true;
    if (isLocal)
      describeLocal(bad, fault);
    else
      describeGlobal(bad, fault);
    if (bad.kind == BadGlobalAddress::Misaligned) {
      fault.message += formatv(
          ", at an address that must be a multiple of {0}, but is off by {1}",
          bad.alignment, bad.address % bad.alignment);
      fault.fix =
          formatv("align the array, and every offset into it, to {0} bytes",
                  bad.alignment);
    }
    report(std::move(fault));
  }

private:
  void describeLocal(const BadGlobalAddress &bad, Fault &fault) const {
    int64_t offset = int32_t(bad.address);
    fault.message +=
        Names::ofRange("byte", offset, offset + int64_t(bad.bytes) - 1) +
        " of its local memory";
    if (bad.kind == BadGlobalAddress::OutOfBounds)
      fault.message += ", which has " + utostr(run.setup.model.localBytes);
    fault.fix = run.setup.model.localBytes == kMostLocalBytes
                    ? "end the recursion sooner, or correct the index"
                    : "correct the index, or make the array larger";
  }

  void describeGlobal(const BadGlobalAddress &bad, Fault &fault) const {
    const GlobalArray *array = run.real->memory.find(bad.address);
    if (!array) {
      bool isNull = bad.address < kMostArrayBytes;
      fault.message +=
          formatv("the address {0:x}, which is in no array{1}", bad.address,
                  isNull ? "; its pointer may be null" : "");
      fault.fix = "give an array for each pointer that the kernel follows";
      return;
    }
    fault.message += Names::ofElements(*array, bad.address, bad.bytes);
    if (bad.kind == BadGlobalAddress::OutOfBounds && array->view.hasGaps())
      fault.message += formatv(", outside its view of {0} with the strides {1}",
                               joinNumbers(array->shape, " x "),
                               joinNumbers(array->strides, ", "));
    else if (bad.kind == BadGlobalAddress::OutOfBounds)
      fault.message +=
          ", which has " + utostr(array->bytes / formatOf(array->type).bytes());
    else if (bad.kind == BadGlobalAddress::ReadOnly)
      fault.message += ", which is read-only";
    fault.fix = bad.kind == BadGlobalAddress::ReadOnly
                    ? "pass an array that can be written"
                    : "mask the access, or give a larger array";
  }
};

} // namespace

std::unique_ptr<Check> exec::createGlobalBounds(CheckContext &context) {
  return std::make_unique<GlobalBounds>(context);
}
