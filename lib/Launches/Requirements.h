//===- Requirements.h - Whether a real launch meets its preconditions -----===//
//
// The check runs only the code that leads to a `kopt.require`, in the clusters
// at the corners of the grid. All of memory is unknown, so a requirement that
// depends on memory never fails here.
//
//===----------------------------------------------------------------------===//

#ifndef KOPT_LIB_LAUNCHES_REQUIREMENTS_H
#define KOPT_LIB_LAUNCHES_REQUIREMENTS_H

#include "Exec/Values.h"

namespace kopt::exec {

class RequirementCheck {
public:
  RequirementCheck(std::unique_ptr<KernelModel> kernel, Dim3 cluster);

  /// Returns a requirement that fails, or null if all hold. `parameters` has
  /// the bytes of each parameter of the kernel.
  const event::Require *findBroken(Dim3 grid, Dim3 block,
                                   llvm::ArrayRef<llvm::StringRef> parameters);
  /// The bytes of the parameters that the answer depends on.
  std::vector<KernelParameter> inputs() const;

private:
  std::unique_ptr<KernelModel> model;
  Paths paths;
  ValueFacts facts;
  Layout layout;
  Program program;
  Setup setup;
  std::optional<SlotFiles> files;
};

} // namespace kopt::exec

#endif // KOPT_LIB_LAUNCHES_REQUIREMENTS_H
