//===- ModelBuilder.h - How a reader writes a kernel model ----------------===//

#ifndef KOPT_LIB_MODEL_MODELBUILDER_H
#define KOPT_LIB_MODEL_MODELBUILDER_H

#include "Model/KernelModel.h"

#include "llvm/ADT/StringMap.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/IRBuilder.h"

#include <map>

namespace kopt {

/// A deeper call is not inlined.
inline constexpr size_t kDeepestCall = 64;

/// Writes code at one insertion point, with mutable variables.
class ModelBuilder : public llvm::IRBuilder<> {
public:
  using Value = llvm::Value;
  explicit ModelBuilder(KernelModel &model);

  bool hasValues() const { return model.hasValues; }
  /// Whether a value that cannot be computed has been made since the last call
  /// of this function.
  bool hasMadeUnknownValue() { return std::exchange(madeUnknownValue, false); }

  llvm::BasicBlock *addBlock();
  llvm::AllocaInst *addVariable(unsigned bits);
  Value *read(llvm::AllocaInst *variable);
  void write(llvm::AllocaInst *variable, Value *value);
  Value *resize(Value *value, unsigned bits, bool isSigned = false);
  static unsigned bitsOf(const Value *value) {
    return value->getType()->getIntegerBitWidth();
  }

  /// A special register of PTX, by its name without the `%`, and its `x`, `y`
  /// or `z`. Null if there is no such register.
  Value *specialRegister(llvm::StringRef name, llvm::StringRef axis = "");
  Value *linearThreadId() { return mark({Marker::LinearThreadId, 0}, 32); }
  Value *laneId() { return CreateAnd(linearThreadId(), kWarpSize - 1); }
  Value *parameter(KernelParameter parameter);
  /// Variables with different names share no bytes.
  Value *sharedVariable(const llvm::Twine &name);
  /// Equal names and operands give equal values in all threads of a block.
  Value *pure(const llvm::Twine &name, unsigned bits,
              llvm::ArrayRef<Value *> operands = {});
  /// An ordinary read of memory that the threads share. Set `canBeStable` for a
  /// read of global memory if all writes are events; `finish` then decides
  /// whether it is a `StableLoad`.
  Value *load(const llvm::Twine &name, unsigned bits,
              llvm::ArrayRef<Value *> address, bool canBeStable = false);
  /// Sets the meaning of all values with the same name as `named`, and returns
  /// `named`.
  Value *explain(Value *named, Meaning meaning);
  /// A value that can differ each time, such as the result of an atomic.
  Value *varying(unsigned bits, Scope scope = Scope::Thread);
  /// PTX's shfl.sync: the value, and whether its lane was in range. `mode` is
  /// idx, up, down or bfly.
  std::pair<Value *, Value *> shuffle(llvm::StringRef mode, Value *value,
                                      Value *lane, Value *clamp);
  Value *reduce(Reduction how, Value *value, Value *mask);

  /// Makes the value an input of the next event. A null value gives a null
  /// input.
  Input input(Value *value);
  /// Returns the event's first result.
  Value *addEvent(Event event, unsigned resultBits = 1);
  /// The result with this index, of the event whose first result is given.
  Value *resultOf(Value *event, unsigned index);
  /// See `KernelModel::narrowSourceOf`.
  void noteNarrow(llvm::Instruction *instruction, Event source);
  unsigned addCall(InlinedCall call);
  void addUnknown(SourceLocation location, const llvm::Twine &what);
  /// Puts the code that `body` writes under a branch on `condition`.
  void when(Value *condition, const SourceLocation &location,
            llvm::function_ref<void()> body);
  void continueAt(llvm::BasicBlock *block);
  /// These end the current block. What follows them is unreachable.
  void jump(llvm::BasicBlock *target, const SourceLocation &location = {});
  void exit();
  void trap(SourceLocation location);

  /// Whether inlining should stop, to bound time and memory.
  bool isTooLarge() const;

  /// Brings the model into the form that KernelModel.h describes. Call it once,
  /// when all is written.
  void finish();

private:
  Value *mark(Marker marker, unsigned bits,
              llvm::ArrayRef<Value *> operands = {});
  unsigned numberOf(const llvm::Twine &name);
  void locate(llvm::Instruction *branch, const SourceLocation &location);
  void setIndex(llvm::Instruction *instruction, llvm::StringRef key,
                size_t index);
  void bypassTraps();
  void markSpinLoops(llvm::LoopInfo &loops, llvm::DominatorTree &dominators);
  void markRounds(llvm::Loop &loop, bool spins);
  void markStableLoads(const llvm::DominatorTree &dominators);

  KernelModel &model;
  llvm::StringMap<unsigned> nameNumbers;
  std::map<std::tuple<unsigned, uint64_t, unsigned>, unsigned> parameterNumbers;
  std::array<llvm::FunctionCallee, 65> markersByBits;
  llvm::DenseSet<unsigned> namesThatCanBeStable;
  llvm::SmallVector<Value *> inputsOfNextEvent;
  uint64_t nodeCount = 0;
  bool madeUnknownValue = false;
};

} // namespace kopt

#endif // KOPT_LIB_MODEL_MODELBUILDER_H
