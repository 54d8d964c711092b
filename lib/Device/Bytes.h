//===- Bytes.h - The bytes of a run with values, and their states ---------===//

#ifndef KOPT_LIB_DEVICE_BYTES_H
#define KOPT_LIB_DEVICE_BYTES_H

#include "Device/Scalar.h"

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/bit.h"

#include <vector>

namespace kopt::exec {

/// The state of one byte. All zeros means a byte that nothing has written or
/// copied to.
struct ByteState {
  uint8_t writtenBits = 0;
  /// For a written byte: 0 if it is known, or else 1 plus the index of one bit
  /// of its taint. For a copy of unwritten bits: 1 plus an index into
  /// `Run::unwrittenReads`.
  uint8_t source = 0;

  static constexpr ByteState known() { return {UINT8_MAX, 0}; }
  /// An unknown byte. Only the lowest bit of the taint is kept.
  static ByteState unknown(Taint taint) {
    return {
        UINT8_MAX,
        uint8_t(llvm::countr_zero((taint & kInputBits) | kOtherUnknown) + 1)};
  }

  bool isWritten() const { return writtenBits == UINT8_MAX; }
  bool isKnown() const { return isWritten() && !source; }
  bool isUnknown() const { return isWritten() && source; }
  Taint taint() const { return isUnknown() ? Taint(1) << (source - 1) : 0; }
};

/// A pointer to bytes in host memory, and to their states.
struct Bytes {
  uint8_t *values = nullptr;
  /// Null where all bytes are known, and stay so.
  ByteState *states = nullptr;

  explicit operator bool() const { return values; }
  Bytes operator+(uint64_t offset) const {
    return {values + offset, states ? states + offset : nullptr};
  }
  ByteState stateAt(uint64_t index) const {
    return states ? states[index] : ByteState::known();
  }

  /// Whether `count` bytes all have this state. `states` must not be null.
  bool allHave(uint64_t count, ByteState state) const {
    uint16_t differences = 0;
    for (uint64_t index = 0; index < count; ++index)
      differences |= llvm::bit_cast<uint16_t>(states[index]) ^
                     llvm::bit_cast<uint16_t>(state);
    return !differences;
  }
  bool areKnown(uint64_t count) const {
    return !states || allHave(count, ByteState::known());
  }
  void setStates(uint64_t count, ByteState state) const {
    std::fill_n(states, states ? count : 0, state);
  }
  void copyFrom(Bytes source, uint64_t count) const {
    std::copy_n(source.values, count, values);
    if (states && source.states)
      std::copy_n(source.states, count, states);
    else
      setStates(count, ByteState::known());
  }
};

class ByteBuffer {
public:
  explicit ByteBuffer(size_t count = 0, ByteState state = ByteState::known())
      : values(count), states(count, state) {}

  size_t size() const { return values.size(); }
  /// New bytes are 0.
  void resize(size_t count, ByteState state = ByteState::known()) {
    values.resize(count);
    states.resize(count, state);
  }
  Bytes at(size_t offset = 0) {
    return {values.data() + offset, states.data() + offset};
  }

private:
  std::vector<uint8_t> values;
  std::vector<ByteState> states;
};

} // namespace kopt::exec

#endif // KOPT_LIB_DEVICE_BYTES_H
