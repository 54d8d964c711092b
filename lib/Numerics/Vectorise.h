//===- Vectorise.h - Loops that use the host's vector instructions --------===//

#ifndef KOPT_LIB_NUMERICS_VECTORISE_H
#define KOPT_LIB_NUMERICS_VECTORISE_H

#include "llvm/TargetParser/Host.h"

#include "llvm/ADT/StringMap.h"

namespace kopt {

#ifdef __x86_64__

/// Every Arm processor has Neon, but the baseline of x86-64 lacks AVX2.
inline bool hostHasAvx2() {
  static const bool has = [] {
    llvm::StringMap<bool> features = llvm::sys::getHostCPUFeatures();
    return features["avx2"] && features["fma"] && features["bmi2"];
  }();
  return has;
}

template <typename Body>
[[gnu::target("avx2,fma,bmi2"), gnu::flatten]] auto withAvx2(Body &body) {
  return body();
}

#endif

/// Runs `body`, compiled for the best vector instructions that the host has. A
/// function that `body` calls benefits only if it is inlined.
template <typename Body>
auto vectorised(Body body) {
#ifdef __x86_64__
  if (hostHasAvx2())
    return withAvx2(body);
#endif
  return body();
}

} // namespace kopt

#endif // KOPT_LIB_NUMERICS_VECTORISE_H
