//===- Guard.cpp - Surviving LLVM's fatal errors --------------------------===//

#include "Support/Guard.h"

#include "Support/Dependencies.h"
#include "Support/InputLimits.h"

#include "llvm/Support/CrashRecoveryContext.h"
#include "llvm/Support/ErrorHandling.h"
#include "llvm/Support/raw_ostream.h"
#include "llvm/Support/thread.h"

#include <csignal>
#include <mutex>

using namespace kopt;
using namespace llvm;

static constexpr unsigned kStackBytes = 256 * kMiB;

static thread_local std::string *fatalMessage = nullptr;

static thread_local const void *currentPlace = nullptr;
static thread_local SourceLocation (*decodePlace)(const void *) = nullptr;

void kopt::noteWorkOn(const void *place,
                      SourceLocation (*decode)(const void *)) {
  currentPlace = place;
  decodePlace = decode;
}

WorkScope::WorkScope() : place(currentPlace), decode(decodePlace) {}

SourceLocation kopt::placeOfWork() {
  return currentPlace ? decodePlace(currentPlace) : SourceLocation();
}

static void onFatalError(void *, const char *reason, bool) {
  if (!fatalMessage) {
    errs() << "LLVM ERROR: " << reason << "\n";
    return;
  }
  *fatalMessage = reason;
  CrashRecoveryContext::GetCurrent()->HandleExit(1);
}

namespace {

/// The handlers are the process's, so they stay only while some guard needs
/// them.
class Handlers {
public:
  Handlers() {
    std::scoped_lock lock(mutex);
    if (users++ > 0)
      return;
    install_fatal_error_handler(onFatalError);
    CrashRecoveryContext::Enable();
    // A stack that has overflowed cannot run the handler.
    struct sigaction action = {};
    sigaction(SIGSEGV, nullptr, &action);
    action.sa_flags |= SA_ONSTACK;
    sigaction(SIGSEGV, &action, nullptr);
  }
  Handlers(const Handlers &) = delete;
  ~Handlers() {
    std::scoped_lock lock(mutex);
    if (--users > 0)
      return;
    CrashRecoveryContext::Disable();
    remove_fatal_error_handler();
  }

private:
  static inline std::mutex mutex;
  static inline unsigned users = 0;
};

} // namespace

std::optional<Crash> kopt::runGuarded(function_ref<void()> work) {
  Handlers handlers;
  Crash crash{kCrashMessage.str(), {}};
  bool finished = false;
  Dependencies *dependencies = Dependencies::current;
  llvm::thread(std::optional(kStackBytes), [&] {
    char spareStack[65536];
    stack_t spare = {spareStack, 0, sizeof(spareStack)}, previous = {};
    sigaltstack(&spare, &previous);
    Dependencies::current = dependencies;
    fatalMessage = &crash.message;
    finished = CrashRecoveryContext().RunSafely(work);
    if (!finished)
      crash.place = placeOfWork();
    sigaltstack(&previous, nullptr);
  }).join();
  return finished ? std::nullopt : std::optional(crash);
}
