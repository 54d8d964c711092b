//===- LaunchValues.h - What a run asks of its launch ---------------------===//

#ifndef KOPT_LIB_EXEC_LAUNCHVALUES_H
#define KOPT_LIB_EXEC_LAUNCHVALUES_H

#include "Device/GlobalMemory.h"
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

/// How some bytes of global memory are touched.
struct Touch {
  bool writes = false;
  /// It is atomic or volatile, for all threads of the GPU.
  bool isStrong = false;
};

/// One cluster of a launch that is given.
class RealLaunch : public LaunchValues {
public:
  explicit RealLaunch(const GlobalMemory &memory) : memory(memory) {}

  /// Before the cluster touches those bytes, which the array holds.
  virtual void noteAccess(const GlobalArray &array, uint64_t address,
                          uint64_t bytes, Touch touch) = 0;
  /// Before an access whose result depends on the order of the clusters. It
  /// returns once all earlier ones have had their turn, or false if the launch
  /// has ended before that.
  virtual bool awaitTurn() = 0;
  /// Whether it has made such an access.
  virtual bool dependsOnOthers() const = 0;
  virtual void print(llvm::StringRef text) = 0;
  /// Asked now and then.
  virtual bool shouldStop() = 0;

  const GlobalMemory &memory;
  /// The results of MMAs are unknown, which saves most of a GEMM's time.
  bool skipsProducts = false;
};

} // namespace kopt::exec

#endif // KOPT_LIB_EXEC_LAUNCHVALUES_H
