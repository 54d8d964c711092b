//===- IndexOverflows.cpp - Addresses whose 32-bit arithmetic overflows ---===//

#include "Checks/Check.h"

using namespace kopt;
using namespace kopt::exec;
using namespace llvm;

namespace {

/// The instruction that has wrapped, in exact numbers.
class Overflow {
public:
  Overflow(const Wrap &wrap, const ValueFacts &facts)
      : opcode(wrap.origin->getOpcode()), operands(wrap.operands),
        least(wrap.isSigned ? INT32_MIN : 0),
        most(wrap.isSigned ? INT32_MAX : UINT32_MAX) {
    if (opcode == Instruction::Shl) {
      opcode = Instruction::Mul;
      operands[1] = int64_t(1) << operands[1] % 32;
    }
    if (opcode != Instruction::Add && opcode != Instruction::Mul)
      return;
    // Put the operand that grows with the launch first.
    auto rankOf = [&](unsigned index) {
      Facts own = facts.of(wrap.origin->getOperand(index));
      return std::pair(!own.isInvariant || own.byThread, operands[index]);
    };
    if (rankOf(0) < rankOf(1))
      std::swap(operands[0], operands[1]);
  }

  int64_t exact() const {
    return int64_t(
        opcode == Instruction::Add   ? uint64_t(operands[0]) + operands[1]
        : opcode == Instruction::Sub ? uint64_t(operands[0]) - operands[1]
        : opcode == Instruction::Mul ? uint64_t(operands[0]) * operands[1]
                                     : operands[0]);
  }
  int64_t wrapped() const {
    return least ? int64_t(int32_t(exact())) : int64_t(uint32_t(exact()));
  }
  std::string formatWith(int64_t first) const {
    StringRef sign = opcode == Instruction::Add   ? "+"
                     : opcode == Instruction::Sub ? "-"
                                                  : "*";
    return opcode == Instruction::Trunc
               ? itostr(first)
               : formatv("{0} {1} {2}", first, sign, operands[1]).str();
  }
  /// The smallest first operand that overflows. Null unless the result is too
  /// large.
  std::optional<int64_t> threshold() const {
    if (exact() <= most || (opcode == Instruction::Mul && operands[1] <= 0))
      return std::nullopt;
    return opcode == Instruction::Mul ? most / operands[1] + 1
                                      : most + 1 - (exact() - operands[0]);
  }

  unsigned opcode;
  std::array<int64_t, 2> operands;
  int64_t least, most;
};

class IndexOverflows : public Check {
public:
  using Check::Check;

  void onWrappedUse(const Step &step, Input input, const Wrap &wrap) override {
    const auto *copy = step.as<event::BulkCopy>();
    bool isCoordinate = copy && any_of(copy->coordinates, [&](Input next) {
                          return next.position == input.position;
                        });
    const GlobalArray *array =
        isCoordinate ? nullptr : run.real->memory.find(wrap.exact);
    const Event *origin = run.setup.model.narrowSourceOf(*wrap.origin);
    if ((!array && !isCoordinate) || !isNew(Rule::IndexOverflow, origin))
      return;
    Overflow overflow(wrap, run.setup.facts);
    std::string target = array ? "an address in " + array->name
                               : "a coordinate of a tensor copy";
    Fault fault{Rule::IndexOverflow,
                {step.warp.index, origin},
                formatv("{0} computes {1} in 32 bits, where it wraps to {2} "
                        "and then becomes {3}",
                        run.nameOfThread(step.warp.index, step.firstLane()),
                        overflow.formatWith(overflow.operands[0]),
                        overflow.wrapped(), target),
                array ? "widen an operand to 64 bits before this instruction"
                      : "give the tensor map another dimension, so that each "
                        "coordinate stays small",
                {{step.site.event, "it becomes " + target + " here"}}};
    if (std::optional<int64_t> first = overflow.threshold())
      fault.message += formatv(
          "; it wraps from {0} on{1}", overflow.formatWith(*first),
          array ? describeSize(overflow, *array,
                               wrap.exact - int64_t(step.inFirstLane(input)))
                : "");
    fault.namesBlock = true;
    // The bad addresses that follow are consequences of the overflow.
    reportUndefined(std::move(fault));
  }

private:
  /// The address is `missingBytes` short of the exact one.
  static std::string describeSize(const Overflow &overflow,
                                  const GlobalArray &array,
                                  int64_t missingBytes) {
    int64_t missing = overflow.exact() - overflow.wrapped();
    if (missingBytes <= 0 || missing <= 0)
      return "";
    // The index may count bytes, elements, vectors or rows.
    double elements =
        double(missingBytes) / double(missing) / formatOf(array.type).bytes();
    return formatv(", so for an array of more than {0:F0} elements",
                   elements * double(overflow.most + 1));
  }
};

} // namespace

std::unique_ptr<Check> exec::createIndexOverflows(CheckContext &context) {
  return std::make_unique<IndexOverflows>(context);
}
