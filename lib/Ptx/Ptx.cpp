//===- Ptx.cpp - Questions about a PTX module -----------------------------===//

#include "Ptx/Ptx.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringExtras.h"

using namespace kopt;
using namespace llvm;

std::optional<uint64_t> kopt::parsePtxInteger(StringRef text) {
  bool negative = text.consume_front("-");
  text.consume_back("U");
  uint64_t value = 0;
  if (text.getAsInteger(0, value))
    return std::nullopt;
  return negative ? -value : value;
}

bool kopt::isSystemCall(StringRef name) {
  return name == "vprintf" || name == "__assertfail";
}

bool PtxInstruction::has(StringRef modifier) const {
  return is_contained(split(opcode, '.'), modifier);
}

SmallVector<StringRef> PtxInstruction::operands() const {
  SmallVector<StringRef> parts;
  int depth = 0;
  size_t begin = 0;
  for (auto [index, c] : enumerate(operandText)) {
    depth += StringRef("([{").contains(c) - StringRef(")]}").contains(c);
    if (c == ',' && depth == 0)
      parts.push_back(
          operandText.slice(std::exchange(begin, index + 1), index).trim());
  }
  if (!operandText.empty())
    parts.push_back(operandText.substr(begin).trim());
  return parts;
}

StringRef PtxInstruction::callee() const {
  if (mnemonic() == "call")
    for (StringRef operand : operands())
      if (!operand.starts_with("("))
        return operand;
  return "";
}

std::optional<RegisterChange> PtxInstruction::asRegisterChange() const {
  if (!opcode.starts_with("setmaxnreg."))
    return std::nullopt;
  uint64_t count =
      std::min<uint64_t>(parsePtxInteger(operandText).value_or(0), UINT16_MAX);
  return RegisterChange{has("inc") ? RegisterChange::Inc : RegisterChange::Dec,
                        unsigned(count)};
}

bool PtxInstruction::fallsThrough() const {
  return !predicate.empty() ||
         !is_contained({"bra", "brx", "ret", "exit", "trap"}, mnemonic());
}

const PtxFunction *PtxModule::findFunction(StringRef name) const {
  auto found = functionIndices.find(name);
  return found == functionIndices.end() ? nullptr : &functions[found->second];
}

std::vector<const PtxFunction *>
PtxModule::callTreeOf(const PtxFunction &kernel) const {
  SetVector<const PtxFunction *, std::vector<const PtxFunction *>> tree;
  tree.insert(&kernel);
  for (size_t i = 0; i < tree.size(); ++i)
    for (const PtxInstruction &instruction : tree[i]->body)
      if (const PtxFunction *callee = findFunction(instruction.callee()))
        tree.insert(callee);
  return tree.takeVector();
}

std::vector<const PtxInstruction *>
PtxModule::registerChangesOf(const PtxFunction &kernel) const {
  std::vector<const PtxInstruction *> changes;
  for (const PtxFunction *function : callTreeOf(kernel))
    for (const PtxInstruction &instruction : function->body)
      if (instruction.asRegisterChange())
        changes.push_back(&instruction);
  return changes;
}

const PtxFunction *PtxModule::functionAt(unsigned line) const {
  auto next = partition_point(
      functions, [&](auto &function) { return function.line <= line; });
  return next == functions.begin() ? nullptr : &*std::prev(next);
}

const PtxInstruction *PtxModule::instructionAt(unsigned line) const {
  const PtxFunction *function = functionAt(line);
  if (!function)
    return nullptr;
  auto next = partition_point(function->body, [&](auto &instruction) {
    return instruction.line <= line;
  });
  if (next == function->body.begin())
    return nullptr;
  const PtxInstruction &found = *std::prev(next);
  return line <= found.line + found.operandText.count('\n') + 1 ? &found
                                                                : nullptr;
}

SourceLocation PtxModule::locationOf(const PtxInstruction &instruction) const {
  auto source = sourceFiles.find(instruction.source.file);
  if (!instruction.source.line || source == sourceFiles.end())
    return {file, instruction.line, instruction.column};
  return {source->second, instruction.source.line, instruction.source.column};
}

SourceLocation PtxModule::locationOf(const PtxFunction &function) const {
  if (!function.body.empty() && function.body.front().source.line)
    return locationOf(function.body.front());
  return {file, function.line, function.column};
}
