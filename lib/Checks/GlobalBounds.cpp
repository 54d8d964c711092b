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
    // An offset below 0 wraps into the window before, or within 32 bits.
    bool isLocal =
        (bad.address + kMostArrayBytes) >> kWindowShift == kLocalWindow;
    Rule rule = bad.kind == BadGlobalAddress::Misaligned
                    ? Rule::GlobalMisaligned
                : isLocal ? Rule::LocalOutOfBounds
                          : Rule::GlobalOutOfBounds;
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
          ", at an address that must be a multiple of {0}, and is {1} past one",
          bad.alignment, bad.address % bad.alignment);
      fault.fix =
          formatv("align the array, and every offset into it, to {0} bytes",
                  bad.alignment);
    }
    report(std::move(fault));
  }

private:
  static std::string spellRange(StringRef unit, int64_t first, int64_t last) {
    return first == last ? formatv("{0} {1}", unit, first).str()
                         : formatv("{0}s {1} to {2}", unit, first, last).str();
  }

  void describeLocal(const BadGlobalAddress &bad, Fault &fault) const {
    int64_t offset = int32_t(bad.address);
    fault.message +=
        spellRange("byte", offset, offset + int64_t(bad.bytes) - 1) +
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
    auto offset = int64_t(bad.address - array->address);
    int64_t size = formatOf(array->type).bytes();
    fault.message +=
        spellRange(size > 1 ? "element" : "byte",
                   divideFloorSigned(offset, size),
                   divideFloorSigned(offset + int64_t(bad.bytes) - 1, size)) +
        " of " + array->name;
    if (bad.kind == BadGlobalAddress::OutOfBounds)
      fault.message += ", which has " + utostr(array->bytes / size);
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
