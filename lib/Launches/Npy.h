//===- Npy.h - NumPy's .npy file format -----------------------------------===//

#ifndef KOPT_LIB_LAUNCHES_NPY_H
#define KOPT_LIB_LAUNCHES_NPY_H

#include "Launches/GivenArray.h"

namespace kopt::exec {

struct NpyArray {
  /// The type, the shape and the strides that the file has.
  GivenArray layout;
  bool isBigEndian = false;
  llvm::StringRef bytes = {};
};

/// The result refers to the file's bytes. The error says what is wrong with
/// them.
llvm::Expected<NpyArray> readNpy(llvm::StringRef file);

/// The bytes of a file that come before its elements. A type that NumPy lacks
/// is written as an unsigned integer.
std::string npyHeaderOf(const GivenArray &array);

} // namespace kopt::exec

#endif // KOPT_LIB_LAUNCHES_NPY_H
