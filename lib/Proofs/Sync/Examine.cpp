//===- Examine.cpp - The verdict for one shape of cluster -----------------===//

#include "Proofs/Sync/Examine.h"

#include "Proofs/Sync/Timeline.h"

#include "llvm/ADT/SetOperations.h"
#include "llvm/Support/FormatVariadic.h"

using namespace kopt;
using namespace kopt::interpreter;
using namespace llvm;

/// A unit of work takes about ten nanoseconds. A launch that the caller gave is
/// worth more of them.
static constexpr uint64_t kSearchWork = 1'000'000, kRunWork = 6'000'000,
                          kGivenRunWork = 300'000'000, kWorkPerOp = 50;

const Program &Programs::withAccesses(const EventSet &comparedStores) {
  for (const Program &program : others)
    if (program.purpose.comparedStores == comparedStores)
      return program;
  return others.emplace_back(model, paths, facts,
                             Purpose{/*checksAccesses=*/true, comparedStores});
}

static bool isOfAddress(const Fault &fault) {
  return fault.rule == Rule::SmemOutOfBounds ||
         fault.rule == Rule::SmemMisaligned;
}

static bool isOfAllocation(const Fault &fault) {
  return is_contained({Rule::TmemCapacity, Rule::TmemLeak, Rule::TmemMisuse},
                      fault.rule);
}

static bool shows(const Outcome &outcome, const Fault &fault) {
  return any_of(outcome.faults, [&](const Fault &other) {
    return other.rule == fault.rule &&
           (!isOfAddress(fault) || other.event == fault.event);
  });
}

namespace {

class Examiner {
public:
  Examiner(const Setting &setting, Programs &programs)
      : setting(setting), words(setting.words), programs(programs) {}

  std::optional<SyncAnswer> run() {
    words.setCluster(setting.cluster);
    SlotFiles narrow(setting, programs.narrow);
    search = searchLaunches(narrow, mostWorkFor(programs.narrow), kSearchWork);
    if (search.escapes)
      return std::nullopt;
    sizes.emplace(search.best.outcome.tensorCopies, setting.layout);
    if (search.witness)
      trials.push_back(runWithAccesses(*search.witness));
    if (!search.isCertain && search.best.outcome.end == Outcome::OutOfWork)
      trials.push_back(search.best);
    else if (!search.isCertain)
      trials.push_back(runWithAccesses(search.best));
    if (!search.isCertain && search.first.finishes() &&
        search.first.launch.values != search.best.launch.values)
      trials.push_back(runWithAccesses(search.first));
    if (!search.isCertain && search.lost && search.best.finishes())
      trials.push_back(runWithAccesses(*search.lost));
    if (any_of(trials, [](const Trial &trial) {
          return trial.outcome.end == Outcome::Escaped;
        }))
      return std::nullopt;
    for (Trial &trial : trials)
      keepSoundFaults(trial);
    conclude();
    return std::move(answer);
  }

private:
  uint64_t mostWorkFor(const Program &program) const {
    const SyncProblem &problem = setting.problem;
    bool isGiven =
        problem.grid ||
        any_of(problem.parameters, [](const SyncParameter &parameter) {
          return parameter.whole || !parameter.fields.empty();
        });
    return (isGiven ? kGivenRunWork : kRunWork) +
           kWorkPerOp * program.code.size() * setting.warps();
  }

  Trial runOnce(const Launch &launch) {
    while (true) {
      const Program &program = programs.withAccesses(comparedStores);
      if (!files || &files->program != &program)
        files.emplace(setting, program);
      Outcome outcome =
          Machine(*files, launch, &*sizes, mostWorkFor(program)).run();
      if (!set_union(comparedStores, outcome.storesToCompare))
        return {launch, std::move(outcome)};
    }
  }

  /// The integers among these that were invented, and that may have a
  /// precondition.
  Taint inventedIn(Taint taint) const {
    Taint invented = 0;
    for (const Word &word : words.all)
      if (!word.given && is_contained({Word::Integer, Word::Step}, word.kind))
        invented |= word.taint & taint;
    return invented;
  }

  /// Data in memory stays as it is: no one value could stand for it.
  Launch withValue(Launch launch, Taint some, uint64_t value) const {
    for (auto [index, word] : enumerate(words.all)) {
      if (!(word.taint & some) ||
          (word.isInMemory && !(word.taint & launch.concrete)))
        continue;
      launch.concrete |= word.taint;
      if (word.kind == Word::Integer)
        launch.values[index] = isUIntN(8 * word.bytes - 1, value) ? value : 1;
    }
    return launch;
  }

  /// What no barrier depends on is first left unknown, and is given a value
  /// only if that leaves a doubt.
  Trial runWithAccesses(const Trial &narrow) {
    Trial trial = runOnce({narrow.launch.values, narrow.outcome.used});
    Taint hidden = 0;
    for (uint64_t value : {256, 32, 1}) {
      if (trial.outcome.doubt.empty() || !trial.outcome.faults.empty())
        break;
      Trial next = trial;
      // A value can bring another into play.
      while (true) {
        hidden |= next.outcome.used & ~narrow.outcome.used;
        Launch launch = withValue(trial.launch, hidden, value);
        if (launch.concrete == next.launch.concrete)
          break;
        next = runOnce(launch);
      }
      if (next.outcome.end != narrow.outcome.end ||
          (value > 1 && any_of(next.outcome.faults, isOfAddress)))
        continue;
      for (Fault &fault : next.outcome.faults)
        fault.taint |= hidden;
      if (next.outcome.doubt.empty() || !next.outcome.faults.empty())
        return next;
    }
    return trial;
  }

  /// Whether the fault goes away for other values of the words that were
  /// invented.
  bool dependsOnInvention(const Trial &trial, const Fault &fault) {
    Taint invented = inventedIn(fault.taint);
    if (!invented)
      return false;
    for (uint64_t value : {1, 64, 256, 1024}) {
      if (value == 1 && !isOfAddress(fault))
        continue;
      auto [other, isNew] = alternatives.try_emplace({&trial, invented, value});
      if (isNew)
        other->second =
            runOnce(withValue(trial.launch, invented, value)).outcome;
      if (other->second.end == Outcome::Finished &&
          !shows(other->second, fault) &&
          (isOfAddress(fault) || none_of(other->second.faults, isOfAddress)))
        return true;
    }
    return false;
  }

  std::string describe(const Trial &trial) const {
    Taint shown = trial.launch.concrete;
    for (const Word &word : words.all)
      shown |= word.given ? word.taint : 0;
    return words.describe(trial.launch, trial.outcome.used & shown);
  }

  void keepSoundFaults(Trial &trial) {
    Outcome &outcome = trial.outcome;
    // After a fault of a barrier or an address, the order of the run means
    // little.
    bool isOrderLost = outcome.missesOrder;
    erase_if(outcome.faults, [&](const Fault &fault) {
      if (isOrderLost && fault.rule != Rule::SyncDeadlock &&
          !isOfAddress(fault))
        return true;
      isOrderLost |= fault.rule == Rule::BarrierMisuse ||
                     fault.rule == Rule::SmemOutOfBounds;
      if (!dependsOnInvention(trial, fault))
        return false;
      if (outcome.doubt.empty())
        outcome.doubt =
            formatv("at {0}, {1} for {2}, but not for other values; pass --arg",
                    framesOf(*fault.event, setting).front().str(),
                    fault.message, describe(trial));
      return true;
    });
  }

  Severity severityOf(const Fault &fault, const Trial &trial) const {
    bool isGiven = !inventedIn(trial.outcome.used & trial.launch.concrete);
    if (fault.rule == Rule::SyncDeadlock)
      return search.isCertain || isGiven ? Severity::Error : Severity::Warning;
    // A launch that was invented may break a precondition.
    if (isOfAllocation(fault))
      return isGiven || all_of(trials,
                               [&](const Trial &other) {
                                 return shows(other.outcome, fault);
                               })
                 ? Severity::Error
                 : Severity::Warning;
    // An index may well be bounded by a precondition. A ring's stage is not.
    bool mayBeBounded = fault.rule == Rule::SmemOutOfBounds &&
                        isAccess(*fault.event) && !isGiven &&
                        any_of(trials, [&](const Trial &other) {
                          return !shows(other.outcome, fault);
                        });
    return isOfAddress(fault) && !fault.isInferred && !mayBeBounded
               ? Severity::Error
               : Severity::Warning;
  }

  void report(const Fault &fault, const Trial &trial) {
    constexpr size_t kMostOfOneRule = 3;
    std::vector<SourceLocation> frames = framesOf(*fault.event, setting);
    Finding finding =
        makeFinding(fault.rule, frames.front(), fault.message, fault.fix);
    finding.severity = severityOf(fault, trial);
    for (const SourceLocation &frame : drop_begin(frames))
      finding.notes.push_back({frame, "by way of this inlined line"});
    std::set<std::string> places{fault.event->location.str()};
    for (const Fault::Remark &remark : fault.remarks) {
      finding.notes.push_back(
          {remark.event ? remark.event->location : setting.problem.location,
           remark.message});
      if (fault.rule == Rule::SmemRace)
        places.insert(finding.notes.back().location.str());
    }
    if (fault.isInferred)
      finding.notes.push_back({finding.location,
                               "the size of a tensor copy was inferred; "
                               "--copy-bytes gives the real one"});
    finding.notes.push_back(
        {setting.problem.location, "in a launch with " + describe(trial)});
    auto &said = reported[fault.rule];
    if (said.size() < kMostOfOneRule && said.insert(places).second)
      answer.findings.push_back(std::move(finding));
  }

  void listConflicts() {
    if (any_of(trials, [](const Trial &trial) { return !trial.finishes(); }))
      return;
    MapVector<std::string, BankConflict, std::map<std::string, unsigned>> worst;
    for (const Trial &trial : trials)
      for (const auto &[event, conflict] : trial.outcome.conflicts)
        if (BankConflict &entry = worst[event->location.str()];
            conflict.ways() > entry.ways)
          entry = {event->location, conflict.ways(), conflict.suggestCure()};
    if (!worst.empty() || all_of(trials, [](const Trial &trial) {
          return trial.outcome.followedAllAccesses;
        }))
      append_range(answer.bankConflicts.emplace(), make_second_range(worst));
  }

  void listAssumptions() {
    constexpr size_t kMostNames = 4;
    std::vector<std::string> &assumes = answer.report.assumes;
    for (const Trial &trial : trials)
      for (const std::string &assumption : trial.outcome.assumptions)
        if (!is_contained(assumes, assumption))
          assumes.push_back(assumption);
    if (search.first.outcome.end == Outcome::Stuck && !search.isCertain)
      assumes.push_back("a launch with " + describe(search.first) +
                        ", which deadlocks, breaks a precondition");
    SmallVector<std::string> names;
    const Outcome &best = search.best.outcome;
    for (uint32_t barrier : best.ringBarriers)
      if (auto phases = best.phases.find(barrier);
          phases == best.phases.end() || phases->second < 2)
        names.push_back(setting.layout.nameOfBarrier(barrier));
    if (names.size() > kMostNames) {
      names[kMostNames - 1] = utostr(names.size() - kMostNames + 1) + " more";
      names.resize(kMostNames);
    }
    if (!names.empty() && !answer.report.anyLaunch)
      assumes.push_back(
          "later phases are right too on what no launch wrapped: " +
          join(names, ", "));
  }

  void conclude() {
    SyncReport &result = answer.report;
    const Trial *drawn = &trials.front();
    for (const Trial &trial : trials) {
      const std::vector<Fault> &faults = trial.outcome.faults;
      if (faults.empty() || !answer.findings.empty())
        continue;
      // A deadlock comes last in a run, and first in the report.
      bool deadlocks = faults.back().rule == Rule::SyncDeadlock;
      if (deadlocks)
        report(faults.back(), trial);
      for (const Fault &fault : drop_end(faults, deadlocks))
        report(fault, trial);
      result.launches = {describe(trial)};
      answer.waitsForRegisters = trial.outcome.waitsForRegisters;
      drawn = &trial;
    }
    result.timeline = drawTimeline(drawn->outcome, setting);
    listConflicts();
    auto open = find_if(trials, [](const Trial &trial) {
      return !trial.finishes() || !trial.outcome.doubt.empty();
    });
    if (!answer.findings.empty()) {
      result.verdict = SyncVerdict::Broken;
    } else if (open != trials.end()) {
      result.reason =
          !open->outcome.doubt.empty() ? open->outcome.doubt
          : open->outcome.end == Outcome::OutOfWork
              ? "a launch with " + describe(*open) +
                    " takes more steps than kopt's bound allows"
              : "a launch with " + describe(*open) + " does not finish";
      return;
    } else if (search.undecided) {
      result.reason =
          "a launch with " + describe(*search.undecided) +
          " deadlocks, but it may break a precondition; pass --grid and --arg";
      return;
    } else {
      result.verdict = SyncVerdict::Safe;
      result.anyLaunch = true;
      for (const Trial &trial : trials) {
        result.launches.push_back(describe(trial));
        for (const Word &word : words.all)
          result.anyLaunch &= !(word.taint & trial.outcome.used) ||
                              !(word.given || word.kind == Word::Pointer ||
                                word.taint & trial.launch.concrete);
      }
    }
    listAssumptions();
  }

  const Setting &setting;
  Words &words;
  Programs &programs;
  SearchResult search;
  std::optional<TensorSizes> sizes;
  std::optional<SlotFiles> files;
  EventSet comparedStores;
  std::vector<Trial> trials;
  std::map<std::tuple<const Trial *, Taint, uint64_t>, Outcome> alternatives;
  std::map<Rule, std::set<std::set<std::string>>> reported;
  SyncAnswer answer;
};

} // namespace

std::optional<SyncAnswer> interpreter::examine(const Setting &setting,
                                               Programs &programs) {
  return Examiner(setting, programs).run();
}
