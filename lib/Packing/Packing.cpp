//===- Packing.cpp - Placing buffers in as few bytes as possible ----------===//

#include "kopt/Planning/Packing.h"

#include "Packing/PackingSearch.h"

#include "llvm/ADT/Sequence.h"

#include <numeric>

using namespace kopt;
using namespace llvm;

/// In elementary steps; about a fifth of a second.
static constexpr double kDefaultEffort = 6e7;
static constexpr double kEffortFactorToFit = 100;
/// The search recurses once for each buffer.
static constexpr size_t kMostBuffersSearched = 4096;

unsigned PackingProblem::addBuffer(uint64_t sizeInBytes, uint64_t alignment) {
  buffers.push_back({sizeInBytes, alignment, {}});
  return buffers.size() - 1;
}

void PackingProblem::addConflict(unsigned first, unsigned second) {
  if (first == second)
    return;
  for (auto [from, to] : {std::pair(first, second), {second, first}}) {
    buffers[from].conflicts.resize(buffers.size());
    buffers[from].conflicts.set(to);
  }
}

bool PackingProblem::conflict(unsigned first, unsigned second) const {
  const BitVector &conflicts = buffers[first].conflicts;
  return second < conflicts.size() && conflicts[second];
}

Error PackingProblem::validate() const {
  uint64_t total = 0;
  for (auto [index, buffer] : enumerate(buffers)) {
    if (!isPowerOf2_64(buffer.alignment))
      return createStringError("alignment must be a power of two, got " +
                               Twine(buffer.alignment) + " for buffer " +
                               Twine(index));
    total = SaturatingAdd(total, buffer.sizeInBytes, buffer.alignment);
  }
  if (total >> 62)
    return createStringError("the buffers' sizes must sum to less than 2^62");
  return Error::success();
}

static PackingPlan planFor(const PackingProblem &problem,
                           std::vector<uint64_t> offsets) {
  PackingPlan plan{std::move(offsets)};
  for (auto [buffer, offset] : zip(problem.buffers, plan.offsets))
    plan.sizeInBytes = std::max(plan.sizeInBytes, offset + buffer.sizeInBytes);
  return plan;
}

PackingPlan kopt::bumpBuffers(const PackingProblem &problem) {
  std::vector<uint64_t> offsets;
  uint64_t cursor = 0;
  for (const PackingProblem::Buffer &buffer : problem.buffers) {
    offsets.push_back(alignTo(cursor, buffer.alignment));
    cursor = offsets.back() + buffer.sizeInBytes;
  }
  return planFor(problem, std::move(offsets));
}

/// Puts each buffer in the lowest gap that it fits in, in order of decreasing
/// `rank`.
template <typename Rank>
static PackingPlan firstFit(const PackingProblem &problem, Rank rank) {
  auto order = to_vector(seq<unsigned>(problem.buffers.size()));
  stable_sort(order, [&](unsigned left, unsigned right) {
    return rank(problem.buffers[left]) > rank(problem.buffers[right]);
  });
  std::vector<uint64_t> offsets(order.size());
  std::vector<unsigned> byOffset;
  for (unsigned index : order) {
    const PackingProblem::Buffer &buffer = problem.buffers[index];
    if (!buffer.sizeInBytes)
      continue;
    uint64_t &offset = offsets[index];
    for (unsigned other : byOffset) {
      if (offset + buffer.sizeInBytes <= offsets[other])
        break;
      if (problem.conflict(index, other))
        offset =
            alignTo(std::max(offset, offsets[other] +
                                         problem.buffers[other].sizeInBytes),
                    buffer.alignment);
    }
    byOffset.insert(
        partition_point(
            byOffset, [&](unsigned other) { return offsets[other] <= offset; }),
        index);
  }
  return planFor(problem, std::move(offsets));
}

static PackingPlan bestFirstFit(const PackingProblem &problem) {
  using Buffer = const PackingProblem::Buffer &;
  // In program order, first fit is never worse than `bumpBuffers`.
  std::array plans{
      firstFit(problem, [](Buffer) { return 0; }),
      firstFit(problem, [](Buffer buffer) { return buffer.sizeInBytes; }),
      firstFit(problem, [](Buffer buffer) {
        return std::tuple(buffer.alignment,
                          buffer.sizeInBytes % buffer.alignment == 0,
                          buffer.sizeInBytes);
      })};
  return *min_element(plans, [](auto &left, auto &right) {
    return left.sizeInBytes < right.sizeInBytes;
  });
}

namespace {

/// Narrows the gap between the best plan and the proven lower bound.
class Minimizer {
public:
  Minimizer(const PackingProblem &problem, PackingPlan first)
      : best(std::move(first)), problem(problem), search(problem),
        bound(search.lowerBound()) {
    for (const PackingProblem::Buffer &buffer : problem.buffers)
      grain = std::gcd(grain, buffer.sizeInBytes);
    // Every offset and end is then a multiple of the grain.
    grain = grain ? uint64_t(1) << countr_zero(grain) : 1;
    best.optimal = best.sizeInBytes <= bound;
  }

  PackingSearch::Outcome attempt(uint64_t capacity, double effort) {
    capacity = alignDown(capacity, grain);
    PackingSearch::Outcome outcome =
        search.fit(capacity, int64_t(std::min(effort, 1e18)));
    if (outcome == PackingSearch::Fits)
      best = planFor(problem, search.offsets());
    else if (outcome == PackingSearch::Impossible)
      bound = std::max(bound, capacity + grain);
    best.optimal = best.sizeInBytes <= bound;
    return outcome;
  }

  /// Bisects, and gives each round four times the effort of the last.
  void minimize(double effort) {
    for (double slice = effort / 4096; effort > 0 && !best.optimal;
         slice *= 4) {
      uint64_t lowestToTry = bound;
      for (uint64_t capacity = bound;
           effort > 0 && !best.optimal && lowestToTry < best.sizeInBytes;) {
        PackingSearch::Outcome outcome =
            attempt(capacity, std::min(slice, effort));
        effort -= outcome == PackingSearch::OutOfEffort ? slice : slice / 8;
        if (outcome != PackingSearch::Fits)
          lowestToTry = std::max(bound, alignDown(capacity, grain) + grain);
        // Where even the midpoint is too hard, look for any smaller plan.
        bool isHard = outcome == PackingSearch::OutOfEffort &&
                      capacity != bound &&
                      (best.sizeInBytes - capacity) * 64 < best.sizeInBytes;
        capacity = isHard ? best.sizeInBytes - 1
                          : lowestToTry + (best.sizeInBytes - lowestToTry) / 2;
      }
    }
  }

  PackingPlan best;

private:
  const PackingProblem &problem;
  PackingSearch search;
  uint64_t bound;
  uint64_t grain = 0;
};

} // namespace

PackingPlan kopt::packBuffers(const PackingProblem &problem,
                              const PackingOptions &options) {
  if (problem.buffers.size() > kMostBuffersSearched)
    return bestFirstFit(problem);
  Minimizer minimizer(problem, bestFirstFit(problem));
  double effort = kDefaultEffort * options.effort;
  minimizer.minimize(effort);
  uint64_t capacity =
      options.capacityInBytes.value_or(minimizer.best.sizeInBytes);
  if (minimizer.best.sizeInBytes > capacity && !minimizer.best.optimal &&
      minimizer.attempt(capacity, effort * kEffortFactorToFit) ==
          PackingSearch::OutOfEffort)
    minimizer.minimize(effort * kEffortFactorToFit / 4);
  return std::move(minimizer.best);
}
