//===- GlobalBytes.h - From a kernel's addresses to the host's bytes ------===//

#ifndef KOPT_LIB_EXEC_GLOBALBYTES_H
#define KOPT_LIB_EXEC_GLOBALBYTES_H

#include "Exec/Accesses.h"

namespace kopt::exec {

struct GlobalRules {
  uint64_t bytes = 0, alignment = 1;
  GlobalAccess::Kind kind = GlobalAccess::Read;
  /// What it sees, or what others see of it, depends on the order of clusters.
  bool isStrong = false;
  MemoryScope scope = MemoryScope::Gpu;
  /// All that it stores is unknown.
  bool storesUnknown = false;

  bool writes() const { return kind != GlobalAccess::Read; }
};

/// The host's bytes for each lane. Those of a lane that has none are zeros at
/// first, and belong to no memory.
class LaneBytes {
public:
  LaneBytes(Run &run, const Step &step, const LaneTargets &lanes,
            const GlobalRules &rules);
  LaneBytes(const LaneBytes &) = delete;

  Bytes operator[](unsigned lane) const { return {values[lane], states[lane]}; }
  /// Generic.
  uint64_t addressOf(unsigned lane) const;
  /// Null unless the lane's bytes are in global memory.
  const GlobalArray *arrayOf(unsigned lane) const;
  /// Tells the observers of the accesses to global memory.
  void announce(const uint32_t *changes = nullptr) const;

  /// Those whose bytes have states.
  Lanes withStates = 0;

private:
  void assign(unsigned lane, Bytes bytes) {
    values[lane] = bytes.values;
    states[lane] = bytes.states;
    withStates |= Lanes(bytes.states != nullptr) << lane;
  }
  bool isOneRow(const GlobalArray &array) const;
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

// The rest copy bytes for the step's first lane, at a generic address. They
// give false, and the observers hear why, unless the kernel may touch them. An
// access to shared memory is none as far as the checks know.

bool readBytes(Run &run, const Step &step, uint64_t address,
               const GlobalRules &rules, Bytes into);
/// With a combiner, it is a reduction.
bool writeBytes(Run &run, const Step &step, uint64_t address,
                const GlobalRules &rules, Bytes from,
                const Combiner *combiner = nullptr);

/// For lanes whose address is unknown.
void doubtGlobalAddress(Run &run, const Step &step, Input address, bool writes);

} // namespace kopt::exec

#endif // KOPT_LIB_EXEC_GLOBALBYTES_H
