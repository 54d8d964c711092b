//===- Text.cpp - Decoding text files, and limiting their nesting ---------===//

#include "Support/Text.h"

#include "Support/InputLimits.h"
#include "Support/IoError.h"

#include "llvm/Support/ConvertUTF.h"

using namespace kopt;
using namespace llvm;

static constexpr StringLiteral kUtf8Mark = "\xEF\xBB\xBF";

static Expected<std::string> toUtf8(StringRef bytes) {
  bool utf32 = bytes.starts_with(StringRef("\xFF\xFE\0\0", 4)) ||
               bytes.starts_with(StringRef("\0\0\xFE\xFF", 4));
  std::string wide;
  if (utf32 || bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF"))
    wide = bytes.str();
  // Without a byte-order mark, UTF-16 is recognised by ASCII letters that
  // alternate with zeros.
  else if (bytes.size() >= 4 && bytes[0] && !bytes[1] && bytes[2] && !bytes[3])
    wide = "\xFF\xFE" + bytes.str();
  else if (bytes.size() >= 4 && !bytes[0] && bytes[1] && !bytes[2] && bytes[3])
    wide = "\xFE\xFF" + bytes.str();
  else
    return bytes.str();

  std::string text;
  ArrayRef<char> units(wide.data(), wide.size());
  if (utf32 ? convertUTF32ToUTF8String(units, text)
            : convertUTF16ToUTF8String(units, text))
    return text;
  return createStringError(Twine("the file starts as ") +
                           (utf32 ? "UTF-32" : "UTF-16") +
                           " but is cut short or damaged; save it as UTF-8");
}

Expected<std::string> kopt::decodeText(StringRef bytes) {
  if (bytes.size() > kMaxTextBytes)
    return createStringError("the file is over the limit of " +
                             Twine(kMaxTextBytes / kMiB) + " MiB for text");
  Expected<std::string> text = toUtf8(bytes);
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
    if (next != '\r')
      rest = rest.drop_front();
    else if (rest.consume_front("\r\r\n") || rest.consume_front("\r\n") ||
             rest.consume_front("\r"))
      next = '\n';
    (*text)[size++] = next;
  }
  text->resize(size);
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
    StringRef before = text.take_front(at);
    return ioError(IoError::Malformed,
                   {file.str(), unsigned(before.count('\n') + 1),
                    unsigned(at - before.rfind('\n'))},
                   "nesting is deeper than the limit of " +
                       Twine(kMaxNestingDepth));
  }
  return Error::success();
}
