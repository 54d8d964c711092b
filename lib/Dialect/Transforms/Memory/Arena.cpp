//===- Arena.cpp - The buffers of one memory, and their places ------------===//

#include "Dialect/Transforms/Memory/Arena.h"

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

PackingPlan Arena::pack(std::optional<unsigned> hypothetical) {
  PackingProblem problem = unshared;
  if (members.size() > 1) {
    std::vector<llvm::BitVector> conflicts =
        reuse().analysis().findConflicts(hypothetical);
    for (auto [first, row] : llvm::enumerate(members))
      for (auto [second, column] :
           llvm::enumerate(ArrayRef(members).take_front(first)))
        if (conflicts[row][column])
          problem.addConflict(first, second);
  }
  constexpr double kEffortForAdvice = 0.02;
  PackingPlan packed =
      packBuffers(problem, hypothetical ? PackingOptions{{}, kEffortForAdvice}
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
  if (layout != "pack" && !members.empty())
    if (uint64_t packed = pack().sizeInBytes; packed <= capacity)
      overflow.fix =
          formatv("pass --smem-layout pack, which fits the buffers in {0} {1}",
                  packed, unit);
  return overflow;
}
