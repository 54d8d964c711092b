//===- Lexer.cpp - The tokens of PTX --------------------------------------===//

#include "Ptx/Lexer.h"

#include "llvm/ADT/StringExtras.h"

using namespace kopt;
using namespace llvm;

static bool continuesName(char c) { return isAlnum(c) || c == '_' || c == '$'; }

void PtxLexer::skipBlanks() {
  while (position < text.size()) {
    StringRef rest = text.substr(position);
    size_t length = 1;
    if (rest.front() == '#' || rest.starts_with("//"))
      length = std::min(rest.find('\n'), rest.size());
    else if (rest.starts_with("/*"))
      length = std::min(rest.find("*/", 2), rest.size() - 2) + 2;
    else if (!isSpace(rest.front()) && rest.front())
      return;
    for (size_t end = position + length; position < end; ++position) {
      if (text[position] == '\n') {
        ++line;
        lineStart = position + 1;
      }
    }
  }
}

PtxToken::Kind PtxLexer::scan() {
  auto peek = [&](size_t ahead = 0) {
    return position + ahead < text.size() ? text[position + ahead] : '\0';
  };
  auto skipName = [&] {
    while (continuesName(peek()))
      ++position;
  };
  char first = text[position++];
  if (first == '"') {
    while (position < text.size() && peek() != '"' && peek() != '\n')
      position += peek() == '\\' && peek(1) && peek(1) != '\n' ? 2 : 1;
    position += peek() == '"';
    return PtxToken::String;
  }
  if (isDigit(first)) {
    while (continuesName(peek()) || peek() == '.')
      ++position;
    return PtxToken::Number;
  }
  if (first == '.' && continuesName(peek())) {
    for (skipName(); peek() == ':' && peek(1) == ':'; skipName())
      position += 2;
    return PtxToken::Directive;
  }
  if (continuesName(first) || (first == '%' && continuesName(peek()))) {
    skipName();
    return PtxToken::Name;
  }
  static constexpr StringLiteral kPairs[] = {
      "<<", ">>", "<=", ">=", "==", "!=", "&&", "||"};
  position += is_contained(kPairs, text.substr(position - 1, 2));
  return PtxToken::Punctuation;
}

StringRef PtxLexer::advance() {
  endOfPrevious = position;
  skipBlanks();
  size_t begin = position;
  PtxToken::Kind kind = position < text.size() ? scan() : PtxToken::End;
  return std::exchange(current, {kind, text.slice(begin, position), line,
                                 unsigned(begin - lineStart + 1)})
      .text;
}

std::string kopt::unquotePtxString(StringRef literal) {
  std::string text;
  StringRef rest = literal.drop_front();
  rest.consume_back("\"");
  while (!rest.empty()) {
    unsigned code = 0;
    if (rest.consume_front("\\") && rest.size() >= 3 &&
        !rest.take_front(3).getAsInteger(8, code)) {
      text += char(code);
      rest = rest.drop_front(3);
    } else {
      text += rest.take_front();
      rest = rest.substr(1);
    }
  }
  return text;
}
