//===- Packing.cpp - The C API for packing --------------------------------===//

#include "kopt/Planning/Packing.h"

#include "Support/Guard.h"
#include "kopt-c/Kopt.h"

using namespace kopt;

struct KoptPacking {
  PackingProblem problem;
  std::vector<std::pair<int64_t, int64_t>> lifetimes;
  PackingPlan plan;
  std::string error;
};

KoptPacking *koptPackingCreate() { return new KoptPacking; }

size_t koptPackingAddBuffer(KoptPacking *packing, uint64_t size,
                            uint64_t alignment, int64_t start, int64_t end) {
  unsigned index = packing->problem.addBuffer(size, alignment);
  for (auto [other, lifetime] : llvm::enumerate(packing->lifetimes))
    if (std::max(start, lifetime.first) < std::min(end, lifetime.second))
      packing->problem.addConflict(index, other);
  packing->lifetimes.emplace_back(start, end);
  return index;
}

bool koptPackingAddConflict(KoptPacking *packing, size_t first, size_t second) {
  if (std::max(first, second) >= packing->lifetimes.size())
    return false;
  packing->problem.addConflict(first, second);
  return true;
}

const char *koptPackingSolve(KoptPacking *packing, uint64_t capacity,
                             double effort) {
  packing->error = toString(packing->problem.validate());
  if (packing->error.empty()) {
    PackingOptions options{capacity == UINT64_MAX ? std::nullopt
                                                  : std::optional(capacity),
                           effort};
    // The search recurses, and the caller's stack may be small.
    std::optional<Crash> fatal = runGuarded(
        [&] { packing->plan = packBuffers(packing->problem, options); });
    packing->error =
        fatal ? fatal->message
              : toString(checkPacking(packing->problem, packing->plan));
  }
  return packing->error.empty() ? nullptr : packing->error.c_str();
}

uint64_t koptPackingOffset(const KoptPacking *packing, size_t index) {
  return index < packing->plan.offsets.size() ? packing->plan.offsets[index]
                                              : UINT64_MAX;
}

uint64_t koptPackingSize(const KoptPacking *packing) {
  return packing->plan.sizeInBytes;
}
bool koptPackingIsOptimal(const KoptPacking *packing) {
  return packing->plan.optimal;
}
void koptPackingDestroy(KoptPacking *packing) { delete packing; }
