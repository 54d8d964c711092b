//===- PtxasOptions.cpp - What ptxas's arguments add to the PTX -----------===//

#include "Ptx/PtxasOptions.h"

#include "llvm/ADT/StringExtras.h"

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
  if (!bounds.fixEntryCount())
    bounds.maxRegisters = number("maxrregcount");
}
