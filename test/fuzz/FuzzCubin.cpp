//===- FuzzCubin.cpp - Any bytes, as a cubin ------------------------------===//

#include "Verify/Verify.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  auto cubin = llvm::expectedToOptional(
      kopt::Cubin::read({reinterpret_cast<const char *>(data), size}));
  // Another architecture would start nvdisasm.
  if (!cubin || !kopt::canDecodeSass(cubin->arch))
    return 0;
  kopt::writeJson(kopt::verifyCubin({"cubin", &*cubin}), llvm::nulls());
  kopt::LineTable lines(*cubin, ".debug_line");
  for (const kopt::CubinKernel &kernel : cubin->kernels)
    lines.lookup(kernel, 16);
  return 0;
}
