//===- FloatMeanings.h - What the floating-point instructions compute -----===//

#ifndef KOPT_LIB_PTX_FLOATMEANINGS_H
#define KOPT_LIB_PTX_FLOATMEANINGS_H

#include "Model/Meaning.h"
#include "Numerics/FloatOp.h"
#include "Ptx/Ptx.h"

namespace kopt {

/// The type that a modifier names. A bit type, such as `b32`, counts as
/// unsigned.
struct PackedType {
  NumberType type;
  /// 2 for `f16x2`.
  unsigned parts = 1;

  static std::optional<PackedType> parse(llvm::StringRef modifier);
};

/// In the order of the modifiers.
llvm::SmallVector<PackedType, 4> typesOf(const PtxInstruction &instruction);

llvm::RoundingMode roundingOf(const PtxInstruction &instruction);

/// The bits of a literal such as `0f3F800000` or `1.5`, as an f32 or an f64.
std::optional<uint64_t> bitsOfFloatLiteral(llvm::StringRef text, bool isDouble);

/// The function that computes the result with this index. Null for a form that
/// kopt does not know.
LaneFunction floatFunctionOf(const PtxInstruction &instruction,
                             unsigned result);

/// Calls `function` with each lane's first two operands and its last.
template <typename Function>
LaneFunction forEachLane(Function function) {
  return [function](llvm::ArrayRef<const uint64_t *> x, LaneValues &results) {
    const uint64_t *first = x[0], *second = x[x.size() > 1], *last = x.back();
    for (unsigned lane = 0; lane < kWarpSize; ++lane)
      results[lane] = function(first[lane], second[lane], last[lane]);
  };
}

} // namespace kopt

#endif // KOPT_LIB_PTX_FLOATMEANINGS_H
