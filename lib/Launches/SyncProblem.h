//===- SyncProblem.h - What the caller says of a kernel and its launch ----===//

#ifndef KOPT_LIB_LAUNCHES_SYNCPROBLEM_H
#define KOPT_LIB_LAUNCHES_SYNCPROBLEM_H

#include "Checks/Names.h"
#include "Exec/LaunchValues.h"
#include "Hardware/LaunchBounds.h"
#include "Launches/GivenArray.h"
#include <variant>

namespace kopt::exec {

/// An array, as one parameter or field leads to it.
struct ArrayArgument {
  /// As a message names it.
  std::string name;
  GivenArray array;
  /// With a map, the parameter holds that, or points to it.
  std::optional<GivenMap> map = {};
  /// For `same:`, the position and the offset of the other argument.
  std::optional<std::pair<unsigned, uint64_t>> sharesWith = {};
  /// For a memref, the bytes by which its pointer lies before its elements.
  uint64_t pointerLag = 0;
  /// The previous grid writes it.
  bool isWrittenBefore = false;
};

/// A kernel's parameter, with what the caller says of its value.
struct SyncParameter {
  using Number = std::variant<llvm::APInt, double>;

  /// As `--arg` takes it.
  std::string name;
  uint64_t bytes = 0;
  std::optional<Number> whole = {};
  /// These three go by offsets.
  std::map<uint64_t, Number> fields = {};
  std::map<uint64_t, MapFacts> maps = {};
  std::map<uint64_t, ArrayArgument> arrays = {};

  /// That of its argument, as a message names it: `'rows'` or `argument 2`.
  std::string label = {};
  /// `--previous-writes` names it, or one of its fields.
  bool isWrittenBefore = false;
  /// Its argument is marked `kopt.constant`.
  bool isConstant = false;

  bool isGiven() const { return whole || !fields.empty() || !arrays.empty(); }
};

struct SyncProblem {
  SourceNames source;
  LaunchBounds bounds;
  std::optional<Dim3> cluster = {}, grid = {};
  std::vector<SyncParameter> parameters = {};
  SharedSizes sharedSizes = {};
  /// If null, no register op waits.
  std::optional<unsigned> entryCount = {};
  /// The author can state a precondition, so any fault is worth a warning.
  bool isFromMlir = false;
  /// Whether the report gets a timeline.
  bool drawsTimeline = false;
  /// The words that check this kernel again, before those for the launch.
  std::vector<std::string> command = {};
  /// `--grid` counts clusters.
  bool gridCountsClusters = false;
  /// The kernel finds these through pointers that it reads or computes.
  std::map<uint64_t, ArrayArgument> arraysByAddress = {};

  /// By offset. After the last parameter come those that have an address.
  const std::map<uint64_t, ArrayArgument> &arraysOf(unsigned position) const {
    return position < parameters.size() ? parameters[position].arrays
                                        : arraysByAddress;
  }

  bool isBlockStated() const { return bounds.block && !bounds.blockAssumed; }
  /// Whether the caller has a launch in mind.
  bool isLaunchGiven() const {
    return grid || llvm::any_of(parameters, [](const SyncParameter &parameter) {
             return parameter.whole || !parameter.fields.empty();
           });
  }
};

} // namespace kopt::exec

#endif // KOPT_LIB_LAUNCHES_SYNCPROBLEM_H
