//===- PoolProgram.h - The steps that affect the register pools -----------===//
//
// A warpgroup has one program if its warps are sure to take the same steps, and
// otherwise each warp has its own. Code with no register op and no counted
// barrier shrinks to at most one wait, one call and one write, whatever loops
// it has.
//
//===----------------------------------------------------------------------===//

#ifndef KOPT_LIB_PROOFS_REGISTERS_POOLPROGRAM_H
#define KOPT_LIB_PROOFS_REGISTERS_POOLPROGRAM_H

#include "Model/NamedBarriers.h"
#include "Proofs/Registers/SharedCells.h"

#include "llvm/ADT/BitVector.h"

namespace kopt {

/// A block has this many pools, and warp N uses pool N modulo this.
inline constexpr unsigned kPools = kWarpgroupSize / kWarpSize;

/// Consecutive warps of one warpgroup.
struct WarpRange {
  unsigned first = 0, count = 0;

  bool usesPool(unsigned pool) const { return pool - first % kPools < count; }
  uint32_t mask() const { return ((1u << count) - 1) << first; }
};

/// Which barriers a program counts arrivals at. Any other barrier becomes a
/// `Wait` step. `None` leaves out all barriers and waits.
enum class BarrierDetail { None, BlockWide, All };

/// An op that is wrong for the register count with which the warps reach it.
struct Misuse {
  enum Kind { Direction, CallWithTooFew, MissingSync } kind;
  const Event *op = nullptr, *last = nullptr;
  unsigned count = 0;
  WarpRange warps;
};

struct PoolStep {
  enum Kind {
    End,
    /// The launch ends, by a trap or by undefined behaviour.
    Abort,
    Skip,
    Decide,
    Change,
    Call,
    /// A barrier among just the warps of this program.
    LocalSync,
    Sync,
    Arrive,
    ClusterWait,
    /// A wait that the search does not model, such as one on an mbarrier.
    Wait,
    /// A load of cells, or a write to them. See SharedCells.h.
    Read,
    Write,
  };
  Kind kind = End;
  EventSite site;
  llvm::SmallVector<unsigned, 2> next;

  /// For Decide.
  Decision decision;
  unsigned routeStep = 0;

  /// For Sync and Arrive. The cluster barrier comes after the named ones.
  unsigned barrier = 0, barrierWarps = 0;
  bool ignoresExited = false;
  /// No warp passes the barrier before all warps of the block have arrived.
  bool isBlockWide = false;
  /// More arrivals can come than one phase takes, so their order matters.
  bool isOrderSensitive = false;

  /// For Read and Write.
  llvm::SmallVector<unsigned, 4> cells;
  SharedCells::Writes writes;

  /// The registers that each warp holds here, and the op that set that count.
  unsigned count = 0;
  const Event *last = nullptr;
  std::optional<Misuse::Kind> misuse;

  /// A summary of this step and all that can follow it.
  struct Ahead {
    /// The highest register count.
    unsigned most = 0;
    /// The lowest count at the end. Larger than any pool if the warps cannot
    /// end.
    unsigned leastAtEnd = UINT16_MAX;
    bool hasAlloc = false, hasMisuse = false, hasAbort = false;
    const Event *dealloc = nullptr;
    llvm::SmallVector<unsigned> keys;
    /// These two fields look only as far as the next block-wide barrier.
    unsigned mostInPhase = 0;
    llvm::BitVector writtenInPhase;
  } ahead;

  bool isAlloc() const {
    return kind == Change && site->change().count > count;
  }
};

inline constexpr unsigned kClusterBarrier = kNamedBarriers;

struct PoolProgram {
  WarpRange warps;
  const Route *route = nullptr;
  std::vector<PoolStep> steps;
  unsigned start = 0;
};

/// The route of each range of warps, made when it is first needed.
class RouteCache {
public:
  explicit RouteCache(const ThreadFlow &flow) : flow(flow), expressions(flow) {}
  const Route &of(WarpRange warps);

  const ThreadFlow &flow;
  ExpressionTable expressions;

private:
  std::map<uint32_t, Route> routes;
};

struct PoolPrograms {
  /// Each warp belongs to exactly one program.
  std::vector<PoolProgram> programs;
  size_t cellCount = 0;
  /// Ops that are wrong on every path to them.
  std::vector<Misuse> certainMisuses;
  /// A register op guarded by a test on which the lanes of a warp may diverge.
  /// No search can cover that.
  const Event *divergentOp = nullptr;
  SourceLocation divergentBranch;
};

PoolPrograms buildPoolPrograms(RouteCache &routes, unsigned entryCount,
                               BarrierDetail detail, const SharedCells &cells);

/// Gives each step its register count, copying the steps that can be reached
/// with several counts, and fills in `PoolStep::ahead`.
void trackCounts(PoolPrograms &all, unsigned entryCount);

} // namespace kopt

#endif // KOPT_LIB_PROOFS_REGISTERS_POOLPROGRAM_H
