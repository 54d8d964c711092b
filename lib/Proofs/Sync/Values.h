//===- Values.h - What the lanes of a warp hold ---------------------------===//

#ifndef KOPT_LIB_PROOFS_SYNC_VALUES_H
#define KOPT_LIB_PROOFS_SYNC_VALUES_H

#include "Proofs/Sync/Launch.h"
#include "Proofs/Sync/Layout.h"
#include "Proofs/Sync/Program.h"

#include "llvm/ADT/StableHashing.h"
#include "llvm/Support/Allocator.h"

namespace kopt::interpreter {

/// One bit for each lane.
using Lanes = uint32_t;
inline constexpr Lanes kAllLanes = UINT32_MAX;
using LaneValues = std::array<uint64_t, kWarpSize>;

/// Iterates over the numbers of the bits that are set.
struct BitsOf {
  uint64_t rest;

  BitsOf begin() const { return *this; }
  static BitsOf end() { return {0}; }
  bool operator!=(BitsOf other) const { return rest != other.rest; }
  unsigned operator*() const { return llvm::countr_zero(rest); }
  void operator++() { rest &= rest - 1; }
};

struct Slot {
  uint64_t uniform;
  Taint taint;
  /// Allocated when the lanes first differ.
  LaneValues *lanes;
  Lanes unknown;
  /// Lanes that have taken another path may still need what they wrote.
  Lanes written;
  /// The last run for which it holds.
  uint32_t run;
  bool differs;

  uint64_t operator[](unsigned lane) const {
    return differs ? (*lanes)[lane] : uniform;
  }
  /// The lanes in which it is no number that holds for every schedule.
  Lanes unusable() const { return taint & ~kWords ? kAllLanes : unknown; }
};

/// What is fixed for all runs of a kernel with one shape of cluster.
struct Setting {
  const KernelModel &model;
  const SyncProblem &problem;
  const ValueFacts &facts;
  const Layout &layout;
  Words &words;
  Dim3 block, cluster;

  unsigned blocks() const { return volume(cluster); }
  unsigned warpsPerBlock() const {
    return llvm::divideCeil(volume(block), kWarpSize);
  }
  unsigned warps() const { return blocks() * warpsPerBlock(); }
};

/// The slots of all warps and blocks, which outlive a run.
class SlotFiles {
public:
  SlotFiles(const Setting &setting, const Program &program);

  const Setting &setting;
  const Program &program;
  /// The caller sets the launch, and counts up the run, for each new run.
  const Launch *launch = nullptr;
  uint32_t run = 0;
  /// It counts the ops that were not the same for all lanes.
  uint64_t laneOps = 0;

private:
  friend class WarpValues;
  /// From calloc, so that the pages of what a warp never runs cost nothing.
  std::unique_ptr<Slot[], void (*)(void *)> slots;
  llvm::BumpPtrAllocator laneMemory;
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
    compute(op, resultAt(op.result), lanes);
  }
  void set(Ref ref, Scalar value, Lanes lanes) {
    set(resultAt(ref), value, lanes);
  }
  void set(Ref ref, const LaneValues &values, Lanes unknown, Taint taint,
           Lanes lanes) {
    set(resultAt(ref), values, unknown, taint, lanes);
  }
  /// From global memory or a parameter, for a load with these uses.
  Scalar load(uint64_t address, unsigned bytes, const llvm::Value *uses);

  /// The lanes that the warp has, and those of them that have not exited.
  Lanes existing, live;

private:
  Slot &resultAt(Ref ref) { return const_cast<Slot &>((*this)[ref]); }
  void refresh(Ref ref, Slot &slot);
  void set(Slot &slot, Scalar value, Lanes lanes);
  void set(Slot &slot, const LaneValues &values, Lanes unknown, Taint taint,
           Lanes lanes);
  void compute(const Op &op, Slot &result, Lanes lanes);
  void copy(const Slot &from, Taint more, Slot &result, Lanes lanes);
  void mix(const Op &op, Slot &result, Lanes lanes);
  void calculate(const Op &op, Slot &result, Lanes lanes);
  void select(const Op &op, Slot &result, Lanes lanes);
  void apply(const Op &op, Slot &result, Lanes lanes);
  void shuffle(const Op &op, Slot &result, Lanes lanes);
  void reduce(const Op &op, Slot &result, Lanes lanes);
  void read(const Op &op, Slot &result);
  Scalar readLaunch(const Op &op);
  Scalar readNamed(const Op &op, unsigned name);
  Scalar orFingerprint(Scalar value, uint64_t identity) const;

  SlotFiles &owner;
  const Setting &setting;
  unsigned rank, firstThread;
  std::array<Slot *, 2> files;
};

/// The same for equal inputs in every process, and otherwise as good as random.
inline uint64_t fingerprintOf(uint64_t one, uint64_t other) {
  return llvm::stable_hash_combine(one, other);
}

} // namespace kopt::interpreter

#endif // KOPT_LIB_PROOFS_SYNC_VALUES_H
