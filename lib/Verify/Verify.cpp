//===- Verify.cpp - From PTX, a log and a cubin to findings ---------------===//

#include "Verify/Verify.h"

#include "Ptx/PtxModel.h"
#include "Report/Names.h"
#include "Verify/Causes.h"
#include "Verify/KernelProofs.h"
#include "Verify/PtxFacts.h"
#include "Verify/VerifyKernel.h"

using namespace kopt;
using namespace llvm;

Report kopt::verifyCubin(const Evidence &evidence) {
  const Cubin &cubin = *evidence.cubin;
  Arch arch = evidence.arch && evidence.arch->sm == cubin.arch.sm
                  ? *evidence.arch
                  : cubin.arch;
  StringMap<SassSummary> listed;
  if (!canDecodeSass(arch) && !cubin.kernels.empty()) {
    Expected<std::string> listing = evidence.disassemble(cubin.bytes);
    if (!listing)
      return toReport(listing.takeError());
    listed = readSassListing(*listing);
  }

  std::vector<const CubinKernel *> kernels;
  for (const CubinKernel &kernel : cubin.kernels)
    if (isSelected(kernel.name, evidence))
      kernels.push_back(&kernel);
  if (evidence.ptx)
    stable_sort(kernels, [&](auto *left, auto *right) {
      return evidence.ptx->findFunction(left->name) <
             evidence.ptx->findFunction(right->name);
    });

  Report report;
  DenseMap<StringRef, const KernelLog *> logs;
  if (evidence.log)
    for (const KernelLog &log : evidence.log->kernels)
      logs[log.name] = &log;
  std::optional<LineTable> lines;
  for (const CubinKernel *kernel : kernels) {
    SassSummary sass = canDecodeSass(arch) ? decodeSass(kernel->code, arch)
                                           : listed.lookup(kernel->name);
    report.kernels.push_back(
        verifyKernel(evidence, {*kernel, sass, arch, logs.lookup(kernel->name)},
                     lines, report.diagnostics));
  }
  if (evidence.log)
    append_range(report.diagnostics,
                 explainMessages(evidence, /*withRemovals=*/!evidence.ptx));
  if (cubin.relocatable && !evidence.ptx &&
      any_of(report.kernels, [](auto &kernel) {
        return kernel.setmaxnreg.status == SetmaxnregStatus::Unknown;
      }))
    report.diagnostics.push_back(makeFinding(
        Rule::RelocatableCode, {evidence.file},
        "the " + arch.name() +
            " code is relocatable, so ptxas has removed any setmaxnreg from it",
        "build kernels that use setmaxnreg without -rdc=true"));
  return report;
}

Report kopt::verifyPtx(const Evidence &evidence) {
  Report report;
  for (const PtxFunction &kernel : evidence.ptx->functions) {
    if (!kernel.isKernel || !isSelected(kernel.name, evidence))
      continue;
    KernelReport &entry = report.kernels.emplace_back();
    entry.name = kernel.name.str();
    entry.file = evidence.file;
    entry.arch = evidence.ptx->target.name();
    readPtxFacts(entry, kernel, evidence);
    KernelProofs proofs = proveKernel(entry, kernel, evidence, std::nullopt);
    append_range(report.diagnostics, proofs.tmem.findings);
    append_range(report.diagnostics, proofs.sync.findings);
    if (!proofs.pool) {
      entry.setmaxnreg.status = SetmaxnregStatus::None;
      continue;
    }
    const PoolAnswer &answer = *proofs.pool;
    entry.setmaxnreg.pool = answer.verdict;
    entry.setmaxnreg.warpgroups = answer.warpgroups;
    append_range(report.diagnostics, answer.findings);
    report.diagnostics.push_back(
        makeFinding(Rule::SetmaxnregUnverified, entry.location,
                    "'" + readableName(kernel.name) +
                        "' has PTX but no machine code, so the driver may "
                        "remove its setmaxnreg when it compiles the PTX",
                    "build machine code for " + entry.arch));
    report.diagnostics.back().kernel = entry.name;
  }
  return report;
}

/// ptxas refuses a bad count of tensor memory columns only if it is an
/// immediate. This adds kopt's own finding, so that both cases get the same
/// one.
static void explainBadColumns(Report &report, const Evidence &evidence) {
  auto isOfCount = [](const Finding &finding) {
    StringRef message = finding.message;
    return message.contains("value") && (message.contains("tcgen05.alloc") ||
                                         message.contains("tcgen05.dealloc"));
  };
  if (none_of(report.diagnostics, isOfCount))
    return;
  for (const PtxFunction &kernel : evidence.ptx->functions) {
    if (!kernel.isKernel)
      continue;
    for (Finding &finding :
         checkTmemAllocations(*buildModel(*evidence.ptx, kernel),
                              boundsOf(kernel, evidence))
             .findings) {
      finding.kernel = kernel.name.str();
      report.diagnostics.push_back(std::move(finding));
    }
  }
}

Report kopt::explainRejection(const Evidence &evidence) {
  Report report;
  report.diagnostics = explainMessages(evidence, /*withRemovals=*/false);
  explainBadColumns(report, evidence);
  if (report.ok())
    report.diagnostics.push_back(makeFinding(Rule::PtxasFailed, {evidence.file},
                                             "ptxas rejected the PTX"));
  return report;
}
