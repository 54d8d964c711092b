//===- Event.h - What a thread can do that a proof may ask about ----------===//

#ifndef KOPT_LIB_MODEL_EVENT_H
#define KOPT_LIB_MODEL_EVENT_H

#include "kopt/Report/Report.h"

#include "llvm/ADT/Bitset.h"
#include "llvm/ADT/SmallVector.h"

namespace kopt {

enum class Operand : uint8_t {
#define OPERAND(operand, name) operand,
#include "Model/Events.def"
};

inline constexpr size_t kOperandCount =
    std::initializer_list<Operand>{
#define OPERAND(operand, name) Operand::operand,
#include "Model/Events.def"
    }
        .size();

enum class Trait : uint8_t {
#define TRAIT(trait, name) trait,
#include "Model/Events.def"
};

/// The asynchronous ops that a thread commits in groups and waits for in order.
enum class AsyncQueue { Copy, Bulk, Wgmma, Tcgen05 };

enum class AtomicOp {
  Other,
  Add,
  Increment,
  Decrement,
  Exchange,
  And,
  Or,
  Xor
};

/// The parts of a tensor map that set the size of a copy.
enum class MapField { Other, Rank, ElementType, Box, ElementStride };

/// What an instruction states of the matrices behind its descriptors.
struct MatrixShape {
  /// Of the last matrix. 0 if a `Shape` operand gives it, and the transposes.
  unsigned rows = 0;
  /// The bytes of a row of the last matrix. Those of an MMA's first are 32.
  unsigned depthBytes = 0;
  unsigned elementBytes = 0;
  std::array<bool, 2> transposes = {};
};

struct Event {
  enum Kind {
#define EVENT(kind, name) kind,
#include "Model/Events.def"
  };
  Kind kind = Unknown;
  SourceLocation location;
  kopt::RegisterChange change = {};
  std::optional<AsyncQueue> queue = {};
  /// For PTX, the offset of its instruction in the text.
  size_t origin = 0;
  /// Indexes the model's calls, if it stands in a callee.
  std::optional<unsigned> call = {};
  unsigned effect = 0;
  AtomicOp atomic = AtomicOp::Other;
  MapField mapField = MapField::Other;
  MatrixShape matrices = {};
  std::string text = {};
  /// Which operands its call in the model has, in order.
  llvm::SmallVector<Operand, 4> operands = {};
  llvm::Bitset<32> traits = {};

  bool has(Trait trait) const { return traits[unsigned(trait)]; }
  void set(Trait trait, bool holds = true) {
    if (holds)
      traits.set(unsigned(trait));
  }
  bool isNamedBarrier() const {
    return kind == BarrierSync || kind == BarrierArrive;
  }
  /// Whether it allocates tensor memory, frees it, or gives up the permit.
  bool managesTmem() const {
    return kind == TmemAlloc || kind == TmemDealloc || kind == TmemRelinquish;
  }
  /// A tcgen05.ld or a tcgen05.st, or the wait for one.
  bool movesTmemRegisters() const {
    return kind == TmemLoad || (kind == TmemStore && !queue) ||
           kind == TmemLoadWait || kind == TmemStoreWait;
  }
  bool isAlloc() const {
    return kind == RegisterChange &&
           change.direction == kopt::RegisterChange::Inc;
  }
};

} // namespace kopt

#endif // KOPT_LIB_MODEL_EVENT_H
