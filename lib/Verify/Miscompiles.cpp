//===- Miscompiles.cpp - What releases of ptxas get wrong -----------------===//

#include "Verify/Miscompiles.h"

#include "Report/Names.h"

using namespace kopt;
using namespace llvm;

/// Hopper has no fp8 mma.sync, so ptxas emits two of f16 and adds C. ptxas 12.4
/// adds the two in D first, which destroys any register of C that is also one
/// of D.
static bool overwritesItsAddend(const PtxInstruction &mma) {
  if (!mma.is("mma") || (!mma.has("e4m3") && !mma.has("e5m2")) ||
      mma.operands.size() < 4)
    return false;
  return any_of(mma.results(), [&](const PtxOperand &d) {
    return any_of(mma.operands[3].elements(), [&](const PtxOperand &c) {
      return d.kind == PtxOperand::Register && c.kind == d.kind &&
             c.index == d.index;
    });
  });
}

std::optional<Finding> kopt::findMiscompile(const PtxFunction &kernel,
                                            const Evidence &evidence) {
  if (evidence.cubin->oldRelease != 1204 || evidence.cubin->arch.sm != 90)
    return std::nullopt;
  for (const PtxFunction *function : evidence.ptx->callTreeOf(kernel))
    for (unsigned index : function->reachableFrom(0))
      if (const PtxInstruction &mma = function->body[index];
          overwritesItsAddend(mma))
        return makeFinding(
            Rule::PtxasMiscompile, evidence.ptx->locationOf(mma),
            "ptxas 12.4 loses the accumulator of an fp8 mma.sync whose D and C "
            "share registers, so '" +
                readableName(kernel.name) + "' gets twice A x B here",
            "assemble with ptxas 12.5 or later");
  return std::nullopt;
}
