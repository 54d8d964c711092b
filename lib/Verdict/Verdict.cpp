//===- Verdict.cpp - From runs and their faults to a verdict --------------===//

#include "Verdict/Verdict.h"
#include "Report/Names.h"
#include "Verdict/Judgement.h"
#include "Verdict/LaunchText.h"

using namespace kopt;
using namespace kopt::exec;
using namespace llvm;

static StringRef verbFor(Rule rule) {
  static constexpr std::pair<Rule, StringLiteral> kVerbs[] = {
      {Rule::SyncDeadlock, "hangs"},
      {Rule::SmemRace, "races"},
      {Rule::BarrierMisuse, "misuses a barrier"},
      {Rule::ProxyFenceMissing, "lacks a proxy fence"},
      {Rule::ClusterEarlyExit, "lets a block exit too early"},
      {Rule::SmemOutOfBounds, "goes out of bounds"},
      {Rule::SmemMisaligned, "has a misaligned address"},
      {Rule::InstructionMisuse, "misuses an instruction"},
      {Rule::AsyncRegisterUse, "touches a wgmma's registers"},
      {Rule::TmemMisuse, "misuses tensor memory"}};
  const auto *found =
      find_if(kVerbs, [&](const auto &entry) { return entry.first == rule; });
  return found == std::end(kVerbs) ? "has this fault" : found->second;
}

Finding exec::toFinding(const Fault &fault, const SourceNames &source,
                        const KernelModel &model) {
  std::vector<SourceLocation> frames =
      source.framesOf(*fault.actor.event, model);
  Finding finding =
      makeFinding(fault.rule, frames.front(), fault.message, fault.fix);
  for (const SourceLocation &frame : drop_begin(frames))
    finding.notes.push_back({frame, "inlined through this line"});
  for (const Fault::Note &note : fault.notes)
    finding.notes.push_back({note.event                   ? note.event->location
                             : note.location.file.empty() ? source.kernel
                                                          : note.location,
                             note.message});
  return finding;
}

namespace {

class Reporter {
public:
  Reporter(const KernelModel &model, const Layout &layout,
           const LaunchInputs &inputs, const Trials &trials)
      : model(model), layout(layout), inputs(inputs), problem(inputs.problem),
        source(problem.source), trials(trials), report(answer.report) {
    for (const Trial &trial : trials.all)
      if (counts(trial) && trial.finishes())
        finished.push_back(&trial);
    stable_sort(finished, [](const Trial *a, const Trial *b) {
      return std::pair(b->depth, a->origin) < std::pair(a->depth, b->origin);
    });
  }

  SyncAnswer run() {
    std::vector<Judgement> judgements = judgeFaults(model, inputs, trials);
    bool isBroken = !judgements.empty() && judgements.front().isBroken;
    for (const Judgement &judgement : judgements)
      if (judgement.isBroken)
        reportBroken(judgement);
      else
        reportConditional(judgement);
    std::optional<Unproven> unproven = isBroken ? std::nullopt : findUnproven();
    if (unproven)
      reportUnknown(*unproven);
    bool warns =
        !judgements.empty() && judgements.front().severity == Severity::Warning;
    report.verdict = isBroken             ? SyncVerdict::Broken
                     : unproven && !warns ? SyncVerdict::Unknown
                     : judgements.empty() ? SyncVerdict::Safe
                                          : SyncVerdict::Conditional;
    if (!answer.drawnLaunch && !finished.empty())
      answer.drawnLaunch = finished.front()->launch;
    listLaunches();
    listConflicts();
    if (report.verdict != SyncVerdict::Unknown)
      listAssumptions();
    return std::move(answer);
  }

private:
  std::string describe(const Trial &trial) const {
    return describeLaunch(inputs, trial);
  }

  /// Adds nothing if the report already has a finding for these locations, or
  /// enough findings of this rule.
  void addFinding(const Fault &fault, const Trial &trial,
                  const Judgement &judgement, StringRef precondition = "") {
    std::set<std::string> locations{fault.actor.event->location.str(),
                                    precondition.str()};
    if (fault.other && fault.rule == Rule::SmemRace)
      locations.insert(fault.other->location.str());
    if (auto &said = reported[fault.rule];
        said.size() >= kMostOfOneRule || !said.insert(locations).second)
      return;
    Finding finding = toFinding(fault, source, model);
    finding.severity = judgement.severity;
    const Trial *clean = judgement.isBroken
                             ? nullptr
                             : nearestTo(inputs, trial, judgement.clean);
    if (!precondition.empty())
      finding.notes.push_back(
          {source.kernel,
           "the kernel " + precondition.str() +
               (clean ? ", and does not with " + describe(*clean) : "")});
    if (clean)
      finding.fix +=
          problem.isFromMlir
              ? "; or, if no real launch is like this, say so with kopt.require"
              : "";
    std::string command = commandFor(inputs, trial);
    finding.notes.push_back(
        {source.kernel, "in a launch with " + describe(trial) +
                            "; to check it again: " + command});
    answer.findings.push_back(std::move(finding));

    if (!report.witness) {
      bool hangs = fault.rule == Rule::SyncDeadlock;
      report.witness = {describe(trial), clean ? describe(*clean) : "", command,
                        hangs ? trial.seen.hang : std::nullopt};
      answer.waitsForRegisters = hangs && trial.seen.waitsForRegisters;
      answer.drawnLaunch = trial.launch;
    }
  }

  void reportBroken(const Judgement &judgement) {
    const Trial &trial = *judgement.faulty.front();
    for (const Fault &fault : trial.seen.faults)
      if (fault.isLike(*judgement.fault))
        addFinding(fault, trial, judgement);
  }

  std::string wordsFor(const Fault &fault, StringRef condition) const {
    StringRef verb = verbFor(fault.rule);
    if (fault.basis == Fault::Refill)
      return kRefillPrecondition.str();
    if (!condition.empty())
      return (verb + " if " + condition).str();
    if (fault.basis == Fault::InferredSize)
      return (verb + " if its tensor copies have the sizes that kopt inferred; "
                     "--copy-bytes gives the real ones")
          .str();
    return (verb + " in every launch that kopt tried and that gets that far; " +
            (trials.isBlockInvented ? "--block gives the real block"
                                    : "--grid and --arg give a real one"))
        .str();
  }

  void reportConditional(const Judgement &judgement) {
    bool needsNoInput = judgement.fault->basis == Fault::Refill;
    for (const Precondition &precondition : findPreconditions(
             inputs, judgement.faulty,
             needsNoInput ? ArrayRef<const Trial *>() : judgement.clean)) {
      const Trial &trial = *precondition.witnesses.front();
      const Fault &fault = *trial.seen.firstLike(*judgement.fault);
      std::string words = wordsFor(fault, precondition.words);
      if (is_contained(report.preconditions, words))
        continue;
      report.preconditions.push_back(words);
      addFinding(fault, trial, judgement, words);
    }
  }

  /// The reason why the verdict is unknown, if any. A launch that is only
  /// likely, or has edge values, is ignored if it cannot be followed or is too
  /// long.
  std::optional<Unproven> findUnproven() const {
    if (trials.obstacle)
      return trials.obstacle;
    const Trial *trapped = nullptr;
    bool hasChecked = false;
    for (const Trial &trial : trials.all) {
      if (trial.isDiscarded || trial.origin > Origin::Smallest)
        continue;
      if (trial.outcome.end == Outcome::Trapped)
        trapped = &trial;
      else if (trial.unproven() && trial.depth == Depth::Accesses)
        return trial.unproven();
      else if (trial.outcome.end == Outcome::OutOfWork)
        return Unproven{nullptr,
                        {},
                        "a launch with " + describe(trial) +
                            " takes more steps than kopt allows",
                        trial.outcome.used};
      else if (trial.outcome.isStuck() && trial.seen.faults.empty())
        return Unproven{nullptr,
                        {},
                        "a launch with " + describe(trial) + " does not finish",
                        trial.outcome.used};
      else
        hasChecked |= trial.depth == Depth::Accesses;
    }
    if (trapped &&
        (!hasChecked || inputs.inventedIn(trapped->outcome.trapTaint).empty()))
      return trapped->unproven();
    if (const Event *event = hasChecked ? findIdleKernel() : nullptr)
      return Unproven{
          event,
          {},
          "no launch that kopt tried gets here, or to any other wait "
          "or shared access",
          kInputBits};
    return std::nullopt;
  }

  bool isReached(const Event &event) const {
    return any_of(trials.all, [&](const Trial &trial) {
      return counts(trial) &&
             trial.outcome.coverage.passes[&event - model.events.data()];
    });
  }

  static bool isWork(const Event &event) {
    return event.is<event::MBarrierTest, event::BulkCopy,
                    event::NamedBarrier>() ||
           (event.asAccess() && event.asAccess()->at.window != Window::Generic);
  }

  bool reachesWork(const Trial &trial) const {
    return any_of(zip(model.events, trial.outcome.coverage.passes),
                  [](auto entry) {
                    const auto &[event, passes] = entry;
                    return passes && isWork(event) &&
                           !event.template is<event::NamedBarrier>();
                  });
  }

  /// If no launch has reached any wait or shared access, returns the first of
  /// those. Launches that do no work prove nothing.
  const Event *findIdleKernel() const {
    auto work = make_filter_range(model.events, isWork);
    bool isIdle =
        !work.empty() && !finished.empty() &&
        none_of(work, [&](const Event &event) { return isReached(event); }) &&
        !inputs.inventedIn(finished.front()->decidingInputs()).empty();
    return isIdle ? &*work.begin() : nullptr;
  }

  /// Advice on the options to give. Empty if no option sets an input that
  /// `unproven` depends on.
  std::string optionsFor(const Unproven &unproven) const {
    constexpr size_t kMostNamed = 3;
    SmallVector<std::string> names;
    for (unsigned input : inputs.inventedIn(unproven.taint))
      if (inputs[input].position != UINT_MAX && names.size() < kMostNamed)
        names.push_back(inputs[input].name);
    return names.empty() ? ""
                         : "give the launch with --grid, and with --arg for " +
                               join(names, ", ");
  }

  void reportUnknown(const Unproven &unproven) {
    SourceLocation location =
        unproven.event ? source.framesOf(*unproven.event, model).front()
                       : unproven.branch;
    std::string remedy = optionsFor(unproven);
    report.reason =
        (location.file.empty() ? "" : "at " + location.str() + ", ") +
        unproven.what + (remedy.empty() ? "" : "; " + remedy);
    if (remedy.empty() && !unproven.namesOption)
      remedy = "no option can supply what is missing; pass --allow "
               "sync-unproven to accept this";
    if (location.file.empty())
      location = source.kernel;
    if (unproven.event && unproven.event->is<event::Require>() &&
        inputs.inventedIn(unproven.taint).empty() && problem.isLaunchGiven())
      return answer.findings.push_back(
          makeFinding(Rule::LaunchInvalid, location,
                      "the given launch breaks the requirement '" +
                          unproven.event->as<event::Require>()->message + "'",
                      "correct the launch"));
    Finding finding = makeFinding(
        Rule::SyncUnproven, location,
        "cannot tell whether the kernel hangs or races: " + unproven.what,
        remedy);
    finding.severity = problem.isFromMlir || problem.isLaunchGiven()
                           ? Severity::Warning
                           : Severity::Remark;
    answer.findings.push_back(std::move(finding));
  }

  void listLaunches() {
    constexpr size_t kMostListed = 12;
    std::set<std::string> all;
    for (const Trial *trial : finished) {
      if (!trial->seen.faults.empty() &&
          trial->seen.faults.front().basis != Fault::Refill)
        continue;
      // A launch that was also run with all accesses is listed only in that
      // form, which may name more inputs.
      bool isFollowed =
          trial->depth == Depth::Barriers &&
          any_of(finished, [&](const Trial *other) {
            return other->depth == Depth::Accesses &&
                   other->launch.shape == trial->launch.shape &&
                   all_of(inputs.inventedIn(trial->outcome.used),
                          [&](unsigned input) {
                            return inputs.valueOf(input, trial->launch) ==
                                   inputs.valueOf(input, other->launch);
                          });
          });
      // A launch that does no work is not listed.
      bool isIdle = 2 * trial->outcome.coverage.reach <
                        finished.front()->outcome.coverage.reach &&
                    !reachesWork(*trial);
      if (isFollowed || isIdle || trial->unproven())
        continue;
      if (std::string text = describe(*trial);
          all.insert(text).second && all.size() <= kMostListed)
        report.launches.push_back(
            text + (trial->depth == Depth::Barriers ? " (barriers only)" : ""));
    }
    report.launchCount = all.size();
    if (report.verdict == SyncVerdict::Broken)
      report.launches = {report.witness->launch};
    if (report.verdict != SyncVerdict::Safe || !trials.assumptions.empty())
      return;
    auto restsOnNoInput = [&](Depth depth) {
      return none_of(finished, [&](const Trial *trial) {
        return trial->depth == depth &&
               any_of(seq(inputs.size()), [&](unsigned input) {
                 return inputs[input].taint &
                        (inputs[input].given ||
                                 inputs[input].kind == LaunchInput::Pointer ||
                                 (problem.grid &&
                                  inputs[input].kind == LaunchInput::Grid)
                             ? trial->outcome.used
                             : trial->decidingInputs());
               });
      });
    };
    answer.waitsAlikeInAllLaunches = restsOnNoInput(Depth::Barriers);
    report.anyLaunch =
        (trials.hangProof && trials.hangProof->passesAllChecks) ||
        (answer.waitsAlikeInAllLaunches && restsOnNoInput(Depth::Accesses) &&
         none_of(finished,
                 [](const Trial *trial) { return trial->seen.restsOnGuess; }));
  }

  void listConflicts() {
    MapVector<std::string, BankConflict, std::map<std::string, unsigned>> worst;
    bool hasFollowedAll = false;
    for (const Trial &trial : trials.all) {
      if (!counts(trial) || trial.depth != Depth::Accesses ||
          trial.origin != Origin::Typical)
        continue;
      if (!trial.finishes())
        return;
      hasFollowedAll |= trial.outcome.followedAllAccesses;
      for (const BankConflict &conflict :
           make_second_range(trial.seen.bankConflicts))
        if (BankConflict &entry = worst[conflict.location.str()];
            conflict.ways > entry.ways)
          entry = conflict;
    }
    if (!worst.empty() || hasFollowedAll)
      append_range(answer.bankConflicts.emplace(), make_second_range(worst));
  }

  void listAssumptions() {
    report.assumes = trials.assumptions;
    for (const Trial *trial : finished)
      for (const std::string &assumption : trial->seen.assumptions)
        if (!is_contained(report.assumes, assumption))
          report.assumes.push_back(assumption);
    if (report.anyLaunch || report.verdict == SyncVerdict::Broken ||
        finished.empty())
      return;
    listUnreusedRings();
    auto unreached = filter_to_vector(
        make_pointer_range(model.events), [&](const Event *event) {
          return event->is<event::MBarrierTest, event::BulkCopy,
                           event::NamedBarrier>() &&
                 !isReached(*event);
        });
    if (!unreached.empty())
      report.notChecked.push_back(
          formatv("{0} of the waits and copies, which no launch reached; the "
                  "first is at {1}",
                  unreached.size(),
                  source.framesOf(*unreached.front(), model).front().str()));
  }

  void listUnreusedRings() {
    constexpr size_t kMostNames = 4;
    std::map<uint32_t, unsigned> phases;
    for (const Trial *trial : finished)
      for (uint32_t barrier : trial->outcome.coverage.ringBarriers)
        phases[barrier] = std::max(phases[barrier],
                                   trial->outcome.coverage.phases.at(barrier));
    Names names(source, model, layout, finished.front()->launch.shape);
    SmallVector<std::string> unreused;
    for (auto [barrier, count] : phases)
      if (count < 2)
        unreused.push_back(names.ofMBarrier(barrier));
    if (unreused.size() > kMostNames) {
      unreused[kMostNames - 1] =
          utostr(unreused.size() - kMostNames + 1) + " more";
      unreused.resize(kMostNames);
    }
    if (!unreused.empty())
      report.notChecked.push_back("the second and later phases of " +
                                  join(unreused, ", ") +
                                  ", which no launch reached");
  }

  const KernelModel &model;
  const Layout &layout;
  const LaunchInputs &inputs;
  const SyncProblem &problem;
  const SourceNames &source;
  const Trials &trials;
  SyncAnswer answer;
  SyncReport &report;
  /// The trials that have finished. Those with all accesses come first.
  SmallVector<const Trial *> finished;
  std::map<Rule, std::set<std::set<std::string>>> reported;
};

} // namespace

SyncAnswer exec::reachVerdict(const KernelModel &model, const Layout &layout,
                              const LaunchInputs &inputs,
                              const Trials &trials) {
  return Reporter(model, layout, inputs, trials).run();
}

SyncAnswer exec::safeOnAnyLaunch() {
  SyncAnswer answer{{SyncVerdict::Safe, /*anyLaunch=*/true, {}, {}, {}, {}},
                    std::vector<BankConflict>()};
  answer.waitsAlikeInAllLaunches = true;
  return answer;
}
