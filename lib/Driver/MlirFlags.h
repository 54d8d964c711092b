//===- MlirFlags.h - MLIR's flags for printing IR, for `compile` ----------===//

#ifndef KOPT_LIB_DRIVER_MLIRFLAGS_H
#define KOPT_LIB_DRIVER_MLIRFLAGS_H

#include "kopt/Pipeline/Options.h"

#include "llvm/ADT/ArrayRef.h"

namespace kopt {

/// Parses flags such as `--mlir-print-ir-after=PASS`, which are global to the
/// process, and makes the options apply them.
llvm::Error takeMlirFlags(llvm::ArrayRef<std::string> flags, Options &options);

} // namespace kopt

#endif // KOPT_LIB_DRIVER_MLIRFLAGS_H
