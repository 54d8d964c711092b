//===- FlattenFromTheEnd.h - scf to cf, in linear time --------------------===//

#ifndef KOPT_LIB_CONVERSION_FLATTENFROMTHEEND_H
#define KOPT_LIB_CONVERSION_FLATTENFROMTHEEND_H

#include "mlir/Pass/Pass.h"

namespace kopt {

/// Lowers branches and sequential loops with upstream's patterns. Each splits
/// its block and moves all that follows it, so upstream's own order, from the
/// start, takes quadratic time and memory.
std::unique_ptr<mlir::Pass> createFlattenFromTheEnd();

} // namespace kopt

#endif // KOPT_LIB_CONVERSION_FLATTENFROMTHEEND_H
