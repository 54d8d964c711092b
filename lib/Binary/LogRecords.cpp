//===- LogRecords.cpp - Finding ptxas's lines in pasted text --------------===//

#include "Binary/LogRecords.h"

#include "llvm/ADT/StringExtras.h"

using namespace kopt;
using namespace llvm;

bool LooseReader::take(StringRef words) {
  StringRef ahead = rest;
  for (char letter : words) {
    if (letter == ' ')
      continue;
    ahead = ahead.ltrim(" \n");
    if (!ahead.consume_front(StringRef(&letter, 1)))
      return false;
  }
  rest = ahead;
  return true;
}

bool LooseReader::skipPast(StringRef words) {
  for (size_t at = rest.find(words.front()); at != StringRef::npos;
       at = rest.find(words.front(), at + 1)) {
    if (LooseReader ahead(rest.drop_front(at)); ahead.take(words)) {
      *this = ahead;
      return true;
    }
  }
  return false;
}

std::optional<uint64_t> LooseReader::takeNumber() {
  constexpr size_t kLongestNumber = 20;
  StringRef ahead = rest.ltrim(" \n");
  // A terminal wraps in the middle of a number too.
  StringRef run = ahead.take_front(kLongestNumber)
                      .take_while([](char letter) {
                        return isDigit(letter) || letter == '\n';
                      })
                      .rtrim();
  uint64_t number = 0;
  if (!to_integer(join(split(run, '\n'), ""), number, 10))
    return std::nullopt;
  rest = ahead.drop_front(run.size());
  return number;
}

std::optional<uint64_t> LooseReader::takeQuantity(StringRef unit) {
  LooseReader ahead = *this;
  std::optional<uint64_t> number = ahead.takeNumber();
  if (!number || !ahead.take(unit))
    return std::nullopt;
  *this = ahead;
  return number;
}

/// Undoes what terminals, web pages and quoting do to a line.
static std::string asPrinted(StringRef line) {
  static constexpr std::pair<StringRef, char> kStandIns[] = {
      {"\t", ' '},     {"\u00a0", ' '},  {"\u2002", ' '},  {"\u2003", ' '},
      {"\u2007", ' '}, {"\u2009", ' '},  {"\u202f", ' '},  {"\u3000", ' '},
      {"&nbsp;", ' '}, {"\\n", ' '},     {"\\r", ' '},     {"\u200b", 0},
      {"\\'", '\''},   {"\u2018", '\''}, {"\u2019", '\''}, {"&#39;", '\''}};
  std::string plain;
  while (!line.empty()) {
    if (line.consume_front("\x1b[")) {
      line = line.drop_until(isAlpha).substr(1);
      continue;
    }
    char letter = line.front();
    const auto *standIn = isAlnum(letter) || letter == ' '
                              ? std::end(kStandIns)
                              : find_if(kStandIns, [&](auto &pair) {
                                  return line.consume_front(pair.first);
                                });
    if (standIn == std::end(kStandIns))
      line = line.drop_front();
    else
      letter = standIn->second;
    if (letter && (letter != ' ' || !StringRef(plain).ends_with(" ")))
      plain += letter;
  }
  // A copy of a CI page has each line's number on a line of its own.
  return all_of(plain, isDigit) ? "" : plain;
}

static bool takeLevel(LooseReader &reader, LogRecord &record) {
  record.isError = reader.take("error :") || reader.take("fatal :");
  return record.isError || reader.take("info :") || reader.take("warning :");
}

/// Takes `ptxas [FILE, line N;] LEVEL :`.
static bool takeHeader(LooseReader &reader, LogRecord &record) {
  constexpr size_t kLongestPath = 4096;
  LooseReader ahead = reader;
  if (!ahead.take("ptxas"))
    return false;
  // Such as ptxas.exe, or Triton's ptxas-blackwell.
  ahead.rest = ahead.rest.drop_while([](char letter) {
    return isAlnum(letter) || letter == '.' || letter == '-';
  });
  if (!takeLevel(ahead, record)) {
    LooseReader place(
        ahead.rest.take_front(kLongestPath).split("ptxas ").first);
    if (!place.skipPast(", line"))
      return false;
    ahead.rest = ahead.rest.drop_front(place.rest.data() - ahead.rest.data());
    std::optional<uint64_t> line = ahead.takeQuantity(";");
    if (!line || !takeLevel(ahead, record))
      return false;
    record.ptxLine = *line;
  }
  reader = ahead;
  return true;
}

static void takeCode(LooseReader &reader, LogRecord &record) {
  if (LooseReader ahead = reader; ahead.take("(C"))
    if (std::optional<uint64_t> code = ahead.takeQuantity(")")) {
      record.code = "C" + utostr(*code);
      reader = ahead;
    }
}

/// Consumes a phrase that identifies a line as ptxas's even without a header.
static bool takeOpening(LooseReader &reader) {
  LooseReader ahead = reader;
  if (ahead.takeQuantity("bytes stack frame")) {
    if (ahead.take(","))
      ahead.takeQuantity("bytes spill stores");
  } else if (!ahead.takeQuantity("bytes spill stores") &&
             !ahead.take("Potential Performance Loss:") &&
             !ahead.take("Compiling entry function '") &&
             !ahead.take("Function properties for") &&
             !(ahead.take("Used") && ahead.takeQuantity("registers"))) {
    return false;
  }
  reader = ahead;
  return true;
}

namespace {
/// Offsets of a record's start, of its text, and of the end of its opening.
struct RecordStart {
  size_t begin, text, opened;
  LogRecord record;
};
} // namespace

static std::optional<RecordStart> findStart(StringRef log, size_t from) {
  for (size_t at = from; at < log.size(); ++at) {
    bool startsWord = at == 0 || !(isAlnum(log[at - 1]) || log[at - 1] == '_');
    if (log[at] != 'p' &&
        !(startsWord &&
          (isDigit(log[at]) || StringRef("(PCFU").contains(log[at]))))
      continue;
    LogRecord record;
    LooseReader reader(log.drop_front(at));
    bool hasHeader = takeHeader(reader, record);
    takeCode(reader, record);
    size_t text = log.size() - reader.rest.size();
    // The device linker has lines of the same form.
    if ((takeOpening(reader) &&
         !log.take_front(at).ends_with("nvlink info : ")) ||
        hasHeader)
      return RecordStart{at, text, log.size() - reader.rest.size(),
                         std::move(record)};
  }
  return std::nullopt;
}

/// How many characters at the start of `line` match `prefix`, where any number
/// matches any other. 0 if they do not match.
static size_t matchPrefix(StringRef prefix, StringRef line) {
  StringRef rest = line;
  while (!(prefix = prefix.ltrim()).empty()) {
    rest = rest.ltrim();
    if (isDigit(prefix.front()) && !rest.empty() && isDigit(rest.front())) {
      prefix = prefix.drop_while(isDigit);
      rest = rest.drop_while(isDigit);
    } else if (rest.consume_front(prefix.take_front())) {
      prefix = prefix.drop_front();
    } else {
      return 0;
    }
  }
  rest.consume_front(" ");
  return line.size() - rest.size();
}

/// Removes the prefix that a build tool gave each line, so that the parts of a
/// wrapped line can be joined. Lines keep their numbers.
static std::string withoutPrefixes(StringRef log) {
  std::string result, prefix;
  for (StringRef raw : split(log, '\n')) {
    std::string line = asPrinted(raw);
    size_t length = matchPrefix(prefix, line);
    if (std::optional<RecordStart> start = findStart(line, 0);
        start && (!length || length > start->begin)) {
      prefix = line.substr(0, start->begin);
      // Plain words before a record are the end of the one before it.
      if (none_of(prefix, isPunct))
        prefix.clear();
      length = 0;
    }
    result.append(line, length).push_back('\n');
  }
  return result;
}

std::vector<LogRecord> kopt::findLogRecords(StringRef log) {
  constexpr size_t kLongestRecord = 65536;
  std::string plain = withoutPrefixes(log);
  StringRef text = plain;
  std::vector<LogRecord> records;
  size_t counted = 0;
  unsigned line = 1;
  for (std::optional<RecordStart> start = findStart(text, 0); start;) {
    std::optional<RecordStart> next = findStart(text, start->opened);
    line += text.slice(std::exchange(counted, start->begin), start->begin)
                .count('\n');
    LogRecord &record = records.emplace_back(std::move(start->record));
    record.logLine = line;
    record.text = text.slice(start->text, next ? next->begin : text.size())
                      .take_front(kLongestRecord)
                      .trim()
                      .str();
    start = std::move(next);
  }
  return records;
}
