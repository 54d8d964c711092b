//===- Observer.h - Callbacks through which checks watch a run ------------===//

#ifndef KOPT_LIB_EXEC_OBSERVER_H
#define KOPT_LIB_EXEC_OBSERVER_H

#include "Exec/Warp.h"

namespace kopt::exec {

struct SharedAccess {
  enum Kind : uint8_t { Read, Write, BarrierInit, BarrierUse };

  const Step &step;
  Kind kind;
  /// The launch inputs that the addresses depend on.
  Taint taint = 0;
  /// The access covers `bytes` at `targets[i]` for each bit i of `present`.
  const Target *targets = nullptr;
  Lanes present = 1;
  uint64_t bytes = 0;
  /// The completion of an asynchronous access.
  Completion ending = 0;
  /// If not empty, the access covers 16 bytes at each of these addresses
  /// instead, in the variable and the block of the first target.
  llvm::ArrayRef<uint32_t> chunks = {};
  /// Each target belongs to one lane, which makes its own access.
  bool isByLane = false;
  bool isAtomic = false, isStrong = false, viaAsyncProxy = false;
  /// `bytes` is a guess, as the tensor map is not known.
  bool isSizeInferred = false;
  /// Another warp of the warpgroup has issued the same read, of the same op.
  bool isRepeated = false;
  /// For a plain store with values: for each target, a mask of the bytes that
  /// the store changed. The last bit also covers all further bytes.
  const uint32_t *changes = nullptr;
};

struct BadAddress {
  enum Kind { OutOfBounds, NoSuchBlock, NotOwnBlock, Misaligned };
  Kind kind;
  Place place;
  uint64_t bytes = 0, alignment = 1;
  Taint taint = 0;
  bool isSizeInferred = false;
};

/// A bad address outside shared memory, in a run with values.
struct BadGlobalAddress {
  enum Kind { OutOfBounds, Misaligned, ReadOnly };
  Kind kind;
  uint64_t address = 0, bytes = 0, alignment = 1;
  bool writes = false;
};

/// The accesses of some lanes to one array, in a run with values.
struct GlobalAccess {
  enum Kind : uint8_t { Read, Write, Atomic };

  const Step &step;
  Kind kind;
  const GlobalArray &array;
  /// Each of the lanes touches `bytes` at its own address.
  const uint64_t *addresses;
  Lanes lanes;
  uint64_t bytes;
  /// As in `SharedAccess`.
  const uint32_t *changes = nullptr;
};

struct UnwrittenUse {
  enum Kind { Output, Branch, Address, Operand };
  Kind kind;
  UnwrittenRead read;
  /// Exactly one of `event` and `branch` is set.
  const Event *event = nullptr;
  const llvm::Instruction *branch = nullptr;
  /// The array that is written, for an `Output`.
  const GlobalArray *array = nullptr;
};

struct TmemAccess {
  enum Kind { Read, Write, Allocate, Free };
  Kind kind;
  TmemCells cells;
  /// 0 for an alloc or a dealloc.
  Completion ending = 0;
  Taint taint = 0;
};

/// One bit for each alternative of `EventKind`.
using EventKinds = std::bitset<std::variant_size_v<EventKind>>;

template <typename... Kinds>
EventKinds kindsOf() {
  EventKinds kinds;
  (kinds.set(EventKind(std::in_place_type<Kinds>).index()), ...);
  return kinds;
}

/// Unless a method says otherwise, it is called before the device changes.
class Observer {
public:
  virtual ~Observer() = default;

  /// The events for which `onInstruction` is called. Most events concern few
  /// checks.
  virtual EventKinds watchedKinds() const { return {}; }
  /// Called once each time that lanes reach a watched event, even if they then
  /// block.
  virtual void onInstruction(const Step &) {}
  /// The step holds only the lane with the bad address.
  virtual void onBadAddress(const Step &, const BadAddress &) {}
  virtual void onBadGlobalAddress(const Step &, const BadGlobalAddress &) {}
  /// The next three are called only in a run with values. `onGlobalAccess` is
  /// called after the bytes have moved.
  virtual void onGlobalAccess(const GlobalAccess &) {}
  virtual void onUnwrittenUse(const UnwrittenUse &) {}
  /// The input has overflowed in the step's only lane.
  virtual void onWrappedUse(const Step &, Input, const Wrap &) {}
  /// These two are called only in a run that follows accesses or has a guide.
  virtual void onSharedAccess(const SharedAccess &) {}
  virtual void onTmemAccess(const Step &, const TmemAccess &) {}
  virtual void onTmemRefusal(const TmemRequest &, TensorMemory::Refusal,
                             Taint) {}

  virtual void onNamedArrival(const NamedArrival &) {}
  virtual void onNamedRefusal(const NamedArrival &, NamedBarrier::Refusal) {}
  virtual void onNamedPhaseEnd(unsigned /*block*/, unsigned /*id*/) {}
  /// After the wait has passed.
  virtual void onClusterWait(const Step &) {}

  /// The barrier is null if none was ever initialised at that address.
  virtual void onInvalidMBarrier(const Step &, Place, const MBarrier *) {}
  /// For an init or an inval.
  virtual void onMBarrierReset(const Step &, const MBarrier &) {}
  virtual void onMBarrierSignal(const Step &, const MBarrier &,
                                const MBarrierSignal &) {}
  virtual void onMBarrierPhaseEnd(const MBarrier &) {}
  /// `phasesKnown` is `MBarrier::phasesKnownTo` at the warp's first test.
  virtual void onMBarrierWait(const Step &, const MBarrier &,
                              unsigned /*phasesKnown*/) {}

  virtual void onExit(const Warp &) {}
  /// The warp has reached something that the run cannot follow.
  virtual void onLost(const Warp &) {}
  /// Called once the run has ended. `Run::outcome` says how.
  virtual void onEnd() {}
};

} // namespace kopt::exec

#endif // KOPT_LIB_EXEC_OBSERVER_H
