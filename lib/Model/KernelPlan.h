//===- KernelPlan.h - What the MLIR passes decided for a kernel -----------===//
//
// The plan holds what the source says and PTX cannot, such as the buffers and
// the names of the roles. It is fixed before ptxas runs. A report repeats it,
// but takes no verdict from it.
//
//===----------------------------------------------------------------------===//

#ifndef KOPT_LIB_MODEL_KERNELPLAN_H
#define KOPT_LIB_MODEL_KERNELPLAN_H

#include "kopt/Report/Report.h"

#include "llvm/ADT/StringMap.h"

namespace kopt {

struct SmemPlan {
  std::vector<SmemBuffer> buffers;
  uint64_t sizeInBytes = 0, alignment = 1;
  std::string layout;
  std::optional<bool> optimal;
  bool hasRuntimeBuffer = false;
  /// The most bytes that any launch passes, if the kernel has a buffer that is
  /// sized at run time.
  uint64_t launchBytes = 0;
};

struct KernelPlan {
  std::string name;
  SourceLocation location;
  /// Null if the source gives no block size, or only an upper bound.
  std::optional<Dim3> block = {};
  std::optional<SmemPlan> smem = {};
  std::optional<std::vector<SmemBuffer>> tmem = {};
  std::optional<std::vector<KernelArgument>> arguments = {};
  /// The alignment that the source states for the address in each parameter.
  std::optional<std::vector<unsigned>> parameterAlignments = {};
  std::vector<Role> roles = {};

  uint64_t dynamicSmemBytes() const {
    return smem ? std::max(smem->sizeInBytes, smem->launchBytes) : 0;
  }
};

/// Plans by the names of their kernels.
using KernelPlans = llvm::StringMap<KernelPlan>;

/// Returns a report that holds the plan and nothing else.
KernelReport toReport(const KernelPlan &plan);
/// Recovers the plans from the report of an earlier compile.
KernelPlans plansIn(llvm::ArrayRef<KernelReport> kernels);

} // namespace kopt

#endif // KOPT_LIB_MODEL_KERNELPLAN_H
