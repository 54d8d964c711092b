//===- LaunchValues.h - What a run asks of its launch ---------------------===//

#ifndef KOPT_LIB_EXEC_LAUNCHVALUES_H
#define KOPT_LIB_EXEC_LAUNCHVALUES_H

#include "Device/Scalar.h"
#include "Exec/ValueFacts.h"

namespace kopt::exec {

/// What is known of a tensor map.
struct MapFacts {
  std::optional<uint64_t> boxBytes = {};
  /// 0 if it is not known.
  unsigned elementBytes = 0;
};

/// Each value is given, invented or unknown, and the executor does not care
/// which. `reader` is the instruction that asks, whose uses tell the type.
class LaunchValues {
public:
  virtual ~LaunchValues() = default;

  /// Both count in clusters.
  virtual Scalar clusterIndex(unsigned dimension) = 0;
  virtual Scalar clusterCount(unsigned dimension) = 0;
  /// From a parameter or from global memory, by its generic address.
  virtual Scalar load(uint64_t address, unsigned bytes,
                      const llvm::Value *reader) = 0;
  /// What the first atomic finds at an address in global memory.
  virtual Scalar counterAt(uint64_t address) = 0;
  virtual uint64_t addressOfVariable(llvm::StringRef name) = 0;
  virtual MapFacts mapAt(uint64_t address) = 0;
  /// The answer of cluster launch control, after so many that succeeded.
  virtual Scalar cancelCluster(uint64_t earlier) = 0;
};

/// A parameter's position, and an offset in it.
inline std::pair<unsigned, uint64_t> parameterAt(uint64_t address) {
  return {uint16_t(address >> kPositionShift),
          address & llvm::maskTrailingOnes<uint64_t>(kPositionShift)};
}

inline uint64_t addressOfParameter(unsigned position, uint64_t offset) {
  return (kParameterWindow << kWindowShift | uint64_t(position)
                                                 << kPositionShift) +
         offset;
}

} // namespace kopt::exec

#endif // KOPT_LIB_EXEC_LAUNCHVALUES_H
