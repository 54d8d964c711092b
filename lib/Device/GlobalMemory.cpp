//===- GlobalMemory.cpp - The arrays and parameters of a real launch ------===//

#include "Device/GlobalMemory.h"

using namespace kopt;
using namespace kopt::exec;
using namespace llvm;

ViewShape::ViewShape(ArrayRef<uint64_t> sizes, ArrayRef<uint64_t> strides,
                     uint64_t elementBytes)
    : rowBytes(elementBytes) {
  SmallVector<Axis> all;
  for (auto [size, stride] : zip(sizes, strides))
    if (size > 1 && stride)
      all.push_back({size, stride * elementBytes});
  sort(all, [](Axis a, Axis b) { return a.strideBytes < b.strideBytes; });
  uint64_t span = elementBytes;
  for (Axis axis : all) {
    // Where axes interleave, their gaps count as part of the view.
    bool fillsGaps =
        axis.strideBytes < span || (axis.strideBytes == span && axes.empty());
    span += (axis.size - 1) * axis.strideBytes;
    if (fillsGaps) {
      axes.clear();
      rowBytes = span;
    } else {
      axes.insert(axes.begin(), axis);
    }
  }
}

bool ViewShape::holds(uint64_t offset, uint64_t count) const {
  // Two rows can touch, though others have gaps between them.
  for (uint64_t end = offset + count; offset < end;) {
    uint64_t rest = offset;
    for (Axis axis : axes)
      rest -=
          std::min(rest / axis.strideBytes, axis.size - 1) * axis.strideBytes;
    if (rest >= rowBytes)
      return false;
    offset += rowBytes - rest;
  }
  return true;
}

namespace {

class ParameterStorage final : public Storage {
public:
  explicit ParameterStorage(uint64_t count) : buffer(count) {}

  Stretch stretchAt(uint64_t, Intent, uint64_t &) override {
    return {0, buffer.size(), buffer.at()};
  }
  void restore() override {}

  ByteBuffer buffer;
};

} // namespace

uint8_t *GlobalMemory::allocate(uint64_t bytes) {
  return owned.emplace_back(bytes).data();
}

GlobalArray &GlobalMemory::add(GlobalArray array, uint64_t offset) {
  array.address = addressOfArray(arrays.size()) + offset;
  array.view = {array.shape, array.strides, formatOf(array.type).bytes()};
  return arrays.emplace_back(std::move(array));
}

GlobalArray *GlobalMemory::addAt(uint64_t address, GlobalArray array) {
  uint64_t end = address + array.bytes;
  auto next = byAddress.lower_bound(std::max(end, address + 1));
  if ((end > kSharedWindow << kWindowShift &&
       address >> kWindowShift < kFirstBufferWindow + countWindows()) ||
      (next != byAddress.begin() &&
       std::prev(next)->first +
               std::max<uint64_t>(std::prev(next)->second->bytes, 1) >
           address))
    return nullptr;
  GlobalArray &added = add(std::move(array));
  added.address = address;
  byAddress[address] = &added;
  return &added;
}

Bytes GlobalMemory::addParameter(std::string name, uint64_t bytes) {
  auto storage = std::make_unique<ParameterStorage>(bytes);
  Bytes own = storage->buffer.at();
  GlobalArray parameter{std::move(name), bytes};
  parameter.isWritable = false;
  parameter.address = addressOfParameter(parameters.size(), 0);
  parameter.storage = storages.emplace_back(std::move(storage)).get();
  parameters.push_back(std::move(parameter));
  return own;
}

ByteState GlobalMemory::addUnknown(std::string name) {
  Taint taint = Taint(1) << unknowns.size() % countr_zero(kSkippedProduct);
  unknowns.emplace_back(taint, std::move(name));
  return ByteState::unknown(taint);
}

std::vector<std::string> GlobalMemory::namesOf(Taint taint) const {
  std::vector<std::string> names;
  for (const auto &[own, name] : unknowns)
    if (own & taint)
      names.push_back(name);
  return names;
}

const GlobalArray *GlobalMemory::createStorage(bool isInPlace) {
  auto startOf = [](const GlobalArray *array) {
    return uintptr_t(array->contents.data);
  };
  auto sorted = to_vector(make_pointer_range(arrays));
  stable_sort(sorted, [&](const GlobalArray *a, const GlobalArray *b) {
    return startOf(a) < startOf(b);
  });
  for (size_t first = 0, end = 0; first < sorted.size(); first = end) {
    uintptr_t start = startOf(sorted[first]), limit = start;
    for (; end == first ||
           (start && end < sorted.size() && startOf(sorted[end]) < limit);
         ++end)
      limit = std::max(limit, startOf(sorted[end]) + sorted[end]->bytes);
    InitialContents contents = sorted[first]->contents;
    contents.first = sorted[first]->address % kMostLaneBytes;
    contents.end = contents.first + (limit - start);
    storages.push_back(isInPlace ? createHostStorage(contents)
                                 : createSparseStorage(contents));
    if (!storages.back())
      return sorted[first];
    for (GlobalArray *array : ArrayRef(sorted).slice(first, end - first)) {
      array->storage = storages.back().get();
      array->firstOffset = contents.first + (startOf(array) - start);
    }
  }
  return nullptr;
}

void GlobalMemory::restore() {
  for (const std::unique_ptr<Storage> &storage : storages)
    storage->restore();
}

const GlobalArray *GlobalMemory::findNear(uint64_t address) const {
  constexpr uint64_t kMostBytesApart = 1 << 16;
  auto next = byAddress.upper_bound(address);
  if (next != byAddress.begin())
    if (const GlobalArray *before = std::prev(next)->second;
        address - before->address < before->bytes + kMostBytesApart)
      return before;
  return nullptr;
}

const GlobalArray *GlobalMemory::find(uint64_t address) const {
  uint64_t window = address >> kWindowShift;
  if (window - kFirstBufferWindow < countWindows())
    return &arrays[window - kFirstBufferWindow];
  if (window == kParameterWindow) {
    unsigned position = parameterAt(address).first;
    return position < parameters.size() ? &parameters[position] : nullptr;
  }
  return window == kSharedWindow || window == kLocalWindow ? nullptr
                                                           : findNear(address);
}

void GlobalMemory::peek(const GlobalArray &array, uint64_t address,
                        uint64_t count, Bytes into) {
  uint64_t first = array.offsetOf(address), work = 0;
  for (uint64_t done = 0; done < count;) {
    Storage::Stretch stretch =
        array.storage->stretchAt(first + done, Storage::Read, work);
    uint64_t some = std::min(count - done, stretch.end - (first + done));
    (into + done).copyFrom(stretch.at(first + done), some);
    done += some;
  }
}
