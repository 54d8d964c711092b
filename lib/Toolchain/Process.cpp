//===- Process.cpp - Running a tool with no shell, under a time limit -----===//

#include "Toolchain/Process.h"

#include "Report/Catalogue.h"
#include "Support/Cancellation.h"
#include "Support/InputLimits.h"

#include <chrono>
#include <csignal>
#include <cstring>
#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>

using namespace kopt;
using namespace llvm;
using Clock = std::chrono::steady_clock;

namespace {

struct Pipe {
  int ends[2] = {-1, -1};
  Pipe() { std::ignore = pipe2(ends, O_CLOEXEC); }
  Pipe(const Pipe &) = delete;
  ~Pipe() {
    closeEnd(0);
    closeEnd(1);
  }
  void closeEnd(int end) {
    if (ends[end] >= 0)
      close(std::exchange(ends[end], -1));
  }
};

} // namespace

/// The child leads its own process group, so that a wrapper script can be
/// killed together with its children. It also dies with kopt, so that it leaves
/// no stray file. posix_spawn cannot arrange the latter, hence vfork.
static pid_t spawn(char *const *argv, const Pipe &out, const Pipe &err,
                   volatile int &error) {
  // NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork,bugprone-unsafe-functions)
  pid_t child = vfork();
  if (child == 0) {
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    dup2(out.ends[1], STDOUT_FILENO);
    dup2(err.ends[1], STDERR_FILENO);
    execv(argv[0], argv);
    error = errno;
    _exit(127);
  }
  // NOLINTEND(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork,bugprone-unsafe-functions)
  if (child < 0)
    error = errno;
  return child;
}

/// Reads both pipes to their ends. False at the deadline, or if cancelled.
static bool drain(Pipe &out, Pipe &err, ProcessResult &result,
                  Clock::time_point deadline) {
  while (out.ends[0] >= 0 || err.ends[0] >= 0) {
    auto left =
        std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now())
            .count();
    if (left <= 0 || isCancelled())
      return false;
    pollfd watched[] = {{out.ends[0], POLLIN, 0}, {err.ends[0], POLLIN, 0}};
    poll(watched, 2, int(std::min<int64_t>(left, 100)));
    for (auto [state, pipe, text] : {std::tuple(watched[0], &out, &result.out),
                                     {watched[1], &err, &result.err}}) {
      if (!state.revents)
        continue;
      char chunk[16384];
      ssize_t count = read(state.fd, chunk, sizeof(chunk));
      if (count > 0 && text->size() < kMaxTextBytes)
        text->append(chunk, count);
      else if (count == 0 || (count < 0 && errno != EINTR))
        pipe->closeEnd(0);
    }
  }
  return true;
}

/// Waits for the child to exit, since a tool can close its pipes and keep
/// running. Returns false at the deadline, or if cancelled.
static bool reap(pid_t child, int &status, Clock::time_point deadline) {
  for (auto pause = std::chrono::microseconds(20);
       waitpid(child, &status, WNOHANG) == 0;) {
    if (Clock::now() > deadline || isCancelled())
      return false;
    std::this_thread::sleep_for(pause);
    pause = std::min(pause * 2, std::chrono::microseconds(10'000));
  }
  return true;
}

struct Process::State {
  std::string program;
  Pipe out = {}, err = {};
  /// Not positive once the child has been waited for.
  pid_t child = -1;
};

Process::Process(std::unique_ptr<State> state) : state(std::move(state)) {}
Process::Process(Process &&) noexcept = default;

Process::~Process() {
  if (!state || state->child <= 0)
    return;
  kill(-state->child, SIGKILL);
  waitpid(state->child, nullptr, 0);
}

Expected<Process> Process::start(StringRef program,
                                 ArrayRef<std::string> arguments) {
  Process process(std::make_unique<State>());
  auto &[path, out, err, child] = *process.state;
  path = program.str();
  std::vector<char *> argv{path.data()};
  for (const std::string &argument : arguments)
    argv.push_back(const_cast<char *>(argument.c_str()));
  argv.push_back(nullptr);

  volatile int error = out.ends[0] < 0 || err.ends[0] < 0 ? EMFILE : 0;
  child = error ? -1 : spawn(argv.data(), out, err, error);
  out.closeEnd(1);
  err.closeEnd(1);
  if (error)
    return makeError(Rule::ToolchainFailed, {},
                     "cannot run '" + program + "': " + std::strerror(error));
  return process;
}

Expected<ProcessResult> Process::finish(unsigned timeoutSeconds) {
  auto &[program, out, err, child] = *state;
  int status = 0;
  ProcessResult result;
  Clock::time_point deadline =
      Clock::now() + std::chrono::seconds(timeoutSeconds);
  if (!drain(out, err, result, deadline) || !reap(child, status, deadline)) {
    if (isCancelled())
      return makeCancelledError();
    return makeError(Rule::ToolchainFailed, {},
                     "'" + program + "' timed out: it did not finish in " +
                         Twine(timeoutSeconds) + " s",
                     "if the input is very large, raise --ptxas-timeout");
  }
  child = -1;
  if (WIFSIGNALED(status))
    return makeError(
        Rule::ToolchainFailed, {},
        "'" + program + "' was killed by signal " + Twine(WTERMSIG(status)) +
            " (" + strsignal(WTERMSIG(status)) + ")",
        "if it did not run out of memory, try another version of it");
  result.exitCode = WEXITSTATUS(status);
  return result;
}

Expected<ProcessResult> kopt::runProcess(StringRef program,
                                         ArrayRef<std::string> arguments,
                                         unsigned timeoutSeconds,
                                         function_ref<void()> meanwhile) {
  Expected<Process> process = Process::start(program, arguments);
  if (!process)
    return process.takeError();
  if (meanwhile)
    meanwhile();
  return process->finish(timeoutSeconds);
}
