//===- UninitialisedReads.cpp - Garbage that is put to use ----------------===//

#include "Checks/Check.h"

using namespace kopt;
using namespace kopt::exec;
using namespace llvm;

namespace {

class UninitialisedReads : public Check {
public:
  using Check::Check;

  void onUnwrittenUse(const UnwrittenUse &use) override {
    const UnwrittenRead &read = use.read;
    if (!isNew(Rule::UninitialisedRead, read.actor.event))
      return;
    const GlobalArray *array = run.real->memory.find(read.address);
    std::string where = describe(use);
    Fault fault{Rule::UninitialisedRead,
                read.actor,
                formatv("{0} reads {1}, which nothing has written, and the "
                        "value reaches {2}",
                        run.nameOfThread(read.actor.warp, read.lane),
                        nameOfBytes(read.address, array), where),
                array ? "write it first, or discard the value with a select; "
                        "if the array has values before the launch, give them, "
                        "as in f32[128]:zeros"
                      : "write it first, or discard the value with a select; "
                        "multiplying by 0 keeps a NaN",
                {{use.event, "it reaches " + where + " here",
                  use.branch ? run.setup.model.locationOf(use.branch)
                             : SourceLocation()}}};
    fault.namesBlock = true;
    // Garbage then decides what else the kernel does.
    fault.invalidatesRun = use.kind != UnwrittenUse::Output;
    report(std::move(fault));
  }

private:
  std::string nameOfBytes(uint64_t address, const GlobalArray *array) const {
    if (array)
      return Names::ofElements(*array, address, 1);
    Place place = Place::of(address);
    return address >> kWindowShift == kSharedWindow
               ? names.ofBytes(place, 1)
               : names.ofCells({place.block, UINT8_MAX, place.address,
                                place.address + 1});
  }

  static std::string describe(const UnwrittenUse &use) {
    switch (use.kind) {
    case UnwrittenUse::Output:
      return use.array->name;
    case UnwrittenUse::Branch:
      return "a branch";
    case UnwrittenUse::Address:
      return "an address";
    case UnwrittenUse::Operand:
      return "an operand of " +
             (use.event->opcode.empty() ? "an instruction" : use.event->opcode)
                 .str();
    }
    llvm_unreachable("every use has its case");
  }
};

} // namespace

std::unique_ptr<Check> exec::createUninitialisedReads(CheckContext &context) {
  return std::make_unique<UninitialisedReads>(context);
}
