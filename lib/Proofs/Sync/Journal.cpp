//===- Journal.cpp - What one run found -----------------------------------===//

#include "Proofs/Sync/Journal.h"

#include "llvm/Support/FormatVariadic.h"

using namespace kopt;
using namespace kopt::interpreter;
using namespace llvm;

std::vector<SourceLocation> interpreter::framesOf(const Event &event,
                                                  const Setting &setting) {
  if (!event.origin || !setting.problem.framesAt)
    return {event.location.file.empty() ? setting.problem.location
                                        : event.location};
  std::vector<SourceLocation> frames = setting.problem.framesAt(event.origin);
  for (std::optional<unsigned> call = event.call; call;
       call = setting.model.calls[*call].caller)
    append_range(frames,
                 setting.problem.framesAt(setting.model.calls[*call].origin));
  std::reverse(frames.begin(), frames.end());
  return frames;
}

Journal::Journal(const Setting &setting, Order &order)
    : setting(setting), order(order),
      draws(order.isKept() && setting.problem.drawsTimeline) {
  if (draws)
    outcome.marks.resize(setting.warps());
}

bool Journal::isNew(Rule rule, const Event *event, const Event *other) {
  constexpr size_t kMostFaults = 64;
  return outcome.faults.size() < kMostFaults &&
         seen.insert({unsigned(rule), event, other}).second;
}

void Journal::add(unsigned warp, Fault fault) {
  if (draws && outcome.faults.empty()) {
    mark({warp, fault.event}, TimelineMark::Fault);
    outcome.marks[warp].back().text = fault.message;
  }
  outcome.faults.push_back(std::move(fault));
}

void Journal::doubt(const Event *event, const Twine &what) {
  if (outcome.doubt.empty())
    outcome.doubt =
        ("at " + framesOf(*event, setting).front().str() + ", " + what).str();
}

void Journal::giveUp(const Event *event, const Twine &what) {
  doubt(event, what);
  stop(Outcome::Lost);
}

void Journal::giveUp(const Fork &fork, const Twine &what) {
  Event branch{Event::Unknown, setting.model.locationOf(fork.branch)};
  giveUp(&branch, what);
}

void Journal::stop(Outcome::End end) {
  if (!hasStopped())
    outcome.end = end;
}

void Journal::mark(Actor actor, TimelineMark::Kind kind,
                   function_ref<std::string()> barrier,
                   std::optional<unsigned> phase,
                   std::optional<unsigned> begin) {
  if (!draws)
    return;
  std::vector<TimelineMark> &marks = outcome.marks[actor.warp];
  // A run of like ops is one step.
  if (!barrier && !marks.empty() && marks.back().kind == kind)
    return;
  unsigned depth = order.depthOf(actor.warp);
  order.step(actor.warp);
  marks.push_back(
      {kind, begin.value_or(depth), depth + 1, barrier ? barrier() : "",
       (phase ? "phase " + utostr(*phase) + ", " : "") +
           (actor.event ? "at " + framesOf(*actor.event, setting).front().str()
                        : "")});
}

/// For example `0 and 4 to 7`.
static std::string spellRuns(ArrayRef<unsigned> numbers) {
  SmallVector<std::string> runs;
  for (size_t first = 0, last = 0; first < numbers.size(); first = ++last) {
    while (last + 1 < numbers.size() && numbers[last + 1] == numbers[last] + 1)
      ++last;
    runs.push_back(utostr(numbers[first]) +
                   (last > first ? "-" + utostr(numbers[last]) : ""));
  }
  return join(runs, ", ");
}

std::string interpreter::nameOfWarps(ArrayRef<unsigned> warps,
                                     const Setting &setting) {
  std::map<unsigned, std::set<unsigned>> byBlock;
  for (unsigned warp : warps)
    byBlock[warp / setting.warpsPerBlock()].insert(warp %
                                                   setting.warpsPerBlock());
  std::map<std::set<unsigned>, SmallVector<unsigned>> blocksWith;
  for (const auto &[block, members] : byBlock)
    blocksWith[members].push_back(block);
  SmallVector<std::string> parts;
  for (const auto &[members, blocks] : blocksWith) {
    std::string part = (members.size() > 1 ? "warps " : "warp ") +
                       spellRuns(to_vector(members));
    for (const Role &role : setting.problem.roles)
      if (!role.name.empty() && *members.begin() >= role.firstWarp &&
          *members.rbegin() < role.firstWarp + role.warps)
        part += " ('" + role.name + "')";
    if (setting.blocks() > 1)
      part += (blocks.size() > 1 ? " of blocks " : " of block ") +
              spellRuns(blocks);
    parts.push_back(part);
  }
  return join(parts, " and ");
}

std::string Journal::nameOf(ArrayRef<unsigned> warps) const {
  return nameOfWarps(warps, setting);
}

std::string Journal::inBlock(unsigned block) const {
  return setting.blocks() > 1 ? " in block " + utostr(block) : "";
}

std::string Journal::nameOfBarrier(Place place) const {
  return setting.layout.nameOfBarrier(place.address) + inBlock(place.block);
}
