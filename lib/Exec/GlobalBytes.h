//===- GlobalBytes.h - From a kernel's addresses to the host's bytes ------===//

#ifndef KOPT_LIB_EXEC_GLOBALBYTES_H
#define KOPT_LIB_EXEC_GLOBALBYTES_H

#include "Exec/Accesses.h"

namespace kopt::exec {

struct GlobalRules {
  uint64_t bytes = 0, alignment = 1;
  GlobalAccess::Kind kind = GlobalAccess::Read;
  /// The result of the access depends on the order in which clusters run.
  bool isStrong = false;
  MemoryScope scope = MemoryScope::Gpu;
  /// Every byte that the access stores is unknown.
  bool storesUnknown = false;

  bool writes() const { return kind != GlobalAccess::Read; }
};

/// The host bytes that each lane accesses. A lane with no valid address gets
/// scratch bytes, which start as zeros.
class LaneBytes {
public:
  LaneBytes(Run &run, const Step &step, const LaneTargets &lanes,
            const GlobalRules &rules);
  LaneBytes(const LaneBytes &) = delete;

  Bytes operator[](unsigned lane) const { return {values[lane], states[lane]}; }
  /// The lane's generic address.
  uint64_t addressOf(unsigned lane) const;
  /// Null unless the lane's bytes are in global memory.
  const GlobalArray *arrayOf(unsigned lane) const;
  /// Reports the accesses to global memory to the observers.
  void announce(const uint32_t *changes = nullptr) const;

  /// The lanes whose bytes have states.
  Lanes withStates = 0;

private:
  void assign(unsigned lane, Bytes bytes) {
    values[lane] = bytes.values;
    states[lane] = bytes.states;
    withStates |= Lanes(bytes.states != nullptr) << lane;
  }
  bool isContiguous(const GlobalArray &array) const;
  void reachArray(const GlobalArray &array, Lanes some, bool isRow);

  Run &run;
  const Step &step;
  const LaneTargets &lanes;
  const GlobalRules rules;
  LaneValues storage;
  const uint64_t *addresses;
  llvm::SmallVector<std::pair<const GlobalArray *, Lanes>, 1> arrays;
  std::array<uint8_t *, kWarpSize> values;
  std::array<ByteState *, kWarpSize> states = {};
  std::array<uint8_t, kMostLaneBytes> nowhere = {};
  std::array<ByteState, kMostLaneBytes> unknownStates;
};

// These functions copy bytes at a generic address, for the step's first lane.
// If the kernel may not access the bytes, they report why to the observers and
// return false. The checks do not see their accesses to shared memory.

bool readBytes(Run &run, const Step &step, uint64_t address,
               const GlobalRules &rules, Bytes into);
/// With a combiner, it is a reduction.
bool writeBytes(Run &run, const Step &step, uint64_t address,
                const GlobalRules &rules, Bytes from,
                const Combiner *combiner = nullptr);

/// Handles an access whose global or generic address is unknown.
void handleUnknownGlobalAddress(Run &run, const Step &step, Input address,
                                bool writes);

} // namespace kopt::exec

#endif // KOPT_LIB_EXEC_GLOBALBYTES_H
