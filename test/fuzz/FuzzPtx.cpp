//===- FuzzPtx.cpp - Any bytes, as PTX for the pool proof -----------------===//

#include "Build/Assemble.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  auto ptx = llvm::expectedToOptional(
      kopt::PtxModule::parse(std::string(data, data + size), "ptx"));
  if (!ptx)
    return 0;
  kopt::Evidence evidence{"ptx", nullptr, ptx->get()};
  kopt::Report report = kopt::verifyPtx(evidence);
  evidence.block = {384, 1, 1};
  kopt::pinPtx(evidence, report.diagnostics);
  kopt::writeJson(report, llvm::nulls());
  return 0;
}
