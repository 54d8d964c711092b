//===- Sync.h - Can a kernel deadlock, or race in shared memory? ----------===//
//
// The method. One cluster of one launch is run on the CPU, warp by warp, with
// concrete integers and with data unknown (Machine.h). The run records which
// events are ordered in every schedule (Order.h). An asynchronous op lasts from
// its issue until a wait that covers it.
//
// Why one run stands for all schedules. Schedules can differ only where a
// barrier lets them. So the run checks that each arrival is ordered after the
// end of the phase before its own, and that each wait is ordered after the end
// of the phase before the one that it awaits, and before the end of the next
// (MBarrier.h). By induction every phase is then made of the same arrivals in
// every schedule, and every wait is for the same phase. If no two accesses race
// either (Shadow.h), every load gives the same value and every warp takes the
// same path. A warp that is stuck here is then stuck in all of them.
//
// For example, a consumer that releases a stage and then reads it passes every
// check on barriers. But nothing orders its read before the copy that refills
// the stage, so that is a race, whichever of the two the run did first.
//
// The launches. What the caller does not give is invented (Launch.h). A search
// raises one value at a time until loops repeat and rings wrap (Search.h). It
// runs only what bears on barriers (Slice.h); the launches that it chooses are
// then run with all accesses. `safe` holds for those launches, and for any
// other only if no branch or address depended on the launch.
//
// What is assumed. Lanes that part at a branch rejoin after it, and are then
// ordered with one another. Global memory is not checked. The rest depends on
// the kernel, and is listed in the answer. Whatever cannot be followed makes
// the verdict unknown, and is never a finding.
//
//===----------------------------------------------------------------------===//

#ifndef KOPT_LIB_PROOFS_SYNC_SYNC_H
#define KOPT_LIB_PROOFS_SYNC_SYNC_H

#include "Hardware/LaunchBounds.h"
#include "Model/KernelModel.h"

#include "llvm/ADT/APInt.h"

#include <variant>

namespace kopt {

/// A kernel's parameter, with what the caller says of its value.
struct SyncParameter {
  using Number = std::variant<llvm::APInt, double>;

  std::string name;
  uint64_t bytes = 0;
  std::optional<Number> whole = {};
  /// By their offsets.
  std::map<uint64_t, Number> fields = {};
  /// For each tensor map in it, by its offset, the bytes that one copy moves.
  std::map<uint64_t, uint64_t> copyBytes = {};
};

struct SyncProblem {
  Arch arch;
  LaunchBounds bounds;
  SourceLocation location;
  std::optional<Dim3> cluster = {}, grid = {};
  std::vector<SyncParameter> parameters = {};
  std::optional<uint64_t> staticSmemBytes = {}, dynamicSmemBytes = {};
  /// If null, no register op waits.
  std::optional<unsigned> entryCount = {};
  /// Names for parts of the two memories, and for warps.
  llvm::ArrayRef<SmemBuffer> buffers = {}, tmemBuffers = {};
  llvm::ArrayRef<Role> roles = {};
  /// The places of an event's `origin`, from the innermost frame outwards.
  std::function<std::vector<SourceLocation>(size_t origin)> framesAt = {};
  bool drawsTimeline = false;
};

struct SyncAnswer {
  SyncReport report;
  std::optional<std::vector<BankConflict>> bankConflicts = {};
  std::vector<Finding> findings = {};
  /// Whether the deadlock that was found is of an alloc of registers.
  bool waitsForRegisters = false;
};

SyncAnswer checkSync(const KernelModel &model, const SyncProblem &problem);

} // namespace kopt

#endif // KOPT_LIB_PROOFS_SYNC_SYNC_H
