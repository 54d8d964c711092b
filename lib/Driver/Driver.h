//===- Driver.h - The commands, as functions ------------------------------===//
//
// The programs and the Python package's commands both call these. Each returns
// the exit status.
//
//===----------------------------------------------------------------------===//

#ifndef KOPT_LIB_DRIVER_DRIVER_H
#define KOPT_LIB_DRIVER_DRIVER_H

#include "llvm/Support/Error.h"

namespace kopt {

int runKopt(int argc, char **argv);
/// A stand-in for ptxas that runs the real one, and then checks its output.
int runPtxasWrapper(int argc, char **argv);
/// kopt as an opt tool.
int runOpt(int argc, char **argv);

/// Prints the error as a finding, at `file` if it has no place of its own.
int printError(llvm::Error error, llvm::StringRef file = "");

} // namespace kopt

#endif // KOPT_LIB_DRIVER_DRIVER_H
