//===- GlobalMemory.h - The arrays and parameters of a real launch --------===//
//
// Each array has its own window, a range of generic addresses, unless the
// caller has given it an address. `find` is the only way to get from a kernel's
// address to host memory.
//
//===----------------------------------------------------------------------===//

#ifndef KOPT_LIB_DEVICE_GLOBALMEMORY_H
#define KOPT_LIB_DEVICE_GLOBALMEMORY_H

#include "Device/Storage.h"
#include "Model/Meaning.h"
#include "Numerics/NumberType.h"

#include <deque>
#include <map>

namespace kopt::exec {

/// Which of the bytes between a strided view's first and last belong to it.
class ViewShape {
public:
  /// The shape of a dense array.
  ViewShape() = default;
  ViewShape(llvm::ArrayRef<uint64_t> sizes, llvm::ArrayRef<uint64_t> strides,
            uint64_t elementBytes);

  bool hasGaps() const { return !axes.empty(); }
  bool holds(uint64_t offset, uint64_t count) const;

private:
  struct Axis {
    uint64_t size, strideBytes;
  };
  /// Sorted by decreasing stride. Contiguous axes are merged into `rowBytes`.
  llvm::SmallVector<Axis, 2> axes;
  uint64_t rowBytes = 0;
};

struct GlobalArray {
  /// The name that messages use.
  std::string name;
  /// The span from its first byte to its last.
  uint64_t bytes = 0;
  /// `GlobalMemory` sets `contents.first` and `contents.end`.
  InitialContents contents = {};
  NumberType type = NumberType::U8;
  /// These two are in elements, and only for an argument.
  llvm::SmallVector<uint64_t, 4> shape = {}, strides = {};
  bool isWritable = true;
  /// The previous grid writes this array.
  bool isWrittenByPreviousGrid = false;

  // `GlobalMemory` sets the fields below.
  ViewShape view = {};
  /// The address of its first byte, as the kernel sees it.
  uint64_t address = 0;
  /// Shared with any array that overlaps this one.
  Storage *storage = nullptr;
  uint64_t firstOffset = 0;

  bool spans(uint64_t start, uint64_t count) const {
    return start - address <= bytes && count <= bytes - (start - address);
  }
  bool holds(uint64_t start, uint64_t count) const {
    return spans(start, count) &&
           (!view.hasGaps() || view.holds(start - address, count));
  }
  /// Converts an address into an offset in the array's storage.
  uint64_t offsetOf(uint64_t start) const {
    return firstOffset + (start - address);
  }
};

class GlobalMemory {
public:
  /// Allocates zeroed bytes that live as long as this object. Null if the host
  /// is out of memory.
  uint8_t *allocate(uint64_t bytes);
  /// Gives the array the next window, in which it starts `offset` bytes past
  /// `addressOfArray`.
  GlobalArray &add(GlobalArray array, uint64_t offset = 0);
  /// Adds an array at a fixed address. Call it after the last `add`. Null if
  /// the addresses are in use.
  GlobalArray *addAt(uint64_t address, GlobalArray array);
  /// Add parameters in the order of their positions. They start as known zeros.
  Bytes addParameter(std::string name, uint64_t bytes);
  /// Registers an unknown input, and returns the state for its bytes. `namesOf`
  /// returns `name` for it.
  ByteState addUnknown(std::string name);
  /// Call it once, after the last array is added. Returns the array for which
  /// the host ran out of memory, if any.
  const GlobalArray *createStorage(bool isInPlace);

  /// Undoes all that a run has written.
  void restore();

  /// The array whose window contains the address, even if it is out of bounds.
  /// An array with no window claims the addresses just past its end.
  const GlobalArray *find(uint64_t address) const;
  /// Copies bytes from within the array's span, unseen by the checks.
  static void peek(const GlobalArray &array, uint64_t address, uint64_t count,
                   Bytes into);
  /// The names of the unknown inputs that a value with this taint depends on.
  std::vector<std::string> namesOf(Taint taint) const;

  std::deque<GlobalArray> arrays, parameters;

private:
  uint64_t countWindows() const { return arrays.size() - byAddress.size(); }
  const GlobalArray *findNear(uint64_t address) const;

  std::map<uint64_t, const GlobalArray *> byAddress;
  std::vector<ZeroedArray<uint8_t>> owned;
  std::vector<std::unique_ptr<Storage>> storages;
  std::vector<std::pair<Taint, std::string>> unknowns;
};

} // namespace kopt::exec

#endif // KOPT_LIB_DEVICE_GLOBALMEMORY_H
