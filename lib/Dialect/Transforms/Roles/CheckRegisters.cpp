//===- CheckRegisters.cpp - Prove that no register split can hang ---------===//

#include "Dialect/Analysis/KernelFacts.h"
#include "Dialect/Analysis/KernelSketch.h"
#include "Dialect/Transforms/Steps.h"
#include "Ptx/Ptx.h"

namespace kopt {
#define GEN_PASS_DEF_CHECKREGISTERS
#include "kopt/Passes.h.inc"
} // namespace kopt

using namespace kopt;
using namespace mlir;

/// Whether the op brings in code that only the PTX will show.
static bool hidesCode(Operation *op, SymbolTableCollection &symbols) {
  if (auto intrinsic = dyn_cast<LLVM::CallIntrinsicOp>(op))
    return intrinsic.getIntrin().contains("setmaxnreg");
  auto call = dyn_cast<CallOpInterface>(op);
  auto symbol =
      call ? dyn_cast_if_present<SymbolRefAttr>(call.getCallableForCallee())
           : nullptr;
  if (!symbol)
    return assemblyOf(op).contains("setmaxnreg") && !asRegisterChange(op);
  StringRef name = symbol.getLeafReference();
  return !calleeOf(op, symbols) && !name.starts_with("__nv_") &&
         !isSystemCall(name);
}

static LogicalResult checkTarget(Operation *change, Arch arch,
                                 Reporter &reporter) {
  if (arch.hasSetmaxnreg())
    return success();
  return reporter.emit(Rule::SetmaxnregUnsupported, change->getLoc(),
                       arch.name() + " has no setmaxnreg",
                       arch.sm >= 90
                           ? "compile for " + Arch{arch.sm, 'a'}.name()
                           : "compile for sm_90a or a later `a` or `f` target, "
                             "or remove the register ops");
}

namespace {

struct CheckRegistersPass : kopt::impl::CheckRegistersBase<CheckRegistersPass> {
  using CheckRegistersBase::CheckRegistersBase;

  void check(const Kernel &kernel, SymbolTableCollection &symbols,
             Reporter &reporter) {
    Operation *firstChange = nullptr;
    bool isIncomplete = false;
    kernel.walkCallTree(symbols, [&](Operation *op) {
      isIncomplete |= hidesCode(op, symbols);
      if (!firstChange && asRegisterChange(op))
        firstChange = op;
    });
    if (!firstChange)
      return;
    auto target = kernel.arch(arch);
    if (!target)
      return reporter.emit(target.takeError(), kernel.location());
    if (*target && failed(checkTarget(firstChange, **target, reporter)))
      return;
    LaunchBounds bounds = kernel.bounds(ptxasArguments);
    if (!bounds.block && !bounds.maxRegisters) {
      std::ignore = reporter.emit(
          Rule::BlockSizeUnknown, firstChange->getLoc(),
          "the kernel changes its registers, so its block size must be known",
          "add `known_block_size = array<i32: X, Y, Z>` to the kernel, or "
          "launch it with a constant block",
          {noteAt(kernel.location(), "the kernel is here")});
      return;
    }
    // kopt-verify-sass proves a kernel that has no verdict, from its PTX.
    if (isIncomplete)
      return;

    Sketch sketch;
    sketchKernel(kernel, symbols, sketch);
    PoolAnswer answer = checkRegisterPool(
        sketch, {bounds, std::nullopt, toSourceLocation(kernel.location())});
    recordPool(kernel.op, answer);
    for (Finding &finding : answer.findings)
      if (finding.id != idOf(Rule::RegisterSplitUseless) ||
          !kernel.op->hasAttr(kRolesAttr))
        reporter.emit(std::move(finding));
  }

  void runOnOperation() override {
    Reporter reporter(getOperation());
    lowerRoles(getOperation(), ptxasArguments, reporter);
    SymbolTableCollection symbols;
    forEachKernel(getOperation(), reporter, [&](const Kernel &kernel) {
      check(kernel, symbols, reporter);
    });
    if (reporter.failed())
      signalPassFailure();
  }
};

} // namespace
