//===- PackingCheck.cpp - Is a packing plan right? ------------------------===//

#include "kopt/Planning/Packing.h"

using namespace kopt;
using namespace llvm;

Error kopt::checkPacking(const PackingProblem &problem,
                         const PackingPlan &plan) {
  if (plan.offsets.size() != problem.buffers.size())
    return createStringError("the plan does not place every buffer");
  for (auto [index, buffer] : enumerate(problem.buffers)) {
    uint64_t begin = plan.offsets[index], end = begin + buffer.sizeInBytes;
    if (begin % buffer.alignment)
      return createStringError("buffer " + Twine(index) + " is misaligned");
    if (end < begin || end > plan.sizeInBytes)
      return createStringError("buffer " + Twine(index) +
                               " ends past the plan's size");
    for (unsigned other : buffer.conflicts.set_bits()) {
      uint64_t otherBegin = plan.offsets[other];
      if (std::max(begin, otherBegin) <
          std::min(end, otherBegin + problem.buffers[other].sizeInBytes))
        return createStringError("buffers " + Twine(index) + " and " +
                                 Twine(other) + " overlap");
    }
  }
  return Error::success();
}
