//===- GlobalMemory.cpp - The arrays and parameters of a real launch ------===//

#include "Device/GlobalMemory.h"

using namespace kopt;
using namespace kopt::exec;
using namespace llvm;

uint8_t *GlobalMemory::allocate(uint64_t bytes) {
  return owned.emplace_back(bytes).data();
}

const GlobalArray &GlobalMemory::add(GlobalArray array, uint64_t offset) {
  array.address = addressOfArray(arrays.size()) + offset;
  return arrays.emplace_back(std::move(array));
}

GlobalArray &GlobalMemory::addParameter(std::string name, uint64_t bytes) {
  GlobalArray parameter{std::move(name), allocate(bytes), bytes};
  parameter.isWritable = false;
  parameter.address = addressOfParameter(parameters.size(), 0);
  return parameters.emplace_back(std::move(parameter));
}

void GlobalMemory::findRanges() {
  auto sorted = to_vector(make_pointer_range(arrays));
  sort(sorted, [](const GlobalArray *a, const GlobalArray *b) {
    return std::less()(a->data, b->data);
  });
  for (size_t first = 0, end = 0; first < sorted.size(); first = end) {
    auto start = uintptr_t(sorted[first]->data), limit = start;
    for (; end == first ||
           (end < sorted.size() && uintptr_t(sorted[end]->data) < limit);
         ++end)
      limit =
          std::max(limit, uintptr_t(sorted[end]->data) + sorted[end]->bytes);
    ranges.emplace_back(sorted[first]->data, limit - start);
    for (GlobalArray *array : ArrayRef(sorted).slice(first, end - first))
      array->range = &ranges.back();
  }
}

const GlobalArray *GlobalMemory::find(uint64_t address) const {
  if (uint64_t index = (address >> kWindowShift) - kFirstBufferWindow;
      index < arrays.size())
    return &arrays[index];
  unsigned position = parameterAt(address).first;
  return address >> kWindowShift == kParameterWindow &&
                 position < parameters.size()
             ? &parameters[position]
             : nullptr;
}
