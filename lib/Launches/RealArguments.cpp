//===- RealArguments.cpp - The memory that a real launch starts with ------===//

#include "Launches/RealArguments.h"

#include "Launches/ArrayContents.h"

using namespace kopt;
using namespace kopt::exec;
using namespace llvm;

static Error lackMemory(StringRef name, uint64_t bytes) {
  return createStringError(
      formatv("{0} needs {1} bytes, which cannot be allocated", name, bytes));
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
                              const BorrowedArrays &lent) {
  auto found = lent.find(key);
  const BorrowedBytes *borrowed =
      found == lent.end() ? nullptr : &found->second;
  GivenArray layout = given.array;
  GlobalArray array{given.name,  layout.spanBytes(), {},
                    layout.type, layout.shape,       layout.strides()};
  if (borrowed && (borrowed->bytes.size() < array.bytes ||
                   layout.contents != GivenArray::Unknown))
    return createStringError(
        formatv("{0} is given with {1} bytes of memory, so its --arg must give "
                "a shape that fits that memory, and no contents",
                given.name, borrowed->bytes.size()));
  InitialContents &contents = array.contents;
  if (!borrowed && layout.contents == GivenArray::Unknown) {
    hasUnknownArrays = true;
    if (use == ArgumentUse::CheckOnRandomData)
      layout.contents = GivenArray::Random;
    else
      contents.state = use == ArgumentUse::Run
                           ? ByteState()
                           : memory.addUnknown("the values of " + given.name);
  }
  uint64_t seed = addressOfParameter(key.first, key.second);
  if (use != ArgumentUse::Run)
    contents.generate = generatorOf(layout, seed);
  if (borrowed) {
    contents.data = borrowed->bytes.data();
    array.isWritable = borrowed->isWritable;
  } else if (use == ArgumentUse::Run ||
             (!contents.generate && layout.contents > GivenArray::Zeros)) {
    contents.data = memory.allocate(array.bytes);
    if (!contents.data)
      return lackMemory(given.name, array.bytes);
    if (Error error = fillArray(layout, contents.data, seed))
      return createStringError(given.name + ": " + toString(std::move(error)));
  }
  array.isWrittenByPreviousGrid = given.isWrittenByPreviousGrid;
  arrays[key] = key.first < parameterBytes.size()
                    ? &memory.add(std::move(array),
                                  layout.view.offset * layout.elementBytes())
                    : memory.addAt(key.second, std::move(array));
  if (!arrays[key])
    return createStringError(
        given.name +
        " overlaps another array, or addresses that kopt uses; choose others");
  return Error::success();
}

Error RealArguments::passArray(ArgumentKey key, const ArrayArgument &given) {
  Bytes place = parameterBytes[key.first] + key.second;
  arrays[key] = arrays[given.sharesWith.value_or(key)];
  arrays[key]->isWrittenByPreviousGrid |= given.isWrittenByPreviousGrid;
  uint64_t address = arrays[key]->address - given.pointerOffsetBytes;
  if (given.map) {
    Expected<TensorMap> map = encodeMap(given.array, *given.map, address);
    if (!map)
      return map.takeError();
    if (memory.parameters[key.first].bytes - key.second >= kTensorMapBytes) {
      map->writeTo(place.values);
      place.setStates(kTensorMapBytes, ByteState::known());
      return Error::success();
    }
    GlobalArray own{"the tensor map of " + given.name, kTensorMapBytes};
    own.contents.data = memory.allocate(kTensorMapBytes);
    map->writeTo(own.contents.data);
    address = memory.add(std::move(own)).address;
  }
  place.copyFrom({reinterpret_cast<uint8_t *>(&address)}, sizeof(address));
  return Error::success();
}

Error RealArguments::addVariable(const StaticArray &variable) {
  GlobalArray array{variable.name, variable.bytes};
  array.contents.data = memory.allocate(variable.bytes);
  if (!array.contents.data)
    return lackMemory(variable.name, variable.bytes);
  copy(variable.contents, array.contents.data);
  if (variable.isSetByHost && use != ArgumentUse::Run)
    array.contents.state = memory.addUnknown(variable.name);
  array.isWritable = addressOfArray(memory.arrays.size()) != kConstantBank;
  memory.add(std::move(array));
  return Error::success();
}

void RealArguments::addParameter(const KernelModel &model,
                                 const SyncParameter &parameter) {
  unsigned position = parameterBytes.size();
  Bytes bytes = parameterBytes.emplace_back(
      memory.addParameter("the bytes of " + parameter.label, parameter.bytes));
  if (parameter.whole)
    return writeNumber(*parameter.whole, {bytes.values, parameter.bytes});
  bool isPointer =
      parameter.bytes == sizeof(uint64_t) && !parameter.arrays.empty();
  if (use != ArgumentUse::Run && !isPointer) {
    ByteState state = memory.addUnknown(
        (parameter.isGiven() ? "the other fields of " : "") + parameter.label);
    bytes.setStates(parameter.bytes, state);
    omitted |= state.taint();
  }
  for (const auto &[offset, number] : parameter.fields) {
    uint64_t width =
        std::min(widthOfField(model, parameter, {position, offset}, number),
                 parameter.bytes - offset);
    writeNumber(number, {bytes.values + offset, width});
    (bytes + offset).setStates(width, ByteState::known());
  }
}

Error RealArguments::setUp(const KernelModel &model, const SyncProblem &problem,
                           const BorrowedArrays &borrowed) {
  ArrayRef<SyncParameter> parameters = problem.parameters;
  for (const StaticArray &variable : model.arrays)
    if (Error error = addVariable(variable))
      return error;
  for (auto [position, parameter] : enumerate(parameters)) {
    addParameter(model, parameter);
    for (const auto &[offset, given] : parameter.arrays)
      if (!given.sharesWith)
        if (Error error = addArray({position, offset}, given, borrowed))
          return error;
  }
  for (auto [position, parameter] : enumerate(parameters))
    for (const auto &[offset, given] : parameter.arrays)
      if (Error error = passArray({position, offset}, given))
        return error;
  for (const auto &[address, given] : problem.arraysByAddress)
    if (Error error = addArray({parameters.size(), address}, given, borrowed))
      return error;
  if (const GlobalArray *array = memory.createStorage(use == ArgumentUse::Run))
    return lackMemory(array->name, array->bytes * (1 + sizeof(ByteState)));
  return Error::success();
}
