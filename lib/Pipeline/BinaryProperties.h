//===- BinaryProperties.h - What travels with a cubin in a #gpu.object ----===//

#ifndef KOPT_LIB_PIPELINE_BINARYPROPERTIES_H
#define KOPT_LIB_PIPELINE_BINARYPROPERTIES_H

#include "llvm/ADT/StringRef.h"

namespace kopt {

inline constexpr llvm::StringLiteral kPtxProperty = "ptx";
inline constexpr llvm::StringLiteral kLogProperty = "ptxas_log";
inline constexpr llvm::StringLiteral kArgumentsProperty = "ptxas_arguments";
/// A JSON report of all that is known before the cubin is read.
inline constexpr llvm::StringLiteral kPlannedProperty = "planned";

} // namespace kopt

#endif // KOPT_LIB_PIPELINE_BINARYPROPERTIES_H
