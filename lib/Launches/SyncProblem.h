//===- SyncProblem.h - A kernel and its launch, as the caller gives them --===//

#ifndef KOPT_LIB_LAUNCHES_SYNCPROBLEM_H
#define KOPT_LIB_LAUNCHES_SYNCPROBLEM_H

#include "Checks/Names.h"
#include "Exec/LaunchValues.h"
#include "Hardware/LaunchBounds.h"
#include "Launches/GivenArray.h"
#include <variant>

namespace kopt::exec {

/// An array that a parameter or a field refers to.
struct ArrayArgument {
  /// The name to use in messages.
  std::string name;
  GivenArray array;
  /// If set, the parameter holds this tensor map of the array, or points to it.
  std::optional<GivenMap> map = {};
  /// For `same:`, the position and the offset of the other argument.
  std::optional<std::pair<unsigned, uint64_t>> sharesWith = {};
  /// For a memref, the bytes by which its pointer lies before its elements.
  uint64_t pointerOffsetBytes = 0;
  /// The previous grid writes the array.
  bool isWrittenByPreviousGrid = false;
};

/// A kernel's parameter, with the value that the caller gives it.
struct SyncParameter {
  using Number = std::variant<llvm::APInt, double>;

  /// The name that `--arg` takes.
  std::string name;
  uint64_t bytes = 0;
  std::optional<Number> whole = {};
  /// These three are indexed by the byte offset in the parameter.
  std::map<uint64_t, Number> fields = {};
  std::map<uint64_t, MapFacts> maps = {};
  std::map<uint64_t, ArrayArgument> arrays = {};

  /// The name of its argument in messages: `'rows'` or `argument 2`.
  std::string label = {};
  /// `--previous-writes` names it, or one of its fields.
  bool isWrittenByPreviousGrid = false;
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
  /// The register count at entry. If null, no setmaxnreg waits.
  std::optional<unsigned> entryCount = {};
  /// The author of MLIR can state a precondition, so any fault is worth a
  /// warning.
  bool isFromMlir = false;
  /// Whether the report gets a timeline.
  bool drawsTimeline = false;
  /// The command that checks this kernel again, without the options for the
  /// launch.
  std::vector<std::string> command = {};
  /// `--grid` counts clusters.
  bool gridCountsClusters = false;
  /// Arrays that the kernel finds through pointers that it reads or computes.
  std::map<uint64_t, ArrayArgument> arraysByAddress = {};

  /// A parameter's arrays, by offset. The position after the last parameter
  /// gives `arraysByAddress`.
  const std::map<uint64_t, ArrayArgument> &arraysOf(unsigned position) const {
    return position < parameters.size() ? parameters[position].arrays
                                        : arraysByAddress;
  }

  bool isBlockStated() const { return bounds.block && !bounds.blockAssumed; }
  /// Whether the caller has given the grid, or the value of any parameter.
  bool isLaunchGiven() const {
    return grid || llvm::any_of(parameters, [](const SyncParameter &parameter) {
             return parameter.whole || !parameter.fields.empty();
           });
  }
};

} // namespace kopt::exec

#endif // KOPT_LIB_LAUNCHES_SYNCPROBLEM_H
