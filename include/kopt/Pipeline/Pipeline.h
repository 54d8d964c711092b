//===- Pipeline.h - kopt as a library -------------------------------------===//
//
// Every function here is safe to call from several threads. Bad input and a
// broken toolchain come back as findings in the report, and never abort.
//
//===----------------------------------------------------------------------===//

#ifndef KOPT_PIPELINE_PIPELINE_H
#define KOPT_PIPELINE_PIPELINE_H

#include "kopt/Pipeline/Options.h"
#include "kopt/Report/Report.h"

#include "llvm/Support/MemoryBufferRef.h"

namespace mlir {
class DialectRegistry;
class ModuleOp;
class OpPassManager;
} // namespace mlir

namespace kopt {

/// Adds kopt's dialect, and the upstream dialects that its pipeline lowers.
void registerDialects(mlir::DialectRegistry &registry);
/// Adds MLIR's other dialects, for a tool that reads whole programs.
void registerHostDialects(mlir::DialectRegistry &registry);
/// Makes kopt's passes and `kopt-pipeline` known to pass pipeline parsers.
void registerPasses();

/// Adds the passes that turn a builtin.module of kernels into a verified
/// gpu.binary.
void buildPipeline(mlir::OpPassManager &passes, const Options &options);

struct Compilation {
  Report report;
  /// The output that `Options::emit` selects. `output`, `cubin` and `ptx` are
  /// empty unless `report.ok()`.
  std::string output;
  std::string cubin, ptx;
  /// The name of each stage, and its time in seconds.
  std::vector<std::pair<std::string, double>> timings;
};

/// Compiles MLIR text, MLIR bytecode or PTX. Locations use the buffer's name.
Compilation compile(llvm::MemoryBufferRef input, const Options &options);
/// Compiles a copy of the module, in its context. It does not use the cache.
Compilation compile(mlir::ModuleOp module, const Options &options);

/// Checks PTX, MLIR, a cubin, a fatbin, an object, an archive, a library or a
/// log.
Report check(llvm::MemoryBufferRef input, const Options &options);
/// Checks files and folders. `-` is standard input.
Report check(llvm::ArrayRef<std::string> paths, const Options &options);

/// Checks another toolchain's cubin against its PTX, without running ptxas and
/// without making up launches for the synchronisation check. The report can be
/// passed to `checkLaunch` and `runLaunch`.
Report checkAssembled(llvm::MemoryBufferRef cubin, llvm::StringRef ptx,
                      Options options);

/// Runs the synchronisation check again on the kernels of a compilation, for
/// the launch in the options. It does not run ptxas.
Report checkLaunch(const Report &compiled, llvm::StringRef ptx,
                   const Options &options);

struct Execution {
  Report report;
  /// What the kernel has printed, and then the arrays of `Options::printed`.
  std::string text = {};
};

/// Compiles MLIR or PTX, and executes the launch in the options on the CPU. If
/// the report is not ok, no array and no file has changed.
Execution run(llvm::MemoryBufferRef input, const Options &options);

/// Like `run`, for a kernel that is already compiled. It does not run ptxas.
Execution runLaunch(const Report &compiled, llvm::StringRef ptx,
                    const Options &options);

} // namespace kopt

#endif // KOPT_PIPELINE_PIPELINE_H
