//===- CheckSwizzles.cpp - Do a buffer's users agree on its swizzle? ------===//

#include "Dialect/Analysis/BufferSwizzles.h"
#include "Dialect/Analysis/BufferUses.h"
#include "Dialect/Analysis/ConstantOffsets.h"
#include "Dialect/Analysis/InlineAssembly.h"
#include "Dialect/IR/Attributes.h"
#include "Dialect/Transforms/Memory/BufferPass.h"

#include "mlir/Analysis/SliceAnalysis.h"
#include "mlir/IR/Matchers.h"
#include "llvm/Support/FormatVariadic.h"

namespace kopt {
#define GEN_PASS_DEF_CHECKSWIZZLES
#include "kopt/Passes.h.inc"
} // namespace kopt

using namespace kopt;
using namespace mlir;
using llvm::formatv;

/// An xor in the address is how a swizzle is written by hand. Assembly may hide
/// an xor, and so may a pointer that a loop carries.
static bool hasOwnXor(Value address, ValueRange indices) {
  auto isCarried = [](Value value) {
    auto argument = dyn_cast<BlockArgument>(value);
    return argument && isa<LLVM::LLVMPointerType>(value.getType()) &&
           !isKernel(argument.getOwner()->getParentOp());
  };
  llvm::SetVector<Operation *> slice;
  BackwardSliceOptions options;
  options.inclusive = options.omitBlockArguments = true;
  std::ignore = getBackwardSlice(address, &slice, options);
  for (Value index : indices)
    std::ignore = getBackwardSlice(index, &slice, options);
  return isCarried(address) || llvm::any_of(slice, [&](Operation *op) {
           return op->getName().stripDialect().starts_with("xor") ||
                  isInlineAssembly(op) ||
                  llvm::any_of(op->getOperands(), isCarried);
         });
}

/// Whether a pointer that honours the swizzle has been moved on by a number of
/// elements that may take it to another row, with no sign of a swizzle by hand.
static bool stepsAcrossRows(Value pointer, Swizzle swizzle) {
  auto step = pointer.getDefiningOp<LLVM::GEPOp>();
  if (!swizzle || !step || step.getDynamicIndices().size() != 1 ||
      step.getRawConstantIndices().size() != 1)
    return false;
  Value index = step.getDynamicIndices().front();
  std::optional<Extent> element =
      llvm::expectedToOptional(extentOf(step.getElemType()));
  std::optional<int64_t> bytes = shiftOf(step);
  return element && (!bytes || *bytes >= int64_t(1) << swizzle.base) &&
         knownDivisorOf(index) * element->sizeInBytes % swizzle.periodInBytes();
}

/// A tile that is filled with one value is the same under any swizzle.
static bool storesOneValue(Operation *op) {
  Value stored = op->getOperand(0);
  if (auto splat = stored.getDefiningOp<vector::BroadcastOp>())
    stored = splat.getSource();
  Attribute constant;
  return matchPattern(stored, m_Constant(&constant)) &&
         isa<IntegerAttr, FloatAttr, SplatElementsAttr>(constant);
}

namespace {

class SwizzleChecker {
public:
  SwizzleChecker(const Kernel &kernel, const BufferOrigins &origins,
                 Reporter &reporter)
      : kernel(kernel), origins(origins), swizzles(kernel, origins),
        faults(kernel, origins, reporter) {}

  void run() {
    kernel.body().walk([&](Operation *op) {
      for (OpOperand &use : op->getOpOperands())
        if (isSharedMemRef(use.get().getType()) ||
            !origins.of(use.get()).empty())
          survey(use);
    });
    for (const User &user : ignoring)
      warnIfOthersHonour(user);
  }

private:
  struct User {
    OpOperand *use;
    const Origin *origin;
    BufferUse how;
    Swizzle swizzle = {};

    Operation *op() const { return use->getOwner(); }
    bool sharesTileWith(const User &other) const {
      return origin->overlaps(*other.origin) &&
             origin->tile == other.origin->tile;
    }
  };

  /// An access that is wider than a swizzle's unit runs into another unit.
  void checkWidth(Operation *op, const BufferUse &how, Swizzle swizzle) {
    if (swizzle && !how.isMasked && how.bytes > int64_t(1) << swizzle.base)
      faults.reportIfLive(
          Rule::SwizzleConflict, op,
          formatv("the swizzle keeps only {0} bytes together, but '{1}' takes "
                  "{2}",
                  1 << swizzle.base, op->getName(), *how.bytes),
          "use a narrower access");
  }

  /// A function that has not been inlined has none of kopt's accessors.
  void surveyCallee(Operation *call, const Origin &origin) {
    FunctionOpInterface callee = calleeOf(call, symbols);
    if (!callee)
      return;
    Kernel{callee}.walkCallTree(symbols, [&](Operation *op) {
      for (OpOperand &use : op->getOpOperands())
        if (auto view = dyn_cast<MemRefType>(use.get().getType());
            view && isSharedMemRef(view) &&
            view.getElementType() == origin.tile.element &&
            classifyUse(use).swizzling == BufferUse::Ignores)
          ignoring.push_back({&use, &origin, classifyUse(use)});
    });
  }

  void survey(OpOperand &use) {
    Operation *op = use.getOwner();
    BufferUse how = classifyUse(use);
    bool isAccessor = how.swizzling == BufferUse::Honours;
    Swizzle own = isAccessor ? swizzles.at(op, use.get()) : Swizzle();
    if (how.kind != BufferUse::Forward)
      checkWidth(op, how, own);
    for (const Origin &origin : origins.of(use.get())) {
      auto address = dyn_cast_or_null<SmemAddressOp>(origin.accessor);
      if (how.swizzling == BufferUse::AtAddress) {
        Swizzle applied =
            address ? swizzles.at(address, address.getView()) : Swizzle();
        checkWidth(op, how, applied);
        if (address ? stepsAcrossRows(use.get(), applied) : !origin.offset)
          ignoring.push_back({&use, &origin, how});
      }
      if (isSharedMemRef(use.get().getType()))
        surveyCallee(op, origin);
      if (how.swizzling == BufferUse::Engine)
        own = tensorMapSwizzleOf(op).value_or(swizzles.of(origin).front());
      User user{&use, &origin, how, own};
      // An accessor that explicitly states no swizzle gets no warning.
      bool isRawAccessor = isAccessor && how.kind != BufferUse::Forward &&
                           (!statedSwizzleOf(op) || op->hasAttr(kAdoptedAttr));
      if (own && llvm::none_of(honouring, [&](const User &other) {
            return *other.origin == origin;
          }))
        honouring.push_back(user);
      else if (!own && (how.swizzling == BufferUse::Ignores || isRawAccessor))
        ignoring.push_back(user);
    }
  }

  /// Whether the user's tile is both written and read without a swizzle. If so,
  /// it holds different data from a tile of another type in the same bytes.
  bool hasCounterpart(const User &user) const {
    return llvm::any_of(ignoring, [&](const User &other) {
      return other.sharesTileWith(user) &&
             (other.how.kind == BufferUse::Read) !=
                 (user.how.kind == BufferUse::Read);
    });
  }

  bool isHarmless(const User &user, Swizzle swizzle) const {
    if (auto copy = dyn_cast<memref::CopyOp>(user.op()))
      return swizzles.of(copy.getSource()) == swizzle &&
             swizzles.of(copy.getTarget()) == swizzle;
    return storesOneValue(user.op()) ||
           hasOwnXor(user.use->get(), user.how.indices);
  }

  void warnIfOthersHonour(const User &user) {
    const User *other = llvm::find_if(honouring, [&](const User &candidate) {
      return candidate.origin->overlaps(*user.origin) &&
             (candidate.sharesTileWith(user) || !hasCounterpart(user));
    });
    if (other == honouring.end() || isHarmless(user, other->swizzle) ||
        !faults.liveCode.mayRun(user.op()) || !warned.insert(user.op()).second)
      return;
    faults.report(
        Rule::SwizzleIgnored, user.op(),
        formatv("this {0} of '{1}' ignores the swizzle {2} that its other "
                "users honour",
                user.how.kind == BufferUse::Read ? "read" : "write",
                origins.nameOf(user.origin->buffer), other->swizzle.str()),
        "use kopt.smem.load or kopt.smem.store, or give kopt.smem.address to "
        "the nvvm op",
        nullptr, {noteAt(other->op()->getLoc(), "this op honours it")});
  }

  const Kernel &kernel;
  const BufferOrigins &origins;
  BufferSwizzles swizzles;
  UseReporter faults;
  SymbolTableCollection symbols;
  SmallVector<User, 0> honouring, ignoring;
  DenseSet<Operation *> warned;
};

struct CheckSwizzlesPass : kopt::impl::CheckSwizzlesBase<CheckSwizzlesPass> {
  void runOnOperation() override {
    if (failed(check<SwizzleChecker>(getOperation(), getAnalysisManager())))
      signalPassFailure();
    markAllAnalysesPreserved();
  }
};

} // namespace
