//===- SharedCells.h - The bytes of shared memory that choose roles -------===//
//
// Triton's leading warps store each other warp's role in a byte, and that warp
// loads it after a barrier. A cell is such a byte: one at a known address, on
// which a test that leads to a register op depends. Any write that may hit a
// cell, and whose address or value is not known, makes the cell's value
// unknown.
//
//===----------------------------------------------------------------------===//

#ifndef KOPT_LIB_PROOFS_REGISTERS_SHAREDCELLS_H
#define KOPT_LIB_PROOFS_REGISTERS_SHAREDCELLS_H

#include "Model/Route.h"

namespace kopt {

class SharedCells {
public:
  /// For each cell that is written, its new value, or null if that is not
  /// known.
  using Writes = std::map<unsigned, std::optional<uint8_t>>;

  /// Tracks no cells.
  SharedCells() = default;
  /// The flow must have evaluated all events.
  SharedCells(llvm::ArrayRef<const Route *> warps,
              const ExpressionTable &expressions);

  size_t size() const { return indices.size(); }
  /// The cells that the step loads, lowest first. Empty unless it loads cells
  /// alone, and the same ones in all the route's threads.
  llvm::SmallVector<unsigned, 4> readAt(const Route &route,
                                        unsigned step) const;
  Writes writtenAt(const Route &route, unsigned step) const;

private:
  /// A variable, and an offset in it.
  using Place = std::pair<unsigned, uint32_t>;
  static llvm::SmallVector<Place, 4> placesReadAt(const Route &route,
                                                  unsigned step);
  void forgetRemoteTargets(const Route &route);

  std::map<Place, unsigned> indices;
};

} // namespace kopt

#endif // KOPT_LIB_PROOFS_REGISTERS_SHAREDCELLS_H
