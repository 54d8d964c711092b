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

/// The parts of the launch to check that the caller specifies. kopt makes up
/// values for the other parts, which is called inventing a launch.
struct GivenLaunch {
  std::optional<Dim3> grid, block, cluster;
  std::optional<uint64_t> dynamicSmemBytes;
  /// Each entry is `WHICH=VALUE`, as for --arg and --copy-bytes. `WHICH`
  /// selects an argument, by position or by name.
  std::vector<std::string> arguments, copyBytes;
  /// Each entry is the value of one --view or --map.
  std::vector<std::string> views, maps;
  /// The arrays that the previous grid writes, each as a `WHICH`.
  std::vector<std::string> previousWrites = {};
  /// The names that messages use for arguments, each as `WHICH=NAME`.
  std::vector<std::string> labels = {};
};

/// A launch that applies only to some kernels, as in `--grid gemm:4`.
struct KernelLaunch {
  std::string kernel;
  GivenLaunch launch;
};

/// The caller's own memory for an array. A run works in place, and a check only
/// reads it.
struct HostArray {
  /// Selects the argument as in --arg, which gives the array's type and shape.
  std::string which;
  /// The memory from the array's first element to the end of its last.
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
  /// The number of CPU threads, or 0 for one per core. The result does not
  /// depend on it.
  unsigned threads = 0;
  /// Called periodically during a check or a run, by one thread at a time.
  std::function<void(llvm::StringRef file, size_t done, size_t total)>
      onProgress;
  /// Called on each pass manager of a compile before it runs, for example to
  /// print the IR. Such a compile does not use the cache.
  std::function<void(mlir::PassManager &)> configurePasses;
  /// For the kernels that it matches, each entry adds to and overrides the
  /// GivenLaunch that these options inherit.
  std::vector<KernelLaunch> kernelLaunches;
  std::vector<std::string> warn;
  /// Whether the report has a timeline of one run of each kernel, which
  /// `writeHtml` draws.
  bool timeline = false;
  /// A wait on a ring traps after this long. 0 means no limit.
  unsigned waitLimitMs = 0;

  /// The arrays that `run` prints (`WHICH`) and saves (`WHICH=FILE`).
  std::vector<std::string> printed, saved;
  /// The step limit, in millions, for each cluster of a run or for a whole
  /// check. 0 selects the default.
  unsigned maxSteps = 0;
  /// How many SMs the GPU has. 0 means as many as the target's largest GPU.
  unsigned multiprocessors = 0;
  std::vector<HostArray> hostArrays;
  /// Whether the synchronisation check makes up launches to try. `run` turns
  /// this off, since it checks the real launch itself.
  bool inventsLaunches = true;

  /// Each entry is `NAME=VALUE`, and sets a `#kopt.param` in MLIR text.
  std::vector<std::string> parameters;

  /// Sets an option by its command-line name, without the leading dashes, and
  /// checks the value. For a list option, it appends the value. A flag ignores
  /// the value: its plain name turns it on, and the prefix `no-` turns it off.
  llvm::Error set(llvm::StringRef name, llvm::StringRef value = "");
};

} // namespace kopt

#endif // KOPT_PIPELINE_OPTIONS_H
