//===- GlobalHistory.cpp - Who has touched each part of global memory -----===//

#include "Checks/GlobalHistory.h"

using namespace kopt;
using namespace kopt::exec;
using namespace llvm;

std::optional<uint32_t> GlobalHistory::add(const Accessor &accessor) {
  if (accessors.size() == kSeveral / kWarpSize)
    return std::nullopt;
  accessors.push_back(accessor);
  return accessors.size() - 1;
}

GlobalHistory::List GlobalHistory::makeList(Several entries) {
  if (unused.empty()) {
    unused.push_back(several.size());
    several.emplace_back();
  }
  List list;
  list.first.bits = kSeveral + unused.back();
  several[unused.back()] = std::move(entries);
  unused.pop_back();
  return list;
}

void GlobalHistory::split(std::vector<Cell> &page, size_t count) {
  std::vector<Cell> old = std::exchange(page, std::vector<Cell>(count));
  for (size_t index = 0, parts = old.empty() ? 0 : count / old.size();
       parts && index < count; ++index) {
    page[index] = old[index / parts];
    for (List *list : {&page[index].writes, &page[index].reads})
      if (index % parts && list->first.bits & kSeveral)
        *list = makeList(several[list->first.bits - kSeveral]);
  }
}

std::pair<MutableArrayRef<GlobalHistory::Cell>, unsigned>
GlobalHistory::cellsAt(const Storage *storage, uint64_t offset, uint64_t bytes,
                       uint64_t &work) {
  if (PageKey key{storage, offset / kPageBytes}; key != lastKey) {
    lastKey = key;
    lastPage = &pages[key];
  }
  size_t needed = kPageBytes >> countr_zero(offset | bytes | kWidestCell);
  if (lastPage->size() < needed) {
    split(*lastPage, needed);
    work += (sizeof(*pages.begin()) + needed * sizeof(Cell)) / kBytesPerWork;
  }
  unsigned shift = Log2_64(kPageBytes) - countr_zero(lastPage->size());
  return {MutableArrayRef(*lastPage)
              .drop_front(offset % kPageBytes >> shift)
              .take_front(bytes >> shift),
          1u << shift};
}

/// Keeps only the last entry of each lane for each instruction.
void GlobalHistory::dropRepeats(SmallVectorImpl<Entry> &entries) const {
  DenseSet<std::pair<const Site *, unsigned>> seen;
  uint64_t cluster = 0;
  auto kept = entries.rbegin();
  for (Entry entry : reverse(entries)) {
    const Accessor &own = accessors[entry.accessor()];
    // A cluster's entries are mostly adjacent, so clearing keeps the set small.
    if (std::exchange(cluster, own.cluster) != own.cluster)
      seen.clear();
    if (seen.insert({own.site, own.stamp.warp * kWarpSize + entry.lane()})
            .second)
      *kept++ = entry;
  }
  entries.erase(entries.begin(), kept.base());
}

void GlobalHistory::appendToOthers(List &list, Entry entry, uint64_t &work) {
  constexpr size_t kFewestToSift = 16;
  if (!(list.first.bits & kSeveral)) {
    auto [others, strong] = entriesOf(list);
    list = makeList(
        {SmallVector<Entry, 2>(others), SmallVector<Entry, 2>(strong)});
    work += sizeof(Several) / kBytesPerWork;
  }
  Several &own = several[list.first.bits - kSeveral];
  SmallVectorImpl<Entry> &entries =
      accessors[entry.accessor()].isStrongForAll() ? own.strong : own.others;
  if (!entries.empty() && entries.back().bits == entry.bits)
    return;
  if (entries.size() >= kFewestToSift && entries.size() == entries.capacity()) {
    dropRepeats(entries);
    entries.reserve(2 * entries.size());
  }
  entries.push_back(entry);
  work += 2;
}
