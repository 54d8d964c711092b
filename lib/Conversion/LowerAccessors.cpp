//===- LowerAccessors.cpp - Addresses, loads and stores in shared memory --===//

#include "Conversion/Lowerings.h"
#include "Dialect/Analysis/Kernel.h"
#include "Dialect/IR/AddressSpace.h"
#include "Dialect/IR/TmemTiles.h"
#include "Hardware/TensorMemory.h"

#include "mlir/Conversion/LLVMCommon/MemRefBuilder.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/TypeUtilities.h"

using namespace kopt;
using namespace mlir;

/// A module's data layout can narrow the index type, and descriptors with it.
static Type indexTypeAt(ImplicitLocOpBuilder &b) {
  return b.getIntegerType(
      *DataLayout::closest(b.getInsertionBlock()->getParentOp())
           .getTypeIndexBitwidth(b.getIndexType()));
}

static Type descriptorTypeOf(ImplicitLocOpBuilder &b, MemRefType type) {
  Type pointer = LLVM::LLVMPointerType::get(
      b.getContext(), isTensorMemRef(type) ? kTensorSpace : kSharedSpace);
  SmallVector<Type> fields{pointer, pointer, indexTypeAt(b)};
  if (type.getRank())
    fields.append(2, LLVM::LLVMArrayType::get(fields.back(), type.getRank()));
  return LLVM::LLVMStructType::getLiteral(b.getContext(), fields);
}

static Value castTo(ImplicitLocOpBuilder &b, Type type, Value value) {
  return value.getType() == type
             ? value
             : UnrealizedConversionCastOp::create(b, type, value).getResult(0);
}

Value kopt::buildView(ImplicitLocOpBuilder &b, MemRefType type, Value pointer,
                      Value dynamicSize) {
  Location location = b.getLoc();
  Type index = indexTypeAt(b);
  auto constant = [&](int64_t value) -> Value {
    return LLVM::ConstantOp::create(b, index, value);
  };
  if (dynamicSize && dynamicSize.getType() != index)
    dynamicSize = LLVM::ZExtOp::create(b, index, dynamicSize);
  auto [strides, offset] = type.getStridesAndOffset();
  MemRefDescriptor descriptor =
      MemRefDescriptor::poison(b, location, descriptorTypeOf(b, type));
  descriptor.setAllocatedPtr(b, location, pointer);
  descriptor.setAlignedPtr(b, location, pointer);
  descriptor.setOffset(b, location, constant(offset));
  for (auto [dimension, size, stride] :
       llvm::enumerate(type.getShape(), strides)) {
    descriptor.setSize(b, location, dimension,
                       ShapedType::isDynamic(size) ? dynamicSize
                                                   : constant(size));
    descriptor.setStride(b, location, dimension, constant(stride));
  }
  return castTo(b, type, descriptor);
}

Value kopt::narrowIndex(ImplicitLocOpBuilder &b, Value index) {
  index = castTo(b, indexTypeAt(b), index);
  return index.getType().isInteger(32)
             ? index
             : LLVM::TruncOp::create(b, b.getI32Type(), index);
}

Value kopt::startOf(ImplicitLocOpBuilder &b, Value view) {
  auto type = cast<MemRefType>(view.getType());
  MemRefDescriptor descriptor(castTo(b, descriptorTypeOf(b, type), view));
  Value base = LLVM::PtrToIntOp::create(b, b.getI32Type(),
                                        descriptor.alignedPtr(b, b.getLoc()));
  if (type.getStridesAndOffset().second == 0)
    return base;
  Value unit = LLVM::ConstantOp::create(
      b, b.getI32Type(),
      int64_t(cantFail(extentOf(type.getElementType())).sizeInBytes));
  Value offset = narrowIndex(b, descriptor.offset(b, b.getLoc()));
  return LLVM::AddOp::create(b, base, LLVM::MulOp::create(b, offset, unit));
}

namespace {

/// Address arithmetic for one element. Shared addresses have 32 bits, and so
/// does all of this.
class Element {
public:
  template <typename Op>
  Element(ImplicitLocOpBuilder &b, Op op)
      : b(b), type(op.getView().getType()), indices(op.getIndices()),
        descriptor(castTo(b, descriptorTypeOf(b, type), op.getView())),
        packedBits(packedBitsOf(type.getElementType())),
        unitBytes(int64_t(
            cantFail(extentOf(MemRefType::get({8}, type.getElementType())))
                .sizeInBytes /
            8)) {
    if constexpr (!std::is_same_v<Op, SmemFieldOp>)
      if (op.getSwizzleBits())
        swizzle = cantFail(Swizzle::ofBits(*op.getSwizzleBits()));
  }

  Value constant(int64_t value) const {
    return LLVM::ConstantOp::create(b, b.getI32Type(),
                                    b.getI32IntegerAttr(int32_t(value)));
  }
  Value add(Value left, Value right) const {
    return LLVM::AddOp::create(b, left, right);
  }
  Value times(Value value, int64_t factor) const {
    return LLVM::MulOp::create(b, value, constant(factor));
  }
  Value shiftRight(Value value, int64_t bits) const {
    return LLVM::LShrOp::create(b, value, constant(bits));
  }
  Value mask(Value value, int64_t bits) const {
    return LLVM::AndOp::create(b, value, constant(bits));
  }
  Value narrow(Value value) const { return narrowIndex(b, value); }
  Value base() { return descriptor.alignedPtr(b, b.getLoc()); }
  Value toInteger(Value pointer) const {
    return LLVM::PtrToIntOp::create(b, b.getI32Type(), pointer);
  }

  Value viewOffset() {
    int64_t offset = type.getStridesAndOffset().second;
    return ShapedType::isDynamic(offset)
               ? narrow(descriptor.offset(b, b.getLoc()))
               : constant(offset);
  }

  /// The element's distance from the base pointer, in elements.
  Value linearIndex() {
    Value linear = viewOffset();
    for (auto [dimension, index, stride] :
         llvm::enumerate(indices, type.getStridesAndOffset().first)) {
      Value step = ShapedType::isDynamic(stride)
                       ? narrow(descriptor.stride(b, b.getLoc(), dimension))
                       : constant(stride);
      linear = add(linear, LLVM::MulOp::create(b, narrow(index), step));
    }
    return linear;
  }

  /// The swizzle acts on the absolute address.
  Value pointerAt(Value byteOffset) {
    Value pointer = base();
    Type pointerType = pointer.getType();
    pointer = LLVM::GEPOp::create(b, pointerType, b.getI8Type(), pointer,
                                  ValueRange{byteOffset});
    if (!swizzle)
      return pointer;
    Value address = toInteger(pointer);
    Value flips = mask(shiftRight(address, swizzle.shift),
                       ((int64_t(1) << swizzle.bits) - 1) << swizzle.base);
    return LLVM::IntToPtrOp::create(
        b, pointerType, LLVM::XOrOp::create(b, address, flips).getResult());
  }

  Value firstBit() { return times(linearIndex(), packedBits); }
  Value byteOffset() {
    return packedBits ? shiftRight(firstBit(), 3)
                      : times(linearIndex(), unitBytes);
  }
  /// Whether a packed element can lie in two bytes.
  bool canStraddle() const { return 8 % packedBits != 0; }

  ImplicitLocOpBuilder &b;
  MemRefType type;
  ValueRange indices;
  MemRefDescriptor descriptor;
  unsigned packedBits;
  int64_t unitBytes;
  Swizzle swizzle;
};

} // namespace

Value kopt::lowerField(ImplicitLocOpBuilder &b, SmemFieldOp op) {
  Element element(b, op);
  Value start = element.byteOffset();
  return buildView(
      b, op.getType(),
      element.pointerAt(element.add(
          start, element.constant(int64_t(op.getPlacedMember().offset)))));
}

Value kopt::lowerAddress(ImplicitLocOpBuilder &b, SmemAddressOp op) {
  Element element(b, op);
  return element.pointerAt(element.byteOffset());
}

/// The equivalent LLVM type. Small floats become integers.
static Type inLlvm(Type type) {
  Type scalar = getElementTypeOrSelf(type);
  if (!scalar.isIndex() && LLVM::isCompatibleType(scalar))
    return type;
  Type integer =
      IntegerType::get(type.getContext(),
                       scalar.isIndex() ? 64 : scalar.getIntOrFloatBitWidth());
  auto vector = dyn_cast<VectorType>(type);
  return vector ? vector.clone(integer) : integer;
}

/// The type to load or store. A vector of packed elements becomes one integer.
static Type inMemory(Type type) {
  auto vector = dyn_cast<VectorType>(type);
  unsigned bits = vector ? packedBitsOf(vector.getElementType()) : 0;
  return bits ? IntegerType::get(type.getContext(),
                                 bits * vector.getNumElements())
              : inLlvm(type);
}

static Value reinterpret(ImplicitLocOpBuilder &b, Type type, Value value) {
  return value.getType() == type ? value
                                 : LLVM::BitcastOp::create(b, type, value);
}

Value kopt::lowerLoad(ImplicitLocOpBuilder &b, SmemLoadOp op) {
  Element element(b, op);
  Type type = op.getType();
  if (!packedBitsOf(type)) {
    Value raw = LLVM::LoadOp::create(b, inMemory(type),
                                     element.pointerAt(element.byteOffset()),
                                     cantFail(extentOf(type)).alignment);
    return castTo(b, type, reinterpret(b, inLlvm(type), raw));
  }
  auto loadByteWith = [&](Value bit) -> Value {
    return LLVM::ZExtOp::create(
        b, b.getI32Type(),
        LLVM::LoadOp::create(b, b.getI8Type(),
                             element.pointerAt(element.shiftRight(bit, 3))));
  };
  Value first = element.firstBit(), bytes = loadByteWith(first);
  if (element.canStraddle())
    bytes = element.add(
        bytes,
        element.times(loadByteWith(element.add(
                          first, element.constant(element.packedBits - 1))),
                      256));
  return castTo(b, type,
                LLVM::TruncOp::create(
                    b, inLlvm(type),
                    LLVM::LShrOp::create(b, bytes, element.mask(first, 7))));
}

/// Replaces some bits of one byte, while other threads may replace its other
/// bits. Atomics act on 32-bit words, so this updates the word that holds the
/// byte.
static void replaceBits(Element &element, Value pointer, Value mask,
                        Value bits) {
  ImplicitLocOpBuilder &b = element.b;
  Value address = element.toInteger(pointer),
        shift = element.times(element.mask(address, 3), 8);
  Value word = LLVM::IntToPtrOp::create(b, pointer.getType(),
                                        element.mask(address, ~int64_t(3)));
  Value keep = LLVM::XOrOp::create(b, LLVM::ShlOp::create(b, mask, shift),
                                   element.constant(-1));
  LLVM::AtomicRMWOp::create(b, LLVM::AtomicBinOp::_and, word, keep,
                            LLVM::AtomicOrdering::monotonic, "block");
  LLVM::AtomicRMWOp::create(b, LLVM::AtomicBinOp::_or, word,
                            LLVM::ShlOp::create(b, bits, shift),
                            LLVM::AtomicOrdering::monotonic, "block");
}

void kopt::lowerStore(ImplicitLocOpBuilder &b, SmemStoreOp op) {
  Element element(b, op);
  Type type = op.getValue().getType();
  Value value = castTo(b, inLlvm(type), op.getValue());
  if (!packedBitsOf(type)) {
    value = reinterpret(b, inMemory(type), value);
    LLVM::StoreOp::create(b, value, element.pointerAt(element.byteOffset()),
                          cantFail(extentOf(type)).alignment);
    return;
  }
  Value first = element.firstBit(), shift = element.mask(first, 7);
  Value mask = LLVM::ShlOp::create(
      b, element.constant((1 << element.packedBits) - 1), shift);
  Value bits = LLVM::ShlOp::create(
      b, LLVM::ZExtOp::create(b, b.getI32Type(), value), shift);
  for (int byte = 0; byte <= element.canStraddle(); ++byte) {
    // If the element fits in one byte, the second iteration addresses that byte
    // again with an empty mask.
    Value pointer = element.pointerAt(element.shiftRight(
        element.add(first,
                    element.constant(int64_t(byte) * (element.packedBits - 1))),
        3));
    Value ownMask =
        element.mask(element.shiftRight(mask, int64_t(8) * byte), 0xff);
    replaceBits(
        element, pointer, ownMask,
        element.mask(element.shiftRight(bits, int64_t(8) * byte), 0xff));
  }
}

/// The PTX ISA's matrix descriptor: in units of 16 bytes, the address in bits
/// 0-13, the leading offset in 16-29 and the offset between groups of eight
/// rows in 32-45; and the swizzle in 62-63. A tcgen05 descriptor also sets bit
/// 46.
uint64_t kopt::descriptorBitsOf(Swizzle swizzle, bool isForTcgen05) {
  return uint64_t(8 * swizzle.mode() / 16) << 32 |
         uint64_t(isForTcgen05) << 46 | uint64_t(4 - swizzle.bits) << 62;
}

/// No chip has both wgmma and tcgen05. With no target, the function's ops
/// decide.
static bool isForTcgen05(SmemDescriptorOp op) {
  Operation *function = op->getParentOfType<FunctionOpInterface>();
  if (!function)
    return false;
  if (std::optional<Arch> arch =
          llvm::expectedToOptional(Kernel{function}.arch(""))
              .value_or(std::nullopt))
    return hasTensorMemory(*arch);
  return function
      ->walk([](Operation *other) {
        auto assembly = dyn_cast<LLVM::InlineAsmOp>(other);
        StringRef text = assembly ? assembly.getAsmString()
                                  : other->getName().getStringRef();
        return text.contains("tcgen05") ? WalkResult::interrupt()
                                        : WalkResult::advance();
      })
      .wasInterrupted();
}

Value kopt::lowerDescriptor(ImplicitLocOpBuilder &b, SmemDescriptorOp op) {
  constexpr int64_t kUnit = 16, kFieldMask = 0x3fff;
  Element element(b, op);
  SmallVector<int64_t> strides = element.type.getStridesAndOffset().first;
  // Summing in whole units lets constant indices fold into one addend.
  Value units = element.shiftRight(element.toInteger(element.base()), 4);
  Value bytes = element.times(element.viewOffset(), element.unitBytes);
  for (auto [index, stride] : llvm::zip(op.getIndices(), strides)) {
    int64_t step = stride * element.unitBytes;
    Value &sum = step % kUnit ? bytes : units;
    sum = element.add(sum, element.times(element.narrow(index),
                                         step % kUnit ? step : step / kUnit));
  }
  int64_t leading = strides.size() > 2 ? strides[strides.size() - 3] *
                                             element.unitBytes / kUnit
                                       : 1;
  units = element.add(units, element.shiftRight(bytes, 4));
  Value low =
      LLVM::OrOp::create(b, element.mask(units, kFieldMask),
                         element.constant((leading & kFieldMask) << 16));
  uint64_t high = descriptorBitsOf(element.swizzle, isForTcgen05(op));
  Value wide = LLVM::ZExtOp::create(b, b.getI64Type(), low);
  return LLVM::OrOp::create(
      b, wide, LLVM::ConstantOp::create(b, b.getI64Type(), int64_t(high)));
}
