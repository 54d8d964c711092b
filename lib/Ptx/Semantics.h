//===- Semantics.h - What PTX's integer instructions compute --------------===//

#ifndef KOPT_LIB_PTX_SEMANTICS_H
#define KOPT_LIB_PTX_SEMANTICS_H

#include "Model/ModelBuilder.h"
#include "Ptx/Ptx.h"

namespace kopt {

/// An integer or predicate type, as a modifier names it.
struct PtxType {
  /// 0 for any other modifier.
  unsigned bits = 0;
  bool isSigned = false;

  static PtxType parse(llvm::StringRef modifier);
};

struct PtxResults {
  /// One for each element of the first operand.
  llvm::SmallVector<llvm::Value *, 2> values;
  /// How they widen into a larger register.
  bool isSigned = false;
};

/// The results of an integer instruction or a warp's exchange, as the PTX ISA
/// defines them. Null for any form that is not modelled exactly.
std::optional<PtxResults> computeResults(
    ModelBuilder &b, const PtxInstruction &instruction,
    llvm::function_ref<llvm::Value *(const PtxOperand &, unsigned bits)> read);

} // namespace kopt

#endif // KOPT_LIB_PTX_SEMANTICS_H
