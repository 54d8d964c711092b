//===- Pipeline.cpp - The order of kopt's passes, and their registration --===//

#include "Dialect/Transforms/DependentDialects.h"
#include "Dialect/Transforms/Import/ParseModule.h"
#include "Pipeline/Backend.h"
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
  stages.push_back(createLowerRoles({arguments}));
  stages.push_back(createPlanSmem({"", options.smemLayout}));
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
  passes.addPass(createVerifySass());
}

namespace {

struct PipelineOptions : PassPipelineOptions<PipelineOptions> {
  Option<std::string> arch{
      *this, "arch", llvm::cl::desc("The target, if the input names none")};
  Option<std::string> smemLayout{*this, "smem-layout",
                                 llvm::cl::desc("bump or pack"),
                                 llvm::cl::init("bump")};
  Option<bool> barePointers{
      *this, "bare-pointers",
      llvm::cl::desc("Pass a static memref as one pointer")};
  Option<bool> pinRegisters{*this, "pin-registers",
                            llvm::cl::desc("Add launch bounds"),
                            llvm::cl::init(true)};
  Option<bool> relocatable{*this, "relocatable",
                           llvm::cl::desc("Assemble with ptxas -c")};
  Option<bool> lineInfo{*this, "line-info", llvm::cl::desc("Keep source lines"),
                        llvm::cl::init(true)};
  Option<std::string> ptxas{*this, "ptxas", llvm::cl::desc("The ptxas to run")};
  ListOption<std::string> ptxasArguments{
      *this, "ptxas-args", llvm::cl::desc("Extra arguments for ptxas")};
  ListOption<std::string> link{*this, "link",
                               llvm::cl::desc("Device code to link")};
  ListOption<std::string> allow{*this, "allow",
                                llvm::cl::desc("Errors to lower to warnings")};
  ListOption<std::string> deny{*this, "deny",
                               llvm::cl::desc("Warnings to raise to errors")};
};

} // namespace

static void buildNamedPipeline(OpPassManager &passes,
                               const PipelineOptions &given) {
  Options options;
  options.arch = given.arch;
  options.smemLayout = given.smemLayout;
  options.barePointers = given.barePointers;
  options.pinRegisters = given.pinRegisters;
  options.relocatable = given.relocatable;
  options.lineInfo = given.lineInfo;
  options.ptxas = given.ptxas;
  for (auto [list, values] :
       {std::pair(&options.ptxasArguments, &given.ptxasArguments),
        {&options.link, &given.link},
        {&options.allow, &given.allow},
        {&options.deny, &given.deny}})
    list->assign(values->begin(), values->end());
  buildPipeline(passes, options);
}

void kopt::registerPasses() {
  static std::once_flag once;
  std::call_once(once, [] {
    registerKoptPasses();
    PassPipelineRegistration<PipelineOptions>(
        "kopt-pipeline", "From kernels to a verified gpu.binary",
        buildNamedPipeline);
  });
}
