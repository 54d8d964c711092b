//===- Observer.h - What a run tells those who watch it -------------------===//

#ifndef KOPT_LIB_EXEC_OBSERVER_H
#define KOPT_LIB_EXEC_OBSERVER_H

#include "Exec/Warp.h"

namespace kopt::exec {

struct SharedAccess {
  enum Kind : uint8_t { Read, Write, BarrierInit, BarrierUse };

  const Step &step;
  Kind kind;
  /// The inputs that its addresses depend on.
  Taint taint = 0;
  /// It touches `bytes` at `targets[i]` for each bit i of `present`.
  const Target *targets = nullptr;
  Lanes present = 1;
  uint64_t bytes = 0;
  /// For an asynchronous one, its end.
  Completion ending = 0;
  /// If there are any, it touches 16 bytes at each of these addresses instead,
  /// in the variable and the block of the first target.
  llvm::ArrayRef<uint32_t> chunks = {};
  /// Each target is that of one lane, which does its access by itself.
  bool isByLane = false;
  bool isAtomic = false, isStrong = false, viaAsyncProxy = false;
  /// `bytes` is a guess, as the tensor map is not known.
  bool isSizeInferred = false;
  /// Another warp of the warpgroup has issued the same read, of the same op.
  bool isRepeated = false;
  /// For a plain store with values: for each target, a bit for each byte of an
  /// element that it has changed. The last bit stands for all further bytes.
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

/// In a run with values, for any memory but shared.
struct BadGlobalAddress {
  enum Kind { OutOfBounds, Misaligned, ReadOnly };
  Kind kind;
  uint64_t address = 0, bytes = 0, alignment = 1;
  bool writes = false;
};

/// In a run with values, some lanes' accesses to one array.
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
  /// One of the two is set.
  const Event *event = nullptr;
  const llvm::Instruction *branch = nullptr;
  /// For an output.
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

  /// `onInstruction` is called only for these. Most events concern few checks.
  virtual EventKinds watchedKinds() const { return {}; }
  /// Once for each time that lanes come to one, even if they then wait.
  virtual void onInstruction(const Step &) {}
  /// The step has the one lane that gives the address.
  virtual void onBadAddress(const Step &, const BadAddress &) {}
  virtual void onBadGlobalAddress(const Step &, const BadGlobalAddress &) {}
  /// These are for a run with values. The first comes after the bytes have
  /// moved.
  virtual void onGlobalAccess(const GlobalAccess &) {}
  virtual void onUnwrittenUse(const UnwrittenUse &) {}
  /// The input's value in the step's one lane is not the exact one.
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

  /// The barrier is null if nothing has ever initialised the place.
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
  /// The warp has come to something that the run cannot follow.
  virtual void onLost(const Warp &) {}
  /// The outcome says how it has ended.
  virtual void onEnd() {}
};

} // namespace kopt::exec

#endif // KOPT_LIB_EXEC_OBSERVER_H
