//===- GroupRoles.cpp - From roles of warps to warpgroups -----------------===//

#include "Dialect/Transforms/Roles/GroupRoles.h"

#include "Dialect/IR/RoleSpans.h"
#include "Dialect/IR/ThreadId.h"
#include "Dialect/Transforms/DependentDialects.h"

using namespace kopt;
using namespace mlir;

static int32_t sharedCount(ArrayRef<int32_t> counts) {
  return llvm::is_contained(counts, WarpSpecializeOp::kAuto)
             ? WarpSpecializeOp::kAuto
             : *llvm::max_element(counts);
}

static void branchOnWarp(ImplicitLocOpBuilder &b, MutableArrayRef<Region> roles,
                         ArrayRef<RoleSpan> spans) {
  Value warp = buildGroupIndex(b, kopt::kWarpSize);
  for (auto [role, span] : llvm::zip(roles, spans)) {
    Value isOwn = arith::CmpIOp::create(
        b, arith::CmpIPredicate::ult, warp,
        arith::ConstantIntOp::create(b, span.endWarp(), 32));
    auto branch = scf::IfOp::create(b, isOwn, /*withElseRegion=*/true);
    b.setInsertionPointToStart(branch.thenBlock());
    if (role.getNumArguments()) {
      Value within = arith::SubIOp::create(
          b, warp, arith::ConstantIntOp::create(b, span.firstWarp, 32));
      role.getArgument(0).replaceAllUsesWith(
          arith::IndexCastUIOp::create(b, b.getIndexType(), within));
    }
    branch.thenBlock()->getOperations().splice(b.getInsertionPoint(),
                                               role.front().getOperations());
    b.setInsertionPointToStart(branch.elseBlock());
  }
}

WarpSpecializeOp kopt::groupByWarpgroups(WarpSpecializeOp op) {
  if (!op.getWarps())
    return op;
  SmallVector<RoleSpan> spans = spansOf(op);
  // The first role of each group, and then the end of the last.
  SmallVector<size_t> starts;
  for (auto [index, span] : llvm::enumerate(spans))
    if (span.firstWarp % kWarpsPerWarpgroup == 0)
      starts.push_back(index);
  starts.push_back(spans.size());
  SmallVector<int32_t> warpgroups, counts;
  for (auto [first, end] : llvm::zip(starts, llvm::drop_begin(starts))) {
    warpgroups.push_back(llvm::divideCeil(
        spans[end - 1].endWarp() - spans[first].firstWarp, kWarpsPerWarpgroup));
    counts.push_back(sharedCount(op.getRegisters().slice(first, end - first)));
  }
  ImplicitLocOpBuilder b(op.getLoc(), op);
  auto grouped = WarpSpecializeOp::create(b, warpgroups, counts, nullptr,
                                          warpgroups.size());
  for (auto [group, first, end] :
       llvm::zip(grouped.getRoles(), starts, llvm::drop_begin(starts))) {
    if (op.getWarpgroups()[first]) {
      group.takeBody(op.getRoles()[first]);
      continue;
    }
    b.setInsertionPointToStart(&group.emplaceBlock());
    branchOnWarp(b, op.getRoles().slice(first, end - first),
                 ArrayRef(spans).drop_front(first));
  }
  op.erase();
  return grouped;
}
