//===- Sketch.h - A kernel, reduced to what decides who runs what ---------===//
//
// A sketch keeps a kernel's control flow, its integer arithmetic, and the
// events that an analysis asks about. The MLIR and PTX readers both write one,
// so they share every proof. It is LLVM IR for the sake of LLVM's SSA
// construction, loop analysis and peeling, and is never compiled.
//
// Calls are inlined, every value is an integer of at most 64 bits, a branch has
// at most two ways, and a block holds at most one event.
//
//===----------------------------------------------------------------------===//

#ifndef KOPT_LIB_MODEL_SKETCH_H
#define KOPT_LIB_MODEL_SKETCH_H

#include "kopt/Report/Report.h"

#include "llvm/ADT/StringMap.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/Module.h"

namespace kopt {

/// The widest group of threads that are sure to agree on a value.
enum class Scope { Block, Warpgroup, Warp, Thread };

/// The cluster barrier is modelled as one more named barrier.
inline constexpr unsigned kClusterBarrier = 16;

/// A deeper call is not inlined.
inline constexpr size_t kDeepestCall = 64;

struct Event {
  enum Kind {
    RegisterChange,
    /// Operands: the barrier's id, and its thread count or 0 for the block.
    BarrierSync,
    BarrierArrive,
    /// Waits for the cluster barrier that this thread has arrived at.
    ClusterWait,
    /// A wait whose end cannot be predicted: an mbarrier or a spin loop.
    Wait,
    /// printf or assert.
    SystemCall,
    /// A call whose body is not in the sketch, and which may change registers.
    OpaqueCall,
    /// `effect` indexes the reuse problem's effects.
    Memory,
  };
  Kind kind;
  SourceLocation location;
  kopt::RegisterChange change = {};
  unsigned effect = 0;
  /// For a cluster wait: no memory access stands between it and a releasing
  /// arrive.
  bool ordersMemory = false;
};

/// What a call in a sketch stands for.
struct Marker {
  enum Kind { ThreadId, BlockSize, Input, Pure, Load, Varying, Shuffle, Event };
  Kind kind;
  /// A dimension, a name's number, a Scope or an event's index.
  unsigned detail;

  static std::optional<Marker> of(const llvm::Value *value);
  static auto operands(const llvm::CallInst *call) {
    return llvm::drop_begin(call->args(), 2);
  }
};

class Sketch {
  llvm::LLVMContext context;
  llvm::Module module;

public:
  using Value = llvm::Value;
  Sketch();

  llvm::IRBuilder<> builder;

  llvm::BasicBlock *addBlock();
  /// A mutable variable. It is unknown until it is stored to.
  llvm::AllocaInst *addVariable(unsigned bits);
  Value *read(llvm::AllocaInst *variable);
  void write(llvm::AllocaInst *variable, Value *value);
  Value *resize(Value *value, unsigned bits, bool isSigned = false);

  Value *threadId(unsigned dimension) {
    return mark({Marker::ThreadId, dimension}, 32);
  }
  Value *blockSize(unsigned dimension) {
    return mark({Marker::BlockSize, dimension}, 32);
  }
  Value *linearThreadId();
  Value *laneId();
  /// A value that is fixed for a block, such as a parameter or a block id.
  Value *input(const llvm::Twine &name, unsigned bits);
  /// A function of its operands alone.
  Value *pure(const llvm::Twine &name, unsigned bits,
              llvm::ArrayRef<Value *> operands);
  /// An ordinary read of memory that the block shares.
  Value *load(unsigned bits, llvm::ArrayRef<Value *> address);
  /// A value that can differ each time, such as the result of an atomic.
  Value *varying(unsigned bits, Scope scope = Scope::Thread);
  /// PTX's shfl.sync. `mode` is idx, up, down or bfly.
  Value *shuffle(llvm::StringRef mode, Value *value, Value *lane, Value *clamp);

  void addEvent(Event event, llvm::ArrayRef<Value *> operands = {});
  /// Null stands for barrier 0, and for the whole block.
  void addBarrier(Event::Kind kind, SourceLocation location,
                  Value *id = nullptr, Value *threads = nullptr);
  void branch(Value *condition, llvm::BasicBlock *taken,
              llvm::BasicBlock *otherwise, SourceLocation location);
  /// Runs `body` where `condition` holds.
  void when(Value *condition, const SourceLocation &location,
            llvm::function_ref<void()> body);
  /// These end the current block. What follows them is unreachable.
  void jump(llvm::BasicBlock *target);
  void exit();
  void trap();

  /// Whether inlining should stop, to bound time and memory.
  bool isTooLarge() const;

  /// Builds SSA form and marks spin loops. Call it once, when all is written.
  void finish();
  /// Peels the first iterations off loops that hold events, so that their
  /// counters become constants. False if there is no such loop.
  bool peelLoops();

  llvm::Function &function() const { return *kernel; }
  llvm::ArrayRef<Event> events() const { return eventTable; }
  SourceLocation locationOf(const llvm::Instruction *branch) const;

private:
  Value *mark(Marker marker, unsigned bits,
              llvm::ArrayRef<Value *> operands = {});
  unsigned numberOf(const llvm::Twine &name);
  void bypassTraps();
  void markSpinLoops();

  llvm::Function *kernel;
  llvm::StringMap<unsigned> names;
  std::vector<Event> eventTable;
  std::vector<SourceLocation> branchLocations;
  uint64_t markerCount = 0, blockCount = 0;
};

/// The call that stands for the block's event, if it has one.
const llvm::CallInst *eventIn(const llvm::BasicBlock &block);

} // namespace kopt

#endif // KOPT_LIB_MODEL_SKETCH_H
