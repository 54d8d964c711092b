//===- Guard.h - Surviving LLVM's fatal errors ----------------------------===//

#ifndef KOPT_LIB_SUPPORT_GUARD_H
#define KOPT_LIB_SUPPORT_GUARD_H

#include "kopt/Support/SourceLocation.h"

#include "llvm/ADT/STLFunctionalExtras.h"

#include <optional>
#include <string>

namespace kopt {

/// The message for a signal, where LLVM has none.
inline constexpr llvm::StringLiteral kCrashMessage = "the compiler crashed";

struct Crash {
  std::string message;
  /// The last that `work` noted.
  SourceLocation place;
  /// The system refused the thread, so `work` never ran.
  bool neverStarted = false;
};

/// Notes what this thread is working on. It is decoded only after a crash, so
/// it must be in memory that `work` then leaks.
void noteWorkOn(const void *place, SourceLocation (*decode)(const void *));

/// Puts the noted place back when it ends, before its context can go away.
class WorkScope {
public:
  WorkScope();
  WorkScope(const WorkScope &) = delete;
  ~WorkScope() { noteWorkOn(place, decode); }

private:
  const void *place;
  SourceLocation (*decode)(const void *);
};

/// The last place that this thread has noted.
SourceLocation placeOfWork();

/// Runs `work` on a thread whose stack is deep enough for the input limits. If
/// LLVM reports a fatal error or crashes, returns that. Whatever `work` was
/// changing must not be used again, and what it owned is leaked, unless
/// `cleanUp` frees it. That gets a fatal error's message while the frames of
/// `work` still stand. It is not called after a signal.
std::optional<Crash>
runGuarded(llvm::function_ref<void()> work,
           llvm::function_ref<void(llvm::StringRef)> cleanUp = nullptr);

} // namespace kopt

#endif // KOPT_LIB_SUPPORT_GUARD_H
