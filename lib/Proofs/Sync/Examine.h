//===- Examine.h - The verdict for one shape of cluster -------------------===//

#ifndef KOPT_LIB_PROOFS_SYNC_EXAMINE_H
#define KOPT_LIB_PROOFS_SYNC_EXAMINE_H

#include "Proofs/Sync/Search.h"

namespace kopt::interpreter {

/// The programs of one kernel, each written when it is first needed.
class Programs {
public:
  Programs(const KernelModel &model, const Paths &paths,
           const ValueFacts &facts)
      : narrow(model, paths, facts, {}), model(model), paths(paths),
        facts(facts) {}

  const Program &withAccesses(const EventSet &comparedStores);

  const Program narrow;

private:
  const KernelModel &model;
  const Paths &paths;
  const ValueFacts &facts;
  std::deque<Program> others;
};

/// Null if the kernel reaches for a block that the cluster does not have.
std::optional<SyncAnswer> examine(const Setting &setting, Programs &programs);

} // namespace kopt::interpreter

#endif // KOPT_LIB_PROOFS_SYNC_EXAMINE_H
