//===- Cancellation.h - Cancelling work from another thread ---------------===//

#ifndef KOPT_LIB_SUPPORT_CANCELLATION_H
#define KOPT_LIB_SUPPORT_CANCELLATION_H

#include <atomic>

namespace kopt {

/// The flag that another thread sets to stop this thread's work. May be null.
/// The thread of `runGuarded` inherits its caller's flag.
inline thread_local const std::atomic<bool> *cancellation = nullptr;

inline bool isCancelled() { return cancellation && *cancellation; }

} // namespace kopt

#endif // KOPT_LIB_SUPPORT_CANCELLATION_H
