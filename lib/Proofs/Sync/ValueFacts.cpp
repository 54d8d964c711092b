//===- ValueFacts.cpp - What can be said of a value before any run --------===//

#include "Proofs/Sync/ValueFacts.h"

using namespace kopt;
using namespace kopt::interpreter;
using namespace llvm;

static bool isWide(const Value *value) {
  return value->getType()->isIntegerTy(64);
}

/// Whether an address can pass through it, and not only an index.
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
  Values data, sharedAddresses, hiding;
  facts.reserve(model.function().getInstructionCount());
  for (const PathBlock &block : drop_end(paths.blocks)) {
    for (const Instruction &instruction : *block.code) {
      findInvariant(instruction);
      std::optional<Marker> marker = Marker::of(&instruction);
      if (!marker)
        continue;
      const Meaning *meaning = meaningOf(&instruction);
      bool isVarying = marker->kind == Marker::Varying;
      if (isVarying || (meaning && (meaning->kind == Meaning::Opaque ||
                                    meaning->readsFloats)))
        data.push_back(&instruction);
      if (meaning && meaning->kind == Meaning::SharedToGeneric)
        sharedAddresses.push_back(&instruction);
      if ((isVarying || marker->kind == Marker::Event) && isWide(&instruction))
        hiding.push_back(&instruction);
    }
  }
  spreadToUsers(std::move(data), &Facts::isData, [&](const Instruction &user) {
    return of(origin(&user)).isData || origin(&user) == &user;
  });
  // An address may come back from local or shared memory.
  if (!sharedAddresses.empty())
    spreadToUsers(std::move(hiding), &Facts::mayHideSharedAddress,
                  [](const Instruction &user) {
                    return isWide(&user) && carriesAddress(user);
                  });
  spreadToUsers(std::move(sharedAddresses), &Facts::isSharedAddress,
                carriesAddress);
  findUses();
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

bool ValueFacts::reachesShared(EventSite access) const {
  Facts address = of(access.operand(addressOperandOf(*access.event)));
  return !access->has(Trait::Generic) || address.isSharedAddress ||
         address.mayHideSharedAddress;
}

void ValueFacts::findInvariant(const Instruction &instruction) {
  // Invariants are computed by recursion.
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
  Facts own{/*isInvariant=*/true};
  if (marker) {
    own.byThread = is_contained({Marker::ThreadId, Marker::LinearThreadId,
                                 Marker::Shuffle, Marker::Reduce},
                                marker->kind);
    own.byLaunch = !own.byThread;
    // Which lanes have exited bears on any other, and hardly on an election.
    own.isInvariant = marker->kind != Marker::Reduce ||
                      Reduction(marker->detail) == Reduction::UMin;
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
        pointers.push_back(site.operand(Operand::Global));
        pointers.push_back(site.operand(Operand::Map));
        if (isAccess(*site.event) && site->has(Trait::Generic))
          pointers.push_back(site.operand(addressOperandOf(*site.event)));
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
