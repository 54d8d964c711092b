//===- LateFile.cpp - A file whose reader can start before its writer -----===//

#include "Toolchain/LateFile.h"

#include "Support/Files.h"

#include "llvm/Support/FileSystem.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <thread>
#include <unistd.h>

using namespace kopt;
using namespace llvm;

std::unique_ptr<LateFile> LateFile::create() {
  SmallString<64> descriptors, pipe;
  if (sys::fs::real_path("/proc/self/fd", descriptors))
    return nullptr;
  sys::fs::createUniquePath("kopt-%%%%%%%%.pipe", pipe, /*MakeAbsolute=*/true);
  if (mkfifo(pipe.c_str(), S_IRUSR | S_IWUSR))
    return nullptr;
  int descriptor = open(pipe.c_str(), O_PATH | O_CLOEXEC);
  unlink(pipe.c_str());
  if (descriptor < 0)
    return nullptr;
  return std::unique_ptr<LateFile>(
      new LateFile(descriptor, (descriptors + "/" + Twine(descriptor)).str()));
}

LateFile::~LateFile() { close(descriptor); }

/// Returns -1 if no reader comes in time.
static int openOnceRead(const std::string &pipe) {
  constexpr unsigned kAttempts = 250;
  constexpr std::chrono::microseconds kPause(200);
  for (unsigned attempt = 0; attempt < kAttempts; ++attempt) {
    int writer = open(pipe.c_str(), O_WRONLY | O_NONBLOCK | O_CLOEXEC);
    if (writer >= 0 || errno != ENXIO)
      return writer;
    std::this_thread::sleep_for(kPause);
  }
  return -1;
}

bool LateFile::write(StringRef contents) const {
  std::optional<TemporaryFile> copy =
      expectedToOptional(TemporaryFile::create("ptx", contents));
  int writer = copy ? openOnceRead(name) : -1;
  if (writer < 0)
    return false;
  // With a reader of its own, this process gets no SIGPIPE if the other dies.
  int reader = open(name.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC),
      regular = open(copy->path().c_str(), O_RDONLY | O_CLOEXEC);
  // The contents must fit the pipe, so that the write does not have to wait.
  bool isWritten = reader >= 0 && dup3(regular, descriptor, O_CLOEXEC) >= 0 &&
                   fcntl(writer, F_SETPIPE_SZ, int(contents.size())) >= 0 &&
                   ::write(writer, contents.data(), contents.size()) ==
                       ssize_t(contents.size());
  for (int opened : {writer, reader, regular})
    close(opened);
  return isWritten;
}
