//===- FuzzLog.cpp - Any bytes, as a build log ----------------------------===//

#include "Build/Scan.h"
#include "Support/Text.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  auto text = llvm::expectedToOptional(
      kopt::decodeText({reinterpret_cast<const char *>(data), size}, "log"));
  if (std::optional<kopt::Report> report =
          kopt::scanLog(text.value_or(""), "log", {})) {
    kopt::writeJson(*report, llvm::nulls());
    kopt::writeTable(*report, llvm::nulls());
  }
  return 0;
}
