//===- PlanSmem.h - The passes on shared and tensor memory, in order ------===//

#ifndef KOPT_LIB_DIALECT_TRANSFORMS_MEMORY_PLANSMEM_H
#define KOPT_LIB_DIALECT_TRANSFORMS_MEMORY_PLANSMEM_H

#include "mlir/Pass/Pass.h"

namespace kopt {

/// The passes that check the buffers and place them. Calls must be inlined and
/// rings lowered first.
std::vector<std::unique_ptr<mlir::Pass>>
createMemoryPasses(const std::string &arch, const std::string &layout);

} // namespace kopt

#endif // KOPT_LIB_DIALECT_TRANSFORMS_MEMORY_PLANSMEM_H
