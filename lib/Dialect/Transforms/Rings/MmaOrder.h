//===- MmaOrder.h - The waits that one MMA needs for another --------------===//
//
// The tensor cores keep two MMAs in order only if they have the same
// accumulator, shape and kind (PTX ISA, "Pipelined tcgen05 Instructions"). Any
// other MMA that shares columns with one in flight has to wait for it, unless
// both only read them. A ring orders the MMAs on its stages by itself.
//
//===----------------------------------------------------------------------===//

#ifndef KOPT_LIB_DIALECT_TRANSFORMS_RINGS_MMAORDER_H
#define KOPT_LIB_DIALECT_TRANSFORMS_RINGS_MMAORDER_H

#include "Dialect/Analysis/Kernel.h"

namespace kopt {

/// Puts a kopt.tmem.wait in front of each MMA that needs one.
void waitBetweenDependentMmas(const Kernel &kernel);

} // namespace kopt

#endif // KOPT_LIB_DIALECT_TRANSFORMS_RINGS_MMAORDER_H
