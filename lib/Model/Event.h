//===- Event.h - An event of any kind, and its place in the source --------===//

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
  /// Indexes the model's calls, if it stands in a callee.
  std::optional<unsigned> call = {};
  /// For PTX, the opcode without its modifiers, such as `tcgen05.ld`.
  llvm::StringRef opcode = {};

  template <typename... Kinds>
  bool is() const {
    // libstdc++ 12 makes `holds_alternative` search the types at run time.
    return (as<Kinds>() || ...);
  }
  /// Null if it is of another kind.
  template <typename Kind>
  const Kind *as() const {
    return std::get_if<Kind>(&kind);
  }

  /// False for those that concern only the executor.
  bool endsBlock() const;
  /// Null unless it is a load, a store or an atomic that may be shared.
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
  /// Whether it allocates tensor memory, frees it, or gives up the permit.
  bool managesTmem() const {
    return is<event::TmemAlloc, event::TmemDealloc, event::TmemRelinquish>();
  }
};

/// What an event does to memory, for those who need not know its kind.
struct EventEffects {
  /// In shared memory. A read may also be through a descriptor.
  SharedPointer written = {}, read = {}, barrier = {};
  bool readsDescriptor = false;
  /// How many bytes each thread touches there: a constant, or else an input.
  unsigned constantBytes = 0;
  Input bytes = {};
  /// An address in global memory that it may write, other than through a map.
  Input writtenInGlobal = {};
  /// Whether the access goes on after the instruction, and in which queue.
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
