//===- TensorCores.h - The MMAs that are in flight ------------------------===//

#ifndef KOPT_LIB_DEVICE_TENSORCORES_H
#define KOPT_LIB_DEVICE_TENSORCORES_H

#include "Device/Order.h"

namespace kopt::exec {

/// A wgmma is one op, which the warps of a warpgroup issue together. It ends
/// for all of them at once.
class WgmmaQueue {
public:
  struct Op {
    Completion ending = 0;
    Clock issues = {};
    unsigned warps = 0;
  };

  explicit WgmmaQueue(unsigned warps) : warps(warps) {}

  Op &issue(Order &order, unsigned warp, unsigned member, Stream stream);
  void commit(unsigned member) {
    members[member].groups.push_back(members[member].issued);
  }
  /// False while another warp has yet to issue an op that the wait covers.
  bool tryWait(Order &order, unsigned warp, unsigned member, unsigned pending);

  /// How many ops the warp has issued, and for how many it has waited.
  unsigned issuedBy(unsigned member) const { return members[member].issued; }
  unsigned endedFor(unsigned member) const { return members[member].ended; }

  /// Whether no other warp has issued this warp's latest op yet.
  bool isFirstToIssue(unsigned member) const {
    return ops[issuedBy(member) - 1].warps == 1;
  }

  void describe(StateWords &words) const;

  /// Counts the issues of all warps.
  uint32_t changes = 0;

private:
  struct Member {
    unsigned issued = 0, ended = 0;
    /// The value of `issued` at each commit.
    std::vector<unsigned> groups;
  };

  unsigned warps;
  std::array<Member, kWarpsPerWarpgroup> members;
  std::vector<Op> ops;
};

/// The tcgen05 ops of one warp. Each thread's ops complete in the order of
/// issue.
class Tcgen05Queue {
public:
  /// Issues an op or a commit. Its completion includes all earlier ops of these
  /// lanes.
  Completion issue(Order &order, Lanes lanes, Stream firstStream);

private:
  llvm::SmallDenseMap<unsigned, Completion, 2> lastByLane;
};

} // namespace kopt::exec

#endif // KOPT_LIB_DEVICE_TENSORCORES_H
