//===- StableLoads.cpp - Reads that give all threads the same value -------===//
//
// Two reads of memory may give different values, unless no write can fall
// between them. An ordinary read of global memory is stable, and taken to see
// the contents from the start of the launch, if no write can be ordered before
// it and the kernel never writes through the same pointer. Only a data race
// between two different pointers breaks that.
//
//===----------------------------------------------------------------------===//

#include "Model/ModelBuilder.h"

#include "llvm/ADT/DepthFirstIterator.h"
#include "llvm/ADT/PostOrderIterator.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/IR/CFG.h"
#include "llvm/IR/InstIterator.h"

using namespace kopt;
using namespace llvm;

/// The pointer parameters and the variables that the addresses are made from.
static DenseSet<std::pair<unsigned, unsigned>>
rootsOf(ArrayRef<const Value *> addresses) {
  DenseSet<std::pair<unsigned, unsigned>> roots;
  SetVector<const Value *> slice(addresses.begin(), addresses.end());
  for (size_t i = 0; i < slice.size(); ++i) {
    const auto *instruction = dyn_cast<Instruction>(slice[i]);
    // A narrower value or a product is an index, and not a pointer.
    if (!instruction || ModelBuilder::bitsOf(instruction) < 64 ||
        is_contained({Instruction::Mul, Instruction::Shl},
                     instruction->getOpcode()))
      continue;
    std::optional<Marker> marker = Marker::of(instruction);
    if (marker &&
        (inputsOf(*instruction).empty() || marker->kind == Marker::Load ||
         marker->kind == Marker::StableLoad))
      roots.insert({marker->kind, marker->detail});
    else
      slice.insert_range(inputsOf(*instruction));
  }
  return roots;
}

/// Null unless the event may write global memory.
static const Value *writtenAddress(EventSite site) {
  return site[memoryEffectsOf(*site.event).writtenInGlobal];
}

/// The blocks that lie on one path with all barriers: each barrier dominates
/// the block, or is dominated by it.
static DenseSet<const BasicBlock *>
findBlocksInLine(const DenseSet<const BasicBlock *> &barriers,
                 const DominatorTree &dominators) {
  // How many barriers are above a node of the tree, and at or below it.
  DenseMap<const DomTreeNode *, size_t> above, below;
  for (const DomTreeNode *node : depth_first(dominators.getRootNode()))
    if (const DomTreeNode *parent = node->getIDom())
      above[node] =
          above.lookup(parent) + barriers.contains(parent->getBlock());
  for (const DomTreeNode *node : post_order(dominators.getRootNode())) {
    size_t count = below[node] += barriers.contains(node->getBlock());
    below[node->getIDom()] += count;
  }
  DenseSet<const BasicBlock *> inLine;
  for (const DomTreeNode *node : depth_first(dominators.getRootNode()))
    if (above.lookup(node) + below.lookup(node) == below.lookup(nullptr))
      inLine.insert(node->getBlock());
  return inLine;
}

/// Whether the event can order a write to global memory before later code.
static bool endsPrologue(EventSite site,
                         const DenseSet<const BasicBlock *> &blocksInLine) {
  if (site->waitsAtNamedBarrier() || site->is<event::ClusterWait>()) {
    // A barrier orders no new write if all threads reach it by the same path.
    const auto *named = site->as<event::NamedBarrier>();
    return (named && named->threads) ||
           !blocksInLine.contains(site.call->getParent());
  }
  return writtenAddress(site) ||
         (site->asAccess() && site->asAccess()->isStrong) ||
         site->is<event::GlobalAcquire, event::MemoryAtomic,
                  event::MBarrierTest, event::Wait, event::Unknown>();
}

void ModelBuilder::markStableLoads(const DominatorTree &dominators) {
  if (namesThatCanBeStable.empty())
    return;
  DenseSet<const BasicBlock *> barriers;
  SmallVector<const Value *> written;
  for (const BasicBlock &block : model.function()) {
    EventSite site = model.eventIn(block);
    if (site && site->is<event::NamedBarrier, event::ClusterArrive>())
      barriers.insert(&block);
    if (site && writtenAddress(site))
      written.push_back(writtenAddress(site));
  }
  DenseSet<const BasicBlock *> inLine = findBlocksInLine(barriers, dominators);
  // An event is the last thing in its block.
  DenseSet<const BasicBlock *> late;
  for (const BasicBlock &block : model.function()) {
    EventSite site = model.eventIn(block);
    if (!site || late.contains(&block) || !endsPrologue(site, inLine))
      continue;
    SmallVector<const BasicBlock *> pending(successors(&block));
    while (!pending.empty())
      if (const BasicBlock *next = pending.pop_back_val();
          late.insert(next).second)
        append_range(pending, successors(next));
  }

  auto writtenRoots = rootsOf(written);
  SmallVector<Instruction *> stable;
  for (Instruction &instruction : instructions(model.function())) {
    if (!Marker::is(&instruction, Marker::Load) ||
        !namesThatCanBeStable.contains(Marker::of(&instruction)->detail) ||
        any_of(rootsOf({inputsOf(instruction).front()}),
               [&](auto root) { return writtenRoots.contains(root); }))
      continue;
    model.readOnlyLoads.insert(&instruction);
    if (!late.contains(instruction.getParent()))
      stable.push_back(&instruction);
  }
  for (Instruction *load : stable)
    load->setOperand(0, getInt32(Marker::StableLoad));
}
