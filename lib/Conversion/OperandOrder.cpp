//===- OperandOrder.cpp - From an accumulator's order to an operand's -----===//
//
// Four neighbouring lanes share two rows, which are 8 apart. In an accumulator,
// lane q of them has columns 2q and 2q + 1 of every 8. For one instruction,
// wgmma needs these columns from lane q, first of the upper row and then of the
// lower:
//
//             registers 0 and 1    registers 2 and 3
//   16 bits   2q, 2q + 1           8 + 2q, 9 + 2q         no change needed
//   tf32      q                    4 + q
//   8 bits    4q to 4q + 3         16 + 4q to 19 + 4q
//
// For tf32 and 8 bits, each lane sends its two words to two lanes, and receives
// two words from two lanes. Two shuffles move them all.
//
//===----------------------------------------------------------------------===//

#include "Conversion/Lowerings.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

using namespace kopt;
using namespace mlir;

namespace {

class Quad {
public:
  explicit Quad(ImplicitLocOpBuilder &b)
      : b(b), lane(NVVM::LaneIdOp::create(b, b.getI32Type())), isOdd(hasBit(1)),
        isUpper(hasBit(2)) {}

  /// Exchanges two words in two shuffles. A lane sends `second` first if
  /// `sendsSecond`. It first receives from the lane whose index is its own with
  /// the two low bits swapped, and then from that index XOR `flip`.
  std::pair<Value, Value> exchange(Value first, Value second, Value sendsSecond,
                                   int32_t flip, Value receivesSecondFirst) {
    Value source = LLVM::OrOp::create(
        b, LLVM::AndOp::create(b, lane, constant(~3)),
        LLVM::OrOp::create(b, select(isOdd, constant(2), constant(0)),
                           select(isUpper, constant(1), constant(0))));
    Value early = shuffle(select(sendsSecond, second, first), source);
    Value late = shuffle(select(sendsSecond, first, second),
                         LLVM::XOrOp::create(b, source, constant(flip)));
    return {select(receivesSecondFirst, late, early),
            select(receivesSecondFirst, early, late)};
  }

  /// The low halves of two words, and their high halves.
  std::pair<Value, Value> regroupHalves(std::pair<Value, Value> words) {
    auto pick = [&](int32_t bytes) -> Value {
      return NVVM::PermuteOp::create(b, b.getI32Type(), words.first,
                                     words.second, constant(bytes),
                                     NVVM::PermuteMode::DEFAULT);
    };
    return {pick(0x5410), pick(0x7632)};
  }

  ImplicitLocOpBuilder &b;
  Value lane, isOdd, isUpper;

private:
  Value constant(int32_t value) {
    return LLVM::ConstantOp::create(b, b.getI32Type(),
                                    b.getI32IntegerAttr(value));
  }
  Value hasBit(int32_t bit) {
    Value masked = LLVM::AndOp::create(b, lane, constant(bit));
    return LLVM::ICmpOp::create(b, LLVM::ICmpPredicate::ne, masked,
                                constant(0));
  }
  Value select(Value condition, Value yes, Value no) {
    return LLVM::SelectOp::create(b, condition, yes, no);
  }
  Value shuffle(Value value, Value source) {
    return NVVM::ShflOp::create(b, value.getType(), constant(-1), value, source,
                                constant(31), NVVM::ShflKind::idx, UnitAttr());
  }
};

} // namespace

void kopt::toOperandOrder(ImplicitLocOpBuilder &b,
                          MutableArrayRef<Value> registers, bool isTf32) {
  Quad quad(b);
  for (; !registers.empty(); registers = registers.drop_front(4)) {
    std::array<Value, 4> given;
    for (auto [word, value] : llvm::zip(given, registers))
      word = b.createOrFold<LLVM::BitcastOp>(b.getI32Type(), value);
    for (size_t half = 0; half < 2; ++half) {
      Value first = given[2 * half], second = given[2 * half + 1];
      if (isTf32)
        std::tie(registers[half], registers[half + 2]) =
            quad.exchange(first, second, quad.isUpper, 2, quad.isOdd);
      else
        std::tie(registers[2 * half], registers[2 * half + 1]) =
            quad.regroupHalves(
                quad.exchange(first, second, quad.isOdd, 1, quad.isUpper));
    }
  }
}
