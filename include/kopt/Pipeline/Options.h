//===- Options.h - What to compile or check, and how ----------------------===//

#ifndef KOPT_PIPELINE_OPTIONS_H
#define KOPT_PIPELINE_OPTIONS_H

#include "kopt/Hardware/Arch.h"

#include <functional>
#include <vector>

namespace mlir {
class PassManager;
} // namespace mlir

namespace kopt {

/// What the caller says of the launch to check. kopt invents the rest.
struct GivenLaunch {
  std::optional<Dim3> grid, block, cluster;
  std::optional<uint64_t> dynamicSmemBytes;
  /// Each is `WHICH=VALUE`, as for --arg and --copy-bytes.
  std::vector<std::string> arguments, copyBytes;
  /// The same for --view and --map.
  std::vector<std::string> views, maps;
  /// Each is the `WHICH` of an array that the previous grid writes.
  std::vector<std::string> previousWrites = {};
  /// Each is `WHICH=NAME`, for messages.
  std::vector<std::string> labels = {};
};

/// The same for some kernels only, as in `--grid gemm:4`.
struct KernelLaunch {
  std::string kernel;
  GivenLaunch launch;
};

/// The caller's own memory for an array. A run works in place, and a check only
/// reads it.
struct HostArray {
  /// As for --arg, which gives its type and its shape.
  std::string which;
  /// From its first element to the end of its last.
  void *data = nullptr;
  uint64_t bytes = 0;
  bool isWritable = true;
};

/// One field for each option of the commands; see docs/cli.md.
struct Options : GivenLaunch {
  std::string arch;
  std::string emit = "cubin";
  std::string smemLayout = "bump";
  bool barePointers = false;
  bool pinRegisters = true;
  bool relocatable = false;
  bool lineInfo = true;
  bool useCache = true;
  std::vector<std::string> link;
  std::string ptxas;
  std::vector<std::string> ptxasArguments;
  unsigned ptxasTimeoutSeconds = 600;
  std::vector<std::string> allow, deny;
  std::vector<std::string> kernels;
  std::vector<std::string> requireSetmaxnreg;
  std::optional<uint64_t> maxRegisters, maxLocalBytes, maxSpillBytes;
  std::string baseline;
  /// 0 for one on each core. The result does not depend on it.
  unsigned threads = 0;
  /// Called now and then during a check or a run, by one thread at a time.
  std::function<void(llvm::StringRef file, size_t done, size_t total)>
      onProgress;
  /// Called on each pass manager of a compile before it runs, for example to
  /// print the IR. Such a compile does not use the cache.
  std::function<void(mlir::PassManager &)> configurePasses;
  /// For its kernels, each adds to the launch above, and overrides it.
  std::vector<KernelLaunch> kernelLaunches;
  std::vector<std::string> warn;
  /// Whether the report has a run of each kernel, which `writeHtml` draws.
  bool timeline = false;
  /// After this long, a ring's wait traps. 0 for never.
  unsigned waitLimitMs = 0;

  /// For `run`: each is `WHICH`, and `WHICH=FILE`.
  std::vector<std::string> printed, saved;
  /// In millions: the most steps of one cluster of a run, or of a whole check.
  /// 0 for the default.
  unsigned maxSteps = 0;
  /// How many SMs the GPU has. 0 for the most that any of its architecture has.
  unsigned multiprocessors = 0;
  std::vector<HostArray> hostArrays;
  /// `run` turns this off, since it checks the one real launch itself.
  bool inventsLaunches = true;

  /// Each is `NAME=VALUE`, for a `#kopt.param` of MLIR text.
  std::vector<std::string> parameters;

  /// Sets an option by its name on the command line, less the dashes, and
  /// checks the value. A list is appended to. A flag ignores the value, and is
  /// turned on by its plain name and off by that with `no-`.
  llvm::Error set(llvm::StringRef name, llvm::StringRef value = "");
};

} // namespace kopt

#endif // KOPT_PIPELINE_OPTIONS_H
