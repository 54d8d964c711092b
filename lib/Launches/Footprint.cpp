//===- Footprint.cpp - The global memory that clusters have touched -------===//

#include "Launches/Footprint.h"

using namespace kopt::exec;
using namespace llvm;

static unsigned kindOf(Touch touch) {
  return touch.writes + 2 * touch.isStrong;
}

void Footprint::add(Span span) {
  // In a loop, an access most often starts where a recent one has ended.
  constexpr size_t kRecent = 4;
  for (Span &last : reverse(MutableArrayRef(spans).take_back(kRecent))) {
    if (last.storage == span.storage &&
        kindOf(last.touch) == kindOf(span.touch) && last.first <= span.first &&
        span.first <= last.end) {
      last.end = std::max(last.end, span.end);
      return;
    }
  }
  spans.push_back(span);
  if (spans.size() >= sizeAtNextCompaction)
    compact();
}

void Footprint::compact() {
  std::vector<Span> all = std::exchange(spans, {});
  sort(all, [](const Span &a, const Span &b) {
    return std::tuple(uintptr_t(a.storage), kindOf(a.touch), a.first) <
           std::tuple(uintptr_t(b.storage), kindOf(b.touch), b.first);
  });
  size_t limit = std::exchange(sizeAtNextCompaction, SIZE_MAX);
  for (const Span &span : all)
    add(span);
  sizeAtNextCompaction = std::max(limit, 2 * spans.size());
}

bool Footprint::isFull() const {
  constexpr size_t kMostSpans = 1 << 17;
  return spans.size() > kMostSpans;
}

/// Calls `visit` with the page, the index and the bits of each word of the
/// span.
template <typename Visit>
void MergedFootprints::forEachWord(const Footprint::Span &span, Visit visit) {
  Page *page = nullptr;
  for (uint64_t first = span.first; first < span.end;) {
    if (!page || first % kPageBytes == 0)
      page = &pages[{span.storage, first / kPageBytes}];
    uint64_t some = std::min(span.end - first, kWordBits - first % kWordBits);
    visit(*page, first % kPageBytes / kWordBits,
          maskTrailingOnes<uint64_t>(some) << first % kWordBits);
    first += some;
  }
}

bool MergedFootprints::conflictsWith(const Footprint &footprint) {
  uint64_t shared = 0;
  for (const Footprint::Span &span : footprint.spans) {
    SmallVector<unsigned, 4> kinds;
    for (Touch other :
         {Touch{false, false}, {true, false}, {false, true}, {true, true}})
      if ((other.writes || span.touch.writes) &&
          !(other.isStrong && span.touch.isStrong))
        kinds.push_back(kindOf(other));
    forEachWord(span, [&](const Page &page, size_t index, uint64_t bits) {
      for (unsigned kind : kinds)
        shared |= page[kind].empty() ? 0 : page[kind][index] & bits;
    });
  }
  return shared;
}

void MergedFootprints::merge(Footprint &footprint) {
  for (const Footprint::Span &span : std::exchange(footprint.spans, {}))
    forEachWord(span, [kind = kindOf(span.touch)](Page &page, size_t index,
                                                  uint64_t bits) {
      page[kind].resize(kPageBytes / kWordBits);
      page[kind][index] |= bits;
    });
}
