//===- Process.h - Running a tool, without a shell and under a time limit -===//

#ifndef KOPT_LIB_TOOLCHAIN_PROCESS_H
#define KOPT_LIB_TOOLCHAIN_PROCESS_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/Error.h"

namespace kopt {

struct ProcessResult {
  int exitCode = 0;
  std::string out, err;
};

/// A tool that is running. It is killed unless `finish` has waited for it.
class Process {
public:
  static llvm::Expected<Process> start(llvm::StringRef program,
                                       llvm::ArrayRef<std::string> arguments);
  Process(Process &&) noexcept;
  ~Process();

  /// The time limit counts from this call.
  llvm::Expected<ProcessResult> finish(unsigned timeoutSeconds);

private:
  struct State;
  explicit Process(std::unique_ptr<State> state);
  std::unique_ptr<State> state;
};

/// Returns a toolchain error if the tool cannot start, is killed or runs out of
/// time. Unlike llvm::sys::ExecuteAndWait with a time limit, this is safe to
/// call from several threads. `meanwhile` runs once the tool has started, and
/// the time limit counts from when `meanwhile` returns.
llvm::Expected<ProcessResult>
runProcess(llvm::StringRef program, llvm::ArrayRef<std::string> arguments,
           unsigned timeoutSeconds,
           llvm::function_ref<void()> meanwhile = nullptr);

} // namespace kopt

#endif // KOPT_LIB_TOOLCHAIN_PROCESS_H
