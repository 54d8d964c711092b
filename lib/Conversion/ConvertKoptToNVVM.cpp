//===- ConvertKoptToNVVM.cpp - Lower kopt's ops to NVVM and LLVM ----------===//

#include "Conversion/Lowerings.h"
#include "Dialect/Analysis/Findings.h"
#include "Dialect/IR/AddressSpace.h"
#include "Dialect/IR/Attributes.h"
#include "Dialect/IR/TmemTiles.h"
#include "Dialect/Transforms/DependentDialects.h"
#include "Dialect/Transforms/Roles/LowerRoles.h"
#include "kopt/Conversion/KoptToNVVM.h"

#include "mlir/IR/AttrTypeSubElements.h"
#include "mlir/Transforms/DialectConversion.h"

namespace kopt {
#define GEN_PASS_DEF_CONVERTKOPTTONVVM
#include "kopt/Passes.h.inc"
} // namespace kopt

using namespace kopt;
using namespace mlir;

/// Upstream can lower neither kopt's structs and unions nor NVVM's named memory
/// spaces. Once the accesses are lowered, these types appear only in memref
/// descriptors, so they can be replaced.
static void replaceTypes(Operation *root) {
  AttrTypeReplacer replacer;
  replacer.addReplacement([](MemRefType type) -> std::optional<Type> {
    Builder b(type.getContext());
    MemRefType::Builder changed(type);
    if (isa<StructType, UnionType>(type.getElementType()))
      changed.setElementType(b.getI8Type());
    if (isSharedMemRef(type) &&
        isa<NVVM::NVVMMemorySpaceAttr>(type.getMemorySpace()))
      changed.setMemorySpace(b.getI64IntegerAttr(kSharedSpace));
    if (isTensorMemRef(type))
      changed.setMemorySpace(b.getI64IntegerAttr(kTensorSpace));
    return MemRefType(changed);
  });
  replacer.recursivelyReplaceElementsIn(root, /*replaceAttrs=*/true,
                                        /*replaceLocs=*/false,
                                        /*replaceTypes=*/true);
}

static bool needsReplacing(Type type) {
  auto memref = dyn_cast<MemRefType>(type);
  return memref &&
         (isa<StructType, UnionType>(memref.getElementType()) ||
          isa_and_nonnull<NVVM::NVVMMemorySpaceAttr>(memref.getMemorySpace()));
}

static LogicalResult convertOps(ModuleOp module) {
  pinAccumulators(module);
  ConversionTarget target(*module.getContext());
  configureKoptToNVVMConversionLegality(target);
  target.markUnknownOpDynamicallyLegal([](Operation *) { return true; });
  RewritePatternSet patterns(module.getContext());
  populateKoptToNVVMConversionPatterns(patterns);
  ConversionConfig config;
  config.allowPatternRollback = false;
  return applyPartialConversion(module, target, std::move(patterns), config);
}

namespace {

struct ConvertKoptToNVVMPass
    : kopt::impl::ConvertKoptToNVVMBase<ConvertKoptToNVVMPass> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    Reporter reporter(module);
    lowerRoles(module, {}, reporter);
    bool replacesTypes = false, hasPrint = false;
    SmallVector<Operation *> owners;
    module.walk([&](Operation *op) {
      replacesTypes |= llvm::any_of(op->getOperandTypes(), needsReplacing) ||
                       llvm::any_of(op->getResultTypes(), needsReplacing);
      if (isa<FunctionOpInterface, gpu::LaunchOp>(op))
        owners.push_back(op);
      if (auto print = dyn_cast<vector::PrintOp>(op);
          print && isPrintableOnDevice(print) && !std::exchange(hasPrint, true))
        std::ignore =
            reporter.emit(Rule::PrintNotOnGpu, op->getLoc(),
                          "only `kopt run` shows what vector.print prints",
                          "use gpu.printf to print on a GPU, or kopt.print to "
                          "print only under `kopt run`");
      if (!isReadyForLowering(op))
        std::ignore = reporter.emit(
            Rule::MisplacedOp, op->getLoc(),
            "'" + op->getName().getStringRef() + "' has not been planned",
            "put it in a kernel, or in a function that one calls, and run "
            "kopt-plan-smem first");
    });
    if (reporter.failed() || failed(convertOps(module)))
      return signalPassFailure();
    if (replacesTypes)
      replaceTypes(module);
    llvm::for_each(owners, serialiseAttributes);
  }
};

} // namespace
