//===- Folder.h - Which files of a folder hold device code ----------------===//

#ifndef KOPT_LIB_BUILD_FOLDER_H
#define KOPT_LIB_BUILD_FOLDER_H

#include "kopt/Report/Report.h"

namespace kopt {

struct FolderListing {
  /// Sorted. Each file is listed once, however many links lead to it.
  std::vector<std::string> files;
  /// One for each subfolder that cannot be read.
  std::vector<Finding> findings;
};
llvm::Expected<FolderListing> listFolder(llvm::StringRef folder);

enum class FileKind { Binary, Ptx, Log, Other };
FileKind kindOfFile(llvm::StringRef path, llvm::StringRef bytes);

/// Returns a warning if a file that the scan skips shows signs of device code.
std::optional<Finding> describeSkipped(llvm::StringRef path,
                                       llvm::StringRef bytes);
Finding describeUnreadable(llvm::StringRef path, const llvm::Twine &why);

/// The PTX file with the same name as the cubin, or "" if there is none.
std::string findPtxBeside(llvm::StringRef cubinPath);

} // namespace kopt

#endif // KOPT_LIB_BUILD_FOLDER_H
