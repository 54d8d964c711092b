//===- KernelModel.h - A kernel's control flow, integers and events -------===//
//
// The model keeps a kernel's control flow, its integer arithmetic, and the
// events that a proof may ask about. An event is something that another thread
// can observe or wait for. The MLIR and PTX readers both write a model, so they
// share every proof. The model is LLVM IR for the sake of LLVM's SSA
// construction, loop analysis and peeling, and is never compiled.
//
// Calls are inlined, every value is an integer of at most 64 bits, every loop
// has one entry, and a branch has at most two ways. A block holds at most one
// event that a proof reads, and then ends in a jump. Whatever is not arithmetic
// is a call, which `Marker` decodes. A reader that does not understand a value
// makes it `Varying`, and one that does not understand an instruction adds an
// `Unknown` event.
//
// A "model with values" leaves nothing out, so that it can run a real launch.
// Each access to memory is an event, each value can be computed, a trap ends
// its path, and what is not understood is always an `Unknown` event.
//
//===----------------------------------------------------------------------===//

#ifndef KOPT_LIB_MODEL_KERNELMODEL_H
#define KOPT_LIB_MODEL_KERNELMODEL_H

#include "Model/Event.h"
#include "Model/Meaning.h"

#include "llvm/ADT/DenseSet.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/Module.h"

namespace kopt {

/// The widest group of threads that are sure to agree on a value.
enum class Scope { Block, Warpgroup, Warp, Thread };

/// How the lanes of a warp combine their values. `First` takes the lowest
/// lane's.
enum class Reduction { Add, And, Or, Xor, UMin, UMax, SMin, SMax, First };

uint64_t combine(Reduction how, uint64_t a, uint64_t b, unsigned bits);

/// What a call in the model represents. Some kinds give `detail` a meaning.
struct Marker {
  enum Kind {
    /// For these four, `detail` is the dimension.
    ThreadId,
    BlockSize,
    BlockId,
    GridSize,
    LinearThreadId,
    /// `detail` indexes the model's parameters.
    Parameter,
    /// The address of a variable in shared memory. For this kind and the next
    /// three, `detail` indexes the model's names.
    SharedVariable,
    /// A function of its operands alone, and of what is fixed for the block.
    Pure,
    /// An ordinary read of memory that can change.
    Load,
    /// A read of global memory that nothing can have written in this launch.
    StableLoad,
    /// A value that can differ each time. `detail` is a Scope.
    Varying,
    /// Operands: a value, and the lane to take it from. For a butterfly with a
    /// constant mask, `detail` is that mask.
    Shuffle,
    /// Operands: a value, and a mask of lanes. `detail` is a Reduction.
    Reduce,
    /// An event's first result. `detail` indexes the model's events.
    Event,
    /// A later result of the event that is its operand. `detail` says which.
    Result,
  };
  Kind kind;
  unsigned detail;

  static std::optional<Marker> of(const llvm::Value *value);
  static bool is(const llvm::Value *value, Kind kind) {
    std::optional<Marker> marker = of(value);
    return marker && marker->kind == kind;
  }
};

/// The operands of an instruction, without a call's callee and marker fields.
llvm::ArrayRef<llvm::Use> inputsOf(const llvm::Instruction &instruction);

/// Some bytes of a kernel's parameter, read as an integer.
struct KernelParameter {
  std::string name;
  unsigned position = 0;
  uint64_t offset = 0;
  unsigned bits = 0;

  std::string str() const {
    return offset ? name + "+" + std::to_string(offset) : name;
  }
};

struct InlinedCall {
  /// The offset of its instruction in the PTX.
  size_t origin = 0;
  std::optional<unsigned> caller;
};

/// One occurrence of an event in the model. Peeling a loop makes several.
struct EventSite {
  const Event *event = nullptr;
  const llvm::CallInst *call = nullptr;

  explicit operator bool() const { return event; }
  const Event *operator->() const { return event; }
  /// Null if the input is null.
  const llvm::Value *operator[](Input input) const;
};

/// A variable of the module, in global or constant memory.
struct StaticArray {
  std::string name;
  uint64_t bytes = 0;
  /// The initial contents. Any bytes after these are 0.
  std::string contents = {};
  /// Part of the array is constant memory with no initializer, which the host
  /// fills.
  bool isSetByHost = false;
};

class KernelModel {
public:
  KernelModel();

  llvm::Function &function() const { return *kernel; }
  /// Null unless the value is the call of an event.
  EventSite siteOf(const llvm::Value *value) const;
  /// The event that ends the block, if any.
  EventSite eventIn(const llvm::BasicBlock &block) const;
  SourceLocation locationOf(const llvm::Instruction *branch) const;
  /// With values: if `instruction` gives a 32-bit result that can overflow or
  /// be truncated, the source instruction that it came from. The returned event
  /// only identifies that instruction, and its kind has no meaning.
  const Event *narrowSourceOf(const llvm::Instruction &instruction) const;
  /// Whether any instruction reads the y or z of the thread id or block size.
  bool readsBlockShape() const;

  /// Peels the first iterations off loops that hold register changes or named
  /// barriers, so that their counters become constants. Returns false if it
  /// peeled no loop.
  bool peelLoops();

  std::vector<Event> events;
  std::vector<KernelParameter> parameters;
  std::vector<std::string> names;
  /// One for each name.
  std::vector<Meaning> meanings;
  std::vector<InlinedCall> calls;

  /// The ordinary reads of global memory through a pointer that the kernel
  /// never writes through.
  llvm::DenseSet<const llvm::Value *> readOnlyLoads;

  bool hasValues = false;
  /// With values: the module's arrays (see `addressOfArray`), and the size of a
  /// thread's local memory.
  std::vector<StaticArray> arrays;
  uint64_t localBytes = 0;

private:
  friend class ModelBuilder;
  static constexpr llvm::StringLiteral kLocationKey = "location",
                                       kNarrowKey = "narrow";

  llvm::LLVMContext context;
  llvm::Module module;
  llvm::Function *kernel;
  std::vector<SourceLocation> branchLocations;
  std::vector<Event> narrowSources;
};

/// Null unless the block ends in a two-way branch.
const llvm::Value *conditionOf(const llvm::BasicBlock *block);

/// The text of `--emit model`; docs/internals.md describes it.
void printModel(const KernelModel &model, llvm::StringRef name,
                std::optional<Dim3> block, llvm::raw_ostream &os);

} // namespace kopt

#endif // KOPT_LIB_MODEL_KERNELMODEL_H
