//===- CheckRegisters.cpp - Prove that no register split can hang ---------===//

#include "Dialect/Analysis/BuildModel.h"
#include "Dialect/Analysis/Findings.h"
#include "Dialect/IR/Attributes.h"
#include "Dialect/Transforms/DependentDialects.h"
#include "Dialect/Transforms/Roles/LowerRoles.h"
#include "Proofs/Registers/RegisterPool.h"

namespace kopt {
#define GEN_PASS_DEF_CHECKREGISTERS
#include "kopt/Passes.h.inc"
} // namespace kopt

using namespace kopt;
using namespace mlir;

static Finding explainTarget(Operation *change, Arch arch) {
  return makeFinding(Rule::SetmaxnregUnsupported,
                     toSourceLocation(change->getLoc()),
                     arch.name() + " has no setmaxnreg",
                     arch.sm >= 90 ? "compile for " + Arch{arch.sm, 'a'}.name()
                                   : "compile for sm_90a or a later `a` or `f` "
                                     "target, or remove the register ops");
}

namespace {

struct CheckRegistersPass : kopt::impl::CheckRegistersBase<CheckRegistersPass> {
  using CheckRegistersBase::CheckRegistersBase;

  std::vector<Finding> check(const Kernel &kernel,
                             SymbolTableCollection &symbols) {
    Operation *firstChange = nullptr;
    kernel.walkCallTree(symbols, [&](Operation *op) {
      if (!firstChange && mayChangeRegisters(op))
        firstChange = op;
    });
    if (!firstChange)
      return {};
    SourceLocation location = toSourceLocation(kernel.location());
    auto target = kernel.arch(arch);
    if (!target)
      return {toFinding(target.takeError(), location)};
    if (*target && !(*target)->hasSetmaxnreg())
      return {explainTarget(firstChange, **target)};
    LaunchBounds bounds = kernel.bounds(ptxasArguments);
    if (!bounds.block && !bounds.maxRegisters) {
      Finding finding = makeFinding(
          Rule::BlockSizeUnknown, toSourceLocation(firstChange->getLoc()),
          "the kernel changes its registers, so its block size must be known",
          "add `known_block_size = array<i32: X, Y, Z>` to the kernel, or "
          "launch it with a constant block");
      finding.notes.push_back({location, "the kernel is here"});
      return {finding};
    }

    std::vector<Finding> findings =
        checkRegisterPool(*buildModel(kernel, symbols),
                          {bounds, std::nullopt, location,
                           /*needsWholeWarpgroups=*/true})
            .findings;
    // These depend on counts that `auto` has yet to choose.
    llvm::erase_if(findings, [&](const Finding &finding) {
      return kernel.op->hasAttr(kRolesAttr) &&
             (finding.id == idOf(Rule::RegisterSplitUseless) ||
              finding.id == idOf(Rule::RegistersTooFewForCall));
    });
    return findings;
  }

  void runOnOperation() override {
    Reporter reporter(getOperation());
    OwningOpRef<ModuleOp> copy =
        copyWithRolesLowered(getOperation(), ptxasArguments, reporter);
    SymbolTableCollection symbols;
    forEachKernel(
        copy ? *copy : getOperation(), reporter, [&](const Kernel &kernel) {
          for (Finding &finding : check(kernel, symbols)) {
            bool isError = finding.severity == Severity::Error;
            reporter.applyPolicyTo(finding);
            if (!errorsOnly || (isError && finding.severity == Severity::Error))
              reporter.emit(std::move(finding));
          }
        });
    markAllAnalysesPreserved();
    if (reporter.failed())
      signalPassFailure();
  }
};

} // namespace
