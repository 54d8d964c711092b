//===- Counts.cpp - The register count that a warp holds at each step -----===//

#include "Proofs/Registers/PoolProgram.h"

#include "llvm/ADT/MapVector.h"

using namespace kopt;
using namespace llvm;

namespace {

/// An op, and the way in which it could be wrong.
using Site = std::pair<const Event *, unsigned>;

struct Verdicts {
  MapVector<Site, Misuse> wrong;
  DenseSet<Site> right;
};

/// Makes a copy of each step for each count that it can be reached with. An op
/// that then changes nothing is left out, as in the later iterations of a tile
/// loop.
class CountTracker {
public:
  CountTracker(PoolProgram &program, unsigned entryCount)
      : program(program), originals(std::exchange(program.steps, {})),
        entryCount(entryCount) {}

  Verdicts run() {
    program.start = copyOf({program.start, nullptr, true});
    for (size_t index = 0; index < positions.size(); ++index) {
      Position after = positions[index];
      const PoolStep &original = originals[after.step];
      if (original.kind == PoolStep::Change)
        after = {after.step, original.site.event, false};
      after.isSynchronized |= synchronizes(original);
      SmallVector<unsigned, 2> next;
      if (program.steps[index].kind != PoolStep::Abort)
        for (unsigned step : original.next)
          next.push_back(copyOf({step, after.last, after.isSynchronized}));
      program.steps[index].next = next;
    }
    return std::move(verdicts);
  }

private:
  struct Position {
    unsigned step;
    const Event *last;
    bool isSynchronized;
  };

  static bool synchronizes(const PoolStep &step) {
    return is_contained({PoolStep::LocalSync, PoolStep::Sync,
                         PoolStep::ClusterWait, PoolStep::Wait},
                        step.kind);
  }

  unsigned countAt(const Position &at) const {
    return at.last ? at.last->change().count : entryCount;
  }

  bool recordVerdict(const Position &at, Misuse::Kind kind, bool isWrong) {
    const Event *op = originals[at.step].site.event;
    if (isWrong)
      verdicts.wrong.try_emplace(
          {op, kind}, Misuse{kind, op, at.last, countAt(at), program.warps});
    else
      verdicts.right.insert({op, kind});
    return isWrong;
  }

  std::optional<Misuse::Kind> misuseAt(const Position &at) {
    const PoolStep &step = originals[at.step];
    unsigned count = countAt(at);
    if (step.kind == PoolStep::Call &&
        recordVerdict(at, Misuse::CallWithTooFew, count < kMinRegistersForCall))
      return Misuse::CallWithTooFew;
    if (step.kind != PoolStep::Change)
      return std::nullopt;
    unsigned wanted = step.site->change().count;
    if (recordVerdict(at, Misuse::Direction,
                      step.site->isAlloc() ? wanted < count : wanted > count))
      return Misuse::Direction;
    if (recordVerdict(at, Misuse::MissingSync,
                      wanted != count && !at.isSynchronized))
      return Misuse::MissingSync;
    return std::nullopt;
  }

  /// The index of the copy for a position. Skips steps that do nothing at this
  /// count.
  unsigned copyOf(Position at) {
    std::optional<Misuse::Kind> misuse;
    // More hops than steps means an empty endless loop.
    for (size_t hops = 0; hops <= originals.size(); ++hops) {
      const PoolStep &step = originals[at.step];
      misuse = misuseAt(at);
      bool isIdle = step.kind == PoolStep::Change
                        ? step.site->change().count == countAt(at)
                        : is_contained({PoolStep::Skip, PoolStep::LocalSync,
                                        PoolStep::Call},
                                       step.kind);
      if (misuse || !isIdle)
        break;
      at.isSynchronized |= synchronizes(step);
      at.step =
          hops == originals.size() ? program.route->end() : step.next.front();
    }
    auto [entry, isNew] = copies.try_emplace(
        {at.step, at.last, at.isSynchronized}, positions.size());
    if (isNew) {
      positions.push_back(at);
      PoolStep &copy = program.steps.emplace_back(originals[at.step]);
      copy.count = countAt(at);
      copy.last = at.last;
      copy.misuse = misuse;
      if (misuse == Misuse::Direction)
        copy.kind = PoolStep::Abort;
    }
    return entry->second;
  }

  PoolProgram &program;
  std::vector<PoolStep> originals;
  unsigned entryCount;
  std::vector<Position> positions;
  std::map<std::tuple<unsigned, const Event *, bool>, unsigned> copies;
  Verdicts verdicts;
};

} // namespace

/// Merges the look-ahead of a successor into the step's. Returns true if that
/// changed it.
static bool mergeLookAhead(PoolStep &step, const PoolStep::Ahead &next) {
  PoolStep::Ahead &own = step.ahead;
  auto summary = [&] {
    return std::tuple(own.most, own.leastAtEnd, own.hasAlloc, own.hasMisuse,
                      own.hasAbort, own.dealloc, own.keys.size(),
                      own.mostInPhase, own.writtenInPhase.count());
  };
  auto before = summary();
  own.most = std::max(own.most, next.most);
  own.leastAtEnd = std::min(own.leastAtEnd, next.leastAtEnd);
  own.hasAlloc |= next.hasAlloc;
  own.hasMisuse |= next.hasMisuse;
  own.hasAbort |= next.hasAbort;
  own.dealloc = own.dealloc ? own.dealloc : next.dealloc;
  SmallVector<unsigned> keys;
  std::set_union(own.keys.begin(), own.keys.end(), next.keys.begin(),
                 next.keys.end(), std::back_inserter(keys));
  own.keys = std::move(keys);
  if (!step.isBlockWide) {
    own.mostInPhase = std::max(own.mostInPhase, next.mostInPhase);
    own.writtenInPhase |= next.writtenInPhase;
  }
  return before != summary();
}

static void lookAhead(PoolProgram &program, size_t cellCount) {
  for (PoolStep &step : program.steps) {
    PoolStep::Ahead &own = step.ahead;
    own.most = own.mostInPhase = step.count;
    if (step.kind == PoolStep::End)
      own.leastAtEnd = step.count;
    own.hasAlloc = step.isAlloc();
    own.hasMisuse = step.misuse.has_value();
    own.hasAbort = step.kind == PoolStep::Abort;
    if (step.kind == PoolStep::Change && !step.isAlloc())
      own.dealloc = step.site.event;
    if (step.kind == PoolStep::Decide && step.decision.key)
      own.keys = {step.decision.key};
    own.writtenInPhase.resize(cellCount);
    for (unsigned cell : make_first_range(step.writes))
      own.writtenInPhase.set(cell);
  }
  for (bool changed = true; std::exchange(changed, false);)
    for (PoolStep &step : reverse(program.steps))
      for (unsigned next : step.next)
        changed |= mergeLookAhead(step, program.steps[next].ahead);
}

/// Whether a test with no key decides which register ops the warps run. The
/// warps may then never reach an op that seems wrong for them.
static bool hasUnknownRole(const PoolProgram &program) {
  return any_of(program.steps, [&](const PoolStep &step) {
    return step.kind == PoolStep::Decide && !step.decision.key &&
           (step.ahead.hasAlloc || step.ahead.dealloc) &&
           step.decision.agreement != Scope::Block;
  });
}

void kopt::trackCounts(PoolPrograms &all, unsigned entryCount) {
  std::vector<Verdicts> verdicts;
  DenseSet<Site> rightForSome;
  for (PoolProgram &program : all.programs) {
    verdicts.push_back(CountTracker(program, entryCount).run());
    rightForSome.insert_range(verdicts.back().right);
    lookAhead(program, all.cellCount);
  }
  for (auto [program, own] : zip(all.programs, verdicts)) {
    const DenseSet<Site> &right =
        hasUnknownRole(program) ? rightForSome : own.right;
    for (auto &[site, misuse] : own.wrong)
      if (!right.contains(site))
        all.certainMisuses.push_back(misuse);
  }
}
