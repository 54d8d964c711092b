//===- Files.cpp - Reading input, and writing output whole or not at all --===//

#include "Support/Files.h"

#include "Support/InputLimits.h"
#include "Support/IoError.h"
#include "Support/Text.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Signals.h"
#include "llvm/Support/SmallVectorMemoryBuffer.h"

#include <atomic>
#include <unistd.h>

using namespace kopt;
using namespace llvm;
namespace fs = llvm::sys::fs;

static std::atomic<bool> handlesSignals;

void kopt::removeTemporaryFilesOnSignal() {
  handlesSignals = true;
  // This makes LLVM install its signal handlers now. If it installed them
  // later, on top of those of `runGuarded`, they would remove the files after a
  // crash that kopt survives.
  sys::SetInterruptFunction(nullptr);
}

static void track(StringRef path) {
  if (handlesSignals)
    sys::RemoveFileOnSignal(path);
}

static void removeTracked(StringRef path) {
  std::ignore = fs::remove(path);
  if (handlesSignals)
    sys::DontRemoveFileOnSignal(path);
}

static Error cannotRead(StringRef path, const Twine &why) {
  return ioError(IoError::Unreadable, {}, "cannot read '" + path + "': " + why);
}

static Error tooLarge(StringRef path, uint64_t limitBytes) {
  return ioError(IoError::Malformed, {path.str()},
                 "the input is over the size limit of " +
                     Twine(limitBytes / kMiB) + " MiB");
}

static Expected<std::unique_ptr<MemoryBuffer>> readStream(fs::file_t file,
                                                          StringRef name) {
  constexpr size_t kChunkBytes = 65536;
  SmallVector<char, 0> bytes;
  while (bytes.size() <= kMaxTextBytes) {
    size_t size = bytes.size();
    bytes.resize_for_overwrite(size + kChunkBytes);
    Expected<size_t> count =
        fs::readNativeFile(file, {bytes.data() + size, kChunkBytes});
    if (!count)
      return cannotRead(name, toString(count.takeError()));
    bytes.truncate(size + *count);
    if (*count == 0)
      return std::make_unique<SmallVectorMemoryBuffer>(std::move(bytes), name);
  }
  return tooLarge(name, kMaxTextBytes);
}

Expected<std::unique_ptr<MemoryBuffer>> kopt::readFile(StringRef path) {
  if (path == "-")
    return readStream(fs::getStdinHandle(), "<stdin>");
  Expected<fs::file_t> file = fs::openNativeFileForRead(path);
  if (!file)
    return cannotRead(path, toString(file.takeError()));
  scope_exit close([&] { std::ignore = fs::closeFile(*file); });

  fs::file_status status;
  if (fs::status(*file, status) || !fs::is_regular_file(status))
    return readStream(*file, path);
  if (status.getSize() > kMaxBinaryBytes)
    return tooLarge(path, kMaxBinaryBytes);
  auto buffer = MemoryBuffer::getOpenFile(*file, path, status.getSize(),
                                          /*RequiresNullTerminator=*/false);
  if (!buffer)
    return cannotRead(path, buffer.getError().message());
  return std::move(*buffer);
}

Expected<std::string> kopt::readTextFile(StringRef path) {
  auto buffer = readFile(path);
  if (!buffer)
    return buffer.takeError();
  return decodeText((*buffer)->getBuffer(), path);
}

static std::error_code writeAll(int descriptor, StringRef contents,
                                bool close = true) {
  raw_fd_ostream os(descriptor, close);
  os << contents;
  close ? os.close() : os.flush();
  std::error_code error = os.error();
  os.clear_error();
  return error;
}

static Error cannotWrite(StringRef path, std::error_code error) {
  return ioError(IoError::Unwritable, {},
                 "cannot write '" + path + "': " + error.message());
}

Error kopt::checkWritable(StringRef path) {
  StringRef folder =
      sys::path::has_parent_path(path) ? sys::path::parent_path(path) : ".";
  if (path == "-" || (!fs::is_directory(path) && fs::is_directory(folder) &&
                      fs::can_write(fs::exists(path) ? path : folder)))
    return Error::success();
  return ioError(IoError::Unwritable, {}, "cannot write '" + path + "'",
                 "name a file in a folder that exists and can be written");
}

PendingFiles::~PendingFiles() {
  for (const File &file : files)
    removeTracked(file.temporary);
}

std::error_code PendingFiles::write(StringRef path, StringRef contents) {
  if (path == "-")
    return writeAll(STDOUT_FILENO, contents, /*close=*/false);
  int descriptor = -1;
  // A device or a pipe cannot be replaced.
  if (fs::exists(path) && !fs::is_regular_file(path)) {
    std::error_code error =
        fs::openFileForWrite(path, descriptor, fs::CD_OpenExisting);
    return error ? error : writeAll(descriptor, contents);
  }

  SmallString<256> target, temporary;
  if (std::error_code error = fs::real_path(path, target)) {
    // A name that is too long, say, would otherwise fail only at the rename.
    if (error != std::errc::no_such_file_or_directory)
      return error;
    target = path;
  }
  // Not createUniqueFile, which would also fill in a '%' in the user's path.
  fs::createUniquePath(".kopt-%%%%%%%%%%%%", temporary, /*MakeAbsolute=*/false);
  // The temporary name starts with the destination's name, so that pruning the
  // cache finds a file that a killed process left behind.
  size_t excess = sys::path::filename(target).substr(128).size();
  temporary = (target.str().drop_back(excess) + temporary).str();
  track(temporary);
  files.push_back({path.str(), target.str().str(), temporary.str().str()});
  if (std::error_code error =
          fs::openFileForWrite(temporary, descriptor, fs::CD_CreateNew))
    return error;
  return writeAll(descriptor, contents);
}

Error PendingFiles::add(StringRef path, StringRef contents) {
  std::error_code error = write(path, contents);
  return error ? cannotWrite(path, error) : Error::success();
}

Error PendingFiles::commit() {
  for (const File &file : files)
    if (std::error_code error = fs::rename(file.temporary, file.target))
      return cannotWrite(file.path, error);
  return Error::success();
}

Error kopt::writeFile(StringRef path, StringRef contents) {
  PendingFiles file;
  if (Error error = file.add(path, contents))
    return error;
  return file.commit();
}

TemporaryFile::TemporaryFile(std::string path) : filePath(std::move(path)) {
  track(filePath);
}

TemporaryFile::~TemporaryFile() {
  if (!filePath.empty())
    removeTracked(filePath);
}

Expected<TemporaryFile> TemporaryFile::create(StringRef extension,
                                              StringRef contents) {
  int descriptor = -1;
  SmallString<256> path;
  std::error_code error =
      fs::createTemporaryFile("kopt", extension, descriptor, path);
  if (!error) {
    TemporaryFile file(path.str().str());
    error = writeAll(descriptor, contents);
    if (!error)
      return file;
  }
  sys::path::system_temp_directory(/*erasedOnReboot=*/true, path);
  return ioError(IoError::Unwritable, {},
                 "cannot write to the temporary folder '" + path +
                     "': " + error.message(),
                 "set TMPDIR to a writable folder with free space");
}
