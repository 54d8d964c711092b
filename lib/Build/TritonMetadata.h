//===- TritonMetadata.h - The launch that a Triton cache records ----------===//

#ifndef KOPT_LIB_BUILD_TRITONMETADATA_H
#define KOPT_LIB_BUILD_TRITONMETADATA_H

#include "kopt/Pipeline/Options.h"

namespace kopt {

/// Adds the block size, cluster size and shared memory size from the JSON file
/// that Triton keeps next to a kernel's PTX. Values that the options already
/// have are kept.
Options withTritonMetadata(llvm::StringRef ptxPath, Options options);

} // namespace kopt

#endif // KOPT_LIB_BUILD_TRITONMETADATA_H
