//===- TensorMemory.cpp - The columns of a block's tensor memory ----------===//

#include "Device/TensorMemory.h"

using namespace kopt;
using namespace kopt::exec;
using namespace llvm;

const TmemRequest *TensorMemory::allocationAt(unsigned column) const {
  const TmemRequest *found = find_if(allocations, [&](const TmemRequest &held) {
    return held.first == column;
  });
  return found == allocations.end() ? nullptr : found;
}

unsigned TensorMemory::heldColumns() const {
  unsigned columns = 0;
  for (const TmemRequest &held : allocations)
    columns += held.count;
  return columns;
}

bool TensorMemory::holds(const TmemCells &cells) const {
  return any_of(allocations, [&](const TmemRequest &held) {
    return held.first <= cells.first && cells.end <= held.first + held.count;
  });
}

std::optional<TensorMemory::Refusal>
TensorMemory::refuses(const TmemRequest &request) const {
  if (!isTmemAllocation(request.count))
    return Refusal::BadCount;
  if (!request.allocates()) {
    const TmemRequest *held = allocationAt(request.first);
    return held && held->count == request.count
               ? std::nullopt
               : std::optional(Refusal::NotAllocated);
  }
  if (!mayAllocate)
    return Refusal::Relinquished;
  if (heldColumns() + request.count > kTmemColumns)
    return Refusal::Full;
  return request.count > lastCount ? std::optional(Refusal::Grows)
                                   : std::nullopt;
}

void TensorMemory::grant(TmemRequest request) {
  ++grants;
  waiting.reset();
  if (!request.allocates()) {
    erase_if(allocations, [&](const TmemRequest &held) {
      return held.first == request.first;
    });
    return;
  }
  while (any_of(allocations, [&](const TmemRequest &held) {
    return request.first < held.first + held.count &&
           held.first < request.first + request.count;
  }))
    request.first += request.count;
  allocations.push_back(request);
  lastCount = request.count;
  lastColumn = request.first;
}

void TensorMemory::describe(StateWords &words) const {
  words.insert(words.end(), {lastCount, lastColumn, mayAllocate,
                             waiting ? waiting->count : 0, allocations.size()});
  for (const TmemRequest &held : allocations)
    words.insert(words.end(), {held.first, held.count});
}
