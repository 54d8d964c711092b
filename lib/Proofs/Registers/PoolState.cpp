//===- PoolState.cpp - The state of a block's warps in the search ---------===//

#include "Proofs/Registers/PoolState.h"

using namespace kopt;
using namespace llvm;

/// How far one group may run ahead in a loop before kopt stops tying the others
/// to its decisions.
static constexpr size_t kLongestLead = 6;

std::string PoolState::fingerprint() const {
  std::string bytes;
  auto add = [&](auto... fields) {
    (bytes.append(reinterpret_cast<const char *>(&fields), sizeof(fields)),
     ...);
  };
  for (const GroupState &group : groups) {
    add(group.step, group.isWaiting, group.hasArrivedAtCluster,
        uint16_t(group.loaded.size()));
    for_each(group.written, add);
    for (auto [load, value] : group.loaded)
      add(uintptr_t(load), value);
  }
  add(hasTriedAlloc, isReal, uint16_t(arrivals.size()));
  for (auto [barrier, warps] : arrivals)
    add(uint8_t(barrier.first), uint8_t(barrier.second), uint8_t(warps));
  for_each(cells, add);
  for (const auto &[key, known] : outcomes) {
    add(key, known.isForgotten, uint8_t(known.values.size()));
    bytes.append(known.values.begin(), known.values.end());
    bytes.append(known.cursors.begin(), known.cursors.end());
  }
  return bytes;
}

void PoolState::publishWrites() {
  for (auto [index, cell] : enumerate(cells)) {
    // The final value is the last write of one of the groups.
    int16_t last = kUnwritten;
    for (GroupState &group : groups)
      if (int16_t own = std::exchange(group.written[index], kUnwritten);
          own != kUnwritten)
        last = last == kUnwritten || last == own ? own : kUnknownByte;
    if (last != kUnwritten)
      cell = last;
  }
}

void PoolState::forgetSpentOutcomes(ArrayRef<PoolProgram> programs) {
  for (auto it = outcomes.begin(); it != outcomes.end();) {
    Outcomes &known = it->second;
    auto canReachKey = [&](size_t group) {
      return binary_search(programs[group].steps[groups[group].step].ahead.keys,
                           it->first);
    };
    std::optional<uint8_t> slowest;
    for (auto [group, cursor] : enumerate(known.cursors))
      if (canReachKey(group))
        slowest = std::min(slowest.value_or(cursor), cursor);
    if (!slowest) {
      it = outcomes.erase(it);
      continue;
    }
    known.values.erase(known.values.begin(), known.values.begin() + *slowest);
    for (auto [group, cursor] : enumerate(known.cursors))
      cursor = canReachKey(group) ? cursor - *slowest : 0;
    if (known.values.size() > kLongestLead)
      known = {{}, SmallVector<uint8_t, 8>(groups.size()), true};
    ++it;
  }
}
