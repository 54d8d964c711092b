//===- ArrayContents.h - The elements of an array, into a run and out -----===//

#ifndef KOPT_LIB_LAUNCHES_ARRAYCONTENTS_H
#define KOPT_LIB_LAUNCHES_ARRAYCONTENTS_H

#include "Device/TensorMap.h"
#include "Launches/GivenArray.h"

namespace kopt::exec {

/// Takes the type and the shape from the array's file, or checks its own
/// against that. The error says what is wrong.
llvm::Error describeFromFile(GivenArray &array);

/// Writes some bytes of the array's span, from `index` on. Null for contents
/// that have no formula. Equal seeds give equal random values on every host.
using Generator =
    std::function<void(uint64_t index, llvm::MutableArrayRef<uint8_t>)>;
Generator generatorOf(const GivenArray &array, uint64_t seed);

/// `data` has the array's span, and is all zeros.
llvm::Error fillArray(const GivenArray &array, uint8_t *data, uint64_t seed);

/// Appends its elements, row after row.
void appendElements(const GivenArray &array, const uint8_t *data,
                    std::string &into);

/// The error names the rule of the driver's that the map would break.
llvm::Expected<TensorMap> encodeMap(const GivenArray &memory,
                                    const GivenMap &given, uint64_t address);

} // namespace kopt::exec

#endif // KOPT_LIB_LAUNCHES_ARRAYCONTENTS_H
