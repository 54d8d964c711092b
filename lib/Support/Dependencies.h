//===- Dependencies.h - The files that a result was made from ---*- C++ -*-===//

#ifndef KOPT_LIB_SUPPORT_DEPENDENCIES_H
#define KOPT_LIB_SUPPORT_DEPENDENCIES_H

#include "llvm/Support/Error.h"
#include "llvm/Support/MemoryBuffer.h"

#include <vector>

namespace kopt {

/// Records the files that this thread reads with `readDependency` during the
/// object's lifetime.
class Dependencies {
public:
  Dependencies();
  Dependencies(const Dependencies &) = delete;
  ~Dependencies();

  /// Alternating entries: a path, and then the digest of the bytes read from
  /// it.
  std::vector<std::string> pathsAndDigests;
  /// False after a read that cannot be repeated, such as one from a pipe.
  bool isRepeatable = true;

  /// Whether each file still holds the bytes that were read.
  static bool areUnchanged(llvm::ArrayRef<std::string> pathsAndDigests);

  /// The list that this thread adds to. The thread of `runGuarded` inherits its
  /// caller's list.
  static thread_local Dependencies *current;

private:
  Dependencies *outer;
};

/// Reads a file other than the input, and records that the result depends on
/// it.
llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>>
readDependency(llvm::StringRef path);

/// Records a dependency on a name that a tool may or may not read as a file.
/// Returns the file's digest, "" if there is no such file, or null if the file
/// cannot be read twice.
std::optional<std::string> dependOnPossibleFile(llvm::StringRef path);

} // namespace kopt

#endif // KOPT_LIB_SUPPORT_DEPENDENCIES_H
