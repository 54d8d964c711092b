//===- RealArguments.h - The memory that a real launch starts with --------===//

#ifndef KOPT_LIB_LAUNCHES_REALARGUMENTS_H
#define KOPT_LIB_LAUNCHES_REALARGUMENTS_H

#include "Launches/SyncProblem.h"

namespace kopt::exec {

/// A parameter's position, and an offset in it.
using ArgumentKey = std::pair<unsigned, uint64_t>;

/// The caller's own memory for an array.
struct BorrowedBytes {
  llvm::MutableArrayRef<uint8_t> bytes;
  bool isWritable = true;
};

class RealArguments {
public:
  /// The model has values. The error names the argument that is at fault.
  llvm::Error setUp(const KernelModel &model,
                    llvm::ArrayRef<SyncParameter> parameters,
                    const std::map<ArgumentKey, BorrowedBytes> &borrowed);

  GlobalMemory memory;
  std::map<ArgumentKey, const GlobalArray *> arrays;

private:
  llvm::Error addArray(ArgumentKey key, const ArrayArgument &given,
                       const BorrowedBytes *borrowed);
  llvm::Error passArray(ArgumentKey key, const ArrayArgument &given);
};

} // namespace kopt::exec

#endif // KOPT_LIB_LAUNCHES_REALARGUMENTS_H
