//===- Npy.cpp - NumPy's .npy file format ---------------------------------===//
//
// The format is in NumPy's manual, under `numpy.lib.format`.
//
//===----------------------------------------------------------------------===//

#include "Launches/Npy.h"

#include "llvm/Support/Endian.h"

using namespace kopt;
using namespace kopt::exec;
using namespace llvm;

static constexpr StringLiteral kMagic = "\x93NUMPY";

/// Returns the header's text from the key's value on. The header is a
/// dictionary in Python's syntax.
static StringRef valueIn(StringRef header, StringRef key) {
  return header.split(key).second.split(':').second.ltrim();
}

/// Parses a type such as `<f4`. Booleans and raw bytes count as unsigned.
static std::optional<NumberType> parseDescription(StringRef text) {
  unsigned bytes = 0;
  text = text.ltrim("<>|=");
  if (text.empty() || !StringRef("fiubV").contains(text.front()) ||
      !to_integer(text.drop_front(), bytes, 10) || bytes > 8)
    return std::nullopt;
  return parseElement(
      (text.front() == 'f' || text.front() == 'i' ? text.front() : 'u') +
      utostr(8 * bytes));
}

Expected<NpyArray> exec::readNpy(StringRef file) {
  if (file.starts_with("PK"))
    return createStringError("it is a .npz or a PyTorch archive; save the one "
                             "array with numpy.save");
  if (!file.consume_front(kMagic) || file.size() < 6)
    return createStringError("it is not a .npy file; write it with numpy.save");
  if (file[0] < 1 || file[0] > 3)
    return createStringError(
        formatv("it has version {0} of the format, and kopt reads 1 to 3",
                unsigned(uint8_t(file[0]))));
  bool isShort = file[0] == 1;
  size_t length = isShort ? support::endian::read16le(&file.data()[2])
                          : support::endian::read32le(&file.data()[2]);
  file = file.drop_front(isShort ? 4 : 6);
  if (length > file.size())
    return createStringError("its header is cut short");
  StringRef header = file.take_front(length);

  StringRef description =
      valueIn(header, "descr").substr(1).take_until([](char c) {
        return c == '\'' || c == '"';
      });
  std::optional<NumberType> type = parseDescription(description);
  if (!type)
    return createStringError(
        "its elements are not integers or floats of at most 8 bytes");
  StringRef sizes = valueIn(header, "shape"),
            order = valueIn(header, "fortran_order");
  std::optional<GivenArray> layout =
      sizes.consume_front("(") && sizes.contains(')')
          ? expectedToOptional(GivenArray::parse(
                nameOfElement(*type) + "[" +
                sizes.split(')').first.rtrim(", ").str() + "]"))
          : std::nullopt;
  if (!layout || layout->contents != GivenArray::Unknown ||
      !(order.starts_with("True") || order.starts_with("False")))
    return createStringError("its header is damaged");
  NpyArray array{*layout, description.starts_with(">"),
                 file.drop_front(length)};
  if (array.bytes.size() != layout->spanBytes())
    return createStringError(
        formatv("it should hold {0}, which is {1} bytes, but has {2}",
                layout->str(), layout->spanBytes(), array.bytes.size()));
  if (order.starts_with("True")) {
    std::reverse(layout->shape.begin(), layout->shape.end());
    array.layout.view.strides = to_vector<4>(reverse(layout->strides()));
  }
  return array;
}

std::string exec::npyHeaderOf(const GivenArray &array) {
  constexpr size_t kAlignment = 64, kPrefixBytes = 10;
  char kind = nameOfElement(array.type).front();
  std::string header =
      formatv("{{'descr': '<{0}{1}', 'fortran_order': False, 'shape': (",
              kind == 'f' || kind == 'i' ? kind : 'u', array.elementBytes());
  for (uint64_t size : array.shape)
    header += utostr(size) + ", ";
  header += "), }";
  header.resize(alignTo(kPrefixBytes + header.size() + 1, kAlignment) -
                    kPrefixBytes,
                ' ');
  header.back() = '\n';
  return kMagic.str() + '\1' + '\0' + char(header.size()) +
         char(header.size() >> 8) + header;
}
