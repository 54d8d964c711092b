//===- Sync.cpp - Can a kernel deadlock, or race in shared memory? --------===//

#include "Proofs/Sync/Sync.h"

#include "Proofs/Sync/Examine.h"
#include "Report/Names.h"

#include "llvm/IR/InstIterator.h"
#include "llvm/Support/FormatVariadic.h"

using namespace kopt;
using namespace kopt::interpreter;
using namespace llvm;

static bool hasMeaning(const KernelModel &model,
                       std::initializer_list<Meaning::Kind> kinds) {
  return any_of(model.meanings, [&](const Meaning &meaning) {
    return is_contained(kinds, meaning.kind);
  });
}

/// Whether its threads have no barrier and no shared memory.
static bool isSolitary(const KernelModel &model) {
  return !hasMeaning(model,
                     {Meaning::SharedVariable, Meaning::SharedToGeneric}) &&
         all_of(model.events, [](const Event &event) {
           return isAccess(event)
                      ? event.has(Trait::Generic)
                      : is_contained({Event::GlobalWrite, Event::GlobalAcquire,
                                      Event::Wait, Event::SystemCall,
                                      Event::Trap, Event::WarpSync,
                                      Event::RegisterChange},
                                     event.kind);
         });
}

static bool readsBlockWidth(const KernelModel &model) {
  return any_of(instructions(model.function()),
                [](const Instruction &instruction) {
                  return Marker::is(&instruction, Marker::BlockSize) &&
                         Marker::of(&instruction)->detail == 0;
                });
}

static bool usesCluster(const KernelModel &model) {
  return hasMeaning(model, {Meaning::ClusterRank, Meaning::ClusterVolume,
                            Meaning::BlockInCluster, Meaning::ClusterSize}) ||
         any_of(model.events, [](const Event &event) {
           // A copy into the block's own memory can be spelled
           // `shared::cluster` too.
           return event.kind == Event::ClusterArrive ||
                  event.has(Trait::Multicast) || event.has(Trait::Pair) ||
                  (event.has(Trait::Cluster) &&
                   event.kind != Event::AsyncCopy && !event.queue);
         });
}

/// The smallest first.
static std::vector<Dim3> shapesToTry(const KernelModel &model,
                                     const SyncProblem &problem) {
  if (problem.cluster)
    return {*problem.cluster};
  bool hasPairs = any_of(
      model.events, [](const Event &event) { return event.has(Trait::Pair); });
  Dim3 grid = problem.grid.value_or(
      Dim3{kMaxBlocksPerCluster, kMaxBlocksPerCluster, 1});
  std::vector<Dim3> shapes;
  for (unsigned size = 1; size <= kMaxBlocksPerCluster; size *= 2)
    for (unsigned x = size; x > unsigned(hasPairs); x /= 2)
      if (grid[0] % x == 0 && grid[1] % (size / x) == 0)
        shapes.push_back({x, size / x, 1});
  return shapes;
}

static SyncAnswer unknown(const Twine &reason) {
  SyncAnswer answer;
  answer.report.reason = reason.str();
  return answer;
}

static void addAssumptions(SyncReport &report, const Setting &setting,
                           const Paths &paths) {
  const SyncProblem &problem = setting.problem;
  std::vector<std::string> &assumes = report.assumes;
  if (problem.bounds.blockAssumed)
    assumes.push_back(formatv(
        "a block has the {0} threads that its bound allows, all along x",
        volume(setting.block)));
  if (!problem.cluster && (setting.blocks() > 1 || usesCluster(setting.model)))
    assumes.push_back("a cluster has " + joinNumbers(setting.cluster, " x ") +
                      " blocks");
  if (!problem.dynamicSmemBytes &&
      any_of(setting.layout.variables,
             std::mem_fn(&Layout::Variable::isDynamic)))
    assumes.emplace_back(
        "the launch gives as much dynamic shared memory as the kernel uses");
  if (!paths.spins.empty())
    assumes.emplace_back("each loop that waits on global memory ends");
  report.anyLaunch &= assumes.empty();
}

SyncAnswer kopt::checkSync(const KernelModel &model,
                           const SyncProblem &problem) {
  if (isSolitary(model))
    return {{SyncVerdict::Safe, /*anyLaunch=*/true, {}, {}, {}, {}},
            std::vector<BankConflict>()};
  if (!problem.bounds.block)
    return unknown("the kernel does not state its block; pass --block");
  // A kernel that reads its block's width may well run with any shape.
  bool guessesShape = problem.bounds.blockAssumed && model.readsBlockShape();
  SyncAnswer shapeless = unknown("the kernel bounds its block, and does not "
                                 "state its shape; pass --block");
  if (guessesShape && !readsBlockWidth(model))
    return shapeless;
  if (problem.cluster && volume(*problem.cluster) > kMaxBlocksPerCluster)
    return unknown("no GPU can run so large a cluster");
  Paths paths(model);
  if (paths.alwaysTraps)
    return unknown("the kernel always traps");
  ValueFacts facts(model, paths);
  Layout layout(model, problem);
  Words words(model, facts, problem);
  Setting setting{model, problem, facts, layout, words, *problem.bounds.block,
                  {}};
  if (problem.bounds.blockAssumed)
    setting.block = {unsigned(volume(setting.block)), 1, 1};
  for (EventSite spin : paths.spins)
    if (isAccess(*spin.event) && facts.reachesShared(spin))
      return unknown(
          "at " + framesOf(*spin.event, setting).front().str() +
          ", a loop waits on a flag in shared memory, and not on a barrier");

  // A fault in an invented cluster counts only if the shapes near it have one
  // too.
  Programs programs(model, paths, facts);
  std::optional<SyncAnswer> broken;
  uint64_t brokenSize = 0;
  for (Dim3 shape : shapesToTry(model, problem)) {
    if (broken && (!usesCluster(model) || volume(shape) > 2 * brokenSize))
      break;
    setting.cluster = shape;
    std::optional<SyncAnswer> answer = examine(setting, programs);
    if (!answer)
      continue;
    SyncVerdict verdict = answer->report.verdict;
    if (verdict != SyncVerdict::Unknown)
      addAssumptions(answer->report, setting, paths);
    if (verdict == SyncVerdict::Safe ||
        (verdict == SyncVerdict::Unknown &&
         (!broken || volume(shape) == brokenSize)))
      return std::move(*answer);
    if (!broken) {
      broken = std::move(answer);
      brokenSize = volume(shape);
    }
  }
  if (broken && guessesShape)
    return shapeless;
  return broken ? std::move(*broken)
                : unknown("no cluster that kopt tried has all the blocks that "
                          "the kernel reaches; pass --cluster");
}
