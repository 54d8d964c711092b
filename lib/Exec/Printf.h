//===- Printf.h - The formats of CUDA's printf ----------------------------===//

#ifndef KOPT_LIB_EXEC_PRINTF_H
#define KOPT_LIB_EXEC_PRINTF_H

#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/ADT/StringRef.h"

namespace kopt::exec {

/// Formats like CUDA's printf. `next` returns the next argument, of the given
/// size. A conversion that CUDA lacks is printed unchanged.
std::string
formatAsPrintf(llvm::StringRef format,
               llvm::function_ref<uint64_t(unsigned bytes)> next,
               llvm::function_ref<std::string(uint64_t address)> stringAt);

} // namespace kopt::exec

#endif // KOPT_LIB_EXEC_PRINTF_H
