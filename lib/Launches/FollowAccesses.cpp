//===- FollowAccesses.cpp - Running a launch with all its accesses --------===//

#include "Launches/FollowAccesses.h"
#include "Launches/EdgeValues.h"

using namespace kopt;
using namespace kopt::exec;
using namespace llvm;

namespace {

/// Values for parameters, and for the elements of buffers.
struct Guess {
  uint64_t parameter, firstElement, step;
};

} // namespace

static Launch withGuess(const LaunchInputs &inputs, Launch launch, Taint some,
                        Guess guess) {
  launch.known |= some;
  for (unsigned index : inputs.inventedIn(some)) {
    const LaunchInput &input = inputs[index];
    uint64_t value = input.kind == LaunchInput::Step ? guess.step
                     : input.isInMemory              ? guess.firstElement
                                                     : guess.parameter;
    if (input.isNumber())
      launch.values[index] = fits(input, value) ? value : 1;
  }
  return launch;
}

static bool hasBadAddress(const Trial &trial) {
  return any_of(trial.seen.faults, [](const Fault &fault) {
    return fault.rule == Rule::SmemOutOfBounds ||
           fault.rule == Rule::SmemMisaligned;
  });
}

/// The unknown inputs that keep the trial from checking all that it could.
static Taint missingInputsOf(const LaunchInputs &inputs, const Trial &trial) {
  Taint wanted = (trial.unproven() ? trial.outcome.used : 0) |
                 trial.seen.wantedInputs,
        missing = 0;
  for (unsigned input = 0; input < inputs.size(); ++input)
    if (!inputs[input].given && inputs[input].kind != LaunchInput::Pointer)
      missing |= inputs[input].taint & wanted;
  return missing & ~trial.launch.known;
}

Trial &exec::followAccesses(Runner &runner, const Trial &ofBarriers,
                            Origin origin, std::optional<uint64_t> mostWork) {
  constexpr Guess kGuesses[] = {
      {256, 0, 1}, {256, 0, 0}, {32, 0, 1}, {1, 0, 1}, {1, 1, 0}};
  constexpr uint64_t kGrowth = 8, kLeastWork = 500'000;
  Launch launch = ofBarriers.launch;
  launch.known = ofBarriers.outcome.used;
  Trial &open = runner.run(launch, Depth::Accesses, origin, mostWork);
  Taint guessed = missingInputsOf(runner.inputs, open);
  if (!guessed || any_of(open.seen.faults, [](const Fault &fault) {
        return fault.basis != Fault::Refill;
      }))
    return open;
  Trial *faulty = nullptr;
  // A guess that makes the run far longer is no likely launch.
  mostWork = mostWork.value_or(kGrowth * open.outcome.work + kLeastWork);
  for (Guess guess : kGuesses) {
    Trial *trial = nullptr;
    // A value for one input can make the run need another input.
    for (Taint more = guessed; more;
         guessed |= more = missingInputsOf(runner.inputs, *trial)) {
      if (trial)
        trial->isDiscarded = true;
      trial = &runner.run(withGuess(runner.inputs, launch, guessed, guess),
                          Depth::Accesses, Origin::Edge, mostWork);
    }
    if (trial->outcome.end != ofBarriers.outcome.end &&
        trial->seen.faults.empty())
      continue;
    // If no input leaves the trial unproven, no other guess can prove it.
    if (trial->unproven() && !trial->unproven()->taint &&
        trial->seen.faults.empty())
      break;
    if (hasBadAddress(*trial) || trial->outcome.end != ofBarriers.outcome.end) {
      faulty = trial;
    } else if (!trial->unproven() || !trial->seen.faults.empty()) {
      open.isDiscarded = true;
      trial->origin = std::min(trial->origin, origin);
      return *trial;
    }
  }
  if (!faulty)
    return open;
  open.isDiscarded = true;
  faulty->origin = std::min(faulty->origin, origin);
  return *faulty;
}

void exec::tryAlternatives(Runner &runner, const Trial &trial,
                           Taint ofBarriers) {
  constexpr Guess kGuesses[] = {
      {64, 0, 1}, {256, 0, 0}, {1024, 1, 1}, {1, 0, 1}};
  constexpr size_t kMostFaults = 4;
  Taint guessed = trial.launch.known & ~ofBarriers;
  for (const Fault &fault :
       ArrayRef(trial.seen.faults).take_front(kMostFaults)) {
    Taint suspects = fault.taint | guessed;
    if (fault.basis == Fault::Refill ||
        none_of(runner.inputs.inventedIn(suspects), [&](unsigned input) {
          return runner.inputs[input].isNumber();
        }))
      continue;
    // Values of 1 leave most threads idle, so they say nothing about a race.
    for (Guess guess :
         ArrayRef(kGuesses).drop_back(!fault.taint || fault.other)) {
      Launch launch = withGuess(runner.inputs, trial.launch, suspects, guess);
      if (Trial &other = runner.run(launch, Depth::Accesses, Origin::Edge,
                                    4 * trial.outcome.work + 100'000);
          other.isFreeOf(fault)) {
        other.isAlternative = true;
        break;
      }
    }
  }
}
