//===- Guard.h - Surviving LLVM's fatal errors ----------------------------===//

#ifndef KOPT_LIB_SUPPORT_GUARD_H
#define KOPT_LIB_SUPPORT_GUARD_H

#include "llvm/ADT/STLFunctionalExtras.h"

#include <optional>
#include <string>

namespace kopt {

/// Runs `work` on a thread whose stack is deep enough for the input limits. If
/// LLVM reports a fatal error or crashes, returns its message. Whatever `work`
/// owned is then leaked, and whatever it was changing must not be used again.
std::optional<std::string> runGuarded(llvm::function_ref<void()> work);

} // namespace kopt

#endif // KOPT_LIB_SUPPORT_GUARD_H
