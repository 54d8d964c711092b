//===- Explain.cpp - The findings for the search's runs -------------------===//

#include "Proofs/Registers/Explain.h"

#include "Report/Names.h"

#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace kopt;
using namespace llvm;

std::string kopt::describe(const Event &op) {
  return formatv("{0} to {1}", op.isAlloc() ? "alloc" : "dealloc",
                 op.change().count);
}

/// For example `warpgroup 1`, `warpgroups 0, 2` or `warp 3`.
static std::string nameWarps(uint32_t mask) {
  constexpr uint32_t kWhole = (1u << kPools) - 1;
  SmallVector<unsigned> warps, warpgroups;
  for (unsigned warp = 0; warp < 32; ++warp) {
    if (mask >> warp & 1)
      warps.push_back(warp);
    if (warp % kPools == 0 && (mask >> warp & kWhole) == kWhole)
      warpgroups.push_back(warp / kPools);
  }
  bool areWhole = warps.size() == warpgroups.size() * kPools;
  ArrayRef<unsigned> numbers = areWhole ? warpgroups : warps;
  return formatv("{0}{1} {2}", areWhole ? "warpgroup" : "warp",
                 numbers.size() > 1 ? "s" : "", joinNumbers(numbers, ", "));
}

Finding kopt::explainUnproven(const SourceLocation &location, const Twine &why,
                              const Twine &fix) {
  return makeFinding(
      Rule::RegisterPoolUnproven, location,
      "cannot prove that the register split does not hang: " + why, fix);
}

static std::string describeHolding(const Misuse &misuse) {
  return formatv("the warpgroup holds {0}{1}", misuse.count,
                 misuse.last ? "" : " from entry");
}

static void notePrevious(Finding &finding, const Misuse &misuse) {
  if (misuse.last)
    finding.notes.push_back(
        {misuse.last->location,
         "the previous change is this " + describe(*misuse.last)});
}

Finding kopt::explainMisuse(const Misuse &misuse) {
  const Event &op = *misuse.op;
  Finding finding;
  if (misuse.kind == Misuse::MissingSync)
    finding = makeFinding(
        Rule::WarpgroupSyncMissing, op.location,
        formatv(
            "a warpgroup must synchronise between two register changes, but "
            "no barrier precedes this {0}",
            describe(op)),
        "put a barrier for the whole warpgroup between the two ops");
  else if (misuse.kind == Misuse::CallWithTooFew)
    finding = makeFinding(
        Rule::RegistersTooFewForCall, op.location,
        formatv("printf, assert, malloc and free fault with fewer than {0} "
                "registers, but {1}",
                kMinRegistersForCall, describeHolding(misuse)),
        formatv("leave this warpgroup {0} registers, or remove the call",
                kMinRegistersForCall));
  else
    finding =
        makeFinding(Rule::RegisterDirection, op.location,
                    formatv("{0} the count, but this one asks for {1} and {2}",
                            op.isAlloc() ? "an alloc must not lower"
                                         : "a dealloc must not raise",
                            op.change().count, describeHolding(misuse)),
                    formatv("make it {0}, or change its count to {1} or {2}",
                            op.isAlloc() ? "a dealloc" : "an alloc",
                            misuse.count, op.isAlloc() ? "more" : "less"));
  notePrevious(finding, misuse);
  return finding;
}

std::vector<Note> kopt::describePath(const PoolRun &run) {
  constexpr size_t kMostNotes = 16;
  // Warps that make the same move one after another share a note.
  struct Entry {
    Note note;
    uint32_t warps;
  };
  std::vector<Entry> entries;
  for (const PoolRun::Move &move : run.path) {
    const PoolStep &step = *move.step;
    uint32_t warps = move.program->warps.mask();
    // The warps' final positions and counts get notes of their own.
    if (any_of(run.positions, [&](const PoolRun::Position &end) {
          return end.warps.mask() == warps &&
                 (end.step == &step ||
                  (step.site && end.step->last == step.site.event));
        }))
      continue;
    Note note;
    if (step.kind == PoolStep::Decide)
      note = {move.program->route->locationOfBranch(step.routeStep),
              move.held != step.decision.isInverted
                  ? "this condition is true for"
                  : "this condition is false for"};
    else
      note = {step.site->location,
              step.kind == PoolStep::Sync
                  ? "this barrier is passed by"
                  : "this " + describe(*step.site.event) + " is run by"};
    auto same = find_if(reverse(entries), [&](const Entry &entry) {
      return (entry.warps & warps) || (entry.note.location == note.location &&
                                       entry.note.message == note.message);
    });
    if (same != entries.rend() && !(same->warps & warps))
      same->warps |= warps;
    else
      entries.push_back({std::move(note), warps});
  }
  std::vector<Note> notes;
  for (const Entry &entry : ArrayRef(entries).take_back(kMostNotes))
    notes.push_back({entry.note.location, "on the way, " + entry.note.message +
                                              " " + nameWarps(entry.warps)});
  return notes;
}

/// Lowers the small counts first, as a producer can usually spare registers.
/// Equal counts stay equal, because one op may set them all.
static std::vector<unsigned> shrinkToFit(std::vector<unsigned> counts,
                                         unsigned entryCount, unsigned lowest) {
  auto lower = [&](unsigned from) {
    std::replace(counts.begin(), counts.end(), from, from - kRegisterGranule);
  };
  while (sum_of(counts) > entryCount * counts.size()) {
    auto small = find_if(counts, [&](unsigned count) {
      return count > lowest && count <= entryCount;
    });
    lower(small != counts.end() ? *small : *max_element(counts));
  }
  return counts;
}

namespace {

/// A run, at the state in which an alloc waits.
class Stall {
public:
  Stall(const PoolRun &run, unsigned entryCount)
      : run(run), entryCount(entryCount) {
    // Warps of one warpgroup at the same position are reported together.
    for (const PoolRun::Position &next : run.positions) {
      PoolRun::Position *previous = groups.empty() ? nullptr : &groups.back();
      if (previous && next.warps.first % kPools &&
          previous->step->last == next.step->last &&
          previous->step->site.event == next.step->site.event)
        previous->warps.count += next.warps.count;
      else
        groups.push_back(next);
    }
    users = filter_to_vector(groups, [&](const PoolRun::Position &group) {
      return group.warps.usesPool(run.pool);
    });
  }

  const SourceLocation &location() const {
    return find_if(users, [](auto &group) { return group.step->isAlloc(); })
        ->step->site->location;
  }

  std::vector<unsigned> wantedCounts() const {
    std::vector<unsigned> wanted;
    wanted.reserve(users.size());
    for (const PoolRun::Position &group : users)
      wanted.push_back(group.step->isAlloc() ? group.step->site->change().count
                                             : group.step->count);
    return wanted;
  }

  std::string arithmetic() const {
    std::vector<unsigned> wanted = wantedCounts();
    uint32_t warps = 0;
    for (const PoolRun::Position &group : users)
      warps |= 1u << (alignDown(group.warps.first, kPools) + run.pool);
    bool areWhole =
        all_of(groups, [](auto &group) { return group.warps.count == kPools; });
    return formatv("{0} = {1}, but {2} {3} x {4} = {5}",
                   joinNumbers(wanted, " + "), sum_of(wanted),
                   areWhole ? "the block owns"
                            : "the pool of " + nameWarps(warps) + " has",
                   wanted.size(), entryCount, wanted.size() * entryCount);
  }

  static bool delaysDealloc(const PoolRun::Position &group) {
    return group.step->site && !group.step->isAlloc() &&
           group.step->ahead.dealloc;
  }

  std::vector<Note> notes() const {
    std::vector<Note> notes = describePath(run);
    for (const PoolRun::Position &group : users) {
      const PoolStep &step = *group.step;
      std::string name = nameWarps(group.warps.mask());
      bool isPlural = StringRef(name).contains(',');
      auto add = [&](const Event *op, StringRef verb, const Twine &rest) {
        bool takesS = !isPlural && verb != "would";
        notes.push_back(
            {op->location,
             (name + " " + verb + (takesS ? "s " : " ") + rest).str()});
      };
      if (step.last)
        add(step.last, "hold", Twine(step.count) + " after this op");
      if (step.isAlloc()) {
        add(step.site.event, "wait",
            "here for " + Twine(step.site->change().count));
      } else if (delaysDealloc(group)) {
        add(step.site.event, "wait", "here");
        add(step.ahead.dealloc, "would",
            "go down to " + Twine(step.ahead.dealloc->change().count) +
                " only here");
      }
    }
    return notes;
  }

  Finding unproven(const Twine &why, const Twine &fix) const {
    Finding finding = explainUnproven(location(), why, fix);
    finding.notes = notes();
    return finding;
  }

  /// The groups that use the pool with too few registers.
  SmallVector<PoolRun::Position> users;

private:
  const PoolRun &run;
  unsigned entryCount;
  SmallVector<PoolRun::Position> groups;
};

} // namespace

Finding kopt::explainHang(const PoolRun &run, const HangContext &context) {
  Stall stall(run, context.entryCount);
  std::string message = "this alloc waits forever: " + stall.arithmetic(), fix;
  std::vector<unsigned> wanted = stall.wantedCounts(), atBest = wanted;
  for (auto [count, group] : zip(atBest, stall.users))
    if (Stall::delaysDealloc(group))
      count = group.step->ahead.dealloc->change().count;
  if (atBest != wanted &&
      sum_of(atBest) <= context.entryCount * atBest.size()) {
    message +=
        "; a dealloc comes after a barrier that waits for this warpgroup";
    fix = "move the dealloc before the barrier, or the alloc after the barrier";
  } else {
    std::string split = joinNumbers(
        shrinkToFit(wanted, context.entryCount, context.lowestCount), "/");
    message += "; " + split + " fits";
    fix = "change the counts to " + split;
    for (const PoolRun::Position &group : stall.users)
      if (!group.step->last && !group.step->isAlloc() &&
          !Stall::delaysDealloc(group))
        fix += "; " + nameWarps(group.warps.mask()) +
               " needs a dealloc, as exiting releases nothing";
    if (context.minBlocks > 1u)
      fix += formatv("; or remove the hint of {0} blocks per SM, which sets "
                     "the register count at entry",
                     *context.minBlocks);
  }
  Finding finding =
      makeFinding(Rule::RegisterPoolExceeded, stall.location(), message, fix);
  finding.notes = stall.notes();
  return finding;
}

std::optional<Finding> kopt::explainOpenSearch(const PoolSearchResult &result,
                                               unsigned entryCount,
                                               const SourceLocation &kernel) {
  for (const auto &[misuse, run] : result.misuses) {
    if (misuse.kind == Misuse::MissingSync)
      continue;
    Finding finding = explainUnproven(
        misuse.op->location,
        "on a path that may not exist, " + describeHolding(misuse) +
            ", which is wrong for this op",
        "guard related register ops with the same condition");
    finding.notes = describePath(run);
    notePrevious(finding, misuse);
    return finding;
  }
  if (result.wait)
    return Stall(*result.wait, entryCount)
        .unproven("this alloc needs a dealloc that comes after a wait, and "
                  "that wait may depend on this warpgroup",
                  "dealloc before any mbarrier wait or spin loop");
  if (!result.hangs.empty()) {
    Stall stall(result.hangs.front(), entryCount);
    return stall.unproven("on a path that may not exist, " + stall.arithmetic(),
                          "derive each role from the thread id");
  }
  if (result.race)
    return Stall(*result.race, entryCount)
        .unproven("two allocs compete for registers that suffice for only one, "
                  "and each may get them for some of its warps",
                  "order the allocs with a barrier");
  if (result.gaveUp)
    return explainUnproven(kernel, "the warps can run in too many orders",
                           "change registers earlier in the kernel");
  if (!result.deadlock ||
      (!result.deadlock->isReal &&
       (result.someAllocSucceeds || result.someRunSkipsAllocs)))
    return std::nullopt;
  Finding finding = explainUnproven(
      kernel,
      "the warps wait for each other at barriers before the split is done",
      "give each barrier as many arrivals as it counts");
  finding.notes = describePath(*result.deadlock);
  for (const PoolRun::Position &group : result.deadlock->positions)
    if (group.step->site)
      finding.notes.push_back(
          {group.step->site->location,
           "this is the wait of " + nameWarps(group.warps.mask())});
  return finding;
}
