//===- Expressions.h - Values that are equal wherever they are computed ---===//

#ifndef KOPT_LIB_MODEL_EXPRESSIONS_H
#define KOPT_LIB_MODEL_EXPRESSIONS_H

#include "Model/Arithmetic.h"
#include "Model/ThreadFlow.h"

#include <map>
#include <unordered_map>

namespace kopt {

/// An entry of an ExpressionTable or, for a one-bit value, its complement.
struct ExpressionRef {
  /// 0 for none.
  unsigned index = 0;
  bool negated = false;

  explicit operator bool() const { return index; }
  uint64_t code() const { return 2 * uint64_t(index) + negated; }
};

/// What a value depends on.
struct Provenance {
  bool fromMemory = false;
  /// The value depends on a load from shared memory, so it is never known to
  /// equal another. It can still be evaluated where the memory is known.
  bool fromSharedLoad = false;
  /// The value changes from one iteration of a loop to the next.
  bool repeats = false;

  void merge(const Provenance &other) {
    fromMemory |= other.fromMemory;
    fromSharedLoad |= other.fromSharedLoad;
    repeats |= other.repeats;
  }
};

struct Expression {
  enum Kind {
    Constant,
    /// `arithmetic`, on the operands.
    Computed,
    /// The call of `marker`, on the operands.
    Marked,
    /// The value of one instruction, known to equal only itself.
    Identity,
    /// A loop counter. It starts as the first operand, and each iteration
    /// applies `arithmetic` to it and the second.
    Counter,
    /// The test in the first operand, made only on the paths that the other
    /// operands' outcomes select.
    Controlled,
  };
  Kind kind = Constant;
  /// A constant's value, or the depth of a counter's loop.
  uint64_t value = 0;
  const llvm::Value *instruction = nullptr;
  Arithmetic arithmetic = {};
  Marker marker = {};
  llvm::SmallVector<ExpressionRef, 2> operands = {};
  Provenance provenance = {};
};

/// Gives equal expressions equal indices, across the routes of one kernel.
class ExpressionTable {
public:
  explicit ExpressionTable(const ThreadFlow &flow) : flow(flow), entries(1) {}

  /// The expression that `threads` compute for the value. Null unless they all
  /// agree on the value, as do any other threads with the same expression.
  ExpressionRef describe(const llvm::Value *value, const ThreadSet &threads);
  /// Null if an operand is null.
  ExpressionRef add(Expression expression);
  const Expression &operator[](unsigned index) const { return entries[index]; }

  /// `leaf` supplies the value of each part that is neither `Constant` nor
  /// `Computed`.
  std::optional<uint64_t>
  evaluate(ExpressionRef root,
           llvm::function_ref<std::optional<uint64_t>(unsigned)> leaf) const;
  /// The expression and all that it is computed from, operands first.
  llvm::SmallVector<unsigned> partsOf(ExpressionRef root) const;

private:
  class Describer;
  const ThreadFlow &flow;
  std::vector<Expression> entries;
  std::map<std::vector<uint64_t>, unsigned> indices;
  std::unordered_map<ThreadSet,
                     llvm::DenseMap<const llvm::Value *, ExpressionRef>>
      described;
};

} // namespace kopt

#endif // KOPT_LIB_MODEL_EXPRESSIONS_H
