//===- ByteStates.h - Unknown and unwritten bytes, into registers and out -===//

#ifndef KOPT_LIB_EXEC_BYTESTATES_H
#define KOPT_LIB_EXEC_BYTESTATES_H

#include "Exec/Run.h"

#include <numeric>

namespace kopt::exec {

/// Some bytes of one lane's register.
struct RegisterPart {
  unsigned lane, first, count;
};

/// The unwritten read to report if the lane finds `state` at `address`: the
/// read that the byte was copied from, or else this step.
UnwrittenRead originalReadOf(const Run &run, const Step &step, unsigned lane,
                             ByteState state, uint64_t address);

/// Marks a loaded result as unknown or unwritten, to match the states of the
/// bytes that it came from.
void loadStates(Run &run, const Step &step, size_t result, RegisterPart part,
                const ByteState *states, uint64_t address);

/// Copies the state of a register to the bytes that it is stored in. `output`
/// is their array, if they are in global memory. Returns false if the states
/// are unchanged and none is unknown.
bool storeStates(Run &run, const Step &step, const Slot &slot,
                 RegisterPart part, Bytes target, const GlobalArray *output);

/// Records this step as the source of any unwritten bytes that a copy has just
/// read from `address`.
void noteCopied(Run &run, const Step &step, Bytes copy, uint64_t count,
                uint64_t address);

/// The state of a global byte after an unwritten byte is stored in it. Reports
/// the use to the observers, unless the store only copies unwritten bits onto
/// unwritten bytes of the same storage.
ByteState storeUnwrittenToGlobal(Run &run, const Step &step,
                                 const UnwrittenRead &read,
                                 const GlobalArray &output, ByteState old);

/// The state of a byte that is computed from two others.
inline ByteState combineStates(ByteState one, ByteState other) {
  return !one.isWritten() || other.isKnown() ? one : other;
}

inline ByteState combineAllStates(llvm::ArrayRef<ByteState> states) {
  return std::accumulate(states.begin(), states.end(), ByteState::known(),
                         combineStates);
}

inline uint64_t genericAddressOf(Place place) {
  return kSharedWindow << kWindowShift | place.key();
}

} // namespace kopt::exec

#endif // KOPT_LIB_EXEC_BYTESTATES_H
