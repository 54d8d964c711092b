//===- Guard.h - Surviving LLVM's fatal errors ----------------------------===//

#ifndef KOPT_LIB_SUPPORT_GUARD_H
#define KOPT_LIB_SUPPORT_GUARD_H

#include "kopt/Support/SourceLocation.h"

#include "llvm/ADT/STLFunctionalExtras.h"

#include <optional>
#include <string>

namespace kopt {

/// The message for a crash by signal, for which LLVM gives no text.
inline constexpr llvm::StringLiteral kCrashMessage = "the compiler crashed";

struct Crash {
  std::string message;
  /// The last location that `work` passed to `noteWorkOn`.
  SourceLocation location;
  /// The system refused the thread, so `work` never ran.
  bool neverStarted = false;
};

/// Records what this thread is working on. `decode` turns it into a source
/// location, possibly after a crash, so it must be in memory that a crashed
/// `work` leaks.
void noteWorkOn(const void *subject, SourceLocation (*decode)(const void *));

/// Restores the previously recorded location when the scope ends, so that the
/// record never outlives the MLIR context that it points into.
class WorkScope {
public:
  WorkScope();
  WorkScope(const WorkScope &) = delete;
  ~WorkScope() { noteWorkOn(subject, decode); }

private:
  const void *subject;
  SourceLocation (*decode)(const void *);
};

/// The last location that this thread passed to `noteWorkOn`.
SourceLocation locationOfWork();

/// Runs `work` on a thread whose stack is deep enough for the input limits.
/// Returns a Crash if LLVM reports a fatal error or crashes. After that,
/// whatever `work` was changing must not be used again, and what it owned is
/// leaked unless `cleanUp` frees it. `cleanUp` gets the message of a fatal
/// error while the stack frames of `work` still exist. It is not called after a
/// signal.
std::optional<Crash>
runGuarded(llvm::function_ref<void()> work,
           llvm::function_ref<void(llvm::StringRef)> cleanUp = nullptr);

} // namespace kopt

#endif // KOPT_LIB_SUPPORT_GUARD_H
