//===- Paths.cpp - The kernel's control flow, as a run needs it -----------===//

#include "Exec/Paths.h"

#include "llvm/ADT/PostOrderIterator.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/PostDominators.h"
#include "llvm/IR/IRBuilder.h"

using namespace kopt;
using namespace kopt::exec;
using namespace llvm;

/// Whether two values are equal, and the same in every iteration of the loop.
static bool areOneInvariant(const Value *left, const Value *right,
                            const Loop &loop, unsigned &budget) {
  if (left == right && loop.isLoopInvariant(left))
    return true;
  const auto *one = dyn_cast<Instruction>(left);
  const auto *other = dyn_cast<Instruction>(right);
  if (!budget || !one || !other || isa<PHINode>(one) ||
      !one->isSameOperationAs(other) || Marker::is(one, Marker::Event))
    return false;
  --budget;
  return all_of(zip(one->operands(), other->operands()), [&](auto pair) {
    return areOneInvariant(std::get<0>(pair), std::get<1>(pair), loop, budget);
  });
}

/// The values in the loop that the tests' results decide.
static SetVector<const Value *> decidedBy(ArrayRef<EventSite> tests,
                                          const Loop &loop) {
  SetVector<const Value *> decided;
  for (EventSite test : tests)
    decided.insert(test.call);
  for (size_t i = 0; i < decided.size(); ++i) {
    for (const User *user : decided[i]->users())
      if (loop.contains(cast<Instruction>(user)))
        decided.insert(user);
    if (!isa<BranchInst>(decided[i]) ||
        loop.isLoopExiting(cast<Instruction>(decided[i])->getParent()))
      continue;
    for (const BasicBlock *block : drop_begin(loop.blocks()))
      for (const PHINode &phi : block->phis())
        decided.insert(&phi);
  }
  return decided;
}

namespace {

/// Builds the pruned control-flow graph as a skeleton function of empty blocks,
/// so that LLVM's analyses can run on it.
class Pruner {
public:
  Pruner(const KernelModel &model, Paths &paths)
      : model(model), paths(paths), module("", context) {}

  void run() {
    findDoomedBlocks();
    paths.alwaysTraps = doomed.contains(&model.function().getEntryBlock());
    DominatorTree dominators(model.function());
    LoopInfo loops(dominators);
    for (const Loop *loop : loops.getLoopsInPreorder())
      classify(*loop, loops);
    if (model.hasValues)
      timeoutEdges.clear();
    writeSkeleton();
    number();
    findJoins();
  }

private:
  void findDoomedBlocks() {
    for (const BasicBlock &block : model.function()) {
      EventSite site = model.eventIn(block);
      const auto *call = site ? site->as<event::SystemCall>() : nullptr;
      if ((site && site->is<event::Trap>()) || (call && call->isAssert))
        doomed.insert(&block);
    }
    for (size_t i = 0; i < doomed.size(); ++i)
      for (const BasicBlock *before : predecessors(doomed[i]))
        if (all_of(successors(before), [&](const BasicBlock *next) {
              return doomed.contains(next);
            }))
          doomed.insert(before);
  }

  void classify(const Loop &loop, const LoopInfo &loops) {
    SmallVector<EventSite> tests, reads;
    bool onlyWaits = true, spins = false, hasBarrier = false;
    for (const BasicBlock *block : loop.blocks()) {
      EventSite site = model.eventIn(*block);
      if (!site || doomed.contains(block))
        continue;
      bool isOwn = loops.getLoopFor(block) == &loop;
      spins |= isOwn && site->is<event::Wait>();
      hasBarrier |= site->is<event::MBarrierTest, event::ClusterWait>() ||
                    site->waitsAtNamedBarrier();
      if (site->is<event::MBarrierTest>() && isOwn)
        tests.push_back(site);
      else
        onlyWaits &=
            site->is<event::Wait, event::WarpSync, event::SystemCall,
                     event::GlobalAcquire, event::GlobalWrite>() ||
            (site->asAccess() && site->asAccess()->at.window == Window::Global);
      if (site->is<event::GlobalAcquire>() ||
          (!site.call->use_empty() &&
           ((site->asAccess() && site->asAccess()->isStrong) ||
            site->is<event::MemoryAtomic, event::GlobalWrite>())))
        reads.push_back(site);
    }
    if (spins && !hasBarrier)
      append_range(paths.spins, reads);
    if (onlyWaits && !tests.empty())
      recordWaitLoop(loop, tests);
  }

  void recordWaitLoop(const Loop &loop, ArrayRef<EventSite> tests) {
    auto operandsOf = [](EventSite test) {
      const auto *fields = test->as<event::MBarrierTest>();
      return std::array{test[fields->barrier.address], test[fields->phase]};
    };
    for (EventSite test : tests)
      for (auto [own, first] : zip(operandsOf(test), operandsOf(tests.front())))
        if (unsigned budget = 256; !areOneInvariant(own, first, loop, budget))
          return;
    SetVector<const Value *> decided = decidedBy(tests, loop);
    SmallVector<Loop::Edge> exits;
    loop.getExitEdges(exits);
    auto timeouts = partition(exits, [&](Loop::Edge edge) {
      return decided.contains(edge.first->getTerminator());
    });
    if (timeouts == exits.begin())
      return;
    if (!std::all_of(timeouts, exits.end(), [&](Loop::Edge edge) {
          return doomed.contains(edge.second);
        })) {
      // With values, a wait that can time out runs as an ordinary loop.
      if (model.hasValues)
        return;
      paths.waitWithTimeout = tests.front();
    }
    timeoutEdges.insert(timeouts, exits.end());
    paths.waitLoops.insert(loop.getHeader());
    for (EventSite test : tests) {
      paths.waits.insert(test.call);
      if (loop.getParentLoop())
        paths.waitsInLoops.insert(test.call);
    }
  }

  BasicBlock *skeletonBlockOf(const BasicBlock *code) {
    BasicBlock *&skeletonBlock = skeletonBlocks[code];
    if (!skeletonBlock) {
      skeletonBlock = BasicBlock::Create(context, "", skeleton);
      unordered.push_back({code});
    }
    return skeletonBlock;
  }

  void writeSkeleton() {
    IRBuilder<> b(context);
    skeleton = Function::Create(FunctionType::get(b.getVoidTy(), false),
                                Function::ExternalLinkage, "", module);
    skeletonBlockOf(&model.function().getEntryBlock());
    ReturnInst::Create(context, skeletonBlockOf(nullptr));
    for (size_t i = 0; i < unordered.size(); ++i) {
      const BasicBlock *code = unordered[i].code;
      if (!code)
        continue;
      SmallVector<BasicBlock *, 2> next;
      for (auto [side, to] : enumerate(successors(code))) {
        if (doomed.contains(to))
          unordered[i].trapsIf = side == 0;
        if ((model.hasValues || !doomed.contains(to)) &&
            !timeoutEdges.contains({code, to}))
          next.push_back(skeletonBlockOf(to));
      }
      b.SetInsertPoint(skeletonBlockOf(code));
      if (next.size() == 2 && next[0] != next[1])
        b.CreateCondBr(b.getTrue(), next[0], next[1]);
      else
        b.CreateBr(next.empty() ? skeletonBlockOf(nullptr) : next[0]);
    }
  }

  void number() {
    DominatorTree dominators(*skeleton);
    LoopInfo loops(dominators);
    DenseMap<const Loop *, std::vector<BasicBlock *>> members;
    BasicBlock *exit = skeletonBlockOf(nullptr);
    for (BasicBlock *block : ReversePostOrderTraversal<Function *>(skeleton)) {
      const Loop *loop = loops.getLoopFor(block);
      if (block != exit)
        members[loop].push_back(block);
      if (loops.isLoopHeader(block))
        members[loop->getParentLoop()].push_back(block);
    }
    SmallVector<std::pair<const Loop *, size_t>> open{{nullptr, 0}};
    while (!open.empty()) {
      auto &[loop, done] = open.back();
      if (done == members[loop].size()) {
        open.pop_back();
        continue;
      }
      BasicBlock *block = members[loop][done++];
      if (loops.getLoopFor(block) == loop)
        order.push_back(block);
      else
        open.emplace_back(loops.getLoopFor(block), 0);
    }
    order.push_back(exit);
    indices.resize(unordered.size());
    for (auto [index, block] : enumerate(order)) {
      indices[block->getNumber()] = index;
      paths.blocks.push_back(unordered[block->getNumber()]);
    }
  }

  void findJoins() {
    PostDominatorTree tree(*skeleton);
    for (auto [index, skeletonBlock] : enumerate(order)) {
      PathBlock &block = paths.blocks[index];
      const DomTreeNode *join = tree[skeletonBlock]->getIDom();
      if (join->getBlock())
        block.join = indices[join->getBlock()->getNumber()];
      for (BasicBlock *next : successors(skeletonBlock)) {
        block.next.push_back(indices[next->getNumber()]);
        if (succ_size(skeletonBlock) == 2)
          for (const DomTreeNode *node = tree[next]; node != join;
               node = node->getIDom())
            paths.blocks[indices[node->getBlock()->getNumber()]]
                .deciders.push_back(index);
      }
    }
  }

  const KernelModel &model;
  Paths &paths;
  SetVector<const BasicBlock *> doomed;
  DenseSet<std::pair<const BasicBlock *, const BasicBlock *>> timeoutEdges;
  LLVMContext context;
  Module module;
  Function *skeleton = nullptr;
  DenseMap<const BasicBlock *, BasicBlock *> skeletonBlocks;
  /// These two are indexed by the number of a skeleton block.
  std::vector<PathBlock> unordered;
  std::vector<unsigned> indices;
  std::vector<BasicBlock *> order;
};

} // namespace

Paths::Paths(const KernelModel &model) {
  Pruner(model, *this).run();
  for (auto [index, block] : enumerate(blocks))
    indices[block.code] = index;
}

std::optional<unsigned> Paths::indexOf(const BasicBlock *block) const {
  auto found = indices.find(block);
  return found == indices.end() ? std::nullopt : std::optional(found->second);
}

SmallVector<std::pair<const Value *, unsigned>, 2>
Paths::incoming(const PHINode &phi) const {
  SmallVector<std::pair<const Value *, unsigned>, 2> values;
  for (auto [value, block] : zip(phi.incoming_values(), phi.blocks()))
    if (std::optional<unsigned> from = indexOf(block);
        from && is_contained(blocks[*from].next, indexOf(phi.getParent())))
      values.emplace_back(value, *from);
  return values;
}
