//===- Passes.h - kopt's passes, each on its own --------------------------===//
//
// `createPlanSmem`, `createCheckRegisters` and the rest, with their options. A
// pass reports each finding as an MLIR diagnostic, and fails if one is an
// error.
//
//===----------------------------------------------------------------------===//

#ifndef KOPT_PASSES_H
#define KOPT_PASSES_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace kopt {

#define GEN_PASS_DECL
#include "kopt/Passes.h.inc"

} // namespace kopt

#endif // KOPT_PASSES_H
