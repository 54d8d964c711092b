//===- LowerPrints.cpp - From prints to markers in the PTX ----------------===//

#include "Conversion/Lowerings.h"
#include "Dialect/IR/Assembly.h"
#include "Dialect/IR/PrintedTypes.h"
#include "Ptx/Markers.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace kopt;
using namespace mlir;

namespace {

/// Emits one PTX marker for each number. The marker also carries the text that
/// precedes the number.
class LineWriter {
public:
  explicit LineWriter(ImplicitLocOpBuilder &b) : b(b) {}

  void addText(StringRef more) { text += more; }

  /// `position` selects a part of a vector.
  void addValue(Value value, ArrayRef<int64_t> position = {}) {
    auto vector = dyn_cast<VectorType>(value.getType());
    if (!vector || size_t(vector.getRank()) == position.size())
      return addNumber(vector ? vector::ExtractOp::create(b, value, position)
                              : value);
    SmallVector<int64_t> inner(position);
    inner.push_back(0);
    for (; inner.back() < vector.getDimSize(position.size()); ++inner.back()) {
      addText(inner.back() ? ", " : "( ");
      addValue(value, inner);
    }
    addText(" )");
  }

  void flush() {
    if (!text.empty())
      buildAssembly(b, nullptr, {},
                    formatPrint(std::exchange(text, ""), std::nullopt), "");
  }

private:
  void addNumber(Value number) {
    NumberType type = *printedTypeOf(number.getType());
    Type wide = b.getI64Type();
    if (number.getType().isIndex())
      number = arith::IndexCastOp::create(b, wide, number);
    Type bits = b.getIntegerType(number.getType().getIntOrFloatBitWidth());
    if (isa<FloatType>(number.getType()))
      number = arith::BitcastOp::create(b, bits, number);
    else if (number.getType() != bits)
      number = UnrealizedConversionCastOp::create(b, bits, number).getResult(0);
    if (bits != wide)
      number = type == NumberType::S64
                   ? Value(LLVM::SExtOp::create(b, wide, number))
                   : Value(LLVM::ZExtOp::create(b, wide, number));
    buildAssembly(b, nullptr, number,
                  formatPrint(std::exchange(text, ""), type), "l");
  }

  ImplicitLocOpBuilder &b;
  std::string text;
};

} // namespace

void kopt::lowerPrint(ImplicitLocOpBuilder &b, PrintOp op) {
  LineWriter line(b);
  line.addText(op.getLabel());
  for (auto [index, value] : llvm::enumerate(op.getValues())) {
    line.addText(index ? ", " : op.getLabel().empty() ? "" : " = ");
    line.addValue(value);
  }
  line.addText("\n");
  line.flush();
}

bool kopt::isPrintableOnDevice(vector::PrintOp op) {
  return (op->getParentOfType<gpu::GPUModuleOp>() ||
          op->getParentOfType<gpu::LaunchOp>()) &&
         (!op.getSource() || printedTypeOf(op.getSource().getType()));
}

void kopt::lowerVectorPrint(ImplicitLocOpBuilder &b, vector::PrintOp op) {
  // In the order of upstream's `PrintPunctuation`.
  constexpr StringLiteral kPunctuation[] = {"", "\n", ", ", "( ", " )"};
  LineWriter line(b);
  if (op.getSource())
    line.addValue(op.getSource());
  line.addText(op.getStringLiteral()
                   ? op.getStringLiteral()->getValue()
                   : StringRef(kPunctuation[size_t(op.getPunctuation())]));
  line.flush();
}
