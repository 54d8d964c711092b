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
struct Run {
  SmallVector<Run *, 2> next;
  Run *callee = nullptr;
  /// The register count that a setmaxnreg at the end sets.
  std::optional<unsigned> newCount;
  SassPlace place;
  /// The opcode of the instruction that ends the block, if one does.
  unsigned lastOpcode = 0;
};

} // namespace

template <>
struct llvm::GraphTraits<Run *> {
  using NodeRef = Run *;
  using ChildIteratorType = Run **;
  static Run *getEntryNode(Run *run) { return run; }
  // NOLINTBEGIN(readability-identifier-naming)
  static Run **child_begin(Run *run) { return run->next.begin(); }
  static Run **child_end(Run *run) { return run->next.end(); }
  // NOLINTEND(readability-identifier-naming)
};

namespace {

class SassGraph {
public:
  SassGraph(StringRef code, Arch arch)
      : code(code), arch(arch), size(code.size() / SassWord::kBytes) {
    std::vector<size_t> ends;
    for (size_t index = 0; index < size; ++index) {
      if (!endsRun({code, index}))
        continue;
      ends.push_back(index);
      starts.push_back(index + 1);
      if (std::optional<size_t> target = targetOf(index))
        starts.push_back(*target);
    }
    sort(starts);
    starts.erase(unique(starts), starts.end());
    runs.resize(starts.size());
    for (size_t index = 0; index + 1 < runs.size(); ++index)
      runs[index].next = {&runs[index + 1]};
    for (size_t index : ends)
      connect(index);
  }

  Run &runAt(size_t index) {
    return runs[upper_bound(starts, index) - starts.begin() - 1];
  }

  void findLoops() {
    df_iterator_default_set<Run *> called;
    for (auto part = scc_begin(&runs.front()); !part.isAtEnd(); ++part)
      for (Run *run : *part)
        if (part.hasCycle() || isComplete)
          run->place.isInLoop = part.hasCycle();
    for (Run &run : runs)
      if (run.callee && run.place.isInLoop == true)
        for (Run *inner : depth_first_ext(run.callee, called))
          inner->place.isInLoop = true;
  }

  void findCounts(unsigned entryCount) {
    SmallVector<std::pair<Run *, unsigned>> work{{&runs.front(), entryCount}};
    while (!work.empty()) {
      auto [run, count] = work.pop_back_val();
      if (run->place.count && *run->place.count <= count)
        continue;
      run->place.count = count;
      for (Run *next : run->next)
        work.emplace_back(next, run->newCount.value_or(count));
    }
  }

  std::vector<ReadOnlyLoad> findReadOnlyLoads() {
    SmallVector<Run *> waits, afterWaits;
    DenseMap<Run *, SmallVector<Run *, 2>> previous;
    for (Run &run : runs) {
      for (Run *next : run.next)
        previous[next].push_back(&run);
      if (run.lastOpcode == SassWord::GridWait) {
        waits.push_back(&run);
        append_range(afterWaits, run.next);
      }
    }
    auto upTo = [](unsigned opcode) {
      return [opcode](Run *run) {
        return run->lastOpcode == opcode ? ArrayRef<Run *>()
                                         : ArrayRef(run->next);
      };
    };
    SetVector<Run *> early = spread(&runs.front(), upTo(SassWord::GridWait)),
                     unbarred = spread(afterWaits, upTo(SassWord::Barrier)),
                     leadToWait = spread(waits, [&](Run *run) {
                       return ArrayRef(previous[run]);
                     });
    std::vector<ReadOnlyLoad> loads;
    for (size_t index = 0; index < size; ++index)
      if (Run *run =
              SassWord(code, index).isReadOnlyLoad() ? &runAt(index) : nullptr)
        loads.push_back({uint32_t(index * SassWord::kBytes),
                         early.contains(run) && leadToWait.contains(run),
                         unbarred.contains(run)});
    return loads;
  }

private:
  static SetVector<Run *>
  spread(ArrayRef<Run *> first,
         function_ref<ArrayRef<Run *>(Run *)> neighboursOf) {
    SetVector<Run *> reached(from_range, first);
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
  static bool endsRun(SassWord word) {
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
    Run &run = runAt(index);
    run.lastOpcode = word.opcode();
    bool isCall = word.opcode() == SassWord::Call;
    if (word.opcode() == SassWord::Setmaxnreg)
      run.newCount = word.registerChange().count;
    if (!isCall && !fallsThrough(word) && !word.isConditional())
      run.next.clear();
    if (std::optional<size_t> target = targetOf(index)) {
      run.next.push_back(&runAt(*target));
      run.callee = isCall ? run.next.back() : nullptr;
    } else if (isIndirect(word) || (hasTarget(word) && !isCall)) {
      isComplete = false;
    }
  }

  StringRef code;
  Arch arch;
  size_t size;
  /// The first instruction of each block.
  std::vector<size_t> starts{0};
  std::vector<Run> runs;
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
    place = graph.runAt(offset / SassWord::kBytes).place;
  return places;
}

std::vector<ReadOnlyLoad> kopt::findReadOnlyLoads(StringRef code, Arch arch) {
  return SassGraph(code, arch).findReadOnlyLoads();
}
