//===- Toolchain.h - Finding and running NVIDIA's tools -------------------===//

#ifndef KOPT_LIB_TOOLCHAIN_TOOLCHAIN_H
#define KOPT_LIB_TOOLCHAIN_TOOLCHAIN_H

#include "kopt/Hardware/Arch.h"

#include "llvm/ADT/ArrayRef.h"

#include <vector>

namespace kopt {

/// Each searches in the order that docs/cli.md gives. A path that the user
/// names is never passed over in silence.
llvm::Expected<std::string> findPtxas(llvm::StringRef requested);
llvm::Expected<std::string> findNvdisasm(llvm::StringRef ptxasPath);
llvm::Expected<std::string> findLibdevice(llvm::StringRef ptxasPath);

/// The executable or library that holds this code.
std::string ownBinaryPath();

/// Where a ptxas that was installed with kopt would be. It stands in for one
/// that the search finds first and that is too old.
std::string ownPtxasPath();

struct Assembly {
  /// Empty if ptxas rejected the PTX.
  std::string cubin;
  std::string log;
};

struct Ptxas {
  std::string path, version;
  /// For example 1208.
  unsigned release = 0;
  unsigned timeoutSeconds = 0;

  /// Finds it and asks for its version.
  static llvm::Expected<Ptxas> open(llvm::StringRef requested,
                                    unsigned timeoutSeconds);

  /// The newest PTX that it reads, for example 87.
  unsigned newestPtxVersion() const;
  /// An error means that the toolchain is broken, and not the PTX. `meanwhile`
  /// may be null, and runs beside ptxas.
  llvm::Expected<Assembly> assemble(llvm::StringRef ptx, Arch arch,
                                    std::vector<std::string> arguments,
                                    llvm::function_ref<void()> meanwhile) const;
  /// For a cubin of its own that cannot be read.
  llvm::Error blameBadOutput(llvm::Error why) const;
};

/// nvdisasm's listing.
llvm::Expected<std::string> disassemble(llvm::StringRef cubin,
                                        llvm::StringRef ptxasPath,
                                        unsigned timeoutSeconds);

} // namespace kopt

#endif // KOPT_LIB_TOOLCHAIN_TOOLCHAIN_H
