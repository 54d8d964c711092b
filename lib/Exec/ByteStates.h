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

/// The read to blame if the step's lane finds this state at the address.
UnwrittenRead blame(const Run &run, const Step &step, unsigned lane,
                    ByteState state, uint64_t address);

/// Amends a result whose value has come from bytes with these states.
void loadStates(Run &run, const Step &step, size_t result, RegisterPart part,
                const ByteState *states, uint64_t address);

/// Gives the bytes the states of the register. `output` is their array, if they
/// are in global memory. False if they are as they were, and known.
bool storeStates(Run &run, const Step &step, const Slot &slot,
                 RegisterPart part, Bytes target, const GlobalArray *output);

/// For bytes that a copy has just read from the address.
void noteCopied(Run &run, const Step &step, Bytes copy, uint64_t count,
                uint64_t address);

/// The state that a byte of global memory gets from an unwritten one. Unless it
/// only gets its own bits back, the observers hear of the use.
ByteState settleOutput(Run &run, const Step &step, const UnwrittenRead &read,
                       const GlobalArray &output, ByteState old);

/// That of a byte which is computed from two.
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
