//===- Guard.cpp - Surviving LLVM's fatal errors --------------------------===//
//
// LLVM's CrashRecoveryContext does not suit a library inside a host program. A
// signal on any of the host's threads turns it off, and it overwrites any
// handler that the host has installed in the meantime.
//
//===----------------------------------------------------------------------===//

#include "Support/Guard.h"

#include "Support/Cancellation.h"
#include "Support/Dependencies.h"
#include "Support/InputLimits.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/ErrorHandling.h"
#include "llvm/Support/raw_ostream.h"

#include <csetjmp>
#include <csignal>
#include <cstring>
#include <mutex>
#include <pthread.h>

using namespace kopt;
using namespace llvm;

static constexpr unsigned kStackBytes = 256 * kMiB;

static thread_local const void *currentSubject = nullptr;
static thread_local SourceLocation (*decodeSubject)(const void *) = nullptr;

void kopt::noteWorkOn(const void *subject,
                      SourceLocation (*decode)(const void *)) {
  currentSubject = subject;
  decodeSubject = decode;
}

WorkScope::WorkScope() : subject(currentSubject), decode(decodeSubject) {}

SourceLocation kopt::locationOfWork() {
  return currentSubject ? decodeSubject(currentSubject) : SourceLocation();
}

namespace {

struct GuardedThread {
  Crash crash{kCrashMessage.str(), {}};
  function_ref<void(StringRef)> cleanUp;
  sigjmp_buf exit;
};

struct HostHandler {
  int signal;
  struct sigaction action = {};
  /// Whether the host has installed a handler on top of ours. That handler may
  /// raise the signal again for ours to handle.
  bool mayReraise = false;
};

} // namespace

/// This is a pthread key because the first use of a thread_local in a library
/// may allocate, which a signal handler must not do.
static pthread_key_t guardedThread;
static HostHandler hostHandlers[] = {{SIGABRT}, {SIGBUS},  {SIGFPE},
                                     {SIGILL},  {SIGSEGV}, {SIGTRAP}};

static GuardedThread *currentGuard() {
  return static_cast<GuardedThread *>(pthread_getspecific(guardedThread));
}

static void onFatalError(void *, const char *reason, bool) {
  GuardedThread *guard = currentGuard();
  if (!guard) {
    errs() << "LLVM ERROR: " << reason << "\n";
    return;
  }
  guard->crash.message = reason;
  if (auto cleanUp = std::exchange(guard->cleanUp, nullptr))
    cleanUp(reason);
  siglongjmp(guard->exit, 1);
}

static void onSignal(int number, siginfo_t *info, void *context) {
  if (GuardedThread *guard = currentGuard())
    siglongjmp(guard->exit, 1);
  HostHandler &host = *find_if(
      hostHandlers, [&](auto &other) { return other.signal == number; });
  struct sigaction action = host.action;
  if (host.mayReraise && info->si_code == SI_TKILL)
    host.action = {};
  if (action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN) {
    sigaction(number, &action, nullptr);
    raise(number);
  } else if (action.sa_flags & SA_SIGINFO) {
    action.sa_sigaction(number, info, context);
  } else {
    action.sa_handler(number);
  }
}

namespace {

/// Signal handlers are shared by the whole process, so they are installed only
/// while some call of `runGuarded` is active.
class Handlers {
public:
  Handlers() {
    static int once = pthread_key_create(&guardedThread, nullptr);
    std::ignore = once;
    std::scoped_lock lock(mutex);
    if (users++ > 0)
      return;
    install_fatal_error_handler(onFatalError);
    struct sigaction ours = {};
    ours.sa_sigaction = onSignal;
    // A stack that has overflowed cannot run the handler.
    ours.sa_flags = SA_SIGINFO | SA_ONSTACK;
    for (HostHandler &host : hostHandlers)
      if (!isOurs(host.signal))
        sigaction(host.signal, &ours, &host.action);
  }
  Handlers(const Handlers &) = delete;
  ~Handlers() {
    std::scoped_lock lock(mutex);
    if (--users > 0)
      return;
    for (HostHandler &host : hostHandlers)
      if (isOurs(host.signal))
        sigaction(host.signal, &host.action, nullptr);
      else
        host.mayReraise = true;
    remove_fatal_error_handler();
  }

private:
  static bool isOurs(int signal) {
    struct sigaction action = {};
    sigaction(signal, nullptr, &action);
    return action.sa_sigaction == onSignal;
  }

  static inline std::mutex mutex;
  static inline unsigned users = 0;
};

} // namespace

/// Returns an errno. With llvm::thread, a failure to start the thread would be
/// a fatal error.
static int runOnDeepStack(function_ref<void()> body) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, kStackBytes);
  pthread_t thread;
  auto start = [](void *erased) -> void * {
    (*static_cast<function_ref<void()> *>(erased))();
    return nullptr;
  };
  int error = pthread_create(&thread, &attributes, start, &body);
  pthread_attr_destroy(&attributes);
  return error ? error : pthread_join(thread, nullptr);
}

std::optional<Crash> kopt::runGuarded(function_ref<void()> work,
                                      function_ref<void(StringRef)> cleanUp) {
  Handlers handlers;
  GuardedThread guard;
  guard.cleanUp = cleanUp;
  bool finished = false;
  int error = runOnDeepStack(
      [&, dependencies = Dependencies::current, flag = cancellation] {
        char spareStack[65536];
        stack_t spare = {spareStack, 0, sizeof(spareStack)}, previous = {};
        sigaltstack(&spare, &previous);
        Dependencies::current = dependencies;
        cancellation = flag;
        pthread_setspecific(guardedThread, &guard);
        if (sigsetjmp(guard.exit, /*savemask=*/1) == 0) {
          work();
          finished = true;
        }
        pthread_setspecific(guardedThread, nullptr);
        if (!finished)
          guard.crash.location = locationOfWork();
        sigaltstack(&previous, nullptr);
      });
  if (error)
    return Crash{std::string("kopt cannot start a thread: ") +
                     std::strerror(error),
                 {},
                 /*neverStarted=*/true};
  return finished ? std::nullopt : std::optional(guard.crash);
}
