//===- Judgement.cpp - How serious each fault of the trials is ------------===//

#include "Verdict/Judgement.h"

using namespace kopt;
using namespace kopt::exec;
using namespace llvm;

namespace {

class Judge {
public:
  Judge(const KernelModel &model, const LaunchInputs &inputs,
        const Trials &trials, const Fault &fault)
      : model(model), inputs(inputs), problem(inputs.problem), trials(trials),
        judgement{&fault} {}

  Judgement run() {
    const Fault &kind = *judgement.fault;
    for (const Trial &trial : trials.all)
      if (counts(trial) && trial.seen.shows(kind))
        judgement.faulty.push_back(&trial);
    auto proves = [&](const Trial *trial) {
      return any_of(trial->seen.faults, [&](const Fault &fault) {
        return fault.isLike(kind) && provesBroken(*trial, fault);
      });
    };
    if (auto proofs = filter_to_vector(judgement.faulty, proves);
        !proofs.empty()) {
      judgement.isBroken = true;
      judgement.faulty = proofs;
    }
    sortWitnesses();
    const Trial &witness = *judgement.faulty.front();
    judgement.fault = witness.seen.firstLike(kind);
    for (const Trial *trial : freeOf(*judgement.fault))
      if (any_of(judgement.faulty, [&](const Trial *faulty) {
            return reachesCodeOf(*trial, *faulty);
          }))
        judgement.clean.push_back(trial);
    judgement.severity = judgement.isBroken  ? Severity::Error
                         : deservesWarning() ? Severity::Warning
                                             : Severity::Remark;
    // If every launch that reaches the code has the fault, the other launches
    // show which inputs lead there.
    if (judgement.clean.empty() && !trials.isBlockInvented)
      judgement.clean = freeOf(*judgement.fault);
    return std::move(judgement);
  }

private:
  unsigned passesOf(const Trial &trial, const Event *event) const {
    return trial.outcome.coverage.passes[event - model.events.data()];
  }

  /// The launches that would have shown the fault, and do not.
  SmallVector<const Trial *> freeOf(const Fault &fault) const {
    bool needsAccesses =
        fault.rule != Rule::SyncDeadlock &&
        none_of(trials.all, [&](const Trial &trial) {
          return trial.depth == Depth::Barriers &&
                 any_of(trial.seen.faults, [&](const Fault &other) {
                   return other.isLike(fault) &&
                          other.actor.event == fault.actor.event;
                 });
        });
    SmallVector<const Trial *> free;
    for (const Trial &trial : trials.all)
      if (counts(trial) && trial.isFreeOf(fault) &&
          (!needsAccesses || trial.depth == Depth::Accesses))
        free.push_back(&trial);
    return free;
  }

  bool reaches(const Trial &trial, const Fault &fault) const {
    return passesOf(trial, fault.actor.event) &&
           (!fault.other || passesOf(trial, fault.other));
  }

  bool reachesCodeOf(const Trial &trial, const Trial &faulty) const {
    return any_of(faulty.seen.faults, [&](const Fault &fault) {
      return fault.isLike(*judgement.fault) && reaches(trial, fault);
    });
  }

  bool getsPast(const Trial &trial, const BlockedWait &wait) const {
    if (!wait.phase)
      return passesOf(trial, wait.event) >=
             std::min(wait.passes + 1, kPhasesToReuseStage);
    const auto &phases = trial.outcome.coverage.phases;
    auto found = phases.find(wait.phase->first);
    return found != phases.end() &&
           found->second >=
               std::min(wait.phase->second + 1, kPhasesToReuseStage);
  }

  bool hangsWhereNonePasses(const Trial &trial,
                            ArrayRef<const Trial *> others) const {
    return any_of(trial.outcome.waits, [&](const BlockedWait &wait) {
      return none_of(
          others, [&](const Trial *other) { return getsPast(*other, wait); });
    });
  }

  /// No search can try enough values for data, or for many inputs that may have
  /// to fit each other.
  bool mayNeedOtherValues(const Fault &fault) const {
    constexpr size_t kMostSearched = 2;
    auto numbers =
        filter_to_vector(inputs.inventedIn(fault.taint), [&](unsigned input) {
          return inputs[input].isNumber();
        });
    return numbers.size() > kMostSearched ||
           any_of(numbers,
                  [&](unsigned input) { return inputs[input].isInMemory; });
  }

  /// With many inputs, most invented launches are ones that no real program
  /// would use.
  bool hasManyInputs(const Trial &trial) const {
    constexpr size_t kMostSearched = 4;
    return size_t(count_if(inputs.inventedIn(trial.decidingInputs()),
                           [&](unsigned input) {
                             return inputs[input].kind == LaunchInput::Integer;
                           })) > kMostSearched;
  }

  /// Whether it is a fault that sizes which do not fit each other cause in any
  /// kernel.
  static bool mayComeFromSizes(const Fault &fault) {
    return fault.rule == Rule::SmemOutOfBounds ||
           fault.rule == Rule::SmemMisaligned ||
           (fault.rule == Rule::SmemRace && fault.actor.event->asAccess() &&
            fault.other->asAccess());
  }

  /// Whether a wrong block size can cause the fault. The real block may be none
  /// of those that were tried. With a wrong one, threads go out of bounds,
  /// store to one address, or are missing from a mask.
  static bool mayComeFromBlockSize(const Fault &fault) {
    const Event &event = *fault.actor.event;
    if (fault.rule == Rule::SmemRace)
      return event.is<event::MemoryStore>() &&
             fault.other->is<event::MemoryStore>();
    return mayComeFromSizes(fault) ||
           event.is<event::WarpSync, event::WarpExchange>();
  }

  bool provesBroken(const Trial &trial, const Fault &fault) const {
    if (fault.basis == Fault::InferredSize ||
        (fault.basis == Fault::Refill && !problem.isFromMlir) ||
        trials.isBlockInvented || trial.origin > Origin::Smallest)
      return false;
    // The kernel may be meant for a block below its launch bound, even one that
    // seems a poor fit.
    if (fault.rule == Rule::SmemOutOfBounds &&
        any_of(trials.all, [&](const Trial &other) {
          return other.launch.shape.block != trial.launch.shape.block &&
                 other.depth == Depth::Accesses && other.isFreeOf(fault) &&
                 reaches(other, fault);
        }))
      return false;
    if (inputs.inventedIn(trial.decidingInputs()).empty())
      return true;
    if (mayNeedOtherValues(fault) ||
        (hasManyInputs(trial) &&
         (!problem.isFromMlir || mayComeFromSizes(fault))) ||
        (fault.rule == Rule::SyncDeadlock && trials.isSearchCutShort))
      return false;
    SmallVector<const Trial *> free = freeOf(fault);
    // A size that is too large also leads into code that small ones do not
    // reach.
    if (fault.rule == Rule::SmemOutOfBounds &&
        !inputs.inventedIn(fault.taint).empty())
      return none_of(free, std::mem_fn(&Trial::isFaultless));
    if (fault.rule != Rule::SyncDeadlock)
      return none_of(
          free, [&](const Trial *other) { return reaches(*other, fault); });
    return hangsWhereNonePasses(trial, free);
  }

  /// The author of PTX cannot be asked to state preconditions, and most
  /// launches that fail break an unstated one. So only a launch that looks real
  /// gets a warning.
  bool deservesWarning() const {
    const Fault &fault = *judgement.fault;
    if (problem.isFromMlir || fault.basis == Fault::Refill)
      return true;
    if (any_of(judgement.clean, std::mem_fn(&Trial::isAlternative)) ||
        mayNeedOtherValues(fault))
      return false;
    if (trials.isBlockInvented && mayComeFromBlockSize(fault))
      return false;
    if (mayComeFromSizes(fault) &&
        all_of(judgement.faulty,
               [&](const Trial *trial) { return hasManyInputs(*trial); }))
      return false;
    if (none_of(trials.all, [](const Trial &trial) {
          return counts(trial) && trial.isFaultless();
        }))
      return true;
    return any_of(judgement.faulty, [&](const Trial *trial) {
      if (trial->origin != Origin::Smallest)
        return trial->origin != Origin::Edge;
      return judgement.clean.empty() ||
             (fault.rule == Rule::SyncDeadlock &&
              hangsWhereNonePasses(*trial, judgement.clean));
    });
  }

  /// A small launch is the easiest to read. But a hang is better explained once
  /// its barrier has been used, since kopt then knows who signals the barrier.
  void sortWitnesses() {
    auto rankOf = [&](const Trial *trial) {
      const std::optional<Hang> &hang = trial->seen.hang;
      bool isTerse = judgement.fault->rule == Rule::SyncDeadlock &&
                     hang->warps.front().signallers.empty();
      bool isUnlikely = !problem.isFromMlir && trial->origin == Origin::Edge;
      return std::tuple(isUnlikely, isTerse, trial->outcome.coverage.branches,
                        trial->depth != Depth::Accesses);
    };
    stable_sort(judgement.faulty, [&](const Trial *a, const Trial *b) {
      return rankOf(a) < rankOf(b);
    });
  }

  const KernelModel &model;
  const LaunchInputs &inputs;
  const SyncProblem &problem;
  const Trials &trials;
  Judgement judgement;
};

} // namespace

std::vector<Judgement> exec::judgeFaults(const KernelModel &model,
                                         const LaunchInputs &inputs,
                                         const Trials &trials) {
  std::vector<Judgement> all;
  for (const Trial &trial : trials.all)
    for (const Fault &fault :
         counts(trial) ? ArrayRef(trial.seen.faults) : ArrayRef<Fault>())
      if (none_of(all, [&](const Judgement &known) {
            return known.fault->isLike(fault);
          }))
        all.push_back(Judge(model, inputs, trials, fault).run());
  // A deadlock comes last in a run, and first in the report.
  stable_sort(all, [](const Judgement &a, const Judgement &b) {
    return std::pair(a.severity, a.fault->rule != Rule::SyncDeadlock) <
           std::pair(b.severity, b.fault->rule != Rule::SyncDeadlock);
  });
  return all;
}
