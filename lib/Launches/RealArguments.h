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

enum class ArgumentUse {
  /// The arrays are changed in place. An array that has only a size starts
  /// unwritten.
  Run,
  /// Nothing is allocated or changed, and what is not given is unknown.
  Check,
  /// Like `Check`, but an array that has only a size holds random values.
  CheckOnRandomData
};

using BorrowedArrays = std::map<ArgumentKey, BorrowedBytes>;

class RealArguments {
public:
  explicit RealArguments(ArgumentUse use) : use(use) {}

  /// The model must be built with values. The error names the argument that is
  /// at fault.
  llvm::Error setUp(const KernelModel &model, const SyncProblem &problem,
                    const BorrowedArrays &borrowed);

  const ArgumentUse use;
  bool hasUnknownArrays = false;
  /// The taint of the parameters and fields that are not given.
  Taint omitted = 0;
  GlobalMemory memory;
  std::map<ArgumentKey, GlobalArray *> arrays;

private:
  llvm::Error addVariable(const StaticArray &variable);
  void addParameter(const KernelModel &model, const SyncParameter &parameter);
  llvm::Error addArray(ArgumentKey key, const ArrayArgument &given,
                       const BorrowedArrays &lent);
  llvm::Error passArray(ArgumentKey key, const ArrayArgument &given);

  std::vector<Bytes> parameterBytes;
};

} // namespace kopt::exec

#endif // KOPT_LIB_LAUNCHES_REALARGUMENTS_H
