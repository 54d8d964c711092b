//===- InlineIntoKernels.cpp - Bringing a callee's buffers to its kernel --===//
//
// MLIR's inliner refuses a body of several blocks inside a structured op, and
// depends on interfaces that a host tool may not have registered. kopt cannot
// let these calls stay, so the body is cloned into scf.execute_region.
//
//===----------------------------------------------------------------------===//

#include "Dialect/Transforms/Import/InlineIntoKernels.h"
#include "Dialect/Analysis/Findings.h"
#include "Dialect/IR/AddressSpace.h"
#include "Dialect/IR/Attributes.h"
#include "Dialect/IR/TmemTiles.h"
#include "Dialect/Transforms/DependentDialects.h"
#include "Support/InputLimits.h"

#include "mlir/Dialect/NVGPU/IR/NVGPUDialect.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"

namespace kopt {
#define GEN_PASS_DEF_INLINEINTOKERNELS
#include "kopt/Passes.h.inc"
} // namespace kopt

using namespace kopt;
using namespace mlir;

/// Calls that each make two calls double the code at every level.
static constexpr size_t kMostInlinedOps = 2'000'000;

/// Upstream cannot pass nvgpu's types to a function at all.
static bool isSharedAddress(Type type) {
  auto pointer = dyn_cast<LLVM::LLVMPointerType>(type);
  return isSharedMemRef(type) || isTensorMemRef(type) ||
         isa<RingType, TensorMapType>(type) ||
         isa<nvgpu::NVGPUDialect>(type.getDialect()) ||
         (pointer && pointer.getAddressSpace() == kSharedSpace);
}

/// Whether the op has a meaning only as part of one kernel.
static bool belongsToKernel(Operation *op) {
  if (isa<memref::AllocOp, memref::AllocaOp>(op))
    return isSharedMemRef(op->getResult(0).getType());
  if (isa<SmemAllocOp, SmemDeallocOp, SmemInUseOp, SmemSizeOp, SmemAddressOp,
          SmemLoadOp, SmemStoreOp, SmemDescriptorOp, WgmmaOp, WgmmaStoreOp,
          RingAllocOp, TmaLoadOp, TmaStoreOp, TmaPrefetchOp, ClusterReduceOp,
          TmemAllocOp, TmemSizeOp, TmemWaitOp, WarpSpecializeOp,
          gpu::DynamicSharedMemoryOp, nvgpu::MBarrierCreateOp>(op))
    return true;
  return !isa<CallOpInterface>(op) &&
         (llvm::any_of(op->getOperandTypes(), isPackedMemRef) ||
          (isa_and_nonnull<KoptDialect>(op->getDialect()) &&
           llvm::any_of(op->getOperandTypes(), isTensorMemRef)) ||
          llvm::any_of(op->getOperandTypes(), llvm::IsaPred<RingType>));
}

/// Left in a loop, a stack slot would be allocated anew in each iteration.
static void hoistStackSlot(Operation *op, Block &entry) {
  if (!isa<memref::AllocaOp, LLVM::AllocaOp>(op) ||
      isSharedMemRef(op->getResult(0).getType()) ||
      !llvm::all_of(op->getOperands(), [](Value size) {
        return matchPattern(size, m_Constant());
      }))
    return;
  op->moveBefore(&entry, entry.begin());
  OpBuilder builder(op);
  for (OpOperand &size : op->getOpOperands())
    size.set(builder.clone(*size.get().getDefiningOp())->getResult(0));
}

/// A callee may change an argument that is passed by value, so it gets a copy.
static Value copyByValue(OpBuilder &b, Location location, Value argument,
                         Type type, IntegerAttr alignment) {
  auto constant = [&](uint64_t value) -> Value {
    return LLVM::ConstantOp::create(b, location, b.getI64Type(),
                                    int64_t(value));
  };
  Value copy =
      LLVM::AllocaOp::create(b, location, argument.getType(), type, constant(1),
                             alignment ? alignment.getInt() : 0);
  // MLIR's default layout is not NVPTX's, so LLVM works out the size.
  Value end =
      LLVM::GEPOp::create(b, location, argument.getType(), type,
                          LLVM::ZeroOp::create(b, location, argument.getType()),
                          ArrayRef<LLVM::GEPArg>{1});
  LLVM::MemcpyOp::create(
      b, location, copy, argument,
      LLVM::PtrToIntOp::create(b, location, b.getI64Type(), end),
      /*isVolatile=*/false);
  return copy;
}

namespace {

class Inliner {
public:
  explicit Inliner(Reporter &reporter) : reporter(reporter) {}

  void run(const Kernel &kernel) {
    SmallVector<Operation *> pending;
    kernel.body().walk([&](CallOpInterface call) { pending.push_back(call); });
    usesWgmma = false;
    kernel.walkCallTree(symbols, [&](Operation *op) {
      usesWgmma |=
          isa<WgmmaOp, NVVM::WgmmaMmaAsyncOp, nvgpu::WarpgroupMmaOp>(op);
    });
    size_t budget = kMostInlinedOps;
    while (!pending.empty()) {
      auto call = cast<CallOpInterface>(pending.pop_back_val());
      FunctionOpInterface callee = calleeOf(call, symbols);
      if (!callee || !shouldInline(call, callee))
        continue;
      for (Operation *op : inlineCall(call, callee)) {
        hoistStackSlot(op, kernel.body().front());
        if (isa<CallOpInterface>(op))
          pending.push_back(op);
        if (--budget == 0) {
          std::ignore = reporter.emit(
              Rule::KernelTooLarge, kernel.location(),
              "the kernel grows past " + Twine(kMostInlinedOps) +
                  " ops when its calls are inlined",
              "allocate shared buffers in the kernel, and use loops");
          return;
        }
      }
    }
  }

  /// Erases the inlined functions, whose buffers cannot be planned outside a
  /// kernel. No other kernel calls them, because each such call was also
  /// inlined or refused.
  void eraseLeftovers(ModuleOp module) {
    SmallVector<FunctionOpInterface> candidates;
    module.walk([&](FunctionOpInterface function) {
      if (!isKernel(function) && !function.isExternal() &&
          (inlined.contains(function) ||
           isa<gpu::GPUModuleOp>(function->getParentOp())) &&
          (summaryOf(function).kernelOp ||
           (inlined.contains(function) && function.isPrivate() &&
            SymbolTable::symbolKnownUseEmpty(function,
                                             function->getParentOp()))))
        candidates.push_back(function);
    });
    DenseSet<Operation *> called;
    for (const Kernel &kernel : collectKernels(module))
      kernel.walkCallTree(symbols, [&](Operation *op) {
        called.insert(calleeOf(op, symbols));
      });
    for (FunctionOpInterface function : candidates)
      if (!called.contains(function))
        function.erase();
  }

private:
  struct Summary {
    /// An op in its call tree that belongs to a kernel.
    Operation *kernelOp = nullptr;
    bool isRecursive = false;
  };

  Summary summaryOf(FunctionOpInterface function) {
    auto [entry, isNew] = summaries.try_emplace(function);
    if (isNew) {
      Summary &summary = entry->second;
      Kernel{function}.walkCallTree(symbols, [&](Operation *op) {
        summary.isRecursive |= calleeOf(op, symbols) == function;
        if (!summary.kernelOp && belongsToKernel(op))
          summary.kernelOp = op;
      });
    }
    return entry->second;
  }

  bool shouldInline(CallOpInterface call, FunctionOpInterface callee) {
    Summary summary = summaryOf(callee);
    if (summary.kernelOp && summary.isRecursive)
      std::ignore =
          reporter.emit(Rule::MisplacedOp, summary.kernelOp->getLoc(),
                        "'" + summary.kernelOp->getName().getStringRef() +
                            "' must be inlined once for each call path, but '" +
                            callee.getName() + "' is recursive",
                        "turn the recursion into a loop",
                        {noteAt(call.getLoc(), "the kernel calls it here")});
    if (summary.isRecursive || summary.kernelOp)
      return !summary.isRecursive;
    // A view that comes back from a call would have lost its swizzle.
    if (llvm::any_of(callee.getResultTypes(), isSharedMemRef))
      return true;
    auto native = dyn_cast<LLVM::LLVMFuncOp>(*callee);
    return !callee->hasAttr("no_inline") && !(native && native.isVarArg()) &&
           (usesWgmma ||
            llvm::any_of(callee.getArgumentTypes(), isSharedAddress) ||
            llvm::any_of(callee.getResultTypes(), isSharedAddress));
  }

  /// Returns the new ops.
  SmallVector<Operation *> inlineCall(CallOpInterface call,
                                      FunctionOpInterface callee) {
    inlined.insert(callee);
    OpBuilder builder(call);
    SmallVector<Operation *> added;
    SmallVector<Value> arguments(call.getArgOperands());
    for (unsigned index = 0; index < callee.getNumArguments(); ++index) {
      auto type = callee.getArgAttrOfType<TypeAttr>(index, "llvm.byval");
      if (!type || !isa<LLVM::LLVMPointerType>(arguments[index].getType()))
        continue;
      arguments[index] = copyByValue(
          builder, call.getLoc(), arguments[index], type.getValue(),
          callee.getArgAttrOfType<IntegerAttr>(index, "llvm.align"));
      added.push_back(arguments[index].getDefiningOp());
    }
    auto wrapper = scf::ExecuteRegionOp::create(builder, call.getLoc(),
                                                call->getResultTypes());
    Region &body = wrapper.getRegion();
    IRMapping mapping;
    mapping.map(callee.getArguments(), arguments);
    callee.getFunctionBody().cloneInto(&body, mapping);
    for (Block &block : body) {
      Operation *exit = block.getTerminator();
      if (!exit->hasTrait<OpTrait::ReturnLike>())
        continue;
      builder.setInsertionPoint(exit);
      scf::YieldOp::create(builder, exit->getLoc(), exit->getOperands());
      exit->erase();
    }
    body.walk([&](Operation *op) {
      // Alias scopes hold within one call, and two inlined copies would share
      // them.
      if (auto access = dyn_cast<LLVM::AliasAnalysisOpInterface>(op))
        access.setNoAliasScopes(nullptr);
      op->setLoc(CallSiteLoc::get(
          op->getLoc(), NameLoc::get(builder.getStringAttr(kInlinedCallName),
                                     call.getLoc())));
      if (!op->hasTrait<OpTrait::IsTerminator>())
        added.push_back(op);
    });

    auto yield = body.hasOneBlock()
                     ? dyn_cast<scf::YieldOp>(body.front().getTerminator())
                     : nullptr;
    call->replaceAllUsesWith(yield ? ValueRange(yield.getOperands())
                                   : wrapper.getResults());
    call.erase();
    if (yield) {
      yield.erase();
      wrapper->getBlock()->getOperations().splice(wrapper->getIterator(),
                                                  body.front().getOperations());
      wrapper.erase();
    }
    return added;
  }

  Reporter &reporter;
  SymbolTableCollection symbols;
  DenseMap<Operation *, Summary> summaries;
  DenseSet<Operation *> inlined;
  /// Any call that is left makes ptxas serialise the kernel's wgmma (C7510).
  bool usesWgmma = false;
};

} // namespace

static void checkSize(const Kernel &kernel, Reporter &reporter) {
  unsigned loops = 0, ringSteps = 0;
  kernel.body().walk([&](Operation *op) {
    loops += isa<LoopLikeOpInterface>(op);
    ringSteps += isa<RingAcquireOp, RingWaitOp>(op);
  });
  for (auto [count, limit, what] :
       {std::tuple(loops, kMaxLoopsInKernel, "loops"),
        {ringSteps, kMaxRingStepsInKernel, "acquires and waits on rings"}})
    if (count > limit)
      std::ignore =
          reporter.emit(Rule::KernelTooLarge, kernel.location(),
                        "a kernel may have " + Twine(limit) + " " + what +
                            ", got " + Twine(count),
                        "write repeated code as a loop, or split the kernel");
}

void kopt::inlineIntoKernels(ModuleOp module, Reporter &reporter) {
  Inliner inliner(reporter);
  forEachKernel(module, reporter, [&](const Kernel &kernel) {
    inliner.run(kernel);
    checkSize(kernel, reporter);
  });
  inliner.eraseLeftovers(module);
}

namespace {

struct InlineIntoKernelsPass
    : kopt::impl::InlineIntoKernelsBase<InlineIntoKernelsPass> {
  void runOnOperation() override {
    Reporter reporter(getOperation());
    inlineIntoKernels(getOperation(), reporter);
    if (reporter.failed())
      signalPassFailure();
  }
};

} // namespace
