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
  /// A write, as far as a later read can tell it from another.
  struct Write {
    /// It differs for each write, and is 0 for none.
    uint32_t serial : 24;
    /// It is equal for writes of one kind and width.
    uint32_t manner : 8;
  };

  /// In a run with values, every byte has one, and starts as an unwritten 0.
  /// The methods below these three are then not used.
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

  /// At most 8 bytes.
  Scalar load(Place place, unsigned bytes) const;
  void store(Place place, unsigned bytes, Scalar value);
  /// Makes the bytes unknown.
  void forget(Place place, uint64_t bytes);

  /// These go by words of 4 bytes.
  Write beginWrite(uint8_t manner) { return {++writes, manner}; }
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
