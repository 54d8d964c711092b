//===- MapFences.cpp - Tensor maps that the kernel changes ----------------===//

#include "Checks/Check.h"

using namespace kopt;
using namespace kopt::exec;
using namespace llvm;

namespace {

class MapFences : public Check {
public:
  using Check::Check;

  EventKinds watchedKinds() const override {
    using namespace event;
    return kindsOf<MapEdit, MapPublish, BulkCopy>();
  }

  void onInstruction(const Step &step) override {
    const auto *edit = step.as<event::MapEdit>();
    const auto *publish = step.as<event::MapPublish>();
    Input written = publish ? publish->to
                    : !edit ? Input()
                    : edit->inShared && !step.site.reachesShared
                        ? edit->inShared.address
                        : edit->inGlobal;
    if (std::optional<uint64_t> map =
            written ? step.numberOf(written) : std::nullopt)
      changes[*map] = {step.actor(), order.now(step.warp.index)};
    const auto *copy = step.as<event::BulkCopy>();
    if (changes.empty() || !copy || copy->mode == event::BulkCopy::Plain)
      return;
    auto found = changes.find(step.numberOf(copy->global).value_or(0));
    if (found == changes.end() ||
        run.device.mapFences.separates({found->second.stamp},
                                       order.clockOf(step.warp.index)))
      return;
    Actor writer = found->second.actor;
    if (isNew(Rule::ProxyFenceMissing, step.site.event, writer.event))
      report({Rule::ProxyFenceMissing,
              step.actor(),
              "a copy of " + nameOf(step) +
                  " uses a tensor map that the kernel has changed, with no "
                  "release and acquire of the map between the two",
              "run fence.proxy.tensormap::generic.release after the change, "
              "and its acquire before the copy",
              {{writer.event, nameOf(writer.warp) + " changes it here"}},
              0,
              writer.event});
  }

private:
  struct Change {
    Actor actor;
    Stamp stamp;
  };

  /// By the map's address in global memory.
  std::map<uint64_t, Change> changes;
};

} // namespace

std::unique_ptr<Check> exec::createMapFences(CheckContext &context) {
  return std::make_unique<MapFences>(context);
}
