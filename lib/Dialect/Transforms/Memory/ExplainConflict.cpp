//===- ExplainConflict.cpp - Why two buffers cannot share bytes -----------===//

#include "Dialect/Transforms/Memory/ExplainConflict.h"

#include "Dialect/Analysis/Findings.h"

using namespace kopt;
using namespace mlir;

static constexpr Obstacle kObstacles[] = {
    Obstacle::UnknownOp, Obstacle::OtherBlocks, Obstacle::EscapedAddress,
    Obstacle::UnfinishedWork, Obstacle::NoProxyFence};

ConflictExplainer::Reason ConflictExplainer::explain(unsigned first,
                                                     unsigned second) {
  for (auto [index, obstacle] : llvm::enumerate(kObstacles)) {
    if (index == remaining.size())
      remaining.push_back(reuse.analysis().findConflictsWithout(
          ArrayRef(kObstacles).take_front(index + 1)));
    if (!remaining[index][first][second])
      return describe(obstacle, first, second);
  }
  return describeOverlap(first, second);
}

ConflictExplainer::Reason ConflictExplainer::describe(Obstacle obstacle,
                                                      unsigned first,
                                                      unsigned second) const {
  auto about = [&](unsigned buffer, StringRef before, StringRef after,
                   StringRef cure) -> Reason {
    return {toSourceLocation(origins.buffers[buffer]->getLoc()),
            (before + "'" + origins.nameOf(buffer) + "'" + after).str(),
            cure.str()};
  };
  auto plain = [&](StringRef why, StringRef cure) -> Reason {
    return {toSourceLocation(origins.buffers[second]->getLoc()), why.str(),
            cure.str()};
  };
  switch (obstacle) {
  case Obstacle::UnknownOp:
    return {reuse.analysis().firstUnknown()->location,
            "kopt cannot tell what this op does",
            "define the function in this module, or use ops that kopt knows"};
  case Obstacle::OtherBlocks:
    return about(reuse.isRemote(first) ? first : second, "other blocks reach ",
                 ", and no barrier of the cluster lies between the two",
                 "add cluster.arrive and cluster.wait, or combine the blocks' "
                 "values with kopt.cluster.reduce");
  case Obstacle::EscapedAddress:
    return about(reuse.escapes(first) ? first : second, "the address of ",
                 " goes where kopt cannot follow it",
                 "let every thread run kopt.smem.dealloc after its last use");
  case Obstacle::UnfinishedWork:
    return plain("a copy, an MMA or an mbarrier may still be using one when "
                 "the other is used",
                 "wait for the copy or the MMA, or invalidate the mbarrier, "
                 "before the barrier");
  case Obstacle::NoProxyFence:
    return plain("no proxy fence orders the ordinary accesses to one before "
                 "TMA or an MMA uses the other",
                 "add fence.proxy.async");
  }
  llvm_unreachable("an obstacle with no description");
}

ConflictExplainer::Reason
ConflictExplainer::describeOverlap(unsigned first, unsigned second) const {
  Operation *fills[] = {reuse.fillOf(first), reuse.fillOf(second)};
  if (!fills[0] == !fills[1])
    return {toSourceLocation(origins.buffers[second]->getLoc()),
            "no barrier lies between all uses of one and all uses of the other",
            ""};
  unsigned filled = fills[0] ? first : second;
  SourceLocation load = toSourceLocation(reuse.fillOf(filled)->getLoc());
  std::string name = "'" + origins.nameOf(filled) + "'";
  if (reuse.isRemote(filled))
    return {
        load,
        "other blocks fill " + name +
            " by multicast, and no barrier of the cluster lies between the two",
        "load it without multicast"};
  return {load,
          "kopt cannot prove that this load into " + name +
              " ends before the other buffer is used",
          "end a ring with kopt.ring.dealloc in its consumer"};
}
