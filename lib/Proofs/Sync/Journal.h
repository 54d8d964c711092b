//===- Journal.h - What one run found -------------------------------------===//

#ifndef KOPT_LIB_PROOFS_SYNC_JOURNAL_H
#define KOPT_LIB_PROOFS_SYNC_JOURNAL_H

#include "Proofs/Sync/BankConflicts.h"
#include "Proofs/Sync/Order.h"
#include "Proofs/Sync/TensorSizes.h"
#include "Report/Catalogue.h"

#include "llvm/ADT/MapVector.h"

namespace kopt::interpreter {

/// A warp at an event.
struct Actor {
  unsigned warp = 0;
  const Event *event = nullptr;
};

struct Fault {
  struct Remark {
    /// Null for the kernel as a whole.
    const Event *event;
    std::string message;
  };
  Rule rule;
  const Event *event;
  std::string message, fix = {};
  std::vector<Remark> remarks = {};
  /// The words that its addresses depend on.
  Taint taint = 0;
  /// It rests on a size that was inferred.
  bool isInferred = false;
};

/// A ring has wrapped once a barrier has had both parities, and the first
/// again.
inline constexpr unsigned kPhasesThatWrap = 3;

/// Names a barrier of any kind, and is the same for its twins in other blocks.
using BarrierKey = uint64_t;

struct Outcome {
  enum End {
    Finished,
    /// In a deadlock, or at a use of a barrier that leaves it undefined.
    Stuck,
    Trapped,
    /// It reaches for a block that an invented cluster does not have.
    Escaped,
    Lost,
    OutOfWork,
  };
  End end = Finished;
  std::vector<Fault> faults;
  /// The first reason why a run without faults does not prove anything.
  std::string doubt;
  /// Whether warps may be ordered in a way that the run does not see.
  bool missesOrder = false;
  bool waitsForRegisters = false;
  std::set<std::string> assumptions;

  /// The words that any branch, address or operand depended on.
  Taint used = 0;
  /// For each word, by its bit, how many branches depend on it that have a side
  /// which is not yet well trodden.
  std::array<unsigned, 64> promise = {};
  /// How much of the protocol it has exercised, and what that cost.
  uint64_t score = 0, work = 0;
  /// The part of the score that is for taking a branch, or a parity, at all.
  uint64_t reach = 0;
  /// How many branches its warps have taken.
  uint64_t steps = 0;
  /// The most phases that each barrier has ended.
  std::map<BarrierKey, unsigned> phases;
  /// The mbarriers that a loop waits on.
  std::set<uint32_t> ringBarriers;
  /// If it is stuck, the phases that are never ended.
  std::vector<std::pair<BarrierKey, unsigned>> awaited;

  TensorCopies tensorCopies;
  EventSet storesToCompare;
  llvm::MapVector<const Event *, Conflict> conflicts;
  bool followedAllAccesses = true;
  /// For each warp.
  std::vector<std::vector<TimelineMark>> marks;
};

/// Where an event stands in the kernel's own function, and then each frame that
/// was inlined there.
std::vector<SourceLocation> framesOf(const Event &event,
                                     const Setting &setting);

class Journal {
public:
  Journal(const Setting &setting, Order &order);

  /// Whether no fault of this rule has been added for the two events yet.
  bool isNew(Rule rule, const Event *event, const Event *other = nullptr);
  void add(unsigned warp, Fault fault);
  /// Each says `what` of the event or of the branch, after its place.
  void doubt(const Event *event, const llvm::Twine &what);
  void giveUp(const Event *event, const llvm::Twine &what);
  void giveUp(const Fork &fork, const llvm::Twine &what);
  void stop(Outcome::End end);
  bool hasStopped() const { return outcome.end != Outcome::Finished; }

  /// Adds a step to the timeline. For a wait, `begin` is the depth before it.
  void mark(Actor actor, TimelineMark::Kind kind,
            llvm::function_ref<std::string()> barrier = nullptr,
            std::optional<unsigned> phase = {},
            std::optional<unsigned> begin = {});
  unsigned depthOf(unsigned warp) const {
    return draws ? order.depthOf(warp) : 0;
  }

  /// For example `warps 4 to 11 of block 1 ('consumer')`.
  std::string nameOf(llvm::ArrayRef<unsigned> warps) const;
  /// ` in block 1`, or nothing without a cluster.
  std::string inBlock(unsigned block) const;
  std::string nameOfBarrier(Place place) const;

  const Setting &setting;
  Order &order;
  Outcome outcome;

private:
  bool draws;
  llvm::DenseSet<std::tuple<unsigned, const Event *, const Event *>> seen;
};

std::string nameOfWarps(llvm::ArrayRef<unsigned> warps, const Setting &setting);

} // namespace kopt::interpreter

#endif // KOPT_LIB_PROOFS_SYNC_JOURNAL_H
