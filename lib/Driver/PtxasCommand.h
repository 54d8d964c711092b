//===- PtxasCommand.h - A caller's command line for ptxas -------*- C++ -*-===//

#ifndef KOPT_LIB_DRIVER_PTXASCOMMAND_H
#define KOPT_LIB_DRIVER_PTXASCOMMAND_H

#include "Support/Files.h"

#include <vector>

namespace kopt {

/// The same job, with its input and output where kopt can read them too. ptxas
/// writes its options into the cubin, but not the names of its files.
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

  /// Puts the caller's names for pipes back into what ptxas printed.
  std::string withOwnNames(std::string text) const;
  /// Hands the cubin to the caller, or makes sure that there is none, so that a
  /// second `make` fails as well.
  llvm::Error deliver(bool isAccepted) const;

private:
  llvm::Error readInput(std::string &argument);
  llvm::Error redirectOutput(std::string &argument, llvm::StringRef path);

  /// Each with the pipe or device that it stands for.
  std::vector<std::pair<TemporaryFile, std::string>> standIns;
  /// The caller's output, if that is no regular file.
  std::string outputDevice;
};

} // namespace kopt

#endif // KOPT_LIB_DRIVER_PTXASCOMMAND_H
