//===- HostStorage.cpp - Host memory that a run can put back as it was ----===//

#include "Device/Storage.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/MathExtras.h"

#include <mutex>

using namespace kopt::exec;
using namespace llvm;

namespace {

class HostStorage final : public Storage {
public:
  HostStorage(const InitialContents &contents, ZeroedArray<ByteState> states)
      : states(std::move(states)),
        whole{contents.first,
              contents.end,
              {contents.data,
               contents.state.isKnown() ? nullptr : this->states.data()}},
        pages(divideCeil(whole.end - whole.first, kPageBytes)) {}

  Stretch stretchAt(uint64_t, Intent, uint64_t &) override { return whole; }

  void preserve(uint64_t offset, uint64_t count) override {
    offset -= whole.first;
    for (uint64_t index = offset / kPageBytes;
         index * kPageBytes < offset + count; ++index) {
      Page &page = pages[index];
      if (page.isSaved.load(std::memory_order_acquire))
        continue;
      std::scoped_lock lock(locks[index % locks.size()]);
      ArrayRef<uint8_t> own = valuesOf(index);
      if (!page.isSaved && (own.front() || own.drop_front() != own.drop_back()))
        page.saved = own.vec();
      page.isSaved.store(true, std::memory_order_release);
    }
  }

  void restore() override {
    for (auto [index, page] : enumerate(pages)) {
      if (!page.isSaved)
        continue;
      MutableArrayRef<uint8_t> own = valuesOf(index);
      if (page.saved.empty())
        fill(own, 0);
      copy(page.saved, own.begin());
      (whole.bytes + index * kPageBytes).setStates(own.size(), ByteState());
    }
  }

private:
  static constexpr uint64_t kPageBytes = 1 << 14;

  struct Page {
    std::atomic<bool> isSaved = false;
    /// Empty if it had only zeros.
    std::vector<uint8_t> saved;
  };

  MutableArrayRef<uint8_t> valuesOf(uint64_t page) const {
    return {whole.bytes.values + page * kPageBytes,
            std::min(kPageBytes, whole.end - whole.first - page * kPageBytes)};
  }

  ZeroedArray<ByteState> states;
  Stretch whole;
  std::vector<Page> pages;
  std::array<std::mutex, 16> locks;
};

} // namespace

std::unique_ptr<Storage>
kopt::exec::createHostStorage(const InitialContents &contents) {
  assert(!contents.state.isUnknown() && "a run knows each written byte");
  ZeroedArray<ByteState> states(
      contents.state.isKnown() ? 0 : contents.end - contents.first);
  if (!states.data())
    return nullptr;
  return std::make_unique<HostStorage>(contents, std::move(states));
}
