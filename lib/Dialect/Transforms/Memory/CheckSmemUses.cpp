//===- CheckSmemUses.cpp - Is each use of a shared buffer right? ----------===//

#include "Dialect/Analysis/BufferNeeds.h"
#include "Dialect/Analysis/BufferUses.h"
#include "Dialect/Analysis/ConstantOffsets.h"
#include "Dialect/Transforms/Memory/BufferPass.h"

#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/FormatVariadic.h"

namespace kopt {
#define GEN_PASS_DEF_CHECKSMEMUSES
#include "kopt/Passes.h.inc"
} // namespace kopt

using namespace kopt;
using namespace mlir;
using llvm::formatv;

static bool startsAByte(TypedValue<MemRefType> view, ValueRange indices) {
  MemRefType type = view.getType();
  if (constantByteOffset(type, indices))
    return true;
  uint64_t divisor =
      std::gcd(divisorOfOffset(type, indices), divisorOfLayoutOffset(view));
  return divisor * packedBitsOf(type.getElementType()) % 8 == 0;
}

namespace {

class UseChecker {
public:
  UseChecker(const Kernel &kernel, const BufferOrigins &origins,
             Reporter &reporter)
      : kernel(kernel), origins(origins), faults(kernel, origins, reporter) {}

  void run(SymbolTableCollection &symbols) {
    faults.refuseCarriedBuffers(kernel);
    kernel.body().walk([&](Operation *op) {
      for (OpOperand &use : op->getOpOperands())
        checkUse(use);
      checkOp(op);
    });
    forEachAlignmentNeed(
        kernel, origins, symbols,
        [&](const AlignmentNeed &need) { checkAlignment(need); });
  }

private:
  void refuse(Operation *op, const Twine &message, const Twine &fix) {
    faults.report(Rule::UnsupportedUse, op, message, fix);
  }

  /// The buffer will be aligned, but a constant offset can undo that.
  void checkAlignment(const AlignmentNeed &need) {
    auto lead = formatv("'{0}' needs an address aligned to {1} bytes",
                        need.op->getName(), need.alignment);
    if (need.alignment > kMaxSmemAlignment)
      return faults.report(Rule::MisalignedAddress, need.op,
                           formatv("{0}, but shared memory has at most {1}",
                                   lead, kMaxSmemAlignment),
                           "state a lower alignment");
    std::optional<int64_t> offset = mulAdd(need.within, 1, need.origin.offset);
    if (offset && *offset % int64_t(need.alignment))
      faults.reportIfLive(Rule::MisalignedAddress, need.op,
                          formatv("{0}, got offset {1} in '{2}'", lead, *offset,
                                  origins.nameOf(need.origin.buffer)),
                          "move it to a multiple of " + Twine(need.alignment),
                          &need.origin);
  }

  void checkUse(OpOperand &use) {
    Operation *op = use.getOwner();
    bool isView = isSharedMemRef(use.get().getType());
    if (!isView && origins.of(use.get()).empty())
      return;
    BufferUse how = classifyUse(use);
    if (!how.isMasked && checkIndices(op, use.get(), how.indices))
      checkRange(op, use.get(), how.within, how.bytes, how.indices);
    if (!isView || origins.storesToVariable(op))
      return;
    auto memref = cast<MemRefType>(use.get().getType());
    if (how.kind != BufferUse::Forward &&
        !isa<SmemLoadOp, SmemStoreOp, SmemDeallocOp, SmemInUseOp>(op)) {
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

  /// Returns false if an index is out of bounds.
  bool checkIndices(Operation *op, Value view, ValueRange indices) {
    for (auto [dimension, index] : llvm::enumerate(indices)) {
      auto type = cast<MemRefType>(view.getType());
      std::optional<int64_t> constant = getConstantIntValue(index);
      if (!constant ||
          (*constant >= 0 && (type.isDynamicDim(dimension) ||
                              *constant < type.getDimSize(dimension))))
        continue;
      if (!isBehindBoundsCheck(op, index))
        faults.reportIfLive(
            Rule::OutOfBounds, op,
            formatv("index {0} is out of bounds for dimension {1} of {2}",
                    *constant, dimension, type),
            "");
      return false;
    }
    return true;
  }

  /// Reports an access at a constant offset if it is out of bounds for every
  /// buffer that the address may point into.
  void checkRange(Operation *op, Value address, std::optional<int64_t> within,
                  std::optional<int64_t> bytes, ValueRange indices) {
    auto beginIn = [&](const Origin &origin) {
      return mulAdd(within, 1, origin.offset);
    };
    auto isOutside = [&](const Origin &origin) {
      std::optional<uint64_t> size = origins.sizeOf(origin.buffer);
      std::optional<int64_t> end = mulAdd(bytes, 1, beginIn(origin));
      return size && end && bytes > 0 &&
             (*beginIn(origin) < 0 || *end > int64_t(*size));
    };
    ArrayRef<Origin> found = origins.of(address);
    if (found.empty() || !llvm::all_of(found, isOutside) ||
        isBehindBoundsCheck(op, indices))
      return;
    const Origin &origin = found.front();
    faults.reportIfLive(
        Rule::OutOfBounds, op,
        formatv("bytes {0} to {1} are out of bounds for '{2}', which has {3}",
                *beginIn(origin), *beginIn(origin) + *bytes,
                origins.nameOf(origin.buffer), *origins.sizeOf(origin.buffer)),
        "", &origin);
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
      if ((std::min(*first, last) < 0 || std::max(*first, last) >= bound) &&
          !isBehindBoundsCheck(view, view.getOffsets()))
        return faults.reportIfLive(
            Rule::OutOfBounds, view,
            formatv(
                "indices {0} to {1} are out of bounds for dimension {2} of {3}",
                *first, last, dimension, view.getSourceType()),
            "");
    }
  }

  template <typename Transfer>
  void checkPackedVector(Transfer op) {
    MemRefType type = op.getView().getType();
    if (isa<VectorType>(op.getValue().getType()) &&
        ShapedType::isStatic(type.getStridesAndOffset().second) &&
        llvm::all_of(op.getIndices(),
                     [](Value index) { return getConstantIntValue(index); }) &&
        !startsAByte(op.getView(), op.getIndices()))
      faults.reportIfLive(
          Rule::MisalignedAddress, op,
          "a vector of packed elements must start on a byte boundary",
          "move single elements instead");
  }

  void checkOp(Operation *op) {
    llvm::TypeSwitch<Operation *>(op)
        .Case([&](memref::SubViewOp view) { checkSubview(view); })
        .Case<memref::ReinterpretCastOp, memref::ViewOp>([&](auto view) {
          if (auto extent = llvm::expectedToOptional(extentOf(view.getType())))
            checkRange(op, view, 0, extent->sizeInBytes,
                       op->getOperands().drop_front());
        })
        .Case<SmemLoadOp, SmemStoreOp>(
            [&](auto transfer) { checkPackedVector(transfer); })
        .Case([&](SmemAddressOp address) {
          if (!startsAByte(address.getView(), address.getIndices()))
            refuse(
                op,
                "a packed element has an address only if it starts on a byte "
                "boundary, and kopt cannot prove that from these indices",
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

  const Kernel &kernel;
  const BufferOrigins &origins;
  UseReporter faults;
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
              UseChecker(kernel, buffers.originsOf(kernel), reporter)
                  .run(buffers.symbols);
              if (reporter.errors() == errors)
                checkUsesAfterFree(kernel, buffers, reporter);
            })))
      signalPassFailure();
  }
};

} // namespace
