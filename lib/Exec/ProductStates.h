//===- ProductStates.h - Which results of an MMA are unknown or garbage ---===//
//
// One unknown operand makes all results unknown. An unwritten element of A
// spoils a row of the results, and one of B a column, even where the other
// factor is 0, since it may be a NaN. Where a 0 does drop it, the row must have
// no written element at all, or both factors must have garbage.
//
//===----------------------------------------------------------------------===//

#ifndef KOPT_LIB_EXEC_PRODUCTSTATES_H
#define KOPT_LIB_EXEC_PRODUCTSTATES_H

#include "Exec/Accesses.h"

namespace kopt::exec {

struct FragmentElement {
  unsigned row, column, lane, registerIndex, firstBit;
};
/// Calls `visit` for each element that so many registers of the lanes hold.
void forEachElement(const Fragment &fragment, size_t registers,
                    llvm::function_ref<void(const FragmentElement &)> visit);

class ProductStates {
public:
  /// `zeroDropsGarbage` is for integers, and for a sparse A.
  ProductStates(Run &run, const Step &step, bool zeroDropsGarbage);

  /// For A, for B, or for the sums that it adds to.
  void addRegisters(const Fragment &fragment);
  /// The other arguments are those of `readFactor`.
  void addShared(Fragment::Role role, const SharedMatrix &matrix,
                 unsigned block, NumberType type, unsigned perChunk);
  /// For one byte of a row of A or of B.
  void addByte(Fragment::Role role, unsigned row, ByteState state,
               uint64_t address);
  /// One that bears on all results. It may be null.
  void addOperand(Input input);

  /// If so, the product is not computed.
  bool isUnknown() const { return taint; }
  bool hasUnwritten() const {
    return !unwrittenSums.empty() || !rows[0].empty() || !rows[1].empty();
  }
  /// The read that spoils this result, if any.
  std::optional<UnwrittenRead> unwrittenAt(unsigned row, unsigned column) const;
  /// Amends the step's results, or sets them if they are unknown.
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
  /// For A and for B. Empty if all of it is written.
  std::array<std::vector<Row>, 2> rows;
  llvm::DenseMap<std::pair<unsigned, unsigned>, UnwrittenRead> unwrittenSums;
};

} // namespace kopt::exec

#endif // KOPT_LIB_EXEC_PRODUCTSTATES_H
