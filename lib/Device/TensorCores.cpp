//===- TensorCores.cpp - The MMAs that are in flight ----------------------===//

#include "Device/TensorCores.h"

using namespace kopt;
using namespace kopt::exec;
using namespace llvm;

WgmmaQueue::Op &WgmmaQueue::issue(Order &order, unsigned warp, unsigned member,
                                  Stream stream) {
  if (members[member].issued == ops.size())
    ops.push_back({order.start(stream, ops.empty() ? 0 : ops.back().ending)});
  Op &op = ops[members[member].issued++];
  order.release(warp, op.issues);
  ++op.warps;
  ++changes;
  return op;
}

bool WgmmaQueue::tryWait(Order &order, unsigned warp, unsigned member,
                         unsigned pending) {
  Member &own = members[member];
  unsigned covered =
      own.groups.size() > pending ? own.groups.rbegin()[pending] : 0;
  if (covered <= own.ended)
    return true;
  const Op &last = ops[covered - 1];
  if (last.warps < warps)
    return false;
  own.ended = covered;
  order.acquire(warp, last.issues);
  if (order.isKept())
    order.witness(last.ending, warp);
  return true;
}

void WgmmaQueue::describe(StateWords &words) const {
  // An op that all warps have issued can no longer block a wait.
  unsigned whole = UINT_MAX;
  for (const Member &member : llvm::ArrayRef(members).take_front(warps))
    whole = std::min(whole, member.issued);
  for (const Member &member : llvm::ArrayRef(members).take_front(warps)) {
    for (unsigned group : llvm::reverse(member.groups)) {
      if (group <= whole)
        break;
      words.push_back(group - whole);
    }
    words.insert(words.end(), {0, member.issued - whole});
  }
}

Completion Tcgen05Queue::issue(Order &order, Lanes lanes, Stream firstStream) {
  Completion ending = order.start(firstStream + countr_zero(lanes));
  for (unsigned lane : BitsOf{ending ? lanes : 0})
    order.include(ending, std::exchange(lastByLane[lane], ending));
  return ending;
}
