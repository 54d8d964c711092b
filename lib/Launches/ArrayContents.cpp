//===- ArrayContents.cpp - Filling and reading the arrays of a launch -----===//

#include "Launches/ArrayContents.h"

#include "Launches/Npy.h"
#include "Support/Dependencies.h"

using namespace kopt;
using namespace kopt::exec;
using namespace llvm;

/// Visits the byte offset and the length of each contiguous run of elements, in
/// row-major order.
static void
forEachRun(const GivenArray &array,
           function_ref<void(uint64_t offset, uint64_t count)> visit) {
  Extents shape = array.shape, strides = array.strides();
  uint64_t count = 1;
  while (!shape.empty() && (strides.back() == count || shape.back() == 1)) {
    count *= shape.pop_back_val();
    strides.pop_back();
  }
  for (uint64_t run = 0; count && run < array.elements() / count; ++run) {
    uint64_t offset = 0, rest = run;
    for (auto [size, stride] : zip(reverse(shape), reverse(strides))) {
      offset += rest % size * stride;
      rest /= size;
    }
    visit(offset * array.elementBytes(), count);
  }
}

void exec::appendElements(const GivenArray &array, const uint8_t *data,
                          std::string &into) {
  into.reserve(into.size() + array.elements() * array.elementBytes());
  forEachRun(array, [&](uint64_t offset, uint64_t count) {
    into.append(reinterpret_cast<const char *>(data + offset),
                count * array.elementBytes());
  });
}

static Error withFile(const GivenArray &array,
                      function_ref<Error(const NpyArray &)> use) {
  Expected<std::unique_ptr<MemoryBuffer>> file = readDependency(array.path);
  if (!file)
    return createStringError(toString(file.takeError()));
  Expected<NpyArray> npy = readNpy((*file)->getBuffer());
  if (!npy)
    return createStringError("cannot read '" + array.path +
                             "': " + toString(npy.takeError()));
  if (array.isTyped &&
      npy->bytes.size() !=
          SaturatingMultiply<uint64_t>(array.elements(), array.elementBytes()))
    return createStringError(
        formatv("'{0}' holds {1}, which differs in size from {2}", array.path,
                npy->layout.str(), array.str()));
  return use(*npy);
}

Error exec::describeFromFile(GivenArray &array) {
  return withFile(array, [&](const NpyArray &npy) {
    if (!std::exchange(array.isTyped, true)) {
      array.type = npy.layout.type;
      array.shape = npy.layout.shape;
    }
    return Error::success();
  });
}

static void copyFromFile(const GivenArray &array, const NpyArray &npy,
                         uint8_t *data) {
  StringRef source = npy.bytes;
  std::string rearranged;
  if (npy.isBigEndian || !npy.layout.view.strides.empty()) {
    appendElements(npy.layout, source.bytes_begin(), rearranged);
    source = rearranged;
  }
  for (size_t offset = 0, size = npy.layout.elementBytes();
       npy.isBigEndian && offset < source.size(); offset += size)
    std::reverse(&rearranged[offset], &rearranged[offset + size]);
  forEachRun(array, [&](uint64_t offset, uint64_t count) {
    std::memcpy(data + offset, source.data(), count * array.elementBytes());
    source = source.drop_front(count * array.elementBytes());
  });
}

/// SplitMix64 (Steele, Lea and Flood, 2014), which can start anywhere.
static uint64_t randomAt(uint64_t seed, uint64_t index) {
  uint64_t word = (seed << 32 ^ seed) + (index + 1) * 0x9e3779b97f4a7c15;
  word = (word ^ word >> 30) * 0xbf58476d1ce4e5b9;
  word = (word ^ word >> 27) * 0x94d049bb133111eb;
  return word ^ word >> 31;
}

/// Floats lie evenly between -1 and 1, and integers have any bits.
static uint64_t elementOf(const GivenArray &array, uint64_t index,
                          uint64_t seed) {
  if (array.contents == GivenArray::Listed)
    return array.listed[index];
  uint64_t number = array.contents == GivenArray::Random ? randomAt(seed, index)
                    : array.contents == GivenArray::Iota ? index
                                                         : 1;
  if (!formatOf(array.type).isFloat())
    return number;
  return encodeNumber(array.type, array.contents == GivenArray::Random
                                      ? double(number >> 11) * 0x1p-52 - 1
                                      : double(number));
}

Generator exec::generatorOf(const GivenArray &array, uint64_t seed) {
  bool isDense =
      array.strides() == GivenArray{array.type, array.shape}.strides();
  if (array.contents != GivenArray::Ones &&
      array.contents != GivenArray::Random &&
      (array.contents != GivenArray::Iota || !isDense))
    return {};
  return [array, seed](uint64_t first, MutableArrayRef<uint8_t> bytes) {
    uint64_t size = array.elementBytes();
    for (uint64_t done = 0; done < bytes.size(); done += size) {
      uint64_t word = elementOf(array, (first + done) / size, seed);
      std::memcpy(&bytes[done], &word, size);
    }
  };
}

Error exec::fillArray(const GivenArray &array, uint8_t *data, uint64_t seed) {
  if (array.contents == GivenArray::File)
    return withFile(array, [&](const NpyArray &npy) {
      copyFromFile(array, npy, data);
      return Error::success();
    });
  if (array.contents <= GivenArray::Zeros)
    return Error::success();
  if (Generator generate = generatorOf(array, seed)) {
    generate(0, {data, size_t(array.spanBytes())});
    return Error::success();
  }
  uint64_t index = 0;
  size_t size = array.elementBytes();
  forEachRun(array, [&](uint64_t offset, uint64_t count) {
    for (uint8_t *next = data + offset; count--; next += size) {
      uint64_t word = elementOf(array, index++, seed);
      std::memcpy(next, &word, size);
    }
  });
  return Error::success();
}

Expected<TensorMap> exec::encodeMap(const GivenArray &memory,
                                    const GivenMap &given, uint64_t address) {
  using Field = TensorMap::Field;
  constexpr uint64_t kUnitBytes = TensorMap::kUnitBytes, kMostBox = 256,
                     kMostStep = 8, kMostSize = uint64_t(1) << 32,
                     kStrideLimit = uint64_t(1) << 40;
  GivenArray array{memory.type,
                   given.sizes.empty() ? memory.shape : given.sizes};
  array.view.strides = given.sizes.empty() ? memory.strides() : given.strides;
  size_t rank = array.shape.size();
  if (!rank || rank > TensorMap::kMostDimensions)
    return createStringError(
        formatv("a tensor map has 1 to {0} dimensions, and the array has {1}",
                TensorMap::kMostDimensions, rank));
  if (given.box.size() != rank ||
      (!given.steps.empty() && given.steps.size() != rank))
    return createStringError(
        "the box, and any steps, need a number for each dimension of " +
        array.str());
  if (given.fillsWithNan &&
      !(formatOf(array.type).isFloat() && array.elementBytes() > 1))
    return createStringError(
        "only floats of 16 bits or more can be filled with NaN");
  if (given.roundsToTf32 && array.type != NumberType::F32)
    return createStringError("type=tf32 needs an array of f32");
  TensorMap map;
  map.set(Field::Address, 0, address);
  map.set(Field::Rank, 0, rank - 1);
  map.setType(given.roundsToTf32 ? NumberType::TF32 : array.type);
  map.set(Field::Swizzle, 0,
          given.swizzle ? Log2_32(given.swizzle / kUnitBytes) : 0);
  map.set(Field::Fill, 0, given.fillsWithNan);
  Extents strides = array.strides();
  for (size_t dimension = 0; dimension < rank; ++dimension) {
    size_t index = rank - 1 - dimension;
    uint64_t size = array.shape[index],
             step = given.steps.empty() ? 1 : given.steps[index];
    uint64_t stride =
        SaturatingMultiply<uint64_t>(strides[index], array.elementBytes());
    if (size - 1 >= kMostSize)
      return createStringError(
          "each size of the array must be from 1 to 2^32, got " + array.str());
    if (given.box[index] - 1 >= kMostBox || step - 1 >= kMostStep)
      return createStringError(formatv("each size of the box must be from 1 to "
                                       "{0}, and each step from 1 to {1}",
                                       kMostBox, kMostStep));
    if (!dimension && size > 1 && strides[index] != 1)
      return createStringError(formatv(
          "the last dimension must be contiguous, and its stride is {0}",
          strides[index]));
    if (dimension && size > 1 &&
        (stride % kUnitBytes || stride >= kStrideLimit))
      return createStringError(
          formatv("the stride of dimension {0} is {1} bytes, and must be a "
                  "multiple of {2} below 2^40",
                  index, stride, kUnitBytes));
    map.set(Field::Size, dimension, size);
    map.set(Field::Box, dimension, given.box[index]);
    map.set(Field::ElementStride, dimension, step);
    if (dimension)
      map.set(Field::Stride, dimension - 1, stride);
  }
  if (given.packsNibbles) {
    if (array.elementBytes() != 1 || given.box.back() > kMostBox / 2 ||
        array.shape.back() > kMostSize / 2)
      return createStringError(
          formatv("type=b4x16 needs an array of bytes, with at most 2^31 in a "
                  "row and {0} in a row of the box",
                  kMostBox / 2));
    map.packNibbles();
  }
  if (std::string rule = map.findBrokenRule(); !rule.empty())
    return createStringError(rule);
  return map;
}
