//===- MoveBoxes.cpp - The bytes that bulk copies move --------------------===//

#include "Exec/ByteStates.h"
#include "Exec/GlobalBytes.h"

#include "llvm/Support/Endian.h"

using namespace kopt;
using namespace kopt::exec;
using namespace llvm;

using event::BulkCopy;
using Field = TensorMap::Field;

/// No block has this much shared memory, so a larger copy fails its bounds
/// check anyway.
static constexpr uint64_t kMostBytes = 1 << 20;

BulkData::BulkData(Run &run, const Step &step, const BulkCopy &copy)
    : run(run), step(step), copy(copy) {
  if (copy.mode == BulkCopy::Plain) {
    bytes.resize(
        std::min<uint64_t>(uint32_t(step.inFirstLane(copy.bytes)), kMostBytes));
    return;
  }
  if (!run.require(step, copy.global))
    return;
  uint64_t address = step.inFirstLane(copy.global);
  ByteBuffer encoded(kTensorMapBytes);
  if (is_contained({kLocalWindow, kSharedWindow}, address >> kWindowShift) ||
      !readBytes(run, step, address, {kTensorMapBytes, kTensorMapAlignment},
                 encoded.at())) {
    run.refuse(step, "a tensor map must lie in global or constant memory, or "
                     "in a parameter that is __grid_constant__");
    return;
  }
  if (ByteState state =
          combineAllStates({encoded.at().states, kTensorMapBytes});
      !state.isKnown()) {
    if (!state.isWritten())
      run.notify(&Observer::onUnwrittenUse,
                 UnwrittenUse{UnwrittenUse::Operand,
                              originalReadOf(run, step, step.firstLane(), state,
                                             address),
                              step.site.event});
    run.giveUp(step.site.event,
               "kopt does not have the tensor map of this copy", state.taint());
    return;
  }
  map.emplace(encoded.at().values);
  size_t dimensions = copy.coordinates.size() -
                      (copy.mode == BulkCopy::FourRows ? kGatheredRows - 1 : 0);
  if (!map->type() || map->get(Field::Interleave) ||
      map->get(Field::SwizzleAtom) > 1 || map->get(Field::ElementStride) > 1)
    run.giveUp(step.site.event,
               "kopt does not support this tensor map: it is interleaved, "
               "skips elements of a row, or has a rare type or swizzle");
  else if (std::string rule = map->findBrokenRule(); !rule.empty())
    run.refuse(step, "the tensor map of this copy is not valid: " + rule);
  else if (map->dimensions() != dimensions)
    run.refuse(
        step,
        formatv("this copy has {0} dimensions, but its tensor map has {1}",
                dimensions, map->dimensions()));
  else if (copy.mode == BulkCopy::FourRows && map->boxRows() != 1)
    run.refuse(step,
               "a copy of four rows needs a tensor map whose box has one row");
  else
    bytes.resize(std::min<uint64_t>(copy.mode == BulkCopy::FourRows
                                        ? kGatheredRows
                                        : map->boxRows(),
                                    kMostBytes / map->rowBytes()) *
                 map->rowBytes());
}

std::optional<Taint> BulkData::useGlobalAddress() {
  std::optional<Taint> taint;
  for (Input input : map ? ArrayRef(copy.coordinates) : ArrayRef(copy.global))
    if (const Slot &slot = run.use(step, input, UnwrittenUse::Address);
        slot.unknown & step.lanes)
      taint = taint.value_or(0) | slot.taint;
  return taint;
}

void BulkData::forEachRun(
    bool writes,
    function_ref<void(uint64_t, uint64_t, Bytes, uint64_t)> visit) {
  if (!bytes.size())
    return;
  if (std::optional<Taint> taint = useGlobalAddress()) {
    bytes.at().setStates(bytes.size(), ByteState::unknown(*taint));
    // A box cannot leave its tensor.
    if (writes || !map)
      run.markUnproven(step.site.event,
                       "the global address or the coordinates of a copy depend "
                       "on data that kopt does not have",
                       *taint);
    return;
  }
  if (!map)
    return visit(step.inFirstLane(copy.global), kBulkAlignment, bytes.at(),
                 bytes.size());

  struct Axis {
    int64_t start, step, count, size;
    uint64_t stride;
  };
  SmallVector<Axis, TensorMap::kMostDimensions> axes;
  for (unsigned index = 0; index < map->dimensions(); ++index) {
    int64_t packing = map->packingAlong(index);
    axes.push_back(
        {int32_t(step.inFirstLane(copy.coordinates[index])) / packing,
         int64_t(map->get(Field::ElementStride, index)), map->countAlong(index),
         int64_t(map->get(Field::Size, index)) / packing,
         index ? map->get(Field::Stride, index - 1) : map->elementBytes()});
  }
  const Axis &inner = axes.front();
  int64_t first = std::max<int64_t>(inner.start, 0),
          end = std::min(inner.start + inner.count, inner.size);
  // Measured on Hopper: a store rounds the end of a row up to 16 bytes.
  int64_t overhang =
      writes && end == inner.size
          ? int64_t(offsetToAlignment(end * inner.stride, Align(kChunkBytes)))
          : 0;
  const GlobalArray *array = run.real->memory.find(map->get(Field::Address));
  size_t rowBytes = map->rowBytes();
  for (size_t row = 0; first < end && row < bytes.size() / rowBytes; ++row) {
    uint64_t address = map->get(Field::Address) + first * inner.stride;
    bool isInside = true;
    auto rest = int64_t(row);
    for (const Axis &axis : drop_begin(axes)) {
      int64_t index = copy.mode == BulkCopy::FourRows
                          ? int32_t(step.inFirstLane(copy.coordinates[1 + row]))
                          : axis.start + rest % axis.count * axis.step;
      rest /= axis.count;
      isInside &= index >= 0 && index < axis.size;
      address += index * axis.stride;
    }
    uint64_t count = (end - first) * inner.stride,
             offset = (first - inner.start) * inner.stride;
    // Skip an overhang past the array's end or into a gap of its view: the
    // kernel cannot avoid it, and those host bytes are not the array's.
    if (uint64_t more = std::min(count + overhang, rowBytes - offset);
        array && array->holds(address, more))
      count = more;
    if (isInside)
      visit(address, 1, bytes.at(row * rowBytes + offset), count);
  }
}

void BulkData::forEachChunk(Target first,
                            function_ref<void(Bytes, Bytes, uint64_t)> visit) {
  SharedMemory &memory = run.device.memory;
  if (!map || !map->swizzleBytes())
    return visit(memory.bytesAt(first), bytes.at(), bytes.size());
  size_t rowBytes = map->rowBytes(), pitch = map->rowPitch(),
         rows = bytes.size() / rowBytes;
  if (!run.locate(step, first.place.key(), {rows * pitch, 1, Window::Cluster}))
    return;
  Bytes start = memory.bytesAt(first);
  for (size_t row = 0; row < rows; ++row) {
    uint32_t offset = row * pitch, address = first.place.address + offset;
    uint32_t flipped = map->swizzle(address) ^ address;
    for (size_t column = 0; column < rowBytes; column += kChunkBytes)
      visit(start + ((offset + column) ^ flipped),
            bytes.at(row * rowBytes + column), kChunkBytes);
  }
}

void BulkData::readGlobal() {
  // The NaN fill repeats this 16-bit pattern.
  constexpr std::array<uint8_t, 2> kNan = {0xf7, 0x7f};
  if (map && map->get(Field::Fill))
    for (size_t index = 0; index < bytes.size(); ++index)
      *bytes.at(index).values = kNan[index % kNan.size()];
  bool rounds = map && map->type() == NumberType::TF32;
  forEachRun(/*writes=*/false, [&](uint64_t address, uint64_t alignment,
                                   Bytes own, uint64_t count) {
    readBytes(run, step, address, {count, alignment}, own);
    for (uint8_t *next = own.values; rounds && next < own.values + count;
         next += sizeof(uint32_t))
      support::endian::write32le(
          next, encodeNumber(NumberType::TF32,
                             decodeNumber(NumberType::F32,
                                          support::endian::read32le(next))));
  });
}

void BulkData::readShared(Target source) {
  const uint8_t *start = run.device.memory.bytesAt(source).values;
  forEachChunk(source, [&](Bytes inShared, Bytes own, uint64_t count) {
    own.copyFrom(inShared, count);
    noteCopied(run, step, own, count,
               genericAddressOf(source.place) + (inShared.values - start));
  });
}

std::optional<Combiner> BulkData::combiner() const {
  if (!copy.reduces)
    return std::nullopt;
  Combiner combiner{copy.op, copy.type};
  if (map) {
    combiner = {copy.op,
                map->type() == NumberType::TF32 ? NumberType::F32
                                                : *map->type(),
                map->flushes()};
    const NumberFormat &format = formatOf(combiner.type);
    if (copy.op == AtomicOp::Add && format.isFloat())
      combiner.op = AtomicOp::FloatAdd;
    else if (copy.op == AtomicOp::UMin && format.isSigned)
      combiner.op = format.isFloat() ? AtomicOp::FloatMin : AtomicOp::SMin;
    else if (copy.op == AtomicOp::UMax && format.isSigned)
      combiner.op = format.isFloat() ? AtomicOp::FloatMax : AtomicOp::SMax;
  }
  combiner.isInGlobalMemory = !copy.to;
  return combiner;
}

void BulkData::writeGlobal() {
  std::optional<Combiner> how = combiner();
  forEachRun(/*writes=*/true, [&](uint64_t address, uint64_t alignment,
                                  Bytes own, uint64_t count) {
    writeBytes(run, step, address,
               {count, alignment,
                how ? GlobalAccess::Atomic : GlobalAccess::Write, copy.reduces},
               own, how ? &*how : nullptr);
  });
}

void BulkData::writeShared(Target target) {
  std::optional<Combiner> how = combiner();
  ++run.memoryChanges;
  forEachChunk(target, [&](Bytes inShared, Bytes own, uint64_t count) {
    if (!how)
      return inShared.copyFrom(own, count);
    how->applyToAll(inShared.values, own.values, count);
    std::transform(own.states, own.states + count, inShared.states,
                   inShared.states, combineStates);
  });
}
