//===- SlotUses.cpp - What a program does with each of its slots ----------===//

#include "Hangs/SlotUses.h"

using namespace kopt;
using namespace kopt::exec;
using namespace llvm;

ArrayRef<Ref> exec::inputsOf(const Op &op) {
  bool hasOne =
      op.code == Op::Copy || op.code == Op::Branch || op.code == Op::Check;
  return ArrayRef(op.inputs).take_front(hasOne ? 1 : op.inputCount);
}

static bool isFlag(const Value *value) {
  return value && value->getType()->isIntegerTy(1);
}

SlotUses::SlotUses(const Program &program, const CountedLoops &loops)
    : program(program), uses(program.slots[Ref::OfWarp].size()),
      copied(uses.size()) {
  findDefinitions();
  findLiveSlots();
  BitVector ofBarriers = findSourcesOf([](const Event &event) {
    return event.is<event::NamedBarrier>() || memoryEffectsOf(event).barrier;
  });
  BitVector ofEvents = findSourcesOf(
      [](const Event &event) { return !event.is<event::WarpExchange>(); });
  for (auto [index, use] : enumerate(uses)) {
    use.steersBarrier = ofBarriers[index];
    const auto *phi = dyn_cast_if_present<PHINode>(use.source);
    if (!phi)
      continue;
    bool isCounter = loops.strideOf(*phi).has_value();
    const Loop *loop = loops.loops.getLoopFor(phi->getParent());
    const CountedLoop *counted = loops.of(loop);
    // The stage and the parity of a ring take few values, and stay numbers. So
    // do a choice between constants, and a value that may end an uncounted
    // loop.
    bool staysNumber =
        isCounter ? ofEvents[index] && counted && counted->isFixed
                  : ofEvents[index] || !counted ||
                        all_of(phi->incoming_values(), IsaPred<ConstantInt>);
    use.isSymbolic = loop && loop->getHeader() == phi->getParent() &&
                     !staysNumber && !isFlag(phi);
    use.separatesStates = isCounter || !ofEvents[index];
  }
}

const Op *SlotUses::invariantIn(Ref ref) const {
  const Op &op = program.slots[ref.file][ref.index];
  return op.code != Op::Unknown || op.source ? &op : nullptr;
}

void SlotUses::findDefinitions() {
  for (auto [place, op] : enumerate(program.code)) {
    auto define = [&, place = place](Ref ref, const Value *source) -> Use & {
      Use &use = uses[ref.index];
      use.source = cast_if_present<Instruction>(source);
      use.writtenAt = std::min<unsigned>(use.writtenAt, place);
      return use;
    };
    if (op.code == Op::Copy) {
      define(op.result, op.source);
      copied[op.result.index].push_back(op.inputs[0]);
    } else if (op.code < Op::Jump) {
      define(op.result, op.source).definition = &op;
    }
  }
  for (auto [value, ref] : program.refs)
    if (Marker::is(value, Marker::Event) || Marker::is(value, Marker::Result))
      uses[ref.index].source = cast<Instruction>(value);
}

void SlotUses::findLiveSlots() {
  ArrayRef<Op> code = program.code;
  live.assign(code.size(), BitVector(uses.size()));
  for (bool changed = true; std::exchange(changed, false);) {
    for (size_t place = code.size(); place--;) {
      const Op &op = code[place];
      BitVector own(uses.size());
      if (op.code == Op::Branch)
        for (unsigned target : program.forks[op.detail].targets)
          own |= live[target];
      else if (op.code != Op::Exit)
        own = live[op.code == Op::Jump ? op.detail : place + 1];
      auto read = [&](Ref ref) {
        if (ref.file == Ref::OfWarp && !invariantIn(ref))
          own.set(ref.index);
      };
      if (op.code < Op::Jump)
        own.reset(op.result.index);
      for_each(inputsOf(op), read);
      if (op.code == Op::Execute || op.code == Op::Await) {
        const Site &site = program.sites[op.detail];
        for (std::optional<Ref> result : site.results)
          if (result)
            own.reset(result->index);
        for (std::optional<Ref> input : site.inputs)
          if (input && op.code == Op::Execute)
            read(*input);
      }
      changed |= own != live[place];
      live[place] = std::move(own);
    }
  }
}

BitVector
SlotUses::findSourcesOf(function_ref<bool(const Event &)> isWanted) const {
  SmallVector<Ref> pending;
  for (const Site &site : program.sites) {
    const auto *store = site.event->as<event::MemoryStore>();
    for (auto [position, input] : enumerate(site.inputs)) {
      bool isStored =
          store && any_of(store->values, [position = position](Input value) {
            return value.position == position;
          });
      if (input && !isStored && isWanted(*site.event))
        pending.push_back(*input);
    }
  }
  BitVector found(uses.size());
  while (!pending.empty()) {
    Ref ref = pending.pop_back_val();
    // A flag that only chooses between two values may stay a term.
    if (ref.file != Ref::OfWarp || found[ref.index] ||
        isFlag(uses[ref.index].source))
      continue;
    found.set(ref.index);
    append_range(pending, copied[ref.index]);
    if (const Op *op = uses[ref.index].definition)
      append_range(pending, inputsOf(*op));
  }
  return found;
}
