//===- ParameterOption.h - The values and the errors of --param -----------===//

#ifndef KOPT_LIB_PIPELINE_PARAMETEROPTION_H
#define KOPT_LIB_PIPELINE_PARAMETEROPTION_H

#include "Report/Catalogue.h"
#include "kopt/Dialect/IR/Parameters.h"

namespace kopt {

/// Turns an error from `Parameters` into a usage error about --param.
inline llvm::Error blameParameterOption(llvm::Error error,
                                        SourceLocation location = {}) {
  return makeError(Rule::InvalidUsage, std::move(location),
                   "--param: " + toString(std::move(error)));
}

inline llvm::Error readParameters(llvm::ArrayRef<std::string> assignments,
                                  Parameters &parameters) {
  for (llvm::StringRef assignment : assignments)
    if (llvm::Error error = parameters.set(assignment))
      return blameParameterOption(std::move(error));
  return llvm::Error::success();
}

} // namespace kopt

#endif // KOPT_LIB_PIPELINE_PARAMETEROPTION_H
