//===- TritonMetadata.h - The launch that a Triton cache records ----------===//

#ifndef KOPT_LIB_BUILD_TRITONMETADATA_H
#define KOPT_LIB_BUILD_TRITONMETADATA_H

#include "kopt/Pipeline/Options.h"

namespace kopt {

/// The options, with the block, cluster and shared bytes from the JSON file
/// that Triton keeps beside a kernel's PTX. What the options already give is
/// kept.
Options withTritonMetadata(llvm::StringRef ptxPath, Options options);

} // namespace kopt

#endif // KOPT_LIB_BUILD_TRITONMETADATA_H
