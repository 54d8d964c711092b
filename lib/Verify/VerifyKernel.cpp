//===- VerifyKernel.cpp - Resource usage and findings of one kernel -------===//

#include "Verify/VerifyKernel.h"

#include "Hardware/TensorMemory.h"
#include "Report/ClusterSize.h"
#include "Report/Names.h"
#include "Verify/Causes.h"
#include "Verify/CubinAlone.h"
#include "Verify/KernelProofs.h"
#include "Verify/Miscompiles.h"
#include "Verify/MovedLoads.h"
#include "Verify/PtxFacts.h"
#include "Verify/Spills.h"
#include "Verify/VerifyTmem.h"

#include "llvm/Support/FormatVariadic.h"

using namespace kopt;
using namespace llvm;

/// The blocks that fit an SM. If the block size is unknown, the most for any
/// size.
static unsigned blocksThatFit(const KernelReport &report, Arch arch,
                              uint64_t smemBytes, unsigned barriers) {
  unsigned blocks = blocksPerSm(
      *arch.limits(), report.block ? volume(*report.block) : kWarpSize,
      *report.registerCount, smemBytes, barriers);
  return *report.tmemColumns
             ? std::min(blocks, kTmemColumns / *report.tmemColumns)
             : blocks;
}

/// Returns whether a second block is known to fit.
static bool deriveOccupancy(KernelReport &report, Arch arch,
                            unsigned barriers) {
  if (!report.staticSmemBytes || !report.dynamicSmemBytes)
    return false;
  uint64_t smemBytes = *report.staticSmemBytes + *report.dynamicSmemBytes;
  report.needsSmemOptIn = smemBytes > kSmemBytesWithoutOptIn;
  if (!arch.limits() || !report.registerCount || !report.tmemColumns ||
      (report.block && volume(*report.block) > kMaxThreadsPerBlock))
    return false;
  unsigned blocks = blocksThatFit(report, arch, smemBytes, barriers);
  if (report.block)
    report.blocksPerSm = blocks;
  if (report.block && blocksThatFit(report, arch, 0, barriers) > blocks)
    report.smemBytesToNextBlock =
        smemBytes - smemBudgetBytes(*arch.limits(), blocks + 1);
  return blocks > 1;
}

/// Whether the PTX issues a wgmma straight after another, with no commit
/// between.
static bool asksForOverlap(const PtxFunction &kernel) {
  bool open = false;
  for (const PtxInstruction &instruction : kernel.body) {
    if (instruction.isWgmma() && std::exchange(open, true))
      return true;
    open &= !instruction.is("wgmma.commit_group") &&
            !instruction.is("wgmma.wait_group");
  }
  return false;
}

namespace {

class KernelVerifier {
public:
  KernelVerifier(const Evidence &evidence, const CubinKernel &kernel,
                 const SassSummary &sass, Arch arch,
                 std::vector<Finding> &findings)
      : evidence(evidence), kernel(kernel), sass(sass), arch(arch),
        findings(findings),
        source(evidence.ptx ? evidence.ptx->findFunction(kernel.name)
                            : nullptr) {}

  KernelReport run(const KernelLog *log, std::optional<LineTable> &lines) {
    report = startReport(kernel.name, evidence);
    readResourceUsage(log);
    if (source) {
      // If ptxas has removed setmaxnreg, the cubin's register count says
      // nothing about the split.
      proofs = proveKernel(report, *source, evidence,
                           sass.changes.empty() ? std::nullopt
                                                : kernel.registerCount);
      append_range(findings, proofs.tmem.findings);
      if (std::optional<Finding> fault = findMiscompile(*source, evidence))
        add(std::move(*fault));
      for (Finding &finding : findMovedLoads(report, *source, kernel, evidence))
        add(std::move(finding));
    } else if (evidence.hasPlainPtx || !hasTensorMemory({arch.sm, 'a'})) {
      report.tmemColumns = 0;
    }
    if (deriveOccupancy(report, arch, kernel.barriers) &&
        proofs.tmem.unrelinquishedAlloc)
      add(describeHeldPermit(report, *proofs.tmem.unrelinquishedAlloc));
    verifySetmaxnreg();
    // If the proof of the register pool has found the same hang, its finding
    // has more detail.
    if (!proofs.sync.waitsForRegisters ||
        report.setmaxnreg.pool != PoolVerdict::Hangs)
      append_range(findings, proofs.sync.findings);
    verifyWgmma();
    if (!source && !evidence.log)
      if (std::optional<Finding> suspicion = suspectRemoval(report, sass))
        add(std::move(*suspicion));
    if (spills(report))
      add(explainSpills(report, evidence, {kernel, sass, arch, log}, lines));
    verifyLaunch();
    verifyConstants();
    return std::move(report);
  }

private:
  void add(Finding finding) {
    finding.kernel = report.name;
    findings.push_back(std::move(finding));
  }

  void readResourceUsage(const KernelLog *log) {
    report.file = report.file.empty() ? evidence.file : report.file;
    report.arch = arch.name();
    report.relocatable = evidence.cubin->relocatable;
    report.registerCount = kernel.registerCount;
    report.localMemorySize = kernel.stackBytes;
    report.staticSmemBytes = kernel.staticSmemBytes;
    report.parameterSizes = kernel.parameterSizes;
    if (source)
      readPtxFacts(report, *source, evidence);
    if (!report.block) {
      std::optional<Dim3> given = evidence.launchOf(kernel.name).block;
      report.block = kernel.requiredBlock ? kernel.requiredBlock
                     : given              ? given
                                          : kernel.maxBlock;
      report.blockAssumed = !kernel.requiredBlock && !given && kernel.maxBlock;
    }
    report.cluster = kernel.cluster ? kernel.cluster : report.cluster;
    if (report.cluster)
      if (std::optional<Finding> fault =
              checkClusterSize(*report.cluster, report.location))
        add(std::move(*fault));
    readSpills(log);
  }

  void readSpills(const KernelLog *log) {
    if (!kernel.spillOffsets.empty())
      report.spillInstructions = kernel.spillOffsets.size();
    if (log) {
      report.spillStoreBytes = log->spillStoreBytes;
      report.spillLoadBytes = log->spillLoadBytes;
    } else if (!report.spillInstructions &&
               (evidence.cubin->listsAllSpills ||
                (kernel.stackBytes == 0u && !report.relocatable))) {
      report.spillStoreBytes = report.spillLoadBytes = 0;
    }
    if (report.spillStoreBytes == 0u && !spills(report))
      report.spillInstructions = 0;
  }

  bool isInSass(const RegisterChange &change) const {
    return is_contained(sass.changes, change);
  }

  void verifySetmaxnreg() {
    SetmaxnregReport &result = report.setmaxnreg;
    result.sass = sass.changes;
    result.status =
        sass.changes.empty() ? SetmaxnregStatus::None : SetmaxnregStatus::Kept;
    if (!source) {
      if (sass.changes.empty() && mayHaveAsked())
        result.status = SetmaxnregStatus::Unknown;
      if (sass.changes.empty())
        return;
      std::optional<Finding> hang = checkCountsAlone(report, sass.changes);
      result.pool = hang ? PoolVerdict::Hangs : PoolVerdict::Unknown;
      if (hang)
        add(std::move(*hang));
      return;
    }
    std::vector<const PtxInstruction *> asked =
        evidence.ptx->registerChangesOf(*source);
    for (const RegisterChange &change : sass.changes)
      if (none_of(asked,
                  [&](auto *op) { return op->asRegisterChange() == change; }))
        return reportForeign(change);
    if (asked.empty())
      return;

    PoolAnswer &answer = *proofs.pool;
    adoptProof(answer);
    erase_if(answer.requests, [&](const RegisterRequest &request) {
      return isInSass(request.change);
    });
    if (!answer.requests.empty())
      reportMissing(answer.requests);
  }

  /// Whether the source may have had setmaxnreg. A cubin alone does not always
  /// say whether it was built for an `f` target.
  bool mayHaveAsked() const {
    if (evidence.hasPlainPtx)
      return false;
    if (evidence.log)
      return logHas(Rule::SetmaxnregDropped);
    return arch.hasSetmaxnreg() || (arch.sm >= 100 && !evidence.arch);
  }

  bool logHas(Rule rule, StringRef function = "") const {
    return evidence.log &&
           any_of(evidence.log->messages, [&](const PtxasMessage &message) {
             return isAbout(message, rule) &&
                    (function.empty() || message.function == function);
           });
  }

  void reportForeign(const RegisterChange &change) {
    report.setmaxnreg.pool = PoolVerdict::Unknown;
    add(makeFinding(Rule::RegisterPoolUnproven, locationOfKernel(report),
                    "cannot prove that the register split does not hang: the "
                    "machine code has '" +
                        change.str() + "', and the PTX does not",
                    "check the cubin with the PTX that it was made from"));
  }

  void adoptProof(PoolAnswer &answer) {
    report.setmaxnreg.pool = answer.verdict;
    report.setmaxnreg.warpgroups = answer.warpgroups;
    // `auto` may well find that the register count at entry suits every role.
    bool wasChosen = !report.setmaxnreg.trials.empty();
    for (Finding &finding : answer.findings)
      if (finding.severity == Severity::Error ||
          (!sass.changes.empty() &&
           !(wasChosen && finding.id == idOf(Rule::RegisterSplitUseless))))
        add(std::move(finding));
  }

  void reportMissing(ArrayRef<RegisterRequest> missing) {
    // If the log reports no removal, ptxas has proven more code dead than kopt.
    bool mayBeDead =
        none_of(missing, [](auto &request) { return request.certain; });
    bool allRemoved = sass.changes.empty() &&
                      (!evidence.log || logHas(Rule::SetmaxnregDropped));
    if (allRemoved || !mayBeDead) {
      report.setmaxnreg.status = SetmaxnregStatus::Dropped;
      return add(explainRemoval(*source, missing, evidence));
    }
    if (sass.changes.empty())
      report.setmaxnreg.status = SetmaxnregStatus::Unknown;
    add(makeFinding(Rule::SetmaxnregUnverified, missing.front().location,
                    "'" + missing.front().change.str() +
                        "' is not in the machine code; ptxas names no cause, "
                        "so it has probably found the op unreachable",
                    "check the condition that leads to it"));
  }

  void verifyWgmma() {
    if (logHas(Rule::WgmmaSerialized, kernel.name)) {
      report.wgmma = WgmmaStatus::Serialized;
    } else if (!sass.wgmmaCount) {
      report.wgmma = WgmmaStatus::None;
    } else if (sass.wgmmaOverlap || evidence.log) {
      report.wgmma = WgmmaStatus::Pipelined;
    } else if (source && asksForOverlap(*source) && sass.wgmmaCount > 1) {
      report.wgmma = WgmmaStatus::Serialized;
      add(makeFinding(Rule::WgmmaSerialized, locationOfKernel(report),
                      "ptxas serialized the wgmma in '" +
                          readableName(kernel.name) +
                          "': the PTX issues several at once, and the machine "
                          "code waits for each",
                      "run `kopt check` on the PTX or the build log, which "
                      "gives the cause"));
    } else if (!source && sass.wgmmaSerialized) {
      report.wgmma = WgmmaStatus::Serialized;
      add(describeWaits(report, sass));
    }
  }

  void verifyConstants() {
    if (!report.arguments || !report.parameterWrites)
      return;
    ArrayRef<ParameterWrite> rest = *report.parameterWrites;
    for (auto [index, argument] : enumerate(*report.arguments)) {
      ArrayRef<ParameterWrite> own = rest.take_front(argument.parameters);
      rest = rest.drop_front(own.size());
      if (argument.isConstant && (is_contained(own, ParameterWrite::Store) ||
                                  is_contained(own, ParameterWrite::Atomic)))
        add(makeFinding(
            Rule::ConstantWritten, locationOfKernel(report),
            formatv("'{0}' writes {1}, which is marked kopt.constant",
                    readableName(kernel.name),
                    argument.name.empty() ? "argument " + utostr(index)
                                          : "'" + argument.name + "'"),
            "remove the mark, or write another array"));
    }
  }

  /// The cubin's resource usage can exceed what was planned in MLIR: linked
  /// code and other kernels' alignment add static bytes, and ptxas chooses the
  /// registers.
  void verifyLaunch() {
    if (any_of(proofs.sync.findings, [](const Finding &finding) {
          return finding.id == idOf(Rule::LaunchInvalid);
        }))
      return;
    uint64_t smemBytes =
        kernel.staticSmemBytes + report.dynamicSmemBytes.value_or(0);
    bool isKnownFromPlan =
        arch.limits() && report.smem &&
        !evidence.launchOf(kernel.name).dynamicSmemBytes &&
        report.dynamicSmemBytes > arch.limits()->smemBytesPerBlock;
    if (arch.limits() && smemBytes > arch.limits()->smemBytesPerBlock &&
        !isKnownFromPlan)
      add(makeFinding(Rule::SmemCapacity, locationOfKernel(report),
                      formatv("'{0}' needs {1} static + {2} dynamic bytes of "
                              "shared memory, but {3} allows {4} in a block",
                              readableName(kernel.name), kernel.staticSmemBytes,
                              report.dynamicSmemBytes.value_or(0), arch.name(),
                              arch.limits()->smemBytesPerBlock),
                      "use fewer bytes; static bytes are rounded up to the "
                      "largest alignment of any dynamic buffer in the module"));
    if (report.setmaxnreg.pool == PoolVerdict::Hangs ||
        report.setmaxnreg.status == SetmaxnregStatus::Dropped ||
        !report.block || report.blockAssumed || !kernel.registerCount ||
        *kernel.registerCount <= registerCap(volume(*report.block), 1))
      return;
    add(makeFinding(Rule::RegistersUnlaunchable, locationOfKernel(report),
                    formatv("{0} threads x {1} registers do not fit in the {2} "
                            "of an SM, so every launch fails",
                            volume(*report.block), *kernel.registerCount,
                            kRegistersPerSm),
                    formatv("bound the kernel to {0} registers",
                            registerCap(volume(*report.block), 1))));
  }

  const Evidence &evidence;
  const CubinKernel &kernel;
  const SassSummary &sass;
  Arch arch;
  std::vector<Finding> &findings;
  const PtxFunction *source;
  KernelProofs proofs;
  KernelReport report;
};

} // namespace

KernelReport kopt::verifyKernel(const Evidence &evidence,
                                const KernelEvidence &kernel,
                                std::optional<LineTable> &lines,
                                std::vector<Finding> &findings) {
  return KernelVerifier(evidence, kernel.code, kernel.sass, kernel.arch,
                        findings)
      .run(kernel.log, lines);
}
