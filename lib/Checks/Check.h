//===- Check.h - One observer that looks for one kind of fault ------------===//
//
// A check is one file, with a class that overrides the `Observer` methods that
// it needs, and one line in Checks.def. It changes nothing in the run, and
// knows of no other check.
//
//===----------------------------------------------------------------------===//

#ifndef KOPT_LIB_CHECKS_CHECK_H
#define KOPT_LIB_CHECKS_CHECK_H

#include "Checks/AccessHistory.h"
#include "Checks/GlobalHistory.h"
#include "Checks/GridOrder.h"
#include "Checks/Names.h"
#include "Checks/Observations.h"
#include "Exec/Run.h"
#include "Report/Names.h"

#include "llvm/Support/FormatVariadic.h"

namespace kopt::exec {

/// What the checks of a real launch keep beyond one cluster.
struct LaunchRecords {
  GlobalHistory &history;
  SharedOrder &order;
};

/// What the checks of one run share.
struct CheckContext {
  const Run &run;
  const Names &names;
  /// Null unless the run follows accesses.
  AccessHistory *history;
  bool drawsTimeline;
  /// These two are null unless the run has values.
  std::optional<LaunchRecords> launch;
  GridOrder *gridOrder;
  /// Each check adds its own cost here.
  uint64_t &work;
  Observations seen = {};
};

class Check : public Observer {
public:
  explicit Check(CheckContext &context)
      : run(context.run), order(run.device.order), names(context.names),
        seen(context.seen) {}

protected:
  /// Whether no fault of this rule is known for these events yet. Call it
  /// before formatting a message in code that runs often.
  bool isNew(Rule rule, const Event *event, const Event *other = nullptr) const;
  /// Records a fault. Only the first for each rule and pair of events is kept.
  void report(Fault fault);
  /// Records a fault that makes the rest of the run meaningless.
  void reportUndefined(Fault fault) {
    fault.invalidatesRun = true;
    report(std::move(fault));
  }
  void markUnproven(const Event *event, const llvm::Twine &what,
                    Taint taint = 0);
  void assume(const llvm::Twine &what) { seen.assumptions.insert(what.str()); }
  /// Records an assumption about data or a size that the run does not know.
  void guess(const llvm::Twine &what) {
    assume(what);
    seen.restsOnGuess = true;
  }
  /// An input's value in the first lane, if it is known and the lanes surely
  /// run the step. Records the launch inputs that it depends on in
  /// `wantedInputs`.
  std::optional<uint64_t> wantNumber(const Step &step, Input input);

  std::string nameOf(llvm::ArrayRef<unsigned> warps) const {
    return names.ofWarps(warps);
  }
  std::string nameOf(const Step &step) const { return nameOf(step.warp.index); }

  const Run &run;
  const Order &order;
  const Names &names;
  Observations &seen;
};

#define CHECK(name, depth)                                                     \
  std::unique_ptr<Check> create##name(CheckContext &context);
#include "Checks/Checks.def"

/// Attaches to a run every check that the run's depth allows.
class AllChecks {
public:
  AllChecks(Run &run, const SourceNames &source, bool drawsTimeline,
            std::optional<LaunchRecords> launch = {});
  AllChecks(const AllChecks &) = delete;

  const Observations &seenSoFar() const { return context.seen; }
  /// Call it once, when the run is over.
  Observations finish();

private:
  Run &run;
  Names names;
  std::unique_ptr<AccessHistory> history;
  std::unique_ptr<GridOrder> gridOrder;
  CheckContext context;
  llvm::SmallVector<std::unique_ptr<Check>, 32> checks;
};

/// Runs the cluster to its end, with all checks.
Observations runWithChecks(Run &run, const SourceNames &source,
                           uint64_t mostWork, bool drawsTimeline);

} // namespace kopt::exec

#endif // KOPT_LIB_CHECKS_CHECK_H
