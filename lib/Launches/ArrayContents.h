//===- ArrayContents.h - Filling and reading the arrays of a launch -------===//

#ifndef KOPT_LIB_LAUNCHES_ARRAYCONTENTS_H
#define KOPT_LIB_LAUNCHES_ARRAYCONTENTS_H

#include "Device/TensorMap.h"
#include "Launches/GivenArray.h"

namespace kopt::exec {

/// Takes the type and the shape from the array's file, or, if the array already
/// has them, checks its size against the file's. The error says what is wrong.
llvm::Error describeFromFile(GivenArray &array);

/// Writes some of an array's bytes, starting at byte `index`.
using Generator =
    std::function<void(uint64_t index, llvm::MutableArrayRef<uint8_t>)>;
Generator generatorOf(const GivenArray &array, uint64_t seed);

/// `data` must have `array.spanBytes()` bytes, all zero.
llvm::Error fillArray(const GivenArray &array, uint8_t *data, uint64_t seed);

/// Appends the array's elements to `into`, in row-major order.
void appendElements(const GivenArray &array, const uint8_t *data,
                    std::string &into);

/// Builds a tensor map. The error names the driver's rule that the map would
/// break.
llvm::Expected<TensorMap> encodeMap(const GivenArray &memory,
                                    const GivenMap &given, uint64_t address);

} // namespace kopt::exec

#endif // KOPT_LIB_LAUNCHES_ARRAYCONTENTS_H
