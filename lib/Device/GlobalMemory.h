//===- GlobalMemory.h - The arrays and parameters of a real launch --------===//
//
// A kernel never holds an address of the host. Each array has a window of its
// own among the generic addresses, and `find` is the only way from there to the
// host's memory.
//
//===----------------------------------------------------------------------===//

#ifndef KOPT_LIB_DEVICE_GLOBALMEMORY_H
#define KOPT_LIB_DEVICE_GLOBALMEMORY_H

#include "Device/HostRange.h"
#include "Model/Meaning.h"
#include "Numerics/NumberType.h"

#include <deque>

namespace kopt::exec {

struct GlobalArray {
  /// As a message names it.
  std::string name;
  uint8_t *data = nullptr;
  uint64_t bytes = 0;
  NumberType type = NumberType::U8;
  bool isWritable = true;
  /// That of its first byte, in the kernel.
  uint64_t address = 0;
  /// It is shared with any array that overlaps this one. Null for a parameter.
  HostRange *range = nullptr;

  bool holds(uint64_t start, uint64_t count) const {
    return start - address <= bytes && count <= bytes - (start - address);
  }
  uint8_t *at(uint64_t start) const { return data + (start - address); }
};

class GlobalMemory {
public:
  /// Zeroed bytes that last as long as this does. Null if the host lacks them.
  uint8_t *allocate(uint64_t bytes);
  /// Gives the array the next window, in which it starts `offset` bytes past
  /// `addressOfArray`.
  const GlobalArray &add(GlobalArray array, uint64_t offset = 0);
  /// They are added in the order of their positions.
  GlobalArray &addParameter(std::string name, uint64_t bytes);
  /// Call it once, after the last array.
  void findRanges();

  /// Undoes all that a run has written.
  void restore() { llvm::for_each(ranges, std::mem_fn(&HostRange::restore)); }

  /// The array whose window has the address, even if its bytes do not.
  const GlobalArray *find(uint64_t address) const;

  std::deque<GlobalArray> arrays, parameters;
  std::deque<HostRange> ranges;

private:
  std::vector<ZeroedArray<uint8_t>> owned;
};

} // namespace kopt::exec

#endif // KOPT_LIB_DEVICE_GLOBALMEMORY_H
