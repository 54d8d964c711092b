//===- RoleSpans.h - Which warps each role has ----------------------------===//

#ifndef KOPT_LIB_DIALECT_IR_ROLESPANS_H
#define KOPT_LIB_DIALECT_IR_ROLESPANS_H

#include "kopt/Dialect/IR/Kopt.h"
#include "kopt/Hardware/Arch.h"

namespace kopt {

inline constexpr int32_t kWarpsPerWarpgroup = kWarpgroupSize / kWarpSize;

struct RoleSpan {
  unsigned firstWarp = 0, warps = 0;

  unsigned endWarp() const { return firstWarp + warps; }
  bool isWholeWarpgroups() const {
    return firstWarp % kWarpsPerWarpgroup == 0 &&
           warps % kWarpsPerWarpgroup == 0;
  }
};

inline llvm::SmallVector<RoleSpan> spansOf(WarpSpecializeOp op) {
  llvm::SmallVector<RoleSpan> spans;
  for (auto [index, warpgroups] : llvm::enumerate(op.getWarpgroups())) {
    unsigned next = spans.empty() ? 0 : spans.back().endWarp();
    spans.push_back(
        warpgroups ? RoleSpan{unsigned(llvm::alignTo(next, kWarpsPerWarpgroup)),
                              unsigned(warpgroups * kWarpsPerWarpgroup)}
                   : RoleSpan{next, unsigned((*op.getWarps())[index])});
  }
  return spans;
}

/// The number of warps in the block, including idle ones.
inline unsigned warpsOf(WarpSpecializeOp op) {
  bool hasCounts = llvm::any_of(op.getRegisters(), [](int32_t count) {
    return count != WarpSpecializeOp::kNoCount;
  });
  return llvm::alignTo(spansOf(op).back().endWarp(),
                       hasCounts ? kWarpsPerWarpgroup : 1);
}

} // namespace kopt

#endif // KOPT_LIB_DIALECT_IR_ROLESPANS_H
