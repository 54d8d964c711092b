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

enum class Trait : uint8_t {
#define TRAIT(trait, name) trait,
#include "Model/Events.def"
};

/// The asynchronous ops that a thread commits in groups and waits for in order.
enum class AsyncQueue { Copy, Bulk, Wgmma, Tcgen05 };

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
  unsigned effect = 0;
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
  bool isAlloc() const {
    return kind == RegisterChange &&
           change.direction == kopt::RegisterChange::Inc;
  }
};

} // namespace kopt

#endif // KOPT_LIB_MODEL_EVENT_H
