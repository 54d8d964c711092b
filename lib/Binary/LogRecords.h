//===- LogRecords.h - Finding ptxas's lines in pasted text ----------------===//
//
// A log that has been through a terminal, a CI page or a chat has lines that
// were wrapped, joined, cut short or given a prefix. So a record is found by
// the words that it starts with, and not by the ends of lines.
//
//===----------------------------------------------------------------------===//

#ifndef KOPT_LIB_BINARY_LOGRECORDS_H
#define KOPT_LIB_BINARY_LOGRECORDS_H

#include "llvm/ADT/StringRef.h"

#include <optional>
#include <string>
#include <vector>

namespace kopt {

/// Reads text in which white space may have been added or lost.
class LooseReader {
public:
  explicit LooseReader(llvm::StringRef text) : rest(text) {}

  /// Moves past `words` if they come next.
  bool take(llvm::StringRef words);
  /// Moves past the next `words`, wherever they are.
  bool skipPast(llvm::StringRef words);
  std::optional<uint64_t> takeNumber();
  /// Takes a number, and the `unit` that must follow it.
  std::optional<uint64_t> takeQuantity(llvm::StringRef unit);

  llvm::StringRef rest;
};

/// What was one line when ptxas printed it.
struct LogRecord {
  unsigned logLine = 0;
  /// These three come from the header `ptxas FILE, line N; LEVEL : (CODE)`, if
  /// the text has it.
  bool isError = false;
  unsigned ptxLine = 0;
  std::string code;
  /// All that comes before the next record. Only its first line is sure to be
  /// ptxas's.
  std::string text;
};

std::vector<LogRecord> findLogRecords(llvm::StringRef log);

} // namespace kopt

#endif // KOPT_LIB_BINARY_LOGRECORDS_H
