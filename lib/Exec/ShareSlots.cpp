//===- ShareSlots.cpp - Reuses slots for values that are not live together ===//
//
// This is linear scan (Poletto and Sarkar, 1999). An allocation that is valid
// for one thread is valid for a warp, since an op does not change inactive
// lanes.
//
//===----------------------------------------------------------------------===//

#include "Exec/Program.h"

using namespace kopt;
using namespace kopt::exec;
using namespace llvm;

/// Visits each slot that the op reads or writes.
template <typename Visit>
static void forEachRef(Program &program, Op &op, Visit visit) {
  if (op.code == Op::Execute || op.code == Op::Await) {
    Site &site = program.sites[op.detail];
    for (std::optional<Ref> &ref :
         concat<std::optional<Ref>>(site.inputs, site.results))
      if (ref)
        visit(*ref);
    if (site.guardsOfUses)
      for (Site::Guard &guard : *site.guardsOfUses)
        for_each(make_first_range(guard), visit);
    return;
  }
  bool readsOne =
      op.code == Op::Copy || op.code == Op::Branch || op.code == Op::Check;
  for (Ref &ref :
       MutableArrayRef(op.inputs).take_front(readsOne ? 1 : op.inputCount))
    visit(ref);
  if (op.code < Op::Jump)
    visit(op.result);
}

namespace {

/// The first and the last op that use a slot.
struct Lifetime {
  unsigned first = UINT_MAX, last = 0;
};

} // namespace

static std::vector<Lifetime> findLifetimes(Program &program) {
  std::vector<Lifetime> lifetimes(program.slots[Ref::OfWarp].size());
  std::map<unsigned, unsigned> loopEnds;
  for (auto [at, op] : enumerate(program.code)) {
    forEachRef(program, op, [&, at = unsigned(at)](Ref ref) {
      if (!program.isInvariant(ref))
        lifetimes[ref.index] = {std::min(lifetimes[ref.index].first, at), at};
    });
    if (op.code == Op::Jump && op.detail <= at)
      loopEnds[op.detail] = at;
  }
  for (Lifetime &own : lifetimes)
    for (auto loop = loopEnds.upper_bound(own.first);
         loop != loopEnds.end() && loop->first <= own.last; ++loop)
      own.last = std::max(own.last, loop->second);
  // Lanes at other instructions write into the operand of an exchange, so its
  // slot is never shared.
  for (const Site &site : program.sites)
    if (const auto *exchange = site.event->as<event::WarpExchange>();
        exchange && exchange->value)
      lifetimes[site.inputs[exchange->value.position]->index] = {0, UINT_MAX};
  return lifetimes;
}

void exec::shareSlots(Program &program) {
  std::vector<Lifetime> lifetimes = findLifetimes(program);
  auto order = to_vector(seq<unsigned>(lifetimes.size()));
  stable_sort(order, [&](unsigned a, unsigned b) {
    return lifetimes[a].first < lifetimes[b].first;
  });

  std::vector<Op> slots;
  std::vector<unsigned> newIndices(lifetimes.size()), unused;
  std::multimap<unsigned, unsigned> usedUntil;
  for (unsigned index : order) {
    const Op &op = program.slots[Ref::OfWarp][index];
    Lifetime own = lifetimes[index];
    for (; !usedUntil.empty() && usedUntil.begin()->first < own.first;
         usedUntil.erase(usedUntil.begin()))
      unused.push_back(usedUntil.begin()->second);
    if (op.code != Op::Unknown || unused.empty()) {
      unused.push_back(slots.size());
      slots.push_back(op);
    }
    newIndices[index] = unused.back();
    unused.pop_back();
    if (op.code == Op::Unknown)
      usedUntil.emplace(own.last, newIndices[index]);
  }

  auto renumber = [&](Ref &ref) {
    if (ref.file == Ref::OfWarp)
      ref.index = newIndices[ref.index];
  };
  for (Op &op : program.code)
    if (op.code != Op::Await)
      forEachRef(program, op, renumber);
  for (Op &op : slots)
    for_each(MutableArrayRef(op.inputs).take_front(op.inputCount), renumber);
  program.slots[Ref::OfWarp] = std::move(slots);
}
