//===- GatherKernels.cpp - From any input to one gpu.module ---------------===//

#include "Dialect/Transforms/Import/GatherKernels.h"
#include "Dialect/Analysis/Findings.h"
#include "Dialect/Transforms/Import/ParseModule.h"
#include "Support/Dependencies.h"
#include "Support/Guard.h"

#include "mlir/Dialect/GPU/Transforms/Passes.h"
#include "mlir/Dialect/GPU/Utils/GPUUtils.h"
#include "mlir/Pass/PassManager.h"

using namespace kopt;
using namespace mlir;

/// Outlining discards a launch's attributes, so a temporary cast in the body
/// carries them under this name.
static constexpr StringLiteral kCarrierAttr = "launch_attributes";

static bool isDeclaration(Operation *op) {
  if (auto global = dyn_cast<memref::GlobalOp>(op))
    return global.isExternal();
  auto function = dyn_cast<FunctionOpInterface>(op);
  return function && function.isExternal();
}

static LogicalResult outlineLaunches(ModuleOp module) {
  bool found = false;
  module.walk([&](gpu::LaunchOp launch) {
    found = true;
    // Constants move in, so that roles and barrier counts can be evaluated.
    std::ignore = sinkOperationsIntoLaunchOp(launch, [](Operation *op) {
      return op->hasTrait<OpTrait::ConstantLike>();
    });
    auto builder = OpBuilder::atBlockBegin(&launch.getBody().front());
    UnrealizedConversionCastOp::create(builder, launch.getLoc(),
                                       builder.getI1Type(), ValueRange())
        ->setAttr(kCarrierAttr, builder.getDictionaryAttr(llvm::to_vector(
                                    launch->getDialectAttrs())));
  });
  if (!found)
    return success();
  PassManager passes(module.getContext());
  passes.enableVerifier(false);
  passes.addPass(createGpuKernelOutliningPass());
  if (failed(passes.run(module)))
    return failure();
  module.walk([](UnrealizedConversionCastOp carrier) {
    auto attributes = carrier->getAttrOfType<DictionaryAttr>(kCarrierAttr);
    if (!attributes)
      return;
    for (NamedAttribute attribute : attributes)
      carrier->getParentOp()->setAttr(attribute.getName(),
                                      attribute.getValue());
    carrier.erase();
  });
  return success();
}

/// Copies the symbols, and every symbol that they use, into `target`.
static void copyWithDependencies(ArrayRef<Operation *> roots,
                                 gpu::GPUModuleOp target) {
  SymbolTableCollection symbols;
  llvm::SetVector<Operation *> needed(roots.begin(), roots.end());
  for (size_t i = 0; i < needed.size(); ++i)
    if (auto uses = SymbolTable::getSymbolUses(needed[i]))
      for (const SymbolTable::SymbolUse &use : *uses)
        if (Operation *used =
                symbols.lookupNearestSymbolFrom(needed[i], use.getSymbolRef()))
          needed.insert(used);
  auto builder = OpBuilder::atBlockEnd(target.getBody());
  for (Operation *op : needed)
    builder.clone(*op);
}

/// Moves kernels that are directly in a builtin.module into a new gpu.module.
static void wrapLooseKernels(ModuleOp module) {
  auto loose = llvm::filter_to_vector(llvm::make_pointer_range(module.getOps()),
                                      isKernel);
  if (loose.empty())
    return;
  OpBuilder builder(module.getContext());
  auto wrapper = gpu::GPUModuleOp::create(builder, module.getLoc(), "kernels");
  copyWithDependencies(loose, wrapper);
  SymbolTable(module).insert(wrapper, loose.front()->getIterator());
  for (Operation *kernel : loose)
    kernel->erase();
}

namespace {

/// Moves symbols into one table, as a linker would: a definition replaces a
/// declaration, and any other clash gets a numeric suffix.
class Merger {
public:
  explicit Merger(Operation *target) : target(target), table(target) {}

  /// `renamed` is called for each symbol whose name changes.
  void
  absorb(Operation *source,
         function_ref<void(StringAttr from, StringAttr to)> renamed = nullptr) {
    SymbolTable own(source);
    auto ops =
        llvm::to_vector(llvm::make_pointer_range(source->getRegion(0).front()));
    for (Operation *op : ops) {
      auto name =
          op->getAttrOfType<StringAttr>(SymbolTable::getSymbolAttrName());
      Operation *existing = name ? table.lookup(name) : nullptr;
      if (!existing || isDeclaration(op) || isDeclaration(existing))
        continue;
      StringAttr fresh = name;
      while (table.lookup(fresh) || own.lookup(fresh))
        fresh = StringAttr::get(op->getContext(), name.getValue() + "_" +
                                                      Twine(++suffixes[name]));
      std::ignore = SymbolTable::replaceAllSymbolUses(name, fresh, source);
      SymbolTable::setSymbolName(op, fresh);
      if (renamed)
        renamed(name, fresh);
    }
    for (Operation *op : ops)
      moveIn(op);
  }

private:
  void moveIn(Operation *op) {
    auto name = op->getAttrOfType<StringAttr>(SymbolTable::getSymbolAttrName());
    Operation *existing = name ? table.lookup(name) : nullptr;
    if (existing && isDeclaration(op))
      return;
    if (existing)
      table.erase(existing);
    Block &body = target->getRegion(0).front();
    op->moveBefore(&body, body.end());
    if (name)
      table.insert(op);
  }

  Operation *target;
  SymbolTable table;
  DenseMap<StringAttr, unsigned> suffixes;
};

} // namespace

static LogicalResult flatten(ModuleOp module) {
  for (ModuleOp nested : llvm::to_vector(module.getOps<ModuleOp>())) {
    // A transform script is not part of the program, and needs its own module.
    if (nested->hasAttr("transform.with_named_sequence") &&
        collectKernels(nested).empty())
      continue;
    if (failed(flatten(nested)))
      return failure();
    nested->remove();
    Merger(module).absorb(nested);
    nested.erase();
  }
  wrapLooseKernels(module);
  return outlineLaunches(module);
}

static void linkFile(StringRef path, Merger &merger, MLIRContext *context,
                     Reporter &reporter) {
  auto buffer = readDependency(path);
  if (!buffer)
    return reporter.emit(buffer.takeError(), UnknownLoc::get(context));
  WorkScope scope;
  OwningOpRef<ModuleOp> linked = parseModule(**buffer, context);
  if (!linked || failed(flatten(*linked))) {
    std::ignore = reporter.emit(Rule::LinkFailed,
                                FileLineColLoc::get(context, path, 0, 0),
                                "this file cannot be linked");
    return;
  }
  auto modules = llvm::to_vector(linked->getOps<gpu::GPUModuleOp>());
  for (gpu::GPUModuleOp module : modules)
    merger.absorb(module);
  if (modules.empty())
    merger.absorb(*linked);
}

gpu::GPUModuleOp kopt::gatherKernels(ModuleOp module,
                                     ArrayRef<std::string> link,
                                     Reporter &reporter) {
  if (failed(flatten(module))) {
    std::ignore = reporter.emit(Rule::NoLowering, module.getLoc(),
                                "a gpu.launch cannot be outlined");
    return nullptr;
  }
  auto modules = llvm::to_vector(module.getOps<gpu::GPUModuleOp>());
  if (modules.empty())
    return nullptr;
  module->setAttr(gpu::GPUDialect::getContainerModuleAttrName(),
                  UnitAttr::get(module.getContext()));
  DenseMap<StringAttr, SmallVector<gpu::LaunchFuncOp>> launches;
  module.walk([&](gpu::LaunchFuncOp launch) {
    launches[launch.getKernelModuleName()].push_back(launch);
  });

  gpu::GPUModuleOp target = modules.front();
  llvm::SetVector<Attribute> targets;
  Merger merger(target);
  for (gpu::GPUModuleOp source : modules) {
    if (source.getTargets())
      targets.insert_range(*source.getTargets());
    if (source == target)
      continue;
    DenseMap<StringAttr, StringAttr> names;
    merger.absorb(source,
                  [&](StringAttr from, StringAttr to) { names[from] = to; });
    for (gpu::LaunchFuncOp launch : launches.lookup(source.getSymNameAttr()))
      launch.setKernelAttr(SymbolRefAttr::get(
          target.getSymNameAttr(),
          {FlatSymbolRefAttr::get(names.lookup_or(launch.getKernelName(),
                                                  launch.getKernelName()))}));
    source.erase();
  }
  if (!targets.empty())
    target.setTargetsAttr(
        ArrayAttr::get(module.getContext(), targets.getArrayRef()));
  for (const std::string &path : link)
    linkFile(path, merger, module.getContext(), reporter);
  return target;
}
