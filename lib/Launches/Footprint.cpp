//===- Footprint.cpp - The global memory that one cluster has touched -----===//

#include "Launches/Footprint.h"

using namespace kopt::exec;
using namespace llvm;

void Footprint::add(HostRange &range, const uint8_t *start, uint64_t bytes,
                    bool writes) {
  if (Span *last = spans.empty() ? nullptr : &spans.back();
      last && last->range == &range && last->writes == writes &&
      last->start <= start && start <= last->end) {
    last->end = std::max(last->end, start + bytes);
    return;
  }
  spans.push_back({&range, start, start + bytes, writes});
  if (spans.size() >= sizeAtNextCompaction)
    compact();
}

void Footprint::compact() {
  std::vector<Span> all = std::exchange(spans, {});
  sort(all, [](const Span &a, const Span &b) {
    return std::pair(a.writes, uintptr_t(a.start)) <
           std::pair(b.writes, uintptr_t(b.start));
  });
  size_t limit = std::exchange(sizeAtNextCompaction, SIZE_MAX);
  for (const Span &span : all)
    add(*span.range, span.start, span.end - span.start, span.writes);
  sizeAtNextCompaction = std::max(limit, 2 * spans.size());
}

bool Footprint::isFull() const {
  constexpr size_t kMostSpans = 1 << 15;
  return spans.size() > kMostSpans;
}

bool Footprint::conflicts() const {
  return any_of(spans, [](const Span &span) {
    return span.range->conflicts(span.start, span.end - span.start,
                                 span.writes);
  });
}

void Footprint::mark() {
  for (const Span &span : std::exchange(spans, {}))
    span.range->mark(span.start, span.end - span.start, span.writes);
}
