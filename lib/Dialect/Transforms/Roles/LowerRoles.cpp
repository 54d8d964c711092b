//===- LowerRoles.cpp - kopt.warp_specialize to branches and register ops -===//

#include "Dialect/Transforms/Roles/LowerRoles.h"
#include "Dialect/Analysis/Findings.h"
#include "Dialect/IR/Attributes.h"
#include "Dialect/IR/NamedBarrier.h"
#include "Dialect/IR/RoleSpans.h"
#include "Dialect/IR/ThreadId.h"
#include "Dialect/Transforms/DependentDialects.h"
#include "Dialect/Transforms/Import/InlineIntoKernels.h"
#include "Dialect/Transforms/Rings/LowerRings.h"
#include "Dialect/Transforms/Roles/GroupRoles.h"

#include "mlir/Interfaces/LoopLikeInterface.h"
#include "llvm/Support/FormatVariadic.h"

namespace kopt {
#define GEN_PASS_DEF_LOWERROLES
#include "kopt/Passes.h.inc"
} // namespace kopt

using namespace kopt;
using namespace mlir;
using llvm::formatv;

/// Divides the registers that the fixed roles leave among the `auto` roles, as
/// evenly as possible.
static SmallVector<int32_t> firstCounts(WarpSpecializeOp op,
                                        unsigned entryCap) {
  SmallVector<int32_t> counts(op.getRegisters());
  int64_t spare = 0;
  for (auto [count, warpgroups] : llvm::zip(counts, op.getWarpgroups())) {
    if (count == WarpSpecializeOp::kAuto)
      count = kMinRegisterCount;
    else if (count == WarpSpecializeOp::kNoCount)
      count = int32_t(std::min(entryCap, kMaxRegisterCount));
    spare += (int64_t(entryCap) - count) * warpgroups;
  }
  for (bool grew = true; std::exchange(grew, false);) {
    for (auto [count, asked, warpgroups] :
         llvm::zip(counts, op.getRegisters(), op.getWarpgroups())) {
      int64_t cost = int64_t(kRegisterGranule) * warpgroups;
      if (asked != WarpSpecializeOp::kAuto || count == kMaxRegisterCount ||
          cost > spare)
        continue;
      count += kRegisterGranule;
      spare -= cost;
      grew = true;
    }
  }
  return counts;
}

static Operation *changeRegisters(ImplicitLocOpBuilder &b, int32_t from,
                                  int32_t to) {
  if (to < from)
    return RegDeallocOp::create(b, b.getI32IntegerAttr(to));
  return RegAllocOp::create(b, b.getI32IntegerAttr(to));
}

static void lowerOp(WarpSpecializeOp op, ArrayRef<int32_t> counts,
                    int32_t entryCount, bool restores) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  Value warpgroup = buildGroupIndex(b, kWarpgroupSize);
  int32_t first = 0;
  for (auto [index, role] : llvm::enumerate(op.getRoles())) {
    int32_t end = first + op.getWarpgroups()[index];
    scf::IfOp branch;
    if (index + 1 < counts.size()) {
      Value isOwn =
          arith::CmpIOp::create(b, arith::CmpIPredicate::ult, warpgroup,
                                arith::ConstantIntOp::create(b, end, 32));
      branch = scf::IfOp::create(b, isOwn, /*withElseRegion=*/true);
      b.setInsertionPointToStart(branch.thenBlock());
    }
    bool hasCount = op.getRegisters()[index] != WarpSpecializeOp::kNoCount;
    Operation *change =
        hasCount ? changeRegisters(b, entryCount, counts[index]) : nullptr;
    if (op.getRegisters()[index] == WarpSpecializeOp::kAuto)
      change->setAttr(kRoleAttr, b.getI32IntegerAttr(int32_t(index)));
    if (role.getNumArguments()) {
      Value within = arith::SubIOp::create(
          b, warpgroup, arith::ConstantIntOp::create(b, first, 32));
      role.getArgument(0).replaceAllUsesWith(
          arith::IndexCastUIOp::create(b, b.getIndexType(), within));
    }
    b.getInsertionBlock()->getOperations().splice(b.getInsertionPoint(),
                                                  role.front().getOperations());
    if (restores) {
      buildBarrierSync(b, arith::ConstantIntOp::create(b, 0, 32));
      if (hasCount)
        changeRegisters(b, counts[index], entryCount);
    }
    if (branch)
      b.setInsertionPointToStart(branch.elseBlock());
    first = end;
  }
  b.setInsertionPoint(op);
  if (restores)
    gpu::BarrierOp::create(b);
  op.erase();
}

static LogicalResult reconcileBlockSize(const Kernel &kernel,
                                        WarpSpecializeOp op,
                                        Reporter &reporter) {
  int32_t threads = int32_t(warpsOf(op) * kopt::kWarpSize);
  LaunchBounds bounds = kernel.bounds();
  if (!bounds.block ||
      (bounds.blockAssumed && volume(*bounds.block) >= uint64_t(threads))) {
    kernel.op->setAttr(
        kRequiredBlockAttr,
        DenseI32ArrayAttr::get(op.getContext(), {threads, 1, 1}));
    return success();
  }
  if (volume(*bounds.block) == uint64_t(threads))
    return success();
  return reporter.emit(
      Rule::BadLaunchShape, op.getLoc(),
      formatv("the roles take {0} threads, but the block has {1}", threads,
              volume(*bounds.block)),
      "make the roles add up to the block",
      {noteAt(kernel.location(), "the kernel is here")});
}

static void recordNames(const Kernel &kernel, WarpSpecializeOp op) {
  if (!op.getNames())
    return;
  SmallVector<StringAttr> names;
  SmallVector<unsigned> warps;
  for (auto [name, span] :
       llvm::zip(op.getNames()->getAsRange<StringAttr>(), spansOf(op))) {
    if (unsigned idle = span.firstWarp - llvm::sum_of(warps)) {
      names.push_back(StringAttr::get(op.getContext(), ""));
      warps.push_back(idle);
    }
    names.push_back(name);
    warps.push_back(span.warps);
  }
  kernel.op->setAttr(kRoleNamesAttr,
                     RoleNamesAttr::get(op.getContext(), names, warps));
}

static void lowerKernel(const Kernel &kernel,
                        ArrayRef<std::string> ptxasArguments,
                        SymbolTableCollection &symbols, Reporter &reporter) {
  SmallVector<WarpSpecializeOp> ops;
  bool changesByHand = false;
  kernel.walkCallTree(symbols, [&](Operation *op) {
    changesByHand |= mayChangeRegisters(op);
    if (auto roles = dyn_cast<WarpSpecializeOp>(op);
        roles && kernel.op->isAncestor(op))
      ops.push_back(roles);
  });
  if (ops.empty() || llvm::any_of(ops, [&](WarpSpecializeOp op) {
        return failed(reconcileBlockSize(kernel, op, reporter));
      }))
    return;
  kernel.op->removeAttr(kRolesAttr);
  if (ops.size() == 1)
    recordNames(kernel, ops.front());
  for (WarpSpecializeOp &op : ops)
    op = groupByWarpgroups(op);
  bool repeats = ops.size() > 1;
  for (Operation *op = ops.front(); op != kernel.op; op = op->getParentOp())
    repeats |= isa<LoopLikeOpInterface>(op) ||
               op->getBlock()->isReachable(op->getBlock());

  LaunchBounds bounds = kernel.bounds(ptxasArguments);
  SmallVector<SmallVector<int32_t>> counts;
  int32_t largest = 0;
  for (WarpSpecializeOp op : ops) {
    counts.push_back(firstCounts(op, bounds.entryCap()));
    largest = std::max(largest, *llvm::max_element(counts.back()));
    if (!llvm::is_contained(op.getRegisters(), WarpSpecializeOp::kAuto))
      continue;
    if (repeats || changesByHand) {
      std::ignore = reporter.emit(Rule::MisplacedOp, op.getLoc(),
                                  "'auto' needs this op to be the kernel's "
                                  "only register change, and to run once",
                                  "give each role a count");
      return;
    }
    SmallVector<int32_t> asked = counts.back();
    for (auto [count, own] : llvm::zip(asked, op.getRegisters()))
      count = own == WarpSpecializeOp::kAuto ? own : count;
    kernel.op->setAttr(
        kRolesAttr, RolesAttr::get(op.getContext(), op.getWarpgroups(), asked));
  }
  // ptxas lowers the register count at entry to the largest alloc.
  for (auto [op, split] : llvm::zip(ops, counts))
    lowerOp(op, split, std::min<int32_t>(largest, int32_t(bounds.entryCap())),
            repeats);
}

static bool hasRoles(ModuleOp module) {
  return module.walk([](WarpSpecializeOp) { return WalkResult::interrupt(); })
      .wasInterrupted();
}

OwningOpRef<ModuleOp> kopt::copyWithRolesLowered(
    ModuleOp module, ArrayRef<std::string> ptxasArguments, Reporter &reporter) {
  if (!hasRoles(module))
    return nullptr;
  OwningOpRef<ModuleOp> copy = module.clone();
  lowerRoles(*copy, ptxasArguments, reporter);
  return copy;
}

void kopt::lowerRoles(ModuleOp module, ArrayRef<std::string> ptxasArguments,
                      Reporter &reporter) {
  lowerRings(module, /*waitLimitMs=*/0, reporter);
  if (!hasRoles(module) || reporter.failed())
    return;
  inlineIntoKernels(module, reporter);
  SymbolTableCollection symbols;
  forEachKernel(module, reporter, [&](const Kernel &kernel) {
    lowerKernel(kernel, ptxasArguments, symbols, reporter);
  });
}

namespace {

struct LowerRolesPass : kopt::impl::LowerRolesBase<LowerRolesPass> {
  using LowerRolesBase::LowerRolesBase;

  void runOnOperation() override {
    Reporter reporter(getOperation());
    lowerRoles(getOperation(), ptxasArguments, reporter);
    if (reporter.failed())
      signalPassFailure();
  }
};

} // namespace
