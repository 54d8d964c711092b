//===- FuzzArguments.cpp - Any bytes, as an array or a format of printf ---===//

#include "Exec/Printf.h"
#include "Launches/ArrayContents.h"
#include "Launches/Npy.h"

using namespace kopt::exec;
using namespace llvm;

/// The buffer is no larger than the array, so that the sanitizer guards it.
static void fillAndRead(const GivenArray &array) {
  constexpr uint64_t kMostBytes = 1 << 16;
  if (array.spanBytes() > kMostBytes || array.elements() > kMostBytes)
    return;
  std::vector<uint8_t> data(array.spanBytes());
  consumeError(fillArray(array, data.data(), /*seed=*/1));
  std::string file = npyHeaderOf(array);
  appendElements(array, data.data(), file);
  if (cantFail(readNpy(file)).layout.shape != array.shape)
    abort();
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  StringRef text(reinterpret_cast<const char *>(data), size);
  if (auto file = expectedToOptional(readNpy(text));
      file && file->bytes.size() < file->layout.spanBytes())
    abort();

  uint64_t argument = size;
  formatAsPrintf(
      text, [&](unsigned) { return argument = argument * argument + 0x9e37; },
      [](uint64_t) { return std::string("text"); });

  // The first lines are the values of --arg, --view and --map.
  auto [arg, rest] = text.split('\n');
  auto array = expectedToOptional(GivenArray::parse(arg));
  if (!array || array->contents == GivenArray::File)
    return 0;
  if (auto view = expectedToOptional(GivenView::parse(rest.split('\n').first));
      view && view->strides.size() == array->shape.size())
    array->view = *view;
  if (auto map = expectedToOptional(GivenMap::parse(rest.split('\n').second)))
    consumeError(encodeMap(*array, *map, /*address=*/1024).takeError());
  fillAndRead(*array);
  return 0;
}
