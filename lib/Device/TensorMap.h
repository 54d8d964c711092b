//===- TensorMap.h - The 128 bytes that describe a tensor to TMA ----------===//
//
// PTX treats these bytes as opaque. kopt uses the driver's layout for Hopper,
// as read from the results of cuTensorMapEncodeTiled.
//
//===----------------------------------------------------------------------===//

#ifndef KOPT_LIB_DEVICE_TENSORMAP_H
#define KOPT_LIB_DEVICE_TENSORMAP_H

#include "Model/Events.h"

namespace kopt::exec {

class TensorMap {
public:
  using Field = event::MapEdit::Field;
  static constexpr unsigned kMostDimensions = 5;
  /// The unit of the map's address, strides and rows.
  static constexpr unsigned kUnitBytes = 16;

  /// Creates a map whose bytes are all 0.
  TensorMap() = default;
  explicit TensorMap(const uint8_t *source);
  void writeTo(uint8_t *target) const;

  /// The values are those of tensormap.replace, and dimensions count from the
  /// innermost. Stride 0 is that of dimension 1.
  uint64_t get(Field field, unsigned dimension = 0) const;
  void set(Field field, unsigned dimension, uint64_t value);

  unsigned dimensions() const { return get(Field::Rank) + 1; }
  /// Two 4-bit elements count as one u8. Null for the types that are padded in
  /// shared memory.
  std::optional<NumberType> type() const;
  /// A type with no code of its own is stored as unsigned.
  void setType(NumberType type);
  unsigned elementBytes() const {
    return type() ? formatOf(*type()).bytes() : 0;
  }
  /// Sets the type to `.b4x16`, whose innermost sizes and coordinates count
  /// half bytes.
  void packNibbles();
  /// How many of the map's own elements one of `type()` holds.
  unsigned packingAlong(unsigned dimension) const;
  bool flushes() const;
  /// How many elements a copy moves along the dimension.
  unsigned countAlong(unsigned dimension) const;
  unsigned rowBytes() const { return countAlong(0) * elementBytes(); }
  unsigned boxRows() const;
  uint64_t boxBytes() const { return uint64_t(rowBytes()) * boxRows(); }
  /// 0 for none.
  unsigned swizzleBytes() const;
  /// A row that is shorter than its swizzle is padded in shared memory.
  unsigned rowPitch() const { return std::max(rowBytes(), swizzleBytes()); }
  /// The swizzled address of the 16 bytes at this shared address.
  uint32_t swizzle(uint32_t address) const;

  /// Describes a rule of the driver that the map breaks. Empty if it is valid.
  std::string findBrokenRule() const;

private:
  uint64_t bitsAt(unsigned first, unsigned count) const;
  void setBits(unsigned first, unsigned count, uint64_t value);

  std::array<uint64_t, kTensorMapBytes / sizeof(uint64_t)> words = {};
};

} // namespace kopt::exec

#endif // KOPT_LIB_DEVICE_TENSORMAP_H
