//===- SharedCells.cpp - The bytes of shared memory that choose roles -----===//

#include "Proofs/Registers/SharedCells.h"

using namespace kopt;
using namespace llvm;

static constexpr size_t kMostCells = 256;

SmallVector<SharedCells::Place, 4> SharedCells::placesReadAt(const Route &route,
                                                             unsigned step) {
  const ThreadFlow &flow = route.flow;
  EventSite site = route.eventAt(step);
  const auto *load = site ? site->as<event::MemoryLoad>() : nullptr;
  if (!load || load->at.window != Window::OwnBlock)
    return {};
  std::optional<Place> first;
  for (unsigned thread = 0; thread < flow.threadCount; ++thread) {
    if (!route.threads[thread] || !flow.reaching(step)[thread])
      continue;
    SharedAddress address = flow.addressFor(site[load->at.address], thread);
    if (!address.offset || (first && first->second != address.offset))
      return {};
    first = {*address.variable, *address.offset};
  }
  SmallVector<Place, 4> places;
  for (unsigned byte = 0; byte < site.call->getType()->getIntegerBitWidth() / 8;
       ++byte)
    places.emplace_back(first->first, first->second + byte);
  return places;
}

SharedCells::SharedCells(ArrayRef<const Route *> warps,
                         const ExpressionTable &expressions) {
  for (const Route *route : warps) {
    auto changesRegisters = [&](unsigned step) {
      return route->eventAt(step) &&
             route->eventAt(step)->is<event::SetRegisters>();
    };
    for (auto [index, step] : enumerate(route->steps)) {
      if (!step.decision.provenance.fromSharedLoad ||
          none_of(route->regionOf(index), changesRegisters))
        continue;
      for (unsigned part : expressions.partsOf(step.decision.test))
        if (const auto *load =
                cast_or_null<Instruction>(expressions[part].instruction);
            load && indices.size() < kMostCells)
          for (Place place :
               placesReadAt(*route, route->flow.indexOf(load->getParent())))
            indices.try_emplace(place, indices.size());
    }
  }
  for (const Route *route : warps)
    forgetRemoteTargets(*route);
  for (auto [index, entry] : enumerate(indices))
    entry.second = index;
}

/// Stops tracking the cells that another block may write. That block runs the
/// same code, and may write at any time.
void SharedCells::forgetRemoteTargets(const Route &route) {
  bool hasMapa = any_of(route.flow.model.names, [](StringRef name) {
    return name.starts_with("mapa");
  });
  for (unsigned step = 0; step < route.end(); ++step) {
    EventSite site = route.eventAt(step);
    EventEffects effects = site ? memoryEffectsOf(*site.event) : EventEffects();
    const Value *destination = site[effects.written.address];
    if (!destination)
      continue;
    // Only `mapa` makes an address in another block, and it hides the variable.
    bool mayBeMapped = hasMapa && effects.written.window != Window::OwnBlock &&
                       !route.flow.addressFor(destination, 0).variable;
    if (!effects.isMulticast && !mayBeMapped)
      continue;
    Writes writes = writtenAt(route, step);
    for (auto it = indices.begin(); it != indices.end();)
      it = writes.count(it->second) ? indices.erase(it) : std::next(it);
  }
}

SmallVector<unsigned, 4> SharedCells::readAt(const Route &route,
                                             unsigned step) const {
  SmallVector<unsigned, 4> cells;
  if (indices.empty())
    return cells;
  for (Place place : placesReadAt(route, step)) {
    auto found = indices.find(place);
    if (found == indices.end())
      return {};
    cells.push_back(found->second);
  }
  return cells;
}

SharedCells::Writes SharedCells::writtenAt(const Route &route,
                                           unsigned step) const {
  const ThreadFlow &flow = route.flow;
  EventSite site = route.eventAt(step);
  EventEffects effects = site ? memoryEffectsOf(*site.event) : EventEffects();
  const Value *destination = site[effects.written.address];
  Writes writes;
  if (!destination || indices.empty())
    return writes;
  const Value *size = site[effects.bytes];
  const auto *store = site->as<event::MemoryStore>();
  bool hasValues =
      store && !store->barrier && store->elementBytes <= sizeof(uint64_t);
  for (unsigned thread = 0; thread < flow.threadCount; ++thread) {
    if (!route.threads[thread] || !flow.reaching(step)[thread])
      continue;
    SharedAddress address = flow.addressFor(destination, thread);
    std::optional<uint64_t> bytes =
        size                    ? flow.valueFor(size, thread)
        : effects.constantBytes ? std::optional<uint64_t>(effects.constantBytes)
                                : std::nullopt;
    for (auto [place, cell] : indices) {
      uint32_t within = place.second - address.offset.value_or(0);
      if (address.variable.value_or(place.first) != place.first ||
          (address.offset && within >= bytes.value_or(INT32_MAX)))
        continue;
      std::optional<uint8_t> byte;
      if (hasValues && address.offset)
        if (std::optional<uint64_t> value = flow.valueFor(
                site[store->values[within / store->elementBytes]], thread))
          byte = *value >> 8 * (within % store->elementBytes);
      if (auto [entry, isNew] = writes.try_emplace(cell, byte);
          entry->second != byte)
        entry->second.reset();
    }
    // The other threads can add nothing.
    if (!address.offset && writes.size() == indices.size())
      break;
  }
  return writes;
}
