//===- PtxasOptions.cpp - What ptxas's arguments add to the PTX -----------===//

#include "Ptx/PtxasOptions.h"

#include "Support/Dependencies.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/StringSaver.h"

using namespace kopt;
using namespace llvm;

std::optional<StringRef> kopt::findPtxasOption(ArrayRef<std::string> arguments,
                                               ArrayRef<StringRef> names) {
  std::optional<StringRef> found;
  for (auto [index, argument] : enumerate(arguments)) {
    auto [name, value] = StringRef(argument).split('=');
    if (name.starts_with("-") && is_contained(names, name.ltrim('-')))
      found = value.empty() && index + 1 < arguments.size()
                  ? StringRef(arguments[index + 1])
                  : value;
  }
  return found;
}

static void expandInto(std::vector<std::string> &expanded,
                       ArrayRef<std::string> arguments, unsigned depth) {
  constexpr unsigned kDeepest = 16;
  for (size_t index = 0; index < arguments.size(); ++index) {
    auto [name, paths] = StringRef(arguments[index]).split('=');
    if (!is_contained({"-optf", "--options-file"}, name) || depth == kDeepest ||
        (paths.empty() && index + 1 == arguments.size())) {
      expanded.push_back(arguments[index]);
      continue;
    }
    for (StringRef path :
         split(paths.empty() ? StringRef(arguments[++index]) : paths, ',')) {
      auto file = expectedToOptional(readDependency(path));
      if (!file) {
        append_values(expanded, name.str(), path.str());
        continue;
      }
      BumpPtrAllocator memory;
      StringSaver saver(memory);
      SmallVector<const char *> words;
      cl::TokenizeGNUCommandLine((*file)->getBuffer(), saver, words);
      expandInto(expanded, to_vector_of<std::string>(words), depth + 1);
    }
  }
}

std::vector<std::string>
kopt::expandOptionsFiles(ArrayRef<std::string> arguments) {
  std::vector<std::string> expanded;
  expandInto(expanded, arguments, 0);
  return expanded;
}

void kopt::addBoundsFromArguments(LaunchBounds &bounds,
                                  ArrayRef<std::string> ptxasArguments) {
  auto number = [&](StringRef name) -> std::optional<unsigned> {
    unsigned value = 0;
    bool valid =
        to_integer(findPtxasOption(ptxasArguments, name).value_or(""), value) &&
        value;
    return valid ? std::optional(value) : std::nullopt;
  };
  if (!bounds.minBlocks)
    bounds.minBlocks = number("minnctapersm");
  // The kernel's own directives overrule this flag.
  if (!bounds.determineEntryCount())
    bounds.maxRegisters = number("maxrregcount");
}
