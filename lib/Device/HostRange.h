//===- HostRange.h - Host memory that a run can put back as it was --------===//

#ifndef KOPT_LIB_DEVICE_HOSTRANGE_H
#define KOPT_LIB_DEVICE_HOSTRANGE_H

#include "llvm/ADT/ArrayRef.h"

#include <array>
#include <atomic>
#include <memory>
#include <mutex>
#include <vector>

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

class HostRange {
public:
  HostRange(uint8_t *data, uint64_t bytes);

  /// Any thread calls this before it writes those bytes.
  void preserve(const uint8_t *start, uint64_t count);
  /// Undoes all writes, and forgets all marks.
  void restore();

  /// These two keep a bit for each byte that has been read, and written. They
  /// are for one thread at a time.
  void mark(const uint8_t *start, uint64_t count, bool writes);
  /// Whether such an access conflicts with one that is marked.
  bool conflicts(const uint8_t *start, uint64_t count, bool writes) const;

private:
  static constexpr uint64_t kPageBytes = 1 << 14;

  struct Page {
    std::atomic<bool> isSaved = false;
    /// Empty if it had only zeros.
    std::vector<uint8_t> saved;
    /// For each 64 bytes, those that were read and those that were written.
    std::vector<std::array<uint64_t, 2>> marks;
  };

  llvm::MutableArrayRef<uint8_t> bytesOf(uint64_t page) const;

  uint8_t *data;
  uint64_t bytes;
  std::vector<Page> pages;
  std::array<std::mutex, 16> locks;
};

} // namespace kopt::exec

#endif // KOPT_LIB_DEVICE_HOSTRANGE_H
