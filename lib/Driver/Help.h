//===- Help.h - The help of each command ----------------------------------===//

#ifndef KOPT_LIB_DRIVER_HELP_H
#define KOPT_LIB_DRIVER_HELP_H

#include "Driver/CommandLine.h"

#include "llvm/Support/raw_ostream.h"

namespace kopt {

/// `kopt --help`, which lists the commands.
void writeGeneralHelp(llvm::raw_ostream &os);
void writeCommandHelp(Command command, llvm::raw_ostream &os);
void writeExplainHelp(llvm::raw_ostream &os);

} // namespace kopt

#endif // KOPT_LIB_DRIVER_HELP_H
