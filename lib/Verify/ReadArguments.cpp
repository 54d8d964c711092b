//===- ReadArguments.cpp - From the options to a kernel's parameters ------===//

#include "Launches/ArrayContents.h"
#include "Report/Catalogue.h"
#include "Report/Names.h"
#include "Support/Spelling.h"
#include "Verify/GivenLaunch.h"

#include "llvm/ADT/StringSwitch.h"

using namespace kopt;
using namespace kopt::exec;
using namespace llvm;

/// A memref is two pointers and an offset, and then its sizes and its strides.
static constexpr size_t kOffsetField = 2, kFirstSizeField = 3;

namespace {

/// One argument of the source, and the parameters that it became.
struct SourceArgument {
  std::string name;
  MutableArrayRef<SyncParameter> parameters;
  /// Null for PTX.
  const KernelArgument *source;
  uint64_t bytes = 0;
  /// The name to use in messages.
  std::string label = {};

  bool is(StringRef kind) const { return source && source->kind == kind; }
};

/// The bytes that WHICH names.
struct Field {
  const SourceArgument *argument;
  SyncParameter *parameter;
  uint64_t offset;
  /// WHICH has `+BYTES`, or names a field of a memref.
  bool isPart;
};

} // namespace

static MapFacts factsOfMap(const KernelArgument &map) {
  uint64_t elements = 1;
  for (std::optional<int64_t> size : map.shape)
    elements *= size.value_or(1);
  return {map.box->bytes,
          unsigned(map.box->bytes / std::max<uint64_t>(elements, 1))};
}

static std::string fieldOfMemref(const KernelArgument &memref, size_t index) {
  constexpr StringLiteral kFirst[] = {".allocated", "", ".offset"};
  if (index < kFirstSizeField)
    return kFirst[index].str();
  index -= kFirstSizeField;
  size_t rank = memref.shape.size();
  return (index < rank ? ".size" : ".stride") + utostr(index % rank);
}

/// Null for a type that `--arg` has no name for. An integer counts as signed.
static std::optional<NumberType> elementOf(StringRef mlirType) {
  return parseElement(StringSwitch<StringRef>(mlirType)
                          .Case("index", "i64")
                          .Case("i1", "i8")
                          .Case("f8E4M3FN", "e4m3")
                          .Case("f8E5M2", "e5m2")
                          .Default(mlirType.ltrim("su")));
}

/// Checks the array's element type against the argument's. NumPy lacks some
/// float types, so a file may hold those as unsigned integers.
static Error adoptElement(GivenArray &array, const KernelArgument &source) {
  std::optional<NumberType> wanted = elementOf(source.type);
  if (!wanted)
    return StringRef(source.type).starts_with("f8") && array.elementBytes() == 1
               ? Error::success()
               : createStringError("has elements of " + source.type +
                                   " there, which --arg does not support");
  const NumberFormat &own = formatOf(array.type), &theirs = formatOf(*wanted);
  bool holdsRawBits =
      !own.isSigned && array.contents == GivenArray::File &&
      is_contained({NumberType::BF16, NumberType::E4M3, NumberType::E5M2},
                   *wanted);
  if (array.type != *wanted && (own.bits != theirs.bits || own.isFloat() ||
                                (theirs.isFloat() && !holdsRawBits)))
    return createStringError("takes elements of " + source.type +
                             " there, got " + array.str());
  array.type = theirs.isFloat() ? *wanted : array.type;
  return Error::success();
}

static std::string formatShape(ArrayRef<std::optional<int64_t>> sizes) {
  return "[" +
         join(map_range(sizes,
                        [](std::optional<int64_t> size) {
                          return size ? itostr(*size) : "?";
                        }),
              ",") +
         "]";
}

/// Checks the array's shape against the memref's. An array without a view takes
/// the strides that the memref's type fixes.
static Error fitToMemref(GivenArray &array, const KernelArgument &memref) {
  if (array.shape.size() != memref.shape.size() ||
      any_of(zip(array.shape, memref.shape), [](auto sizes) {
        auto [own, wanted] = sizes;
        return wanted && uint64_t(*wanted) != own;
      }))
    return createStringError("takes the shape " + formatShape(memref.shape) +
                             " there, got " + array.str());
  Extents dense = GivenArray{array.type, array.shape}.strides(),
          strides = array.strides();
  for (auto [size, stride, usual, fixed] :
       zip(array.shape, strides, dense, memref.strides)) {
    uint64_t wanted = memref.contiguous ? usual : fixed.value_or(stride);
    if (size > 1 && stride != wanted && !array.view.strides.empty())
      return createStringError(
          memref.contiguous
              ? "takes a dense array there, and no view with other strides"
              : "takes the strides " + formatShape(memref.strides) + " there");
    stride = wanted;
  }
  array.view.strides = strides;
  return Error::success();
}

namespace {

/// The methods' errors leave out their subject, as in "takes no float there".
/// `explain` adds the kernel's name.
class ArgumentReader {
public:
  ArgumentReader(const PtxFunction &kernel, const KernelReport &report)
      : kernel(kernel), report(report) {
    parameters.reserve(kernel.parameters.size() + 1);
    for (const PtxOperand &parameter : kernel.parameters)
      parameters.push_back(
          {parameter.text.str(),
           parameter.variable ? parameter.variable->bytes : 0});
    for (MutableArrayRef<SyncParameter> rest = parameters; !rest.empty();)
      rest = rest.drop_front(addArgument(rest));
    memory.parameters = parameters.emplace_back(SyncParameter{"", UINT64_MAX});
  }

  Error read(const GivenLaunch &launch) {
    // The order matters: an array needs its view and its map, and a number may
    // replace one of its sizes.
    using Read = Error (ArgumentReader::*)(Field, StringRef);
    const std::tuple<StringRef, ArrayRef<std::string>, Read> kSteps[] = {
        {"--label", launch.labels, &ArgumentReader::readLabel},
        {"--view", launch.views, &ArgumentReader::readView},
        {"--map", launch.maps, &ArgumentReader::readMap},
        {"--arg", launch.arguments, &ArgumentReader::readArray},
        {"--arg", launch.arguments, &ArgumentReader::readOther},
        {"--copy-bytes", launch.copyBytes, &ArgumentReader::readCopyBytes},
        {"--previous-writes", launch.previousWrites,
         &ArgumentReader::readPreviousWrite},
        {"--view", launch.views, &ArgumentReader::requireArray},
        {"--map", launch.maps, &ArgumentReader::requireArray}};
    for (auto [option, texts, step] : kSteps) {
      for (StringRef text : texts) {
        Expected<Field> field = find(text.split('=').first);
        if (Error error =
                field ? (this->*step)(*field, text) : field.takeError())
          return explain(option, text, std::move(error));
      }
    }
    return encodeMaps();
  }

  Expected<Field> find(StringRef text) const {
    Expected<ArgumentPlace> place = ArgumentPlace::parse(text);
    return place ? find(*place) : place.takeError();
  }

  std::pair<unsigned, uint64_t> keyOf(Field field) const {
    return {field.parameter - parameters.data(), field.offset};
  }

  Error explain(StringRef option, StringRef text, Error error) const {
    constexpr size_t kLongest = 80;
    std::string problem = toString(std::move(error));
    bool isOfKernel = StringRef(problem).starts_with("has ") ||
                      StringRef(problem).starts_with("takes ");
    return makeError(
        Rule::InvalidUsage, report.location,
        formatv("{0} {1}{2}: {3}{4}", option, text.take_front(kLongest),
                text.size() > kLongest ? "..." : "",
                isOfKernel ? "'" + readableName(kernel.name) + "' " : "",
                problem),
        isOfKernel ? "positions count from 0; with several kernels, put the "
                     "kernel's name first, as in gemm:2=64"
                   : "");
  }

  /// The kernel's parameters, and then one for the arrays that are given by
  /// address.
  std::vector<SyncParameter> parameters;

private:
  /// Adds the argument that starts at `rest`, and returns how many parameters
  /// it has.
  size_t addArgument(MutableArrayRef<SyncParameter> rest) {
    const KernelArgument *source =
        report.arguments && arguments.size() < report.arguments->size()
            ? &(*report.arguments)[arguments.size()]
            : nullptr;
    SourceArgument argument{
        rest.front().name,
        rest.take_front(source ? std::max(source->parameters, 1u) : 1), source};
    if (source && source->box)
      argument.parameters.front().maps[0] = factsOfMap(*source);
    if (source && !source->name.empty())
      argument.name = source->name;
    // A generated name says no more than the position.
    bool isNamed = source ? !source->name.empty()
                          : !StringRef(argument.name)
                                 .rtrim("0123456789")
                                 .ends_with("_param_");
    std::string name =
        isNamed ? argument.name : "arg " + utostr(arguments.size());
    argument.label =
        isNamed ? "'" + name + "'" : "argument " + utostr(arguments.size());
    for (auto [index, parameter] : enumerate(argument.parameters)) {
      if (isNamed && argument.parameters.size() > 1 && argument.is("memref"))
        parameter.name = name + fieldOfMemref(*source, index);
      else
        parameter.name =
            argument.bytes ? name + "+" + utostr(argument.bytes) : name;
      parameter.label = argument.label;
      parameter.isConstant = source && source->isConstant;
      argument.bytes += parameter.bytes;
    }
    return arguments.emplace_back(std::move(argument)).parameters.size();
  }

  Error describeMissing(StringRef which) const {
    SmallVector<StringRef> names;
    for (const SyncParameter &parameter : drop_end(parameters))
      if (!StringRef(parameter.name).starts_with("arg "))
        names.push_back(parameter.name);
    std::string problem = formatv("has {0}, and none is '{1}'",
                                  counted(arguments.size(), "argument"), which);
    return createStringError(names.empty() || isDigit(which.front())
                                 ? problem
                                 : problem + "; did you mean '" +
                                       nearestSpelling(which, names).str() +
                                       "'?");
  }

  Expected<Field> find(ArgumentPlace place) const {
    if (uint64_t address = 0; place.which.starts_with("0x") && !place.offset &&
                              to_integer(place.which, address) &&
                              address <= INT64_MAX)
      return Field{&memory, memory.parameters.data(), address, /*isPart=*/true};
    auto argument = find_if(arguments, [&](const SourceArgument &next) {
      return next.name == place.which;
    });
    if (size_t position = 0; to_integer(place.which, position, 10))
      argument =
          arguments.begin() + ptrdiff_t(std::min(position, arguments.size()));
    // The name may be that of a memref's field, such as `a.size0`.
    for (const SourceArgument &other : arguments)
      for (SyncParameter &parameter : other.parameters)
        if (argument == arguments.end() && parameter.name == place.which &&
            !place.offset)
          return Field{&other, &parameter, 0, /*isPart=*/true};
    if (argument == arguments.end())
      return describeMissing(place.which);
    Field field{&*argument, argument->parameters.begin(),
                place.offset.value_or(0), place.offset.has_value()};
    if (field.offset >= argument->bytes)
      return createStringError(
          formatv("has only {0} bytes in that argument", argument->bytes));
    for (; field.offset >= field.parameter->bytes; ++field.parameter)
      field.offset -= field.parameter->bytes;
    return field;
  }

  Error readLabel(Field field, StringRef text) {
    std::string &label = labels[keyOf(field)] =
        ("'" + text.split('=').second + "'").str();
    if (!field.isPart)
      field.parameter->label = label;
    return Error::success();
  }

  std::string labelOf(Field field) const {
    if (auto given = labels.find(keyOf(field)); given != labels.end())
      return given->second;
    if (field.argument == &memory)
      return formatv("the array at {0:x}", field.offset);
    return field.argument->label +
           (field.offset ? " at +" + utostr(field.offset) : "");
  }

  Error readView(Field field, StringRef text) {
    return GivenView::parse(text.split('=').second)
        .moveInto(views[keyOf(field)]);
  }

  Error readMap(Field field, StringRef text) {
    return GivenMap::parse(text.split('=').second).moveInto(maps[keyOf(field)]);
  }

  Error requireArray(Field field, StringRef) {
    return field.parameter->arrays.count(field.offset)
               ? Error::success()
               : createStringError("no --arg gives an array there");
  }

  Error readArray(Field field, StringRef text) {
    Expected<Assignment> assignment = Assignment::parse(text);
    if (!assignment)
      return assignment.takeError();
    auto *array = std::get_if<GivenArray>(&assignment->value);
    if (!array)
      return Error::success();
    if (array->contents == GivenArray::File)
      if (Error error = describeFromFile(*array))
        return error;
    array->view = views[keyOf(field)];
    if (!array->view.strides.empty() &&
        array->view.strides.size() != array->shape.size())
      return createStringError(
          "its --view needs a stride for each dimension of " + array->str());
    return assignArray(field, {"", std::move(*array)});
  }

  Error assignArray(Field field, ArrayArgument given) {
    const SourceArgument &argument = *field.argument;
    SyncParameter &parameter = *field.parameter;
    given.name = labelOf(field);
    auto map = maps.find(keyOf(field));
    given.map = map == maps.end() ? std::nullopt : std::optional(map->second);
    if (Error error = fitToSource(field, given))
      return error;
    if (SaturatingMultiplyAdd<uint64_t>(
            given.array.view.offset, given.array.elementBytes(),
            given.array.spanBytes()) >= kMostArrayBytes)
      return createStringError(formatv("an array can have less than {0} GiB",
                                       kMostArrayBytes >> 30));
    if (Error error = requireRoom(field, given))
      return error;
    if (argument.is("memref"))
      fillMemref(field, given);
    parameter.arrays[field.offset] = std::move(given);
    return Error::success();
  }

  Error requireRoom(Field field, const ArrayArgument &given) const {
    if (field.argument == &memory)
      return given.map || given.sharesWith || given.array.view.offset
                 ? createStringError("an array at an address takes no map, no "
                                     "offset and no `same:`")
                 : Error::success();
    uint64_t room = field.parameter->bytes - field.offset;
    StringRef type = kernel.parameters[keyOf(field).first].variable->type;
    if (room < sizeof(uint64_t) || field.argument->is("scalar") ||
        type.starts_with("f"))
      return createStringError("takes a number there, and no array");
    if (!given.map && !field.isPart && room == kTensorMapBytes)
      return createStringError(
          "takes a tensor map there; give its box with --map");
    if (given.map && room != sizeof(uint64_t) && room < kTensorMapBytes)
      return createStringError("has no room for a tensor map there");
    return Error::success();
  }

  static Error fitToSource(Field field, ArrayArgument &given) {
    const SourceArgument &argument = *field.argument;
    if (!argument.is("memref") && !argument.is("tensor_map"))
      return Error::success();
    const KernelArgument &source = *argument.source;
    if (field.offset || field.parameter != argument.parameters.data() ||
        given.map)
      return createStringError(
          "takes the array alone there, with no +BYTES and no --map");
    if (Error error = adoptElement(given.array, source))
      return error;
    if (argument.is("memref"))
      return fitToMemref(given.array, source);
    given.map.emplace().swizzle = source.box->swizzle;
    for (std::optional<int64_t> size : source.shape)
      given.map->box.push_back(size.value_or(1));
    return Error::success();
  }

  void fillMemref(Field field, ArrayArgument &given) const {
    const GivenArray &array = given.array;
    MutableArrayRef<SyncParameter> fields = field.argument->parameters;
    uint64_t offset =
        field.argument->source->offset.value_or(array.view.offset);
    given.pointerOffsetBytes = offset * array.elementBytes();
    if (fields.size() == 1)
      return;
    fields[1].arrays[0] = given;
    fields[1].arrays[0].sharesWith = given.sharesWith.value_or(keyOf(field));
    Extents numbers{offset};
    numbers.append(array.shape);
    numbers.append(array.strides());
    for (auto [parameter, number] :
         zip(fields.drop_front(kOffsetField), numbers))
      parameter.whole = APInt(65, number);
  }

  Error readOther(Field field, StringRef text) {
    Assignment assignment = cantFail(Assignment::parse(text));
    if (auto *number = std::get_if<SyncParameter::Number>(&assignment.value))
      return assignNumber(field, *number);
    const auto *place = std::get_if<ArgumentPlace>(&assignment.value);
    if (!place)
      return Error::success();
    Expected<Field> other = find(*place);
    if (!other)
      return other.takeError();
    auto found = other->parameter->arrays.find(other->offset);
    if (found == other->parameter->arrays.end() ||
        keyOf(*other) == keyOf(field))
      return createStringError("no --arg gives an array for '" + place->which +
                               "'");
    if (const GivenView &view = views[keyOf(field)];
        view.offset || !view.strides.empty())
      return createStringError(
          "it has the other array's view, and takes none of its own");
    return assignArray(field,
                       {"",
                        found->second.array,
                        {},
                        found->second.sharesWith.value_or(keyOf(*other))});
  }

  Error assignNumber(Field field, SyncParameter::Number number) {
    const SourceArgument &argument = *field.argument;
    SyncParameter &parameter = *field.parameter;
    if (&argument == &memory)
      return createStringError("an address takes an array, and no number");
    const auto *integer = std::get_if<APInt>(&number);
    // In PTX, a float argument of MLIR has an untyped parameter.
    std::optional<NumberType> type = elementOf(
        argument.is("scalar")
            ? argument.source->type
            : kernel.parameters[keyOf(field).first].variable->type.str());
    if (type && formatOf(*type).isFloat() &&
        formatOf(*type).bytes() == parameter.bytes && !field.isPart) {
      double value =
          integer ? integer->signedRoundToDouble() : std::get<double>(number);
      parameter.whole = value;
      if (parameter.bytes < sizeof(float))
        parameter.whole = APInt(64, encodeNumber(*type, value));
      return Error::success();
    }
    if (uint64_t room = parameter.bytes - field.offset;
        integer &&
        (integer->isNegative() ? integer->getSignificantBits()
                               : integer->getActiveBits()) > 8 * room)
      return createStringError(
          formatv("has only {0} bytes there for the value", room));
    if (!integer && !field.isPart && parameter.bytes != sizeof(float) &&
        parameter.bytes != sizeof(double))
      return createStringError("takes no float there");
    if (field.isPart && argument.parameters.size() == 1)
      parameter.fields[field.offset] = number;
    else if (field.offset)
      return createStringError("has no field that starts there");
    else
      parameter.whole = number;
    return Error::success();
  }

  Error readPreviousWrite(Field field, StringRef) {
    if (field.argument->is("scalar") ||
        field.parameter->bytes - field.offset < sizeof(uint64_t))
      return createStringError("takes a number there, and no array");
    for (SyncParameter &parameter : field.isPart
                                        ? MutableArrayRef(*field.parameter)
                                        : field.argument->parameters) {
      parameter.isWrittenByPreviousGrid = true;
      for (auto &[offset, array] : parameter.arrays)
        array.isWrittenByPreviousGrid |=
            !field.isPart || offset == field.offset;
    }
    return Error::success();
  }

  Error encodeMaps() {
    for (SyncParameter &parameter : parameters) {
      for (const auto &[offset, given] : parameter.arrays) {
        if (!given.map)
          continue;
        Expected<TensorMap> encoded =
            encodeMap(given.array, *given.map,
                      given.array.view.offset * given.array.elementBytes());
        if (!encoded)
          return makeError(
              Rule::LaunchInvalid, report.location,
              "the tensor map of " + given.name +
                  " is not valid: " + toString(encoded.takeError()),
              "cuTensorMapEncodeTiled would refuse it; correct the array or "
              "the box");
        parameter.maps.try_emplace(
            offset, MapFacts{encoded->boxBytes(), encoded->elementBytes()});
      }
    }
    return Error::success();
  }

  Error readCopyBytes(Field field, StringRef text) {
    uint64_t bytes = 0;
    if (text.split('=').second.trim().getAsInteger(0, bytes))
      return createStringError("expected a whole number");
    field.parameter->maps[field.offset].boxBytes = bytes;
    return Error::success();
  }

  const PtxFunction &kernel;
  const KernelReport &report;
  std::vector<SourceArgument> arguments;
  /// Represents all of global memory, so its offsets are addresses.
  SourceArgument memory{"", {}, nullptr};
  std::map<std::pair<unsigned, uint64_t>, std::string> labels;
  std::map<std::pair<unsigned, uint64_t>, GivenView> views;
  std::map<std::pair<unsigned, uint64_t>, GivenMap> maps;
};

} // namespace

Expected<std::pair<unsigned, uint64_t>>
kopt::findParameter(const PtxFunction &kernel, const KernelReport &report,
                    StringRef option, StringRef which) {
  ArgumentReader reader(kernel, report);
  Expected<Field> field = reader.find(which);
  if (!field)
    return reader.explain(option, which, field.takeError());
  return reader.keyOf(*field);
}

Expected<GivenArguments> kopt::readArguments(const PtxFunction &kernel,
                                             const KernelReport &report,
                                             const GivenLaunch &launch) {
  ArgumentReader reader(kernel, report);
  if (Error error = reader.read(launch))
    return error;
  auto byAddress = std::move(reader.parameters.back().arrays);
  reader.parameters.pop_back();
  return GivenArguments{std::move(reader.parameters), std::move(byAddress)};
}
