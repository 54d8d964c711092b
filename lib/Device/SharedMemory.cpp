//===- SharedMemory.cpp - What the bytes of shared memory hold ------------===//

#include "Device/SharedMemory.h"

using namespace kopt;
using namespace kopt::exec;
using namespace llvm;

template <typename Page>
static Page *findPage(const DenseMap<uint32_t, std::unique_ptr<Page>> &pages,
                      uint32_t number) {
  auto found = pages.find(number);
  return found == pages.end() ? nullptr : found->second.get();
}

template <typename Page>
static Page &pageOf(DenseMap<uint32_t, std::unique_ptr<Page>> &pages,
                    uint32_t number) {
  std::unique_ptr<Page> &page = pages[number];
  if (!page)
    page = std::make_unique<Page>();
  return *page;
}

Scalar SharedMemory::load(Place place, unsigned bytes) const {
  const Values *page = findPage(values, place.key() / kPageBytes);
  unsigned first = place.address % kPageBytes;
  // Only a misaligned access spans two pages.
  if (!page || first + bytes > kPageBytes)
    return {};
  Scalar whole{0};
  for (unsigned index = 0; index < bytes; ++index) {
    whole.taint |= page->taints[(first + index) / kWordBytes];
    if (whole.value && page->isKnown[first + index])
      *whole.value |= uint64_t(page->bytes[first + index]) << 8 * index;
    else
      whole.value.reset();
  }
  return whole;
}

void SharedMemory::store(Place place, unsigned bytes, Scalar value) {
  unsigned first = place.address % kPageBytes;
  if (first + bytes > kPageBytes || (!value.value && !value.taint))
    return forget(place, bytes);
  Values &page = pageOf(values, place.key() / kPageBytes);
  for (unsigned index = 0; index < bytes; ++index) {
    page.bytes[first + index] = value.value.value_or(0) >> 8 * index;
    page.isKnown[first + index] = value.value.has_value();
    Taint &taint = page.taints[(first + index) / kWordBytes];
    taint = value.taint | (bytes < kWordBytes ? taint : 0);
  }
}

void SharedMemory::forget(Place place, uint64_t bytes) {
  if (values.empty())
    return;
  for (uint64_t key = place.key(), end = key + bytes; key < end;) {
    uint64_t pageEnd = std::min(end, alignTo(key + 1, kPageBytes));
    if (Values *page = findPage(values, key / kPageBytes))
      for (; key < pageEnd; ++key) {
        page->isKnown.reset(key % kPageBytes);
        if (bytes >= kWordBytes)
          page->taints[key % kPageBytes / kWordBytes] = 0;
      }
    key = pageEnd;
  }
}

void SharedMemory::noteWrite(Place place, uint64_t bytes, Write write) {
  for (uint64_t key = place.key(), end = key + bytes; key < end;) {
    uint64_t pageEnd = std::min(end, alignTo(key + 1, kPageBytes));
    Write *page = pageOf(lastWrites, key / kPageBytes).data();
    std::fill(page + key % kPageBytes / kWordBytes,
              page + (pageEnd - 1) % kPageBytes / kWordBytes + 1, write);
    key = pageEnd;
  }
}

SharedMemory::Write SharedMemory::lastWriteTo(Place place) const {
  const Writes *page = findPage(lastWrites, place.key() / kPageBytes);
  return page ? (*page)[place.address % kPageBytes / kWordBytes] : Write{0, 0};
}
