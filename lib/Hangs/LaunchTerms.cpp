//===- LaunchTerms.cpp - The model's values, for all launches at once -----===//

#include "Hangs/LaunchTerms.h"

#include "Symbolic/MachineIntegers.h"

using namespace kopt;
using namespace kopt::exec;
using namespace kopt::symbolic;
using namespace llvm;

static unsigned bitsOf(const Value *value) {
  return value->getType()->getIntegerBitWidth();
}

LaunchTerms::LaunchTerms(const Setup &setup) : setup(setup) {
  for (unsigned dimension = 0; dimension < 3; ++dimension) {
    Int most = largestGridAlong(dimension) / setup.shape.cluster[dimension];
    clusterCount[dimension] =
        addInput({1, most}, nullptr, {TermInput::ClusterCount, dimension});
    clusterIndex[dimension] =
        addInput({0, most - 1}, nullptr, {TermInput::ClusterIndex, dimension});
    given.add(terms.isAtMost(terms.add(clusterIndex[dimension], 1),
                             clusterCount[dimension]));
  }
}

Term LaunchTerms::addInput(Range range, const Value *source,
                           TermInput meaning) {
  Atom input{Atom::Input, inputs.size(), {}, range};
  input.source = source;
  inputs.push_back(meaning);
  return terms.make(std::move(input));
}

Term LaunchTerms::readParameter(const Instruction &instruction) {
  unsigned index = Marker::of(&instruction)->detail;
  const KernelParameter &parameter = setup.model.parameters[index];
  Term &term =
      parameters[{parameter.position, parameter.offset, parameter.bits}];
  if (!term)
    term = addInput(signedRange(parameter.bits), &instruction,
                    {TermInput::Parameter, index});
  return asUnsigned(terms, term, parameter.bits);
}

Term LaunchTerms::call(const Instruction &instruction, ArrayRef<Term> operands,
                       Int name, unsigned bits) {
  Atom atom{Atom::Call, name, SmallVector<Term, 3>(operands)};
  atom.bits = bits;
  atom.source = &instruction;
  for (const Value *input : inputsOf(instruction).take_front(operands.size()))
    atom.operandBits.push_back(bitsOf(input));
  return asUnsigned(terms, makeCall(terms, std::move(atom)), bits);
}

Term LaunchTerms::computeMarker(const Instruction &instruction,
                                ArrayRef<Term> operands, unsigned rank) {
  auto [kind, detail] = *Marker::of(&instruction);
  const Dim3 &cluster = setup.shape.cluster;
  if (kind == Marker::Parameter)
    return readParameter(instruction);
  if (kind == Marker::GridSize)
    return terms.scale(clusterCount[detail], cluster[detail]);
  if (kind == Marker::BlockId)
    return terms.add(terms.scale(clusterIndex[detail], cluster[detail]),
                     pointOf(rank, cluster)[detail]);
  const Meaning *meaning = setup.facts.meaningOf(&instruction);
  if (!meaning || (kind != Marker::Pure &&
                   !setup.model.readOnlyLoads.contains(&instruction)))
    return {};
  if (meaning->kind == Meaning::ClusterId)
    return clusterIndex[meaning->detail];
  if (meaning->kind == Meaning::ClusterCount)
    return clusterCount[meaning->detail];
  if (meaning->kind == Meaning::Same)
    return asUnsigned(terms, operands[0], bitsOf(inputsOf(instruction)[0]));
  if (meaning->kind == Meaning::Load && meaning->bytes &&
      meaning->bytes <= sizeof(uint64_t)) {
    trustsGlobalMemory = true;
    return call(instruction, terms.add(operands[0], int64_t(meaning->detail)),
                kLoad, 8 * meaning->bytes);
  }
  if (!is_contained(
          {Meaning::Opaque, Meaning::Function, Meaning::ParameterLoad},
          meaning->kind) ||
      kind != Marker::Pure)
    return {};
  // Without operands, the instruction reads a special register, which may
  // differ between blocks.
  Int name = Int(detail) * kMaxBlocksPerCluster + (operands.empty() ? rank : 0);
  return call(instruction, operands, name, bitsOf(&instruction));
}

Term LaunchTerms::compute(const Instruction &instruction,
                          ArrayRef<Term> operands, unsigned rank) {
  if (operands.size() > 3 || is_contained(operands, Term()))
    return {};
  std::array<uint64_t, 3> indices{operands.empty() ? rank : 0};
  for (auto [index, operand] : zip(indices, operands))
    index = operand.index;
  auto [entry, isNew] = computed.try_emplace(
      {&instruction, indices[0] << 32 | indices[1], indices[2]});
  if (!isNew)
    return entry->second;
  SmallVector<Term, 3> truncated;
  for (auto [operand, input] : zip(operands, inputsOf(instruction)))
    truncated.push_back(truncate(terms, operand, bitsOf(input)));
  if (std::optional<Arithmetic> arithmetic = Arithmetic::of(instruction))
    entry->second = symbolic::compute(terms, *arithmetic, truncated);
  else if (Term term = Marker::of(&instruction)
                           ? computeMarker(instruction, truncated, rank)
                           : Term())
    entry->second = truncate(terms, term, bitsOf(&instruction));
  return entry->second;
}
