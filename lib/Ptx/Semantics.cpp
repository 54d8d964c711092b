//===- Semantics.cpp - What PTX's integer instructions compute ------------===//

#include "Ptx/Semantics.h"

#include "llvm/ADT/StringSwitch.h"

using namespace kopt;
using namespace llvm;

PtxType PtxType::parse(StringRef modifier) {
  if (modifier == "pred")
    return {1, false};
  unsigned bits = 0;
  bool valid = !modifier.empty() &&
               StringRef("bsu").contains(modifier.front()) &&
               !modifier.drop_front().getAsInteger(10, bits) &&
               is_contained({8u, 16u, 32u, 64u}, bits);
  return valid ? PtxType{bits, modifier.front() == 's'} : PtxType{};
}

namespace {

class Semantics {
public:
  Semantics(ModelBuilder &b, const PtxInstruction &instruction,
            function_ref<Value *(const PtxOperand &, unsigned)> read)
      : b(b), in(instruction), read(read) {
    for (StringRef modifier : in.modifiers) {
      if (PtxType parsed = PtxType::parse(modifier); parsed.bits)
        types.push_back(parsed);
      else
        options.push_back(modifier);
    }
    type = types.empty() ? PtxType() : types.back();
  }

  std::optional<PtxResults> run() {
    if (in.is("elect") && takes(1, "sync"))
      return elect();
    if (!type.bits || in.operands.empty())
      return std::nullopt;
    if (in.is("setp"))
      return comparePair();
    if (in.is("shfl") && takes(4, "sync idx up down bfly") &&
        options.size() == 2)
      return shuffle();
    if (in.is("mov") && takes(1) && in.operands[0].kind == PtxOperand::List)
      return unpack();
    for (auto attempt :
         {&Semantics::move, &Semantics::arithmetic, &Semantics::logic,
          &Semantics::bitField, &Semantics::acrossWarp})
      if (Value *result = (this->*attempt)())
        return PtxResults{{result}, types.front().isSigned};
    return std::nullopt;
  }

private:
  /// Whether it has that many sources and types, and no option but these.
  bool takes(size_t sources, StringRef allowed = "",
             size_t typeCount = 1) const {
    return in.operands.size() == sources + 1 && types.size() <= typeCount &&
           all_of(options, [&](StringRef option) {
             return is_contained(split(allowed, ' '), option);
           });
  }

  /// Sources count from 1. Reading one adds code, so no call has two as its
  /// arguments.
  Value *source(unsigned index, unsigned bits = 0) {
    return read(in.operands[index], bits ? bits : type.bits);
  }
  std::pair<Value *, Value *> twoSources() { return {source(1), source(2)}; }
  Value *constantLike(Value *other, uint64_t value) {
    unsigned bits = ModelBuilder::bitsOf(other);
    return b.getIntN(bits, value & maskTrailingOnes<uint64_t>(bits));
  }
  Value *less(Value *left, Value *right, bool isSigned) {
    return isSigned ? b.CreateICmpSLT(left, right)
                    : b.CreateICmpULT(left, right);
  }
  Value *minimum(Value *left, Value *right, bool isSigned) {
    return b.CreateSelect(less(left, right, isSigned), left, right);
  }
  Value *maximum(Value *left, Value *right, bool isSigned) {
    return b.CreateSelect(less(left, right, isSigned), right, left);
  }

  /// The amount is unsigned, has 32 bits, and may be the width or more.
  Value *shift(Instruction::BinaryOps opcode, Value *value, Value *amount) {
    unsigned bits = ModelBuilder::bitsOf(value);
    Value *fits = b.CreateICmpULT(amount, b.getInt32(bits));
    Value *shifted = b.CreateBinOp(
        opcode, value,
        b.resize(b.CreateSelect(fits, amount, b.getInt32(bits - 1)), bits));
    if (opcode == Instruction::AShr || fits == b.getTrue())
      return shifted;
    return b.CreateSelect(fits, shifted, constantLike(value, 0));
  }

  /// The lowest `count` bits.
  Value *lowBits(Value *count, unsigned bits) {
    return b.CreateNot(shift(
        Instruction::Shl, Constant::getAllOnesValue(b.getIntNTy(bits)), count));
  }

  Value *saturate(Value *value, PtxType from, PtxType to) {
    if (from.isSigned && (!to.isSigned || to.bits < from.bits))
      value = maximum(value,
                      constantLike(value, to.isSigned ? minIntN(to.bits) : 0),
                      /*isSigned=*/true);
    if (to.bits - to.isSigned < from.bits - from.isSigned)
      value =
          minimum(value, constantLike(value, maxUIntN(to.bits - to.isSigned)),
                  from.isSigned);
    return value;
  }

  /// Null for an option that is no comparison of integers.
  Value *compare() {
    using P = CmpInst::Predicate;
    P predicate = StringSwitch<P>(options.empty() ? "" : options.front())
                      .Case("eq", P::ICMP_EQ)
                      .Case("ne", P::ICMP_NE)
                      .Case("lt", type.isSigned ? P::ICMP_SLT : P::ICMP_ULT)
                      .Case("le", type.isSigned ? P::ICMP_SLE : P::ICMP_ULE)
                      .Case("gt", type.isSigned ? P::ICMP_SGT : P::ICMP_UGT)
                      .Case("ge", type.isSigned ? P::ICMP_SGE : P::ICMP_UGE)
                      .Case("lo", P::ICMP_ULT)
                      .Case("ls", P::ICMP_ULE)
                      .Case("hi", P::ICMP_UGT)
                      .Case("hs", P::ICMP_UGE)
                      .Default(P::BAD_ICMP_PREDICATE);
    if (predicate == P::BAD_ICMP_PREDICATE ||
        !takes(1 + options.size(), "eq ne lt le gt ge lo ls hi hs and or xor",
               2) ||
        options.size() > 2)
      return nullptr;
    auto [left, right] = twoSources();
    return b.CreateICmp(predicate, left, right);
  }

  /// Applies a comparison's `.and`, `.or` or `.xor`.
  Value *withThirdSource(Value *outcome) {
    if (options.size() == 1)
      return outcome;
    return b.CreateBinOp(in.has("and")  ? Instruction::And
                         : in.has("or") ? Instruction::Or
                                        : Instruction::Xor,
                         outcome, source(3, 1));
  }

  std::optional<PtxResults> comparePair() {
    Value *outcome = compare();
    if (!outcome)
      return std::nullopt;
    PtxResults results{{withThirdSource(outcome)}};
    if (in.operands[0].elements().size() > 1)
      results.values.push_back(withThirdSource(b.CreateNot(outcome)));
    return results;
  }

  /// The leader is the lowest lane of the mask.
  PtxResults elect() {
    Value *lane = b.laneId();
    Value *leader = b.reduce(Reduction::UMin, lane, source(1, 32));
    return {{leader, b.CreateICmpEQ(leader, lane)}};
  }

  PtxResults shuffle() {
    auto [value, lane] = twoSources();
    auto [result, inRange] =
        b.shuffle(options[options[0] == "sync"], value, lane, source(3));
    return {{result, inRange}};
  }

  std::optional<PtxResults> unpack() {
    size_t count = in.operands[0].parts.size();
    if (!count || type.bits % count || in.operands[1].kind == PtxOperand::List)
      return std::nullopt;
    PtxResults results;
    Value *whole = source(1);
    for (unsigned bit = 0; bit < type.bits; bit += type.bits / count)
      results.values.push_back(
          b.resize(b.CreateLShr(whole, bit), type.bits / count));
    return results;
  }

  Value *pack() {
    ArrayRef<PtxOperand> parts = in.operands[1].parts;
    if (parts.empty() || type.bits % parts.size())
      return nullptr;
    unsigned bits = type.bits / parts.size();
    Value *whole = b.getIntN(type.bits, 0);
    for (auto [index, part] : enumerate(parts))
      whole = b.CreateOr(
          b.CreateShl(b.resize(read(part, bits), type.bits), index * bits),
          whole);
    return whole;
  }

  Value *move() {
    if (in.is("mov") && takes(1))
      return in.operands[1].kind == PtxOperand::List ? pack() : source(1);
    if (in.is("cvt") && takes(1, "sat", 2) && types.size() == 2)
      return b.resize(in.has("sat") ? saturate(source(1), type, types[0])
                                    : source(1),
                      types[0].bits, type.isSigned);
    if (in.is("set") && types.size() == 2) {
      Value *outcome = compare();
      return outcome ? b.resize(withThirdSource(outcome), types[0].bits, true)
                     : nullptr;
    }
    if (in.is("selp") && takes(3)) {
      auto [first, second] = twoSources();
      return b.CreateSelect(source(3, 1), first, second);
    }
    if (in.is("slct") && takes(3, "", 2) && types.size() == 2) {
      Value *first = source(1, types[0].bits),
            *second = source(2, types[0].bits);
      return b.CreateSelect(b.CreateIsNeg(source(3)), second, first);
    }
    return nullptr;
  }

  /// From four products of halves, since no value has 128 bits.
  Value *highProduct64(Value *x, Value *y) {
    auto low = [&](Value *value) { return b.CreateAnd(value, UINT32_MAX); };
    auto high = [&](Value *value) { return b.CreateLShr(value, 32); };
    Value *xLow = low(x), *xHigh = high(x), *yLow = low(y), *yHigh = high(y);
    Value *carry = high(b.CreateMul(xLow, yLow));
    Value *first = b.CreateAdd(b.CreateMul(xHigh, yLow), carry);
    Value *second = b.CreateMul(xLow, yHigh);
    Value *result = b.CreateMul(xHigh, yHigh);
    result = b.CreateAdd(result, high(first));
    result = b.CreateAdd(result, high(b.CreateAdd(second, low(first))));
    if (type.isSigned)
      for (auto [one, other] : {std::pair(x, y), {y, x}})
        result = b.CreateSub(result, b.CreateAnd(b.CreateAShr(one, 63), other));
    return result;
  }

  Value *multiply() {
    auto [left, right] = twoSources();
    if (in.has("lo"))
      return b.CreateMul(left, right);
    if (type.bits == 64)
      return in.has("hi") ? highProduct64(left, right) : nullptr;
    left = b.resize(left, 2 * type.bits, type.isSigned);
    Value *product =
        b.CreateMul(left, b.resize(right, 2 * type.bits, type.isSigned));
    return in.has("hi") ? b.resize(b.CreateLShr(product, type.bits), type.bits)
                        : product;
  }

  Value *arithmetic() {
    StringRef name = in.mnemonic;
    if (name == "mul" && takes(2, "lo hi wide") && options.size() == 1)
      return multiply();
    if (name == "mad" && takes(3, "lo hi wide") && options.size() == 1) {
      Value *product = multiply();
      return product ? b.CreateAdd(product,
                                   source(3, ModelBuilder::bitsOf(product)))
                     : nullptr;
    }
    if ((name == "neg" || name == "abs") && takes(1)) {
      Value *value = source(1), *negated = b.CreateNeg(value);
      return name == "neg" ? negated
                           : maximum(value, negated, /*isSigned=*/true);
    }
    if (!is_contained({"add", "sub", "min", "max", "div", "rem"}, name) ||
        !takes(2, "cc"))
      return nullptr;
    auto [left, right] = twoSources();
    if (name == "add" || name == "sub")
      return name == "add" ? b.CreateAdd(left, right)
                           : b.CreateSub(left, right);
    if (name == "min" || name == "max")
      return name == "min" ? minimum(left, right, type.isSigned)
                           : maximum(left, right, type.isSigned);
    using I = Instruction;
    return b.Insert(BinaryOperator::Create(
        name == "div" ? (type.isSigned ? I::SDiv : I::UDiv)
                      : (type.isSigned ? I::SRem : I::URem),
        left, right));
  }

  Value *lookUpTable() {
    if (in.operands[4].kind != PtxOperand::Integer)
      return nullptr;
    std::array inputs{source(3), source(2), source(1)};
    Value *result = b.getIntN(type.bits, 0);
    for (unsigned row = 0; row < 8; ++row) {
      if (!(in.operands[4].value >> row & 1))
        continue;
      Value *term = constantLike(result, -1);
      for (auto [bit, input] : enumerate(inputs))
        term = b.CreateAnd(row >> bit & 1 ? input : b.CreateNot(input), term);
      result = b.CreateOr(term, result);
    }
    return result;
  }

  Value *logic() {
    StringRef name = in.mnemonic;
    if (name == "not" && takes(1))
      return b.CreateNot(source(1));
    if (name == "cnot" && takes(1))
      return b.resize(b.CreateIsNull(source(1)), type.bits);
    if (name == "lop3" && takes(4))
      return lookUpTable();
    if ((name == "shl" || name == "shr") && takes(2)) {
      Value *value = source(1);
      return shift(name == "shl"   ? Instruction::Shl
                   : type.isSigned ? Instruction::AShr
                                   : Instruction::LShr,
                   value, source(2, 32));
    }
    if (!is_contained({"and", "or", "xor"}, name) || !takes(2))
      return nullptr;
    auto [left, right] = twoSources();
    return b.CreateBinOp(name == "and"  ? Instruction::And
                         : name == "or" ? Instruction::Or
                                        : Instruction::Xor,
                         left, right);
  }

  /// Sources 1 and 2, as the low and the high half of 64 bits.
  Value *joinedSources() {
    Value *low = b.resize(source(1), 64);
    return b.CreateOr(b.CreateShl(b.resize(source(2), 64), 32), low);
  }

  Value *permute() {
    Value *bytes = joinedSources(), *selectors = source(3);
    Value *result = b.getInt32(0);
    for (unsigned index = 0; index < 4; ++index) {
      Value *selector = b.CreateLShr(selectors, 4 * index);
      Value *start = b.resize(b.CreateShl(b.CreateAnd(selector, 7), 3), 64);
      Value *byte = b.resize(b.CreateLShr(bytes, start), 8);
      Value *sign = b.CreateAShr(byte, 7);
      byte = b.CreateSelect(b.resize(b.CreateLShr(selector, 3), 1), sign, byte);
      result = b.CreateOr(b.CreateShl(b.resize(byte, 32), 8 * index), result);
    }
    return result;
  }

  Value *extractField() {
    Value *value = source(1), *start = b.CreateAnd(source(2, 32), 0xff);
    Value *mask = lowBits(b.CreateAnd(source(3, 32), 0xff), type.bits);
    Value *field =
        b.CreateAnd(shift(type.isSigned ? Instruction::AShr : Instruction::LShr,
                          value, start),
                    mask);
    if (!type.isSigned)
      return field;
    Value *sign = b.CreateXor(mask, b.CreateLShr(mask, 1));
    return b.CreateSub(b.CreateXor(field, sign), sign);
  }

  Value *insertField() {
    auto [field, into] = twoSources();
    Value *start = b.CreateAnd(source(3, 32), 0xff);
    Value *mask =
        shift(Instruction::Shl,
              lowBits(b.CreateAnd(source(4, 32), 0xff), type.bits), start);
    field = b.CreateAnd(shift(Instruction::Shl, field, start), mask);
    return b.CreateOr(field, b.CreateAnd(into, b.CreateNot(mask)));
  }

  Value *bitField() {
    StringRef name = in.mnemonic;
    if (name == "bfe" && takes(3))
      return extractField();
    if (name == "bfi" && takes(4))
      return insertField();
    if (name == "prmt" && takes(3) && type.bits == 32)
      return permute();
    if (name == "shf" && takes(3, "l r wrap clamp") && type.bits == 32) {
      Value *both = joinedSources(), *amount = source(3);
      amount = b.resize(in.has("wrap") ? b.CreateAnd(amount, 31)
                                       : minimum(amount, b.getInt32(32), false),
                        64);
      return b.resize(in.has("l") ? b.CreateLShr(b.CreateShl(both, amount), 32)
                                  : b.CreateLShr(both, amount),
                      32);
    }
    if (!takes(1))
      return nullptr;
    if (name == "clz")
      return b.CreateBinaryIntrinsic(Intrinsic::ctlz, source(1), b.getFalse());
    if (name == "popc" || name == "brev")
      return b.CreateUnaryIntrinsic(
          name == "popc" ? Intrinsic::ctpop : Intrinsic::bitreverse, source(1));
    return nullptr;
  }

  Value *vote() {
    Value *own = source(1, 1), *mask = source(2, 32);
    if (in.has("ballot")) {
      Value *lane = b.laneId();
      return b.reduce(Reduction::Or, b.CreateShl(b.resize(own, 32), lane),
                      mask);
    }
    Value *all = b.reduce(Reduction::And, own, mask);
    Value *any = b.reduce(Reduction::Or, own, mask);
    return in.has("uni") ? b.CreateICmpEQ(all, any) : in.has("all") ? all : any;
  }

  Value *acrossWarp() {
    if (in.is("vote") && takes(2, "sync all any uni ballot") &&
        options.size() == 2)
      return vote();
    if (!in.is("redux") || !takes(2, "sync add and or xor min max") ||
        options.size() != 2)
      return nullptr;
    Reduction how =
        StringSwitch<Reduction>(options[options[0] == "sync"])
            .Case("and", Reduction::And)
            .Case("or", Reduction::Or)
            .Case("xor", Reduction::Xor)
            .Case("min", type.isSigned ? Reduction::SMin : Reduction::UMin)
            .Case("max", type.isSigned ? Reduction::SMax : Reduction::UMax)
            .Default(Reduction::Add);
    auto [value, mask] = twoSources();
    return b.reduce(how, value, mask);
  }

  ModelBuilder &b;
  const PtxInstruction &in;
  function_ref<Value *(const PtxOperand &, unsigned)> read;
  SmallVector<PtxType, 2> types;
  SmallVector<StringRef, 3> options;
  /// The last type, which is that of the sources.
  PtxType type;
};

} // namespace

std::optional<PtxResults>
kopt::computeResults(ModelBuilder &b, const PtxInstruction &instruction,
                     function_ref<Value *(const PtxOperand &, unsigned)> read) {
  return Semantics(b, instruction, read).run();
}
