//===- TensorMap.cpp - The 128 bytes that describe a tensor to TMA --------===//

#include "Device/TensorMap.h"

using namespace kopt;
using namespace kopt::exec;
using namespace llvm;

namespace {

/// The position and width of a field in bits. `excess` is added to the stored
/// value.
struct FieldLayout {
  unsigned first, bits, dimensions = 1, excess = 0;
};

} // namespace

/// Indexed by `Field`. Hopper has no swizzle atoms, so kopt chose that field's
/// position itself.
static constexpr FieldLayout kLayouts[] = {
    {68, 3}, {71, 4},         {440, 8, 5, 1}, {416, 3, 5, 1},
    {0, 64}, {256, 32, 5, 1}, {96, 32, 4},    {75, 2},
    {77, 2}, {83, 2},         {79, 1}};
/// A stride is stored in units of 16 bytes, with its top bits in a separate
/// field.
static constexpr unsigned kStrideTops = 224, kStrideTopBits = 4;
/// This bit turns f32 into tf32, which has no type code of its own in the map.
static constexpr unsigned kTf32Bit = 80;

// The values of `.elemtype`.
static constexpr unsigned kF32 = 7, kF32Flushed = 8, kTf32 = 11,
                          kTf32Flushed = 12, kNibbles = 13;
static constexpr NumberType kTypes[] = {
    NumberType::U8,   NumberType::U16, NumberType::U32,  NumberType::S32,
    NumberType::U64,  NumberType::S64, NumberType::F16,  NumberType::F32,
    NumberType::F32,  NumberType::F64, NumberType::BF16, NumberType::TF32,
    NumberType::TF32, NumberType::U8};

TensorMap::TensorMap(const uint8_t *source) {
  std::memcpy(words.data(), source, kTensorMapBytes);
}

void TensorMap::writeTo(uint8_t *target) const {
  std::memcpy(target, words.data(), kTensorMapBytes);
}

uint64_t TensorMap::bitsAt(unsigned first, unsigned count) const {
  return words[first / 64] >> first % 64 & maskTrailingOnes<uint64_t>(count);
}

void TensorMap::setBits(unsigned first, unsigned count, uint64_t value) {
  words[first / 64] ^=
      (bitsAt(first, count) ^ (value & maskTrailingOnes<uint64_t>(count)))
      << first % 64;
}

uint64_t TensorMap::get(Field field, unsigned dimension) const {
  const FieldLayout &layout = kLayouts[field];
  uint64_t value = bitsAt(layout.first + dimension * layout.bits, layout.bits) +
                   layout.excess;
  if (field == Field::Stride)
    return (bitsAt(kStrideTops + dimension * kStrideTopBits, kStrideTopBits)
                << 32 |
            value) *
           kUnitBytes;
  return field == Field::ElementType && bitsAt(kTf32Bit, 1)
             ? value + kTf32 - kF32
             : value;
}

void TensorMap::set(Field field, unsigned dimension, uint64_t value) {
  const FieldLayout &layout = kLayouts[field];
  if (dimension >= layout.dimensions)
    return;
  if (field == Field::Stride) {
    value /= kUnitBytes;
    setBits(kStrideTops + dimension * kStrideTopBits, kStrideTopBits,
            value >> 32);
  } else if (field == Field::ElementType) {
    bool isTf32 = value == kTf32 || value == kTf32Flushed;
    setBits(kTf32Bit, 1, isTf32);
    value -= isTf32 ? kTf32 - kF32 : 0;
  }
  setBits(layout.first + dimension * layout.bits, layout.bits,
          value - layout.excess);
}

std::optional<NumberType> TensorMap::type() const {
  uint64_t code = get(Field::ElementType);
  return code < std::size(kTypes) ? std::optional(kTypes[code]) : std::nullopt;
}

void TensorMap::setType(NumberType type) {
  const NumberType *found = find(kTypes, type);
  set(Field::ElementType, 0,
      found == std::end(kTypes) ? formatOf(type).bytes() - 1 : found - kTypes);
}

void TensorMap::packNibbles() {
  set(Field::ElementType, 0, kNibbles);
  for (Field field : {Field::Size, Field::Box})
    set(field, 0, 2 * get(field));
}

unsigned TensorMap::packingAlong(unsigned dimension) const {
  return !dimension && get(Field::ElementType) == kNibbles ? 2 : 1;
}

bool TensorMap::flushes() const {
  return is_contained({kF32Flushed, kTf32Flushed}, get(Field::ElementType));
}

unsigned TensorMap::countAlong(unsigned dimension) const {
  return divideCeil(get(Field::Box, dimension),
                    get(Field::ElementStride, dimension) *
                        packingAlong(dimension));
}

unsigned TensorMap::boxRows() const {
  uint64_t rows = 1;
  for (unsigned dimension = 1;
       dimension < std::min(dimensions(), kMostDimensions); ++dimension)
    rows *= countAlong(dimension);
  return std::min<uint64_t>(rows, UINT32_MAX);
}

unsigned TensorMap::swizzleBytes() const {
  return get(Field::Swizzle) ? kUnitBytes << get(Field::Swizzle) : 0;
}

uint32_t TensorMap::swizzle(uint32_t address) const {
  constexpr unsigned kLineBytes = 128;
  unsigned atom = get(Field::SwizzleAtom) ? 2 * kUnitBytes : kUnitBytes;
  return address ^
         (address / kLineBytes * atom & (std::max(swizzleBytes(), atom) - 1));
}

std::string TensorMap::findBrokenRule() const {
  if (dimensions() > kMostDimensions)
    return formatv("it has {0} dimensions, and at most {1} are allowed",
                   dimensions(), kMostDimensions);
  if (uint64_t past = get(Field::Address) % kUnitBytes)
    return formatv("its array must be aligned to {0} bytes, but is off by {1}",
                   kUnitBytes, past);
  uint64_t bytes =
      divideCeil(get(Field::Box), packingAlong(0)) * elementBytes();
  if (bytes % kUnitBytes)
    return formatv(
        "a row of its box has {0} bytes, and must have a multiple of {1}",
        bytes, kUnitBytes);
  if (swizzleBytes() && bytes > swizzleBytes())
    return formatv(
        "a row of its box has {0} bytes, which is more than its swizzle of {1}",
        bytes, swizzleBytes());
  return "";
}
