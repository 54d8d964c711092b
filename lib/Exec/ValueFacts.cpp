//===- ValueFacts.cpp - What can be said of a value before any run --------===//

#include "Exec/ValueFacts.h"

#include "llvm/IR/PatternMatch.h"

using namespace kopt;
using namespace kopt::exec;
using namespace llvm;

static bool isWide(const Value *value) {
  return value->getType()->isIntegerTy(64);
}

/// Whether an address, and not only an index, can pass through the instruction.
static bool carriesAddress(const Instruction &instruction) {
  return !is_contained<unsigned>(
             {Instruction::Mul, Instruction::Shl, Instruction::ICmp},
             instruction.getOpcode()) &&
         !Marker::is(&instruction, Marker::Event) &&
         !Marker::is(&instruction, Marker::Load) &&
         !Marker::is(&instruction, Marker::StableLoad);
}

ValueFacts::ValueFacts(const KernelModel &model, const Paths &paths)
    : model(model), paths(paths) {
  Values data;
  facts.reserve(model.function().getInstructionCount());
  for (const PathBlock &block : drop_end(paths.blocks)) {
    for (const Instruction &instruction : *block.code) {
      findInvariant(instruction);
      std::optional<Marker> marker = Marker::of(&instruction);
      if (!marker)
        continue;
      const Meaning *meaning = meaningOf(&instruction);
      if (marker->kind == Marker::Varying ||
          (meaning &&
           (meaning->kind == Meaning::Opaque || meaning->readsFloats)))
        data.push_back(&instruction);
    }
  }
  spreadToUsers(std::move(data), &Facts::isData, [&](const Instruction &user) {
    return of(origin(&user)).isData || origin(&user) == &user;
  });
  findButterflies();
  // The remaining facts are needed only by runs without values.
  if (model.hasValues)
    return;
  findLaneValues();
  findSharedAddresses();
  findUses();
}

/// Whether all lanes get one result, even from operands that differ.
static bool joinsLanes(const Instruction &instruction) {
  using namespace PatternMatch;
  const APInt *amount = nullptr;
  return Marker::is(&instruction, Marker::Reduce) ||
         (Marker::is(&instruction, Marker::Shuffle) &&
          !isa<Instruction>(inputsOf(instruction)[1])) ||
         (match(&instruction, m_Shr(m_Value(), m_APInt(amount))) &&
          amount->uge(Log2_32(kWarpSize)) &&
          Marker::is(instruction.getOperand(0), Marker::ThreadId));
}

void ValueFacts::findLaneValues() {
  Values sources;
  for (const PathBlock &block : drop_end(paths.blocks))
    for (const Instruction &instruction : *block.code)
      if (std::optional<Marker> marker = Marker::of(&instruction);
          marker && !instruction.use_empty() &&
          is_contained({Marker::ThreadId, Marker::LinearThreadId,
                        Marker::Varying, Marker::Event},
                       marker->kind))
        sources.push_back(&instruction);
  spreadToUsers(std::move(sources), &Facts::variesByLane,
                [](const Instruction &user) { return !joinsLanes(user); });
}

void ValueFacts::findButterflies() {
  SmallVector<std::pair<const Value *, uint8_t>> pending;
  for (const PathBlock &block : drop_end(paths.blocks))
    for (const Instruction &instruction : *block.code)
      if (Marker::is(&instruction, Marker::Shuffle))
        pending.emplace_back(&instruction, Marker::of(&instruction)->detail);
  while (!pending.empty()) {
    auto [value, bits] = pending.pop_back_val();
    uint8_t &own = facts[value].butterflyBits;
    if (!(bits & ~own))
      continue;
    own |= bits;
    for (const User *user : value->users())
      if (!Marker::is(user, Marker::Event))
        pending.emplace_back(user, own);
  }
}

void ValueFacts::findSharedAddresses() {
  Values generic, mapped, hiding, loaded, stored;
  for (const PathBlock &block : drop_end(paths.blocks)) {
    for (const Instruction &instruction : *block.code) {
      std::optional<Marker> marker = Marker::of(&instruction);
      if (!marker)
        continue;
      const Meaning *meaning = meaningOf(&instruction);
      Meaning::Kind kind = meaning ? meaning->kind : Meaning::Opaque;
      if (kind == Meaning::SharedToGeneric || kind == Meaning::MapToBlock)
        (kind == Meaning::MapToBlock ? mapped : generic)
            .push_back(&instruction);
      if (isWide(&instruction) && kind == Meaning::Load)
        loaded.push_back(&instruction);
      if (isWide(&instruction) &&
          is_contained({Marker::Varying, Marker::Event, Marker::Result},
                       marker->kind))
        hiding.push_back(&instruction);
      if (EventSite site = model.siteOf(&instruction);
          site && site->is<event::GlobalWrite, event::MemoryStore>() &&
          memoryEffectsOf(*site.event).writtenInGlobal)
        append_range(stored, inputsOf(instruction).drop_front());
    }
  }
  spreadToUsers(std::move(mapped), &Facts::isMapped, carriesAddress);
  if (generic.empty())
    return;
  spreadToUsers(std::move(generic), &Facts::isSharedAddress, carriesAddress);
  // An address may come back from memory.
  leaksSharedAddress = any_of(stored, [&](const Value *value) {
    return isWide(value) && of(value).isSharedAddress;
  });
  if (leaksSharedAddress)
    append_range(hiding, loaded);
  spreadToUsers(std::move(hiding), &Facts::mayHideSharedAddress,
                [](const Instruction &user) {
                  return isWide(&user) && carriesAddress(user);
                });
}

Facts ValueFacts::of(const Value *value) const {
  return isa<Constant>(value) ? Facts{/*isInvariant=*/true}
                              : facts.lookup(value);
}

const Meaning *ValueFacts::meaningOf(const Value *value) const {
  std::optional<Marker> marker = Marker::of(value);
  return marker && is_contained({Marker::SharedVariable, Marker::Pure,
                                 Marker::Load, Marker::StableLoad},
                                marker->kind)
             ? &model.meanings[marker->detail]
             : nullptr;
}

const Value *ValueFacts::origin(const Value *value) const {
  return origins.lookup_or(value, value);
}

bool ValueFacts::reachesShared(EventSite access, SharedPointer pointer) const {
  if (!pointer || pointer.window == Window::Global)
    return false;
  if (model.hasValues)
    return true;
  Facts address = of(access[pointer.address]);
  return pointer.window != Window::Generic || address.isSharedAddress ||
         address.mayHideSharedAddress;
}

/// Whether the value cannot be an invariant in a run with values. Such a run
/// keeps invariants from one block to the next, and lanes in an exchange write
/// into each other's operands.
static bool mustBeRecomputed(const Instruction &instruction,
                             const KernelModel &model, const Meaning *meaning) {
  return Marker::is(&instruction, Marker::BlockId) ||
         Marker::is(&instruction, Marker::Shuffle) ||
         Marker::is(&instruction, Marker::Reduce) ||
         (meaning && meaning->kind == Meaning::ClusterId) ||
         any_of(instruction.users(), [&](const User *user) {
           EventSite site = model.siteOf(user);
           return site && site->is<event::WarpExchange>() &&
                  site[site->as<event::WarpExchange>()->value] == &instruction;
         });
}

void ValueFacts::findInvariant(const Instruction &instruction) {
  // Invariants are computed recursively, so limit their depth.
  constexpr unsigned kDeepest = 100;
  auto adopt = [&](const Value *source) {
    origins[&instruction] = origin(source);
    facts[&instruction] = of(source);
  };
  if (const auto *phi = dyn_cast<PHINode>(&instruction)) {
    auto values = paths.incoming(*phi);
    if (all_of(values, [&](auto next) {
          return origin(next.first) == origin(values[0].first);
        }))
      adopt(values[0].first);
    return;
  }
  std::optional<Marker> marker = Marker::of(&instruction);
  if (instruction.isTerminator() || (marker && marker->kind == Marker::Event))
    return;
  const Meaning *meaning = meaningOf(&instruction);
  ArrayRef<Use> inputs = inputsOf(instruction);
  if (meaning && meaning->kind == Meaning::Same) {
    if (inputs[0]->getType() == instruction.getType())
      return adopt(inputs[0]);
    inputs = inputs.take_front();
  }
  if (model.hasValues && mustBeRecomputed(instruction, model, meaning))
    return;
  Facts own{/*isInvariant=*/true};
  if (marker) {
    own.byThread = is_contained({Marker::ThreadId, Marker::LinearThreadId,
                                 Marker::Shuffle, Marker::Reduce},
                                marker->kind);
    own.byLaunch = !own.byThread;
    // A reduction depends on which lanes have exited, but an election hardly
    // does.
    own.isInvariant = marker->kind != Marker::Reduce ||
                      Reduction(marker->detail) == Reduction::First;
  }
  for (const Value *input : inputs) {
    Facts theirs = of(input);
    own.isInvariant &= theirs.isInvariant && theirs.depth < kDeepest;
    own.byThread |= theirs.byThread;
    own.byLaunch |= theirs.byLaunch;
    own.depth = std::max<unsigned>(own.depth, theirs.depth + 1);
  }
  if (own.isInvariant)
    facts[&instruction] = own;
}

void ValueFacts::spreadToUsers(Values values, bool Facts::*fact, Step passes) {
  while (!values.empty()) {
    const Value *value = values.back();
    values.pop_back();
    if (std::exchange(facts[value].*fact, true))
      continue;
    for (const User *user : value->users())
      if (!Marker::is(user, Marker::Event) && passes(*cast<Instruction>(user)))
        values.push_back(user);
  }
}

void ValueFacts::spreadToInputs(Values values, bool Facts::*fact, Step passes) {
  while (!values.empty()) {
    const auto *instruction = dyn_cast_or_null<Instruction>(values.back());
    values.pop_back();
    if (instruction && !std::exchange(facts[instruction].*fact, true) &&
        passes(*instruction))
      append_range(values, inputsOf(*instruction));
  }
}

void ValueFacts::findUses() {
  Values floats, pointers, numbers;
  for (const PathBlock &block : drop_end(paths.blocks)) {
    for (const Instruction &instruction : *block.code) {
      const Meaning *meaning = meaningOf(&instruction);
      const auto *comparison = dyn_cast<ICmpInst>(&instruction);
      if (EventSite site = model.siteOf(&instruction)) {
        EventEffects effects = memoryEffectsOf(*site.event);
        const auto *copy = site->as<event::BulkCopy>();
        pointers.push_back(site[copy ? copy->global : effects.writtenInGlobal]);
        if (effects.read.window == Window::Generic)
          pointers.push_back(site[effects.read.address]);
      } else if (meaning && meaning->readsFloats) {
        append_range(floats, inputsOf(instruction).take_front(2));
      } else if (meaning &&
                 (meaning->kind == Meaning::Load ||
                  (meaning->kind == Meaning::Same && isWide(&instruction) &&
                   StringRef(model.names[Marker::of(&instruction)->detail])
                       .starts_with("cvta")))) {
        pointers.push_back(inputsOf(instruction).front());
      } else if ((comparison && comparison->isRelational()) ||
                 instruction.isShift() || instruction.isIntDivRem() ||
                 instruction.getOpcode() == Instruction::Mul) {
        append_range(numbers, inputsOf(instruction));
      }
    }
  }
  auto copies = [&](const Instruction &instruction) {
    const Meaning *meaning = meaningOf(&instruction);
    return isa<PHINode, SelectInst>(instruction) ||
           (meaning && meaning->kind == Meaning::Same);
  };
  spreadToInputs(std::move(floats), &Facts::asFloat, copies);
  spreadToInputs(std::move(numbers), &Facts::asNumber, copies);
  spreadToInputs(
      std::move(pointers), &Facts::asPointer, [&](const Instruction &next) {
        return isWide(&next) &&
               (copies(next) || next.getOpcode() == Instruction::Add);
      });
}
