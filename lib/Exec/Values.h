//===- Values.h - What the lanes of a warp hold ---------------------------===//

#ifndef KOPT_LIB_EXEC_VALUES_H
#define KOPT_LIB_EXEC_VALUES_H

#include "Device/Layout.h"
#include "Device/MatrixDescriptor.h"
#include "Device/Order.h"
#include "Exec/LaunchValues.h"
#include "Exec/Program.h"
#include "Exec/ShadowState.h"

#include "llvm/ADT/StableHashing.h"
#include "llvm/Support/Allocator.h"

namespace kopt::exec {

/// One value of the model, in one warp.
struct Slot {
  uint64_t uniform;
  Taint taint;
  /// Allocated when the lanes first differ.
  LaneValues *lanes;
  /// Valid only if the taint has `kHasShadow`.
  ShadowState *shadow;
  Lanes unknown;
  /// The lanes that have written the slot. Lanes on another path may still need
  /// their value.
  Lanes written;
  /// The last run in which the slot is valid.
  uint32_t run;
  bool differs;

  uint64_t operator[](unsigned lane) const {
    return differs ? (*lanes)[lane] : uniform;
  }
  Scalar scalarIn(unsigned lane) const {
    return {unknown >> lane & 1 ? std::nullopt : std::optional((*this)[lane]),
            taint};
  }
  /// The lanes whose value is unknown, is a fingerprint, or depends on the
  /// schedule.
  Lanes unusable() const {
    return taint & ~(kInputBits | kHasShadow) ? kAllLanes : unknown;
  }
  Lanes unwritten() const { return taint & kHasShadow ? shadow->unwritten : 0; }
  Lanes wrapped() const { return taint & kHasShadow ? shadow->wrapped : 0; }
};

/// What is fixed for all runs of a kernel with one shape of cluster.
struct Setup {
  const KernelModel &model;
  const ValueFacts &facts;
  const Layout &layout;
  ClusterShape shape;
  /// The registers of a thread at entry. If null, no register op waits.
  std::optional<unsigned> entryCount;
};

/// The slots of all warps and blocks, which outlive a run.
class SlotFiles {
public:
  SlotFiles(const Setup &setup, const Program &program);

  const Setup &setup;
  const Program &program;
  /// For each new run, the caller sets `launch` and increments `run`.
  LaunchValues *launch = nullptr;
  uint32_t run = 0;
  /// Counts the ops whose lanes were computed separately.
  uint64_t laneOps = 0;
  MatrixCache matrices;
  /// The operands of the current MMA, kept here to reuse their allocations.
  Factor a, b;
  Matrix accumulator;
  /// The four warps of a wgmma read the same B, so it is decoded once. The key
  /// is the run and the op.
  std::array<std::pair<std::pair<uint32_t, Completion>, Factor>, 16>
      sharedFactors;

private:
  friend class WarpValues;
  /// From calloc, so that the slots of code that a warp never runs cost no
  /// memory.
  std::unique_ptr<Slot[], void (*)(void *)> slots;
  llvm::BumpPtrAllocator laneMemory;
  /// An op computes into this buffer, and then swaps it with its slot's.
  LaneValues *spare = nullptr;
  /// Receives the results of the trials in Unwritten.h.
  Slot trial = {};
};

class WarpValues {
public:
  WarpValues(SlotFiles &files, unsigned warp);

  const Slot &operator[](Ref ref) {
    Slot &slot = files[ref.file][ref.index];
    if (slot.run < owner.run)
      refresh(ref, slot);
    return slot;
  }
  /// Runs an op that only computes.
  void execute(const Op &op, Lanes lanes) {
    computeWithShadow(op, resultAt(op.result), lanes);
  }
  void set(Ref ref, Scalar value, Lanes lanes);
  void set(Ref ref, const LaneValues &values, Lanes unknown, Taint taint,
           Lanes lanes) {
    set(resultAt(ref), values, unknown, taint, lanes);
  }
  /// These two amend the value that `set` has just written.
  void makeUnknown(Ref ref, Lanes lanes, Taint taint) {
    Slot &slot = resultAt(ref);
    slot.unknown |= lanes;
    slot.taint |= taint;
  }
  void addUnwritten(Ref ref, unsigned lane, UnwrittenBits bits) {
    addUnwritten(resultAt(ref), lane, bits);
  }
  /// A buffer to fill and pass to `set`, which then need not copy it.
  LaneValues &spare() { return *owner.spare; }
  /// The slot's value in each lane. A uniform value is expanded into `storage`.
  static const uint64_t *lanesOf(const Slot &slot, LaneValues &storage) {
    if (slot.differs)
      return slot.lanes->data();
    storage.fill(slot.uniform);
    return storage.data();
  }
  /// Loads from global memory or from a parameter.
  Scalar load(uint64_t address, unsigned bytes, const llvm::Value *reader);

  /// The lanes that the warp has, and the lanes that have not exited.
  Lanes existing, live;
  /// The lanes that took part in the last shuffle or vote, if they came to it
  /// in separate groups.
  Lanes exchangeLanes = 0;

private:
  Slot &resultAt(Ref ref) { return const_cast<Slot &>((*this)[ref]); }
  void refresh(Ref ref, Slot &slot);
  void setUniform(Slot &slot, const Scalar &value, Lanes lanes);
  void set(Slot &slot, const LaneValues &values, Lanes unknown, Taint taint,
           Lanes lanes);
  void computeWithShadow(const Op &op, Slot &result, Lanes lanes) {
    compute(op, result, lanes);
    if (result.taint & kHasShadow || op.indexRole == IndexRole::MayWrap)
      propagateShadow(op, result, lanes);
  }
  void compute(const Op &op, Slot &result, Lanes lanes);
  /// Returns the slot's shadow state, cleared in all but these lanes.
  ShadowState &keepShadow(Slot &slot, Lanes lanes);
  void addUnwritten(Slot &slot, unsigned lane, UnwrittenBits bits);
  void propagateShadow(const Op &op, Slot &result, Lanes lanes);
  void copy(const Slot &from, Taint more, Slot &result, Lanes lanes);
  void computeFingerprint(const Op &op, Slot &result, Lanes lanes);
  void calculate(const Op &op, Slot &result, Lanes lanes);
  void select(const Op &op, Slot &result, Lanes lanes);
  void apply(const Op &op, Slot &result, Lanes lanes);
  void applyFunction(const Op &op, llvm::ArrayRef<const Slot *> inputs,
                     Lanes unknown, Taint taint, Slot &result, Lanes lanes);
  LaneValues *newLanes();
  void shuffle(const Op &op, Slot &result, Lanes lanes);
  void reduce(const Op &op, Slot &result, Lanes lanes);
  void read(const Op &op, Slot &result, Lanes lanes);
  Scalar readLaunch(const Op &op);
  Scalar readNamed(const Op &op, unsigned name);
  Scalar orFingerprint(Scalar value, uint64_t identity) const;

  SlotFiles &owner;
  const Setup &setup;
  unsigned rank, firstThread;
  std::array<Slot *, 2> files;
};

/// A hash that is the same in every process.
inline uint64_t fingerprintOf(uint64_t one, uint64_t other) {
  return llvm::stable_hash_combine(one, other);
}

} // namespace kopt::exec

#endif // KOPT_LIB_EXEC_VALUES_H
