//===- LowerWgmma.cpp - kopt's wgmma ops to inline PTX --------------------===//

#include "Conversion/Lowerings.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/FormatVariadic.h"

using namespace kopt;
using namespace mlir;

/// Assembly that reads and writes the registers as operands 0 to N-1. `inputs`
/// are numbered from 2N.
static SmallVector<Value> updateInAssembly(ImplicitLocOpBuilder &b,
                                           SmallVector<Value> registers,
                                           StringRef text,
                                           ValueRange inputs = {}) {
  size_t count = registers.size();
  Type scalar = registers.front().getType();
  std::string outputs, ties;
  for (size_t index = 0; index < count; ++index) {
    // Without `&`, an input with a register's value may be given that register,
    // and a later instruction of the text would find it overwritten.
    outputs += scalar.isF32() ? "=&f," : "=&r,";
    ties += std::to_string(index) + ",";
  }
  for (Value input : inputs) {
    registers.push_back(input);
    ties += input.getType().isInteger(64) ? "l,"
            : input.getType().isF32()     ? "f,"
                                          : "r,";
  }
  Type resultType = count == 1
                        ? scalar
                        : LLVM::LLVMStructType::getLiteral(
                              b.getContext(), SmallVector<Type>(count, scalar));
  Value results = buildAssembly(b, resultType, registers, text,
                                outputs + ties + "~{memory}")
                      .getRes();
  registers.resize(count);
  for (auto [index, part] : llvm::enumerate(registers))
    part = count == 1
               ? results
               : LLVM::ExtractValueOp::create(b, results, int64_t(index));
  return registers;
}

/// Replaces each 64-row block of a value that may have several.
static Value mapBlocks(ImplicitLocOpBuilder &b, Value value,
                       function_ref<Value(Value block, int64_t index)> update) {
  auto type = cast<VectorType>(value.getType());
  if (type.getRank() == 1)
    return update(value, 0);
  for (int64_t index = 0; index < type.getDimSize(0); ++index)
    value = vector::InsertOp::create(
        b, update(vector::ExtractOp::create(b, value, index), index), value,
        index);
  return value;
}

SmallVector<Value> kopt::pinInPlace(ImplicitLocOpBuilder &b,
                                    ValueRange vectors) {
  return llvm::map_to_vector(vectors, [&](Value vector) {
    return mapBlocks(b, vector, [&](Value block, int64_t) {
      return joinRegisters(b, updateInAssembly(b, splitRegisters(b, block), ""),
                           block.getType());
    });
  });
}

/// Moves a descriptor on by whole instructions along K, and by 64 rows along M.
/// The strides come from the descriptor itself, and fold to constants.
static Value advance(ImplicitLocOpBuilder &b, Value descriptor, int64_t steps,
                     int64_t blocks, bool isTransposed) {
  auto constant = [&](int64_t value) -> Value {
    return LLVM::ConstantOp::create(b, b.getI64Type(), value);
  };
  auto field = [&](int64_t shift) -> Value {
    return LLVM::AndOp::create(
        b, LLVM::LShrOp::create(b, descriptor, constant(shift)),
        constant(0x3fff));
  };
  // All in units of 16 bytes, of which an instruction takes two.
  Value eightRows = field(32);
  Value moved = LLVM::MulOp::create(
      b, eightRows, constant(isTransposed ? 2 * steps : 8 * blocks));
  if (!isTransposed && steps) {
    Value width = LLVM::LShrOp::create(b, eightRows, constant(3));
    Value across = LLVM::MulOp::create(
        b, LLVM::UDivOp::create(b, constant(2 * steps), width), field(16));
    moved = LLVM::AddOp::create(
        b, moved,
        LLVM::AddOp::create(
            b, across, LLVM::URemOp::create(b, constant(2 * steps), width)));
  }
  // The sum stays in the low word, which saves ptxas a carry.
  Value low = LLVM::AddOp::create(
      b, LLVM::TruncOp::create(b, b.getI32Type(), descriptor),
      LLVM::TruncOp::create(b, b.getI32Type(), moved));
  return LLVM::OrOp::create(
      b, LLVM::AndOp::create(b, descriptor, constant(~int64_t(UINT32_MAX))),
      LLVM::ZExtOp::create(b, b.getI64Type(), low));
}

static StringRef nameInPtx(Type element) {
  return llvm::TypeSwitch<Type, StringRef>(element)
      .Case([](Float16Type) { return "f16"; })
      .Case([](BFloat16Type) { return "bf16"; })
      .Case([](FloatTF32Type) { return "tf32"; })
      .Case([](Float8E5M2Type) { return "e5m2"; })
      .Case([](Float8E4M3FNType) { return "e4m3"; })
      .Default(StringRef(element.isUnsignedInteger() ? "u8" : "s8"));
}

/// The inputs, from `first` on, are whether to accumulate, then b, then a.
static std::string instructionFor(WgmmaOp op, int64_t first) {
  bool isInteger = op.getElement().isInteger();
  int64_t count = op.getType().getShape().back();
  bool fromRegisters = isa<VectorType>(op.getA().getType());
  std::string options = isInteger ? "" : ", 1, 1";
  if (op.getStepDepth() == 16)
    options +=
        (fromRegisters ? "" : ", " + std::to_string(op.getTransposeA())) +
        ", " + std::to_string(op.getTransposeB());
  return llvm::formatv("{{\n.reg .pred p;\nsetp.ne.b32 p, ${0}, 0;\n"
                       "wgmma.mma_async.sync.aligned.m64n{1}k{2}.{8}.{3}.{3} "
                       "{4}, {5}, ${6}, p{7};\n}",
                       first, 2 * count, op.getStepDepth(),
                       nameInPtx(op.getElement()), operandList(0, count),
                       fromRegisters ? operandList(first + 2, 4)
                                     : "$" + std::to_string(first + 2),
                       first + 1, options, isInteger ? "s32" : "f32");
}

/// Empty if `a` is in shared memory.
static SmallVector<Value> registersOfA(ImplicitLocOpBuilder &b, WgmmaOp op) {
  auto type = dyn_cast<VectorType>(op.getA().getType());
  if (!type)
    return {};
  SmallVector<Value> registers = splitRegisters(b, op.getA());
  if (op.getStepDepth() == 16 || type.getElementType().isInteger(32))
    return registers;
  toOperandOrder(b, registers, op.getElement().isTF32());
  // The caller's fence does not cover the registers that were just shuffled.
  registers = updateInAssembly(b, registers, "");
  NVVM::WgmmaFenceAlignedOp::create(b);
  return registers;
}

Value kopt::lowerWgmma(ImplicitLocOpBuilder &b, WgmmaOp op) {
  Value always = LLVM::ConstantOp::create(b, b.getI32Type(), 1);
  Value atFirst = op.getAccumulate() ? LLVM::ZExtOp::create(b, b.getI32Type(),
                                                            op.getAccumulate())
                                     : always;
  SmallVector<Value> aRegisters = registersOfA(b, op);
  return mapBlocks(b, op.getAccumulator(), [&](Value block, int64_t index) {
    SmallVector<Value> accumulator = splitRegisters(b, block);
    // One piece of assembly holds all the steps, since LLVM's compile time
    // grows with the number of operands that it has to tie.
    SmallVector<Value> inputs;
    SmallVector<std::string> steps;
    for (int64_t step = 0; step < op.getDepth() / op.getStepDepth(); ++step) {
      steps.push_back(
          instructionFor(op, int64_t(2 * accumulator.size() + inputs.size())));
      inputs.append({step ? always : atFirst,
                     advance(b, op.getB(), step, 0, op.getTransposeB())});
      if (aRegisters.empty())
        inputs.push_back(
            advance(b, op.getA(), step, index, op.getTransposeA()));
      else
        llvm::append_range(inputs, ArrayRef(aRegisters).slice(4 * step, 4));
    }
    accumulator =
        updateInAssembly(b, accumulator, llvm::join(steps, "\n"), inputs);
    return joinRegisters(b, accumulator, block.getType());
  });
}
