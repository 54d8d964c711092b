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
    /// How many clusters can be cancelled through cluster launch control.
    Cancels,
    Integer,
    Float,
    /// The value is 0 for null, and 1 for a buffer of its own.
    Pointer,
    /// The difference between successive elements of a buffer.
    Step,
    /// The initial value of a word that an atomic updates.
    Counter,
  };
  Kind kind = Integer;
  std::string name;
  unsigned bytes = 4, offset = 0;
  /// The input represents the elements of a buffer, and not a parameter.
  bool isInMemory = false;
  std::optional<uint64_t> given = {};
  /// The input's bit in a taint, which is 0 until a run reads it, and the first
  /// instructions to read it.
  Taint taint = 0;
  llvm::SmallVector<const llvm::Value *, 1> readers = {};
  /// The position of the parameter, if the input is one or a field of one.
  unsigned position = UINT_MAX;
  /// The input that this one has to change with (see `Ties` in Search.h).
  std::optional<unsigned> leader = {};

  bool isNumber() const { return kind == Integer || kind == Step; }
};

struct Launch {
  ClusterShape shape;
  /// By input, the values that differ from the default.
  std::map<unsigned, uint64_t> values = {};
  /// The inputs whose values the run uses. The others are unknown, so that the
  /// result of the run holds for all their values.
  Taint known = kInputBits;

  Launch with(unsigned input, uint64_t value) const {
    Launch other = *this;
    other.values[input] = value;
    return other;
  }
};

/// All inputs of a kernel. Each is added when a run first reaches it.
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
  /// The invented inputs in `taint` in which two launches differ, except those
  /// that are tied to another input that differs.
  llvm::SmallVector<unsigned> differing(Taint taint, const Launch &one,
                                        const Launch &other) const;
  unsigned size() const { return all.size(); }
  uint64_t valueOf(unsigned input, const Launch &launch) const;
  /// Whether kopt makes up the input's value. False if the caller has given it,
  /// or if there is no choice, as for a pointer.
  bool isInvented(unsigned input) const;
  /// The invented inputs in `taint`, in the order in which the code reads them,
  /// so that no result depends on the order of the parameters.
  llvm::SmallVector<unsigned> inventedIn(Taint taint) const;

  /// The input for a parameter's bytes, or for the numbers that they point to.
  /// Null if no run has read it.
  std::optional<unsigned> find(unsigned position, uint64_t offset,
                               bool isInMemory) const;

  /// The values of one launch, in the form in which a run reads them.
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
  /// The inputs that are parameters, by position and offset. No two overlap.
  std::map<std::pair<unsigned, uint64_t>, unsigned> ofParameters;
  std::map<std::pair<uint64_t, LaunchInput::Kind>, unsigned> ofBuffers;
  llvm::StringMap<unsigned> ofVariables;
};

} // namespace kopt::exec

#endif // KOPT_LIB_LAUNCHES_LAUNCHINPUTS_H
