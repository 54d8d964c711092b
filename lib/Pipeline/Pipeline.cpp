//===- Pipeline.cpp - The order of kopt's passes, and their registration --===//

#include "Dialect/Transforms/DependentDialects.h"
#include "Dialect/Transforms/Import/ParseModule.h"
#include "Dialect/Transforms/Memory/PlanSmem.h"
#include "Pipeline/Backend.h"
#include "Pipeline/OptionTable.h"
#include "Pipeline/Stages.h"

#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/ComplexToLLVM/ComplexToLLVM.h"
#include "mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h"
#include "mlir/Conversion/FuncToLLVM/ConvertFuncToLLVM.h"
#include "mlir/Conversion/IndexToLLVM/IndexToLLVM.h"
#include "mlir/Conversion/MathToLLVM/MathToLLVM.h"
#include "mlir/Conversion/MemRefToLLVM/MemRefToLLVM.h"
#include "mlir/Conversion/NVVMToLLVM/NVVMToLLVM.h"
#include "mlir/Conversion/UBToLLVM/UBToLLVM.h"
#include "mlir/Conversion/VectorToLLVM/ConvertVectorToLLVM.h"
#include "mlir/Dialect/Func/Extensions/InlinerExtension.h"
#include "mlir/Dialect/LLVMIR/Transforms/InlinerInterfaceImpl.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Target/LLVM/NVVM/Target.h"
#include "mlir/Target/LLVMIR/Dialect/GPU/GPUToLLVMIRTranslation.h"

#include <mutex>

namespace kopt {
namespace {
#define GEN_PASS_REGISTRATION
#include "kopt/Passes.h.inc"
} // namespace
} // namespace kopt

using namespace kopt;
using namespace mlir;

void kopt::registerDialects(DialectRegistry &registry) {
  registerDeviceDialects(registry);
  arith::registerConvertArithToLLVMInterface(registry);
  cf::registerConvertControlFlowToLLVMInterface(registry);
  index::registerConvertIndexToLLVMInterface(registry);
  registerConvertComplexToLLVMInterface(registry);
  registerConvertFuncToLLVMInterface(registry);
  registerConvertMathToLLVMInterface(registry);
  registerConvertMemRefToLLVMInterface(registry);
  registerConvertNVVMToLLVMInterface(registry);
  ub::registerConvertUBToLLVMInterface(registry);
  vector::registerConvertVectorToLLVMInterface(registry);
  func::registerInlinerExtension(registry);
  LLVM::registerInlinerInterface(registry);
  NVVM::registerInlinerInterface(registry);
  NVVM::registerNVVMTargetInterfaceExternalModels(registry);
  gpu::registerOffloadingLLVMTranslationInterfaceExternalModels(registry);
}

std::vector<std::unique_ptr<Pass>>
kopt::createLoweringStages(const Options &options, bool assembles) {
  using List = SmallVector<std::string>;
  List arguments = llvm::to_vector_of<std::string>(ptxasArgumentsOf(options)),
       mlirFiles;
  llvm::copy_if(options.link, std::back_inserter(mlirFiles),
                std::not_fn(isLlvmFile));

  std::vector<std::unique_ptr<Pass>> stages;
  stages.push_back(createPrepare(
      {options.arch,
       options.block ? llvm::to_vector_of<unsigned>(*options.block)
                     : SmallVector<unsigned>(),
       mlirFiles, List(ArrayRef(options.allow)),
       List(ArrayRef(options.deny))}));
  stages.push_back(createInlineIntoKernels());
  stages.push_back(createLowerRings({options.waitLimitMs}));
  stages.push_back(createLowerRoles({arguments}));
  llvm::move(createMemoryPasses("", options.smemLayout),
             std::back_inserter(stages));
  stages.push_back(
      createCheckRegisters({"", arguments, /*errorsOnly=*/assembles}));
  if (options.pinRegisters && !assembles)
    stages.push_back(createPinRegisters({arguments}));
  stages.push_back(createConvertKoptToNVVM());
  stages.push_back(createLowerToLLVM({options.barePointers, options.lineInfo}));
  return stages;
}

void kopt::buildPipeline(OpPassManager &passes, const Options &options) {
  for (std::unique_ptr<Pass> &stage :
       createLoweringStages(options, /*assembles=*/true))
    passes.addPass(std::move(stage));
  passes.addPass(createAssembleStage(options));
  passes.addPass(createVerifyStage(options));
}

namespace {

/// The options of `kopt-pipeline`, which are made from the table.
class PipelineOptions : public PassPipelineOptions<PipelineOptions> {
public:
  PipelineOptions() {
    for (const OptionInfo &option : allOptions()) {
      if (option.reach < OptionInfo::Pipeline)
        continue;
      // A pass option lists all of its values at once, so these two names are
      // plural.
      StringRef name = option.name == "ptxas-arg" ? "ptxas-args"
                       : option.name == "arg"     ? "args"
                                                  : option.stem();
      llvm::cl::desc help(option.name.starts_with("no-") ? "On by default"
                                                         : option.help);
      if (option.isFlag())
        flags.try_emplace(&option, *this, name, help);
      else if (option.isList())
        lists.try_emplace(&option, *this, name, help);
      else
        values.try_emplace(&option, *this, name, help);
    }
  }

  llvm::Error applyTo(Options &options) const {
    SmallVector<std::pair<std::string, StringRef>> settings;
    for (const auto &[option, given] : flags)
      if (given.hasValue())
        settings.emplace_back(((given ? "" : "no-") + option->stem()).str(),
                              "");
    for (const auto &[option, given] : values)
      if (!given.empty())
        settings.emplace_back(option->name, given);
    for (const auto &[option, given] : lists)
      for (const std::string &value : given)
        settings.emplace_back(option->name, value);
    for (const auto &[name, value] : settings)
      if (llvm::Error error = options.set(name, value))
        return error;
    return llvm::Error::success();
  }

private:
  std::map<const OptionInfo *, Option<bool>> flags;
  std::map<const OptionInfo *, Option<std::string>> values;
  std::map<const OptionInfo *, ListOption<std::string>> lists;
};

} // namespace

static LogicalResult
buildNamedPipeline(OpPassManager &passes, StringRef text,
                   function_ref<LogicalResult(const Twine &)> fail) {
  PipelineOptions given;
  if (failed(given.parseFromString(text)))
    return failure();
  Options options;
  if (llvm::Error error = given.applyTo(options))
    return fail(toString(std::move(error)));
  buildPipeline(passes, options);
  return success();
}

void kopt::registerPasses() {
  static std::once_flag once;
  std::call_once(once, [] {
    registerKoptPasses();
    registerPassPipeline(
        "kopt-pipeline", "From kernels to a verified gpu.binary",
        buildNamedPipeline,
        [](function_ref<void(const mlir::detail::PassOptions &)> describe) {
          describe(PipelineOptions());
        });
  });
}
