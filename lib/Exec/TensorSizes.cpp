//===- TensorSizes.cpp - How many bytes a tensor copy moves ---------------===//

#include "Exec/TensorSizes.h"

using namespace kopt;
using namespace kopt::exec;
using namespace llvm;

TensorSizes::TensorSizes(TensorCopies copies, const Layout &layout)
    : seen(std::move(copies)), layout(layout) {
  for (auto [copy, next] :
       zip(seen.all, drop_begin(seen.all, !seen.all.empty())))
    if (copy.map == next.map) {
      uint64_t &pitch = pitches.try_emplace(copy.map, UINT64_MAX).first->second;
      pitch = std::min<uint64_t>(pitch, next.address - copy.address);
    }
  for (size_t mostUnknowns : {size_t(1), size_t(1), SIZE_MAX})
    for (const auto &[phase, bytes] : seen.phases)
      solve(phase, bytes, mostUnknowns);
}

uint64_t TensorSizes::roomAmong(TensorCopy copy,
                                const std::multiset<TensorCopy> &others) const {
  const Layout::Variable *variable = layout.variableNear(copy.address);
  uint64_t room = variable && variable->holds(copy.address, 1)
                      ? variable->end() - copy.address
                      : 0;
  if (auto pitch = pitches.find(copy.map); pitch != pitches.end())
    room = std::min(room, pitch->second);
  for (TensorCopy other : others)
    if (other.address > copy.address)
      room = std::min<uint64_t>(room, other.address - copy.address);
  return room;
}

uint64_t TensorSizes::roomAt(TensorCopy copy) const {
  auto next = seen.starts.upper_bound(copy.address);
  return next == seen.starts.end() ? roomAmong(copy, {})
                                   : roomAmong(copy, {{0, *next}});
}

void TensorSizes::solve(const std::multiset<TensorCopy> &copies, uint64_t bytes,
                        size_t mostUnknowns) {
  struct Unknown {
    uint64_t count = 0;
    /// The room up to any known start, and up to the next copy of this phase.
    std::array<uint64_t, 2> rooms = {UINT64_MAX, UINT64_MAX};
  };
  std::map<uint64_t, Unknown> unknowns;
  for (TensorCopy copy : copies) {
    if (std::optional<uint64_t> known = bytesOf(copy.map)) {
      bytes -= std::min(bytes, *known);
      continue;
    }
    auto &[count, rooms] = unknowns[copy.map];
    ++count;
    rooms = {std::min(rooms[0], roomAt(copy)),
             std::min(rooms[1], roomAmong(copy, copies))};
  }
  if (unknowns.size() > mostUnknowns)
    return;
  std::array<uint64_t, 2> totals = {};
  for (const auto &[map, unknown] : unknowns)
    for (auto [total, room] : zip(totals, unknown.rooms))
      total += unknown.count * room;
  // The tighter bounds are wrong where buffers share bytes.
  bool isLoose = totals[0] < bytes;
  uint64_t slack = totals[isLoose] - std::min(totals[isLoose], bytes);
  for (const auto &[map, unknown] : unknowns) {
    uint64_t room = unknown.rooms[isLoose];
    sizes[map] = unknowns.size() == 1
                     ? bytes / unknown.count
                     : room - std::min(room, slack / unknown.count);
  }
}

std::optional<uint64_t> TensorSizes::bytesOf(uint64_t map) const {
  auto found = sizes.find(map);
  return found == sizes.end() ? std::nullopt : std::optional(found->second);
}

MapFacts EditedMap::facts() const {
  using event::MapEdit;
  // Indexed by `.elemtype`. The sub-byte types come after these.
  constexpr uint8_t kElementBytes[] = {1, 2, 4, 4, 8, 8, 2, 4, 4, 8, 2, 4, 4};
  constexpr uint64_t kHighestRank = 5;
  auto get = [&](MapEdit::Field field, uint64_t dimension = 0) {
    auto found = fields.find({field, dimension});
    return found == fields.end() ? std::nullopt : found->second;
  };
  std::optional<uint64_t> type = get(MapEdit::ElementType),
                          last = get(MapEdit::Rank);
  if (!type || *type >= std::size(kElementBytes) || !last ||
      *last >= kHighestRank)
    return {};
  uint64_t bytes = kElementBytes[*type];
  for (uint64_t dimension = 0; dimension <= *last; ++dimension) {
    std::optional<uint64_t> box = get(MapEdit::Box, dimension);
    if (!box || get(MapEdit::ElementStride, dimension) != 1u)
      return {std::nullopt, kElementBytes[*type]};
    bytes *= *box;
  }
  return {bytes, kElementBytes[*type]};
}
