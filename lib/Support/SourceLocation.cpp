//===- SourceLocation.cpp - A location in the user's input ----------------===//

#include "kopt/Support/SourceLocation.h"

#include "llvm/ADT/StringExtras.h"

using namespace kopt;
using namespace llvm;

std::string SourceLocation::str() const {
  std::string text = file;
  if (line)
    text += ":" + utostr(line);
  if (line && column)
    text += ":" + utostr(column);
  return text;
}

SourceLocation SourceLocation::parse(StringRef text) {
  SourceLocation location;
  for (int numbers = 0; numbers < 2; ++numbers) {
    auto [head, tail] = text.rsplit(':');
    unsigned number = 0;
    if (tail.getAsInteger(10, number))
      break;
    location.column = std::exchange(location.line, number);
    text = head;
  }
  location.file = text.str();
  return location;
}
