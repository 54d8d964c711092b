//===- Opt.cpp - kopt as an opt tool --------------------------------------===//

#include "Driver/Opt.h"
#include "Dialect/Transforms/Import/ParseModule.h"
#include "Driver/CommandLine.h"
#include "Pipeline/ParameterOption.h"
#include "Report/Catalogue.h"
#include "Support/Files.h"
#include "Support/Guard.h"
#include "Support/Spelling.h"
#include "kopt/Pipeline/Pipeline.h"

#include "mlir/Conversion/Passes.h"
#include "mlir/Dialect/GPU/Transforms/Passes.h"
#include "mlir/Dialect/MemRef/Transforms/Passes.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "mlir/Transforms/Passes.h"

using namespace kopt;
using namespace llvm;

/// Registers the upstream passes that a test may run around kopt's own.
static void registerUpstreamPasses() {
  mlir::registerTransformsPasses();
  mlir::registerGpuKernelOutliningPass();
  mlir::registerGpuNVVMAttachTarget();
  mlir::memref::registerExpandStridedMetadataPass();
  mlir::registerArithToLLVMConversionPass();
  mlir::registerConvertControlFlowToLLVMPass();
  mlir::registerConvertFuncToLLVMPass();
  mlir::registerConvertGpuOpsToNVVMOps();
  mlir::registerConvertIndexToLLVMPass();
  mlir::registerConvertNVGPUToNVVMPass();
  mlir::registerConvertNVVMToLLVMPass();
  mlir::registerFinalizeMemRefToLLVMConversionPass();
  mlir::registerLowerAffinePass();
  mlir::registerReconcileUnrealizedCastsPass();
  mlir::registerSCFToControlFlowPass();
}

/// Rejects unknown flags with exit status 2. LLVM's parser would exit with 1,
/// which means an error in the input.
static Error checkFlagsAreKnown(ArrayRef<const char *> arguments) {
  SmallVector<StringRef> names;
  for (const auto &entry : cl::getRegisteredOptions())
    names.push_back(entry.first);
  sort(names);
  for (StringRef argument : arguments) {
    StringRef name = argument.split('=').first;
    if (name.consume_front("--") && name.size() > 1 && isAlpha(name.front()) &&
        !is_contained(names, name))
      return makeError(Rule::InvalidUsage, {},
                       "unknown option '--" + name + "'; did you mean '--" +
                           nearestSpelling(name, names) + "'?");
  }
  return Error::success();
}

int kopt::runOpt(int argc, char **argv) {
  static cl::list<std::string> assignments(
      "param", cl::value_desc("NAME=VALUE"),
      cl::desc("Set a size that the input declares with #kopt.param"));
  Parameters parameters;
  mlir::DialectRegistry registry;
  parameters.attachTo(registry);
  registerDialects(registry);
  registerHostDialects(registry);
  registerPasses();
  registerUpstreamPasses();
  std::string header =
      mlir::registerCLIOptions("kopt, as an opt tool", registry);
  // Keep errors from printing a whole module. Disable threading, because
  // crashes are caught only on the guarded thread.
  std::vector<const char *> arguments(argv, argv + argc);
  for (StringRef flag :
       {"--mlir-print-op-on-diagnostic=false", "--mlir-disable-threading=true"})
    if (none_of(arguments, [&](StringRef given) {
          return given.contains(flag.drop_front(2).split('=').first);
        }))
      arguments.insert(arguments.begin() + 1, flag.data());
  if (Error error = checkFlagsAreKnown(arguments))
    return printError(std::move(error));
  auto [inputPath, outputPath] = mlir::parseCLIOptions(
      int(arguments.size()), const_cast<char **>(arguments.data()), header);
  mlir::MlirOptMainConfig config =
      mlir::MlirOptMainConfig::createFromCLOptions();
  if (config.shouldShowDialects() || config.shouldListPasses())
    return mlir::asMainReturnCode(
        mlir::MlirOptMain(argc, argv, inputPath, outputPath, registry));

  if (Error error = readParameters(assignments, parameters))
    return printError(std::move(error));
  auto file = readFile(inputPath);
  auto input = file ? prepareForParser(**file) : file.takeError();
  if (!input)
    return printError(input.takeError(), inputPath);
  std::string output;
  raw_string_ostream os(output);
  bool succeeded = false;
  if (auto fatal = runGuarded([&] {
        succeeded = mlir::succeeded(
            mlir::MlirOptMain(os, std::move(*input), registry, config));
      }))
    return printError(makeError(*fatal, inputPath), inputPath);
  if (Error error =
          succeeded ? parameters.checkAllAreDeclared() : Error::success())
    return printError(blameParameterOption(std::move(error)));
  // With --split-input-file, the parts that passed are still useful on stdout.
  if (succeeded || outputPath == "-")
    if (Error error = writeFile(outputPath, output))
      return printError(std::move(error), inputPath);
  return succeeded ? 0 : 1;
}
