//===- Cancellation.h - Giving up work that nobody waits for ----*- C++ -*-===//

#ifndef KOPT_LIB_SUPPORT_CANCELLATION_H
#define KOPT_LIB_SUPPORT_CANCELLATION_H

#include <atomic>

namespace kopt {

/// The flag that another thread sets to stop this one's work. May be null. A
/// guarded thread takes its caller's.
inline thread_local const std::atomic<bool> *cancellation = nullptr;

inline bool isCancelled() { return cancellation && *cancellation; }

} // namespace kopt

#endif // KOPT_LIB_SUPPORT_CANCELLATION_H
