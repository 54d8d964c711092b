//===- Program.h - A slice of the kernel, in a form that is quick to run --===//
//
// An invariant has no place in the code. It is computed when it is first read,
// once for a block or for a warp, and is kept from one launch to the next
// unless it depended on the launch. That spares most of a kernel's address
// arithmetic.
//
//===----------------------------------------------------------------------===//

#ifndef KOPT_LIB_EXEC_PROGRAM_H
#define KOPT_LIB_EXEC_PROGRAM_H

#include "Exec/Slice.h"
#include "Model/Arithmetic.h"

namespace kopt::exec {

/// Where a value is kept: in its warp's file, or in its block's.
struct Ref {
  enum File { OfWarp, OfBlock };
  uint32_t index : 31;
  uint32_t file : 1;
};

/// What an op means for an address in global memory. See Wraps.h.
enum class IndexRole : uint8_t { None, Carries, MayWrap };

struct Op {
  enum Code : uint8_t {
    Unknown,
    /// `detail` is the value.
    Constant,
    Copy,
    Calculate,
    Select,
    /// It depends on the thread and the launch alone. See `source`.
    Read,
    /// `meaning` says what it does with its inputs.
    Apply,
    /// Mixes its inputs and `detail`.
    Fingerprint,
    Shuffle,
    /// `detail` is a Reduction.
    Reduce,
    /// From here on, ops stand only in the code. `detail` is where it goes.
    Jump,
    /// For these two, `detail` indexes the forks.
    Branch,
    Check,
    Exit,
    /// In a guided run, each round of a loop starts with one. `source` is the
    /// loop's header.
    Hold,
    /// For these two, `detail` indexes the sites. The second is the half of a
    /// `bar.sync` that waits.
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
  /// The instruction that it stands for. For a copy, the phi that it writes.
  const llvm::Value *source = nullptr;
};

struct Fork {
  const llvm::Instruction *branch = nullptr;
  /// Where it goes if its condition holds, and if not.
  std::array<unsigned, 2> targets = {};
  std::optional<unsigned> join = {};
  /// The value of its condition for which it is sure to trap.
  std::optional<bool> trapsIf = {};
  const llvm::BasicBlock *joinBlock = nullptr;
};

/// An event, with its inputs and results.
struct Site {
  const Event *event = nullptr;
  const llvm::Instruction *call = nullptr;
  /// By position. Null for those that the slice lacks.
  llvm::SmallVector<std::optional<Ref>, 4> inputs = {}, results = {};
  /// For a test of an mbarrier, whether it is repeated until it succeeds.
  bool waits = false, waitsInLoop = false;
  /// For an access: whether it may be to shared memory, and whether the values
  /// that it stores are kept there, or compared with others.
  bool reachesShared = true, keepsValue = false, isCompared = false;
  /// Its address in shared memory comes from a mapa.
  bool isMapped = false;
  /// For a store, those of `Facts` that all its values have.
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
  /// Whether another warp can tell if it ran, other than by its accesses.
  bool synchronises = false;
  /// Whether it has no event but waits.
  bool onlyWaits = true;
  bool hasEvents = false;
  /// The copies that every way through it ends in, as far as they are alike.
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
  /// The slot of each value that it reads or computes.
  llvm::DenseMap<const llvm::Value *, Ref> refs;

private:
  mutable std::map<unsigned, Region> regions;
};

/// Lets values that are never live together use one slot, as a register
/// allocator does, so that a warp's slots fit the host's cache.
void shareSlots(Program &program);

} // namespace kopt::exec

#endif // KOPT_LIB_EXEC_PROGRAM_H
