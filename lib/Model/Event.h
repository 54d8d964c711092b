//===- Event.h - An event of any kind, and its source location ------------===//

#ifndef KOPT_LIB_MODEL_EVENT_H
#define KOPT_LIB_MODEL_EVENT_H

#include "Model/Events.h"

#include <variant>

namespace kopt {

using EventKind = std::variant<
#define EVENT(type, name) event::type,
#include "Model/Events.def"
    event::Unknown>;

struct Event {
  EventKind kind;
  SourceLocation location = {};
  /// For PTX, the offset of its instruction in the text.
  size_t origin = 0;
  /// If the event is in an inlined callee, an index into `KernelModel::calls`.
  std::optional<unsigned> call = {};
  /// For PTX, the opcode without its modifiers, such as `tcgen05.ld`.
  llvm::StringRef opcode = {};

  template <typename... Kinds>
  bool is() const {
    // libstdc++ 12 makes `holds_alternative` search the types at run time.
    return (as<Kinds>() || ...);
  }
  /// Null if the event is of another kind.
  template <typename Kind>
  const Kind *as() const {
    return std::get_if<Kind>(&kind);
  }

  /// Whether the event ends its basic block. False for the events that only the
  /// executor reads.
  bool endsBlock() const;
  /// Null unless the event is a `MemoryLoad`, `MemoryStore` or `MemoryAtomic`.
  const event::Access *asAccess() const;
  /// For a setmaxnreg.
  const RegisterChange &change() const {
    return std::get<event::SetRegisters>(kind).change;
  }
  bool isAlloc() const {
    return is<event::SetRegisters>() && as<event::SetRegisters>()->isAlloc();
  }
  bool waitsAtNamedBarrier() const {
    return is<event::NamedBarrier>() && as<event::NamedBarrier>()->waits;
  }
  /// Whether the event allocates tensor memory, frees it, or gives up the right
  /// to allocate it.
  bool managesTmem() const {
    return is<event::TmemAlloc, event::TmemDealloc, event::TmemRelinquish>();
  }
};

/// What an event does to memory, for code that does not depend on its kind.
struct EventEffects {
  /// Addresses in shared memory. An event may also read through a matrix
  /// descriptor.
  SharedPointer written = {}, read = {}, barrier = {};
  bool readsDescriptor = false;
  /// How many bytes each thread accesses at those addresses: a constant, or
  /// else an input.
  unsigned constantBytes = 0;
  Input bytes = {};
  /// A global address that the event may write, other than through a tensor
  /// map.
  Input writtenInGlobal = {};
  /// Whether the access continues after the instruction, and in which queue.
  bool isAsync = false;
  std::optional<AsyncQueue> queue = {};
  bool viaAsyncProxy = false, usesTensorMap = false, isMulticast = false;

  bool isGeneric() const {
    return written.window == Window::Generic || read.window == Window::Generic;
  }
};

EventEffects memoryEffectsOf(const Event &event);

} // namespace kopt

#endif // KOPT_LIB_MODEL_EVENT_H
