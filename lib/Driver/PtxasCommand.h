//===- PtxasCommand.h - A caller's command line for ptxas -------*- C++ -*-===//

#ifndef KOPT_LIB_DRIVER_PTXASCOMMAND_H
#define KOPT_LIB_DRIVER_PTXASCOMMAND_H

#include "Support/Files.h"

#include <vector>

namespace kopt {

/// The caller's ptxas command, with pipes and devices replaced by temporary
/// files that kopt can read too. This does not change the cubin: ptxas records
/// its options there, but not its file names.
class PtxasCommand {
public:
  static llvm::Expected<PtxasCommand>
  read(llvm::ArrayRef<std::string> arguments);

  struct Input {
    std::string name, text;
  };

  std::vector<std::string> arguments;
  std::vector<Input> inputs;
  /// Where ptxas writes the cubin. Empty if it only checks the PTX, as it does
  /// for a `compute_` target.
  std::string cubinPath;

  /// Replaces the names of temporary files in ptxas's output with the names
  /// that the caller gave.
  std::string withCallerNames(std::string text) const;
  /// Delivers an accepted cubin to the caller. A rejected one is deleted, so
  /// that a second `make` fails as well.
  llvm::Error deliver(bool isAccepted) const;

private:
  llvm::Error readInput(std::string &argument);
  llvm::Error redirectOutput(std::string &argument, llvm::StringRef path);

  /// Each temporary file, with the pipe or device that it replaces.
  std::vector<std::pair<TemporaryFile, std::string>> temporaries;
  /// The caller's output path, if it is not a regular file.
  std::string outputDevice;
};

} // namespace kopt

#endif // KOPT_LIB_DRIVER_PTXASCOMMAND_H
