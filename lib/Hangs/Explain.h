//===- Explain.h - Why a kernel is not proven free of hangs ---------------===//

#ifndef KOPT_LIB_HANGS_EXPLAIN_H
#define KOPT_LIB_HANGS_EXPLAIN_H

#include "Checks/Names.h"
#include "Hangs/StateGraph.h"

namespace kopt::exec {

/// Makes a `hang-unproven` remark. Without a location, it points at the kernel.
Finding makeUnprovenRemark(const SourceNames &source,
                           const SourceLocation &place,
                           const llvm::Twine &reason,
                           const llvm::Twine &fix = "");
Finding explainEndlessLoop(const llvm::Loop &loop, const KernelModel &model,
                           const SourceNames &source);

/// Names the loops or the branch that kopt could not match, or whatever else
/// has stopped the proof.
Finding explainObstacle(const Obstacle &obstacle, const ProofContext &context,
                        const SourceNames &source);

} // namespace kopt::exec

#endif // KOPT_LIB_HANGS_EXPLAIN_H
