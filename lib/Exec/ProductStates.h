//===- ProductStates.h - Which results of an MMA are unknown or garbage ---===//
//
// One unknown operand makes all results unknown. An unwritten element of A
// makes a row of the results garbage, and one of B a column. That holds even
// where the other factor is 0, since the garbage may be a NaN. For integers and
// for a sparse A, a 0 does cancel garbage. A result then counts as garbage only
// if its row of A or of B has no written element at all, or if both rows hold
// garbage.
//
//===----------------------------------------------------------------------===//

#ifndef KOPT_LIB_EXEC_PRODUCTSTATES_H
#define KOPT_LIB_EXEC_PRODUCTSTATES_H

#include "Exec/Accesses.h"

namespace kopt::exec {

struct FragmentElement {
  unsigned row, column, lane, registerIndex, firstBit;
};
/// Calls `visit` for each element in the first `registers` registers of every
/// lane.
void forEachElement(const Fragment &fragment, size_t registers,
                    llvm::function_ref<void(const FragmentElement &)> visit);

class ProductStates {
public:
  /// `zeroDropsGarbage` is for integers, and for a sparse A.
  ProductStates(Run &run, const Step &step, bool zeroDropsGarbage);

  /// Adds an operand that is in registers: A, B or the accumulator.
  void addRegisters(const Fragment &fragment);
  /// Adds A or B from shared memory. The other arguments are as in
  /// `readFactor`.
  void addShared(Fragment::Role role, const SharedMatrix &matrix,
                 unsigned block, NumberType type, unsigned perChunk);
  /// Adds one byte of a row of A or of B.
  void addByte(Fragment::Role role, unsigned row, ByteState state,
               uint64_t address);
  /// Adds an operand that affects all results. The input may be null.
  void addOperand(Input input);

  /// Whether the results are unknown. If so, the product is not computed.
  bool isUnknown() const { return taint; }
  bool hasUnwritten() const {
    return !unwrittenAccumulator.empty() || !rows[0].empty() ||
           !rows[1].empty();
  }
  /// The unwritten read that makes this result garbage, if any.
  std::optional<UnwrittenRead> unwrittenAt(unsigned row, unsigned column) const;
  /// Marks the step's results as unknown or unwritten where they are.
  void applyTo(const Fragment &results) const;

  Taint taint = 0;

private:
  struct Row {
    std::optional<UnwrittenRead> read;
    bool hasWritten = false;
  };
  void addToRow(Fragment::Role role, unsigned row,
                std::optional<UnwrittenRead> read);

  Run &run;
  const Step &step;
  bool zeroDropsGarbage;
  /// The rows of A and of B. Empty for a matrix that is fully written.
  std::array<std::vector<Row>, 2> rows;
  llvm::DenseMap<std::pair<unsigned, unsigned>, UnwrittenRead>
      unwrittenAccumulator;
};

} // namespace kopt::exec

#endif // KOPT_LIB_EXEC_PRODUCTSTATES_H
