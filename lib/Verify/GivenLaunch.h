//===- GivenLaunch.h - The launch that the options describe ---------------===//

#ifndef KOPT_LIB_VERIFY_GIVENLAUNCH_H
#define KOPT_LIB_VERIFY_GIVENLAUNCH_H

#include "Launches/SyncProblem.h"
#include "Ptx/Ptx.h"
#include "kopt/Pipeline/Options.h"

namespace kopt {

/// Whether the name in `--grid NAME:4` selects the kernel. A plain name must be
/// the kernel's whole name, and any other is a pattern, as for --kernel.
bool namesKernel(llvm::StringRef name, llvm::StringRef symbol);

/// Merges the launch that is given for all kernels with those in `own` that
/// name this kernel.
GivenLaunch launchForKernel(llvm::StringRef symbol, GivenLaunch launch,
                            llvm::ArrayRef<KernelLaunch> own);

/// Adds an error for each name that selects no kernel.
void requireNamedKernels(Report &report, llvm::ArrayRef<KernelLaunch> launches);

/// The WHICH of `--arg WHICH=VALUE`: a position or a name, which may end in
/// `+BYTES`, or an address.
struct ArgumentPlace {
  llvm::StringRef which;
  std::optional<uint64_t> offset;

  /// The error says what is wrong with the text.
  static llvm::Expected<ArgumentPlace> parse(llvm::StringRef text);
};

/// `WHICH=VALUE`. The value is a number, an array, or `same:` and another
/// argument.
struct Assignment {
  ArgumentPlace place;
  std::variant<exec::SyncParameter::Number, exec::GivenArray, ArgumentPlace>
      value;

  static llvm::Expected<Assignment> parse(llvm::StringRef text);
};

/// The parameter that WHICH names, and the offset in it. An address is returned
/// as an offset in the parameter after the last. The error names the option.
llvm::Expected<std::pair<unsigned, uint64_t>>
findParameter(const PtxFunction &kernel, const KernelReport &report,
              llvm::StringRef option, llvm::StringRef which);

struct GivenArguments {
  std::vector<exec::SyncParameter> parameters;
  std::map<uint64_t, exec::ArrayArgument> arraysByAddress;
};

/// The kernel's parameters, with the values that are given. For MLIR, a
/// position counts the source's arguments, and a memref's fields lie 8 bytes
/// apart. They also have names: `a.offset`, `a.size0`, `a.stride0` and so on.
llvm::Expected<GivenArguments> readArguments(const PtxFunction &kernel,
                                             const KernelReport &report,
                                             const GivenLaunch &launch);

} // namespace kopt

#endif // KOPT_LIB_VERIFY_GIVENLAUNCH_H
