//===- LateFile.h - A file whose reader can start before its writer -------===//
//
// ptxas sets itself up for about 15 ms before it opens its input, so it can
// start while LLVM is still at work. It opens the input again at its end, to
// copy the text into the line table.
//
// So the path names a descriptor of this process, which is first a pipe and
// then a regular file. Neither has a name of its own, so a signal leaves no
// file behind.
//
//===----------------------------------------------------------------------===//

#ifndef KOPT_LIB_TOOLCHAIN_LATEFILE_H
#define KOPT_LIB_TOOLCHAIN_LATEFILE_H

#include "llvm/ADT/StringRef.h"

#include <memory>

namespace kopt {

class LateFile {
public:
  /// Null if the system has no means for it.
  static std::unique_ptr<LateFile> create();
  LateFile(const LateFile &) = delete;
  ~LateFile();

  /// For a child process. Opening it blocks until `write`.
  const std::string &path() const { return name; }
  /// Returns false if no reader has come, or if the contents are too large.
  bool write(llvm::StringRef contents) const;

private:
  LateFile(int descriptor, std::string name)
      : descriptor(descriptor), name(std::move(name)) {}

  int descriptor;
  std::string name;
};

} // namespace kopt

#endif // KOPT_LIB_TOOLCHAIN_LATEFILE_H
