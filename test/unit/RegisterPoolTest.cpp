//===- RegisterPoolTest.cpp - The pool model against every interleaving ---===//

#include "Proofs/Registers/RegisterPool.h"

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

static PoolAnswer askModel(llvm::ArrayRef<Program> programs, unsigned entry) {
  Sketch sketch;
  llvm::IRBuilder<> &b = sketch.builder;
  llvm::Value *flag = sketch.input("flag", 1);
  llvm::Value *warpgroup =
      b.CreateUDiv(sketch.threadId(0), b.getInt32(kWarpgroupSize));
  for (size_t index = 0; index < programs.size(); ++index) {
    sketch.when(b.CreateICmpEQ(warpgroup, b.getInt32(index)), {}, [&] {
      unsigned count = entry;
      for (const Op &op : programs[index]) {
        sketch.when(!op.needsFlag   ? b.getTrue()
                    : *op.needsFlag ? flag
                                    : b.CreateNot(flag),
                    {}, [&] {
                      if (op.kind == Op::Change)
                        sketch.addEvent(
                            {Event::RegisterChange,
                             {},
                             {op.count < std::exchange(count, op.count)
                                  ? RegisterChange::Dec
                                  : RegisterChange::Inc,
                              op.count}});
                      else if (op.kind == Op::BlockBarrier)
                        sketch.addBarrier(Event::BarrierSync, {});
                      else
                        sketch.addBarrier(
                            op.kind == Op::PairBarrier ? Event::BarrierSync
                                                       : Event::BarrierArrive,
                            {}, b.getInt32(1), b.getInt32(2 * kWarpgroupSize));
                    });
      }
    });
  }
  sketch.finish();
  return checkRegisterPool(
      sketch,
      {{Dim3{unsigned(programs.size()) * kWarpgroupSize, 1, 1}}, entry});
}

TEST(RegisterPool, AgreesWithExhaustiveSimulation) {
  constexpr unsigned kEntry = 128, kRounds = 3000;
  std::mt19937 random(3);
  std::map<PoolVerdict, unsigned> verdicts;
  for (unsigned round = 0; round < kRounds; ++round) {
    std::vector<Program> programs(2 + round % 3);
    for (auto [index, program] : llvm::enumerate(programs))
      program = randomProgram(random, index, kEntry);
    bool hangs = Simulation(programs, kEntry, false).canStarve() ||
                 Simulation(programs, kEntry, true).canStarve();
    PoolVerdict verdict = askModel(programs, kEntry).verdict;
    ASSERT_NE(verdict, hangs ? PoolVerdict::Safe : PoolVerdict::Hangs) << round;
    ++verdicts[verdict];
  }
  // A model that always said unknown would pass the check above.
  EXPECT_GT(verdicts[PoolVerdict::Safe], kRounds / 4);
  EXPECT_GT(verdicts[PoolVerdict::Hangs], kRounds / 4);
  EXPECT_LT(verdicts[PoolVerdict::Unknown], kRounds / 50);
}
