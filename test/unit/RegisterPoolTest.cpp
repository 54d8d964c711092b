//===- RegisterPoolTest.cpp - The pool proof against every interleaving ---===//

#include "Proofs/Registers/RegisterPool.h"
#include "Model/ModelBuilder.h"

#include <gtest/gtest.h>
#include <random>
#include <set>

using namespace kopt;

namespace {

struct Op {
  enum Kind { Change, BlockBarrier, PairBarrier, PairArrive } kind;
  unsigned count = 0;
  /// It runs only if the kernel's flag has this value.
  std::optional<bool> needsFlag;
};
using Program = std::vector<Op>;

/// Tries every order of single steps, with none of the model's shortcuts. The
/// pair barrier holds warpgroups 0 and 1.
class Simulation {
public:
  Simulation(std::vector<Program> all, unsigned entry, bool flag)
      : programs(std::move(all)), entry(entry) {
    for (Program &program : programs)
      llvm::erase_if(program,
                     [&](const Op &op) { return op.needsFlag == !flag; });
  }

  bool canStarve() {
    return explore({std::vector<Group>(programs.size(), {0, entry, false}), 0});
  }

  /// Whether some order leaves a warpgroup at a barrier for ever.
  bool canDeadlock = false;

private:
  /// The next op, the count, and whether it has arrived at that op.
  using Group = std::tuple<size_t, unsigned, bool>;
  using State = std::pair<std::vector<Group>, unsigned>;

  const Op *nextOp(const State &state, size_t index) const {
    size_t position = std::get<0>(state.first[index]);
    return position < programs[index].size() ? &programs[index][position]
                                             : nullptr;
  }

  void release(State &state, Op::Kind kind) const {
    for (auto [index, group] : llvm::enumerate(state.first))
      if (std::get<2>(group) && nextOp(state, index)->kind == kind)
        group = {std::get<0>(group) + 1, std::get<1>(group), false};
  }

  bool explore(const State &state) {
    if (!seen.insert(state).second)
      return false;
    unsigned held = 0;
    bool allAtBarrier = true, someParked = false, starves = false;
    std::vector<State> successors;
    for (auto [index, group] : llvm::enumerate(state.first)) {
      held += std::get<1>(group);
      bool parked =
          std::get<2>(group) && nextOp(state, index)->kind == Op::BlockBarrier;
      allAtBarrier &= parked || !nextOp(state, index);
      someParked |= parked;
    }
    if (allAtBarrier && someParked)
      release(successors.emplace_back(state), Op::BlockBarrier);
    for (size_t index = 0; index < programs.size(); ++index) {
      const Op *op = nextOp(state, index);
      State next = state;
      auto &[position, count, parked] = next.first[index];
      if (!op || parked)
        continue;
      if (op->kind == Op::Change &&
          held - count + op->count > entry * programs.size()) {
        starves = true;
        continue;
      }
      count = op->kind == Op::Change ? op->count : count;
      parked = op->kind == Op::BlockBarrier || op->kind == Op::PairBarrier;
      position += !parked;
      if (op->kind >= Op::PairBarrier && ++next.second == 2) {
        next.second = 0;
        release(next, Op::PairBarrier);
      }
      successors.push_back(std::move(next));
    }
    for (size_t index = 0; index < programs.size(); ++index)
      canDeadlock |= successors.empty() && nextOp(state, index);
    return successors.empty()
               ? starves
               : llvm::any_of(successors,
                              [&](const State &next) { return explore(next); });
  }

  std::vector<Program> programs;
  unsigned entry;
  std::set<State> seen;
};

} // namespace

/// Only a warpgroup's last change depends on the flag, so each has one
/// direction.
static Program randomProgram(std::mt19937 &random, unsigned index,
                             unsigned entry) {
  Program program;
  bool mayChange = true;
  for (unsigned length = random() % 5; length > 0; --length) {
    unsigned roll = random() % 10;
    std::optional<bool> needsFlag =
        random() % 6 ? std::nullopt : std::optional<bool>(random() % 2);
    if (roll < 6 && mayChange) {
      program.push_back(
          {Op::Change, unsigned(entry - 64 + 16 * (random() % 8)), needsFlag});
      mayChange = !needsFlag;
    } else {
      program.push_back({roll < 8 || index > 1 ? Op::BlockBarrier
                         : roll == 8           ? Op::PairBarrier
                                               : Op::PairArrive,
                         0, needsFlag});
    }
  }
  return program;
}

static void writeOp(ModelBuilder &b, const Op &op, unsigned &count) {
  if (op.kind == Op::Change) {
    bool lowers = op.count < std::exchange(count, op.count);
    b.addEvent({event::SetRegisters{
        {lowers ? RegisterChange::Dec : RegisterChange::Inc, op.count}}});
    return;
  }
  bool isPair = op.kind != Op::BlockBarrier;
  b.addEvent({event::NamedBarrier{
      b.input(b.getInt32(isPair)),
      b.input(isPair ? b.getInt32(2 * kWarpgroupSize) : nullptr),
      op.kind != Op::PairArrive}});
}

static PoolAnswer askProof(llvm::ArrayRef<Program> programs, unsigned entry) {
  KernelModel model;
  ModelBuilder b(model);
  llvm::Value *flag = b.parameter({"flag", 0, 0, 1});
  llvm::Value *warpgroup =
      b.CreateUDiv(b.linearThreadId(), b.getInt32(kWarpgroupSize));
  for (size_t index = 0; index < programs.size(); ++index) {
    b.when(b.CreateICmpEQ(warpgroup, b.getInt32(index)), {}, [&] {
      unsigned count = entry;
      for (const Op &op : programs[index])
        b.when(!op.needsFlag   ? b.getTrue()
               : *op.needsFlag ? flag
                               : b.CreateNot(flag),
               {}, [&] { writeOp(b, op, count); });
    });
  }
  b.finish();
  return checkRegisterPool(
      model, {{Dim3{unsigned(programs.size()) * kWarpgroupSize, 1, 1}}, entry});
}

TEST(RegisterPool, AgreesWithExhaustiveSimulation) {
  constexpr unsigned kEntry = 128, kRounds = 3000;
  std::mt19937 random(3);
  std::map<PoolVerdict, unsigned> verdicts;
  for (unsigned round = 0; round < kRounds; ++round) {
    std::vector<Program> programs(2 + round % 3);
    for (auto [index, program] : llvm::enumerate(programs))
      program = randomProgram(random, index, kEntry);
    Simulation off(programs, kEntry, false), on(programs, kEntry, true);
    bool hangs = off.canStarve() || on.canStarve();
    // A kernel that deadlocks at a barrier is wrong whatever its split.
    if (!hangs && (off.canDeadlock || on.canDeadlock))
      continue;
    PoolVerdict verdict = askProof(programs, kEntry).verdict;
    ASSERT_NE(verdict, hangs ? PoolVerdict::Safe : PoolVerdict::Hangs) << round;
    ++verdicts[verdict];
  }
  // A model that always said unknown would pass the check above.
  EXPECT_GT(verdicts[PoolVerdict::Safe], kRounds / 8);
  EXPECT_GT(verdicts[PoolVerdict::Hangs], kRounds / 4);
  EXPECT_LT(verdicts[PoolVerdict::Unknown], kRounds / 50);
}
