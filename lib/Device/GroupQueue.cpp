//===- GroupQueue.cpp - The copies that the lanes of a warp have in flight ===//

#include "Device/GroupQueue.h"

using namespace kopt;
using namespace kopt::exec;
using namespace llvm;

Completion GroupQueue::issue(Order &order, Lanes lanes) {
  if (batches.empty() || batches.back().unawaited != lanes ||
      batches.back().unannounced != lanes || batches.back().groups != committed)
    batches.push_back({order.start(), lanes, lanes, committed});
  return batches.back().ending;
}

void GroupQueue::commit(Lanes lanes) {
  for (unsigned lane : BitsOf{lanes})
    ++committed[lane];
}

void GroupQueue::wait(Order &order, unsigned warp, Lanes lanes,
                      uint64_t allowed) {
  for (Batch &batch : batches) {
    for (unsigned lane : BitsOf{batch.unawaited & lanes})
      if (committed[lane] - batch.groups[lane] > allowed)
        batch.unawaited &= ~(1u << lane);
    if (!batch.unawaited)
      order.witness(batch.ending, warp);
  }
  erase_if(batches, [](const Batch &batch) { return !batch.unawaited; });
  announced = 0;
}

Completion GroupQueue::endOfAll(Order &order, Stream stream, Lanes lanes) {
  lastAnnouncement = order.start(stream, lastAnnouncement);
  for (Batch &batch : drop_begin(batches, announced)) {
    if (batch.unannounced && !(batch.unannounced & ~lanes))
      order.include(lastAnnouncement, batch.ending);
    batch.unannounced &= ~lanes;
  }
  while (announced < batches.size() && !batches[announced].unannounced)
    ++announced;
  return lastAnnouncement;
}
