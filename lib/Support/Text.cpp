//===- Text.cpp - Decoding text files, and limiting their nesting ---------===//

#include "Support/Text.h"

#include "Support/InputLimits.h"
#include "Support/IoError.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/ConvertUTF.h"

using namespace kopt;
using namespace llvm;

static constexpr StringLiteral kUtf8Mark = "\xEF\xBB\xBF";

static constexpr StringLiteral kSaveAsUtf8 = "save the whole file as UTF-8";

static Error refuse(StringRef file, StringRef before, const Twine &message,
                    const Twine &fix) {
  return ioError(IoError::Malformed,
                 {file.str(), unsigned(before.count('\n') + 1),
                  unsigned(before.size() - before.rfind('\n'))},
                 message, fix);
}

/// 8-bit text that follows UTF-16 would convert without an error, to Chinese
/// letters. No real UTF-16 has so many ASCII bytes in a row with two spaces.
static size_t findNarrowText(StringRef bytes) {
  constexpr size_t kLeastBytes = 32, kLeastSpaces = 2;
  for (size_t at = 0; at < bytes.size();) {
    StringRef run = bytes.substr(at).take_while(
        [](char c) { return isPrint(c) || isSpace(c); });
    if (run.size() >= kLeastBytes && run.count(' ') >= kLeastSpaces)
      return at;
    at += run.size() + 1;
  }
  return StringRef::npos;
}

/// Only a byte-order mark makes a file anything but UTF-8.
static Expected<std::string> toUtf8(StringRef bytes, StringRef file) {
  ArrayRef<char> units(bytes.data(), bytes.size());
  bool isUtf32 = bytes.starts_with(StringRef("\xFF\xFE\0\0", 4)) ||
                 bytes.starts_with(StringRef("\0\0\xFE\xFF", 4));
  if (!isUtf32 && !hasUTF16ByteOrderMark(units))
    return bytes.str();
  std::string text, encoding = isUtf32 ? "UTF-32" : "UTF-16";
  if (size_t at = findNarrowText(bytes); at != StringRef::npos)
    return ioError(IoError::Malformed, {file.str()},
                   "the file mixes encodings: it starts as " + encoding +
                       ", and has 8-bit text from byte " + Twine(at),
                   kSaveAsUtf8);
  // The copy is aligned, as the conversion requires.
  std::vector<char> aligned = units.vec();
  if (!(isUtf32 ? convertUTF32ToUTF8String(aligned, text)
                : convertUTF16ToUTF8String(aligned, text)))
    return ioError(IoError::Malformed, {file.str()},
                   "the file starts as " + encoding +
                       ", but is cut short or damaged",
                   kSaveAsUtf8);
  return text;
}

static bool consumeColourCode(StringRef &text) {
  StringRef rest = text;
  if (!rest.consume_front("\x1b["))
    return false;
  rest = rest.ltrim("0123456789;");
  // grep and GCC follow each colour with K, which clears the rest of the line.
  if (!rest.consume_front("m") && !rest.consume_front("K"))
    return false;
  text = rest;
  return true;
}

/// Text that is copied from a web page has no-break spaces, and text from a
/// terminal has colour codes. A string literal keeps both, unless the code
/// before it was coloured too.
static std::string undoPasting(StringRef text) {
  std::string plain;
  bool inString = false, isColoured = false;
  while (!text.empty()) {
    if ((!inString || isColoured) && consumeColourCode(text)) {
      isColoured = true;
    } else if (!inString && text.consume_front("\u00a0")) {
      plain += ' ';
    } else {
      char next = text.front();
      inString = next != '\n' && inString != (next == '"');
      size_t size =
          text.starts_with("\\\"") || text.starts_with("\\\\") ? 2 : 1;
      plain += text.take_front(size);
      text = text.drop_front(size);
    }
  }
  return plain;
}

Expected<std::string> kopt::decodeText(StringRef bytes, StringRef file) {
  if (bytes.size() > kMaxTextBytes)
    return ioError(IoError::Malformed, {file.str()},
                   "the file is over the limit of " +
                       Twine(kMaxTextBytes / kMiB) + " MiB for text");
  Expected<std::string> text = toUtf8(bytes, file);
  if (!text)
    return text;

  // Ctrl-Z ends a DOS file, and NUL ends PTX that a program dumped.
  StringRef rest = StringRef(*text).rtrim(StringRef("\x1A\0", 2));
  size_t size = 0;
  while (!rest.empty()) {
    // Files joined by `cat` have a byte-order mark at the start of each part.
    if ((size == 0 || (*text)[size - 1] == '\n') &&
        rest.consume_front(kUtf8Mark))
      continue;
    char next = rest.front();
    if (next == '\0')
      return refuse(
          file, StringRef(*text).take_front(size),
          "this is not UTF-8 text: it has a NUL byte, so it is binary, "
          "compressed, or at least partly UTF-16 or UTF-32 with no byte-order "
          "mark in front",
          kSaveAsUtf8);
    if (next != '\r')
      rest = rest.drop_front();
    else if (rest.consume_front("\r\r\n") || rest.consume_front("\r\n") ||
             rest.consume_front("\r"))
      next = '\n';
    (*text)[size++] = next;
  }
  text->resize(size);
  if (text->find('\x1b') != std::string::npos ||
      text->find("\u00a0") != std::string::npos)
    return undoPasting(*text);
  return text;
}

Error kopt::checkNesting(StringRef text, StringRef file) {
  // Comparisons such as `>=` and arrows close no bracket.
  unsigned depth = 0, angles = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    char c = text[at];
    if (c == '"') {
      for (++at; at < text.size() && text[at] != '"' && text[at] != '\n'; ++at)
        at += text[at] == '\\';
    } else if (c == '/' && text.substr(at).starts_with("//")) {
      at = std::min(text.find('\n', at), text.size());
    } else if (c == '(' || c == '[' || c == '{') {
      ++depth;
    } else if (c == ')' || c == ']' || c == '}') {
      depth -= depth > 0;
    } else if (c == '<' && !text.substr(at).starts_with("<=")) {
      ++angles;
    } else if (c == '>' && angles > 0 && text[at - 1] != '-') {
      --angles;
    }
    if (depth + angles <= kMaxNestingDepth)
      continue;
    return refuse(
        file, text.take_front(at),
        "nesting is deeper than the limit of " + Twine(kMaxNestingDepth), "");
  }
  return Error::success();
}
