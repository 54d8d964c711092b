//===- Dependencies.h - The files that a result was made from ---*- C++ -*-===//

#ifndef KOPT_LIB_SUPPORT_DEPENDENCIES_H
#define KOPT_LIB_SUPPORT_DEPENDENCIES_H

#include "llvm/Support/Error.h"
#include "llvm/Support/MemoryBuffer.h"

#include <vector>

namespace kopt {

/// While it lives, it lists what this thread reads with `readDependency`.
class Dependencies {
public:
  Dependencies();
  Dependencies(const Dependencies &) = delete;
  ~Dependencies();

  /// Each path, and then the digest of the bytes that were read there.
  std::vector<std::string> pathsAndDigests;
  /// False after a read that cannot be repeated, such as one from a pipe.
  bool isRepeatable = true;

  /// Whether each file still holds the bytes that were read.
  static bool areUnchanged(llvm::ArrayRef<std::string> pathsAndDigests);

  /// The list that this thread adds to. A guarded thread takes its caller's.
  static thread_local Dependencies *current;

private:
  Dependencies *outer;
};

/// Reads a file that the result depends on, beside the input itself.
llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>>
readDependency(llvm::StringRef path);

/// For a name that a tool may or may not read as a file: the digest of that
/// file, or "" if there is none. Null if it cannot be read a second time.
std::optional<std::string> dependOnPossibleFile(llvm::StringRef path);

} // namespace kopt

#endif // KOPT_LIB_SUPPORT_DEPENDENCIES_H
