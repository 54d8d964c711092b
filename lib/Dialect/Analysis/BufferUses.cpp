//===- BufferUses.cpp - What each op does with a shared address -----------===//

#include "Dialect/Analysis/BufferUses.h"

#include "Dialect/Analysis/ConstantOffsets.h"
#include "Dialect/Analysis/InlineAssembly.h"
#include "Dialect/IR/AddressSpace.h"
#include "Ptx/Instructions.h"
#include "kopt/Dialect/IR/Kopt.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/CheckedArithmetic.h"

using namespace kopt;
using namespace mlir;

// From the PTX ISA.
static constexpr unsigned kWmmaAlignment = 32, kMBarrierAlignment = 8;

/// As in LLVM's data layout for NVPTX.
static unsigned bytesOfPointer(LLVM::LLVMPointerType type) {
  return type.getAddressSpace() == kTensorSpace ? 4 : 8;
}

unsigned kopt::naturalAlignmentOf(Type type) {
  if (auto pointer = dyn_cast<LLVM::LLVMPointerType>(type))
    return bytesOfPointer(pointer);
  if (auto array = dyn_cast<LLVM::LLVMArrayType>(type))
    return naturalAlignmentOf(array.getElementType());
  if (auto members = dyn_cast<LLVM::LLVMStructType>(type)) {
    unsigned largest = 1;
    for (Type member :
         members.isPacked() ? ArrayRef<Type>() : members.getBody())
      largest = std::max(largest, naturalAlignmentOf(member));
    return largest;
  }
  return llvm::expectedToOptional(extentOf(type)).value_or(Extent()).alignment;
}

SmallVector<Value> kopt::followControlFlow(OpOperand &use) {
  Operation *op = use.getOwner();
  if (auto branch = dyn_cast<BranchOpInterface>(op)) {
    std::optional<BlockArgument> argument =
        branch.getSuccessorBlockArgument(use.getOperandNumber());
    return argument ? SmallVector<Value>{*argument} : SmallVector<Value>();
  }
  auto regions = dyn_cast<RegionBranchOpInterface>(
      isa<RegionBranchTerminatorOpInterface>(op) ? op->getParentOp() : op);
  if (!regions)
    return {};
  RegionBranchSuccessorMapping forwarded;
  regions.getSuccessorOperandInputMapping(forwarded);
  return forwarded.lookup(&use);
}

// Upstream's getControlFlowPredecessors counts a loop's induction variable
// among the values that it carries.
SmallVector<Value> kopt::controlFlowSourcesOf(Value value) {
  if (auto select = value.getDefiningOp<SelectLikeOpInterface>())
    return {select.getTrueValue(), select.getFalseValue()};
  SmallVector<Value> sources;
  auto argument = dyn_cast<BlockArgument>(value);
  if (argument && !argument.getOwner()->isEntryBlock()) {
    for (BlockOperand &edge : argument.getOwner()->getUses()) {
      auto branch = dyn_cast<BranchOpInterface>(edge.getOwner());
      Value source = branch
                         ? branch.getSuccessorOperands(
                               edge.getOperandNumber())[argument.getArgNumber()]
                         : nullptr;
      if (!source)
        return {};
      sources.push_back(source);
    }
  } else if (auto regions = dyn_cast<RegionBranchOpInterface>(
                 argument ? argument.getOwner()->getParentOp()
                          : value.getDefiningOp())) {
    RegionBranchInverseSuccessorMapping forwarded;
    regions.getSuccessorInputOperandMapping(forwarded);
    for (OpOperand *operand : forwarded.lookup(value))
      sources.push_back(operand->get());
  }
  return sources;
}

/// Assembly can do anything with an address, so the address escapes. The
/// instructions determine what else, besides a dealloc, must happen before the
/// bytes are free.
static BufferUse classifyAssembly(const InlineAssembly &assembly) {
  BufferUse use;
  for (const PtxInstruction &instruction : assembly.instructions()) {
    use.remote |= instruction.is("mapa");
    std::optional<Event> effect = effectOf(instruction);
    if (!effect)
      continue;
    const Event &event = *effect;
    EventEffects effects = memoryEffectsOf(event);
    bool isAsync = effects.isAsync;
    use.viaAsyncProxy |= effects.viaAsyncProxy;
    use.remote |= effects.isMulticast;
    if (isAsync || instruction.mnemonic.ends_with("matrix"))
      use.alignment =
          std::max(use.alignment,
                   effects.usesTensorMap ? kTensorAlignment : kBulkAlignment);
    if (isAsync && effects.viaAsyncProxy)
      use.swizzling = BufferUse::Engine;
    if (effects.barrier)
      use.alignment = std::max(use.alignment, kMBarrierAlignment);
    use.alignment =
        std::max(use.alignment, llvm::bit_floor(std::min<unsigned>(
                                    effects.constantBytes, kTensorAlignment)));
    if (instruction.is("wmma"))
      use.alignment = std::max(use.alignment, kWmmaAlignment);
    if (event.is<event::Unknown>())
      use.alignment = kTensorAlignment;
    // No wait drains tcgen05's queue, so a buffer in two queues stays busy.
    if (isAsync && effects.queue)
      use.queue = use.queue && use.queue != effects.queue ? AsyncQueue::Tcgen05
                                                          : effects.queue;
    bool invalidates =
        event.is<event::MBarrierInvalidate>() && assembly.onlyInstruction();
    if (!event.is<event::MBarrierInit>() && !invalidates)
      continue;
    use.kind =
        invalidates ? BufferUse::MBarrierInvalidate : BufferUse::MBarrierInit;
    use.alsoEscapes = assembly.instructions().size() > 1;
  }
  return use;
}

/// The alignment that the op, or its attributes for this operand, promise LLVM.
static std::optional<unsigned> statedAlignmentOf(OpOperand &use) {
  Operation *op = use.getOwner();
  auto stated = op->getAttrOfType<IntegerAttr>("alignment");
  if (auto list = op->getAttrOfType<ArrayAttr>("arg_attrs");
      list && use.getOperandNumber() < list.size())
    stated = cast<DictionaryAttr>(list[use.getOperandNumber()])
                 .getAs<IntegerAttr>("llvm.align");
  // The "align" bundle is the only one with a number after its pointer.
  if (isa<LLVM::AssumeOp>(op) &&
      use.getOperandNumber() + 1 < op->getNumOperands())
    matchPattern(op->getOperand(use.getOperandNumber() + 1),
                 m_Constant(&stated));
  if (!stated)
    return std::nullopt;
  return llvm::bit_floor(
      std::max<uint64_t>(stated.getValue().getLimitedValue(UINT32_MAX), 1));
}

namespace {

/// How a row of the table finds the bytes that its op touches.
struct Reach {
  enum Kind {
    Unknown,
    /// Some of the elements from the op's indices on.
    Masked,
    /// `number` bytes.
    Bytes,
    /// One element of the memref.
    Element,
    /// A value of the type of its result, or of operand `number`.
    Result,
    TypeOf,
    /// As many bytes as operand `number` says.
    Length,
    /// The mbarrier that operand `number` chooses.
    Slot,
    /// The whole memref.
    View,
    /// The box of its tensor map.
    Box,
    /// A matrix whose rows are `leadDimension` apart.
    Matrix,
    /// The size of a cp.async.
    Copied,
  };
  Kind kind;
  unsigned number = 0;

  static constexpr Reach unknown() { return {Unknown}; }
  static constexpr Reach masked() { return {Masked}; }
  static constexpr Reach bytes(unsigned count) { return {Bytes, count}; }
  static constexpr Reach element() { return {Element}; }
  static constexpr Reach result() { return {Result}; }
  static constexpr Reach typeOf(unsigned operand) { return {TypeOf, operand}; }
  static constexpr Reach length(unsigned operand) { return {Length, operand}; }
  static constexpr Reach slot(unsigned operand) { return {Slot, operand}; }
  static constexpr Reach view() { return {View}; }
  static constexpr Reach box() { return {Box}; }
  static constexpr Reach matrix() { return {Matrix}; }
  static constexpr Reach copied() { return {Copied}; }
};

struct Access {
  BufferUse::Kind kind;
  std::optional<AsyncQueue> queue = {};
  bool viaAsyncProxy = false, remote = false;
};

// NOLINTBEGIN(readability-identifier-naming): names in the table.
namespace accesses {
constexpr Access Forward{BufferUse::Forward}, Read{BufferUse::Read},
    Write{BufferUse::Write}, Free{BufferUse::Free}, Escape{BufferUse::Escape},
    MBarrier{BufferUse::MBarrier}, MBarrierInit{BufferUse::MBarrierInit},
    MBarrierInvalidate{BufferUse::MBarrierInvalidate},
    MBarrierWait{BufferUse::MBarrierWait},
    CopyWrite{BufferUse::Write, AsyncQueue::Copy},
    AsyncFill{BufferUse::AsyncFill, {}, true},
    AsyncRead{BufferUse::Read, {}, true},
    BulkRead{BufferUse::Read, AsyncQueue::Bulk, true},
    // No chip has both, so kopt.tmem.mma takes the queue of wgmma.
    MmaRead{BufferUse::Read, AsyncQueue::Wgmma, true},
    MmaWrite{BufferUse::Write, AsyncQueue::Wgmma},
    TensorCoreRead{BufferUse::Escape, {}, true},
    RemoteCopy{BufferUse::Escape, {}, true, true};
} // namespace accesses
// NOLINTEND(readability-identifier-naming)

constexpr unsigned kAny = UINT_MAX, kNatural = 0;

struct Row {
  StringLiteral op;
  unsigned operand;
  Access access;
  unsigned alignment;
  Reach reach;
  BufferUse::Swizzling swizzling;
};

constexpr Row kRows[] = {
#define USE(op, operand, access, alignment, reach, swizzling)                  \
  {op,        operand,      accesses::access,                                  \
   alignment, Reach::reach, BufferUse::swizzling},
#include "Dialect/Analysis/SharedUses.def"
};

} // namespace

/// Empty for an op that is not in the table.
static ArrayRef<const Row *> rowsOf(Operation *op) {
  static const auto byName = [] {
    llvm::StringMap<SmallVector<const Row *, 2>> rows;
    for (const Row &row : kRows)
      rows[row.op].push_back(&row);
    return rows;
  }();
  auto found = byName.find(op->getName().getStringRef());
  return found == byName.end() ? ArrayRef<const Row *>() : found->second;
}

bool kopt::isAddressType(Type type) {
  return isa<BaseMemRefType, LLVM::LLVMPointerType, nvgpu::MBarrierGroupType,
             nvgpu::WarpgroupMatrixDescriptorType>(
      isa<VectorType>(type) ? cast<VectorType>(type).getElementType() : type);
}

bool kopt::forwardsAddresses(Operation *op) {
  if (op->getNumRegions() || isInlineAssembly(op) ||
      isa<CallOpInterface, LLVM::CallIntrinsicOp>(op) ||
      op->hasTrait<OpTrait::IsTerminator>())
    return false;
  ArrayRef<const Row *> rows = rowsOf(op);
  return rows.empty() ? isMemoryEffectFree(op)
                      : rows.back()->access.kind == BufferUse::Forward;
}

/// The size in bytes. For a vector with several rows, the size of one row.
static std::optional<int64_t> sizeOf(Type type) {
  if (auto pointer = dyn_cast<LLVM::LLVMPointerType>(type))
    return bytesOfPointer(pointer);
  if (auto vector = dyn_cast<VectorType>(type))
    type = MemRefType::get(vector.getShape().take_back(vector.getRank() > 0),
                           vector.getElementType());
  std::optional<Extent> extent = llvm::expectedToOptional(extentOf(type));
  return extent ? std::optional<int64_t>(extent->sizeInBytes) : std::nullopt;
}

static std::optional<int64_t> sizeOfElements(Type memref, int64_t count) {
  return sizeOf(MemRefType::get({std::max<int64_t>(count, 0)},
                                getElementTypeOrSelf(memref)));
}

static std::optional<int64_t> sizeOfMatrix(Operation *op, Type memref) {
  auto matrix = cast<gpu::MMAMatrixType>(op->getNumResults()
                                             ? op->getResult(0).getType()
                                             : op->getOperand(0).getType());
  int64_t rows = matrix.getShape()[0], columns = matrix.getShape()[1];
  if (op->hasAttr("transpose"))
    std::swap(rows, columns);
  auto pitch =
      int32_t(op->getAttrOfType<IntegerAttr>("leadDimension").getInt());
  return sizeOfElements(memref, (rows - 1) * pitch + columns);
}

/// Null unless the row gives a type.
static Type movedType(const Reach &reach, OpOperand &use) {
  switch (reach.kind) {
  case Reach::Element:
    return getElementTypeOrSelf(use.get());
  case Reach::Result:
    return use.getOwner()->getResult(0).getType();
  case Reach::TypeOf:
    return use.getOwner()->getOperand(reach.number).getType();
  default:
    return nullptr;
  }
}

static std::optional<int64_t> bytesOf(const Reach &reach, OpOperand &use) {
  Operation *op = use.getOwner();
  Type type = use.get().getType();
  switch (reach.kind) {
  case Reach::Bytes:
    return reach.number;
  case Reach::Length:
    return getConstantIntValue(op->getOperand(reach.number));
  case Reach::Slot:
    return kMBarrierAlignment;
  case Reach::Box:
    return sizeOfElements(type, tensorMapOf(op).getTensor().getNumElements());
  case Reach::Matrix:
    return sizeOfMatrix(op, type);
  case Reach::Copied:
    if (auto copy = dyn_cast<NVVM::CpAsyncOp>(op))
      return copy.getSize();
    return sizeOfElements(
        type,
        cast<nvgpu::DeviceAsyncCopyOp>(op).getDstElements().getSExtValue());
  default:
    Type moved = movedType(reach, use);
    return moved ? sizeOf(moved) : std::nullopt;
  }
}

/// Sets `indices` and `within`.
static void locate(const Reach &reach, OpOperand &use, BufferUse &how) {
  Operation *op = use.getOwner();
  auto memref = dyn_cast<MemRefType>(use.get().getType());
  if (reach.kind == Reach::Slot) {
    if (auto index = getConstantIntValue(op->getOperand(reach.number)))
      how.within = llvm::checkedMul<int64_t>(*index, kMBarrierAlignment);
  } else if (!memref) {
    how.within = 0;
  } else if (reach.kind != Reach::Unknown) {
    if (reach.kind != Reach::View && reach.kind != Reach::Box)
      how.indices =
          op->getOperands().slice(use.getOperandNumber() + 1, memref.getRank());
    how.within = constantByteOffset(memref, how.indices);
  }
}

static BufferUse apply(const Row &row, OpOperand &use) {
  Operation *op = use.getOwner();
  BufferUse how{row.access.kind, row.alignment, row.access.queue,
                row.access.viaAsyncProxy, row.access.remote};
  how.swizzling = row.swizzling;
  how.isMasked = row.reach.kind == Reach::Masked;
  how.bytes = bytesOf(row.reach, use);
  locate(row.reach, use, how);
  if (Type moved = movedType(row.reach, use); row.alignment == kNatural)
    how.alignment = moved ? naturalAlignmentOf(moved)
                          : llvm::bit_floor(unsigned(std::clamp<int64_t>(
                                how.bytes.value_or(1), 1, kBulkAlignment)));
  how.alignment = statedAlignmentOf(use).value_or(how.alignment);
  how.remote |= isa<NVVM::MapaOp>(op) ||
                (isa<TmemMmaOp>(op) && cast<TmemMmaOp>(op).isOfPair());
  if (how.kind == BufferUse::AsyncFill)
    how.remote =
        llvm::TypeSwitch<Operation *, bool>(op)
            .Case<nvgpu::TmaAsyncLoadOp,
                  NVVM::CpAsyncBulkTensorGlobalToSharedClusterOp,
                  NVVM::CpAsyncBulkGlobalToSharedClusterOp>(
                [](auto load) { return bool(load.getMulticastMask()); })
            .Case(
                [](TmaLoadOp load) { return load.getMulticast().has_value(); });
  return how;
}

nvgpu::TensorMapDescriptorType kopt::tensorMapOf(Operation *op) {
  for (Type type : op->getOperandTypes())
    if (auto map = dyn_cast<nvgpu::TensorMapDescriptorType>(type))
      return map;
  return nullptr;
}

/// For an op that kopt does not know: the address escapes, and needs the
/// largest alignment of any instruction, which is TMA's.
static BufferUse cautiousAnswer() {
  return {BufferUse::Escape, kTensorAlignment};
}

BufferUse kopt::classifyUse(OpOperand &use) {
  Operation *op = use.getOwner();
  if (!followControlFlow(use).empty())
    return {BufferUse::Forward};
  if (std::optional<InlineAssembly> assembly = readAssembly(op))
    return assembly->ptx ? classifyAssembly(*assembly) : cautiousAnswer();
  bool isAddress = isAddressType(use.get().getType());
  if (isAddress && !intrinsicOf(op).empty())
    return cautiousAnswer();
  ArrayRef<const Row *> rows = rowsOf(op);
  for (const Row *row : rows)
    if (row->operand == kAny ? isAddress
                             : row->operand == use.getOperandNumber())
      return apply(*row, use);
  if (forwardsAddresses(op))
    return {BufferUse::Forward};
  // A callee's uses of the address are classified in the callee itself.
  bool isKnown = !rows.empty() || isa<CallOpInterface>(op) ||
                 op->hasTrait<OpTrait::ReturnLike>();
  return isAddress && !isKnown ? cautiousAnswer() : BufferUse();
}
