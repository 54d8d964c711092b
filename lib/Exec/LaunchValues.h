//===- LaunchValues.h - The launch inputs that a run can read -------------===//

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

/// The inputs of a launch. Each is given by the user, made up by kopt or
/// unknown, and the executor does not care which. `reader` is the instruction
/// that reads the value; its uses reveal the type.
class LaunchValues {
public:
  virtual ~LaunchValues() = default;

  /// Both count in clusters.
  virtual Scalar clusterIndex(unsigned dimension) = 0;
  virtual Scalar clusterCount(unsigned dimension) = 0;
  /// Loads from a parameter or from global memory, by generic address.
  virtual Scalar load(uint64_t address, unsigned bytes,
                      const llvm::Value *reader) = 0;
  /// What the first atomic finds at an address in global memory.
  virtual Scalar counterAt(uint64_t address) = 0;
  virtual uint64_t addressOfVariable(llvm::StringRef name) = 0;
  virtual MapFacts mapAt(uint64_t address) = 0;
  /// The result of a `try_cancel` that follows `earlier` successful ones.
  virtual Scalar cancelCluster(uint64_t earlier) = 0;
};

/// How an access uses some bytes of global memory.
struct Touch {
  bool writes = false;
  /// The access is atomic or volatile, at GPU scope.
  bool isStrong = false;
};

/// The launch of a run with values, as one cluster sees it.
class RealLaunch : public LaunchValues {
public:
  explicit RealLaunch(const GlobalMemory &memory) : memory(memory) {}

  /// Called before the cluster accesses these bytes of the array.
  virtual void noteAccess(const GlobalArray &array, uint64_t address,
                          uint64_t bytes, Touch touch) = 0;
  /// Called before an access whose result depends on the order of the clusters.
  /// Blocks until all earlier clusters have had their turn. Returns false if
  /// the launch ends first.
  virtual bool awaitTurn() = 0;
  /// Whether the cluster has made an access that needed `awaitTurn`.
  virtual bool dependsOnOthers() const = 0;
  virtual void print(llvm::StringRef text) = 0;
  /// Polled periodically during the run.
  virtual bool shouldStop() = 0;

  const GlobalMemory &memory;
  /// Treats the results of MMAs as unknown, which saves most of a GEMM's time.
  bool skipsProducts = false;
};

} // namespace kopt::exec

#endif // KOPT_LIB_EXEC_LAUNCHVALUES_H
