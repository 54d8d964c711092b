//===- HostRange.cpp - Host memory that a run can put back as it was ------===//

#include "Device/HostRange.h"

using namespace kopt::exec;
using namespace llvm;

static constexpr uint64_t kWordBits = 64;

HostRange::HostRange(uint8_t *data, uint64_t bytes)
    : data(data), bytes(bytes), pages(divideCeil(bytes, kPageBytes)) {}

MutableArrayRef<uint8_t> HostRange::bytesOf(uint64_t page) const {
  return {data + page * kPageBytes,
          std::min(kPageBytes, bytes - page * kPageBytes)};
}

void HostRange::preserve(const uint8_t *start, uint64_t count) {
  for (uint64_t index = (start - data) / kPageBytes;
       index * kPageBytes < start - data + count; ++index) {
    Page &page = pages[index];
    if (page.isSaved.load(std::memory_order_acquire))
      continue;
    std::scoped_lock lock(locks[index % locks.size()]);
    ArrayRef<uint8_t> own = bytesOf(index);
    if (!page.isSaved && (own.front() || own.drop_front() != own.drop_back()))
      page.saved = own.vec();
    page.isSaved.store(true, std::memory_order_release);
  }
}

void HostRange::restore() {
  for (auto [index, page] : enumerate(pages)) {
    if (page.isSaved && page.saved.empty())
      fill(bytesOf(index), 0);
    copy(page.saved, bytesOf(index).begin());
    page.marks.clear();
  }
}

/// Calls `visit` with each word of bits that the bytes have, until it says
/// true.
template <typename Visit>
static bool anyWord(uint64_t first, uint64_t count, Visit visit) {
  for (uint64_t end = first + count; first < end;) {
    uint64_t some = std::min(end - first, kWordBits - first % kWordBits);
    if (visit(first, maskTrailingOnes<uint64_t>(some) << first % kWordBits))
      return true;
    first += some;
  }
  return false;
}

void HostRange::mark(const uint8_t *start, uint64_t count, bool writes) {
  anyWord(start - data, count, [&](uint64_t offset, uint64_t bits) {
    auto &marks = pages[offset / kPageBytes].marks;
    marks.resize(kPageBytes / kWordBits);
    marks[offset % kPageBytes / kWordBits][writes] |= bits;
    return false;
  });
}

bool HostRange::conflicts(const uint8_t *start, uint64_t count,
                          bool writes) const {
  return anyWord(start - data, count, [&](uint64_t offset, uint64_t bits) {
    const auto &marks = pages[offset / kPageBytes].marks;
    if (marks.empty())
      return false;
    auto [read, written] = marks[offset % kPageBytes / kWordBits];
    return bool(bits & (written | (writes ? read : 0)));
  });
}
