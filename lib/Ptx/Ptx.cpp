//===- Ptx.cpp - Questions about a PTX module -----------------------------===//

#include "Ptx/Ptx.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringExtras.h"

using namespace kopt;
using namespace llvm;

bool kopt::isSystemCall(StringRef name) {
  return llvm::is_contained({"vprintf", "__assertfail", "malloc", "free"},
                            name);
}

size_t PtxInstruction::widestVector() const {
  size_t widest = 0;
  for (const PtxOperand &operand : operands)
    if (operand.kind == PtxOperand::List && callee().empty())
      widest = std::max(widest, operand.parts.size());
  return widest;
}

void PtxOperand::walk(function_ref<void(const PtxOperand &)> visit) const {
  visit(*this);
  for (const PtxOperand &part : parts)
    part.walk(visit);
}

bool PtxInstruction::is(StringRef opcode) const {
  auto [word, rest] = opcode.split('.');
  if (word != mnemonic)
    return false;
  for (size_t index = 0; !rest.empty(); ++index) {
    std::tie(word, rest) = rest.split('.');
    if (index == modifiers.size() || modifiers[index] != word)
      return false;
  }
  return true;
}

std::string PtxInstruction::opcode() const {
  return (mnemonic + (modifiers.empty() ? "" : ".") + join(modifiers, "."))
      .str();
}

size_t PtxInstruction::calleePosition() const {
  return !operands.empty() && operands.front().kind == PtxOperand::List;
}

StringRef PtxInstruction::callee() const {
  return mnemonic == "call" && calleePosition() < operands.size()
             ? operands[calleePosition()].text
             : "";
}

std::optional<RegisterChange> PtxInstruction::asRegisterChange() const {
  if (mnemonic != "setmaxnreg" || operands.size() != 1 ||
      operands.front().kind != PtxOperand::Integer)
    return std::nullopt;
  return RegisterChange{
      has("inc") ? RegisterChange::Inc : RegisterChange::Dec,
      unsigned(std::min<uint64_t>(operands.front().value, UINT16_MAX))};
}

bool PtxInstruction::fallsThrough() const {
  return guard ||
         !is_contained({"bra", "brx", "ret", "exit", "trap"}, mnemonic);
}

std::vector<unsigned> PtxFunction::reachableFrom(
    unsigned start, function_ref<bool(const PtxInstruction &)> stops) const {
  SetVector<unsigned, std::vector<unsigned>> reached;
  auto reach = [&](unsigned index) {
    if (index < body.size() && !(stops && stops(body[index])))
      reached.insert(index);
  };
  reach(start);
  for (size_t i = 0; i < reached.size(); ++i) {
    unsigned index = reached[i];
    if (body[index].fallsThrough())
      reach(index + 1);
    for_each(body[index].targets, reach);
  }
  return reached.takeVector();
}

const PtxFunction *PtxModule::findFunction(StringRef name) const {
  auto alias = aliases.find(name);
  auto found =
      functionIndices.find(alias == aliases.end() ? name : alias->second);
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
  return line <= found.lastLine ? &found : nullptr;
}

SourceLocation PtxModule::locationOf(const PtxInstruction &instruction) const {
  auto source = sourceFiles.find(instruction.source.file);
  if (!instruction.source.line || source == sourceFiles.end())
    return {file, instruction.line, instruction.column};
  return {source->second, instruction.source.line, instruction.source.column};
}

std::vector<SourceLocation> PtxModule::framesAt(size_t offset) const {
  const PtxFunction &function =
      *std::prev(partition_point(functions, [&](const PtxFunction &next) {
        return next.bodyOffset <= offset;
      }));
  const PtxInstruction &instruction =
      *partition_point(function.body, [&](const PtxInstruction &next) {
        return next.begin < offset;
      });
  std::vector<SourceLocation> locations;
  for (unsigned frame = instruction.frame; frame;
       frame = frames[frame].caller) {
    auto [fileIndex, line, column] = frames[frame].point;
    if (auto path = sourceFiles.find(fileIndex);
        line && path != sourceFiles.end())
      locations.push_back({path->second, line, column});
  }
  if (locations.empty())
    locations.push_back(locationOf(instruction));
  return locations;
}

SourceLocation PtxModule::locationOf(const PtxFunction &function) const {
  if (!function.body.empty() && function.body.front().source.line)
    return locationOf(function.body.front());
  return {file, function.line, function.column};
}
