//===- Folder.cpp - Which files of a folder hold device code --------------===//

#include "Build/Folder.h"

#include "Binary/Cubin.h"
#include "Binary/HostBinary.h"
#include "Ptx/Ptx.h"
#include "Report/Catalogue.h"
#include "Support/Text.h"

#include "llvm/BinaryFormat/Magic.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

#include <deque>
#include <set>

using namespace kopt;
using namespace llvm;
namespace fs = llvm::sys::fs;

Finding kopt::describeUnreadable(StringRef path, const Twine &why) {
  return makeFinding(Rule::CodeSkipped, {path.str()},
                     "this may hold device code, and was not checked: " + why);
}

static std::error_code readEntries(StringRef folder,
                                   std::set<std::string> &paths) {
  std::error_code error;
  for (fs::directory_iterator it(folder, error, /*follow_symlinks=*/false), end;
       it != end && !error; it.increment(error))
    paths.insert(it->path());
  return error;
}

Expected<FolderListing> kopt::listFolder(StringRef folder) {
  FolderListing listing;
  std::set<fs::UniqueID> seen;
  // Symbolic links are visited last, so that a file is listed under its own
  // name if possible.
  std::deque<std::string> work{folder.str()};
  while (!work.empty()) {
    std::string path = std::move(work.front());
    work.pop_front();
    fs::file_status status;
    if (fs::status(path, status) || !seen.insert(status.getUniqueID()).second)
      continue;
    if (fs::is_regular_file(status))
      listing.files.push_back(path);
    if (!fs::is_directory(status))
      continue;
    std::set<std::string> entries;
    if (std::error_code error = readEntries(path, entries)) {
      if (path == folder)
        return makeError(Rule::InvalidUsage, {},
                         "cannot read '" + folder + "': " + error.message());
      listing.findings.push_back(describeUnreadable(path, error.message()));
    }
    for (const std::string &entry : entries)
      fs::is_symlink_file(entry) ? work.push_back(entry)
                                 : work.push_front(entry);
  }
  sort(listing.files);
  return listing;
}

FileKind kopt::kindOfFile(StringRef path, StringRef bytes) {
  constexpr size_t kHeadBytes = 4096;
  StringRef extension = sys::path::extension(path);
  if (isBinaryContainer(bytes))
    return FileKind::Binary;
  // A .ptx file that cannot be decoded gets its error from the check.
  std::optional<std::string> text =
      extension == ".ptx" ? expectedToOptional(decodeText(bytes, path))
                          : bytes.take_front(kHeadBytes).str();
  if (!text || PtxModule::looksLikePtx(*text))
    return FileKind::Ptx;
  return extension == ".log" ? FileKind::Log : FileKind::Other;
}

static bool hasCompiledSibling(StringRef path) {
  StringRef stem = path.drop_back(sys::path::extension(path).size());
  return fs::exists(stem + ".cubin") || fs::exists(stem + ".ptx");
}

/// Whether a file name suggests device code. This works on a whole zip file
/// too, since it stores its members' names as plain text.
static bool namesDeviceCode(StringRef bytes) {
  return any_of(ArrayRef<StringRef>{".cubin", ".fatbin", ".ptx", ".so"},
                [&](StringRef name) { return bytes.contains(name); });
}

std::optional<Finding> kopt::describeSkipped(StringRef path, StringRef bytes) {
  StringRef extension = sys::path::extension(path);
  auto skipped = [&](const Twine &what, const Twine &fix) {
    return makeFinding(Rule::CodeSkipped, {path.str()},
                       what + ", and was not checked", fix);
  };
  if (is_contained({".cubin", ".fatbin"}, extension))
    return skipped("this is not a " + extension.drop_front() +
                       " despite its name",
                   "build or fetch it again");
  if (is_contained({".mlir", ".mlirbc"}, extension) && bytes.contains("gpu") &&
      !hasCompiledSibling(path))
    return skipped("this MLIR may hold kernels", "name it on the command line");
  bool isLlvm =
      extension == ".ll" || identify_magic(bytes) == file_magic::bitcode;
  if ((extension == ".ltoir" || (isLlvm && bytes.contains("nvptx"))) &&
      !hasCompiledSibling(path))
    return skipped("this is device code in LLVM's IR",
                   "check what is built from it");
  if ((bytes.starts_with("PK\3\4") && namesDeviceCode(bytes)) ||
      (is_contained({".gz", ".zst", ".xz", ".bz2", ".lz4"}, extension) &&
       namesDeviceCode(sys::path::extension(sys::path::stem(path)))))
    return skipped("this compressed file may hold device code", "unpack it");
  if (containsDeviceCode(bytes))
    return skipped("this holds device code in a format that kopt does not read",
                   "extract its cubins or fatbins");
  return std::nullopt;
}

std::string kopt::findPtxBeside(StringRef cubinPath) {
  if (!cubinPath.consume_back(".cubin"))
    return "";
  // `nvcc --keep` writes k.sm_90a.cubin beside k.ptx.
  for (StringRef stem : {cubinPath, cubinPath.rsplit(".sm_").first})
    if (fs::is_regular_file(stem + ".ptx"))
      return (stem + ".ptx").str();
  return "";
}
