//===- ThreadId.h - The thread's position in its block --------------------===//

#ifndef KOPT_LIB_DIALECT_IR_THREADID_H
#define KOPT_LIB_DIALECT_IR_THREADID_H

#include "mlir/IR/Builders.h"

namespace kopt {

mlir::Value buildLinearThreadId(mlir::ImplicitLocOpBuilder &b);

} // namespace kopt

#endif // KOPT_LIB_DIALECT_IR_THREADID_H
