//===- FuzzPtx.cpp - Any bytes, as PTX for the pool proof -----------------===//

#include "Ptx/PtxModel.h"
#include "Verify/Verify.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  auto ptx = llvm::expectedToOptional(
      kopt::PtxModule::parse(std::string(data, data + size), "ptx"));
  if (!ptx)
    return 0;
  kopt::Evidence evidence{"ptx", nullptr, ptx->get()};
  kopt::Report report = kopt::verifyPtx(evidence);
  for (const kopt::PtxFunction &function : (*ptx)->functions) {
    kopt::printModel(*kopt::buildModel(**ptx, function), function.name,
                     kopt::Dim3{32, 1, 1}, llvm::nulls());
    kopt::buildModel(**ptx, function, /*withValues=*/true);
    (*ptx)->addBounds(function,
                      kopt::LaunchBounds{kopt::Dim3{384, 1, 1}}.pinned());
  }
  llvm::nulls() << (*ptx)->text();
  kopt::writeJson(report, llvm::nulls());
  return 0;
}
