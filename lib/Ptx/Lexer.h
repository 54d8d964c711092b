//===- Lexer.h - The tokens of PTX ----------------------------------------===//

#ifndef KOPT_LIB_PTX_LEXER_H
#define KOPT_LIB_PTX_LEXER_H

#include "llvm/ADT/StringRef.h"

namespace kopt {

struct PtxToken {
  enum Kind {
    End,
    Name,
    /// A dot and a word, such as `.entry`, `.u32` or `.shared::cta`.
    Directive,
    Number,
    String,
    Punctuation,
  };
  Kind kind = End;
  llvm::StringRef text;
  unsigned line = 1, column = 1;
};

/// Skips comments and preprocessor lines.
class PtxLexer {
public:
  explicit PtxLexer(llvm::StringRef text) : text(text) { advance(); }

  const PtxToken &token() const { return current; }
  bool atEnd() const { return current.kind == PtxToken::End; }
  bool at(llvm::StringRef expected) const { return current.text == expected; }
  bool at(PtxToken::Kind kind) const { return current.kind == kind; }
  /// Where the current token starts, and where the one before it ends.
  size_t offset() const { return current.text.data() - text.data(); }
  size_t previousEnd() const { return endOfPrevious; }

  /// Moves to the next token, and returns the text of the previous one.
  llvm::StringRef advance();
  bool accept(llvm::StringRef expected) {
    return at(expected) && !advance().empty();
  }
  void skipToEnd() {
    position = text.size();
    advance();
  }

private:
  void skipBlanks();
  PtxToken::Kind scan();

  llvm::StringRef text;
  PtxToken current;
  size_t position = 0, lineStart = 0, endOfPrevious = 0;
  unsigned line = 1;
};

/// The bytes that a string token represents.
std::string unquotePtxString(llvm::StringRef literal);

} // namespace kopt

#endif // KOPT_LIB_PTX_LEXER_H
