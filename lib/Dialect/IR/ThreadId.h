//===- ThreadId.h - The thread's position in its block --------------------===//

#ifndef KOPT_LIB_DIALECT_IR_THREADID_H
#define KOPT_LIB_DIALECT_IR_THREADID_H

#include "mlir/IR/Builders.h"

namespace kopt {

mlir::Value buildLinearThreadId(mlir::ImplicitLocOpBuilder &b);
/// The index of the thread's warp, or of its warpgroup, as an i32.
mlir::Value buildGroupIndex(mlir::ImplicitLocOpBuilder &b,
                            unsigned threadsPerGroup);

} // namespace kopt

#endif // KOPT_LIB_DIALECT_IR_THREADID_H
