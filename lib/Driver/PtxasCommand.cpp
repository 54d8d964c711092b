//===- PtxasCommand.cpp - A caller's command line for ptxas ---------------===//

#include "Driver/PtxasCommand.h"

#include "Ptx/Ptx.h"
#include "Ptx/PtxasOptions.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"

using namespace kopt;
using namespace llvm;
namespace fs = llvm::sys::fs;

/// Whether the path is a pipe, a device, or a file descriptor of any kind.
static bool isStream(StringRef path) {
  return path.starts_with("/dev/std") || path.starts_with("/dev/fd/") ||
         path.starts_with("/proc/self/fd/") ||
         (fs::exists(path) && !fs::is_regular_file(path) &&
          !fs::is_directory(path));
}

/// Any argument may be an input, since only ptxas knows which of its options
/// take a value.
Error PtxasCommand::readInput(std::string &argument) {
  bool isPipe = argument == "-" || isStream(argument);
  if (!isPipe && !fs::is_regular_file(argument))
    return Error::success();
  auto file = readFile(argument);
  if (!file)
    return file.takeError();
  StringRef text = (*file)->getBuffer();
  std::string name = argument == "-" ? "<stdin>" : argument;
  if (PtxModule::looksLikePtx(text))
    inputs.push_back({name, text.str()});
  if (!isPipe)
    return Error::success();
  Expected<TemporaryFile> copy = TemporaryFile::create("ptx", text);
  if (!copy)
    return copy.takeError();
  std::string original = std::exchange(argument, copy->path());
  temporaries.emplace_back(std::move(*copy), std::move(original));
  return Error::success();
}

/// `path` must be a suffix of `argument`.
Error PtxasCommand::redirectOutput(std::string &argument, StringRef path) {
  cubinPath = path.str();
  outputDevice.clear();
  if (!isStream(path))
    return Error::success();
  Expected<TemporaryFile> file = TemporaryFile::create("cubin");
  if (!file)
    return file.takeError();
  outputDevice = std::exchange(cubinPath, file->path());
  argument.replace(argument.size() - path.size(), path.size(), cubinPath);
  temporaries.emplace_back(std::move(*file), outputDevice);
  return Error::success();
}

Expected<PtxasCommand> PtxasCommand::read(ArrayRef<std::string> given) {
  PtxasCommand command;
  command.cubinPath = "elf.o";
  std::vector<std::string> &arguments = command.arguments =
      expandOptionsFiles(given);
  for (size_t index = 0; index < arguments.size(); ++index) {
    auto [name, value] = StringRef(arguments[index]).split('=');
    bool isOutput = is_contained({"-o", "--output-file"}, name);
    bool isText = is_contained({"-ias", "--input-as-string"}, name);
    if ((isOutput || isText) && value.empty() && index + 1 < arguments.size())
      value = arguments[++index];
    if (isText)
      command.inputs.push_back({"<input-as-string>", value.str()});
    else if (Error error = isOutput
                               ? command.redirectOutput(arguments[index], value)
                               : command.readInput(arguments[index]))
      return error;
  }
  if (findPtxasOption(arguments, {"arch", "gpu-name"})
          .value_or("")
          .starts_with("compute_"))
    command.cubinPath.clear();
  return command;
}

std::string PtxasCommand::withCallerNames(std::string text) const {
  for (const auto &[file, name] : temporaries)
    text = join(split(text, file.path()), name);
  return text;
}

Error PtxasCommand::deliver(bool isAccepted) const {
  if (cubinPath.empty())
    return Error::success();
  if (!isAccepted)
    return errorCodeToError(fs::is_regular_file(cubinPath)
                                ? fs::remove(cubinPath)
                                : std::error_code());
  if (outputDevice.empty())
    return Error::success();
  std::error_code error = fs::copy_file(cubinPath, outputDevice);
  return error ? createFileError(outputDevice, error) : Error::success();
}
