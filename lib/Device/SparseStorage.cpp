//===- SparseStorage.cpp - Arrays of any size, allocated page by page -----===//

#include "Device/Storage.h"

#include "llvm/ADT/DenseMap.h"
#include "llvm/Support/Allocator.h"

using namespace kopt::exec;
using namespace llvm;

namespace {

class SparseStorage final : public Storage {
public:
  explicit SparseStorage(InitialContents given) : contents(std::move(given)) {
    blank.states.fill(contents.state);
  }

  Stretch stretchAt(uint64_t offset, Intent intent, uint64_t &work) override {
    uint64_t start = offset / kPageBytes * kPageBytes;
    uint64_t first = std::max(start, contents.first),
             end = std::min(start + kPageBytes, contents.end);
    auto stretchOf = [&](Page &page) {
      return Stretch{first, end,
                     Bytes{page.values.data(), page.states.data()} +
                         (first - start)};
    };
    if (Page *page = pages.lookup(start))
      return stretchOf(*page);
    if (intent == WriteUnknown && contents.state.isUnknown())
      return stretchOf(discarded);
    uint8_t *given =
        contents.data ? contents.data + (first - contents.first) : nullptr;
    if (intent == Read && !contents.generate)
      return given ? Stretch{first, end, {given, blank.states.data()}}
                   : stretchOf(blank);

    work += sizeof(Page) / kBytesPerWork;
    Stretch own = stretchOf(*(pages[start] = new (memory) Page(blank)));
    if (given)
      std::copy_n(given, end - first, own.bytes.values);
    else if (contents.generate)
      contents.generate(first - contents.first,
                        {own.bytes.values, size_t(end - first)});
    return own;
  }

  void restore() override {
    pages.clear();
    memory.Reset();
  }

private:
  static constexpr uint64_t kPageBytes = 256;

  /// Arrays that overlap may disagree on their alignment. The padding at the
  /// end keeps a lane's access within the page even then.
  struct Page {
    std::array<uint8_t, kPageBytes + kMostLaneBytes> values = {};
    std::array<ByteState, kPageBytes + kMostLaneBytes> states = {};
  };

  InitialContents contents;
  Page blank, discarded;
  DenseMap<uint64_t, Page *> pages;
  BumpPtrAllocator memory;
};

} // namespace

std::unique_ptr<Storage>
kopt::exec::createSparseStorage(InitialContents contents) {
  return std::make_unique<SparseStorage>(std::move(contents));
}
