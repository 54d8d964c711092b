//===- UnwrittenReads.cpp - Loads of shared bytes that nothing ever writes ===//
//
// Such a load is not a fault, since its value may be discarded. But it suggests
// that a block size that kopt made up is smaller than the kernel expects.
//
//===----------------------------------------------------------------------===//

#include "Checks/Check.h"

using namespace kopt;
using namespace kopt::exec;
using namespace llvm;

namespace {

class UnwrittenReads : public Check {
public:
  using Check::Check;

  void onSharedAccess(const SharedAccess &access) override {
    constexpr size_t kMostPlaces = 256;
    if (access.kind != SharedAccess::Read || !access.chunks.empty() ||
        access.isSizeInferred || !access.step.isCertain() ||
        places.size() >= kMostPlaces)
      return;
    for (unsigned lane :
         {countr_zero(access.present), int(Log2_32(access.present))}) {
      Place last = access.targets[lane].place;
      last.address += access.bytes - 1;
      if (!isWritten(last))
        places.push_back(last);
    }
  }

  void onEnd() override {
    seen.readsUnwritten =
        !all_of(places, [&](Place place) { return isWritten(place); });
  }

private:
  bool isWritten(Place place) const {
    return run.device.memory.lastWriteTo(place).serial;
  }

  /// The addresses that nothing had written when they were read.
  std::vector<Place> places;
};

} // namespace

std::unique_ptr<Check> exec::createUnwrittenReads(CheckContext &context) {
  return context.run.real ? nullptr : std::make_unique<UnwrittenReads>(context);
}
