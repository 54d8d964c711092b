//===- Storage.h - What holds the bytes of global memory ------------------===//

#ifndef KOPT_LIB_DEVICE_STORAGE_H
#define KOPT_LIB_DEVICE_STORAGE_H

#include "Device/Bytes.h"

#include <atomic>
#include <functional>
#include <memory>

namespace kopt::exec {

/// From calloc, so that a page costs nothing until it is written.
template <typename Element>
class ZeroedArray {
public:
  explicit ZeroedArray(uint64_t count)
      : elements(
            static_cast<Element *>(std::calloc(count + 1, sizeof(Element))),
            std::free) {}

  /// Null if the host lacks the memory.
  Element *data() const { return elements.get(); }

private:
  std::unique_ptr<Element, void (*)(void *)> elements;
};

/// The most bytes that one lane moves at once.
inline constexpr unsigned kMostLaneBytes = 32;
/// Memory that a check allocates counts as work, so that one budget bounds both
/// time and memory.
inline constexpr uint64_t kBytesPerWork = 4;

/// The initial contents of an array, or of several that overlap.
struct InitialContents {
  /// The offsets of the bytes, from `first` up to `end`. `first` is congruent
  /// to their address modulo `kMostLaneBytes`.
  uint64_t first = 0, end = 0;
  /// The values, from `first` on. If null, `generate` produces them, or else
  /// they are 0.
  uint8_t *data = nullptr;
  std::function<void(uint64_t index, llvm::MutableArrayRef<uint8_t>)> generate =
      {};
  ByteState state = ByteState::known();
};

class Storage {
public:
  enum Intent { Read, Write, WriteUnknown };
  /// Contiguous bytes. An aligned access of one lane never spans two stretches.
  struct Stretch {
    uint64_t first = 0, end = 0;
    Bytes bytes;

    Bytes at(uint64_t offset) const { return bytes + (offset - first); }
  };

  virtual ~Storage() = default;

  /// The stretch that contains the offset.
  virtual Stretch stretchAt(uint64_t offset, Intent intent, uint64_t &work) = 0;
  /// Saves the bytes for `restore`. Any thread must call it before it writes
  /// them.
  virtual void preserve(uint64_t /*offset*/, uint64_t /*count*/) {}
  /// Undoes all writes.
  virtual void restore() = 0;

  /// Most arrays are only read, and those reads conflict with nothing. So reads
  /// are tracked only once an array is known to be written.
  std::atomic<bool> isWritten = false, hasUntrackedReads = false;
};

/// Works in place on `data`. Null if the host lacks memory for the states.
std::unique_ptr<Storage> createHostStorage(const InitialContents &contents);
/// Never changes `data`, and allocates pages only as needed. Not thread-safe.
std::unique_ptr<Storage> createSparseStorage(InitialContents contents);

} // namespace kopt::exec

#endif // KOPT_LIB_DEVICE_STORAGE_H
