//===- FlattenFromTheEnd.h - scf to cf, in linear time --------------------===//

#ifndef KOPT_LIB_CONVERSION_FLATTENFROMTHEEND_H
#define KOPT_LIB_CONVERSION_FLATTENFROMTHEEND_H

#include "mlir/Pass/Pass.h"

namespace kopt {

/// Lowers branches and sequential loops with upstream's patterns, last op
/// first. Each pattern splits the op's block and moves every op that follows,
/// so upstream's first-to-last order takes quadratic time and memory.
std::unique_ptr<mlir::Pass> createFlattenFromTheEnd();

} // namespace kopt

#endif // KOPT_LIB_CONVERSION_FLATTENFROMTHEEND_H
