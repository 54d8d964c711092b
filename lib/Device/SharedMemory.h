//===- SharedMemory.h - What the bytes of shared memory hold --------------===//

#ifndef KOPT_LIB_DEVICE_SHAREDMEMORY_H
#define KOPT_LIB_DEVICE_SHAREDMEMORY_H

#include "Device/Bytes.h"
#include "Device/Cluster.h"
#include "Device/Layout.h"
#include <bitset>

namespace kopt::exec {

class SharedMemory {
public:
  /// What the run remembers of the last write to a word.
  struct Write {
    /// Unique to each write. 0 means that there was none.
    uint32_t serial : 24;
    /// Equal for writes of the same kind and width.
    uint32_t storeKind : 8;
  };

  /// These three methods are for a run with values, in which every byte has a
  /// value and starts as an unwritten 0. The methods after them are for other
  /// runs.
  void holdValues(const Layout &layout, unsigned blocks) {
    blockBytes = layout.packedBytes;
    allBytes.resize(blockBytes * blocks, ByteState());
  }
  Bytes bytesAt(Target target) {
    return allBytes.at(target.place.block * blockBytes + target.packedOffset());
  }
  void makeAllUnknown(Taint taint) {
    allBytes.at().setStates(allBytes.size(), ByteState::unknown(taint));
  }

  /// Loads at most 8 bytes.
  Scalar load(Place place, unsigned bytes) const;
  void store(Place place, unsigned bytes, Scalar value);
  /// Makes the bytes unknown.
  void forget(Place place, uint64_t bytes);

  /// These three track writes per 4-byte word.
  Write beginWrite(uint8_t storeKind) { return {++writes, storeKind}; }
  void noteWrite(Place place, uint64_t bytes, Write write);
  Write lastWriteTo(Place place) const;

private:
  static constexpr unsigned kPageBytes = 1024, kWordBytes = 4;

  struct Values {
    std::array<uint8_t, kPageBytes> bytes;
    std::bitset<kPageBytes> isKnown;
    std::array<Taint, kPageBytes / kWordBytes> taints;
  };
  using Writes = std::array<Write, kPageBytes / kWordBytes>;

  /// A page exists once it is first set, since most runs know few bytes.
  llvm::DenseMap<uint32_t, std::unique_ptr<Values>> values;
  llvm::DenseMap<uint32_t, std::unique_ptr<Writes>> lastWrites;
  uint32_t writes = 0;
  ByteBuffer allBytes;
  size_t blockBytes = 0;
};

} // namespace kopt::exec

#endif // KOPT_LIB_DEVICE_SHAREDMEMORY_H
