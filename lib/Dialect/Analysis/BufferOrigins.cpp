//===- BufferOrigins.cpp - Which shared buffers a value can point into ----===//

#include "Dialect/Analysis/BufferOrigins.h"

#include "Dialect/Analysis/InlineAssembly.h"

#include "mlir/Analysis/DataFlow/SparseAnalysis.h"
#include "mlir/Analysis/DataFlow/Utils.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/NVGPU/IR/NVGPUDialect.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/CheckedArithmetic.h"

using namespace kopt;
using namespace mlir;

bool kopt::forwardsAddresses(Operation *op) {
  if (op->getNumRegions() || isInlineAssembly(op) ||
      isa<CallOpInterface, LLVM::CallIntrinsicOp>(op))
    return false;
  return isMemoryEffectFree(op) ||
         isa<NVVM::MapaOp, nvgpu::WarpgroupGenerateDescriptorOp,
             nvgpu::MBarrierGetOp>(op);
}

static std::optional<int64_t> mulAdd(std::optional<int64_t> count, int64_t unit,
                                     std::optional<int64_t> start) {
  return count && start ? llvm::checkedMulAdd(*count, unit, *start)
                        : std::nullopt;
}

std::optional<int64_t> kopt::constantByteOffset(MemRefType type,
                                                ValueRange indices) {
  SmallVector<int64_t> strides;
  int64_t start = 0;
  std::optional<Extent> element = llvm::expectedToOptional(
      extentOf(MemRefType::get({8}, type.getElementType())));
  if (!element || failed(type.getStridesAndOffset(strides, start)) ||
      ShapedType::isDynamic(start))
    return std::nullopt;
  std::optional<int64_t> elements = start;
  for (auto [index, stride] : llvm::zip(indices, strides))
    elements = ShapedType::isDynamic(stride)
                   ? std::nullopt
                   : mulAdd(getConstantIntValue(index), stride, elements);
  // Eight elements take as many bytes as one takes bits.
  std::optional<int64_t> bits =
      mulAdd(elements, int64_t(element->sizeInBytes), 0);
  return bits && *bits % 8 == 0 ? std::optional(*bits / 8) : std::nullopt;
}

/// How many bytes the op moves an address, if that is constant.
static std::optional<int64_t> shiftOf(Operation *op) {
  using Shift = std::optional<int64_t>;
  return llvm::TypeSwitch<Operation *, Shift>(op)
      .Case([](memref::ViewOp view) {
        return mulAdd(getConstantIntValue(view.getByteShift()), 1, 0);
      })
      .Case([](SmemFieldOp field) {
        return mulAdd(
            field.getPlacedMember().offset, 1,
            constantByteOffset(field.getView().getType(), field.getIndices()));
      })
      .Case<SmemAddressOp, SmemDescriptorOp>([](auto access) {
        return constantByteOffset(access.getView().getType(),
                                  access.getIndices());
      })
      .Case([](nvgpu::MBarrierGetOp get) {
        return mulAdd(getConstantIntValue(get.getMbarId()), 8, 0);
      })
      .Case([](LLVM::GEPOp gep) -> Shift {
        std::optional<Extent> element =
            llvm::expectedToOptional(extentOf(gep.getElemType()));
        if (!element || gep.getRawConstantIndices().size() != 1)
          return std::nullopt;
        return mulAdd(gep.getDynamicIndices().empty()
                          ? gep.getRawConstantIndices()[0]
                          : getConstantIntValue(gep.getDynamicIndices()[0]),
                      int64_t(element->sizeInBytes), 0);
      })
      .Case<arith::AddIOp, LLVM::AddOp>([](auto add) {
        Shift right = getConstantIntValue(add.getRhs());
        return right ? right : getConstantIntValue(add.getLhs());
      })
      .Case<arith::SelectOp, LLVM::SelectOp,
            memref::ExtractAlignedPointerAsIndexOp,
            memref::ExtractStridedMetadataOp, LLVM::IntToPtrOp,
            LLVM::PtrToIntOp, LLVM::AddrSpaceCastOp, LLVM::TruncOp,
            LLVM::ZExtOp, NVVM::MapaOp, CastOpInterface, ViewLikeOpInterface,
            UnrealizedConversionCastOp>([](auto) { return 0; })
      .Default(std::nullopt);
}

static bool canHoldAddress(OpResult result) {
  Operation *op = result.getOwner();
  Type type = isa<VectorType>(result.getType()) ? getElementTypeOrSelf(result)
                                                : result.getType();
  return !type.isInteger(1) && !isa<memref::DimOp, memref::RankOp>(op) &&
         !(isa<memref::ExtractStridedMetadataOp>(op) &&
           result.getResultNumber());
}

namespace {

struct OriginSet {
  SmallVector<Origin, 1> origins;

  void add(const Origin &origin) {
    for (Origin &known : origins) {
      if (known.buffer != origin.buffer ||
          known.memberSwizzle != origin.memberSwizzle)
        continue;
      if (known.offset != origin.offset)
        known.offset.reset();
      return;
    }
    origins.push_back(origin);
  }
  static OriginSet join(OriginSet left, const OriginSet &right) {
    for (const Origin &origin : right.origins)
      left.add(origin);
    return left;
  }
  bool operator==(const OriginSet &other) const {
    return std::is_permutation(origins.begin(), origins.end(),
                               other.origins.begin(), other.origins.end());
  }
  void print(raw_ostream &os) const {
    llvm::interleaveComma(origins, os,
                          [&](const Origin &origin) { os << origin.buffer; });
  }
};

struct OriginLattice : dataflow::Lattice<OriginSet> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(OriginLattice)
  using Lattice::Lattice;
};

class OriginAnalysis
    : public dataflow::SparseForwardDataFlowAnalysis<OriginLattice> {
public:
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(OriginAnalysis)
  OriginAnalysis(DataFlowSolver &solver,
                 const DenseMap<Operation *, unsigned> &indices)
      : SparseForwardDataFlowAnalysis(solver), indices(indices) {}

  LogicalResult visitOperation(Operation *op,
                               ArrayRef<const OriginLattice *> operands,
                               ArrayRef<OriginLattice *> results) override {
    OriginSet derived;
    if (auto found = indices.find(op); found != indices.end())
      derived.add({found->second, 0, {}});
    for (const OriginLattice *operand : operands) {
      if (operand->getValue().origins.empty() || !forwardsAddresses(op))
        continue;
      for (Origin origin : operand->getValue().origins) {
        origin.offset = mulAdd(shiftOf(op), 1, origin.offset);
        if (auto field = dyn_cast<SmemFieldOp>(op);
            field && field.getPlacedMember().swizzle)
          origin.memberSwizzle = field.getPlacedMember().swizzle;
        derived.add(origin);
      }
    }
    for (auto [result, lattice] : llvm::zip(op->getResults(), results))
      if (!derived.origins.empty() && canHoldAddress(result))
        propagateIfChanged(lattice, lattice->join(derived));
    return success();
  }

  void setToEntryState(OriginLattice *) override {}

private:
  const DenseMap<Operation *, unsigned> &indices;
};

} // namespace

BufferOrigins::BufferOrigins(const Kernel &kernel)
    : solver(DataFlowConfig().setInterprocedural(false)) {
  kernel.body().walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (isa<SmemAllocOp, gpu::DynamicSharedMemoryOp>(op)) {
      indices[op] = buffers.size();
      buffers.push_back(op);
    }
  });
  if (buffers.empty())
    return;
  dataflow::loadBaselineAnalyses(solver);
  solver.load<OriginAnalysis>(indices);
  std::ignore = solver.initializeAndRun(kernel.op);
}

ArrayRef<Origin> BufferOrigins::of(Value value) const {
  const auto *lattice = solver.lookupState<OriginLattice>(value);
  return lattice ? ArrayRef(lattice->getValue().origins) : ArrayRef<Origin>();
}

std::string BufferOrigins::nameOf(unsigned buffer) const {
  auto alloc = dyn_cast<SmemAllocOp>(buffers[buffer]);
  return alloc && alloc.getName() && !alloc.getName()->empty()
             ? alloc.getName()->str()
             : "buffer" + std::to_string(buffer);
}
