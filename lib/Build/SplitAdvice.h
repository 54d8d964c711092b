//===- SplitAdvice.h - Trying other counts for a kernel that spills -*- C++
//-*-===//

#ifndef KOPT_LIB_BUILD_SPLITADVICE_H
#define KOPT_LIB_BUILD_SPLITADVICE_H

#include "Build/SplitSearch.h"

namespace kopt {

/// For each kernel that spills with counts of the user's own, searches a copy
/// of the PTX for a better split, and leaves the trials in
/// `evidence.otherSplits`. `arguments` must ask for line tables. `hasLines`
/// says that those of `assembly` did.
llvm::Error tryOtherSplits(const Assembly &assembly, bool hasLines,
                           const Assembler &ptxas,
                           llvm::ArrayRef<std::string> arguments,
                           Evidence &evidence);

} // namespace kopt

#endif // KOPT_LIB_BUILD_SPLITADVICE_H
