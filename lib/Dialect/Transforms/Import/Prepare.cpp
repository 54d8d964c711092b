//===- Prepare.cpp - Gather all kernels, and check the input --------------===//

#include "Dialect/Analysis/Findings.h"
#include "Dialect/IR/Attributes.h"
#include "Dialect/Transforms/DependentDialects.h"
#include "Dialect/Transforms/Import/CheckAssembly.h"
#include "Dialect/Transforms/Import/ChooseTarget.h"
#include "Dialect/Transforms/Import/GatherKernels.h"
#include "Dialect/Transforms/Import/ParseModule.h"
#include "Report/ClusterSize.h"
#include "Report/Names.h"
#include "Support/Spelling.h"

#include "mlir/Conversion/AffineToStandard/AffineToStandard.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/DLTI/DLTI.h"
#include "mlir/Pass/PassManager.h"
#include "llvm/Support/FormatVariadic.h"

namespace kopt {
#define GEN_PASS_DEF_PREPARE
#include "kopt/Passes.h.inc"
} // namespace kopt

using namespace kopt;
using namespace mlir;
using llvm::formatv;

static bool isPtxIdentifier(StringRef name) {
  auto isSymbol = [](char c) { return c == '_' || c == '$'; };
  return !name.empty() &&
         (llvm::isAlpha(name.front()) ||
          (isSymbol(name.front()) && name.size() > 1)) &&
         llvm::all_of(
             name, [&](char c) { return llvm::isAlnum(c) || isSymbol(c); }) &&
         name != "WARP_SZ";
}

/// Symbols that nothing outside can name are renamed on the way to PTX.
static void checkName(Operation *op, Reporter &reporter) {
  auto symbol = dyn_cast<SymbolOpInterface>(op);
  if (!symbol || isPtxIdentifier(symbol.getName()) ||
      symbol.getName().starts_with("llvm."))
    return;
  auto function = dyn_cast<FunctionOpInterface>(op);
  auto global = dyn_cast<LLVM::GlobalOp>(op);
  bool isHidden = function ? !isKernel(op) && !function.isExternal()
                  : global ? llvm::is_contained({LLVM::Linkage::Internal,
                                                 LLVM::Linkage::Private},
                                                global.getLinkage())
                           : symbol.isPrivate();
  if (!isHidden)
    std::ignore = reporter.emit(
        Rule::BadName, op->getLoc(),
        "PTX does not allow the name '" + symbol.getName() + "'",
        "use ASCII letters, digits, '_' and '$', and start with a letter");
}

static void checkAttributeNames(Operation *op, Reporter &reporter) {
  const StringRef known[] = {
      kRequiredBlockAttr,       kMaxBlockAttr,     kMinBlocksAttr,
      kMaxRegistersAttr,        kClusterAttr,      "nvvm.cluster_max_blocks",
      "nvvm.blocksareclusters", "nvvm.kernel",     "known_block_size",
      "gpu.known_block_size",   "known_grid_size", "known_cluster_size"};
  for (NamedAttribute attribute : op->getDiscardableAttrs()) {
    StringRef name = attribute.getName(),
              nearest = nearestSpelling(name, known);
    if (name != nearest &&
        (name.starts_with("nvvm.") || name.edit_distance(nearest) <= 2 ||
         ("nvvm." + name).str() == nearest))
      std::ignore = reporter.emit(Rule::UnknownAttribute, op->getLoc(),
                                  "unknown attribute '" + name +
                                      "'; did you mean '" + nearest + "'?");
  }
}

static void checkArgumentAttributes(FunctionOpInterface function,
                                    Reporter &reporter) {
  for (auto [index, type] : llvm::enumerate(function.getArgumentTypes())) {
    for (NamedAttribute attribute : function.getArgAttrs(index)) {
      StringRef name = attribute.getName();
      auto suggest = [&](StringRef meant) {
        std::ignore = reporter.emit(Rule::UnknownAttribute, function.getLoc(),
                                    "unknown argument attribute '" + name +
                                        "'; did you mean '" + meant + "'?");
      };
      if (name.starts_with("nvvm.") && name != "nvvm.grid_constant")
        suggest("nvvm.grid_constant");
      else if (name.starts_with("kopt.") &&
               !llvm::is_contained(
                   {kConstantAttr, kTensorMapAttr, kGridConstantAttr}, name))
        suggest(kConstantAttr);
      else if (name == kConstantAttr &&
               (!isKernel(function) || !isa<UnitAttr>(attribute.getValue()) ||
                type.isIntOrIndexOrFloat()))
        std::ignore = reporter.emit(
            Rule::InvalidOp, function.getLoc(),
            formatv("{0} takes no value, and marks an array of a kernel; "
                    "argument {1} of '{2}' has the type {3}",
                    kConstantAttr, index, function.getName(), type),
            "write {kopt.constant} on a kernel's memref, pointer or tensor "
            "map");
    }
  }
}

static void checkBlock(const Kernel &kernel, Reporter &reporter) {
  struct Claim {
    Dim3 block;
    std::string source;
    Location location;
    std::string str() const {
      return source + " is " + joinNumbers(block, " x ");
    }
  };
  SmallVector<Claim> claims;
  auto claim = [&](std::optional<Dim3> block, StringRef source, Operation *op) {
    if (block)
      claims.push_back({*block, source.str(), op->getLoc()});
  };
  claim(kernel.knownBlock(), "known_block_size", kernel.op);
  claim(readExtent(kernel.op->getAttr(kRequiredBlockAttr)), kRequiredBlockAttr,
        kernel.op);
  bool isExact = !claims.empty();
  for (Operation *launch : kernel.launches)
    claim(constantBlockOf(launch), "the launch's block", launch);
  claim(readExtent(kernel.op->getAttr(kMaxBlockAttr)), kMaxBlockAttr,
        kernel.op);

  for (const Claim &claim : claims) {
    auto refuse = [&](const Twine &message, const Twine &fix) {
      std::ignore =
          reporter.emit(Rule::BadLaunchShape, claim.location, message, fix);
    };
    if (!isLaunchable(claim.block))
      return refuse(
          formatv(
              "a block has 1 to {0} threads, and at most {1} along z, but {2}",
              kMaxThreadsPerBlock, kMaxBlockDepth, claim.str()),
          "use a smaller block");
    bool conflicts = claim.source == kMaxBlockAttr
                         ? volume(claim.block) < volume(claims.front().block)
                         : isExact && claim.block != claims.front().block;
    if (conflicts)
      return refuse("the block sizes conflict: " + claims.front().str() +
                        ", but " + claim.str(),
                    "make them agree");
  }
  for (StringRef name : {kMinBlocksAttr, kMaxRegistersAttr})
    if (auto bound = kernel.op->getAttrOfType<IntegerAttr>(name);
        bound && !bound.getValue().isStrictlyPositive())
      std::ignore = reporter.emit(Rule::BadLaunchShape, kernel.location(),
                                  name + " must be positive");
}

static void checkCluster(const Kernel &kernel, Reporter &reporter) {
  std::optional<Dim3> first;
  auto check = [&](std::optional<Dim3> cluster, Operation *op) {
    if (!cluster)
      return;
    if (std::optional<Finding> fault =
            checkClusterSize(*cluster, toSourceLocation(op->getLoc())))
      reporter.emit(std::move(*fault));
    else if (first && cluster != first)
      std::ignore = reporter.emit(
          Rule::BadLaunchShape, op->getLoc(),
          "the cluster sizes conflict: " + joinNumbers(*first, " x ") +
              " and " + joinNumbers(*cluster, " x "),
          "make them agree");
    if (op == kernel.op)
      first = cluster;
  };
  for (StringRef name :
       {StringRef(kClusterAttr), StringRef("known_cluster_size")})
    check(readExtent(kernel.op->getAttr(name)), kernel.op);
  for (Operation *launch : kernel.launches)
    if (auto outlined = dyn_cast<gpu::LaunchFuncOp>(launch))
      check(constantClusterOf(outlined), launch);
}

/// Outlining copies a kernel's callees, and leaves the originals with the host.
static void checkHostCode(ModuleOp module, gpu::GPUModuleOp kernels,
                          Reporter &reporter) {
  auto findKoptOp = [](Operation *function) {
    Operation *found = nullptr;
    function->walk([&](Operation *op) {
      found =
          !found && isa_and_nonnull<KoptDialect>(op->getDialect()) ? op : found;
    });
    return found;
  };
  auto functions = llvm::to_vector(module.getOps<FunctionOpInterface>());
  if (llvm::none_of(functions, findKoptOp))
    return;
  auto isLeftBehind = [&](FunctionOpInterface function) {
    return kernels.lookupSymbol(function.getName()) &&
           SymbolTable::symbolKnownUseEmpty(function, module);
  };
  for (auto *unused = llvm::find_if(functions, isLeftBehind);
       unused != functions.end();
       unused = llvm::find_if(functions, isLeftBehind)) {
    unused->erase();
    functions.erase(unused);
  }
  for (FunctionOpInterface function : functions)
    if (Operation *op = findKoptOp(function))
      std::ignore = reporter.emit(
          Rule::MisplacedOp, op->getLoc(),
          "'" + op->getName().getStringRef() + "' is in host code",
          "move it into a kernel, or into a function that only kernels call");
}

/// The analyses follow scf's loops and conditions, and not affine's.
static LogicalResult lowerAffineRegions(gpu::GPUModuleOp kernels) {
  auto isAffine = [](Operation *op) {
    return op->getName().getDialectNamespace() == "affine"
               ? WalkResult::interrupt()
               : WalkResult::advance();
  };
  if (!kernels.walk(isAffine).wasInterrupted())
    return success();
  auto passes = PassManager::on<gpu::GPUModuleOp>(kernels.getContext());
  passes.addPass(createLowerAffinePass());
  return passes.run(kernels);
}

/// Records the block size, because lowering hides both the launches and
/// `known_block_size`.
static void recordBlock(const Kernel &kernel) {
  LaunchBounds bounds = kernel.bounds();
  if (bounds.block && !bounds.blockAssumed)
    kernel.op->setAttr("gpu.known_block_size",
                       extentAttr(kernel.op->getContext(), *bounds.block));
}

namespace {

struct PreparePass : kopt::impl::PrepareBase<PreparePass> {
  using PrepareBase::PrepareBase;

  void getDependentDialects(DialectRegistry &registry) const override {
    PrepareBase::getDependentDialects(registry);
    // Nothing may load a dialect once passes run: not outlining, nor a parser.
    registry.insert<cf::ControlFlowDialect, DLTIDialect>();
    createLowerAffinePass()->getDependentDialects(registry);
    if (!link.empty())
      registerDeviceDialects(registry);
  }

  void recordPolicy(ModuleOp module) {
    Builder builder(module);
    // An input may deny more findings than the options do, but may not allow
    // any.
    llvm::SetVector<Attribute> denied;
    module.walk<WalkOrder::PreOrder>([&](Operation *op) {
      if (auto own = op->getAttrOfType<ArrayAttr>(kDenyAttr))
        denied.insert_range(own);
      return isa<ModuleOp>(op) ? WalkResult::advance() : WalkResult::skip();
    });
    for (const std::string &id : deny)
      denied.insert(builder.getStringAttr(id));
    if (!denied.empty())
      module->setAttr(kDenyAttr, builder.getArrayAttr(denied.getArrayRef()));
    module->removeAttr(kAllowAttr);
    if (!allow.empty())
      module->setAttr(kAllowAttr,
                      builder.getStrArrayAttr(
                          SmallVector<StringRef>(allow.begin(), allow.end())));
  }

  void runOnOperation() override {
    ModuleOp module = getOperation();
    recordPolicy(module);
    Reporter reporter(module);
    gpu::GPUModuleOp kernels = gatherKernels(module, link, reporter);
    if (reporter.failed())
      return signalPassFailure();
    if (!kernels || collectKernels(kernels).empty()) {
      Location location = kernels && !kernels.getBody()->empty()
                              ? kernels.getBody()->front().getLoc()
                              : module.getLoc();
      std::ignore =
          reporter.emit(Rule::NoKernel, location, "the input has no kernel",
                        "add the `kernel` keyword to a gpu.func, or "
                        "`nvvm.kernel` to an llvm.func");
      return signalPassFailure();
    }
    if (failed(lowerAffineRegions(kernels)))
      return signalPassFailure();
    chooseTarget(kernels, arch, reporter);
    checkHostCode(module, kernels, reporter);
    for (Operation &op : kernels.getOps()) {
      reporter.kernel = isKernel(&op) ? Kernel{&op}.name() : "";
      checkName(&op, reporter);
      checkAttributeNames(&op, reporter);
      if (auto function = dyn_cast<FunctionOpInterface>(op))
        checkArgumentAttributes(function, reporter);
      op.walk([&](LLVM::InlineAsmOp assembly) {
        checkAssembly(assembly, reporter);
      });
    }
    forEachKernel(module, reporter, [&](const Kernel &kernel) {
      LaunchBounds own = kernel.bounds();
      if (block.size() == 3 && (!own.block || own.blockAssumed) &&
          !kernel.knownBlock())
        kernel.op->setAttr(
            "gpu.known_block_size",
            extentAttr(&getContext(), {block[0], block[1], block[2]}));
      checkBlock(kernel, reporter);
      checkCluster(kernel, reporter);
      recordBlock(kernel);
      kernel.op->removeAttr(kRetiredPoolAttr);
    });
    if (reporter.failed())
      signalPassFailure();
  }
};

} // namespace
