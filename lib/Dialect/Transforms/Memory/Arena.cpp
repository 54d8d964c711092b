//===- Arena.cpp - The buffers of one memory, and their offsets -----------===//

#include "Dialect/Transforms/Memory/Arena.h"

#include "Dialect/Transforms/Memory/ExplainConflict.h"

#include "llvm/Support/FormatVariadic.h"

using namespace kopt;
using namespace mlir;
using llvm::formatv;

Arena::Arena(const Kernel &kernel, Memory memory, KernelBuffers &analyses,
             Reporter &reporter)
    : origins(analyses.originsOf(kernel, memory)), kernel(kernel),
      memory(memory), analyses(analyses), reporter(reporter) {}

void Arena::add(unsigned buffer, uint64_t size, uint64_t alignment) {
  if (lifetimes.empty())
    lifetimes = drawnLifetimes(kernel, origins);
  members.push_back(buffer);
  unshared.addBuffer(size, alignment);
  buffers.push_back({origins.nameOf(buffer), 0, size, alignment,
                     toSourceLocation(origins.buffers[buffer]->getLoc()),
                     lifetimes[buffer]});
}

ArrayRef<llvm::BitVector> Arena::actualConflicts() {
  if (!solvedConflicts)
    solvedConflicts = reuse().analysis().findConflicts();
  return *solvedConflicts;
}

PackingPlan Arena::pack(std::optional<unsigned> hypothetical) {
  bool isForAdvice = hypothetical.has_value();
  if (members.size() <= 1)
    return packApart({}, isForAdvice);
  if (hypothetical)
    return packApart(reuse().analysis().findConflicts(hypothetical),
                     isForAdvice);
  return packApart(actualConflicts(), isForAdvice);
}

PackingPlan Arena::packApart(ArrayRef<llvm::BitVector> conflicts,
                             bool isForAdvice) {
  PackingProblem problem = unshared;
  for (auto [first, row] : llvm::enumerate(members))
    for (auto [second, column] :
         llvm::enumerate(ArrayRef(members).take_front(first)))
      if (conflicts[row][column])
        problem.addConflict(first, second);
  constexpr double kEffortForAdvice = 0.02;
  PackingPlan packed =
      packBuffers(problem, isForAdvice ? PackingOptions{{}, kEffortForAdvice}
                                       : PackingOptions{capacity});
  if (llvm::Error error = checkPacking(problem, packed))
    reporter.emit(std::move(error), kernel.location());
  return packed;
}

PackingPlan Arena::place(StringRef layout) {
  PackingPlan placed = layout == "pack" ? pack() : bumpBuffers(unshared);
  for (auto [member, buffer, offset] :
       llvm::zip(members, buffers, placed.offsets)) {
    buffer.offset = offset;
    origins.buffers[member]->setAttr(
        "offset", Builder(kernel.op).getI64IntegerAttr(int64_t(offset)));
  }
  return placed;
}

/// The buffers' positions, from the largest down.
static SmallVector<size_t> bySize(ArrayRef<SmemBuffer> buffers) {
  auto order = llvm::to_vector(llvm::seq(buffers.size()));
  llvm::stable_sort(order, [&](size_t left, size_t right) {
    return buffers[left].size > buffers[right].size;
  });
  return order;
}

void Arena::remarkOnObstacles(uint64_t total) {
  const ReuseAnalysis &analysis = reuse().analysis();
  if (!analysis.firstUnknown() && llvm::none_of(members, [&](unsigned buffer) {
        return reuse().isRemote(buffer);
      }))
    return;
  Obstacle obstacle =
      analysis.firstUnknown() ? Obstacle::UnknownOp : Obstacle::OtherBlocks;
  std::vector<llvm::BitVector> without =
      analysis.findConflictsWithout(obstacle);
  uint64_t packed = packApart(without, /*isForAdvice=*/true).sizeInBytes;
  if (packed >= total)
    return;
  SmallVector<size_t> order = bySize(buffers);
  for (auto [rank, second] : llvm::enumerate(order)) {
    for (size_t first : ArrayRef(order).take_front(rank)) {
      unsigned row = members[first], column = members[second];
      if (!actualConflicts()[row][column] || without[row][column])
        continue;
      auto [location, why, cure] =
          ConflictExplainer(origins, reuse()).describe(obstacle, row, column);
      std::ignore = reporter.emit(
          Rule::SmemReuseAdvice, toLocation(kernel.op->getContext(), location),
          formatv(
              "'{0}' and '{1}' cannot share bytes: {2}; that costs {3} bytes",
              buffers[first].name, buffers[second].name, why, total - packed),
          cure);
      return;
    }
  }
}

void Arena::noteConflicts(std::vector<Note> &notes) {
  constexpr size_t kMostExplained = 3;
  SmallVector<size_t> order = bySize(buffers);
  ArrayRef<llvm::BitVector> conflicts = actualConflicts();
  ConflictExplainer explainer(origins, reuse());
  size_t largest = order.front();
  for (size_t other : ArrayRef(order).drop_front().take_front(kMostExplained)) {
    // Skip very small buffers, such as mbarriers.
    if (!conflicts[members[largest]][members[other]] ||
        buffers[other].size < buffers[largest].size / 64)
      continue;
    auto [location, why, cure] =
        explainer.explain(members[largest], members[other]);
    notes.push_back(
        {location, formatv("'{0}' and '{1}' cannot share {2}: {3}{4}",
                           buffers[largest].name, buffers[other].name,
                           memory == Memory::Shared ? "bytes" : "columns", why,
                           cure.empty() ? "" : "; " + cure)});
  }
}

Arena::Overflow Arena::explainOverflow(StringRef layout, uint64_t total) {
  StringRef unit = memory == Memory::Shared ? "bytes" : "columns";
  std::vector<SmemBuffer> byOffset = buffers;
  llvm::stable_sort(byOffset, [](auto &left, auto &right) {
    return left.offset < right.offset;
  });
  Overflow overflow{kernel.location()};
  uint64_t covered = 0;
  for (const SmemBuffer &buffer : byOffset) {
    uint64_t gap = buffer.offset - std::min(covered, buffer.offset),
             end = buffer.offset + buffer.size;
    overflow.padding += gap;
    overflow.notes.push_back(
        {buffer.location,
         formatv("'{0}' takes {1} {2} at offset {3}{4}", buffer.name,
                 buffer.size, unit, buffer.offset,
                 gap ? formatv(", after {0} of padding", gap).str() : "")});
    if (covered <= capacity && end > capacity && !buffer.location.file.empty())
      overflow.location = toLocation(kernel.op->getContext(), buffer.location);
    covered = std::max(covered, end);
  }
  overflow.padding += total - covered;
  if (layout == "pack" && members.size() > 1)
    noteConflicts(overflow.notes);
  if (layout != "pack" && !members.empty())
    if (uint64_t packed = pack().sizeInBytes; packed <= capacity)
      overflow.fix =
          formatv("pass --smem-layout pack, which fits the buffers in {0} {1}",
                  packed, unit);
  return overflow;
}
