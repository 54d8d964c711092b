//===- Opt.h - kopt as an opt tool ----------------------------------------===//

#ifndef KOPT_LIB_DRIVER_OPT_H
#define KOPT_LIB_DRIVER_OPT_H

namespace kopt {

/// Runs passes on a module, as mlir-opt does. Returns the exit status.
int runOpt(int argc, char **argv);

} // namespace kopt

#endif // KOPT_LIB_DRIVER_OPT_H
