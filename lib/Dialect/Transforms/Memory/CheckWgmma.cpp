//===- CheckWgmma.cpp - Do an MMA's operands fit their tiles? -------------===//
//
// A descriptor's view has rows as wide as its swizzle, and a matrix that is
// wider continues along the third dimension from the end. An index that is not
// constant counts as 0, which is the best case.
//
//===----------------------------------------------------------------------===//

#include "Dialect/Analysis/BufferSwizzles.h"
#include "Dialect/Analysis/ConstantOffsets.h"
#include "Dialect/IR/TmemTiles.h"
#include "Dialect/Transforms/Memory/BufferPass.h"

#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/FormatVariadic.h"

namespace kopt {
#define GEN_PASS_DEF_CHECKWGMMA
#include "kopt/Passes.h.inc"
} // namespace kopt

using namespace kopt;
using namespace mlir;
using llvm::formatv;

static constexpr int64_t kBlockRows = 64, kDescriptorUnit = 16;

static int64_t bytesOf(Type element) {
  return int64_t(cantFail(extentOf(element)).sizeInBytes);
}

/// Signless integers are raw bits, and can hold any element type.
static bool canHold(Type stored, Type multiplied) {
  return stored == multiplied || stored.isSignlessInteger() ||
         (stored.isF32() && multiplied.isTF32()) ||
         (stored.isSignedInteger(8) && multiplied.isSignlessInteger(8));
}

/// The number of elements from the op's index to the end of a dimension, which
/// is counted from the last. Returns 1 if the view lacks that dimension.
template <typename Accessor>
static int64_t roomAlong(Accessor op, int64_t fromEnd) {
  MemRefType type = op.getView().getType();
  int64_t dimension = type.getRank() - fromEnd;
  if (dimension < 0)
    return 1;
  if (type.isDynamicDim(dimension))
    return INT32_MAX;
  return type.getDimSize(dimension) -
         getConstantIntValue(op.getIndices()[dimension]).value_or(0);
}

namespace {

class WgmmaChecker {
public:
  WgmmaChecker(const Kernel &kernel, const BufferOrigins &origins,
               Reporter &reporter)
      : kernel(kernel), origins(origins), swizzles(kernel, origins),
        faults(kernel, origins, reporter) {}

  void run() {
    kernel.body().walk([&](Operation *op) {
      llvm::TypeSwitch<Operation *>(op)
          .Case<SmemDescriptorOp, WgmmaOp, WgmmaStoreOp, TmemMmaOp>(
              [&](auto known) { check(known); });
    });
  }

private:
  void refuse(Operation *op, const Twine &message, const Twine &fix) {
    faults.reportIfLive(Rule::WgmmaOperand, op, message, fix);
  }

  /// The constant part of the offset from the buffer's start, in bytes.
  int64_t constantStartOf(Value view, ValueRange indices = {}) const {
    auto type = cast<MemRefType>(view.getType());
    auto [strides, offset] = type.getStridesAndOffset();
    std::optional<int64_t> elements =
        ShapedType::isDynamic(offset) ? 0 : offset;
    for (auto [index, stride] : llvm::zip(indices, strides))
      elements =
          mulAdd(getConstantIntValue(index).value_or(0), stride, elements);
    ArrayRef<Origin> found = origins.of(view);
    return mulAdd(elements, bytesOf(type.getElementType()),
                  found.size() == 1 ? found.front().offset.value_or(0) : 0)
        .value_or(0);
  }

  void check(SmemDescriptorOp op) {
    Swizzle swizzle = swizzles.at(op, op.getView());
    MemRefType type = op.getView().getType();
    int64_t rowBytes = type.getStridesAndOffset().first[type.getRank() - 2] *
                       bytesOf(type.getElementType()),
            start = constantStartOf(op.getView(), op.getIndices());
    if (!swizzle.mode())
      refuse(op,
             "a wgmma descriptor needs swizzle 32, 64 or 128, got " +
                 swizzle.str(),
             "allocate the buffer with one of them");
    else if (rowBytes != swizzle.mode())
      refuse(op,
             formatv("rows must be as far apart as the swizzle is wide, {0} "
                     "bytes, got {1}",
                     swizzle.mode(), rowBytes),
             "split the last dimension, and move the outer part ahead of the "
             "rows");
    else if (start / rowBytes % 8)
      refuse(op,
             "a wgmma descriptor must start at a multiple of 8 rows, got " +
                 Twine(start / rowBytes),
             "");
    else if (start % kDescriptorUnit)
      refuse(op,
             formatv("a wgmma descriptor must start at a multiple of {0} bytes "
                     "within its row, got {1}",
                     kDescriptorUnit, start % rowBytes),
             "");
  }

  /// A side of an operand's matrix, and what a message calls it.
  struct Side {
    int64_t length;
    StringRef name;
  };

  void checkTile(WgmmaOp op, StringRef operand, SmemDescriptorOp tile,
                 Side rows, Side columns) {
    MemRefType type = tile.getView().getType();
    auto refuseTile = [&](const Twine &message, const Twine &fix) {
      if (faults.liveCode.mayRun(op))
        faults.report(Rule::WgmmaOperand, op, message, fix, nullptr,
                      {noteAt(tile.getLoc(), "the descriptor is made here")});
    };
    Type stored = getElementTypeOrSelf(type.getElementType());
    if (!canHold(stored, op.getElement()))
      return refuseTile(formatv("the op multiplies {0}, but the tile of '{1}' "
                                "holds {2}",
                                op.getElement(), operand, stored),
                        "give both the same type");
    if (rows.length > roomAlong(tile, 2))
      return refuseTile(
          formatv(
              "{0} of {1} needs as many rows of '{2}', but {3} has {4} from "
              "the descriptor on",
              rows.name, rows.length, operand, type, roomAlong(tile, 2)),
          "use a taller tile, or a smaller product");
    int64_t unit = bytesOf(type.getElementType()),
            pitch = type.getStridesAndOffset().first[type.getRank() - 2] * unit,
            room = roomAlong(tile, 1) * unit;
    // Only a matrix that takes whole rows can continue.
    if (room >= pitch)
      room = llvm::SaturatingMultiply<uint64_t>(pitch, roomAlong(tile, 3));
    int64_t elements = room / (32 / op.getStepDepth());
    if (columns.length > elements)
      refuseTile(
          formatv("{0} of {1} needs as many columns of '{2}', but {3} has {4} "
                  "from the descriptor on",
                  columns.name, columns.length, operand, type, elements),
          "start at column 0 of a view whose third dimension from the end "
          "continues the rows, or use a smaller product");
  }

  void checkOperand(WgmmaOp op, StringRef name, Value operand, Side across,
                    bool isTransposed) {
    if (auto registers = dyn_cast<VectorType>(operand.getType());
        registers && !canHold(registers.getElementType(), op.getElement()))
      refuse(op,
             formatv("the op multiplies {0}, but the registers of 'a' hold {1}",
                     op.getElement(), registers.getElementType()),
             "give both the same type");
    Side depth{op.getDepth(), "a depth"};
    for (const Origin &origin : origins.of(operand))
      if (auto tile = dyn_cast_or_null<SmemDescriptorOp>(origin.accessor))
        checkTile(op, name, tile, isTransposed ? depth : across,
                  isTransposed ? across : depth);
  }

  void check(WgmmaOp op) {
    int64_t values = op.getType().getShape().back(),
            blocks = op.getType().getNumElements() / values;
    checkOperand(op, "a", op.getA(), {kBlockRows * blocks, "an M"},
                 op.getTransposeA());
    checkOperand(op, "b", op.getB(), {2 * values, "an N"}, op.getTransposeB());
  }

  void checkWholeTile(TmemMmaOp op, StringRef name, Value tile) {
    int64_t rowBytes =
                MmaOperand(cast<MemRefType>(tile.getType()), false).rowBytes,
            start = constantStartOf(tile);
    if (origins.isLost(tile))
      return faults.reportIfLive(
          Rule::SwizzleUnknown, op,
          formatv("the tile of '{0}' comes from memory or from a call, so its "
                  "swizzle is not known",
                  name),
          "pass the view as a value");
    for (const Origin &origin : origins.of(tile))
      for (Swizzle swizzle : swizzles.of(origin))
        if (swizzle.mode() != rowBytes)
          return faults.reportIfLive(
              Rule::WgmmaOperand, op,
              formatv("the rows of '{0}' have {1} bytes, so it needs swizzle "
                      "{1}, got {2}",
                      name, rowBytes, swizzle.str()),
              "give the buffer that swizzle", &origin);
    if (start % (8 * rowBytes))
      refuse(
          op,
          formatv("the tile of '{0}' must start at a multiple of 8 rows, got "
                  "byte {1} of its buffer",
                  name, start),
          "");
  }

  void check(TmemMmaOp op) {
    if (isSharedMemRef(op.getA().getType()))
      checkWholeTile(op, "a", op.getA());
    checkWholeTile(op, "b", op.getB());
  }

  void check(WgmmaStoreOp op) {
    VectorType accumulatorType = op.getAccumulator().getType();
    MemRefType type = op.getView().getType();
    int64_t width = op.getBlockColumns(),
            values = accumulatorType.getShape().back();
    for (auto [index, count, name] :
         {std::tuple(op.getRow(), accumulatorType.getNumElements() / values,
                     "row"),
          {op.getColumn(), 2 * values / width, "column"}})
      if (std::optional<int64_t> block = getConstantIntValue(index);
          block && (*block < 0 || *block >= count))
        refuse(op,
               formatv("the accumulator has {0} block(s) of {1} x {2} along "
                       "its {3}s, got block {4}",
                       count, kBlockRows, width, name, *block),
               "");
    auto [down, across] = op.getTranspose() ? std::pair(width, kBlockRows)
                                            : std::pair(kBlockRows, width);
    if (roomAlong(op, 2) < down || roomAlong(op, 1) < across)
      faults.reportIfLive(
          Rule::OutOfBounds, op,
          formatv("a block of {0} x {1} does not fit in the {2} x {3} that {4} "
                  "has from these indices on",
                  down, across, roomAlong(op, 2), roomAlong(op, 1), type),
          "");
  }

  const Kernel &kernel;
  const BufferOrigins &origins;
  BufferSwizzles swizzles;
  UseReporter faults;
};

struct CheckWgmmaPass : kopt::impl::CheckWgmmaBase<CheckWgmmaPass> {
  void runOnOperation() override {
    if (failed(check<WgmmaChecker>(getOperation(), getAnalysisManager())))
      signalPassFailure();
    markAllAnalysesPreserved();
  }
};

} // namespace
