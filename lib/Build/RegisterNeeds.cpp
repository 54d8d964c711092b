//===- RegisterNeeds.cpp - Finding which setmaxnreg count is too low ------===//
//
// ptxas does not say which count is too low, or it blames the register count at
// entry. So every count below the one at entry is raised to it. The counts are
// then restored one at a time, to see which ones make ptxas fail.
//
//===----------------------------------------------------------------------===//

#include "Build/RegisterNeeds.h"

#include "Ptx/PtxModel.h"
#include "Verify/KernelProofs.h"
#include "Verify/VerifyKernel.h"

using namespace kopt;
using namespace llvm;

static bool lacksRegisters(const Assembly &assembly) {
  return any_of(
      parsePtxasLog(assembly.log).messages, [](const PtxasMessage &message) {
        return message.known &&
               is_contained({NoteKind::CountTooLow, NoteKind::AllocationFailed,
                             NoteKind::InstructionTooWide},
                            message.known->kind);
      });
}

namespace {

struct Suspect {
  const PtxInstruction *original, *copy;
  RegisterChange change;
  unsigned entryCount;
};

} // namespace

static std::vector<Suspect> findSuspects(const PtxModule &copy,
                                         const Evidence &evidence) {
  std::vector<Suspect> suspects;
  for (auto [kernel, kernelCopy] :
       zip_equal(evidence.ptx->functions, copy.functions)) {
    if (!kernel.isKernel)
      continue;
    unsigned entryCount =
        checkPtxPool(*buildModel(*evidence.ptx, kernel), kernel, evidence)
            .entryCount;
    for (auto [op, other] : zip_equal(evidence.ptx->registerChangesOf(kernel),
                                      copy.registerChangesOf(kernelCopy)))
      if (std::optional<RegisterChange> change = op->asRegisterChange();
          change && change->count < entryCount)
        suspects.push_back({op, other, *change, entryCount});
  }
  return suspects;
}

Expected<LeastCounts> kopt::measureRegisterNeeds(const Assembly &outcome,
                                                 const Assembler &ptxas,
                                                 const Evidence &evidence) {
  constexpr unsigned kMostRuns = 24;
  if (!lacksRegisters(outcome))
    return LeastCounts();
  auto copy = PtxModule::parse(evidence.ptx->text(), evidence.file);
  if (!copy)
    return copy.takeError();
  std::vector<Suspect> suspects = findSuspects(**copy, evidence);
  unsigned runs = 0;
  Error failure = Error::success();
  auto set = [&](const Suspect &suspect, unsigned count) {
    (*copy)->setRegisterChange(*suspect.copy,
                               {suspect.change.direction, count});
  };
  auto suffices = [&](const Suspect &suspect, unsigned count) {
    ++runs;
    set(suspect, count);
    Assembly trial;
    if (!failure)
      failure = ptxas
                    .assemble((*copy)->text(), *evidence.arch,
                              evidence.ptxasArguments)
                    .moveInto(trial);
    return !trial.cubin.empty() && !lacksRegisters(trial);
  };
  for (const Suspect &suspect : suspects)
    set(suspect, suspect.entryCount);
  bool isCurable = !suspects.empty() &&
                   suffices(suspects.front(), suspects.front().entryCount);
  LeastCounts leastCounts;
  for (const Suspect &suspect : suspects) {
    if (!isCurable || runs >= kMostRuns)
      break;
    if (suffices(suspect, suspect.change.count))
      continue;
    auto steps = seq(suspect.change.count / kRegisterGranule + 1,
                     suspect.entryCount / kRegisterGranule);
    unsigned least =
        kRegisterGranule * *partition_point(steps, [&](unsigned step) {
          return !suffices(suspect, step * kRegisterGranule);
        });
    set(suspect, least);
    leastCounts[suspect.original] = least;
  }
  if (failure)
    return failure;
  return leastCounts;
}
