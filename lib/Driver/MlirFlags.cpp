//===- MlirFlags.cpp - MLIR's flags for printing IR, for `compile` --------===//

#include "Driver/MlirFlags.h"

#include "Report/Catalogue.h"
#include "kopt/Pipeline/Pipeline.h"

#include "mlir/IR/AsmState.h"
#include "mlir/Pass/PassManager.h"
#include "llvm/Support/CommandLine.h"

using namespace kopt;
using namespace llvm;

Error kopt::takeMlirFlags(ArrayRef<std::string> flags, Options &options) {
  if (flags.empty())
    return Error::success();
  registerPasses();
  mlir::registerAsmPrinterCLOptions();
  mlir::registerPassManagerCLOptions();
  std::vector<const char *> arguments{"kopt"};
  for (const std::string &flag : flags)
    arguments.push_back(flag.c_str());
  std::string problem;
  raw_string_ostream os(problem);
  if (!cl::ParseCommandLineOptions(int(arguments.size()), arguments.data(), "",
                                   &os))
    return makeError(Rule::InvalidUsage, {},
                     "MLIR does not accept '" + join(flags, " ") + "'",
                     "see `kopt --help-passes`");
  options.configurePasses = [](mlir::PassManager &passes) {
    // This fails only in a multithreaded context, and a compile uses one
    // thread.
    std::ignore = mlir::applyPassManagerCLOptions(passes);
  };
  return Error::success();
}
