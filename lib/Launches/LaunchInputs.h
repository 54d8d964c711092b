//===- LaunchInputs.h - The values of a launch that a kernel reads --------===//

#ifndef KOPT_LIB_LAUNCHES_LAUNCHINPUTS_H
#define KOPT_LIB_LAUNCHES_LAUNCHINPUTS_H

#include "Launches/SyncProblem.h"

namespace kopt::exec {

/// A number that the launch sets.
struct LaunchInput {
  enum Kind {
    /// For these two, `offset` is the dimension, and the unit is a cluster.
    Grid,
    ClusterIndex,
    /// How often cluster launch control has another tile.
    Cancels,
    Integer,
    Float,
    /// Its value is 0 for null, and 1 for a buffer of its own.
    Pointer,
    /// How much each element of a buffer is above the one before.
    Step,
    /// What an atomic finds at first.
    Counter,
  };
  Kind kind = Integer;
  std::string name;
  unsigned bytes = 4, offset = 0;
  /// It stands for the elements of a buffer, and not for a parameter.
  bool isInMemory = false;
  std::optional<uint64_t> given = {};
  /// Its bit, and the first instructions to read it. Null until a run has.
  Taint taint = 0;
  llvm::SmallVector<const llvm::Value *, 1> readers = {};
  /// For a parameter or a field of one.
  unsigned position = UINT_MAX;
  /// The input that the search has had to change it with.
  std::optional<unsigned> leader = {};

  bool isNumber() const { return kind == Integer || kind == Step; }
};

struct Launch {
  ClusterShape shape;
  /// By input, those that do not have their first value.
  std::map<unsigned, uint64_t> values = {};
  /// The inputs that are numbers. The rest are unknown, so that what a run
  /// shows holds for all their values.
  Taint known = kInputBits;

  Launch with(unsigned input, uint64_t value) const {
    Launch other = *this;
    other.values[input] = value;
    return other;
  }
};

/// All inputs of a kernel, each added when a run first comes to it.
class LaunchInputs {
public:
  LaunchInputs(const KernelModel &model, const ValueFacts &facts,
               const SyncProblem &problem);

  static unsigned gridInput(unsigned dimension) { return dimension; }
  static unsigned indexInput(unsigned dimension) { return 3 + dimension; }
  static constexpr unsigned kCancelsInput = 6;

  const LaunchInput &operator[](unsigned input) const { return all[input]; }
  void tie(unsigned follower, unsigned leader) {
    all[follower].leader = leader;
  }
  /// The invented ones in which two launches differ, but for those that only
  /// follow another of them.
  llvm::SmallVector<unsigned> differing(Taint taint, const Launch &one,
                                        const Launch &other) const;
  unsigned size() const { return all.size(); }
  uint64_t valueOf(unsigned input, const Launch &launch) const;
  /// False if the caller has given it, or leaves no choice, as for a pointer.
  bool isInvented(unsigned input) const;
  /// The invented ones among these, in the order in which the code reads them.
  /// So nothing depends on the order of the parameters.
  llvm::SmallVector<unsigned> inventedIn(Taint taint) const;

  /// The input for a parameter's bytes, or for the numbers that they point to.
  /// Null if no run has read it.
  std::optional<unsigned> find(unsigned position, uint64_t offset,
                               bool isInMemory) const;

  /// One launch, as a run asks it for values.
  std::unique_ptr<LaunchValues> valuesOf(const Launch &launch);

  const SyncProblem &problem;

private:
  class Values;

  unsigned inputAt(unsigned position, uint64_t offset, unsigned bytes,
                   Facts uses);
  unsigned inputIn(uint64_t address, LaunchInput::Kind kind, unsigned bytes);

  const ValueFacts &facts;
  std::vector<LaunchInput> all;
  std::vector<unsigned> inOrderOfReading;
  /// By position and offset. No two overlap.
  std::map<std::pair<unsigned, uint64_t>, unsigned> ofParameters;
  std::map<std::pair<uint64_t, LaunchInput::Kind>, unsigned> ofBuffers;
  llvm::StringMap<unsigned> ofVariables;
};

} // namespace kopt::exec

#endif // KOPT_LIB_LAUNCHES_LAUNCHINPUTS_H
