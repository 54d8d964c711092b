//===- TensorSizes.h - How many bytes a tensor copy moves -----------------===//
//
// The instruction does not state the size: the box is in the tensor map. Unless
// the kernel writes the map itself or the caller describes it, the size is
// inferred from two rules. The copies that signal one phase of an mbarrier
// deliver the bytes that it expects, and no copy runs into the start of the
// next. If several sizes fit, the smallest is chosen, so that a wrong guess
// cannot cause a false race.
//
//===----------------------------------------------------------------------===//

#ifndef KOPT_LIB_EXEC_TENSORSIZES_H
#define KOPT_LIB_EXEC_TENSORSIZES_H

#include "Device/Layout.h"
#include "Device/MBarrier.h"
#include "Exec/LaunchValues.h"

#include <set>

namespace kopt::exec {

/// The tensor copies that a run has seen.
struct TensorCopies {
  void add(TensorCopy copy) {
    all.insert(copy);
    starts.insert(copy.address);
  }
  void addPhase(llvm::ArrayRef<TensorCopy> copies, uint64_t bytes) {
    phases.emplace(std::multiset(copies.begin(), copies.end()), bytes);
  }

  std::set<std::pair<std::multiset<TensorCopy>, uint64_t>> phases;
  std::set<TensorCopy> all;
  /// The addresses at which a copy or an mbarrier starts.
  std::set<uint32_t> starts;
};

class TensorSizes {
public:
  TensorSizes(TensorCopies seen, const Layout &layout);

  /// The inferred size of a copy through this map. Null if no mbarrier phase
  /// determines it.
  std::optional<uint64_t> bytesOf(uint64_t map) const;
  /// The bytes from the copy's address to the next known start of something
  /// else.
  uint64_t roomAt(TensorCopy copy) const;

private:
  uint64_t roomAmong(TensorCopy copy,
                     const std::multiset<TensorCopy> &others) const;
  void solve(const std::multiset<TensorCopy> &copies, uint64_t bytes,
             size_t mostUnknowns);

  TensorCopies seen;
  const Layout &layout;
  /// For each map, the least distance between two of its copies.
  std::map<uint64_t, uint64_t> pitches;
  std::map<uint64_t, uint64_t> sizes;
};

/// A tensor map that the kernel fills in.
class EditedMap {
public:
  void set(event::MapEdit::Field field, uint64_t dimension,
           std::optional<uint64_t> value) {
    fields[{field, dimension}] = value;
  }
  MapFacts facts() const;

private:
  std::map<std::pair<event::MapEdit::Field, uint64_t>, std::optional<uint64_t>>
      fields;
};

} // namespace kopt::exec

#endif // KOPT_LIB_EXEC_TENSORSIZES_H
