//===- ByteStates.cpp - Byte states, into registers and out ---------------===//

#include "Exec/ByteStates.h"

using namespace kopt;
using namespace kopt::exec;
using namespace llvm;

UnwrittenRead exec::originalReadOf(const Run &run, const Step &step,
                                   unsigned lane, ByteState state,
                                   uint64_t address) {
  return state.source ? run.unwrittenReads[state.source - 1]
                      : UnwrittenRead{step.actor(), address, uint8_t(lane)};
}

void exec::loadStates(Run &run, const Step &step, size_t result,
                      RegisterPart part, const ByteState *states,
                      uint64_t address) {
  if (!states || result >= step.site.results.size() ||
      !step.site.results[result])
    return;
  Ref ref = *step.site.results[result];
  Taint taint = 0;
  UnwrittenBits unwritten;
  for (unsigned index = part.count; index--;) {
    ByteState state = states[index];
    taint |= state.taint();
    if (!state.isWritten())
      unwritten = {
          unwritten.bits | uint64_t(uint8_t(~state.writtenBits))
                               << 8 * (part.first + index),
          originalReadOf(run, step, part.lane, state, address + index)};
  }
  if (taint)
    step.warp.values.makeUnknown(ref, 1u << part.lane, taint);
  if (unwritten.bits)
    step.warp.values.addUnwritten(ref, part.lane, unwritten);
}

ByteState exec::storeUnwrittenToGlobal(Run &run, const Step &step,
                                       const UnwrittenRead &read,
                                       const GlobalArray &output,
                                       ByteState old) {
  const GlobalArray *source = run.real->memory.find(read.address);
  if (read.isCopy && !old.isWritten() && source &&
      source->storage == output.storage)
    return old;
  run.notify(&Observer::onUnwrittenUse,
             UnwrittenUse{UnwrittenUse::Output, read, step.site.event, nullptr,
                          &output});
  return ByteState::known();
}

bool exec::storeStates(Run &run, const Step &step, const Slot &slot,
                       RegisterPart part, Bytes target,
                       const GlobalArray *output) {
  ByteState usual =
      !step.isCertain()
          ? ByteState::unknown(slot.taint | step.warp.unknownBranchTaint)
      : slot.unknown >> part.lane & 1 ? ByteState::unknown(slot.taint)
                                      : ByteState::known();
  const UnwrittenBits *garbage =
      step.isCertain() && slot.unwritten() >> part.lane & 1
          ? &slot.shadow->unwrittenBits[part.lane]
          : nullptr;
  bool changes = usual.isUnknown();
  for (unsigned index = 0; index < part.count; ++index) {
    ByteState old = target.stateAt(index), next = usual;
    if (auto bits =
            uint8_t(garbage ? garbage->bits >> 8 * (part.first + index) : 0))
      next = output ? storeUnwrittenToGlobal(run, step, garbage->read, *output,
                                             old)
                    : ByteState{uint8_t(~bits), run.sourceOf(garbage->read)};
    changes |= old.isUnknown() || old.writtenBits != next.writtenBits;
    (target + index).setStates(1, next);
  }
  return changes;
}

void exec::noteCopied(Run &run, const Step &step, Bytes copy, uint64_t count,
                      uint64_t address) {
  if (copy.areKnown(count))
    return;
  uint8_t source = 0;
  for (auto [index, state] : enumerate(MutableArrayRef(copy.states, count))) {
    if (state.isWritten() || state.source)
      continue;
    if (!source)
      source = run.sourceOf(
          originalReadOf(run, step, step.firstLane(), state, address + index));
    state.source = source;
  }
}
