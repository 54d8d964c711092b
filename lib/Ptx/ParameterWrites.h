//===- ParameterWrites.h - Which of its arrays a kernel writes ------------===//
//
// Each register gets two sets of parameters: those that it may be computed
// from, and those whose pointer it certainly holds, plus some offset. A write
// through such a certain pointer is classed as a store or an atomic. A
// parameter is classed as unknown if it may reach any other write, if it is
// stored or passed to a call, or if the kernel writes through a pointer that it
// has loaded. So "none" and "store" can both be relied on.
//
//===----------------------------------------------------------------------===//

#ifndef KOPT_LIB_PTX_PARAMETERWRITES_H
#define KOPT_LIB_PTX_PARAMETERWRITES_H

#include "Ptx/Ptx.h"

#include "llvm/ADT/SmallBitVector.h"

namespace kopt {

std::vector<ParameterWrite> findParameterWrites(const PtxFunction &kernel);

/// The positions of the parameters that an access's address may come from, and
/// of those whose pointer it surely holds.
struct AddressSources {
  llvm::SmallBitVector possible, sure;
};
std::vector<AddressSources>
findAddressSources(const PtxFunction &kernel,
                   llvm::ArrayRef<const PtxInstruction *> accesses);

} // namespace kopt

#endif // KOPT_LIB_PTX_PARAMETERWRITES_H
