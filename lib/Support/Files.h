//===- Files.h - Reading input, and writing output whole or not at all ----===//

#ifndef KOPT_LIB_SUPPORT_FILES_H
#define KOPT_LIB_SUPPORT_FILES_H

#include "llvm/Support/Error.h"
#include "llvm/Support/MemoryBuffer.h"

namespace kopt {

/// Maps a file, or reads a pipe. `-` is standard input.
llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>>
readFile(llvm::StringRef path);
llvm::Expected<std::string> readTextFile(llvm::StringRef path);

/// Replaces `path` atomically. `-` is standard output.
llvm::Error writeFile(llvm::StringRef path, llvm::StringRef contents);

/// Checks whether `writeFile` is likely to succeed. Call it before long work.
llvm::Error checkWritable(llvm::StringRef path);

/// Replaces several files together: none changes until all have been written.
class PendingFiles {
public:
  PendingFiles() = default;
  PendingFiles(const PendingFiles &) = delete;
  ~PendingFiles();

  /// Standard output, a device or a pipe cannot be replaced later, so it is
  /// written at once.
  llvm::Error add(llvm::StringRef path, llvm::StringRef contents);
  llvm::Error commit();

private:
  std::error_code write(llvm::StringRef path, llvm::StringRef contents);

  struct File {
    std::string path, target, temporary;
  };
  std::vector<File> files;
};

/// A file in the temporary folder that lasts as long as this object.
class TemporaryFile {
public:
  static llvm::Expected<TemporaryFile> create(llvm::StringRef extension,
                                              llvm::StringRef contents = "");
  TemporaryFile(TemporaryFile &&other) noexcept
      : filePath(std::exchange(other.filePath, "")) {}
  ~TemporaryFile();

  const std::string &path() const { return filePath; }

private:
  explicit TemporaryFile(std::string path);
  std::string filePath;
};

/// Makes a fatal signal remove temporary files too. This installs signal
/// handlers, which is a decision for a program and not for a library.
void removeTemporaryFilesOnSignal();

} // namespace kopt

#endif // KOPT_LIB_SUPPORT_FILES_H
