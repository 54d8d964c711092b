//===- Text.h - Decoding text files, and limiting their nesting -----------===//

#ifndef KOPT_LIB_SUPPORT_TEXT_H
#define KOPT_LIB_SUPPORT_TEXT_H

#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Error.h"

namespace kopt {

/// `bytes` as UTF-8 with `\n` line ends, and with no byte-order mark, colour
/// codes or no-break spaces. UTF-16 and UTF-32 need their mark. Lines keep
/// their numbers. An error is located in `file`.
llvm::Expected<std::string> decodeText(llvm::StringRef bytes,
                                       llvm::StringRef file);

/// Refuses brackets nested so deeply that a recursive parser would overflow
/// its stack. Skips strings and `//` comments.
llvm::Error checkNesting(llvm::StringRef text, llvm::StringRef file);

} // namespace kopt

#endif // KOPT_LIB_SUPPORT_TEXT_H
