//===- PackingTest.cpp - The packer against brute force -------------------===//

#include "kopt/Planning/Packing.h"

#include <gtest/gtest.h>
#include <numeric>
#include <random>

using namespace kopt;

static PackingProblem randomProblem(std::mt19937 &random, unsigned count) {
  PackingProblem problem;
  unsigned density = random() % 101;
  for (unsigned index = 0; index < count; ++index) {
    uint64_t size = random() % 24;
    problem.addBuffer(size, 1u << random() % 5);
    for (unsigned other = 0; other < index; ++other)
      if (random() % 100 < density)
        problem.addConflict(index, other);
  }
  return problem;
}

/// Some best plan stacks the buffers in the order of their offsets.
static uint64_t bruteForce(const PackingProblem &problem) {
  std::vector<unsigned> order(problem.buffers.size());
  std::iota(order.begin(), order.end(), 0);
  uint64_t best = UINT64_MAX;
  do {
    std::vector<uint64_t> ends(order.size());
    for (unsigned index : order) {
      uint64_t offset = 0;
      for (unsigned other : order)
        if (problem.conflict(index, other))
          offset = std::max(offset, ends[other]);
      const PackingProblem::Buffer &buffer = problem.buffers[index];
      ends[index] =
          buffer.sizeInBytes
              ? llvm::alignTo(offset, buffer.alignment) + buffer.sizeInBytes
              : 0;
    }
    best = std::min(best, *llvm::max_element(ends));
  } while (std::next_permutation(order.begin(), order.end()));
  return best;
}

TEST(Packing, EqualsBruteForce) {
  std::mt19937 random(1);
  for (unsigned round = 0; round < 1500; ++round) {
    PackingProblem problem = randomProblem(random, 1 + round % 7);
    PackingPlan plan = packBuffers(problem);
    ASSERT_EQ(toString(checkPacking(problem, plan)), "") << round;
    ASSERT_EQ(plan.sizeInBytes, bruteForce(problem)) << round;
    ASSERT_TRUE(plan.optimal) << round;
  }
}

TEST(Packing, IsValidRepeatableAndNoWorseThanBump) {
  std::mt19937 random(2);
  for (unsigned round = 0; round < 40; ++round) {
    PackingProblem problem = randomProblem(random, 60);
    PackingPlan plan = packBuffers(problem, {std::nullopt, 0.01}),
                bumped = bumpBuffers(problem);
    EXPECT_EQ(toString(checkPacking(problem, plan)), "");
    EXPECT_EQ(toString(checkPacking(problem, bumped)), "");
    EXPECT_LE(plan.sizeInBytes, bumped.sizeInBytes);
    EXPECT_EQ(plan.offsets, packBuffers(problem, {std::nullopt, 0.01}).offsets);
  }
}

TEST(Packing, TheCheckerRefusesBadPlans) {
  PackingProblem problem;
  problem.addBuffer(8, 1);
  problem.addBuffer(8, 4);
  problem.addConflict(0, 1);
  EXPECT_EQ(toString(checkPacking(problem, {{0, 4}, 16})),
            "buffers 0 and 1 overlap");
  EXPECT_EQ(toString(checkPacking(problem, {{0, 9}, 32})),
            "buffer 1 is misaligned");
  EXPECT_EQ(toString(checkPacking(problem, {{0, 8}, 15})),
            "buffer 1 ends past the plan's size");
}
