//===- LowerToLLVM.cpp - Upstream's lowerings, with their gaps closed -----===//

#include "Conversion/ExpandForNVVM.h"
#include "Conversion/FlattenFromTheEnd.h"
#include "Conversion/OwnBlockLoads.h"
#include "Dialect/Analysis/ArgumentUses.h"
#include "Dialect/Analysis/Findings.h"
#include "Dialect/Analysis/KernelFacts.h"
#include "Dialect/IR/Attributes.h"
#include "Dialect/Transforms/DependentDialects.h"
#include "Model/Events.h"

#include "mlir/Conversion/AffineToStandard/AffineToStandard.h"
#include "mlir/Conversion/GPUToNVVM/GPUToNVVMPass.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Conversion/NVGPUToNVVM/NVGPUToNVVM.h"
#include "mlir/Conversion/NVVMToLLVM/NVVMToLLVM.h"
#include "mlir/Conversion/ReconcileUnrealizedCasts/ReconcileUnrealizedCasts.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/Transforms/Passes.h"
#include "mlir/Dialect/NVGPU/IR/NVGPUDialect.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Pass/PassManager.h"
#include "llvm/BinaryFormat/Dwarf.h"
#include "llvm/Support/FormatVariadic.h"

namespace kopt {
#define GEN_PASS_DEF_LOWERTOLLVM
#include "kopt/Passes.h.inc"
} // namespace kopt

using namespace kopt;
using namespace mlir;

namespace {

/// Which of the optional lowerings a module needs. Skipping one saves a walk
/// and the building of its patterns.
struct Needs {
  bool nvgpu = true, metadata = true, affine = true, arithmetic = true,
       ownBlockLoads = true;

  static Needs of(Operation *module) {
    Needs needs{false, false, false, false, false};
    if (std::vector<Kernel> kernels = collectKernels(module); !kernels.empty())
      if (auto arch = llvm::expectedToOptional(kernels.front().arch("")))
        needs.ownBlockLoads = *arch && (*arch)->sm >= 120;
    module->walk([&](Operation *op) {
      StringRef dialect = op->getName().getDialectNamespace();
      needs.nvgpu |= dialect == "nvgpu" ||
                     llvm::any_of(op->getOperandTypes(), [](Type type) {
                       return isa<nvgpu::NVGPUDialect>(type.getDialect());
                     });
      needs.metadata |= isa<memref::SubViewOp, memref::ExpandShapeOp,
                            memref::CollapseShapeOp>(op);
      needs.affine |= dialect == "affine";
      needs.arithmetic |=
          isa<arith::CeilDivSIOp, arith::CeilDivUIOp, arith::FloorDivSIOp>(op);
    });
    return needs;
  }
};

/// An argument attribute that upstream discards, and the lowered parameter to
/// restore it on.
struct KeptAttribute {
  StringAttr function;
  unsigned parameter;
  NamedAttribute attribute;
};

constexpr StringLiteral kImmediatesAttr = "immediates";

/// Upstream merges blocks that differ only in an operand, which then stops
/// being a constant. Assembly and intrinsics may need a constant. So until the
/// lowering ends, their constants are copied into an attribute, which makes the
/// blocks differ.
struct KeepImmediatesPass : PassWrapper<KeepImmediatesPass, OperationPass<>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(KeepImmediatesPass)

  StringRef getName() const override { return "KeepImmediates"; }

  void runOnOperation() override {
    getOperation()->walk([](Operation *op) {
      if (!isa<LLVM::InlineAsmOp, LLVM::CallIntrinsicOp, LLVM::CallOp>(op))
        return;
      Builder b(op);
      auto constants = llvm::map_to_vector(op->getOperands(), [&](Value value) {
        Attribute constant = b.getUnitAttr();
        matchPattern(value, m_Constant(&constant));
        return constant;
      });
      op->setAttr(kImmediatesAttr, b.getArrayAttr(constants));
    });
  }
};

} // namespace

static void addUpstreamPasses(OpPassManager &passes, const Needs &needs,
                              bool barePointers) {
  if (needs.nvgpu)
    passes.addPass(createConvertNVGPUToNVVMPass());
  if (needs.ownBlockLoads)
    passes.addPass(createOwnBlockLoads());
  if (needs.metadata)
    passes.addPass(memref::createExpandStridedMetadataPass());
  if (needs.affine || needs.metadata)
    passes.addPass(createLowerAffinePass());
  if (needs.arithmetic)
    passes.addPass(arith::createArithExpandOpsPass());
  passes.addPass(createFlattenFromTheEnd());
  passes.addPass(createSCFToControlFlowPass());
  passes.addPass(createConvertNVVMToLLVMPass());
  passes.addPass(std::make_unique<KeepImmediatesPass>());
  ConvertGpuOpsToNVVMOpsOptions options;
  options.useBarePtrCallConv = barePointers;
  passes.addPass(createConvertGpuOpsToNVVMOps(options));
  passes.addPass(createReconcileUnrealizedCastsPass());
}

/// TMA reads a tensor map in place. A plain byval parameter whose address is
/// taken is copied to local memory, where TMA cannot.
static void keepByValue(FunctionOpInterface kernel, bool barePointers,
                        SmallVectorImpl<KeptAttribute> &kept,
                        Reporter &reporter) {
  Builder b(kernel);
  unsigned parameter = 0;
  for (auto [index, type] : llvm::enumerate(kernel.getArgumentTypes())) {
    unsigned first = std::exchange(
        parameter, parameter + parameterCountOf(type, barePointers));
    auto keep = [&](StringRef name, Attribute value) {
      kept.push_back(
          {kernel.getNameAttr(), first, b.getNamedAttr(name, value)});
    };
    auto byValue = kernel.getArgAttrOfType<TypeAttr>(index, "llvm.byval");
    if (!byValue || isa<BaseMemRefType>(type))
      continue;
    bool isConstant = kernel.getArgAttr(index, kGridConstantAttr) ||
                      kernel.getArgAttr(index, "nvvm.grid_constant");
    ArgumentUses uses = ArgumentUses::of(kernel.getArgument(index));
    if (uses.byTma && uses.mayWrite && !isConstant)
      std::ignore = reporter.emit(
          Rule::TensorMapWritten, uses.mayWrite->getLoc(),
          llvm::formatv("this op may write argument {0}, which TMA must read "
                        "in place",
                        index),
          "change a copy; or, if nothing writes it, mark the argument "
          "nvvm.grid_constant",
          {noteAt(uses.byTma->getLoc(), "TMA reads it here")});
    keep("llvm.byval", byValue);
    // A tensor map that the kernel only passes on is recognised by its size.
    bool isTensorMap =
        uses.byTma ||
        (isConstant && uses.mayWrite && isa<gpu::GPUFuncOp>(*kernel) &&
         DataLayout::closest(kernel).getTypeSize(byValue.getValue()) ==
             kTensorMapBytes);
    if (Attribute stated = kernel.getArgAttr(index, "llvm.align");
        stated || isTensorMap)
      keep("llvm.align",
           stated ? stated : b.getI64IntegerAttr(kTensorMapAlignment));
    if (isTensorMap || isConstant)
      keep("nvvm.grid_constant", b.getUnitAttr());
  }
}

/// Whether an earlier run recorded a signature that lowers to the kernel's
/// current arguments.
static bool isLoweredFromSignature(FunctionOpInterface kernel) {
  auto recorded = getTypedAttr<SignatureAttr>(kernel, kSignatureAttr);
  if (!recorded || !isa<LLVM::LLVMFuncOp>(*kernel))
    return false;
  unsigned parameters = 0;
  for (Type type : recorded.getArguments().getInputs())
    parameters += parameterCountOf(type, recorded.getBarePointers());
  return parameters == kernel.getNumArguments();
}

/// LLVM records one source line for each instruction. For a wait or a copy in
/// an inlined helper, the line of the call is the more useful one.
static Location lineToKeep(Operation *op) {
  Location location = op->getLoc();
  if (!isa<LLVM::InlineAsmOp>(op) &&
      !isa_and_nonnull<NVVM::NVVMDialect>(op->getDialect()))
    return location;
  while (auto site = dyn_cast<CallSiteLoc>(location)) {
    auto call = dyn_cast<NameLoc>(site.getCaller());
    if (!call || call.getName() != kInlinedCallName)
      break;
    location = call.getChildLoc();
  }
  return location;
}

/// Any debug information but bare line directives turns on ptxas's debug mode,
/// in which ptxas ignores setmaxnreg. So the input's debug information is
/// reduced to plain locations.
static void stripDebugInfo(Operation *module) {
  module->walk([](Operation *op) {
    if (isa<LLVM::DbgValueOp, LLVM::DbgDeclareOp, LLVM::DbgLabelOp>(op))
      return op->erase();
    if (auto global = dyn_cast<LLVM::GlobalOp>(op))
      global.removeDbgExprsAttr();
    if (isa<FileLineColLoc>(op->getLoc()))
      return;
    SourceLocation fileLocation = toSourceLocation(lineToKeep(op));
    op->setLoc(toLocation(op->getContext(), fileLocation));
  });
}

namespace {

struct LowerToLLVMPass : kopt::impl::LowerToLLVMBase<LowerToLLVMPass> {
  using LowerToLLVMBase::LowerToLLVMBase;

  void getDependentDialects(DialectRegistry &registry) const override {
    LowerToLLVMBase::getDependentDialects(registry);
    OpPassManager passes;
    addUpstreamPasses(passes, Needs(), barePointers);
    passes.getDependentDialects(registry);
    registry.insert<affine::AffineDialect, math::MathDialect, ub::UBDialect>();
  }

  SmallVector<KeptAttribute> recordSignatures(gpu::GPUModuleOp module,
                                              Reporter &reporter) {
    SmallVector<KeptAttribute> kept;
    for (auto function : module.getOps<FunctionOpInterface>()) {
      if (!isKernel(function))
        continue;
      reporter.kernel = function.getName().str();
      SmallVector<Type> types(function.getArgumentTypes());
      for (auto [index, type] : llvm::enumerate(types)) {
        auto memref = dyn_cast<BaseMemRefType>(type);
        if (memref && barePointers &&
            !LLVMTypeConverter::canConvertToBarePtr(memref))
          std::ignore = reporter.emit(
              Rule::InvalidOp, function.getLoc(),
              llvm::formatv(
                  "--bare-pointers needs static shapes and strides, got {0}",
                  type),
              "pass an !llvm.ptr and its sizes, or leave out the flag");
        if (!memref && function.getArgAttr(index, "llvm.byval"))
          type = NoneType::get(&getContext());
        if (auto map = dyn_cast_or_null<TypeAttr>(function.removeArgAttr(
                index, StringAttr::get(&getContext(), kTensorMapAttr))))
          type = map.getValue();
      }
      if (!isLoweredFromSignature(function))
        recordSignature(function, types, barePointers);
      serialiseAttributes(function);
      // Upstream prints the op's own block size under this name too, and text
      // with both entries does not parse.
      if (auto own = dyn_cast<gpu::GPUFuncOp>(*function);
          own && own.getKnownBlockSize())
        function->removeAttr("gpu.known_block_size");
      keepByValue(function, barePointers, kept, reporter);
    }
    reporter.kernel.clear();
    return kept;
  }

  static void fixUpKernels(gpu::GPUModuleOp module,
                           ArrayRef<KeptAttribute> kept) {
    SymbolTable symbols(module);
    for (const KeptAttribute &entry : kept)
      symbols.lookup<LLVM::LLVMFuncOp>(entry.function)
          .setArgAttr(entry.parameter, entry.attribute.getName(),
                      entry.attribute.getValue());
    for (auto function : module.getOps<LLVM::LLVMFuncOp>()) {
      if (isKernel(function))
        function->setAttr("nvvm.kernel", UnitAttr::get(module.getContext()));
      // Upstream turns known_block_size into a bound that ptxas refuses beside
      // an exact one.
      if (function->hasAttr(kRequiredBlockAttr))
        function->removeAttr(kMaxBlockAttr);
    }
  }

  /// Upstream gives each func.func a C wrapper, and sends a call of a
  /// declaration through a wrapper that no other file defines.
  static void removeWrappers(gpu::GPUModuleOp module,
                             ArrayRef<std::pair<StringAttr, bool>> functions) {
    SymbolTable symbols(module);
    for (auto [name, isDeclaration] : functions) {
      Operation *wrapper =
          symbols.lookup(("_mlir_ciface_" + name.getValue()).str());
      auto function = symbols.lookup<LLVM::LLVMFuncOp>(name);
      if (!wrapper || !function)
        continue;
      if (isDeclaration) {
        function.getBody().dropAllReferences();
        function.getBody().getBlocks().clear();
        function.setLinkage(LLVM::Linkage::External);
      }
      symbols.erase(wrapper);
    }
  }

  static void refuseLeftovers(gpu::GPUModuleOp module, Reporter &reporter) {
    for (Operation &symbol : module.getOps()) {
      Operation *left = nullptr;
      symbol.walk<WalkOrder::PreOrder>([&](Operation *op) {
        if (!isa_and_nonnull<LLVM::LLVMDialect, NVVM::NVVMDialect>(
                op->getDialect()) &&
            (!left || isa<UnrealizedConversionCastOp>(left)))
          left = op;
      });
      reporter.kernel = isKernel(&symbol) ? Kernel{&symbol}.name() : "";
      if (left)
        std::ignore = reporter.emit(
            Rule::NoLowering, left->getLoc(),
            "'" + left->getName().getStringRef() +
                "' has no lowering to NVVM here",
            "lower it before kopt runs, or write it with other ops");
    }
  }

  LogicalResult lower(gpu::GPUModuleOp module, Reporter &reporter) {
    SmallVector<KeptAttribute> kept = recordSignatures(module, reporter);
    if (reporter.failed())
      return failure();
    SmallVector<std::pair<StringAttr, bool>> unwrapped;
    for (auto function : module.getOps<func::FuncOp>())
      if (!function->hasAttr(LLVM::LLVMDialect::getEmitCWrapperAttrName()))
        unwrapped.emplace_back(function.getNameAttr(), function.isExternal());
    expandForNVVM(module);
    OpPassManager passes(gpu::GPUModuleOp::getOperationName());
    addUpstreamPasses(passes, Needs::of(module), barePointers);
    if (failed(runPipeline(passes, module)))
      return failure();
    module.walk([](Operation *op) { op->removeAttr(kImmediatesAttr); });
    removeWrappers(module, unwrapped);
    fixUpKernels(module, kept);
    refuseLeftovers(module, reporter);
    stripDebugInfo(module);
    if (lineInfo)
      addLineInfo(module);
    return failure(reporter.failed());
  }

  /// Upstream's pass for this would also annotate the host's functions.
  static void addLineInfo(gpu::GPUModuleOp module) {
    MLIRContext *context = module.getContext();
    auto fileOf = [](FileLineColLoc fileLocation) {
      return LLVM::DIFileAttr::get(fileLocation.getContext(),
                                   fileLocation.getFilename(), "");
    };
    auto unique = [&] { return DistinctAttr::create(UnitAttr::get(context)); };
    LLVM::DICompileUnitAttr unit;
    for (auto function : module.getOps<LLVM::LLVMFuncOp>()) {
      if (function.isExternal())
        continue;
      auto start = dyn_cast<FileLineColLoc>(function.getLoc());
      start = start ? start : FileLineColLoc::get(context, "unknown", 0, 0);
      LLVM::DIFileAttr file = fileOf(start);
      if (!unit)
        unit = LLVM::DICompileUnitAttr::get(
            unique(), llvm::dwarf::DW_LANG_C, file,
            StringAttr::get(context, "kopt"), /*isOptimized=*/true,
            LLVM::DIEmissionKind::DebugDirectivesOnly);
      auto scope = LLVM::DISubprogramAttr::get(
          context, unique(), unit, file, function.getNameAttr(),
          function.getNameAttr(), file, start.getLine(), start.getLine(),
          LLVM::DISubprogramFlags::Definition |
              LLVM::DISubprogramFlags::Optimized,
          LLVM::DISubroutineTypeAttr::get(context, {}), {}, {});
      function.getBody().walk([&](Operation *op) {
        auto fileLocation = dyn_cast<FileLineColLoc>(op->getLoc());
        if (!fileLocation)
          op->setLoc(start);
        else if (fileLocation.getFilename() != start.getFilename())
          op->setLoc(
              FusedLoc::get(context, {fileLocation},
                            LLVM::DILexicalBlockFileAttr::get(
                                context, scope, fileOf(fileLocation), 0)));
      });
      function->setLoc(FusedLoc::get(context, {start}, scope));
    }
  }

  void runOnOperation() override {
    Reporter reporter(getOperation());
    SmallVector<gpu::GPUModuleOp> modules;
    getOperation().walk<WalkOrder::PreOrder>([&](gpu::GPUModuleOp module) {
      modules.push_back(module);
      return WalkResult::skip();
    });
    for (gpu::GPUModuleOp module : modules)
      if (failed(lower(module, reporter)))
        return signalPassFailure();
  }
};

} // namespace
