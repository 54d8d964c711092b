//===- Values.h - What the lanes of a warp hold ---------------------------===//

#ifndef KOPT_LIB_EXEC_VALUES_H
#define KOPT_LIB_EXEC_VALUES_H

#include "Device/Layout.h"
#include "Device/MatrixDescriptor.h"
#include "Device/Order.h"
#include "Exec/Flaws.h"
#include "Exec/LaunchValues.h"
#include "Exec/Program.h"

#include "llvm/ADT/StableHashing.h"
#include "llvm/Support/Allocator.h"

namespace kopt::exec {

/// One value of the model, in one warp.
struct Slot {
  uint64_t uniform;
  Taint taint;
  /// Allocated when the lanes first differ.
  LaneValues *lanes;
  /// They count only if the taint has `kFlawed`.
  Flaws *flaws;
  Lanes unknown;
  /// Lanes that have taken another path may still need what they wrote.
  Lanes written;
  /// The last run for which it holds.
  uint32_t run;
  bool differs;

  uint64_t operator[](unsigned lane) const {
    return differs ? (*lanes)[lane] : uniform;
  }
  Scalar scalarIn(unsigned lane) const {
    return {unknown >> lane & 1 ? std::nullopt : std::optional((*this)[lane]),
            taint};
  }
  /// The lanes in which it is no number that holds for every schedule.
  Lanes unusable() const {
    return taint & ~(kInputBits | kFlawed) ? kAllLanes : unknown;
  }
  Lanes unwritten() const { return taint & kFlawed ? flaws->unwritten : 0; }
  Lanes wrapped() const { return taint & kFlawed ? flaws->wrapped : 0; }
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
  /// The caller sets the launch, and counts up the run, for each new run.
  LaunchValues *launch = nullptr;
  uint32_t run = 0;
  /// It counts the ops that were not the same for all lanes.
  uint64_t laneOps = 0;
  MatrixCache matrices;
  /// The operands of the MMA in hand, kept for the sake of their memory.
  Factor a, b;
  Matrix sums;
  /// The four warps of a wgmma read the same B, which is decoded once. It goes
  /// by the run and the op.
  std::array<std::pair<std::pair<uint32_t, Completion>, Factor>, 16>
      sharedFactors;

private:
  friend class WarpValues;
  /// From calloc, so that the pages of what a warp never runs cost nothing.
  std::unique_ptr<Slot[], void (*)(void *)> slots;
  llvm::BumpPtrAllocator laneMemory;
  /// An op computes into these, and then swaps them for those of its slot.
  LaneValues *spare = nullptr;
  /// For results that no register keeps.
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
    computeWithFlaws(op, resultAt(op.result), lanes);
  }
  void set(Ref ref, Scalar value, Lanes lanes);
  void set(Ref ref, const LaneValues &values, Lanes unknown, Taint taint,
           Lanes lanes) {
    set(resultAt(ref), values, unknown, taint, lanes);
  }
  /// These two amend what `set` has just given the lanes.
  void makeUnknown(Ref ref, Lanes lanes, Taint taint) {
    Slot &slot = resultAt(ref);
    slot.unknown |= lanes;
    slot.taint |= taint;
  }
  void addUnwritten(Ref ref, unsigned lane, UnwrittenBits bits) {
    addUnwritten(resultAt(ref), lane, bits);
  }
  /// Lanes to fill and to pass to `set`, which then need not copy them.
  LaneValues &spare() { return *owner.spare; }
  /// The slot's value in each lane. It may use `storage` for them.
  static const uint64_t *lanesOf(const Slot &slot, LaneValues &storage) {
    if (slot.differs)
      return slot.lanes->data();
    storage.fill(slot.uniform);
    return storage.data();
  }
  /// From global memory or a parameter.
  Scalar load(uint64_t address, unsigned bytes, const llvm::Value *reader);

  /// The lanes that the warp has, and those of them that have not exited.
  Lanes existing, live;
  /// Those that have offered a value to the last exchange from elsewhere.
  Lanes visitors = 0;

private:
  Slot &resultAt(Ref ref) { return const_cast<Slot &>((*this)[ref]); }
  void refresh(Ref ref, Slot &slot);
  void setUniform(Slot &slot, const Scalar &value, Lanes lanes);
  void set(Slot &slot, const LaneValues &values, Lanes unknown, Taint taint,
           Lanes lanes);
  void computeWithFlaws(const Op &op, Slot &result, Lanes lanes) {
    compute(op, result, lanes);
    if (result.taint & kFlawed || op.indexRole == IndexRole::MayWrap)
      followFlaws(op, result, lanes);
  }
  void compute(const Op &op, Slot &result, Lanes lanes);
  /// Gives the slot flaws, and keeps its own for only these lanes.
  Flaws &keepFlaws(Slot &slot, Lanes lanes);
  void addUnwritten(Slot &slot, unsigned lane, UnwrittenBits bits);
  void followFlaws(const Op &op, Slot &result, Lanes lanes);
  void copy(const Slot &from, Taint more, Slot &result, Lanes lanes);
  void mix(const Op &op, Slot &result, Lanes lanes);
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

/// The same for equal inputs in every process, and otherwise as good as random.
inline uint64_t fingerprintOf(uint64_t one, uint64_t other) {
  return llvm::stable_hash_combine(one, other);
}

} // namespace kopt::exec

#endif // KOPT_LIB_EXEC_VALUES_H
