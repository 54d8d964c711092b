//===- PackingSearch.cpp - Does a set of buffers fit in a capacity? -------===//

#include "Packing/PackingSearch.h"

#include "llvm/ADT/Sequence.h"
#include "llvm/Support/xxhash.h"

using namespace kopt;
using namespace llvm;

static constexpr uint64_t kNowhere = std::numeric_limits<uint64_t>::max();
static constexpr size_t kMostFailuresKept = 1 << 22;

/// Alignments are powers of two, and this is the search's hottest arithmetic.
static uint64_t roundUp(uint64_t value, uint64_t alignment) {
  return (value + alignment - 1) & ~(alignment - 1);
}

PackingSearch::PackingSearch(const PackingProblem &problem)
    : positions(problem.buffers.size()) {
  uint64_t sizeBits = 0;
  for (const PackingProblem::Buffer &buffer : problem.buffers)
    sizeBits |= buffer.sizeInBytes;
  for (const PackingProblem::Buffer &buffer : problem.buffers) {
    Item &item =
        items.emplace_back(Item{buffer.sizeInBytes, buffer.alignment, {}, {}});
    BitVector &row = adjacency.emplace_back(problem.buffers.size());
    for (unsigned other : buffer.conflicts.set_bits()) {
      if (item.size && problem.buffers[other].sizeInBytes) {
        item.neighbours.push_back(other);
        row.set(other);
      }
    }
    if (sizeBits % item.alignment && !is_contained(granules, item.alignment))
      granules.push_back(item.alignment);
  }
  findCliques(problem);
  overflowCounts.resize(cliques.size());
  findBound();
}

/// Grows cliques greedily until they cover every conflict, or until there are
/// too many. They only bound and guide the search, so a missing clique only
/// costs time.
void PackingSearch::findCliques(const PackingProblem &problem) {
  std::vector<BitVector> uncovered = adjacency;
  auto grow = [&](unsigned seed) {
    BitVector members(items.size()), open = adjacency[seed];
    members.set(seed);
    BitVector wanted = uncovered[seed];
    while (open.any()) {
      wanted &= open;
      auto candidates = wanted.any() ? wanted.set_bits() : open.set_bits();
      unsigned next = *candidates.begin();
      for (unsigned other : candidates)
        if (problem.buffers[other].sizeInBytes >
            problem.buffers[next].sizeInBytes)
          next = other;
      members.set(next);
      open &= adjacency[next];
    }
    std::vector<unsigned> &clique = cliques.emplace_back();
    for (unsigned member : members.set_bits()) {
      clique.push_back(member);
      uncovered[member].reset(members);
      items[member].cliques.push_back(cliques.size() - 1);
    }
  };
  // Start from the buffers with few conflicts. Each is in few cliques, so
  // growing from it finds them reliably.
  auto seeds = to_vector(seq<unsigned>(items.size()));
  stable_sort(seeds, [&](unsigned left, unsigned right) {
    return items[left].neighbours.size() < items[right].neighbours.size();
  });
  for (unsigned seed : seeds)
    while (items[seed].cliques.empty() ||
           (uncovered[seed].any() && cliques.size() < 2 * items.size() + 64))
      grow(seed);
}

/// The least height at which the clique's unplaced members can end.
uint64_t PackingSearch::heightOf(unsigned clique) const {
  uint64_t height = 0;
  for (uint64_t granule : granules) {
    // Members aligned to the granule fill whole granules, except for the top
    // member.
    uint64_t floor = kNowhere, total = 0, mostPadding = 0;
    for (unsigned member : cliques[clique]) {
      const Item &item = items[member];
      if (positions[member].placed || item.alignment < granule)
        continue;
      floor = std::min(floor, positions[member].lowest);
      total += roundUp(item.size, granule);
      mostPadding =
          std::max(mostPadding, roundUp(item.size, granule) - item.size);
    }
    if (floor != kNowhere)
      height = std::max(height, floor + total - mostPadding);
  }
  return height;
}

/// Like `heightOf`, but exact for the clique on its own: it tries every order,
/// with padding. Any height above `limit` is returned as `limit + 1`, and 0
/// means that the clique is too large to try.
uint64_t PackingSearch::stackedHeightOf(unsigned clique, uint64_t limit,
                                        size_t mostMembers) {
  SmallVector<unsigned, 16> open;
  uint64_t total = 0;
  for (unsigned member : cliques[clique]) {
    if (!positions[member].placed) {
      open.push_back(member);
      total += items[member].size;
    }
  }
  if (open.size() > mostMembers)
    return 0;
  stacks.resize(std::max(stacks.size(), size_t(1) << open.size()), kNowhere);
  // Each entry is a subset and the bytes outside it, by rising size of subset.
  SmallVector<std::pair<unsigned, uint64_t>, 64> reached{{0, total}};
  stacks[0] = 0;
  for (size_t next = 0; next < reached.size(); ++next) {
    auto [subset, left] = reached[next];
    for (auto [bit, member] : enumerate(open)) {
      const Item &item = items[member];
      uint64_t offset = roundUp(
          std::max(stacks[subset], positions[member].lowest), item.alignment);
      unsigned larger = subset | 1u << bit;
      if (larger == subset || offset + left > limit)
        continue;
      if (stacks[larger] == kNowhere)
        reached.emplace_back(larger, left - item.size);
      stacks[larger] = std::min(stacks[larger], offset + item.size);
    }
  }
  effortLeft -= int64_t(reached.size() * open.size());
  uint64_t height = std::min(stacks[(size_t(1) << open.size()) - 1], limit + 1);
  for (auto [subset, left] : reached)
    stacks[subset] = kNowhere;
  return height;
}

void PackingSearch::findBound() {
  std::vector<std::pair<uint64_t, unsigned>> tallest;
  tallest.reserve(cliques.size());
  for (unsigned clique = 0; clique < cliques.size(); ++clique)
    tallest.emplace_back(heightOf(clique), clique);
  sort(tallest, std::greater());
  constexpr size_t kCliquesStacked = 4, kMostMembers = 16;
  for (auto [height, clique] : ArrayRef(tallest).take_front(kCliquesStacked)) {
    bound = std::max(bound, height);
    // A tight limit keeps most subsets out of reach.
    for (uint64_t slack = 0; granules.size() > 1; slack = 2 * slack + 64) {
      uint64_t limit = bound + slack,
               stacked = stackedHeightOf(clique, limit, kMostMembers);
      bound = std::max(bound, stacked);
      if (stacked <= limit)
        break;
    }
  }
}

void PackingSearch::set(unsigned item, Position position) {
  trail.emplace_back(item, std::exchange(positions[item], position));
}

void PackingSearch::undoTo(size_t mark) {
  for (; trail.size() > mark; trail.pop_back())
    positions[trail.back().first] = trail.back().second;
}

bool PackingSearch::changesFit(size_t mark) {
  constexpr size_t kMostMembersStacked = 12;
  uint64_t largestGranule = *max_element(granules);
  BitVector touched(cliques.size());
  for (auto &[item, previous] : drop_begin(trail, mark)) {
    if (positions[item].lowest + items[item].size > capacity)
      return false;
    effortLeft -= int64_t(items[item].cliques.size());
    for (unsigned clique : items[item].cliques)
      touched.set(clique);
  }
  for (unsigned clique : touched.set_bits()) {
    effortLeft -= int64_t(cliques[clique].size() * granules.size());
    uint64_t height = heightOf(clique);
    // Padding matters only where there is little room to spare.
    bool isTight =
        granules.size() > 1 && capacity - height < 2 * largestGranule;
    if (height > capacity ||
        (isTight &&
         stackedHeightOf(clique, capacity, kMostMembersStacked) > capacity)) {
      ++overflowCounts[clique];
      return false;
    }
  }
  return true;
}

void PackingSearch::place(unsigned item) {
  uint64_t offset = positions[item].lowest;
  set(item, {offset, offset, true});
  for (unsigned other : items[item].neighbours) {
    uint64_t rest = roundUp(offset + items[item].size, items[other].alignment);
    if (!positions[other].placed && rest > positions[other].rest)
      set(other, {rest, std::max(rest, positions[other].lowest), false});
  }
}

/// Rules out the offset at which the item would rest now, so that it must rest
/// on a neighbour that is not placed yet. Returns false if there is none.
bool PackingSearch::liftAboveNeighbour(unsigned item) {
  uint64_t lowestTop = kNowhere;
  effortLeft -= int64_t(items[item].neighbours.size());
  for (unsigned other : items[item].neighbours)
    if (!positions[other].placed)
      lowestTop =
          std::min(lowestTop, positions[other].lowest + items[other].size);
  if (lowestTop == kNowhere)
    return false;
  set(item,
      {positions[item].rest, roundUp(lowestTop, items[item].alignment), false});
  return true;
}

/// The lowest offset at which some buffer of the group can rest. Null if the
/// state cannot fit, or if a better one is searched elsewhere.
std::optional<uint64_t>
PackingSearch::raiseToNextLevel(ArrayRef<unsigned> group) {
  uint64_t level = kNowhere;
  for (unsigned item : group)
    if (positions[item].lowest == positions[item].rest)
      level = std::min(level, positions[item].lowest);
  if (level == kNowhere)
    return std::nullopt;

  // No further buffer goes below the level, and a buffer at the level must rest
  // on something.
  size_t mark = trail.size();
  for (unsigned item : group) {
    Position position = positions[item];
    if (position.lowest == position.rest || position.lowest > level)
      continue;
    if (position.rest + items[item].size <= level)
      return std::nullopt;
    set(item, {position.rest, level, false});
  }
  for (unsigned item : group)
    if (positions[item].lowest == level && positions[item].rest < level &&
        !liftAboveNeighbour(item))
      return std::nullopt;
  return changesFit(mark) ? std::optional(level) : std::nullopt;
}

std::vector<unsigned> PackingSearch::chooseCandidates(ArrayRef<unsigned> group,
                                                      uint64_t level) {
  auto isCandidate = [&](unsigned item) {
    return !positions[item].placed && positions[item].lowest == level;
  };
  BitVector open(cliques.size());
  for (unsigned item : make_filter_range(group, isCandidate))
    for (unsigned clique : items[item].cliques)
      open.set(clique);
  unsigned best = 0;
  double bestUrgency = -1;
  for (unsigned clique : open.set_bits()) {
    effortLeft -= int64_t(cliques[clique].size() * (granules.size() + 1));
    double ways = double(count_if(cliques[clique], isCandidate)) +
                  (heightOf(clique) < capacity);
    double urgency = (1 + overflowCounts[clique]) / ways;
    if (urgency > bestUrgency)
      std::tie(best, bestUrgency) = std::pair(clique, urgency);
  }
  std::vector<unsigned> candidates;
  copy_if(cliques[best], std::back_inserter(candidates), isCandidate);
  stable_sort(candidates, [&](unsigned left, unsigned right) {
    return items[left].priority > items[right].priority;
  });
  return candidates;
}

PackingSearch::Outcome PackingSearch::branch(ArrayRef<unsigned> group) {
  while (std::optional<uint64_t> level = raiseToNextLevel(group)) {
    effortLeft -= int64_t(8 * group.size());
    if (effortLeft < 0)
      return OutOfEffort;
    std::vector<unsigned> candidates = chooseCandidates(group, *level);
    size_t mark = trail.size();
    for (unsigned item : candidates) {
      place(item);
      if (Outcome outcome =
              changesFit(mark) ? solveComponents(group) : Impossible;
          outcome != Impossible)
        return outcome;
      undoTo(mark);
    }
    if (!all_of(candidates,
                [&](unsigned item) { return liftAboveNeighbour(item); }) ||
        !changesFit(mark))
      break;
  }
  return Impossible;
}

PackingSearch::Outcome PackingSearch::solve(ArrayRef<unsigned> group) {
  std::vector<uint64_t> state;
  for (unsigned item : group)
    state.insert(state.end(),
                 {item, positions[item].rest, positions[item].lowest});
  // The shift keeps clear of the two keys that DenseMap reserves.
  uint64_t hash = xxh3_64bits({reinterpret_cast<uint8_t *>(state.data()),
                               state.size() * sizeof(uint64_t)}) >>
                  1;
  state = {};
  if (auto known = failures.find(hash);
      known != failures.end() && known->second >= capacity)
    return Impossible;
  Outcome outcome = branch(group);
  if (outcome == Impossible && failures.size() < kMostFailuresKept)
    failures[hash] = capacity;
  return outcome;
}

PackingSearch::Outcome
PackingSearch::solveComponents(ArrayRef<unsigned> group) {
  BitVector open(items.size());
  for (unsigned item : group)
    open[item] = !positions[item].placed;
  std::vector<std::pair<double, std::vector<unsigned>>> parts;
  while (open.any()) {
    std::vector<unsigned> part{unsigned(open.find_first())};
    open.reset(part.front());
    BitVector found;
    for (size_t i = 0; i < part.size() && open.any(); ++i) {
      if (!open.anyCommon(adjacency[part[i]]))
        continue;
      found = open;
      found &= adjacency[part[i]];
      open.reset(found);
      for (unsigned item : found.set_bits())
        part.push_back(item);
    }
    effortLeft -= int64_t(part.size() * (8 + items.size() / 64));
    sort(part);
    parts.emplace_back(0, std::move(part));
  }
  // The part that is most likely to fail goes first.
  if (parts.size() > 1) {
    for (auto &[risk, part] : parts)
      for (unsigned item : part)
        risk = std::max(risk, overflowCounts[items[item].cliques.front()]);
    stable_sort(parts, [](auto &left, auto &right) {
      return left.first > right.first;
    });
  }
  for (auto &[risk, part] : parts)
    if (Outcome outcome = solve(part); outcome != Fits)
      return outcome;
  return Fits;
}

/// Long-lived and large buffers go first. Restarts vary the balance of the two,
/// and add noise.
void PackingSearch::choosePriorities() {
  auto uniform = [&] {
    return double(random() >> 11) / double(uint64_t(1) << 53);
  };
  unsigned style = restarts % 3;
  double noise = restarts < 3 ? 0 : uniform();
  for (Item &item : items) {
    auto span = double(item.cliques.size()), size = double(item.size);
    item.priority = style == 0   ? span * size
                    : style == 1 ? span * span * span * size
                                 : span;
    item.priority *= 1 + noise * uniform();
  }
  for (double &count : overflowCounts)
    count *= 0.5;
}

/// 1, 1, 2, 1, 1, 2, 4, ...: Luby, Sinclair and Zuckerman's restart lengths.
static int64_t luby(unsigned index) {
  while (!isPowerOf2_32(index + 1))
    index -= bit_floor(index) - 1;
  return (index + 1) / 2;
}

PackingSearch::Outcome PackingSearch::fit(uint64_t capacityInBytes,
                                          int64_t effort) {
  capacity = capacityInBytes;
  undoTo(0);
  if (lowerBound() > capacity)
    return Impossible;
  // The effort of a few complete descents of the search tree.
  int64_t unit = 20'000;
  for (const std::vector<unsigned> &clique : cliques)
    unit += int64_t(clique.size() * granules.size() * items.size());
  auto all = to_vector(seq<unsigned>(items.size()));
  for (unsigned round = 1; effort > 0; ++round, ++restarts) {
    undoTo(0);
    choosePriorities();
    effortLeft = std::min(effort, unit * luby(round));
    effort -= effortLeft;
    if (Outcome outcome = solveComponents(all); outcome != OutOfEffort)
      return outcome;
  }
  return OutOfEffort;
}

std::vector<uint64_t> PackingSearch::offsets() const {
  std::vector<uint64_t> result;
  result.reserve(positions.size());
  for (const Position &position : positions)
    result.push_back(position.lowest);
  return result;
}
