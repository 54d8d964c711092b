//===- Gates.cpp - Failing a required check that lacks evidence -----------===//

#include "Verify/Gates.h"

#include "Report/Catalogue.h"
#include "Report/Names.h"

#include "llvm/Support/FormatVariadic.h"

#include <set>

using namespace kopt;
using namespace llvm;

static constexpr StringLiteral kBringPtx =
    "check the PTX, or keep it beside the cubin or in the same fatbin";

static bool hasPtx(const KernelReport &kernel) {
  return kernel.sync.has_value();
}
/// Whether the synchronisation check was skipped, because a launch will follow.
static bool isLeftForLaunch(const KernelReport &kernel) {
  return hasPtx(kernel) && kernel.sync->verdict == SyncVerdict::Unknown &&
         kernel.sync->reason.empty();
}
static bool hasMachineCode(const KernelReport &kernel) {
  return kernel.setmaxnreg.sass.has_value();
}
static bool isFromLog(const KernelReport &kernel) {
  return !hasPtx(kernel) && !hasMachineCode(kernel);
}

void UnevaluatedGates::add(StringRef gate, const KernelReport &kernel,
                           std::string why, std::string fix) {
  ++unevaluated
        .try_emplace({gate.str(), kernel.file, std::move(why)},
                     Group{&kernel, std::move(fix)})
        .first->second.kernels;
}

void UnevaluatedGates::addMeasurement(StringRef gate,
                                      const KernelReport &kernel,
                                      StringRef measurement) {
  if (isFromLog(kernel))
    add(gate, kernel, ("the log does not show its " + measurement).str(),
        "check the objects, or the whole log of a build with Ninja or `make "
        "--output-sync`");
  else if (!hasMachineCode(kernel))
    add(gate, kernel,
        ("it has only PTX, which does not show its " + measurement).str(),
        "build machine code for " + kernel.arch + ", or check the PTX file");
  else
    add(gate, kernel,
        ("the machine code does not show its " + measurement).str(),
        hasPtx(kernel) ? "check the PTX file by itself, or the build log"
                       : "check the PTX or the build log");
}

std::vector<Finding> UnevaluatedGates::findings() const {
  std::vector<Finding> findings;
  for (const auto &[key, group] : unevaluated) {
    const auto &[gate, file, why] = key;
    findings.push_back(makeFinding(
        Rule::GateUnevaluated, locationOfKernel(*group.first),
        formatv("{0} cannot be evaluated for '{1}'{2}: {3}", gate,
                readableName(group.first->name),
                group.kernels > 1
                    ? " and " + counted(group.kernels - 1, "other kernel")
                    : "",
                why),
        group.fix));
    findings.back().kernel = group.first->name;
  }
  return findings;
}

void kopt::addOptionalFindings(Report &report, ArrayRef<std::string> warn,
                               ArrayRef<std::string> deny) {
  // An input's own `kopt.deny` may have asked for some already, and the proof
  // against hangs gives its own remark where it can name what stopped it.
  std::set<std::pair<std::string, std::string>> present;
  for (const Finding &finding : report.diagnostics)
    if (finding.severity == Severity::Error ||
        finding.id == idOf(Rule::HangUnproven))
      present.emplace(finding.id, finding.kernel);
  for (Finding &finding : report.diagnostics)
    if (finding.severity == Severity::Remark && is_contained(warn, finding.id))
      finding.severity = Severity::Warning;
  for (const KernelReport &kernel : report.kernels) {
    auto isWanted = [&](Rule rule) {
      return (is_contained(warn, idOf(rule)) ||
              is_contained(deny, idOf(rule))) &&
             !present.count({idOf(rule).str(), kernel.name});
    };
    size_t first = report.diagnostics.size();
    // With PTX, the check and the proof have already said why they failed.
    if (isWanted(Rule::SyncUnproven) && !hasPtx(kernel))
      report.diagnostics.push_back(
          makeFinding(Rule::SyncUnproven, locationOfKernel(kernel),
                      "cannot tell whether '" + readableName(kernel.name) +
                          "' hangs or races: there is no PTX for it",
                      kBringPtx));
    if (isWanted(Rule::HangUnproven) && !isLeftForLaunch(kernel) &&
        !(hasPtx(kernel) && kernel.sync->hangFree)) {
      report.diagnostics.push_back(makeFinding(
          Rule::HangUnproven, locationOfKernel(kernel),
          "cannot prove that no launch of '" + readableName(kernel.name) +
              "' hangs" + (hasPtx(kernel) ? "" : ": there is no PTX for it"),
          hasPtx(kernel)
              ? StringRef(
                    "see `kopt explain hang-unproven` for what the proof needs")
              : StringRef(kBringPtx)));
      report.diagnostics.back().severity = Severity::Warning;
    }
    if (isWanted(Rule::RegisterPoolUnproven) && !hasPtx(kernel) &&
        kernel.setmaxnreg.pool == PoolVerdict::Unknown)
      report.diagnostics.push_back(makeFinding(
          Rule::RegisterPoolUnproven, locationOfKernel(kernel),
          "cannot prove that the register split of '" +
              readableName(kernel.name) +
              "' does not hang: only its PTX tells which warps run which op",
          kBringPtx));
    if (isWanted(Rule::BankConflict) && kernel.bankConflicts)
      for (const BankConflict &conflict : *kernel.bankConflicts)
        report.diagnostics.push_back(
            makeFinding(Rule::BankConflict, conflict.location,
                        formatv("this access has a {0}-way bank conflict, so "
                                "it takes {0} passes where one could do",
                                conflict.ways),
                        conflict.fix));
    for (Finding &finding : drop_begin(report.diagnostics, first))
      finding.kernel = kernel.name;
  }
}

namespace {
/// What kopt must know of a kernel to make a finding.
enum class Need {
  Nothing,
  Setmaxnreg,
  Pool,
  Wgmma,
  Spills,
  Ptx,
  Sync,
  Launch,
  Banks,
  Tmem,
  Smem,
  Gpu
};
} // namespace

static Need needOf(StringRef id) {
  switch (Rule(findRule(id) - allRules().begin())) {
  case Rule::SetmaxnregDropped:
    return Need::Setmaxnreg;
  case Rule::RegisterPoolUnproven:
  case Rule::RegisterPoolExceeded:
  case Rule::RegisterDirection:
  case Rule::RegistersTooFewForCall:
  case Rule::RegisterSplitUseless:
  case Rule::WarpgroupDivergence:
  case Rule::WarpgroupPartial:
  case Rule::WarpgroupSyncMissing:
    return Need::Pool;
  case Rule::SetmaxnregSuspectedDrop:
  case Rule::WgmmaSerialized:
    return Need::Wgmma;
  case Rule::RegisterSpill:
    return Need::Spills;
  case Rule::SyncDeadlock:
  case Rule::SmemRace:
  case Rule::BarrierMisuse:
  case Rule::ProxyFenceMissing:
  case Rule::ClusterEarlyExit:
  case Rule::SmemOutOfBounds:
  case Rule::SmemMisaligned:
  case Rule::InstructionMisuse:
  case Rule::AsyncRegisterUse:
    return Need::Sync;
  case Rule::GlobalOutOfBounds:
  case Rule::GlobalMisaligned:
  case Rule::IndexOverflow:
  case Rule::GlobalRace:
  case Rule::UninitialisedRead:
  case Rule::DependencyWaitMissing:
  case Rule::LocalOutOfBounds:
    return Need::Launch;
  case Rule::LoadMovedAboveWait:
  case Rule::PtxasMiscompile:
    return Need::Ptx;
  case Rule::BankConflict:
    return Need::Banks;
  case Rule::TmemCapacity:
  case Rule::TmemLeak:
  case Rule::TmemMisuse:
  case Rule::TmemPermitHeld:
    return Need::Tmem;
  case Rule::SmemCapacity:
    return Need::Smem;
  case Rule::ClusterWaves:
    return Need::Gpu;
  default:
    return Need::Nothing;
  }
}

static bool lacks(const KernelReport &kernel, StringRef id) {
  const SetmaxnregReport &setmaxnreg = kernel.setmaxnreg;
  // ptxas logs each setmaxnreg that it removes and each wgmma that it
  // serialises, so a log without such a note is evidence too.
  switch (needOf(id)) {
  case Need::Nothing:
    return false;
  case Need::Setmaxnreg:
    return setmaxnreg.status == SetmaxnregStatus::Unknown && !isFromLog(kernel);
  case Need::Wgmma:
    return kernel.wgmma == WgmmaStatus::Unknown && !isFromLog(kernel) &&
           (id == idOf(Rule::WgmmaSerialized) || !hasMachineCode(kernel));
  case Need::Pool:
    return (isFromLog(kernel) &&
            Arch::parse(kernel.arch).value_or(Arch{90, 'a'}).hasSetmaxnreg()) ||
           (setmaxnreg.pool == PoolVerdict::Unknown &&
            id != idOf(Rule::RegisterPoolUnproven));
  case Need::Spills:
    return !kernel.spillStoreBytes && !kernel.spillInstructions;
  case Need::Sync:
    return !hasPtx(kernel) || !kernel.sync->reason.empty();
  case Need::Ptx:
    return !hasPtx(kernel);
  case Need::Launch:
    return !hasPtx(kernel) || !kernel.sync->reason.empty() ||
           (!kernel.sync->blocksChecked && !isLeftForLaunch(kernel));
  case Need::Banks:
    return !kernel.bankConflicts;
  case Need::Tmem:
    return !kernel.tmemColumns;
  case Need::Smem:
    return !kernel.staticSmemBytes || !kernel.dynamicSmemBytes;
  case Need::Gpu:
    return kernel.cluster && volume(*kernel.cluster) > 1;
  }
  llvm_unreachable("every need has a case");
}

static void addUnevaluatedGate(UnevaluatedGates &unevaluated,
                               const KernelReport &kernel, StringRef id) {
  std::string gate = ("--deny " + id).str();
  Need need = needOf(id);
  if (need == Need::Gpu)
    unevaluated.add(
        gate, kernel, "only a launch on a GPU can tell",
        "in Python, make that KoptWarning an error with the warnings filter");
  else if (need == Need::Spills)
    unevaluated.addMeasurement(gate, kernel, "spills");
  else if (need == Need::Wgmma && hasMachineCode(kernel))
    unevaluated.add(
        gate, kernel,
        "the machine code does not show whether its wgmma are serialized",
        "check the PTX file by itself, or the build log");
  else if (!hasPtx(kernel))
    unevaluated.add(gate, kernel, "there is no PTX for it", kBringPtx.str());
  else if (need == Need::Wgmma || need == Need::Setmaxnreg)
    unevaluated.addMeasurement(
        gate, kernel, need == Need::Wgmma ? "waits" : "removed setmaxnreg");
  else if (need == Need::Launch && kernel.sync->reason.empty())
    unevaluated.add(gate, kernel,
                    "global memory is checked only in a launch that you give",
                    "pass --grid, and the size of each array with --arg");
  else if (need == Need::Pool)
    unevaluated.add(gate, kernel, "its register split has no proof", "");
  else if (need == Need::Smem)
    unevaluated.add(gate, kernel, "its shared bytes are unknown",
                    kernel.dynamicSmemBytes ? "" : "pass --dynamic-smem");
  else
    unevaluated.add(gate, kernel,
                    kernel.sync->reason.empty()
                        ? "not every access was followed"
                        : kernel.sync->reason,
                    "");
}

void kopt::requireEvidence(Report &report, ArrayRef<std::string> deny) {
  UnevaluatedGates unevaluated;
  for (StringRef id : std::set<StringRef>(deny.begin(), deny.end()))
    for (const KernelReport &kernel : report.kernels)
      if (findRule(id) && lacks(kernel, id))
        addUnevaluatedGate(unevaluated, kernel, id);
  append_range(report.diagnostics, unevaluated.findings());
}

StringRef kopt::firstGateOnResourceUsage(const Options &options) {
  return options.maxRegisters                 ? "--max-registers"
         : options.maxLocalBytes              ? "--max-local-bytes"
         : options.maxSpillBytes              ? "--max-spill-bytes"
         : !options.baseline.empty()          ? "--baseline"
         : !options.requireSetmaxnreg.empty() ? "--require-setmaxnreg"
                                              : "";
}

void kopt::requireAllCodeSeen(Report &report, const Options &options) {
  std::string gate = firstGateOnResourceUsage(options).str();
  for (StringRef id : options.deny)
    if (gate.empty() && findRule(id) && needOf(id) != Need::Nothing)
      gate = ("--deny " + id).str();
  auto isUnseen = [](const Finding &finding) {
    return finding.kernel.empty() && finding.severity != Severity::Remark &&
           (finding.id == idOf(Rule::CodeSkipped) ||
            finding.id == idOf(Rule::SetmaxnregUnverified));
  };
  auto unseen = find_if(report.diagnostics, isUnseen);
  if (!gate.empty() && unseen != report.diagnostics.end())
    report.diagnostics.push_back(makeFinding(
        Rule::GateUnevaluated, unseen->location,
        gate + " cannot be evaluated: " + unseen->message, unseen->fix));
}
