//===- Program.h - A slice of the kernel, in a form that is quick to run --===//
//
// An invariant, a value that is the same whenever one thread computes it, has
// no op in the code. It is computed on its first read, once per block or per
// warp, and is kept from one launch to the next unless it depends on the
// launch. That saves most of a kernel's address arithmetic.
//
//===----------------------------------------------------------------------===//

#ifndef KOPT_LIB_EXEC_PROGRAM_H
#define KOPT_LIB_EXEC_PROGRAM_H

#include "Exec/Slice.h"
#include "Model/Arithmetic.h"

namespace kopt::exec {

/// Refers to the slot of a value, in the slot file of its warp or of its block.
struct Ref {
  enum File { OfWarp, OfBlock };
  uint32_t index : 31;
  uint32_t file : 1;
};

/// The role of an op in computing a global address. See Wraps.h.
enum class IndexRole : uint8_t { None, Carries, MayWrap };

struct Op {
  enum Code : uint8_t {
    Unknown,
    /// `detail` is the value.
    Constant,
    Copy,
    Calculate,
    Select,
    /// Reads a value that depends only on the thread and the launch. See
    /// `source`.
    Read,
    /// `meaning` says what it does with its inputs.
    Apply,
    /// Hashes its inputs and `detail`.
    Fingerprint,
    Shuffle,
    /// `detail` is a Reduction.
    Reduce,
    /// The ops from here on are never invariants. For a jump, `detail` is the
    /// destination.
    Jump,
    /// For these two, `detail` indexes the forks.
    Branch,
    Check,
    Exit,
    /// In a guided run, each loop iteration starts with a hold. `source` is the
    /// loop's header.
    Hold,
    /// For these two, `detail` indexes the sites. `Await` is the waiting half
    /// of a `bar.sync`.
    Execute,
    Await,
  };
  Code code = Unknown;
  uint8_t bits = 64, inputCount = 0;
  IndexRole indexRole = IndexRole::None;
  Ref result = {};
  std::array<Ref, 3> inputs = {};
  Arithmetic arithmetic = {};
  uint64_t detail = 0;
  const Meaning *meaning = nullptr;
  /// The instruction that the op represents. For a copy, the phi that it
  /// writes.
  const llvm::Value *source = nullptr;
};

/// A conditional branch, or a check that may trap.
struct Fork {
  const llvm::Instruction *branch = nullptr;
  /// The destinations for a true and for a false condition.
  std::array<unsigned, 2> targets = {};
  std::optional<unsigned> join = {};
  /// The value of the condition that is sure to lead to a trap.
  std::optional<bool> trapsIf = {};
  const llvm::BasicBlock *joinBlock = nullptr;
};

/// An event, with its inputs and results.
struct Site {
  const Event *event = nullptr;
  const llvm::Instruction *call = nullptr;
  /// Indexed by position. An entry is null if the slice omits that value.
  llvm::SmallVector<std::optional<Ref>, 4> inputs = {}, results = {};
  /// For a test of an mbarrier, whether it is repeated until it succeeds.
  bool waits = false, waitsInLoop = false;
  /// For an access: whether it may touch shared memory, whether the run keeps
  /// the values that it stores, and whether they are compared with those of
  /// other stores.
  bool reachesShared = true, keepsValue = false, isCompared = false;
  /// Its address in shared memory comes from a mapa.
  bool isMapped = false;
  /// For a store, the `Facts::butterflyBits` that all its values share.
  uint8_t butterflyBits = 0;
  /// These three are for a load with values. See `LoadUsers`.
  using Guard = llvm::SmallVector<std::pair<Ref, bool>, 1>;
  std::optional<std::vector<Guard>> guardsOfUses = {};
  std::optional<llvm::SmallVector<const llvm::Instruction *>> storesOfValue =
      {};
  bool isGuessForAtomic = false;
};

/// The code between a fork and its join.
struct Region {
  /// In ascending order.
  std::vector<unsigned> ops;
  /// Whether another warp can observe that it ran, other than by its accesses.
  bool synchronises = false;
  /// Whether its only events are waits.
  bool onlyWaits = true;
  bool hasEvents = false;
  /// The phi copies that are the same on every path through the region.
  std::vector<unsigned> commonCopies;
};

class Program {
public:
  Program(const KernelModel &model, const Paths &paths, const ValueFacts &facts,
          Purpose purpose);

  bool isInvariant(Ref ref) const {
    return slots[ref.file][ref.index].code != Op::Unknown;
  }
  const Region &regionOf(unsigned fork) const;

  const Purpose purpose;
  std::vector<Op> code;
  /// For each slot of each file, the op of its invariant, or else `Unknown`.
  std::array<std::vector<Op>, 2> slots;
  std::vector<Fork> forks;
  std::vector<Site> sites;
  /// The slot of each value that the program reads or computes.
  llvm::DenseMap<const llvm::Value *, Ref> refs;

private:
  mutable std::map<unsigned, Region> regions;
};

/// Lets values that are never live together use one slot, as a register
/// allocator does, so that a warp's slots fit the host's cache.
void shareSlots(Program &program);

} // namespace kopt::exec

#endif // KOPT_LIB_EXEC_PROGRAM_H
