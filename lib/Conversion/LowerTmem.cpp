//===- LowerTmem.cpp - kopt's ops on tensor memory to inline PTX ----------===//
//
// Upstream's ops for these instructions do not verify for sm_103a.
//
//===----------------------------------------------------------------------===//

#include "Conversion/Lowerings.h"
#include "Dialect/IR/AddressSpace.h"
#include "Dialect/IR/TmemTiles.h"
#include "Hardware/TensorMemory.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "llvm/Support/FormatVariadic.h"

using namespace kopt;
using namespace mlir;
using llvm::formatv;

static Value number(ImplicitLocOpBuilder &b, int64_t value) {
  return LLVM::ConstantOp::create(b, b.getI32Type(), value);
}

static Value toPointer(ImplicitLocOpBuilder &b, Value address) {
  return LLVM::IntToPtrOp::create(
      b, LLVM::LLVMPointerType::get(b.getContext(), kTensorSpace), address);
}

/// The address of the op's cell in the given lane of tensor memory, or in lane
/// 0 if none is given.
template <typename Op>
static Value addressOf(ImplicitLocOpBuilder &b, Op op, Value lane = nullptr) {
  Value index = narrowIndex(b, op.getIndex());
  Value column = LLVM::UDivOp::create(
      b, index, number(b, elementsPerCell(op.getView().getType())));
  Value address = LLVM::AddOp::create(b, startOf(b, op.getView()), column);
  if (!lane)
    return address;
  return LLVM::AddOp::create(
      b, address, LLVM::ShlOp::create(b, lane, number(b, kTmemLaneShift)));
}

/// A warp can reach only its own quarter of the lanes of tensor memory.
static Value firstLaneOfWarp(ImplicitLocOpBuilder &b) {
  Type type = b.getI32Type();
  auto scaleAndAdd = [&](Value outer, Value size, Value inner) -> Value {
    return LLVM::AddOp::create(b, LLVM::MulOp::create(b, outer, size), inner);
  };
  Value z = NVVM::ThreadIdZOp::create(b, type),
        y = NVVM::ThreadIdYOp::create(b, type),
        x = NVVM::ThreadIdXOp::create(b, type);
  Value row = scaleAndAdd(z, NVVM::BlockDimYOp::create(b, type), y);
  Value thread = scaleAndAdd(row, NVVM::BlockDimXOp::create(b, type), x);
  return LLVM::AndOp::create(b, thread,
                             number(b, kTmemLanes - kopt::kWarpSize));
}

Value kopt::lowerTmemAlloc(ImplicitLocOpBuilder &b, TmemAllocOp op) {
  Value address =
      LLVM::AddOp::create(b, op.getBase(), number(b, *op.getOffset()));
  return buildView(b, op.getType(), toPointer(b, address));
}

Value kopt::lowerTmemView(ImplicitLocOpBuilder &b, TmemViewOp op) {
  return buildView(b, op.getType(), toPointer(b, addressOf(b, op)));
}

Value kopt::lowerTmemAddress(ImplicitLocOpBuilder &b, TmemAddressOp op) {
  return toPointer(b, addressOf(b, op, narrowIndex(b, op.getRow())));
}

/// With the wait in the same assembly, no use of a register can move above it.
static std::string fencedTransfer(StringRef action, int64_t cells,
                                  const Twine &operands) {
  return formatv("tcgen05.fence::after_thread_sync;\n"
                 "tcgen05.{0}.sync.aligned.32x32b.x{1}.b32 {2};\n"
                 "tcgen05.wait::{0}.sync.aligned;\n"
                 "tcgen05.fence::before_thread_sync;",
                 action, cells, operands.str());
}

static std::string repeated(StringRef constraint, int64_t count) {
  return llvm::join(SmallVector<StringRef>(count, constraint), "");
}

Value kopt::lowerTmemLoad(ImplicitLocOpBuilder &b, TmemLoadOp op) {
  int64_t cells = columnsOf(op.getType());
  bool isFloat = op.getType().getElementType().isF32();
  Type scalar = isFloat ? Type(b.getF32Type()) : b.getI32Type();
  Value address = addressOf(b, op, firstLaneOfWarp(b));
  Value results =
      buildAssembly(
          b,
          cells == 1 ? scalar
                     : LLVM::LLVMStructType::getLiteral(
                           b.getContext(), SmallVector<Type>(cells, scalar)),
          address,
          fencedTransfer("ld", cells,
                         operandList(0, cells) + ", [$" + Twine(cells) + "]"),
          repeated(isFloat ? "=f," : "=r,", cells) + "r,~{memory}")
          .getRes();
  SmallVector<Value> registers;
  for (int64_t cell = 0; cell < cells; ++cell)
    registers.push_back(
        cells == 1 ? results : LLVM::ExtractValueOp::create(b, results, cell));
  return joinRegisters(b, registers, op.getType());
}

void kopt::lowerTmemStore(ImplicitLocOpBuilder &b, TmemStoreOp op) {
  SmallVector<Value> operands = splitRegisters(b, op.getValue());
  auto cells = int64_t(operands.size());
  bool isFloat = operands.front().getType().isF32();
  operands.push_back(addressOf(b, op, firstLaneOfWarp(b)));
  buildAssembly(
      b, nullptr, operands,
      fencedTransfer("st", cells,
                     "[$" + Twine(cells) + "], " + operandList(0, cells)),
      repeated(isFloat ? "f," : "r,", cells) + "r,~{memory}");
}

/// The PTX ISA's "Instruction descriptor", for dense operands and an f32
/// accumulator.
static int64_t instructionDescriptorOf(TmemMmaOp op) {
  auto formatOf = [](MemRefType tile) -> int64_t {
    Type element = tile.getElementType();
    return element.isF32() ? 2 : isa<BFloat16Type, Float8E5M2Type>(element);
  };
  int64_t rows = int64_t(kTmemLanes) << op.isOfPair();
  return 1 << 4 | formatOf(op.getA().getType()) << 7 |
         formatOf(op.getB().getType()) << 10 |
         int64_t(op.getTransposeA()) << 15 | int64_t(op.getTransposeB()) << 16 |
         columnsOf(op.getSums().getType()) / 8 << 17 | rows / 16 << 24;
}

/// For each instruction along K, the operand's address in tensor memory, or its
/// shared memory descriptor.
static SmallVector<Value> operandsOfSteps(ImplicitLocOpBuilder &b, Value view,
                                          bool isTransposed) {
  constexpr int64_t kUnit = 16, kFieldMask = 0x3fff,
                    kCellBytes = kTmemCellBits / 8;
  MmaOperand tile(cast<MemRefType>(view.getType()), isTransposed);
  bool isShared = isSharedMemRef(view.getType());
  Value first = startOf(b, view);
  if (isShared) {
    int64_t leading = isTransposed ? tile.chunkBytes / kUnit : 1;
    first = LLVM::UDivOp::create(b, first, number(b, kUnit));
    first = LLVM::AndOp::create(b, first, number(b, kFieldMask));
    first =
        LLVM::OrOp::create(b, first, number(b, (leading & kFieldMask) << 16));
  }
  SmallVector<Value> operands;
  for (int64_t step = 0; step < tile.depth * tile.elementBytes / kMmaStepBytes;
       ++step) {
    Value operand = LLVM::AddOp::create(
        b, first,
        number(b, tile.offsetOfStep(step) / (isShared ? kUnit : kCellBytes)));
    if (isShared) {
      uint64_t high = descriptorBitsOf(cantFail(Swizzle::ofMode(tile.rowBytes)),
                                       /*isForTcgen05=*/true);
      operand = LLVM::ZExtOp::create(b, b.getI64Type(), operand);
      operand = LLVM::OrOp::create(
          b, operand,
          LLVM::ConstantOp::create(b, b.getI64Type(), int64_t(high)));
    }
    operands.push_back(operand);
  }
  return operands;
}

void kopt::lowerTmemMma(ImplicitLocOpBuilder &b, TmemMmaOp op) {
  bool isShared = isSharedMemRef(op.getA().getType());
  unsigned bits = op.getB().getType().getElementTypeBitWidth();
  std::string text =
      formatv("{{\n.reg .pred p;\nsetp.ne.b32 p, $4, 0;\n"
              "tcgen05.mma.cta_group::{0}.kind::{1} [$0], {2}, $2, $3, p;\n}",
              1 + op.isOfPair(),
              bits == 8    ? "f8f6f4"
              : bits == 16 ? "f16"
                           : "tf32",
              isShared ? "$1" : "[$1]");
  Value accumulator = startOf(b, op.getSums()), always = number(b, 1),
        descriptor = number(b, instructionDescriptorOf(op));
  Value accumulates =
      op.getAccumulate()
          ? LLVM::ZExtOp::create(b, b.getI32Type(), op.getAccumulate())
          : always;
  SmallVector<Value> lefts = operandsOfSteps(b, op.getA(), op.getTransposeA());
  for (auto [left, right] : llvm::zip_equal(
           lefts, operandsOfSteps(b, op.getB(), op.getTransposeB())))
    buildAssembly(b, nullptr,
                  {accumulator, left, right, descriptor,
                   std::exchange(accumulates, always)},
                  text,
                  isShared ? "r,l,l,r,r,~{memory}" : "r,r,l,r,r,~{memory}");
}
