//===- KernelModel.h - A kernel, reduced to who does what -----------------===//
//
// The model keeps a kernel's control flow, its integer arithmetic, and the
// events that a proof may ask about. The MLIR and PTX readers both write one,
// so they share every proof. It is LLVM IR for the sake of LLVM's SSA
// construction, loop analysis and peeling, and is never compiled.
//
// Calls are inlined, every value is an integer of at most 64 bits, every loop
// has one entry, and a branch has at most two ways. A block holds at most one
// event that a proof reads, and then ends in a jump. Whatever is not arithmetic
// is a call, which `Marker` decodes. A reader that does not understand a value
// makes it `Varying`, and one that does not understand an instruction adds an
// `Unknown` event.
//
// A model with values leaves nothing out, so that a launch can be run from it.
// Each access to memory is an event, each value has a meaning, a trap ends its
// path, and what is not understood is always an `Unknown` event.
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

/// What a call in the model stands for.
struct Marker {
  enum Kind {
    /// For these four, `detail` is the dimension.
    ThreadId,
    BlockSize,
    BlockId,
    GridSize,
    LinearThreadId,
    /// Indexes the model's parameters.
    Parameter,
    /// For these four, `detail` indexes the model's names. First, the address
    /// of a variable in shared memory.
    SharedVariable,
    /// A function of its operands alone, and of what is fixed for the block.
    Pure,
    /// An ordinary read of memory that can change.
    Load,
    /// A read of global memory that nothing can have written in this launch.
    StableLoad,
    /// It can differ each time. `detail` is a Scope.
    Varying,
    /// Operands: a value, and the lane to take it from. For a butterfly with a
    /// constant mask, `detail` is that mask.
    Shuffle,
    /// Operands: a value, and a mask of lanes. `detail` is a Reduction.
    Reduce,
    /// Indexes the model's events. Its value is the event's first result.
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

/// The values that an instruction of the model computes its own from.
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

/// An event at one place. Peeling a loop gives an event several places.
struct EventSite {
  const Event *event = nullptr;
  const llvm::CallInst *call = nullptr;

  explicit operator bool() const { return event; }
  const Event *operator->() const { return event; }
  /// Null if the input is.
  const llvm::Value *operator[](Input input) const;
};

/// A variable of the module, in global or constant memory.
struct StaticArray {
  std::string name;
  uint64_t bytes = 0;
  /// The bytes after these are 0.
  std::string contents = {};
  /// Some of it is constant memory with no initializer, which the host fills.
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
  /// With values: the instruction of the source whose 32-bit result this is, if
  /// that can lose high bits. Only the event's place has a meaning.
  const Event *narrowSourceOf(const llvm::Instruction &instruction) const;
  /// Whether any instruction reads the y or z of the thread id or block size.
  bool readsBlockShape() const;

  /// Peels the first iterations off loops that hold register changes or named
  /// barriers, so that their counters become constants. False if there is none.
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
  /// These two are for a model with values. See `addressOfArray`.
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
