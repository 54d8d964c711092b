//===- Route.cpp - A sketch as one group of threads runs it ---------------===//

#include "Model/Route.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/IR/CFG.h"

#include <set>

using namespace kopt;
using namespace llvm;

namespace {

/// Numbers values as one group of threads sees them. A value has a number only
/// if it is the same in every group that gives it that number.
class Numbering {
public:
  struct Entry {
    unsigned number = 0;
    /// For an i1: it is the complement of `number`.
    bool negated = false;
    Provenance provenance;
  };

  Numbering(const Route &route, ExpressionTable &expressions)
      : flow(route.flow), threads(route.threads), expressions(expressions) {}

  Entry get(const Value *value) {
    // Bounds the recursion on a long chain of arithmetic.
    constexpr unsigned kDeepest = 200;
    if (auto found = entries.find(value); found != entries.end())
      return found->second;
    entries[value] = {};
    ++depth;
    Entry entry = depth > kDeepest ? byIdentity(value) : compute(value);
    --depth;
    return entries[value] = entry;
  }

private:
  enum Tag : uint64_t { Constant = 1000, Identity, Counter, Call };

  Entry combine(std::vector<uint64_t> expression,
                ArrayRef<const Value *> operands) {
    Entry entry;
    for (const Value *operand : operands) {
      Entry part = get(operand);
      if (!part.number)
        return {};
      expression.push_back(part.number * 2 + part.negated);
      entry.provenance.inputs |= part.provenance.inputs;
      entry.provenance.fromMemory |= part.provenance.fromMemory;
      entry.provenance.repeats |= part.provenance.repeats;
    }
    entry.number = expressions.numberOf(std::move(expression));
    return entry;
  }

  /// A value that is no simple expression is still equal to itself.
  Entry byIdentity(const Value *value) {
    if (!isa<Instruction>(value) || flow.scopeOf(value) != Scope::Block)
      return {};
    Entry entry = combine({Identity, uintptr_t(value)}, {});
    entry.provenance.repeats =
        flow.loops.getLoopFor(cast<Instruction>(value)->getParent());
    SetVector<const Value *> sources;
    sources.insert(value);
    for (size_t i = 0; i < sources.size(); ++i) {
      const auto *instruction = dyn_cast<Instruction>(sources[i]);
      if (!instruction)
        continue;
      if (std::optional<Marker> marker = Marker::of(instruction))
        entry.provenance.fromMemory |=
            marker->kind == Marker::Load || marker->kind == Marker::Varying;
      sources.insert(instruction->op_begin(), instruction->op_end());
      if (isa<PHINode>(instruction))
        sources.insert_range(flow.gatesOf(instruction->getParent()));
    }
    return entry;
  }

  Entry computePhi(const PHINode &phi) {
    const BasicBlock *block = phi.getParent();
    const Loop *loop = flow.loops.getLoopFor(block);
    if (loop && loop->getHeader() == block && loop->isLoopSimplifyForm()) {
      const auto *next = dyn_cast<BinaryOperator>(
          phi.getIncomingValueForBlock(loop->getLoopLatch()));
      if (!next || next->getOperand(0) != &phi ||
          !loop->isLoopInvariant(next->getOperand(1)))
        return byIdentity(&phi);
      Entry entry =
          combine({Counter, loop->getLoopDepth(), next->getOpcode()},
                  {phi.getIncomingValueForBlock(loop->getLoopPreheader()),
                   next->getOperand(1)});
      entry.provenance.repeats = true;
      return entry;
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

  /// Sees through an operand that is constant for this group alone, as the role
  /// is in `role == 0 && flag`.
  std::optional<Entry> simplify(const Instruction &instruction) {
    if (isa<SelectInst>(instruction))
      if (auto condition = flow.constantFor(instruction.getOperand(0), threads))
        return get(instruction.getOperand(*condition ? 1 : 2));
    if (!instruction.getType()->isIntegerTy(1) ||
        !instruction.isBitwiseLogicOp())
      return std::nullopt;
    for (unsigned side : {0, 1}) {
      if (auto constant =
              flow.constantFor(instruction.getOperand(side), threads)) {
        Entry entry = get(instruction.getOperand(1 - side));
        entry.negated ^=
            instruction.getOpcode() == Instruction::Xor && *constant;
        return entry;
      }
    }
    return std::nullopt;
  }

  Entry compute(const Value *value) {
    if (std::optional<uint64_t> constant = flow.constantFor(value, threads))
      return combine(
          {Constant, *constant, value->getType()->getIntegerBitWidth()}, {});
    const auto *instruction = dyn_cast<Instruction>(value);
    if (!instruction)
      return {};
    if (const auto *phi = dyn_cast<PHINode>(instruction))
      return computePhi(*phi);
    if (std::optional<Entry> simpler = simplify(*instruction))
      return *simpler;

    uint64_t bits = value->getType()->getIntegerBitWidth();
    SmallVector<const Value *> operands(instruction->operand_values());
    if (std::optional<Marker> marker = Marker::of(value)) {
      if (marker->kind == Marker::Shuffle && get(operands[2]).number)
        return get(operands[2]);
      if (marker->kind != Marker::Input && marker->kind != Marker::Pure)
        return byIdentity(value);
      operands.pop_back();
      Entry entry = combine({Call, bits}, operands);
      if (marker->kind == Marker::Input)
        entry.provenance.inputs = uint64_t(1) << (marker->detail % 64);
      return entry;
    }
    const auto *comparison = dyn_cast<ICmpInst>(instruction);
    if (!comparison)
      return combine({instruction->getOpcode(), bits}, operands);
    CmpInst::Predicate canonical =
        std::min(comparison->getPredicate(), comparison->getInversePredicate());
    Entry entry = combine({Instruction::ICmp, canonical}, operands);
    entry.negated = canonical != comparison->getPredicate();
    return entry;
  }

  const ThreadFlow &flow;
  const ThreadSet &threads;
  ExpressionTable &expressions;
  DenseMap<const Value *, Entry> entries;
  unsigned depth = 0;
};

} // namespace

Route::Route(const ThreadFlow &flow, const ThreadSet &threads,
             ExpressionTable &expressions)
    : flow(flow), threads(threads), steps(flow.blocks().size() + 1) {
  for (auto [index, block] : enumerate(flow.blocks())) {
    if ((flow.reaching(index) & threads).none())
      continue;
    Step &step = steps[index];
    for (const BasicBlock *successor : successors(block))
      if ((flow.taking(block, successor) & threads).any() &&
          !is_contained(step.next, flow.indexOf(successor)))
        step.next.push_back(flow.indexOf(successor));
    if (step.next.empty())
      step.next.push_back(end());
  }
  findJoins();
  assignKeys(expressions);
}

/// Post-dominators, by Cooper, Harvey and Kennedy's iteration. LLVM's tree
/// would count edges that this group never takes.
void Route::findJoins() {
  std::vector<SmallVector<unsigned, 2>> previous(steps.size());
  for (auto [index, step] : enumerate(steps))
    for (unsigned next : step.next)
      previous[next].push_back(index);

  // A rank is a place in the post-order of the reversed graph.
  std::vector<unsigned> rank(steps.size()), ranked;
  std::vector<bool> seen(steps.size()), isRoot(steps.size());
  auto search = [&](unsigned root) {
    SmallVector<std::pair<unsigned, unsigned>> stack{{root, 0}};
    seen[root] = isRoot[root] = true;
    while (!stack.empty()) {
      auto [step, edge] = stack.back();
      if (edge == previous[step].size()) {
        ranked.push_back(stack.pop_back_val().first);
        continue;
      }
      ++stack.back().second;
      if (unsigned from = previous[step][edge]; !seen[from]) {
        seen[from] = true;
        stack.emplace_back(from, 0);
      }
    }
  };
  search(end());
  ranked.pop_back();
  // An endless loop is treated as if its last block could end the kernel.
  for (unsigned step = end(); step-- > 0;)
    if (!seen[step] && !steps[step].next.empty())
      search(step);
  ranked.push_back(end());
  for (auto [place, step] : enumerate(ranked))
    rank[step] = place;

  std::vector<std::optional<unsigned>> joins(steps.size());
  auto meet = [&](unsigned left, unsigned right) {
    while (left != right) {
      unsigned &lower = rank[left] < rank[right] ? left : right;
      lower = joins[lower].value_or(end());
    }
    return left;
  };
  for (bool changed = true; std::exchange(changed, false);) {
    for (unsigned step : reverse(ranked)) {
      std::optional<unsigned> join;
      if (isRoot[step])
        join = end();
      for (unsigned next : steps[step].next)
        if (joins[next])
          join = join ? meet(*join, next) : next;
      changed |= std::exchange(joins[step], join) != join;
    }
  }
  for (auto [step, join] : zip(steps, joins))
    step.join = join.value_or(end());
}

std::vector<unsigned> Route::regionOf(unsigned decision) const {
  SetVector<unsigned, std::vector<unsigned>> region;
  auto addSuccessors = [&](unsigned step) {
    for (unsigned next : steps[step].next)
      if (next != steps[decision].join && next != end())
        region.insert(next);
  };
  addSuccessors(decision);
  for (size_t i = 0; i < region.size(); ++i)
    addSuccessors(region[i]);
  return region.takeVector();
}

void Route::assignKeys(ExpressionTable &expressions) {
  Numbering numbering(*this, expressions);
  SmallVector<unsigned> decisions;
  for (auto [index, step] : enumerate(steps)) {
    if (step.next.size() < 2)
      continue;
    const Value *condition = conditionOf(flow.blocks()[index]);
    Numbering::Entry entry = numbering.get(condition);
    step.decision = {entry.number, entry.provenance,
                     !entry.number &&
                         flow.scopeOf(condition) > Scope::Warpgroup};
    if (entry.negated)
      std::swap(step.next[0], step.next[1]);
    decisions.push_back(index);
  }

  // The n-th evaluations of a test agree only if both groups make it in the
  // same iterations. So its key takes in the decisions that lead to it.
  std::map<unsigned, std::set<uint64_t>> controls;
  for (unsigned gate : decisions) {
    const Loop *loop = flow.loops.getLoopFor(flow.blocks()[gate]);
    if (!loop)
      continue;
    loop = loop->getOutermostLoop();
    const Decision &decision = steps[gate].decision;
    for (auto [way, first] : enumerate(steps[gate].next)) {
      SetVector<unsigned> side;
      side.insert(first);
      for (size_t i = 0; i < side.size(); ++i) {
        unsigned step = side[i];
        if (step == steps[gate].join || step == end() ||
            !loop->contains(flow.blocks()[step]))
          continue;
        if (steps[step].decision.provenance.repeats) {
          controls[step].insert(decision.key ? decision.key * 2 + way : 0);
          steps[step].decision.provenance.fromMemory |=
              decision.provenance.fromMemory;
        }
        if (step != gate)
          side.insert_range(steps[step].next);
      }
    }
  }
  for (auto &[step, gates] : controls) {
    unsigned &key = steps[step].decision.key;
    std::vector<uint64_t> expression{0, key};
    append_range(expression, gates);
    key = gates.count(0) || !key ? 0
                                 : expressions.numberOf(std::move(expression));
  }
}

BarrierUse Route::barrierAt(unsigned step) const {
  const CallInst *call = flow.eventCallOf(step);
  ThreadSet arriving = threads & flow.reaching(step);
  BarrierUse use{flow.constantFor(call->getArgOperand(2), arriving),
                 flow.constantFor(call->getArgOperand(3), arriving)};
  use.excusesExited = use.threads == 0u;
  if (use.excusesExited || use.threads == alignTo(flow.threadCount, kWarpSize))
    use.threads = flow.threadCount;
  if (use.id > kClusterBarrier)
    use.id.reset();
  return use;
}

SourceLocation Route::locationOfBranch(unsigned step) const {
  return flow.sketch.locationOf(flow.blocks()[step]->getTerminator());
}
