//===- SassFlow.cpp - The control flow of a kernel's machine code ---------===//

#include "Binary/SassFlow.h"

#include "Binary/Sass.h"
#include "Binary/SassWord.h"

#include "llvm/ADT/DepthFirstIterator.h"
#include "llvm/ADT/SCCIterator.h"
#include "llvm/ADT/SetVector.h"

using namespace kopt;
using namespace llvm;

namespace {

/// A basic block: instructions that run one after another.
struct SassBlock {
  SmallVector<SassBlock *, 2> next;
  SassBlock *callee = nullptr;
  /// The register count that a setmaxnreg at the end sets.
  std::optional<unsigned> newCount;
  SassPlace place;
  /// The opcode of the instruction that ends the block, if one does.
  unsigned lastOpcode = 0;
};

} // namespace

template <>
struct llvm::GraphTraits<SassBlock *> {
  using NodeRef = SassBlock *;
  using ChildIteratorType = SassBlock **;
  static SassBlock *getEntryNode(SassBlock *block) { return block; }
  // NOLINTBEGIN(readability-identifier-naming)
  static SassBlock **child_begin(SassBlock *block) {
    return block->next.begin();
  }
  static SassBlock **child_end(SassBlock *block) { return block->next.end(); }
  // NOLINTEND(readability-identifier-naming)
};

namespace {

class SassGraph {
public:
  SassGraph(StringRef code, Arch arch)
      : code(code), arch(arch), size(code.size() / SassWord::kBytes) {
    std::vector<size_t> ends;
    for (size_t index = 0; index < size; ++index) {
      if (!endsBlock({code, index}))
        continue;
      ends.push_back(index);
      starts.push_back(index + 1);
      if (std::optional<size_t> target = targetOf(index))
        starts.push_back(*target);
    }
    sort(starts);
    starts.erase(unique(starts), starts.end());
    blocks.resize(starts.size());
    for (size_t index = 0; index + 1 < blocks.size(); ++index)
      blocks[index].next = {&blocks[index + 1]};
    for (size_t index : ends)
      connect(index);
  }

  SassBlock &blockAt(size_t index) {
    return blocks[upper_bound(starts, index) - starts.begin() - 1];
  }

  void findLoops() {
    df_iterator_default_set<SassBlock *> called;
    for (auto part = scc_begin(&blocks.front()); !part.isAtEnd(); ++part)
      for (SassBlock *block : *part)
        if (part.hasCycle() || isComplete)
          block->place.isInLoop = part.hasCycle();
    for (SassBlock &block : blocks)
      if (block.callee && block.place.isInLoop == true)
        for (SassBlock *inner : depth_first_ext(block.callee, called))
          inner->place.isInLoop = true;
  }

  void findCounts(unsigned entryCount) {
    SmallVector<std::pair<SassBlock *, unsigned>> work{
        {&blocks.front(), entryCount}};
    while (!work.empty()) {
      auto [block, count] = work.pop_back_val();
      if (block->place.count && *block->place.count <= count)
        continue;
      block->place.count = count;
      for (SassBlock *next : block->next)
        work.emplace_back(next, block->newCount.value_or(count));
    }
  }

  std::vector<ReadOnlyLoad> findReadOnlyLoads() {
    SmallVector<SassBlock *> waits, afterWaits;
    DenseMap<SassBlock *, SmallVector<SassBlock *, 2>> previous;
    for (SassBlock &block : blocks) {
      for (SassBlock *next : block.next)
        previous[next].push_back(&block);
      if (block.lastOpcode == SassWord::GridWait) {
        waits.push_back(&block);
        append_range(afterWaits, block.next);
      }
    }
    auto upTo = [](unsigned opcode) {
      return [opcode](SassBlock *block) {
        return block->lastOpcode == opcode ? ArrayRef<SassBlock *>()
                                           : ArrayRef(block->next);
      };
    };
    SetVector<SassBlock *> early = reachableFrom(&blocks.front(),
                                                 upTo(SassWord::GridWait)),
                           beforeBarrier = reachableFrom(
                               afterWaits, upTo(SassWord::Barrier)),
                           leadToWait =
                               reachableFrom(waits, [&](SassBlock *block) {
                                 return ArrayRef(previous[block]);
                               });
    std::vector<ReadOnlyLoad> loads;
    for (size_t index = 0; index < size; ++index)
      if (SassBlock *block = SassWord(code, index).isReadOnlyLoad()
                                 ? &blockAt(index)
                                 : nullptr)
        loads.push_back({uint32_t(index * SassWord::kBytes),
                         early.contains(block) && leadToWait.contains(block),
                         beforeBarrier.contains(block)});
    return loads;
  }

private:
  static SetVector<SassBlock *>
  reachableFrom(ArrayRef<SassBlock *> first,
                function_ref<ArrayRef<SassBlock *>(SassBlock *)> neighboursOf) {
    SetVector<SassBlock *> reached(from_range, first);
    for (size_t index = 0; index < reached.size(); ++index)
      reached.insert_range(neighboursOf(reached[index]));
    return reached;
  }

  static bool fallsThrough(SassWord word) {
    return is_contained(
        {SassWord::Setmaxnreg, SassWord::GridWait, SassWord::Barrier},
        word.opcode());
  }
  static bool hasTarget(SassWord word) {
    return is_contained(
        {SassWord::Branch, SassWord::UniformBranch, SassWord::Call},
        word.opcode());
  }
  static bool isIndirect(SassWord word) {
    return is_contained(
        {SassWord::IndirectBranch, SassWord::UniformIndirectBranch},
        word.opcode());
  }
  static bool endsBlock(SassWord word) {
    return hasTarget(word) || isIndirect(word) || fallsThrough(word) ||
           is_contained({SassWord::Exit, SassWord::Return}, word.opcode());
  }

  std::optional<size_t> targetOf(size_t index) const {
    SassWord word(code, index);
    size_t target = index + 1 + word.distance(arch);
    return hasTarget(word) && target < size ? std::optional(target)
                                            : std::nullopt;
  }

  /// A call leads both into its callee and past it, and a return nowhere.
  void connect(size_t index) {
    SassWord word(code, index);
    SassBlock &block = blockAt(index);
    block.lastOpcode = word.opcode();
    bool isCall = word.opcode() == SassWord::Call;
    if (word.opcode() == SassWord::Setmaxnreg)
      block.newCount = word.registerChange().count;
    if (!isCall && !fallsThrough(word) && !word.isConditional())
      block.next.clear();
    if (std::optional<size_t> target = targetOf(index)) {
      block.next.push_back(&blockAt(*target));
      block.callee = isCall ? block.next.back() : nullptr;
    } else if (isIndirect(word) || (hasTarget(word) && !isCall)) {
      isComplete = false;
    }
  }

  StringRef code;
  Arch arch;
  size_t size;
  /// The first instruction of each block.
  std::vector<size_t> starts{0};
  std::vector<SassBlock> blocks;
  bool isComplete = true;
};

} // namespace

std::vector<SassPlace> kopt::locateInSass(StringRef code, Arch arch,
                                          unsigned entryCount,
                                          ArrayRef<uint32_t> offsets) {
  constexpr unsigned kOldestMeasured = 75;
  std::vector<SassPlace> places(offsets.size());
  if (arch.sm < kOldestMeasured || !canDecodeSass(arch))
    return places;
  SassGraph graph(code, arch);
  graph.findLoops();
  graph.findCounts(entryCount);
  for (auto [place, offset] : zip_equal(places, offsets))
    place = graph.blockAt(offset / SassWord::kBytes).place;
  return places;
}

std::vector<ReadOnlyLoad> kopt::findReadOnlyLoads(StringRef code, Arch arch) {
  return SassGraph(code, arch).findReadOnlyLoads();
}
