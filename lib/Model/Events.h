//===- Events.h - What a thread can do, beyond computing ------------------===//
//
// There is one struct for each kind of event. Its `Input` fields refer to
// run-time operands, and its other fields hold what the instruction's text
// fixes. Fields and kinds that are marked "with values" exist only in a model
// with values, which can run a real launch (see KernelModel.h).
//
//===----------------------------------------------------------------------===//

#ifndef KOPT_LIB_MODEL_EVENTS_H
#define KOPT_LIB_MODEL_EVENTS_H

#include "Numerics/MatrixProduct.h"
#include "kopt/Report/Report.h"

namespace kopt {

/// A run-time operand of an event, as a position among the arguments of its
/// call in the model. It is null if the instruction has no such operand.
struct Input {
  uint16_t position = UINT16_MAX;

  explicit operator bool() const { return position != UINT16_MAX; }
};
using InputList = llvm::SmallVector<Input, 4>;

/// The memory that an instruction's address can point to.
enum class Window {
  OwnBlock,
  Cluster,
  /// The shared memory of the cluster, or global or local memory.
  Generic,
  /// With values: any memory that is not shared, by its generic address.
  Global
};

struct SharedPointer {
  Input address;
  Window window = Window::OwnBlock;

  explicit operator bool() const { return bool(address); }
};

/// The asynchronous ops that a thread commits in groups and waits for in order.
enum class AsyncQueue { Copy, Bulk, Wgmma, Tcgen05 };

enum class AtomicOp {
  Add,
  Increment,
  Decrement,
  Exchange,
  CompareAndSwap,
  And,
  Or,
  Xor,
  UMin,
  UMax,
  SMin,
  SMax,
  FloatAdd,
  FloatMin,
  FloatMax
};

/// The threads that an access or a fence synchronises with. A launch has one
/// GPU, so `.sys` counts as `.gpu`.
enum class MemoryScope : uint8_t { Block, Cluster, Gpu };

/// One matrix of a warp's MMA, as its lanes hold it. B has a row for each
/// column of the result.
struct Fragment {
  enum Role { A, B, Accumulator };
  Role role = A;
  NumberType type = NumberType::F32;
  unsigned rows = 0, columns = 0;
  /// With values, its registers.
  InputList registers = {};
};

/// What an instruction says about the matrices that its descriptors refer to.
struct MatrixShape {
  /// The rows of B, or of a copy's source. 0 if an instruction descriptor gives
  /// the rows and the transposes.
  unsigned rows = 0;
  /// The bytes of a row of B. A row of A has 32.
  unsigned depthBytes = 0;
  unsigned elementBytes = 0;
  std::array<bool, 2> transposes = {};
};

inline constexpr unsigned kTensorMapBytes = 128, kCancelResponseBytes = 16;
inline constexpr unsigned kTensorMapAlignment = 64;
/// The rows that a gather or a scatter of TMA moves.
inline constexpr unsigned kGatheredRows = 4;
/// The most bytes that one lane loads or stores at once.
inline constexpr unsigned kWidestVector = 16;
/// The alignment that a shared address needs in a plain bulk copy, and in a
/// copy through a tensor map.
inline constexpr unsigned kBulkAlignment = 16, kTensorAlignment = 128;

namespace event {

// Barriers, and what the lanes of a warp do together.

struct SetRegisters {
  RegisterChange change;

  bool isAlloc() const { return change.direction == RegisterChange::Inc; }
};

/// With a reduction, the result combines `predicate` over all arriving threads.
struct NamedBarrier {
  enum Reduction { None, Count, All, Any };
  /// Without `threads`, the barrier waits for all threads that have not exited.
  Input id, threads = {};
  bool waits = true, isAligned = true;
  Reduction reduction = None;
  Input predicate = {};
};

struct ClusterArrive {
  bool isRelaxed = false, isAligned = false;
};

struct ClusterWait {
  bool isAligned = false;
  /// In MLIR: a releasing arrive precedes the wait, with no access in between.
  bool followsRelease = false;
};

struct WarpSync {
  Input mask;
};

/// The lanes of the mask wait for each other, and each contributes a value. The
/// `Shuffle` and `Reduce` markers that follow read those values.
struct WarpExchange {
  enum Kind { Shuffle, Vote, Match, Reduce, Elect };
  Kind kind;
  Input mask, value;
};

/// Its result is the mask of the lanes that run it.
struct ActiveLanes {};

/// An instruction on registers that all 32 lanes must run, such as mma.sync.
struct WholeWarpOp {};

/// With values: mma.sync or wmma.mma. Its results are the registers of D.
struct WarpMma {
  Fragment a, b, c, d;
  ProductRules rules = {};
  /// For a sparse A: the positions of its elements, and which lanes hold those
  /// positions.
  Input metadata = {};
  unsigned selector = 0;
};

// mbarriers.

struct MBarrierInit {
  SharedPointer barrier;
  Input count;
  /// The largest count that the barrier's layout can hold.
  unsigned maxArrivals = (1 << 20) - 1;

  bool allows(uint64_t arrivals) const {
    return arrivals >= 1 && arrivals <= maxArrivals;
  }
};

struct MBarrierInvalidate {
  SharedPointer barrier;
};

/// Its result is a token for the phase.
struct MBarrierArrive {
  SharedPointer barrier;
  Input count = {}, bytes = {};
  /// The blocks to arrive in, each on its own copy of the barrier.
  Input mask = {};
  /// If set, the arrival happens once the thread's ops in that queue complete.
  std::optional<AsyncQueue> after = {};
  /// False for a cp.async.mbarrier.arrive that only holds the phase open.
  bool counts = true;
  bool isRelaxed = false, hasClusterScope = false, drops = false;
  bool mustNotComplete = false;
};

/// expect_tx or complete_tx.
struct MBarrierBytes {
  SharedPointer barrier;
  Input bytes;
  bool completes = false;
};

/// Its result says whether the phase with this parity or token is over.
struct MBarrierTest {
  SharedPointer barrier;
  Input phase;
  bool isRelaxed = false;
};

// Loads, stores and atomics.

/// The memory that each lane accesses. The event has one result for each
/// element.
struct Access {
  SharedPointer at;
  unsigned elementBytes = 0, elements = 1;
  /// For ldmatrix and stmatrix, how many lanes give the address of a row.
  unsigned matrixRows = 0;
  /// The access is volatile, or has a memory order.
  bool isStrong = false;
  bool transposes = false;
  /// The scope and the ordering apply to a strong access, and to any atomic.
  MemoryScope scope = MemoryScope::Gpu;
  bool releases = false, acquires = false;

  unsigned bytes() const { return elementBytes * elements; }
};

struct MemoryLoad : Access {};

struct MemoryStore : Access {
  /// One for each element, or for each register of a stmatrix.
  InputList values = {};
  /// For st.async.
  SharedPointer barrier = {};
};

struct MemoryAtomic : Access {
  AtomicOp op = AtomicOp::Add;
  /// One for each element. A compare-and-swap has the expected value first.
  InputList values = {};
  /// For red.async.
  SharedPointer barrier = {};
  /// For an op on floats, of which an element may hold two.
  NumberType type = NumberType::F32;
};

/// st.bulk.
struct SharedFill {
  SharedPointer at;
  Input bytes;
};

/// wmma.load or wmma.store, which touches some rows of a matrix.
struct FragmentAccess {
  SharedPointer at;
  bool writes = false;
  unsigned rows = 0, rowElements = 0, elementBits = 0;
  /// In elements. Without it, the rows follow one another.
  Input stride = {};
  Fragment fragment = {};
  /// The rows in memory are the fragment's columns.
  bool transposes = false;
};

/// A store or an atomic in global memory. An atomic's result is the old value.
struct GlobalWrite {
  Input address;
  unsigned elementBytes = 0;
  /// The operands of an atomic, or stored values wide enough to be an address.
  InputList values = {};
  std::optional<AtomicOp> atomic = {};
};

/// A volatile or ordered read, which can see what another thread has just done.
struct GlobalAcquire {};

/// With values: tex1Dfetch, whose texture is an array.
struct TextureFetch {
  Input texture, index;
};

// Copies.

/// cp.async, in which each lane copies its own bytes.
struct ThreadCopy {
  SharedPointer to;
  unsigned bytes = 0;
  Input sourceBytes = {};
  /// With values: the source address. In place of `sourceBytes`, the
  /// instruction may have a predicate that tells it to read nothing.
  Input from = {};
  bool hasPredicate = false;
};

/// cp.async.bulk. Without a barrier, the copy joins the thread's next bulk
/// group.
struct BulkCopy {
  enum Mode { Plain, Tile, FourRows, Im2col };
  Mode mode = Plain;
  SharedPointer to = {}, from = {}, barrier = {};
  /// The address in global memory, or that of the tensor map.
  Input global = {};
  Input bytes = {}, mask = {};
  /// Innermost dimension first.
  InputList coordinates = {};
  bool reduces = false, isPair = false;
  /// For a reduction. With a tensor map, the type is that of the map.
  AtomicOp op = AtomicOp::Add;
  NumberType type = NumberType::U32;
};

/// tensormap.replace.
struct MapEdit {
  enum Field {
    Rank,
    ElementType,
    Box,
    ElementStride,
    Address,
    Size,
    Stride,
    Interleave,
    Swizzle,
    SwizzleAtom,
    Fill
  };
  /// The address of the map. Exactly one of the two is set.
  SharedPointer inShared = {};
  Input inGlobal = {};
  Field field = Rank;
  Input dimension = {}, value = {};

  bool changesBoxBytes() const { return field <= ElementStride; }
};

/// tensormap.cp_fenceproxy, which also releases the map.
struct MapPublish {
  Input to;
  SharedPointer from;
};

/// clusterlaunchcontrol.try_cancel.
struct TryCancel {
  SharedPointer to, barrier;
  bool isMulticast = false;
};

/// The thread learns whether a `TryCancel` has succeeded.
struct QueryCancel {
  Input succeeded;
};

struct GroupCommit {
  AsyncQueue queue;
};

struct GroupWait {
  AsyncQueue queue;
  /// How many groups may stay in flight. Null if the wait also commits the open
  /// group and waits for all groups.
  std::optional<unsigned> pending;
  /// The wait ends once the copies have read their sources. They may still be
  /// writing.
  bool isForReads = false;
};

// Fences.

/// Orders ordinary accesses to shared memory with those of the async proxy.
struct ProxyFence {
  /// A release and a later acquire together count as a whole fence.
  enum Half { Whole, Release, Acquire };
  Half half = Whole;
  bool coversPeers = true, coversStores = true;
};

/// Orders ordinary writes to a tensor map with the copies that use the map.
struct MapFence {
  /// Only an acquire names its map.
  Input map = {};
};

struct MemoryFence {
  bool releases = true, acquires = true, coversPeers = true;
  MemoryScope scope = MemoryScope::Gpu;
};

/// With values: griddepcontrol.wait, which waits for the grid before this one.
struct GridWait {};

// The tensor cores, and tensor memory.

struct Wgmma {
  /// The descriptors. A has none if it is in registers.
  Input a, b;
  MatrixShape shape;
  /// With values: each warp's part of the matrices, and the other operands.
  WarpMma product = {};
  Input addsToAccumulator = {};
  std::array<bool, 2> negates = {};
};

struct TmemMma {
  enum Kind { F16, Tf32, I8, F8F6F4, ScaledF8F6F4, ScaledF4 };
  Kind kind = F16;
  Input accumulator = {};
  /// A has either a descriptor or an address in tensor memory.
  Input a = {}, aInTmem = {}, b = {};
  Input metadata = {}, instruction = {}, aScales = {}, bScales = {};
  MatrixShape shape = {};
  bool isPair = false, isWeightStationary = false;
  /// With values.
  Input addsToAccumulator = {}, accumulatorShift = {};
  InputList disabledLanes = {};
  unsigned scalesPerRow = 1;
};

/// tcgen05.cp, or tcgen05.shift, which has no source.
struct TmemCopy {
  Input to, source = {};
  unsigned columns = 0;
  MatrixShape shape = {};
  bool isPair = false;
  /// For each warp's 32 lanes of tensor memory, which 32 rows of the source
  /// they receive.
  std::array<uint8_t, 4> sourceQuarters = {0, 1, 2, 3};
};

struct TmemAlloc {
  /// Where the instruction stores the address of the allocation.
  SharedPointer slot;
  Input columns;
  bool isPair = false;
};

struct TmemDealloc {
  Input address, columns;
  bool isPair = false;
};

struct TmemRelinquish {
  bool isPair = false;
};

/// tcgen05.ld or tcgen05.st.
struct TmemTransfer {
  Input address;
  bool writes = false;
  unsigned lanes = 0, columns = 0;
  /// For the shape 16x32bx2, the column offset of its second half.
  std::optional<unsigned> secondHalf = {};
  /// The shape's bits for each lane of tensor memory, and whether a register
  /// packs two columns.
  unsigned shapeBits = 32;
  bool packs = false;
  InputList values = {};
};

struct TmemWait {
  bool isForStores = false;
};

/// The warp cannot get here before these loads from shared or tensor memory
/// have their values.
struct LoadsUsed {
  /// The `Event::origin` of each load.
  llvm::SmallVector<size_t, 2> loads;
};

/// The instruction touches a register that a wgmma may still own.
struct WgmmaRegisterUse {
  size_t wgmmaOrigin = 0;
  bool writes = false, isAccumulator = false;
};

// Statements from the source program, and other events.

/// A precondition. A launch that breaks it is not a valid launch of the kernel.
struct Require {
  Input condition;
  std::string message;
};

/// The blocks of the mask must all have this value here.
struct SameInBlocks {
  Input value, mask;
};

/// A spin loop, or anything else that may end only when another thread acts.
struct Wait {};

/// With values: a loop is about to start another iteration.
struct LoopRound {
  /// How many times the loop has repeated since it was entered.
  Input round;
  /// The values that the next iteration depends on, besides memory and time.
  InputList state = {};
  bool readsMemory = false, readsClock = false;
  /// The loop may end only when another thread acts, or when enough time has
  /// passed.
  bool polls = false;
};

/// With values. Its result is the time.
struct ReadClock {};

/// With values: a piece of a `kopt.print`, which is some text and then a
/// number.
struct Print {
  std::string text;
  Input value = {};
  NumberType type = NumberType::U32;
};

/// printf, assert, malloc or free.
struct SystemCall {
  /// With values, the call is always a printf or an assert.
  bool isAssert = false;
  InputList arguments = {};
};

/// The whole launch ends here, so what follows in the model does not execute.
struct Trap {};

struct BufferEffect {
  /// An index into `ReuseProblem::effects`.
  unsigned index = 0;
};

/// An instruction that kopt does not understand, which could do anything.
struct Unknown {
  std::string what;
};

} // namespace event
} // namespace kopt

#endif // KOPT_LIB_MODEL_EVENTS_H
