//===- CheckSmemUses.cpp - Is each use of a shared buffer right? ----------===//

#include "Dialect/Analysis/BufferNeeds.h"
#include "Dialect/Analysis/BufferUses.h"
#include "Dialect/Transforms/Memory/BufferPass.h"

#include "mlir/Dialect/NVGPU/IR/NVGPUDialect.h"
#include "mlir/IR/Dominance.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/FormatVariadic.h"

namespace kopt {
#define GEN_PASS_DEF_CHECKSMEMUSES
#include "kopt/Passes.h.inc"
} // namespace kopt

using namespace kopt;
using namespace mlir;
using llvm::formatv;

/// A number that the value is sure to be a multiple of. 0 if it is 0.
static uint64_t knownDivisorOf(Value value, unsigned depth = 0) {
  constexpr unsigned kDeepest = 8;
  if (std::optional<int64_t> constant = getConstantIntValue(value))
    return llvm::AbsoluteValue(*constant);
  Operation *op = value.getDefiningOp();
  if (depth > kDeepest || !isa_and_nonnull<arith::MulIOp, arith::AddIOp>(op))
    return 1;
  uint64_t left = knownDivisorOf(op->getOperand(0), depth + 1),
           right = knownDivisorOf(op->getOperand(1), depth + 1);
  return isa<arith::MulIOp>(op) ? left * right : std::gcd(left, right);
}

static bool startsAByte(MemRefType type, ValueRange indices) {
  auto [strides, offset] = type.getStridesAndOffset();
  uint64_t divisor = ShapedType::isDynamic(offset) ? 1 : offset;
  for (auto [index, stride] : llvm::zip(indices, strides))
    divisor =
        std::gcd(divisor, knownDivisorOf(index) *
                              (ShapedType::isDynamic(stride) ? 1 : stride));
  return divisor * packedBitsOf(type.getElementType()) % 8 == 0;
}

namespace {

class UseChecker {
public:
  UseChecker(const BufferOrigins &origins, Reporter &reporter)
      : origins(origins), reporter(reporter) {}

  void run(const Kernel &kernel) {
    DominanceInfo dominance;
    kernel.body().walk(
        [&](Block *block) { checkNotCarried(*block, dominance); });
    kernel.body().walk([&](Operation *op) {
      for (OpOperand &use : op->getOpOperands())
        checkUse(use);
      checkOp(op);
    });
    forEachAlignmentNeed(kernel, origins, [&](const AlignmentNeed &need) {
      checkAlignment(need);
    });
  }

private:
  void refuse(Operation *op, const Twine &message, const Twine &fix,
              const Origin *origin = nullptr) {
    refuseUse(reporter, op, message, fix, origins, origin);
  }

  /// The buffer will be aligned, but a constant offset can undo that.
  void checkAlignment(const AlignmentNeed &need) {
    if (!need.origin.offset || !need.within)
      return;
    int64_t offset = *need.origin.offset + *need.within;
    if (offset % int64_t(need.alignment))
      refuse(need.op,
             formatv("'{0}' needs an address aligned to {1} bytes, got offset "
                     "{2} in '{3}'",
                     need.op->getName(), need.alignment, offset,
                     origins.nameOf(need.origin.buffer)),
             "move it to a multiple of " + Twine(need.alignment), &need.origin);
  }

  /// An argument that holds a buffer before the buffer's own op has run holds
  /// the one from an earlier iteration.
  void checkNotCarried(Block &block, DominanceInfo &dominance) {
    for (BlockArgument argument : block.getArguments())
      for (const Origin &origin : origins.of(argument))
        if (SmemAllocOp alloc = origins.allocOf(origin);
            alloc && !argument.getType().isIntOrIndexOrFloat() &&
            dominance.properlyDominates(argument, alloc))
          refuse(
              alloc,
              "'" + origins.nameOf(origin.buffer) +
                  "' is carried into the next iteration of its loop, where the "
                  "op gives the same bytes again",
              "allocate it before the loop, once for each copy that must live");
  }

  void checkUse(OpOperand &use) {
    Operation *op = use.getOwner();
    if (!isSharedMemRef(use.get().getType()))
      return;
    auto memref = cast<MemRefType>(use.get().getType());
    BufferUse how = classifyUse(use);
    if (how.kind != BufferUse::Forward &&
        !isa<SmemLoadOp, SmemStoreOp, SmemDeallocOp>(op)) {
      if (packedBitsOf(memref.getElementType()) && !how.viaAsyncProxy)
        refuse(op,
               formatv("{0} is packed in shared memory, but '{1}' would take a "
                       "byte for each element",
                       memref.getElementType(), op->getName()),
               "use kopt.smem.load and kopt.smem.store");
      else if (layoutOf(memref.getElementType()))
        refuse(op,
               formatv("'{0}' cannot use a struct or union as a whole",
                       op->getName()),
               "take a member with kopt.smem.field");
    }
    if (packedBitsOf(memref.getElementType()) && how.viaAsyncProxy &&
        memref.getStridesAndOffset().second != 0)
      refuse(op,
             formatv("'{0}' would count this view's offset in bytes, but {1} "
                     "is packed",
                     op->getName(), memref.getElementType()),
             "take the address with kopt.smem.address, and use the nvvm op");
  }

  void checkIndices(Operation *op, Value view, ValueRange indices) {
    auto type = cast<MemRefType>(view.getType());
    if (!isSharedMemRef(type))
      return;
    for (auto [dimension, index, size] :
         llvm::enumerate(indices, type.getShape())) {
      std::optional<int64_t> constant = getConstantIntValue(index);
      if (constant && (*constant < 0 ||
                       (!ShapedType::isDynamic(size) && *constant >= size)))
        return refuse(
            op,
            formatv("index {0} is out of bounds for dimension {1} of {2}",
                    *constant, dimension, type),
            "");
    }
  }

  /// Refuses `size` bytes at a constant place that are not all inside the
  /// buffer.
  void checkRange(Operation *op, Value view, std::optional<int64_t> within,
                  Type accessed) {
    std::optional<Extent> extent = llvm::expectedToOptional(extentOf(accessed));
    if (auto vector = dyn_cast<VectorType>(accessed); vector && extent)
      extent = llvm::expectedToOptional(extentOf(MemRefType::get(
          vector.getShape().take_back(), vector.getElementType())));
    for (const Origin &origin : origins.of(view)) {
      SmemAllocOp alloc = origins.allocOf(origin);
      if (!extent || !within || !origin.offset || !alloc)
        continue;
      int64_t begin = *origin.offset + *within,
              end = begin + int64_t(extent->sizeInBytes);
      if (begin < 0 || end > int64_t(alloc.getExtent().sizeInBytes))
        refuse(
            op,
            formatv(
                "bytes {0} to {1} are out of bounds for '{2}', which has {3}",
                begin, end, origins.nameOf(origin.buffer),
                alloc.getExtent().sizeInBytes),
            "", &origin);
    }
  }

  void checkSubview(memref::SubViewOp view) {
    if (!isSharedMemRef(view.getType()))
      return;
    for (auto [dimension, offset, size, stride, bound] : llvm::enumerate(
             view.getMixedOffsets(), view.getMixedSizes(),
             view.getMixedStrides(), view.getSourceType().getShape())) {
      std::optional<int64_t> first = getConstantIntValue(offset),
                             count = getConstantIntValue(size),
                             step = getConstantIntValue(stride);
      if (!first || !count || !step || *count == 0 ||
          ShapedType::isDynamic(bound))
        continue;
      int64_t last = *first + (*count - 1) * *step;
      if (std::min(*first, last) < 0 || std::max(*first, last) >= bound)
        return refuse(
            view,
            formatv(
                "indices {0} to {1} are out of bounds for dimension {2} of {3}",
                *first, last, dimension, view.getSourceType()),
            "");
    }
  }

  /// Returns its swizzle.
  template <typename Accessor>
  Swizzle checkAccessor(Accessor op) {
    checkIndices(op, op.getView(), op.getIndices());
    return swizzleAt(op, origins);
  }

  template <typename Transfer>
  void checkTransfer(Transfer op) {
    Swizzle swizzle = checkAccessor(op);
    Type moved = op.getValue().getType();
    Extent extent =
        llvm::expectedToOptional(extentOf(moved)).value_or(Extent());
    std::optional<int64_t> within =
        constantByteOffset(op.getView().getType(), op.getIndices());
    if (swizzle && extent.sizeInBytes > (1u << swizzle.base))
      refuse(op,
             formatv(
                 "the swizzle keeps only {0} bytes together, but {1} takes {2}",
                 1 << swizzle.base, moved, extent.sizeInBytes),
             "use a narrower vector");
    if (!isa<VectorType>(moved))
      return;
    checkRange(op, op.getView(), within, moved);
    if (packedBitsOf(op.getView().getType().getElementType()) && !within &&
        llvm::all_of(op.getIndices(),
                     [](Value index) { return getConstantIntValue(index); }) &&
        !startsAByte(op.getView().getType(), op.getIndices()))
      refuse(op, "a vector of packed elements must start a byte",
             "move single elements instead");
  }

  void checkDescriptor(SmemDescriptorOp op) {
    Swizzle swizzle = checkAccessor(op);
    MemRefType type = op.getView().getType();
    int64_t rowBytes =
        type.getStridesAndOffset().first[type.getRank() - 2] *
        int64_t(cantFail(extentOf(type.getElementType())).sizeInBytes);
    std::optional<int64_t> row =
        getConstantIntValue(op.getIndices()[type.getRank() - 2]);
    if (!swizzle.mode())
      refuse(op,
             "a wgmma descriptor needs swizzle 32, 64 or 128, got " +
                 swizzle.str(),
             "allocate the buffer with one of them");
    else if (rowBytes != swizzle.mode())
      refuse(op,
             formatv("rows must be as far apart as the swizzle is wide, {0} "
                     "bytes, got {1}",
                     swizzle.mode(), rowBytes),
             "split the last dimension, and move the outer part ahead of the "
             "rows");
    else if (row && *row % 8)
      refuse(op,
             "a wgmma descriptor must start at a multiple of 8 rows, got " +
                 Twine(*row),
             "");
  }

  void checkOp(Operation *op) {
    llvm::TypeSwitch<Operation *>(op)
        .Case<memref::LoadOp, memref::StoreOp, memref::AtomicRMWOp>(
            [&](auto access) {
              checkIndices(op, access.getMemref(), access.getIndices());
            })
        .Case<vector::LoadOp, vector::StoreOp>([&](auto access) {
          checkIndices(op, access.getBase(), access.getIndices());
          checkRange(
              op, access.getBase(),
              constantByteOffset(access.getMemRefType(), access.getIndices()),
              access.getVectorType());
        })
        .Case([&](SmemFieldOp field) {
          checkIndices(op, field.getView(), field.getIndices());
        })
        .Case([&](memref::SubViewOp view) { checkSubview(view); })
        .Case<memref::ReinterpretCastOp, memref::ViewOp>(
            [&](auto view) { checkRange(op, view, 0, view.getType()); })
        .Case<SmemLoadOp, SmemStoreOp>(
            [&](auto transfer) { checkTransfer(transfer); })
        .Case([&](SmemDescriptorOp descriptor) { checkDescriptor(descriptor); })
        .Case([&](SmemAddressOp address) {
          checkAccessor(address);
          if (!startsAByte(address.getView().getType(), address.getIndices()))
            refuse(op,
                   "a packed element has an address only if it starts a byte, "
                   "and these indices do not show that",
                   "multiply the last index by a constant, or use "
                   "kopt.smem.load and kopt.smem.store");
        })
        .Case([&](memref::ExtractAlignedPointerAsIndexOp extract) {
          auto type = dyn_cast<MemRefType>(extract.getSource().getType());
          if (type && isSharedMemRef(type) && type.isStrided() &&
              type.getStridesAndOffset().second != 0 &&
              llvm::none_of(extract.getSource().getUsers(),
                            llvm::IsaPred<memref::ExtractStridedMetadataOp>))
            refuse(op,
                   "this op gives the address of the whole buffer, and ignores "
                   "the view's offset",
                   "use kopt.smem.address, or add the offset from "
                   "memref.extract_strided_metadata");
        });
  }

  const BufferOrigins &origins;
  Reporter &reporter;
};

} // namespace

static void checkUsesAfterFree(const Kernel &kernel, KernelBuffers &buffers,
                               Reporter &reporter) {
  if (!kernel.body()
           .walk([](SmemDeallocOp) { return WalkResult::interrupt(); })
           .wasInterrupted())
    return;
  for (const UseAfterFree &misuse :
       buffers.reuseOf(kernel).analysis().findUsesAfterFree()) {
    Finding finding =
        makeFinding(Rule::SmemUseAfterDealloc, misuse.use->location,
                    "'" + buffers.originsOf(kernel).nameOf(misuse.buffer) +
                        "' is used after its dealloc",
                    "move the dealloc after the last use");
    finding.notes.push_back({misuse.free->location, "it is deallocated here"});
    reporter.emit(std::move(finding));
  }
}

namespace {

struct CheckSmemUsesPass : kopt::impl::CheckSmemUsesBase<CheckSmemUsesPass> {
  void runOnOperation() override {
    auto &buffers = getAnalysis<KernelBuffers>();
    markAllAnalysesPreserved();
    if (failed(forEachBufferOwner(
            getOperation(), getAnalysisManager(),
            [&](const Kernel &kernel, Reporter &reporter) {
              unsigned errors = reporter.errors();
              UseChecker(buffers.originsOf(kernel), reporter).run(kernel);
              if (reporter.errors() == errors)
                checkUsesAfterFree(kernel, buffers, reporter);
            })))
      signalPassFailure();
  }
};

} // namespace
