//===- RealArguments.cpp - The memory that a real launch starts with ------===//

#include "Launches/RealArguments.h"

#include "Launches/ArrayContents.h"

using namespace kopt;
using namespace kopt::exec;
using namespace llvm;

static Error lackMemory(StringRef name, uint64_t bytes) {
  return createStringError(formatv(
      "{0} needs {1} bytes, which this machine cannot give", name, bytes));
}

/// PTX does not say how wide a struct's field is, but the kernel's loads do.
static uint64_t widthOfField(const KernelModel &model,
                             const SyncParameter &parameter, ArgumentKey key,
                             const SyncParameter::Number &number) {
  uint64_t room = parameter.bytes - key.second, narrowest = UINT64_MAX;
  if (auto next = parameter.fields.upper_bound(key.second);
      next != parameter.fields.end())
    room = next->first - key.second;
  for (const KernelParameter &read : model.parameters)
    if (ArgumentKey(read.position, read.offset) == key)
      narrowest = std::min<uint64_t>(narrowest, read.bits / 8);

  bool isWide = narrowest == sizeof(uint64_t) && room >= sizeof(uint64_t);
  const auto *integer = std::get_if<APInt>(&number);
  if (!integer)
    return isWide ? sizeof(double) : sizeof(float);
  uint64_t needed =
      divideCeil(integer->isNegative() ? integer->getSignificantBits()
                                       : integer->getActiveBits(),
                 8);
  return std::max(needed,
                  std::min(room, isWide ? sizeof(uint64_t) : sizeof(uint32_t)));
}

static void writeNumber(const SyncParameter::Number &number,
                        MutableArrayRef<uint8_t> bytes) {
  const auto *real = std::get_if<double>(&number);
  APInt bits = !real ? std::get<APInt>(number)
               : bytes.size() == sizeof(double)
                   ? APInt::doubleToBits(*real)
                   : APInt::floatToBits(float(*real));
  if (!bytes.empty())
    StoreIntToMemory(bits.sextOrTrunc(8 * bytes.size()), bytes.data(),
                     bytes.size());
}

Error RealArguments::addArray(ArgumentKey key, const ArrayArgument &given,
                              const BorrowedBytes *borrowed) {
  const GivenArray &layout = given.array;
  GlobalArray array{given.name, nullptr, layout.spanBytes(), layout.type};
  if (borrowed && (borrowed->bytes.size() < array.bytes ||
                   layout.contents != GivenArray::Unknown))
    return createStringError(
        formatv("{0} is given with {1} bytes of memory, so its --arg must give "
                "only a size that fits those",
                given.name, borrowed->bytes.size()));
  array.data = borrowed ? borrowed->bytes.data() : memory.allocate(array.bytes);
  array.isWritable = !borrowed || borrowed->isWritable;
  if (!array.data && array.bytes)
    return lackMemory(given.name, array.bytes);
  if (Error error = fillArray(layout, array.data,
                              addressOfParameter(key.first, key.second)))
    return createStringError(given.name + ": " + toString(std::move(error)));
  arrays[key] =
      &memory.add(std::move(array), layout.view.offset * layout.elementBytes());
  return Error::success();
}

Error RealArguments::passArray(ArgumentKey key, const ArrayArgument &given) {
  const GlobalArray &parameter = memory.parameters[key.first];
  uint8_t *place = parameter.data + key.second;
  arrays[key] = arrays[given.sharesWith.value_or(key)];
  uint64_t address = arrays[key]->address - given.pointerLag;
  if (given.map) {
    Expected<TensorMap> map = encodeMap(given.array, *given.map, address);
    if (!map)
      return createStringError("the tensor map of " + given.name +
                               " is not valid: " + toString(map.takeError()));
    if (parameter.bytes - key.second >= kTensorMapBytes) {
      map->writeTo(place);
      return Error::success();
    }
    const GlobalArray &own =
        memory.add({"the tensor map of " + given.name,
                    memory.allocate(kTensorMapBytes), kTensorMapBytes});
    map->writeTo(own.data);
    address = own.address;
  }
  std::memcpy(place, &address, sizeof(address));
  return Error::success();
}

Error RealArguments::setUp(
    const KernelModel &model, ArrayRef<SyncParameter> parameters,
    const std::map<ArgumentKey, BorrowedBytes> &borrowed) {
  for (const StaticArray &variable : model.arrays) {
    GlobalArray array{variable.name, memory.allocate(variable.bytes),
                      variable.bytes};
    if (!array.data)
      return lackMemory(variable.name, variable.bytes);
    copy(variable.contents, array.data);
    array.isWritable = addressOfArray(memory.arrays.size()) != kConstantBank;
    memory.add(std::move(array));
  }
  for (auto [position, parameter] : enumerate(parameters)) {
    MutableArrayRef bytes(
        memory.addParameter("the bytes of " + parameter.label, parameter.bytes)
            .data,
        parameter.bytes);
    if (parameter.whole)
      writeNumber(*parameter.whole, bytes);
    for (const auto &[offset, number] : parameter.fields)
      writeNumber(number, bytes.drop_front(offset).take_front(widthOfField(
                              model, parameter, {position, offset}, number)));
    for (const auto &[offset, given] : parameter.arrays) {
      auto own = borrowed.find({position, offset});
      if (!given.sharesWith)
        if (Error error =
                addArray({position, offset}, given,
                         own == borrowed.end() ? nullptr : &own->second))
          return error;
    }
  }
  for (auto [position, parameter] : enumerate(parameters))
    for (const auto &[offset, given] : parameter.arrays)
      if (Error error = passArray({position, offset}, given))
        return error;
  return Error::success();
}
