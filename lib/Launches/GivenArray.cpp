//===- GivenArray.cpp - Arrays, views and maps from the options -----------===//

#include "Launches/GivenArray.h"
#include "Report/Names.h"

using namespace kopt;
using namespace kopt::exec;
using namespace llvm;

static constexpr StringLiteral kElements[] = {
    "i8",  "u8",  "i16",  "u16", "i32", "u32",  "i64",
    "u64", "f16", "bf16", "f32", "f64", "e4m3", "e5m2"};

std::string exec::nameOfElement(NumberType type) {
  StringRef name = formatOf(type).name;
  return name.consume_front("s") ? "i" + name.str() : name.str();
}

std::optional<NumberType> exec::parseElement(StringRef name) {
  if (!is_contained(kElements, name))
    return std::nullopt;
  return parseNumberType(name.consume_front("i") ? "s" + name.str()
                                                 : name.str());
}

/// Returns false unless the text is empty or a list of whole numbers.
static bool parseExtents(StringRef text, char separator, Extents &extents) {
  constexpr size_t kMostDimensions = 32;
  SmallVector<StringRef> parts;
  if (!text.trim().empty())
    text.split(parts, separator);
  extents.assign(parts.size(), 0);
  return parts.size() <= kMostDimensions &&
         all_of(zip(parts, extents), [](auto pair) {
           return to_integer(std::get<0>(pair).trim(), std::get<1>(pair), 10);
         });
}

/// False for a setting that a map does not have.
static bool applySetting(GivenMap &map, StringRef key, StringRef value) {
  if (key == "box" || key == "steps")
    return parseExtents(value, 'x', key == "box" ? map.box : map.steps);
  if (key == "sizes" || key == "strides")
    return parseExtents(value, 'x', key == "sizes" ? map.sizes : map.strides);
  if (key == "swizzle")
    return to_integer(value, map.swizzle, 10) &&
           is_contained({0u, 32u, 64u, 128u}, map.swizzle);
  if (key == "fill") {
    map.fillsWithNan |= value == "nan";
    return value == "nan" || value == "zero";
  }
  map.packsNibbles = key == "type" && value == "b4x16";
  map.roundsToTf32 = key == "type" && value == "tf32";
  return map.packsNibbles || map.roundsToTf32;
}

Expected<GivenMap> GivenMap::parse(StringRef text) {
  GivenMap map;
  for (StringRef part : split(text, ',')) {
    auto [key, value] = part.trim().split('=');
    if (!applySetting(map, key, value))
      return createStringError("expected box=SIZExSIZE, swizzle=32, 64 or 128, "
                               "steps=NxN, sizes=NxN, strides=NxN, fill=zero "
                               "or nan, or type=b4x16 or tf32, got '" +
                               part + "'");
  }
  if (map.box.empty())
    return createStringError("expected a box, as in box=64x64, got '" + text +
                             "'");
  if (!map.strides.empty() && map.strides.size() != map.sizes.size())
    return createStringError("expected a size for each stride, got '" + text +
                             "'");
  return map;
}

Expected<GivenView> GivenView::parse(StringRef text) {
  GivenView view;
  for (StringRef part : split(text, ',')) {
    auto [key, value] = part.trim().split('=');
    if (key == "offset"
            ? !to_integer(value, view.offset, 10)
            : key != "strides" || !parseExtents(value, 'x', view.strides))
      return createStringError(
          "expected offset=N or strides=NxN, in whole elements, got '" + part +
          "'");
  }
  return view;
}

/// Null unless the text is a number that fits the type.
static std::optional<uint64_t> parseValue(NumberType type, StringRef text) {
  const NumberFormat &format = formatOf(type);
  if (double value = 0; format.isFloat())
    return text.getAsDouble(value) ? std::nullopt
                                   : std::optional(encodeNumber(type, value));
  bool isNegative = text.consume_front("-");
  uint64_t magnitude = 0;
  if (unsigned radix = text.consume_front_insensitive("0x") ? 16 : 10;
      !to_integer(text, magnitude, radix) ||
      magnitude > (isNegative ? uint64_t(format.isSigned) << (format.bits - 1)
                              : maxUIntN(format.bits -
                                         (format.isSigned && radix == 10))))
    return std::nullopt;
  return isNegative ? -magnitude : magnitude;
}

static Error parseContents(StringRef text, GivenArray &array) {
  constexpr StringLiteral kNames[] = {"", "zeros", "ones", "iota", "random"};
  if (const StringLiteral *name = find(kNames, text);
      name != std::end(kNames)) {
    array.contents = GivenArray::Contents(name - kNames);
    return Error::success();
  }
  if (text.consume_front("@")) {
    array.contents = GivenArray::File;
    array.path = text;
    return text.empty() ? createStringError(
                              "expected the name of a .npy file after the '@'")
                        : Error::success();
  }
  array.contents = GivenArray::Listed;
  for (StringRef item : split(text, ',')) {
    std::optional<uint64_t> word = parseValue(array.type, item.trim());
    if (!word)
      return createStringError(
          "expected zeros, ones, iota, random, @FILE or numbers that fit " +
          nameOfElement(array.type) + ", got '" + item + "'");
    array.listed.push_back(*word);
  }
  if (array.listed.size() != array.elements())
    return createStringError(formatv("{0} needs {1} values, got {2}",
                                     array.str(), array.elements(),
                                     array.listed.size()));
  return Error::success();
}

Expected<GivenArray> GivenArray::parse(StringRef text) {
  GivenArray array;
  array.isTyped = !text.starts_with("@");
  if (array.isTyped) {
    auto [name, rest] = text.split('[');
    auto [sizes, after] = rest.split(']');
    std::optional<NumberType> type = parseElement(name.trim());
    if (!type)
      return createStringError("expected one of the types " +
                               join(ArrayRef(kElements), ", ") + ", got '" +
                               name + "'");
    array.type = *type;
    if (!rest.contains(']') ||
        !parseExtents(sizes, sizes.contains('x') ? 'x' : ',', array.shape) ||
        !(after.empty() || after.consume_front(":")))
      return createStringError(
          "expected an array such as f32[128,64] or f32[128,64]:zeros, got '" +
          text + "'");
    text = after;
  }
  if (Error error = parseContents(text, array))
    return error;
  return array;
}

uint64_t GivenArray::elements() const {
  uint64_t count = 1;
  for (uint64_t size : shape)
    count = SaturatingMultiply(count, size);
  return count;
}

Extents GivenArray::strides() const {
  if (!view.strides.empty())
    return view.strides;
  Extents dense(shape.size(), 1);
  for (size_t index = shape.size(); index > 1; --index)
    dense[index - 2] = SaturatingMultiply(dense[index - 1], shape[index - 1]);
  return dense;
}

uint64_t GivenArray::spanBytes() const {
  uint64_t count = 1;
  for (auto [size, stride] : zip(shape, strides()))
    count = SaturatingMultiplyAdd(size - 1, stride, count);
  return elements() ? SaturatingMultiply<uint64_t>(count, elementBytes()) : 0;
}

std::string GivenArray::str() const {
  return nameOfElement(type) + "[" + joinNumbers(shape, ",") + "]";
}
