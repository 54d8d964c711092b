//===- FuzzFatbin.cpp - Any bytes, as a fatbin or a file that holds one ---===//

#include "Binary/Cubin.h"
#include "Binary/HostBinary.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  llvm::StringRef bytes(reinterpret_cast<const char *>(data), size);
  // A thin archive names other files, which a fuzzer must not open.
  if (bytes.contains("!<thin>"))
    return 0;
  auto code = llvm::expectedToOptional(kopt::findDeviceCode({bytes, "fatbin"}));
  if (!code)
    return 0;
  for (const kopt::DeviceCode::Item &item : code->items)
    for (const kopt::FatbinEntry &entry : item.fatbin.entries)
      if (auto unpacked = llvm::expectedToOptional(entry.unpack()))
        llvm::consumeError(kopt::Cubin::read(*unpacked).takeError());
  return 0;
}
