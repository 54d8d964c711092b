//===- BufferOrigins.cpp - Which buffers a value can point into -----------===//

#include "Dialect/Analysis/BufferOrigins.h"

#include "Dialect/Analysis/BufferUses.h"
#include "Dialect/Analysis/ConstantOffsets.h"
#include "Dialect/Analysis/LocalVariables.h"
#include "Dialect/Analysis/StaticMemory.h"
#include "Dialect/IR/TmemTiles.h"

#include "mlir/Analysis/DataFlow/SparseAnalysis.h"
#include "mlir/Analysis/DataFlow/Utils.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/TypeUtilities.h"

using namespace kopt;
using namespace mlir;

/// Narrows the origin to what the op's result, a view, covers.
static void enterView(Origin &origin, Operation *op, MemRefType type) {
  auto field = dyn_cast<SmemFieldOp>(op);
  if (!origin.tile.element || field ||
      isa<memref::ViewOp, memref::ReinterpretCastOp>(op)) {
    origin.tile.element = type.getElementType();
    origin.tile.rowLength = type.getRank() ? type.getShape().back() : 1;
  }
  if (field) {
    origin.tile.member = field.getMemberAttr();
    if (Swizzle own = field.getPlacedMember().swizzle)
      origin.tile.memberSwizzle = own;
  }
  std::optional<Extent> extent = llvm::expectedToOptional(extentOf(type));
  std::optional<int64_t> begin =
      mulAdd(constantByteOffset(type, {}), 1, origin.offset);
  if (extent && extent->sizeInBytes && begin)
    std::tie(origin.begin, origin.end) =
        std::pair(*begin, mulAdd(origin.offset, 1, int64_t(extent->sizeInBytes))
                              .value_or(INT64_MAX));
  else if (isa<memref::ReinterpretCastOp>(op))
    std::tie(origin.begin, origin.end) = std::pair(0, INT64_MAX);
}

static Origin passThrough(Origin origin, Operation *op) {
  origin.offset = mulAdd(shiftOf(op), 1, origin.offset);
  if (isa<SmemAddressOp, SmemDescriptorOp>(op)) {
    origin.accessor = op;
  } else if (isa_and_nonnull<SmemDescriptorOp>(origin.accessor) &&
             !isa<arith::SelectOp, LLVM::SelectOp>(op)) {
    // A descriptor does not count in bytes.
    origin.accessor = nullptr;
    origin.offset.reset();
  }
  return origin;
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
  bool isLost = false;

  void add(const Origin &origin) {
    for (Origin &known : origins) {
      if (known.buffer != origin.buffer || !(known.tile == origin.tile) ||
          known.accessor != origin.accessor)
        continue;
      if (known.offset != origin.offset)
        known.offset.reset();
      known.begin = std::min(known.begin, origin.begin);
      known.end = std::max(known.end, origin.end);
      return;
    }
    origins.push_back(origin);
  }
  static OriginSet join(OriginSet left, const OriginSet &right) {
    for (const Origin &origin : right.origins)
      left.add(origin);
    left.isLost |= right.isLost;
    return left;
  }
  bool operator==(const OriginSet &other) const {
    return isLost == other.isLost &&
           std::is_permutation(origins.begin(), origins.end(),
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

/// All that is stored in one local variable. Loads depend on this and not on
/// each store, which would take quadratic time.
struct VariableState : AnalysisState {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(VariableState)
  using AnalysisState::AnalysisState;
  void print(raw_ostream &os) const override { stored.print(os); }

  OriginSet stored;
};

class OriginAnalysis
    : public dataflow::SparseForwardDataFlowAnalysis<OriginLattice> {
public:
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(OriginAnalysis)
  OriginAnalysis(DataFlowSolver &solver,
                 const DenseMap<Operation *, unsigned> &indices,
                 DenseSet<Operation *> &variableStores)
      : SparseForwardDataFlowAnalysis(solver), indices(indices),
        variableStores(variableStores) {}

  void addSlot(Operation *slot) {
    for (LocalVariable &variable : variablesIn(slot)) {
      variableStores.insert_range(variable.stores);
      if (!variable.canHoldAddress())
        continue;
      for (Operation *load : variable.loads)
        anchors[load] = getProgramPointAfter(variable.stores.front());
      variables[slot].push_back(std::move(variable));
    }
  }

  LogicalResult visitOperation(Operation *op,
                               ArrayRef<const OriginLattice *> operands,
                               ArrayRef<OriginLattice *> results) override {
    collectStores(op);
    OriginSet derived = derive(op, operands);
    if (derived.origins.empty() && !derived.isLost)
      return success();
    for (auto [result, lattice] : llvm::zip(op->getResults(), results)) {
      OriginSet own;
      own.isLost = derived.isLost && canBeLost(result);
      auto view = dyn_cast<MemRefType>(result.getType());
      for (Origin origin : derived.origins) {
        if (view && !isa<memref::LoadOp, arith::SelectOp>(op))
          enterView(origin, op, view);
        own.add(origin);
      }
      if (canHoldAddress(result))
        propagateIfChanged(lattice, lattice->join(own));
    }
    return success();
  }

  void setToEntryState(OriginLattice *lattice) override {
    propagateIfChanged(lattice,
                       lattice->join({{}, canBeLost(lattice->getAnchor())}));
  }

private:
  /// Integers are never marked lost. Otherwise an index that was loaded from
  /// memory would make every view that uses it lost.
  static bool canBeLost(Value value) {
    return isAddressType(value.getType()) ||
           isa<LLVM::LLVMStructType>(value.getType());
  }

  /// The solver visits no store, as it has no result. So the op that allocates
  /// the slot depends on the stored values.
  void collectStores(Operation *slot) {
    auto found = variables.find(slot);
    if (found == variables.end())
      return;
    for (const LocalVariable &variable : found->second) {
      auto *state = getOrCreate<VariableState>(
          getProgramPointAfter(variable.stores.front()));
      OriginSet before = state->stored;
      for (Operation *store : variable.stores)
        state->stored =
            OriginSet::join(std::move(state->stored),
                            getLatticeElementFor(getProgramPointAfter(slot),
                                                 store->getOperand(0))
                                ->getValue());
      propagateIfChanged(state, before == state->stored ? ChangeResult::NoChange
                                                        : ChangeResult::Change);
    }
  }

  OriginSet derive(Operation *op, ArrayRef<const OriginLattice *> operands) {
    OriginSet derived;
    if (auto found = indices.find(op); found != indices.end())
      return {{Origin{found->second}}};
    if (ProgramPoint *anchor = anchors.lookup(op))
      return getOrCreateFor<VariableState>(getProgramPointAfter(op), anchor)
          ->stored;
    if (!forwardsAddresses(op))
      return {{}, /*isLost=*/true};
    for (const OriginLattice *operand : operands) {
      derived.isLost |= operand->getValue().isLost;
      for (const Origin &origin : operand->getValue().origins)
        derived.add(passThrough(origin, op));
    }
    return derived;
  }

  const DenseMap<Operation *, unsigned> &indices;
  DenseSet<Operation *> &variableStores;
  /// By their slots.
  DenseMap<Operation *, SmallVector<LocalVariable, 1>> variables;
  /// For each load of a variable, where that variable's state is anchored.
  DenseMap<Operation *, ProgramPoint *> anchors;
};

} // namespace

BufferOrigins::BufferOrigins(const Kernel &kernel,
                             SymbolTableCollection &symbols, Memory memory)
    : solver(DataFlowConfig().setInterprocedural(false)) {
  llvm::MapVector<Operation *, SmallVector<Operation *, 1>> globals;
  SmallVector<Operation *> slots;
  bool isShared = memory == Memory::Shared;
  kernel.body().walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (isShared ? isa<SmemAllocOp, gpu::DynamicSharedMemoryOp>(op)
                 : isa<TmemAllocOp>(op)) {
      indices[op] = buffers.size();
      buffers.push_back(op);
    } else if (Operation *global =
                   isShared ? sharedGlobalOf(op, symbols) : nullptr) {
      globals[global].push_back(op);
    } else if (isa<memref::AllocaOp, LLVM::AllocaOp>(op)) {
      slots.push_back(op);
    }
  });
  for (auto &[global, uses] : globals) {
    for (Operation *use : uses)
      indices[use] = buffers.size();
    buffers.push_back(global);
  }
  if (buffers.empty())
    return;
  dataflow::loadBaselineAnalyses(solver);
  auto *analysis = solver.load<OriginAnalysis>(indices, variableStores);
  for (Operation *slot : slots)
    analysis->addSlot(slot);
  std::ignore = solver.initializeAndRun(kernel.op);
}

ArrayRef<Origin> BufferOrigins::of(Value value) const {
  const auto *lattice = solver.lookupState<OriginLattice>(value);
  return lattice ? ArrayRef(lattice->getValue().origins) : ArrayRef<Origin>();
}

bool BufferOrigins::isLost(Value value) const {
  const auto *lattice = solver.lookupState<OriginLattice>(value);
  return !lattice || lattice->getValue().isLost ||
         lattice->getValue().origins.empty();
}

bool BufferOrigins::isGlobal(unsigned buffer) const {
  return isa<SymbolOpInterface>(buffers[buffer]);
}

std::optional<uint64_t> BufferOrigins::sizeOf(unsigned buffer) const {
  if (auto alloc = dyn_cast<SmemAllocOp>(buffers[buffer]))
    return alloc.getExtent().sizeInBytes;
  if (auto alloc = dyn_cast<TmemAllocOp>(buffers[buffer]))
    return columnsOf(alloc.getType());
  uint64_t bytes = sharedBytesOf(buffers[buffer]);
  return bytes ? std::optional(bytes) : std::nullopt;
}

std::string BufferOrigins::nameOf(unsigned buffer) const {
  if (isGlobal(buffer))
    return SymbolTable::getSymbolName(buffers[buffer]).str();
  auto name = buffers[buffer]->getAttrOfType<StringAttr>("name");
  return name && !name.empty() ? name.str() : "buffer" + std::to_string(buffer);
}
