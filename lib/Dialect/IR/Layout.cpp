//===- Layout.cpp - How many bytes a type takes in shared memory ----------===//

#include "Dialect/IR/AddressSpace.h"
#include "kopt/Dialect/IR/Kopt.h"
#include "kopt/Hardware/Arch.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "llvm/Support/FormatVariadic.h"

using namespace kopt;
using namespace mlir;
using llvm::Expected;

/// Far above any GPU's shared memory, and low enough that sums of sizes cannot
/// overflow.
static constexpr uint64_t kLargestBuffer = uint64_t(1) << 40;

template <typename... Arguments>
static llvm::Error refuse(const char *format, Arguments &&...arguments) {
  return llvm::createStringError(llvm::formatv(format, arguments...).str());
}

bool kopt::isSharedSpace(Attribute space) {
  if (auto number = dyn_cast_or_null<IntegerAttr>(space))
    return number.getValue() == kSharedSpace;
  if (auto nvvm = dyn_cast_or_null<NVVM::NVVMMemorySpaceAttr>(space))
    return nvvm.getValue() == NVVM::NVVMMemorySpace::Shared;
  auto gpu = dyn_cast_or_null<gpu::AddressSpaceAttr>(space);
  return gpu && gpu.getValue() == gpu::AddressSpace::Workgroup;
}

bool kopt::isSharedMemRef(Type type) {
  auto memref = dyn_cast<MemRefType>(type);
  return memref && isSharedSpace(memref.getMemorySpace());
}

Expected<Swizzle> Swizzle::ofMode(int64_t rowBytes) {
  if (rowBytes != 32 && rowBytes != 64 && rowBytes != 128)
    return refuse("swizzle must be 32, 64 or 128, got {0}", rowBytes);
  return Swizzle{int32_t(llvm::Log2_64(rowBytes)) - 4, 4, 3};
}

Expected<Swizzle> Swizzle::ofBits(ArrayRef<int32_t> bms) {
  if (bms.size() != 3 || *llvm::min_element(bms) < 0)
    return refuse(
        "swizzle_bits must be three numbers B, M, S, none of them negative");
  if (bms[2] < bms[0])
    return refuse("a swizzle's shift S must be at least its bit count B, got S "
                  "= {0} and B = {1}",
                  bms[2], bms[0]);
  if (int64_t exponent = llvm::sum_of(bms, int64_t(0));
      exponent > llvm::Log2_64(kMaxSmemAlignment))
    return refuse(
        "a swizzle's period 2^(B+M+S) must be at most {0} bytes, got 2^{1}",
        kMaxSmemAlignment, exponent);
  return Swizzle{bms[0], bms[1], bms[2]};
}

std::string Swizzle::str() const {
  return !bits    ? "none"
         : mode() ? std::to_string(mode())
                  : llvm::formatv("{0}, {1}, {2}", bits, base, shift).str();
}

unsigned kopt::packedBitsOf(Type element) {
  unsigned bits = element.isIntOrFloat() ? element.getIntOrFloatBitWidth() : 0;
  return bits > 1 && bits < 8 ? bits : 0;
}

/// As in LLVM's data layout for NVPTX, by which the accesses are lowered.
static Expected<Extent> extentOfElement(Type type) {
  constexpr uint64_t kLargestScalarAlignment = 16;
  auto widthOf = [](Type scalar) -> uint64_t {
    return scalar.isIndex() ? 64 : scalar.getIntOrFloatBitWidth();
  };
  if (std::optional<AggregateLayout> layout = layoutOf(type))
    return layout->extent;
  if (type.isIntOrIndexOrFloat() && widthOf(type)) {
    uint64_t bytes = llvm::divideCeil(widthOf(type), 8);
    uint64_t alignment =
        std::min(llvm::PowerOf2Ceil(bytes), kLargestScalarAlignment);
    return Extent{llvm::alignTo(bytes, alignment), alignment};
  }
  if (auto complex = dyn_cast<ComplexType>(type)) {
    Expected<Extent> part = extentOfElement(complex.getElementType());
    if (part)
      part->sizeInBytes *= 2;
    return part;
  }
  auto vector = dyn_cast<VectorType>(type);
  if (!vector || vector.isScalable() ||
      !vector.getElementType().isIntOrIndexOrFloat())
    return refuse(
        "the element type must be numeric, a struct or a union, got {0}", type);
  uint64_t rowBits = llvm::SaturatingMultiply<uint64_t>(
      vector.getRank() ? vector.getShape().back() : 1,
      widthOf(vector.getElementType()));
  uint64_t rowBytes = llvm::PowerOf2Ceil(llvm::divideCeil(rowBits, 8)),
           bytes = rowBytes;
  for (int64_t rows : vector.getShape().drop_back(vector.getRank() > 0))
    bytes = llvm::SaturatingMultiply<uint64_t>(bytes, rows);
  if (!rowBytes || rowBytes > kMaxSmemAlignment)
    return refuse("an element's alignment must be at most {0} bytes, got {1}",
                  kMaxSmemAlignment, type);
  return Extent{bytes, rowBytes};
}

/// The highest element offset plus one. The result saturates on overflow.
static Expected<uint64_t> spanOf(MemRefType type) {
  if (!type.hasStaticShape())
    return refuse("a buffer's shape must be static, got {0}", type);
  if (llvm::is_contained(type.getShape(), 0))
    return 0;
  uint64_t span = 1;
  if (type.getLayout().isIdentity()) {
    for (int64_t size : type.getShape())
      span = llvm::SaturatingMultiply<uint64_t>(span, size);
    return span;
  }
  SmallVector<int64_t> strides;
  int64_t offset = 0;
  if (failed(type.getStridesAndOffset(strides, offset)) ||
      ShapedType::isDynamic(offset) ||
      llvm::any_of(strides, ShapedType::isDynamic))
    return refuse(
        "a buffer's layout must be static strides and a static offset, got {0}",
        type);
  if (offset < 0 ||
      llvm::any_of(strides, [](int64_t stride) { return stride < 0; }))
    return refuse("a buffer's strides and offset must not be negative, got {0}",
                  type);
  span += offset;
  for (auto [size, stride] : llvm::zip(type.getShape(), strides))
    span = llvm::SaturatingMultiplyAdd<uint64_t>(size - 1, stride, span);
  return span;
}

Expected<Extent> kopt::extentOf(Type type, std::optional<int64_t> alignment,
                                Swizzle swizzle) {
  if (alignment && (*alignment < 1 || !llvm::isPowerOf2_64(*alignment)))
    return refuse("alignment must be a power of two, got {0}", *alignment);
  if (alignment > int64_t(kMaxSmemAlignment))
    return refuse("alignment must be at most {0}, as dynamic shared memory "
                  "starts at that address, got {1}",
                  kMaxSmemAlignment, *alignment);
  auto memref = dyn_cast<MemRefType>(type);
  Type element = memref ? memref.getElementType() : type;
  Expected<Extent> unit = extentOfElement(element);
  if (!unit)
    return unit;
  Expected<uint64_t> span = memref ? spanOf(memref) : 1;
  if (!span)
    return span.takeError();

  uint64_t unitBits =
      packedBitsOf(element)
          ? packedBitsOf(element)
          : llvm::SaturatingMultiply<uint64_t>(unit->sizeInBytes, 8);
  uint64_t bits = llvm::SaturatingMultiply(*span, unitBits);
  if (bits / 8 > kLargestBuffer)
    return refuse("a buffer's size must not overflow 2^40 bytes, got {0}",
                  type);
  if (bits % 8)
    return refuse("a buffer's size must be whole bytes, got {0} bits", bits);
  if (swizzle && (uint64_t(1) << swizzle.base) < unit->sizeInBytes)
    return refuse("a swizzle must not split an element: it moves units of 2^M "
                  "= {0} bytes, and {1} takes {2}",
                  1 << swizzle.base, element, unit->sizeInBytes);
  // The XOR can move the last bytes past the end.
  return Extent{
      llvm::alignTo(bits / 8, uint64_t(1) << (swizzle.bits + swizzle.base)),
      std::max({unit->alignment, uint64_t(alignment.value_or(1)),
                swizzle.periodInBytes()})};
}

Expected<AggregateLayout> kopt::layOutMembers(ArrayRef<Member> members,
                                              bool isUnion) {
  if (members.empty())
    return refuse("a struct or union must have a member");
  AggregateLayout layout;
  DenseSet<StringAttr> names;
  for (const Member &member : members) {
    if (!names.insert(member.name).second)
      return refuse("member names must differ, got \"{0}\" twice", member.name);
    Expected<Swizzle> swizzle =
        member.swizzle ? Swizzle::ofMode(member.swizzle) : Swizzle();
    Expected<Extent> extent =
        swizzle ? extentOf(member.type, member.alignment ? member.alignment : 1,
                           *swizzle)
                : swizzle.takeError();
    if (!extent)
      return refuse("in member \"{0}\": {1}", member.name,
                    toString(extent.takeError()));
    uint64_t offset =
        isUnion ? 0
                : llvm::alignTo(layout.extent.sizeInBytes, extent->alignment);
    layout.members.push_back({member, offset, *swizzle});
    layout.extent.sizeInBytes =
        std::max(layout.extent.sizeInBytes, offset + extent->sizeInBytes);
    layout.extent.alignment =
        std::max(layout.extent.alignment, extent->alignment);
  }
  layout.extent.sizeInBytes =
      llvm::alignTo(layout.extent.sizeInBytes, layout.extent.alignment);
  return layout;
}

std::optional<AggregateLayout> kopt::layoutOf(Type type) {
  if (auto aggregate = dyn_cast<StructType>(type))
    return cantFail(layOutMembers(aggregate.getMembers(), /*isUnion=*/false));
  if (auto aggregate = dyn_cast<UnionType>(type))
    return cantFail(layOutMembers(aggregate.getMembers(), /*isUnion=*/true));
  return std::nullopt;
}
