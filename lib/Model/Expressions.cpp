//===- Expressions.cpp - Values that are equal wherever they are computed -===//

#include "Model/Expressions.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/SmallVectorExtras.h"

#include "llvm/IR/PatternMatch.h"

using namespace kopt;
using namespace llvm;

class ExpressionTable::Describer {
public:
  Describer(ExpressionTable &table, const ThreadSet &threads, unsigned depth)
      : table(table), flow(table.flow), threads(threads),
        known(table.described[threads]), depth(depth) {}

  ExpressionRef get(const Value *value) {
    // Bounds the recursion on a long chain of arithmetic.
    constexpr unsigned kDeepest = 200;
    if (auto [entry, isNew] = known.try_emplace(value); !isNew)
      return entry->second;
    ++depth;
    ExpressionRef result =
        depth > kDeepest ? byIdentity(value) : compute(value);
    --depth;
    return known[value] = result;
  }

private:
  ExpressionRef add(Expression expression, ArrayRef<const Value *> operands) {
    for (const Value *operand : operands)
      expression.operands.push_back(get(operand));
    return table.add(std::move(expression));
  }

  ExpressionRef byIdentity(const Value *value) {
    if (!isa<Instruction>(value) || flow.scopeOf(value) != Scope::Block)
      return {};
    Expression expression{Expression::Identity, 0, value};
    expression.provenance.repeats =
        flow.loops.getLoopFor(cast<Instruction>(value)->getParent());
    SetVector<const Value *> sources;
    sources.insert(value);
    for (size_t i = 0; i < sources.size(); ++i) {
      const auto *instruction = dyn_cast<Instruction>(sources[i]);
      if (!instruction)
        continue;
      expression.provenance.fromMemory |=
          Marker::is(instruction, Marker::StableLoad) ||
          Marker::is(instruction, Marker::Varying);
      sources.insert_range(inputsOf(*instruction));
      if (isa<PHINode>(instruction))
        sources.insert_range(flow.phiConditionsOf(instruction->getParent()));
    }
    return table.add(std::move(expression));
  }

  ExpressionRef computePhi(const PHINode &phi) {
    const BasicBlock *block = phi.getParent();
    const Loop *loop = flow.loops.getLoopFor(block);
    if (loop && loop->getHeader() == block) {
      const auto *next =
          loop->isLoopSimplifyForm()
              ? dyn_cast<BinaryOperator>(
                    phi.getIncomingValueForBlock(loop->getLoopLatch()))
              : nullptr;
      if (!next || next->getOperand(0) != &phi ||
          !loop->isLoopInvariant(next->getOperand(1)))
        return byIdentity(&phi);
      Expression counter{Expression::Counter, loop->getLoopDepth(), nullptr,
                         *Arithmetic::of(*next)};
      counter.provenance.repeats = true;
      return add(counter,
                 {phi.getIncomingValueForBlock(loop->getLoopPreheader()),
                  next->getOperand(1)});
    }
    SmallSetVector<const Value *, 2> live;
    for (auto [value, from] : zip(phi.incoming_values(), phi.blocks())) {
      const Loop *left = flow.loops.getLoopFor(from);
      if (left && !left->contains(block))
        return byIdentity(&phi);
      if ((flow.taking(from, block) & threads).any())
        live.insert(value);
    }
    return live.size() == 1 ? get(live.front()) : byIdentity(&phi);
  }

  /// Simplifies an instruction with an operand that is constant for just these
  /// threads, such as `role == 0` in `role == 0 && flag`.
  std::optional<ExpressionRef> simplify(const Instruction &instruction) {
    if (isa<SelectInst>(instruction))
      if (auto condition = flow.constantFor(instruction.getOperand(0), threads))
        return get(instruction.getOperand(*condition ? 1 : 2));
    if (!instruction.getType()->isIntegerTy(1) ||
        !instruction.isBitwiseLogicOp())
      return std::nullopt;
    for (unsigned side : {0, 1}) {
      // If the constant decided the result, the instruction would be constant.
      if (auto constant =
              flow.constantFor(instruction.getOperand(side), threads)) {
        ExpressionRef other = get(instruction.getOperand(1 - side));
        other.negated ^=
            instruction.getOpcode() == Instruction::Xor && *constant;
        return other;
      }
    }
    return std::nullopt;
  }

  /// A shuffle's result is the expression that its source lanes computed.
  ExpressionRef computeShuffle(const Instruction &shuffle) {
    const ThreadSet &reaching =
        flow.reaching(flow.indexOf(shuffle.getParent()));
    ArrayRef<Use> inputs = inputsOf(shuffle);
    ThreadSet sources;
    for (unsigned thread = 0; thread < flow.threadCount; ++thread) {
      if (!threads[thread] || !reaching[thread])
        continue;
      if (std::optional<uint64_t> lane = flow.valueFor(inputs[1], thread))
        sources.set(alignDown(thread, kWarpSize) + *lane % kWarpSize);
      else
        sources |= flow.warps(thread / kWarpSize);
    }
    if ((sources & ~reaching).any())
      return {};
    // The value that a lane contributes is a copy, made with `or 0`.
    using namespace PatternMatch;
    Value *contributed = inputs[0];
    if (match(contributed, m_Or(m_Value(), m_Zero())))
      contributed = cast<Instruction>(contributed)->getOperand(0);
    return Describer(table, sources, depth).get(contributed);
  }

  ExpressionRef computeMarker(const Instruction &call, Marker marker) {
    if (marker.kind == Marker::Shuffle)
      return computeShuffle(call);
    if (marker.kind == Marker::Event &&
        flow.model.siteOf(&call)
            ->is<event::MemoryLoad, event::MBarrierTest>()) {
      Expression load{Expression::Identity, 0, &call};
      load.provenance.fromMemory = load.provenance.fromSharedLoad = true;
      return flow.model.siteOf(&call)->is<event::MemoryLoad>()
                 ? table.add(load)
                 : ExpressionRef();
    }
    if (!is_contained({Marker::BlockSize, Marker::BlockId, Marker::GridSize,
                       Marker::Parameter, Marker::SharedVariable, Marker::Pure,
                       Marker::StableLoad},
                      marker.kind))
      return byIdentity(&call);
    Expression expression{Expression::Marked};
    expression.arithmetic.resultBits = call.getType()->getIntegerBitWidth();
    expression.marker = marker;
    expression.provenance.fromMemory = marker.kind == Marker::StableLoad;
    return add(expression, SmallVector<const Value *>(inputsOf(call)));
  }

  ExpressionRef compute(const Value *value) {
    if (std::optional<uint64_t> constant = flow.constantFor(value, threads))
      return table.add({Expression::Constant, *constant});
    const auto *instruction = dyn_cast<Instruction>(value);
    if (!instruction)
      return {};
    if (const auto *phi = dyn_cast<PHINode>(instruction))
      return computePhi(*phi);
    if (std::optional<Marker> marker = Marker::of(value))
      return computeMarker(*instruction, *marker);
    if (std::optional<ExpressionRef> simpler = simplify(*instruction))
      return *simpler;
    std::optional<Arithmetic> arithmetic = Arithmetic::of(*instruction);
    if (!arithmetic)
      return {};
    // A test and its opposite share an entry.
    bool isOpposite = false;
    if (const auto *comparison = dyn_cast<ICmpInst>(instruction)) {
      isOpposite =
          comparison->getInversePredicate() < comparison->getPredicate();
      if (isOpposite)
        arithmetic->variant = comparison->getInversePredicate();
    }
    ExpressionRef result =
        add({Expression::Computed, 0, nullptr, *arithmetic},
            SmallVector<const Value *>(inputsOf(*instruction)));
    result.negated = isOpposite;
    return result;
  }

  ExpressionTable &table;
  const ThreadFlow &flow;
  const ThreadSet &threads;
  DenseMap<const Value *, ExpressionRef> &known;
  unsigned depth;
};

ExpressionRef ExpressionTable::describe(const Value *value,
                                        const ThreadSet &threads) {
  return Describer(*this, threads, 0).get(value);
}

ExpressionRef ExpressionTable::add(Expression expression) {
  const Arithmetic &arithmetic = expression.arithmetic;
  std::vector<uint64_t> key{expression.kind,
                            expression.value,
                            uintptr_t(expression.instruction),
                            arithmetic.opcode,
                            arithmetic.variant,
                            arithmetic.operandBits,
                            arithmetic.resultBits,
                            expression.marker.kind,
                            expression.marker.detail};
  for (ExpressionRef operand : expression.operands) {
    if (!operand)
      return {};
    key.push_back(operand.code());
    expression.provenance.merge(entries[operand.index].provenance);
  }
  auto [entry, isNew] = indices.try_emplace(std::move(key), entries.size());
  if (isNew)
    entries.push_back(std::move(expression));
  return {entry->second};
}

SmallVector<unsigned> ExpressionTable::partsOf(ExpressionRef root) const {
  SmallSetVector<unsigned, 16> parts;
  parts.insert(root.index);
  for (size_t i = 0; i < parts.size(); ++i)
    if (entries[parts[i]].kind == Expression::Computed)
      for (ExpressionRef operand : entries[parts[i]].operands)
        parts.insert(operand.index);
  // An entry is added after its operands.
  SmallVector<unsigned> sorted(parts.getArrayRef());
  sort(sorted);
  return sorted;
}

std::optional<uint64_t> ExpressionTable::evaluate(
    ExpressionRef root,
    function_ref<std::optional<uint64_t>(unsigned)> leaf) const {
  if (!root)
    return std::nullopt;
  SmallDenseMap<unsigned, uint64_t, 16> values;
  auto valueOf = [&](ExpressionRef ref) {
    return values[ref.index] ^ ref.negated;
  };
  for (unsigned index : partsOf(root)) {
    const Expression &part = entries[index];
    std::optional<uint64_t> value = part.value;
    if (part.kind == Expression::Computed)
      value = part.arithmetic.apply(map_to_vector(part.operands, valueOf));
    else if (part.kind != Expression::Constant)
      value = leaf(index);
    if (!value)
      return std::nullopt;
    values[index] = *value;
  }
  return valueOf(root);
}
