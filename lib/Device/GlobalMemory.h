//===- GlobalMemory.h - The arrays and parameters of a real launch --------===//
//
// Each array has a window of its own among the generic addresses, unless the
// caller has given it an address. `find` is the only way from an address of the
// kernel's to the host's memory.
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

/// Which bytes of its span a view has.
class ViewShape {
public:
  /// That of a dense array.
  ViewShape() = default;
  ViewShape(llvm::ArrayRef<uint64_t> sizes, llvm::ArrayRef<uint64_t> strides,
            uint64_t elementBytes);

  bool hasGaps() const { return !axes.empty(); }
  bool holds(uint64_t offset, uint64_t count) const;

private:
  struct Axis {
    uint64_t size, strideBytes;
  };
  /// The widest stride first. Those that are contiguous make up the row.
  llvm::SmallVector<Axis, 2> axes;
  uint64_t rowBytes = 0;
};

struct GlobalArray {
  /// As a message names it.
  std::string name;
  /// From its first byte to its last.
  uint64_t bytes = 0;
  /// The memory sets `first` and `end`.
  FirstContents contents = {};
  NumberType type = NumberType::U8;
  /// These two are in elements, and only for an argument.
  llvm::SmallVector<uint64_t, 4> shape = {}, strides = {};
  bool isWritable = true;
  /// The grid before this one writes it.
  bool isWrittenBefore = false;

  // The memory sets the rest.
  ViewShape view = {};
  /// That of its first byte, in the kernel.
  uint64_t address = 0;
  /// It is shared with any array that overlaps this one.
  Storage *storage = nullptr;
  uint64_t firstOffset = 0;

  bool spans(uint64_t start, uint64_t count) const {
    return start - address <= bytes && count <= bytes - (start - address);
  }
  bool holds(uint64_t start, uint64_t count) const {
    return spans(start, count) &&
           (!view.hasGaps() || view.holds(start - address, count));
  }
  /// In its storage.
  uint64_t offsetOf(uint64_t start) const {
    return firstOffset + (start - address);
  }
};

class GlobalMemory {
public:
  /// Zeroed bytes that last as long as this does. Null if the host lacks them.
  uint8_t *allocate(uint64_t bytes);
  /// Gives the array the next window, in which it starts `offset` bytes past
  /// `addressOfArray`.
  GlobalArray &add(GlobalArray array, uint64_t offset = 0);
  /// Call it after the last `add`. Null if the addresses are in use.
  GlobalArray *addAt(uint64_t address, GlobalArray array);
  /// They are added in the order of their positions, and start as known zeros.
  Bytes addParameter(std::string name, uint64_t bytes);
  /// The state of bytes that are not given. `name` is for `namesOf`.
  ByteState addUnknown(std::string name);
  /// Call it once, after the last array. Returns one that the host has no
  /// memory for, if any.
  const GlobalArray *createStorage(bool isInPlace);

  /// Undoes all that a run has written.
  void restore();

  /// The array whose window has the address, even if its bytes do not. An array
  /// that has no window claims the addresses just past its end.
  const GlobalArray *find(uint64_t address) const;
  /// Copies bytes that the array spans. No check hears of it.
  static void peek(const GlobalArray &array, uint64_t address, uint64_t count,
                   Bytes into);
  /// What is not given, and has a part in a value with this taint.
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
