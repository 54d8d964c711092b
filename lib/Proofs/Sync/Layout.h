//===- Layout.h - The places and names of the shared variables ------------===//
//
// Each variable has the address that ptxas gives it, modulo the largest
// alignment that matters. But there is a gap between any two, so that an access
// which runs off one does not land in the next.
//
//===----------------------------------------------------------------------===//

#ifndef KOPT_LIB_PROOFS_SYNC_LAYOUT_H
#define KOPT_LIB_PROOFS_SYNC_LAYOUT_H

#include "Proofs/Sync/Sync.h"
#include "Proofs/Sync/ValueFacts.h"

namespace kopt::interpreter {

/// An address in the shared memory of one block of the cluster.
struct Place {
  unsigned block = 0;
  uint32_t address = 0;

  uint64_t key() const { return uint64_t(block) << kRankShift | address; }
};

class Layout {
public:
  struct Variable {
    std::string name;
    uint32_t start = 0, bytes = 0;
    /// Its start, if there were no gaps. A multiple of 16 apart from `start`.
    uint32_t packedStart = 0;
    bool isDynamic = false;

    uint32_t end() const { return start + bytes; }
    bool holds(uint32_t address, uint64_t count) const {
      return address >= start && address + count <= end();
    }
  };

  Layout(const KernelModel &model, const SyncProblem &problem);

  uint32_t startOf(unsigned name) const { return starts.lookup(name); }
  /// The variable that the address is in, or else the nearest. Null if the
  /// kernel has none.
  const Variable *variableNear(uint32_t address) const;
  /// For example `bytes 16 to 31 of 'tile'`.
  std::string nameOfBytes(uint32_t address, uint64_t count) const;
  /// For example `'full'[2]`.
  std::string nameOfBarrier(uint32_t address) const;

  std::vector<Variable> variables;
  uint32_t packedBytes = 0;

private:
  struct Named {
    std::string name;
    int64_t offset;
    uint64_t bytes;
  };
  Named lookUp(uint32_t address) const;

  llvm::ArrayRef<SmemBuffer> buffers;
  llvm::DenseMap<unsigned, uint32_t> starts;
};

} // namespace kopt::interpreter

#endif // KOPT_LIB_PROOFS_SYNC_LAYOUT_H
