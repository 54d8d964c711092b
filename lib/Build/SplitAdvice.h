//===- SplitAdvice.h - Trying other counts for a kernel that spills -------===//

#ifndef KOPT_LIB_BUILD_SPLITADVICE_H
#define KOPT_LIB_BUILD_SPLITADVICE_H

#include "Build/SplitSearch.h"

namespace kopt {

/// For each kernel that spills with register counts that the user chose,
/// searches a copy of the PTX for a better split. `arguments` must ask for line
/// tables. `hasLines` says whether `assembly` was built with them.
llvm::Expected<SplitTrials>
tryOtherSplits(const Assembly &assembly, bool hasLines, const Assembler &ptxas,
               llvm::ArrayRef<std::string> arguments, const Evidence &evidence);

} // namespace kopt

#endif // KOPT_LIB_BUILD_SPLITADVICE_H
