//===- ParameterWrites.cpp - Which of its arrays a kernel writes ----------===//

#include "Ptx/ParameterWrites.h"

#include "Ptx/Instructions.h"

using namespace kopt;
using namespace llvm;

static bool isLoad(const PtxInstruction &instruction) {
  return instruction.is("ld") || instruction.is("ldu");
}

static bool isAddress(const PtxOperand &operand) {
  return operand.kind == PtxOperand::Address;
}

/// Whether the instruction stores nothing through its first address operand.
static bool onlyReads(const PtxInstruction &instruction) {
  static constexpr StringLiteral kReaders[] = {
      "ld",           "ldu",           "ldmatrix",
      "wmma.load",    "tex",           "tld4",
      "txq",          "suld",          "suq",
      "prefetch",     "prefetchu",     "cp.async.bulk.prefetch",
      "createpolicy", "applypriority", "multimem.ld_reduce",
      "fence"};
  return any_of(kReaders, [&](StringRef name) { return instruction.is(name); });
}

/// The operands through which a pointer can reach the result.
static ArrayRef<PtxOperand>
pointerOperandsOf(const PtxInstruction &instruction) {
  ArrayRef<PtxOperand> sources = ArrayRef(instruction.operands).drop_front();
  StringRef name = instruction.mnemonic;
  if (is_contained({"add", "or", "and", "selp"}, name))
    return sources.take_front(2);
  if (is_contained({"mov", "cvta", "sub"}, name) ||
      (isLoad(instruction) && stateSpaceOf(instruction) == "param"))
    return sources.take_front(1);
  return name == "mad" ? sources.take_back(1) : ArrayRef<PtxOperand>();
}

namespace {

class WriteFinder {
public:
  explicit WriteFinder(const PtxFunction &kernel)
      : kernel(kernel), loaded(kernel.parameters.size()), none(loaded + 1),
        possible(kernel.registers.size(), none),
        writes(kernel.parameters.size(), ParameterWrite::None) {
    iterateToFixedPoint(
        [&](const PtxInstruction &instruction, unsigned result) {
          SmallBitVector sources = possibleSourcesOf(instruction);
          if (kernel.registers[result].bits < 64)
            sources.reset(loaded);
          sources |= possible[result];
          return std::exchange(possible[result], sources) != sources;
        });
    sure = possible;
    iterateToFixedPoint(
        [&](const PtxInstruction &instruction, unsigned result) {
          SmallBitVector sources = sureSourcesOf(instruction);
          sources &= sure[result];
          return std::exchange(sure[result], sources) != sources;
        });
  }

  std::vector<ParameterWrite> run() {
    for (const PtxInstruction &instruction : kernel.body)
      noteWrite(instruction);
    return std::move(writes);
  }

  AddressSources sourcesOf(const PtxOperand &address) const {
    const PtxOperand &base = address.parts.front();
    SmallBitVector sources = gather(base, possible);
    return {sources[loaded] ? ~none : sources, gather(base, sure)};
  }

private:
  void iterateToFixedPoint(
      function_ref<bool(const PtxInstruction &, unsigned)> changes) const {
    for (bool changed = true; std::exchange(changed, false);)
      for (const PtxInstruction &instruction : kernel.body)
        for (const PtxOperand &result : instruction.results())
          if (result.kind == PtxOperand::Register &&
              kernel.registers[result.index].bits > 1)
            changed |= changes(instruction, result.index);
  }

  SmallBitVector gather(ArrayRef<PtxOperand> operands,
                        ArrayRef<SmallBitVector> ofRegisters) const {
    SmallBitVector sources = none;
    for (const PtxOperand &operand : operands)
      operand.walk([&](const PtxOperand &part) {
        if (part.kind == PtxOperand::Register)
          sources |= ofRegisters[part.index];
        else if (part.kind == PtxOperand::Unreadable)
          sources.set(loaded);
        else if (part.variable && part.variable->kernelParameter)
          sources.set(*part.variable->kernelParameter);
      });
    return sources;
  }

  SmallBitVector possibleSourcesOf(const PtxInstruction &instruction) const {
    SmallBitVector pointers = gather(pointerOperandsOf(instruction), possible);
    if (any_of(instruction.operands, isAddress) || instruction.is("call"))
      return pointers.any() ? pointers : pointers.set(loaded);
    SmallBitVector sources =
        gather(ArrayRef(instruction.operands).drop_front(), possible);
    sources[loaded] = pointers[loaded];
    return sources;
  }

  SmallBitVector sureSourcesOf(const PtxInstruction &instruction) const {
    ArrayRef<PtxOperand> pointers = pointerOperandsOf(instruction);
    if (instruction.is("selp") && pointers.size() == 2)
      return gather(pointers.front(), sure) & gather(pointers.back(), sure);
    return gather(pointers, sure);
  }

  void note(const SmallBitVector &parameters, ParameterWrite write) {
    // A certain store outranks an unknown write, which outranks an atomic
    // because it may be a store.
    auto rank = [](ParameterWrite kind) {
      return kind == ParameterWrite::Store ? INT_MAX : int(kind);
    };
    for (auto [index, known] : enumerate(writes))
      if (parameters[index] && rank(write) > rank(known))
        known = write;
  }

  void noteWrite(const PtxInstruction &instruction) {
    ArrayRef<PtxOperand> operands = instruction.operands;
    const SmallBitVector all(loaded + 1, true);
    if (instruction.is("call") && !isSystemCall(instruction.callee()))
      return note(all, ParameterWrite::Unknown);
    const PtxOperand *address = find_if(operands, isAddress);
    if (address == operands.end() || onlyReads(instruction))
      return;
    // A pointer that is stored to memory can be loaded again anywhere.
    for (const PtxOperand &data : make_range(address + 1, operands.end()))
      if (!isAddress(data))
        note(gather(data, possible), ParameterWrite::Unknown);
    if (!is_contained({"", "global"}, stateSpaceOf(instruction)) ||
        instruction.is("tcgen05"))
      return;
    auto [others, pointers] = sourcesOf(*address);
    bool isAtomic = instruction.is("atom") || instruction.is("red") ||
                    instruction.is("cp.reduce") ||
                    instruction.is("multimem.red");
    note(pointers, isAtomic ? ParameterWrite::Atomic : ParameterWrite::Store);
    note(others & ~pointers, ParameterWrite::Unknown);
  }

  const PtxFunction &kernel;
  /// The index of an extra bit, after those of the parameters, which represents
  /// a pointer loaded from memory.
  const unsigned loaded;
  const SmallBitVector none;
  /// For each register, the two sets that ParameterWrites.h describes.
  std::vector<SmallBitVector> possible, sure;
  std::vector<ParameterWrite> writes;
};

} // namespace

std::vector<ParameterWrite>
kopt::findParameterWrites(const PtxFunction &kernel) {
  return WriteFinder(kernel).run();
}

std::vector<AddressSources>
kopt::findAddressSources(const PtxFunction &kernel,
                         ArrayRef<const PtxInstruction *> accesses) {
  WriteFinder finder(kernel);
  std::vector<AddressSources> sources;
  for (const PtxInstruction *access : accesses)
    sources.push_back(finder.sourcesOf(*find_if(access->operands, isAddress)));
  return sources;
}
