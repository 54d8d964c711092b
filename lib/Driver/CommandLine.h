//===- CommandLine.h - The arguments of compile, check and run ------------===//

#ifndef KOPT_LIB_DRIVER_COMMANDLINE_H
#define KOPT_LIB_DRIVER_COMMANDLINE_H

#include "kopt/Pipeline/Options.h"

#include "llvm/ADT/ArrayRef.h"

namespace kopt {

enum class Command { Compile, Check, Run };
inline constexpr llvm::StringRef kCommandNames[] = {"compile", "check", "run"};

struct CommandLine {
  Command command = Command::Compile;
  Options options = {};
  std::vector<std::string> inputs = {};
  std::string output = {}, html = {}, sarif = {};
  /// The flags that start with `--mlir-`.
  std::vector<std::string> mlirFlags = {};
  bool json = false, timing = false, quiet = false, all = false;

  bool listsAll() const { return all || !options.kernels.empty(); }
};

/// An option of the command that controls where results go. The options in
/// OptionTable.h control what the results are.
struct OutputOption {
  llvm::StringLiteral name, valueName, help;
  std::string CommandLine::*text;
  bool CommandLine::*flag;
  bool isOnlyForCompile = false;
};

llvm::ArrayRef<OutputOption> allOutputOptions();

/// `arguments` are those after the command's name.
llvm::Error parseCommandLine(llvm::ArrayRef<llvm::StringRef> arguments,
                             CommandLine &line);

/// An error that points to the command's help.
llvm::Error wrongUsage(std::optional<Command> command,
                       const llvm::Twine &message);

/// Prints the error as a finding, located at `file` if it has no location of
/// its own. Returns the exit status.
int printError(llvm::Error error, llvm::StringRef file = "");

} // namespace kopt

#endif // KOPT_LIB_DRIVER_COMMANDLINE_H
