//===- Toolchain.h - Finding and running NVIDIA's tools -------------------===//

#ifndef KOPT_LIB_TOOLCHAIN_TOOLCHAIN_H
#define KOPT_LIB_TOOLCHAIN_TOOLCHAIN_H

#include "kopt/Hardware/Arch.h"

#include "llvm/ADT/ArrayRef.h"

#include <vector>

namespace kopt {

/// Each searches in the order that docs/cli.md gives. If the user names a path
/// that is unusable, that is an error and the search does not continue.
llvm::Expected<std::string> findPtxas(llvm::StringRef requested);
llvm::Expected<std::string> findNvdisasm(llvm::StringRef ptxasPath);
llvm::Expected<std::string> findLibdevice(llvm::StringRef ptxasPath);

/// The executable or library that holds this code.
std::string ownBinaryPath();

/// The path of the ptxas that is installed with kopt, if there is one. It is
/// used when the search first finds a ptxas that is too old.
std::string ownPtxasPath();

struct Assembly {
  /// Empty if ptxas rejected the PTX.
  std::string cubin;
  std::string log;
};

struct WaitingPtxas;

struct Ptxas {
  std::string path, version;
  /// For example 1208 for release 12.8.
  unsigned release = 0;
  unsigned timeoutSeconds = 0;
  /// Copies of this object share it, and the first to assemble takes it.
  std::shared_ptr<std::unique_ptr<WaitingPtxas>> waiting = nullptr;

  /// Finds ptxas and asks for its version.
  static llvm::Expected<Ptxas> open(llvm::StringRef requested,
                                    unsigned timeoutSeconds);

  /// The newest PTX version that it accepts, for example 87 for 8.7.
  unsigned newestPtxVersion() const;
  /// Starts ptxas before there is PTX. The next `assemble` uses that process if
  /// it has the same target and arguments.
  void startEarly(Arch arch, llvm::ArrayRef<std::string> arguments);
  /// An error means that the toolchain is broken; bad PTX gives an empty cubin.
  /// `meanwhile` may be null, and runs while ptxas does.
  llvm::Expected<Assembly> assemble(llvm::StringRef ptx, Arch arch,
                                    llvm::ArrayRef<std::string> arguments,
                                    llvm::function_ref<void()> meanwhile) const;
  /// Returns the error for a cubin that this ptxas wrote and kopt cannot read.
  llvm::Error blameBadOutput(llvm::Error why) const;
};

/// Returns nvdisasm's listing of the cubin.
llvm::Expected<std::string> disassemble(llvm::StringRef cubin,
                                        llvm::StringRef ptxasPath,
                                        unsigned timeoutSeconds);

} // namespace kopt

#endif // KOPT_LIB_TOOLCHAIN_TOOLCHAIN_H
