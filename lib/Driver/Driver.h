//===- Driver.h - The commands, as functions ------------------------------===//
//
// Both the executables and the Python package's commands call these functions.
// Each returns the exit status.
//
//===----------------------------------------------------------------------===//

#ifndef KOPT_LIB_DRIVER_DRIVER_H
#define KOPT_LIB_DRIVER_DRIVER_H

#include "llvm/Support/Error.h"

namespace kopt {

int runKopt(int argc, char **argv);
/// A stand-in for ptxas that runs the real one, and then checks its output.
int runPtxasWrapper(int argc, char **argv);
/// Runs passes on a module, as mlir-opt does.
int runOpt(int argc, char **argv);

/// Prints the error as a finding, located at `file` if it has no location of
/// its own.
int printError(llvm::Error error, llvm::StringRef file = "");

} // namespace kopt

#endif // KOPT_LIB_DRIVER_DRIVER_H
