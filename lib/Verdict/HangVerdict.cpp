//===- HangVerdict.cpp - The proof against hangs, as part of a verdict ----===//

#include "Verdict/HangVerdict.h"

using namespace kopt;
using namespace kopt::exec;
using namespace llvm;

static bool hasRings(const SourceNames &source) {
  return any_of(source.buffers, [](const SmemBuffer &buffer) {
    return StringRef(buffer.name).ends_with(".full");
  });
}

/// Whether the finding is of a fault that the proof assumes cannot occur, or
/// after which the hardware may do anything.
static bool underminesProof(const Finding &finding) {
  return any_of(std::array{Rule::SyncDeadlock, Rule::BarrierMisuse,
                           Rule::InstructionMisuse, Rule::SmemOutOfBounds,
                           Rule::ClusterEarlyExit, Rule::TmemMisuse},
                [&](Rule rule) { return finding.id == idOf(rule); });
}

void exec::addHangProof(SyncAnswer &answer, const HangProof &proof,
                        const SyncProblem &problem) {
  SyncReport &report = answer.report;
  report.hangFree = !proof.unproven && report.verdict != SyncVerdict::Broken &&
                    none_of(answer.findings, underminesProof);
  for (const std::string &assumption : proof.assumptions)
    if (report.hangFree && !is_contained(report.assumes, assumption))
      report.assumes.push_back(assumption);
  if (proof.unproven && problem.isFromMlir &&
      (proof.isStuck || hasRings(problem.source)))
    answer.findings.push_back(*proof.unproven);
}
