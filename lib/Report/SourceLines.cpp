//===- SourceLines.cpp - The lines that findings quote --------------------===//

#include "Report/SourceLines.h"
#include "Support/Files.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"

using namespace kopt;
using namespace llvm;

std::optional<StringRef> SourceLines::at(const SourceLocation &location) {
  constexpr size_t kLongestQuoted = 240;
  if (!location.line || !location.column)
    return std::nullopt;
  auto [entry, isNew] = files.try_emplace(location.file);
  std::vector<std::string> &lines = entry->second;
  if (isNew && sys::fs::is_regular_file(location.file))
    if (std::optional<std::string> text =
            expectedToOptional(readTextFile(location.file)))
      for (StringRef line : split(*text, '\n'))
        lines.push_back(line.str());
  if (location.line > lines.size())
    return std::nullopt;
  StringRef line = lines[location.line - 1];
  if (line.size() > kLongestQuoted || location.column > line.size() + 1)
    return std::nullopt;
  return line;
}
