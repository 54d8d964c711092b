//===- CheckBufferUses.cpp - Is each use of a shared buffer right? --------===//

#include "Dialect/Analysis/BufferUses.h"
#include "Dialect/Analysis/InlineAssembly.h"
#include "Dialect/Transforms/Steps.h"

#include "mlir/Dialect/NVGPU/IR/NVGPUDialect.h"
#include "mlir/IR/Dominance.h"
#include "llvm/ADT/TypeSwitch.h"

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
      : alignments(origins.buffers.size(), 1), origins(origins),
        reporter(reporter) {}

  void run(const Kernel &kernel) {
    // A tensor map can give a buffer the swizzle that its accessors then need.
    kernel.body().walk([&](Operation *op) { checkTensorMap(op); });
    DominanceInfo dominance;
    kernel.body().walk(
        [&](Block *block) { checkNotCarried(*block, dominance); });
    kernel.body().walk([&](Operation *op) {
      for (OpOperand &use : op->getOpOperands())
        checkUse(use);
      checkOp(op);
    });
  }

  SmallVector<uint64_t> alignments;

private:
  void refuse(Operation *op, const Twine &message, const Twine &fix,
              const Origin *origin = nullptr) {
    std::vector<Note> notes;
    if (origin)
      notes.push_back(
          noteAt(origins.buffers[origin->buffer]->getLoc(),
                 "'" + origins.nameOf(origin->buffer) + "' is allocated here"));
    std::ignore = reporter.emit(Rule::InvalidInput, op->getLoc(), message, fix,
                                std::move(notes));
  }

  Swizzle swizzleOf(const Origin &origin) const {
    SmemAllocOp alloc = origins.allocOf(origin);
    return origin.memberSwizzle || !alloc ? origin.memberSwizzle
                                          : alloc.getPattern();
  }

  /// Aligns the buffer, and refuses a constant offset that undoes that.
  void require(Operation *op, const Origin &origin, uint64_t alignment,
               std::optional<int64_t> within = 0) {
    alignments[origin.buffer] = std::max(alignments[origin.buffer], alignment);
    if (origin.offset && within &&
        (*origin.offset + *within) % int64_t(alignment))
      refuse(op,
             formatv("'{0}' needs an address aligned to {1} bytes, got offset "
                     "{2} in '{3}'",
                     op->getName(), alignment, *origin.offset + *within,
                     origins.nameOf(origin.buffer)),
             "move it to a multiple of " + Twine(alignment), &origin);
  }

  void checkTensorMap(Operation *op) {
    if (!isa<nvgpu::TmaAsyncLoadOp, nvgpu::TmaAsyncStoreOp,
             nvgpu::WarpgroupGenerateDescriptorOp>(op))
      return;
    auto map = cast<nvgpu::TensorMapDescriptorType>(*llvm::find_if(
        op->getOperandTypes(), llvm::IsaPred<nvgpu::TensorMapDescriptorType>));
    Swizzle wanted{int32_t(map.getSwizzle()), 4, 3};
    for (const Origin &origin : origins.of(op->getOperand(0))) {
      SmemAllocOp alloc = origins.allocOf(origin);
      if (Swizzle own = swizzleOf(origin); own && own != wanted)
        refuse(
            op,
            formatv("the tensor map's swizzle is {0}, but that of '{1}' is {2}",
                    wanted.str(), origins.nameOf(origin.buffer), own.str()),
            "give both the same swizzle", &origin);
      else if (!own && wanted && alloc && !alloc.getSwizzleBits() &&
               alloc.getType().getElementType() ==
                   cast<MemRefType>(op->getOperand(0).getType())
                       .getElementType())
        alloc.setSwizzleAttr(Builder(op).getI64IntegerAttr(wanted.mode()));
      if (wanted)
        alignments[origin.buffer] =
            std::max(alignments[origin.buffer], wanted.periodInBytes());
    }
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
    auto memref = isSharedMemRef(use.get().getType())
                      ? cast<MemRefType>(use.get().getType())
                      : nullptr;
    if (!memref && origins.of(use.get()).empty())
      return;
    BufferUse how = classifyUse(use);
    if (memref && how.kind != BufferUse::Forward &&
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
    if (memref && packedBitsOf(memref.getElementType()) && how.viaAsyncProxy &&
        memref.getStridesAndOffset().second != 0)
      refuse(op,
             formatv("'{0}' would count this view's offset in bytes, but {1} "
                     "is packed",
                     op->getName(), memref.getElementType()),
             "take the address with kopt.smem.address, and use the nvvm op");
    for (const Origin &origin : origins.of(use.get())) {
      bool isIndexed = memref && !how.viaAsyncProxy;
      require(op, origin, how.alignment,
              isIndexed || isInlineAssembly(op) || !intrinsicOf(op).empty()
                  ? std::nullopt
              : memref ? constantByteOffset(memref, {})
                       : 0);
      // Whatever swizzle TMA or wgmma is told of, it must start on its period.
      if (how.viaAsyncProxy && !origins.allocOf(origin))
        alignments[origin.buffer] = kMaxSmemAlignment;
    }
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

  /// Gives the accessor its buffer's swizzle, and returns it.
  template <typename Accessor>
  Swizzle settleSwizzle(Accessor op) {
    checkIndices(op, op.getView(), op.getIndices());
    if (op.getSwizzleBits())
      return cantFail(Swizzle::ofBits(*op.getSwizzleBits()));
    ArrayRef<Origin> found = origins.of(op.getView());
    Swizzle swizzle = found.empty() ? Swizzle() : swizzleOf(found.front());
    for (const Origin &origin : found)
      if (swizzleOf(origin) != swizzle)
        refuse(op,
               formatv("this view can have swizzle {0} or {1}, depending on "
                       "the buffer",
                       swizzle.str(), swizzleOf(origin).str()),
               "give the buffers the same swizzle", &origin);
    if (swizzle)
      op.setSwizzleBits(ArrayRef{swizzle.bits, swizzle.base, swizzle.shift});
    return swizzle;
  }

  template <typename Transfer>
  void checkTransfer(Transfer op) {
    Swizzle swizzle = settleSwizzle(op);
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
    for (const Origin &origin : origins.of(op.getView()))
      require(op, origin, extent.alignment, within);
    if (packedBitsOf(op.getView().getType().getElementType()) && !within &&
        llvm::all_of(op.getIndices(),
                     [](Value index) { return getConstantIntValue(index); }) &&
        !startsAByte(op.getView().getType(), op.getIndices()))
      refuse(op, "a vector of packed elements must start a byte",
             "move single elements instead");
  }

  void checkDescriptor(SmemDescriptorOp op) {
    Swizzle swizzle = settleSwizzle(op);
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
        .Case([&](memref::ReinterpretCastOp view) {
          checkRange(op, view, 0, view.getType());
        })
        .Case([&](memref::ViewOp view) {
          checkRange(op, view, 0, view.getType());
          Extent element = llvm::expectedToOptional(
                               extentOf(view.getType().getElementType()))
                               .value_or(Extent());
          for (const Origin &origin : origins.of(view))
            require(op, origin, element.alignment);
        })
        .Case<SmemLoadOp, SmemStoreOp>(
            [&](auto transfer) { checkTransfer(transfer); })
        .Case([&](SmemDescriptorOp descriptor) { checkDescriptor(descriptor); })
        .Case([&](SmemAddressOp address) {
          settleSwizzle(address);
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

SmallVector<uint64_t> kopt::checkBufferUses(const Kernel &kernel,
                                            const BufferOrigins &origins,
                                            Reporter &reporter) {
  UseChecker checker(origins, reporter);
  checker.run(kernel);
  return std::move(checker.alignments);
}
