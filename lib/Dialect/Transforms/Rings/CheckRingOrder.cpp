//===- CheckRingOrder.cpp - Ring ops that are misplaced or out of order ---===//

#include "Dialect/Transforms/Rings/RingPlan.h"

#include "Dialect/Transforms/DependentDialects.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/Support/FormatVariadic.h"

using namespace kopt;
using namespace mlir;

using llvm::formatv;

namespace {
/// The parts of a role that may branch independently of each other.
enum class Independent { None, Warpgroups, Warps };
} // namespace

/// Whether the value is computed from the thread's index. A role's argument
/// counts as such, unless the warps or warpgroups that it numbers are
/// independent.
static bool differsByThread(Value value, Independent independent) {
  llvm::SetVector<Value> slice;
  slice.insert(value);
  for (size_t i = 0; i < slice.size(); ++i) {
    Operation *op = slice[i].getDefiningOp();
    if (!op) {
      Operation *owner = Value(slice[i]).getParentRegion()->getParentOp();
      if (auto roles = dyn_cast<WarpSpecializeOp>(owner)) {
        unsigned role = Value(slice[i]).getParentRegion()->getRegionNumber();
        int32_t warpgroups = roles.getWarpgroups()[role];
        if (warpgroups ? warpgroups > 1 && independent == Independent::None
                       : spansOf(roles)[role].warps > 1 &&
                             independent != Independent::Warps)
          return true;
      }
      continue;
    }
    auto index = dyn_cast<IndexOp>(op);
    if ((index && index.getKind() == "thread") ||
        isa<gpu::ThreadIdOp, gpu::LaneIdOp, NVVM::ThreadIdXOp, NVVM::LaneIdOp,
            NVVM::ElectSyncOp>(op))
      return true;
    // A quotient or a broadcast may well be the same in all of a role.
    if (isa<arith::ArithDialect>(op->getDialect()) &&
        !isa<arith::DivUIOp, arith::DivSIOp, arith::ShRUIOp, arith::ShRSIOp>(
            op))
      slice.insert_range(op->getOperands());
  }
  return false;
}

static bool holdsAny(Region &region, ArrayRef<Operation *> ops) {
  return llvm::any_of(
      ops, [&](Operation *op) { return region.findAncestorOpInRegion(*op); });
}

/// `alike` are the ops that can substitute for `op`. Where each side of a
/// branch has one, the role's warps may take different sides.
static void checkAllThreadsRun(Operation *op, ThreadGroup group,
                               Reporter &reporter,
                               Independent independent = Independent::None,
                               ArrayRef<Operation *> alike = {}) {
  for (Region *region = op->getParentRegion(); region != group.region;
       region = region->getParentRegion()) {
    Operation *parent = region->getParentOp();
    bool isOnBothSides = isa<scf::IfOp>(parent) &&
                         llvm::all_of(parent->getRegions(), [&](Region &side) {
                           return holdsAny(side, alike);
                         });
    if (!isa<scf::IfOp, scf::ForOp>(parent) ||
        llvm::none_of(
            parent->getOperands().take_front(isa<scf::IfOp>(parent) ? 1 : 3),
            [&](Value value) {
              return differsByThread(value, isOnBothSides ? Independent::Warps
                                                          : independent);
            }))
      continue;
    std::ignore = reporter.emit(
        Rule::RingMisuse, op->getLoc(),
        "every thread of the role must run this op, but it is under a "
        "condition that depends on the thread's index",
        alike.empty() ? "move it out of the branch: kopt picks the thread that "
                        "acts. For other threads, use another role"
                      : "move it out of the branch: kopt picks the thread that "
                        "acts. A warpgroup with no work must wait and release "
                        "too, in a branch of its own if you like",
        {noteAt(parent->getLoc(), "the test is here")});
    return;
  }
}

namespace {

/// Tracks the least and the most stages, or turns, that a role can hold.
class HoldCounter {
public:
  struct Held {
    int64_t least = 0, most = 0;
  };
  struct Kind {
    ArrayRef<Operation *> takes, gives;
    int64_t limit;
    std::string tooMany, tooFew, cure;
  };

  HoldCounter(Kind kind, Reporter &reporter)
      : kind(std::move(kind)), reporter(reporter) {}

  void run(Region &region) {
    Held held;
    if (region.hasOneBlock())
      visit(region.front(), held);
  }

private:
  void refuse(Operation *op, const Twine &message, const Twine &fix) {
    if (!std::exchange(hasFailed, true))
      std::ignore = reporter.emit(Rule::RingMisuse, op->getLoc(), message, fix);
  }

  bool holds(Operation *op, ArrayRef<Operation *> some) const {
    return llvm::any_of(
        some, [&](Operation *inner) { return op->isAncestor(inner); });
  }

  void checkTilesAreDone(Operation *take, Operation *give) {
    for (Operation *user : take->getUsers())
      if (Operation *later = give->getBlock()->findAncestorOpInBlock(*user);
          later && give->isBeforeInBlock(later))
        refuse(
            user,
            "this tile is used after its stage has been released or committed",
            "move the use above the release or the commit");
  }

  void visitLoop(scf::ForOp loop, Held &held) {
    std::optional<APInt> trips = loop.getStaticTripCount();
    if (trips && trips->ule(kind.limit + 1)) {
      for (uint64_t trip = trips->getZExtValue(); trip--;)
        visit(*loop.getBody(), held);
      return;
    }
    Held before = held;
    visit(*loop.getBody(), held);
    if (held.least > before.least && !holds(loop, kind.gives) &&
        (trips || kind.gives.empty()))
      for (int64_t trip = 0; trip < kind.limit; ++trip)
        visit(*loop.getBody(), held);
    held = {held.least < before.least ? 0 : before.least,
            held.most > before.most ? INT32_MAX : before.most};
  }

  void visit(Block &block, Held &held) {
    Operation *onlyTake = nullptr;
    for (Operation &op : block) {
      if (llvm::is_contained(kind.takes, &op)) {
        if (held.least >= kind.limit)
          refuse(&op, kind.tooMany, kind.cure);
        onlyTake = held.most ? nullptr : &op;
        held = {held.least + 1, held.most + 1};
      } else if (llvm::is_contained(kind.gives, &op)) {
        if (!held.most)
          refuse(&op, kind.tooFew,
                 "acquire a stage, wait for one or begin a turn first, in the "
                 "same role");
        if (onlyTake)
          checkTilesAreDone(std::exchange(onlyTake, nullptr), &op);
        held = {std::max<int64_t>(held.least - 1, 0),
                std::max<int64_t>(held.most - 1, 0)};
      } else if (holds(&op, kind.takes) || holds(&op, kind.gives)) {
        onlyTake = nullptr;
        if (auto loop = dyn_cast<scf::ForOp>(op))
          visitLoop(loop, held);
        else if (auto branch = dyn_cast<scf::IfOp>(op))
          visitBranch(branch, held);
        else
          held = {0, INT32_MAX};
      }
    }
  }

  void visitBranch(scf::IfOp branch, Held &held) {
    // The branch may be one that is taken only when there is a stage to give
    // back.
    Held taken{held.least, held.most + int64_t(kind.gives.size())};
    visit(*branch.thenBlock(), taken);
    if (branch.elseBlock())
      visit(*branch.elseBlock(), held);
    held = {std::min(held.least, taken.least), std::max(held.most, taken.most)};
  }

  Kind kind;
  Reporter &reporter;
  bool hasFailed = false;
};

} // namespace

static void checkRole(const RingPlan &plan, const Ring &ring,
                      const RingRole &role, Reporter &reporter) {
  SmallVector<Operation *> handovers = role.commits, begins, ends;
  for (auto &[op, copy] : plan.copies)
    if (ring.isOutgoing && llvm::is_contained(role.acquires, copy.stage))
      handovers.push_back(op);
  for (Operation *op : role.turns)
    (isa<RingBeginTurnOp>(op) ? begins : ends).push_back(op);
  HoldCounter::Kind kinds[] = {
      {role.acquires, handovers, 1,
       formatv("this role still holds the stage of ring '{0}' that it acquired "
               "before",
               ring.name),
       formatv("this role has not acquired a stage of ring '{0}' to commit or "
               "store",
               ring.name),
       "commit or store that stage first"},
      {role.waits, role.releases, ring.stages(),
       formatv("this wait can never end: the role holds all {0} stages of ring "
               "'{1}'",
               ring.stages(), ring.name),
       formatv("this role holds no stage of ring '{0}' to release", ring.name),
       "release a stage first, or use more stages"},
      {begins, ends, 1,
       formatv("this warpgroup has not ended its last turn at ring '{0}'",
               ring.name),
       formatv("this warpgroup has not begun a turn at ring '{0}'", ring.name),
       "add a kopt.ring.end_turn"}};
  bool byWarpgroup =
      ring.takesTurns || RingAllocOp(ring.alloc).getPerWarpgroup();
  for (const HoldCounter::Kind &kind : kinds) {
    Independent independent = byWarpgroup && (ring.isOutgoing || &kind != kinds)
                                  ? Independent::Warpgroups
                                  : Independent::None;
    // Each warp of a consumer waits and arrives by itself, unless one warp
    // issues the MMAs for the whole role.
    bool isOfWarps = &kind == &kinds[1] && !role.readsByMma;
    for (ArrayRef<Operation *> ops : {kind.takes, kind.gives})
      for (Operation *op : ops)
        checkAllThreadsRun(op, role.group, reporter, independent,
                           isOfWarps ? ops : ArrayRef<Operation *>());
    HoldCounter(kind, reporter).run(*role.group.region);
  }
}

void kopt::checkRingOrder(const RingPlan &plan, Reporter &reporter) {
  for (const Ring &ring : llvm::make_second_range(plan.rings))
    for (const RingRole &role : llvm::make_second_range(ring.roles))
      checkRole(plan, ring, role, reporter);
  for (auto &[op, copy] : plan.copies)
    if (isa<TmaLoadOp>(op) || !isa_and_nonnull<RingAcquireOp>(copy.stage))
      checkAllThreadsRun(op, plan.threadGroupOf(op), reporter);
  for (ClusterReduceOp op : plan.reductions)
    checkAllThreadsRun(op, plan.threadGroupOf(op), reporter);
  for (const TmemWork::Mma &mma : plan.tmem.mmas)
    checkAllThreadsRun(mma.op, plan.threadGroupOf(mma.op), reporter);
  for (TmemWaitOp wait : plan.tmem.waits)
    checkAllThreadsRun(wait, plan.threadGroupOf(wait), reporter);
}
