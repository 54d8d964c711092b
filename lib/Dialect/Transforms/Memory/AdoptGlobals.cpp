//===- AdoptGlobals.cpp - The size and the contents of shared globals -----===//

#include "Dialect/Analysis/Findings.h"
#include "Dialect/Analysis/StaticMemory.h"
#include "Dialect/IR/AddressSpace.h"
#include "Dialect/IR/ThreadId.h"
#include "Dialect/Transforms/DependentDialects.h"

namespace kopt {
#define GEN_PASS_DEF_ADOPTGLOBALS
#include "kopt/Passes.h.inc"
} // namespace kopt

using namespace kopt;
using namespace mlir;

/// Upstream knows no size for kopt's structs, so the global becomes bytes.
static void sizeAggregate(memref::GlobalOp global, Reporter &reporter) {
  MemRefType type = global.getType();
  llvm::Expected<Extent> extent = extentOf(type, global.getAlignment());
  if (!extent)
    return reporter.emit(extent.takeError(), global.getLoc());
  OpBuilder b(global);
  auto bytes = MemRefType::get({int64_t(extent->sizeInBytes)}, b.getI8Type(),
                               AffineMap(), type.getMemorySpace());
  global.setType(bytes);
  global.setAlignment(extent->alignment);
  global->getParentOp()->walk([&](memref::GetGlobalOp use) {
    if (SymbolTable::lookupNearestSymbolFrom(use, use.getNameAttr()) != global)
      return;
    use.getResult().setType(bytes);
    b.setInsertionPointAfter(use);
    Value start = arith::ConstantIndexOp::create(b, use.getLoc(), 0);
    auto view = memref::ViewOp::create(b, use.getLoc(), type, use, start, {});
    use.getResult().replaceAllUsesExcept(view, view);
  });
}

static bool hasInitialValue(Operation *global) {
  if (auto memref = dyn_cast<memref::GlobalOp>(global))
    return !memref.isExternal() && !memref.isUninitialized();
  auto own = cast<LLVM::GlobalOp>(global);
  Block *initializer = own.getInitializerBlock();
  if (!initializer)
    return own.getValueOrNull() && !isa<LLVM::UndefAttr>(own.getValueOrNull());
  return !isa<LLVM::UndefOp, LLVM::PoisonOp>(
      initializer->getTerminator()->getOperand(0).getDefiningOp());
}

/// Moves the initial value to a new constant in global memory.
static Operation *moveValueOut(Operation *global, SymbolTable &symbols) {
  Operation *constant = global->clone();
  SymbolTable::setSymbolName(
      constant,
      (SymbolTable::getSymbolName(global).getValue() + "_initial").str());
  if (auto memref = dyn_cast<memref::GlobalOp>(global)) {
    auto copy = cast<memref::GlobalOp>(constant);
    copy.setType(MemRefType::Builder(memref.getType()).setMemorySpace({}));
    copy.setConstant(true);
    copy.setPrivate();
    memref.setInitialValueAttr(UnitAttr::get(global->getContext()));
    memref.setConstant(false);
  } else {
    auto own = cast<LLVM::GlobalOp>(global),
         copy = cast<LLVM::GlobalOp>(constant);
    copy.setAddrSpace(0);
    copy.setConstant(true);
    copy.setLinkage(LLVM::Linkage::Internal);
    own.removeValueAttr();
    own.getInitializerRegion().dropAllReferences();
    own.getInitializerRegion().getBlocks().clear();
    own.setConstant(false);
    own.setLinkage(LLVM::Linkage::Internal);
  }
  symbols.insert(constant, global->getIterator());
  return constant;
}

static Value addressOf(ImplicitLocOpBuilder &b, Operation *global) {
  auto memref = dyn_cast<memref::GlobalOp>(global);
  if (!memref)
    return LLVM::AddressOfOp::create(b, cast<LLVM::GlobalOp>(global));
  Value start = memref::ExtractAlignedPointerAsIndexOp::create(
      b, memref::GetGlobalOp::create(b, memref.getType(), memref.getSymName()));
  return LLVM::IntToPtrOp::create(
      b,
      LLVM::LLVMPointerType::get(b.getContext(),
                                 isSharedGlobal(global) ? kSharedSpace : 0),
      arith::IndexCastUIOp::create(b, b.getI64Type(), start).getResult());
}

/// The block's threads copy the bytes together, in a strided loop.
static void copyAtEntry(const Kernel &kernel, Operation *constant,
                        Operation *global) {
  auto b = ImplicitLocOpBuilder::atBlockBegin(global->getLoc(),
                                              &kernel.body().front());
  Value from = addressOf(b, constant), to = addressOf(b, global),
        first = buildLinearThreadId(b),
        size =
            arith::ConstantIndexOp::create(b, int64_t(sharedBytesOf(global))),
        threads = gpu::BlockDimOp::create(b, gpu::Dimension::x);
  for (gpu::Dimension dimension : {gpu::Dimension::y, gpu::Dimension::z})
    threads = arith::MulIOp::create(b, threads,
                                    gpu::BlockDimOp::create(b, dimension));
  auto loop = scf::ForOp::create(b, first, size, threads);
  gpu::BarrierOp::create(b);
  b.setInsertionPointToStart(loop.getBody());
  Value offset =
      arith::IndexCastUIOp::create(b, b.getI64Type(), loop.getInductionVar());
  auto byteOf = [&](Value start) -> Value {
    return LLVM::GEPOp::create(b, start.getType(), b.getI8Type(), start,
                               ValueRange{offset});
  };
  Value byte = LLVM::LoadOp::create(b, b.getI8Type(), byteOf(from));
  LLVM::StoreOp::create(b, byte, byteOf(to));
}

static void storeInitialValues(ModuleOp module, Reporter &reporter) {
  SymbolTableCollection symbols;
  DenseMap<Operation *, Operation *> constants;
  forEachKernel(module, reporter, [&](const Kernel &kernel) {
    llvm::SetVector<Operation *> used;
    kernel.walkCallTree(symbols, [&](Operation *op) {
      if (Operation *global = sharedGlobalOf(op, symbols))
        used.insert(global);
    });
    for (Operation *global : used) {
      Operation *&constant = constants[global];
      if (!constant && !hasInitialValue(global))
        continue;
      if (auto memref = dyn_cast<memref::GlobalOp>(global);
          memref && isPackedMemRef(memref.getType())) {
        std::ignore = reporter.emit(
            Rule::UnsupportedUse, global->getLoc(),
            "a shared global of packed elements cannot have an initial value",
            "make it `uninitialized`, and store the values in the kernel");
        continue;
      }
      if (!constant)
        constant =
            moveValueOut(global, symbols.getSymbolTable(global->getParentOp()));
      copyAtEntry(kernel, constant, global);
    }
  });
}

namespace {

struct AdoptGlobalsPass : kopt::impl::AdoptGlobalsBase<AdoptGlobalsPass> {
  void runOnOperation() override {
    Reporter reporter(getOperation());
    SmallVector<Operation *> globals;
    getOperation().walk<WalkOrder::PreOrder>([&](Operation *op) {
      if (isSharedGlobal(op))
        globals.push_back(op);
      return isa<FunctionOpInterface>(op) ? WalkResult::skip()
                                          : WalkResult::advance();
    });
    for (Operation *op : globals)
      if (auto global = dyn_cast<memref::GlobalOp>(op);
          global && layoutOf(global.getType().getElementType()))
        sizeAggregate(global, reporter);
    if (llvm::any_of(globals, hasInitialValue))
      storeInitialValues(getOperation(), reporter);
    if (reporter.failed())
      signalPassFailure();
  }
};

} // namespace
