//===- Layout.cpp - The addresses of the shared variables -----------------===//

#include "Device/Layout.h"

using namespace kopt;
using namespace kopt::exec;
using namespace llvm;

/// A matrix descriptor cannot encode a higher address.
static constexpr uint64_t kDescriptorReach = 1 << 18;

/// The name indices of the shared variables, in the order in which ptxas lays
/// them out.
static SmallVector<unsigned> sharedVariablesOf(const KernelModel &model) {
  SmallVector<unsigned> names;
  for (auto [name, meaning] : enumerate(model.meanings))
    if (meaning.kind == Meaning::SharedVariable)
      names.push_back(name);
  sort(names, [&](unsigned left, unsigned right) {
    const Meaning &one = model.meanings[left], &other = model.meanings[right];
    return std::pair(!one.detail, one.order) <
           std::pair(!other.detail, other.order);
  });
  return names;
}

uint64_t Layout::staticBytesOf(const KernelModel &model) {
  uint64_t bytes = 0;
  for (unsigned name : sharedVariablesOf(model))
    if (const Meaning &variable = model.meanings[name]; variable.detail)
      bytes = alignTo(bytes, variable.bytes) + variable.detail;
  return bytes;
}

Layout::Layout(const KernelModel &model, const SharedSizes &sizes)
    : sizes(sizes) {
  constexpr uint64_t kMostBytes = 1 << 20, kLeastDynamicAlignment = 16;
  SmallVector<unsigned> names = sharedVariablesOf(model);
  uint64_t end = 0, limit = sizes.limit ? sizes.limit : kDescriptorReach;
  for (unsigned name : names) {
    const Meaning &meaning = model.meanings[name];
    Variable variable{model.names[name]};
    // Mosaic GPU declares one static byte, and reaches the dynamic ones from
    // it.
    bool representsDynamic =
        names.size() == 1 && meaning.detail == 1 &&
        (sizes.dynamicBytes > 0u || variable.symbol.contains("dynamic"));
    variable.isDynamic = !meaning.detail || representsDynamic;
    variable.start = alignTo(end, meaning.bytes);
    if (!meaning.detail)
      variable.start = std::max(alignTo(variable.start, kLeastDynamicAlignment),
                                sizes.staticBytes.value_or(0));
    uint64_t room = limit - std::min<uint64_t>(limit, variable.start);
    variable.bytes = std::min(
        kMostBytes,
        meaning.detail +
            (variable.isDynamic ? sizes.dynamicBytes.value_or(room) : 0));
    end = variable.end();
    variables.push_back(variable);
  }
  if (!variables.empty())
    addGaps(model, names);
  // The system's bytes lie below the first variable.
  if (any_of(model.meanings, [](const Meaning &next) {
        return next.kind == Meaning::ReservedSmem;
      })) {
    variables.insert(variables.begin(),
                     {"<reserved>", 0, kMaxSmemAlignment, packedBytes});
    packedBytes += kMaxSmemAlignment;
  }
}

void Layout::addGaps(const KernelModel &model, ArrayRef<unsigned> names) {
  // If ptxas has removed or added a variable, assume that each is well aligned.
  uint64_t expected = staticBytesOf(model),
           actual = sizes.staticBytes.value_or(0);
  bool isExact = sizes.staticBytes &&
                 (actual == expected ||
                  (actual > expected &&
                   actual == alignTo(expected, 1ULL << countr_zero(actual))));
  bool hasDescriptors = any_of(model.events, [](const Event &event) {
    return event.is<event::Wgmma, event::TmemMma, event::TmemCopy>();
  });
  uint64_t reach = hasDescriptors ? kDescriptorReach : 1 << kRankShift;
  uint64_t used = variables.back().end() +
                  kMaxSmemAlignment * (1 + (isExact ? 0 : variables.size()));
  uint64_t gap = alignDown((reach - std::min(reach, used)) / variables.size(),
                           kMaxSmemAlignment);
  uint64_t shift = kMaxSmemAlignment;
  for (auto [name, variable] : zip(names, variables)) {
    if (!isExact && !(variable.isDynamic && sizes.staticBytes))
      shift =
          alignTo(variable.start + shift, kMaxSmemAlignment) - variable.start;
    else
      shift = alignTo(shift, kMaxSmemAlignment);
    variable.start += shift;
    variable.packedStart = packedBytes + variable.start % 16;
    packedBytes = alignTo(variable.packedStart + variable.bytes, 16);
    starts[name] = variable.start;
    shift += gap;
  }
}

const Layout::Variable *Layout::variableNear(uint32_t address) const {
  if (variables.empty())
    return nullptr;
  auto after = partition_point(
      variables, [&](const Variable &next) { return next.start <= address; });
  if (after == variables.begin())
    return &*after;
  const Variable &before = *std::prev(after);
  return after != variables.end() && address >= before.end() &&
                 after->start - address < address - before.end()
             ? &*after
             : &before;
}
