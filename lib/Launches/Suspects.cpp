//===- Suspects.cpp - The proof against hangs, and its suspect launches ---===//

#include "Launches/Suspects.h"

#include "Launches/FollowAccesses.h"

using namespace kopt;
using namespace kopt::exec;
using namespace llvm;

static std::optional<unsigned> inputFor(const Runner &runner,
                                        const SuspectValue &suspect) {
  auto [kind, detail] = suspect.input;
  if (kind == TermInput::ClusterIndex)
    return LaunchInputs::indexInput(detail);
  if (kind == TermInput::ClusterCount)
    return LaunchInputs::gridInput(detail);
  if (kind == TermInput::Other)
    return std::nullopt;
  const KernelParameter &parameter = runner.model.parameters[detail];
  return runner.inputs.find(parameter.position, parameter.offset,
                            suspect.isInMemory);
}

static bool hasHang(const Trials &trials) {
  return any_of(trials.all, [](const Trial &trial) {
    return !trial.isDiscarded &&
           any_of(trial.seen.faults, [](const Fault &fault) {
             return fault.rule == Rule::SyncDeadlock ||
                    fault.rule == Rule::BarrierMisuse;
           });
  });
}

static bool trySuspects(Runner &runner, const HangProof &proof,
                        const Trial &base) {
  Budget budget(runner, runner.problem.isFromMlir ? 12'000'000 : 500'000);
  for (const SuspectLaunch &suspect : proof.suspects) {
    if (!budget || hasHang(runner.trials))
      break;
    Launch launch = base.launch;
    for (const SuspectValue &next : suspect)
      if (std::optional<unsigned> input = inputFor(runner, next);
          input && runner.inputs.isInvented(*input))
        launch.values[*input] =
            next.value &
            maskTrailingOnes<uint64_t>(8 * runner.inputs[*input].bytes);
    const Trial &trial =
        runner.run(launch, Depth::Barriers, Origin::Edge, budget.left() / 2);
    // Only a run with all accesses tracks the order of the warps.
    if (trial.isFaultless() && !proof.isStuck)
      followAccesses(runner, trial, Origin::Edge, budget.left());
  }
  return hasHang(runner.trials);
}

static HangProof prove(Runner &runner, const ClusterShape &shape,
                       bool wantsAllChecks,
                       function_ref<bool(const HangProof &)> isRefuted) {
  // MLIR gets more work, as its proof runs while ptxas does.
  uint64_t mostWork = runner.problem.isFromMlir ? 40'000'000 : 1'000'000;
  Setup setup{runner.model, runner.facts, runner.layout, shape,
              /*entryCount=*/std::nullopt};
  Launch launch{shape};
  std::unique_ptr<LaunchValues> values = runner.inputs.valuesOf(launch);
  return proveHangFree(
      {setup, runner.paths, runner.problem.source,
       [&](uint64_t address) { return values->mapAt(address); }, mostWork,
       wantsAllChecks},
      isRefuted);
}

HangProof exec::proveOrRefute(Runner &runner, const Trial &base,
                              bool wantsAllChecks) {
  return prove(
      runner, base.launch.shape, wantsAllChecks,
      [&](const HangProof &proof) { return trySuspects(runner, proof, base); });
}

HangProof exec::proveForShape(Runner &runner, const ClusterShape &shape) {
  return prove(runner, shape, /*wantsAllChecks=*/false,
               [](const HangProof &) { return false; });
}

HangProof exec::proveLoopsEnd(Runner &runner) {
  Setup setup{runner.model, runner.facts, runner.layout, {}, std::nullopt};
  return proveLoopsEnd({setup, runner.paths, runner.problem.source, nullptr});
}
