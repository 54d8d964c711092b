//===- ValueFacts.h - What can be said of a value before any run ----------===//

#ifndef KOPT_LIB_EXEC_VALUEFACTS_H
#define KOPT_LIB_EXEC_VALUEFACTS_H

#include "Exec/Paths.h"

namespace kopt::exec {

struct Facts {
  /// The value is the same whenever one thread computes it.
  bool isInvariant = false;
  /// For an invariant: whether it can differ between threads, and between
  /// launches.
  bool byThread = false, byLaunch = false;
  /// The length of the chain of invariants that computes it.
  uint8_t depth = 0;
  /// It results from arithmetic on data, so it is not a tile index or a flag.
  bool isData = false;
  /// It may be a generic address in shared memory.
  bool isSharedAddress = false, mayHideSharedAddress = false;
  /// It may differ between the lanes of a warp, judging by data flow.
  bool variesByLane = false;
  /// The lane masks of the butterfly shuffles that it comes from. Lanes that
  /// differ only in these bits have combined the same data, in other orders.
  uint8_t butterflyBits = 0;
  /// It is an address that comes from a mapa.
  bool isMapped = false;
  /// How the value is used, which reveals a parameter's type.
  bool asFloat = false, asPointer = false, asNumber = false;
};

class ValueFacts {
public:
  ValueFacts(const KernelModel &model, const Paths &paths);

  Facts of(const llvm::Value *value) const;
  /// Null unless the value is a marker with a name.
  const Meaning *meaningOf(const llvm::Value *value) const;
  /// Looks through copies, and phis that have only one value.
  const llvm::Value *origin(const llvm::Value *value) const;
  /// False for an access whose generic address is in another state space.
  bool reachesShared(EventSite access, SharedPointer pointer) const;

  /// The kernel may store a shared address in global memory.
  bool leaksSharedAddress = false;

private:
  using Values = std::vector<const llvm::Value *>;
  using Step = llvm::function_ref<bool(const llvm::Instruction &)>;

  void findInvariant(const llvm::Instruction &instruction);
  /// Each sets the fact on the values, and spreads it through the instructions
  /// that `passes` accepts.
  void spreadToUsers(Values values, bool Facts::*fact, Step passes);
  void spreadToInputs(Values values, bool Facts::*fact, Step passes);
  void findLaneValues();
  void findButterflies();
  void findSharedAddresses();
  void findUses();

  const KernelModel &model;
  const Paths &paths;
  llvm::DenseMap<const llvm::Value *, Facts> facts;
  llvm::DenseMap<const llvm::Value *, const llvm::Value *> origins;
};

} // namespace kopt::exec

#endif // KOPT_LIB_EXEC_VALUEFACTS_H
