//===- Driver.h - The commands, as functions ------------------------------===//
//
// Both the executables and the Python package's commands call these functions.
// Each returns the exit status.
//
//===----------------------------------------------------------------------===//

#ifndef KOPT_LIB_DRIVER_DRIVER_H
#define KOPT_LIB_DRIVER_DRIVER_H

namespace kopt {

int runKopt(int argc, char **argv);
/// A stand-in for ptxas that runs the real one, and then checks its output.
int runPtxasWrapper(int argc, char **argv);

} // namespace kopt

#endif // KOPT_LIB_DRIVER_DRIVER_H
