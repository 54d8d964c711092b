//===- Instructions.cpp - Decoding a PTX instruction ----------------------===//

#include "Ptx/Instructions.h"

#include "Ptx/Computation.h"
#include "Ptx/EffectReader.h"

#include "llvm/ADT/SmallVectorExtras.h"

#include <mutex>

using namespace kopt;
using namespace llvm;

StringRef kopt::stateSpaceOf(const PtxInstruction &instruction) {
  for (StringRef modifier : instruction.modifiers)
    if (StringRef space = modifier.split("::").first;
        is_contained({"global", "shared", "local", "const", "param"}, space))
      return space;
  return "";
}

unsigned kopt::elementBitsOf(const PtxInstruction &instruction) {
  for (StringRef modifier : reverse(instruction.modifiers)) {
    StringRef digits = modifier.ltrim("bsuf");
    unsigned count = digits.consume_back("x2") ? 2 : 1, bits = 0;
    if (digits.size() < modifier.size() && to_integer(digits, bits, 10) &&
        bits % 8 == 0 && bits <= 1024)
      return bits * count;
  }
  return 0;
}

/// Whether the modifier fits a pattern in which `#` matches any number.
static bool fitsPattern(StringRef modifier, StringRef pattern) {
  for (char wanted : pattern) {
    size_t length = wanted == '#' ? modifier.take_while(isDigit).size()
                                  : modifier.starts_with(wanted);
    if (!length)
      return false;
    modifier = modifier.drop_front(length);
  }
  return modifier.empty();
}

namespace {

struct Row {
  StringLiteral opcode, modifiers;
  InstructionRole role;
  PtxResults (*compute)(Computation &) = nullptr;
  EventKind (*read)(EffectReader &) = nullptr;
  bool needsValues = false;
};

constexpr Row kRows[] = {
#define INTEGER(opcode, modifiers, function)                                   \
  {opcode, modifiers, InstructionRole::Integer, compute##function},
#define WARP(opcode, modifiers, function)                                      \
  {opcode, modifiers, InstructionRole::Warp, compute##function},
#define EFFECT(opcode, modifiers, function)                                    \
  {opcode, modifiers, InstructionRole::Effect, nullptr, read##function},
#define VALUES(opcode, modifiers, function)                                    \
  {opcode, modifiers, InstructionRole::Effect, nullptr, read##function, true},
#define OTHER(opcode, modifiers, role)                                         \
  {opcode, modifiers, InstructionRole::role},
#include "Ptx/Instructions.def"
};

constexpr std::pair<StringLiteral, StringLiteral> kModifierSets[] = {
#define MODIFIERS(name, modifiers) {name, modifiers},
#include "Ptx/Instructions.def"
};

/// A row, with its sets of modifiers expanded.
class Form {
public:
  explicit Form(const Row &row) : row(row) {
    SplitString(row.opcode.split('.').second, required, ".");
    legal.insert_range(required);
    allow(row.modifiers, "");
  }

  bool hasOpcodeOf(const PtxInstruction &instruction) const {
    return all_of(required,
                  [&](StringRef word) { return instruction.has(word); });
  }

  /// The modifiers of the instruction that the row does not allow.
  SmallVector<StringRef>
  unknownModifiersIn(const PtxInstruction &instruction) const {
    return filter_to_vector(instruction.modifiers, [&](StringRef modifier) {
      return !legal.contains(modifier) &&
             none_of(patterns, [&](StringRef pattern) {
               return fitsPattern(modifier, pattern);
             });
    });
  }

  const Row &row;

private:
  /// The set `L2` has the modifier `L2`, so a set does not expand within
  /// itself.
  void allow(StringRef modifiers, StringRef within) {
    for (StringRef word : split(modifiers, ' ')) {
      const auto *set = find_if(
          kModifierSets, [&](const auto &next) { return next.first == word; });
      if (set != std::end(kModifierSets) && word != within)
        allow(set->second, word);
      else if (word.contains('#'))
        patterns.push_back(word);
      else
        legal.insert(word);
    }
  }

  SmallVector<StringRef, 2> required, patterns;
  DenseSet<StringRef> legal;
};

/// The rows of one mnemonic. A run of kopt sees few mnemonics, so each is
/// expanded on first use.
struct Mnemonic {
  SmallVector<const Row *, 2> rows;
  std::once_flag isPrepared;
  std::vector<Form> forms;
};

} // namespace

static ArrayRef<Form> formsOf(StringRef name) {
  static StringMap<Mnemonic> mnemonics = [] {
    StringMap<Mnemonic> all;
    for (const Row &row : kRows)
      all[row.opcode.split('.').first].rows.push_back(&row);
    return all;
  }();
  auto found = mnemonics.find(name);
  if (found == mnemonics.end())
    return {};
  Mnemonic &mnemonic = found->second;
  std::call_once(mnemonic.isPrepared, [&] {
    for (const Row *row : mnemonic.rows)
      mnemonic.forms.emplace_back(*row);
  });
  return mnemonic.forms;
}

static DecodedInstruction unknown(const Twine &what) {
  return {InstructionRole::Effect, "", nullptr, {event::Unknown{what.str()}}};
}

static DecodedInstruction
decodeAs(const Row &row, const PtxInstruction &instruction, bool withValues) {
  using Role = InstructionRole;
  DecodedInstruction decoded{row.role, row.opcode, row.compute};
  if (row.read) {
    EffectReader reader(instruction, decoded, withValues);
    decoded.event.kind = row.read(reader);
    if (reader.isMalformed)
      return unknown("the operands of '" + instruction.opcode() + "'");
    if (withValues &&
        (reader.lacksValues ||
         decoded.event
             .is<event::GlobalWrite, event::GlobalAcquire, event::Wait>()))
      return unknown("what '" + instruction.opcode() + "' computes");
  } else if (row.role == Role::Stack && instruction.operands.empty()) {
    return unknown("the operands of '" + instruction.opcode() + "'");
  } else if (!instruction.operands.empty() &&
             is_contained({Role::Integer, Role::Warp, Role::Pure, Role::Varies,
                           Role::Load},
                          row.role)) {
    decoded.result = &instruction.operands.front();
  }
  return decoded;
}

DecodedInstruction kopt::decodeAccess(const PtxInstruction &load) {
  return decodeAs({"ld", "", InstructionRole::Effect, nullptr, readMemoryLoad},
                  load, /*withValues=*/true);
}

DecodedInstruction kopt::decode(const PtxInstruction &instruction,
                                bool withValues) {
  const Row *nearest = nullptr;
  SmallVector<StringRef> fewest;
  for (const Form &form : formsOf(instruction.mnemonic)) {
    if (!form.hasOpcodeOf(instruction) || (form.row.needsValues && !withValues))
      continue;
    SmallVector<StringRef> unknownModifiers =
        form.unknownModifiersIn(instruction);
    if (unknownModifiers.empty())
      return decodeAs(form.row, instruction, withValues);
    if (!nearest || unknownModifiers.size() < fewest.size()) {
      nearest = &form.row;
      fewest = unknownModifiers;
    }
  }
  if (!nearest)
    return unknown("'" + instruction.opcode() + "'");
  if (is_contained({InstructionRole::Integer, InstructionRole::Pure},
                   nearest->role))
    return decodeAs({nearest->opcode, "", InstructionRole::Varies}, instruction,
                    withValues);
  return unknown("the modifier '." + fewest.front() + "' of '" +
                 nearest->opcode + "'");
}

std::optional<Event> kopt::effectOf(const PtxInstruction &instruction) {
  DecodedInstruction decoded = decode(instruction);
  if (decoded.role != InstructionRole::Effect)
    return std::nullopt;
  return std::move(decoded.event);
}
