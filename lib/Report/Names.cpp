//===- Names.cpp - How reports format their values ------------------------===//

#include "Report/Names.h"

#include "llvm/Demangle/Demangle.h"
#include "llvm/Support/ConvertUTF.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"

using namespace kopt;
using namespace llvm;

ArrayRef<StringLiteral> kopt::enumNames(Severity) {
  static constexpr StringLiteral names[] = {"error", "warning", "remark"};
  return names;
}

ArrayRef<StringLiteral> kopt::enumNames(RegisterChange::Direction) {
  static constexpr StringLiteral names[] = {"dec", "inc"};
  return names;
}

ArrayRef<StringLiteral> kopt::enumNames(SetmaxnregStatus) {
  static constexpr StringLiteral names[] = {"kept", "dropped", "none",
                                            "unknown"};
  return names;
}

ArrayRef<StringLiteral> kopt::enumNames(PoolVerdict) {
  static constexpr StringLiteral names[] = {"safe", "hangs", "unknown"};
  return names;
}

ArrayRef<StringLiteral> kopt::enumNames(WgmmaStatus) {
  static constexpr StringLiteral names[] = {"none", "pipelined", "serialized",
                                            "unknown"};
  return names;
}

ArrayRef<StringLiteral> kopt::enumNames(ParameterWrite) {
  static constexpr StringLiteral names[] = {"none", "atomic", "store",
                                            "unknown"};
  return names;
}

ArrayRef<StringLiteral> kopt::enumNames(SyncVerdict) {
  static constexpr StringLiteral names[] = {"safe", "broken", "unknown",
                                            "conditional"};
  return names;
}

ArrayRef<StringLiteral> kopt::enumNames(HungWarps::State) {
  static constexpr StringLiteral names[] = {"cause", "waiting", "exited"};
  return names;
}

ArrayRef<StringLiteral> kopt::enumNames(TimelineMark::Kind) {
  static constexpr StringLiteral names[] = {"wait", "arrival", "copy",
                                            "mma",  "exit",    "fault"};
  return names;
}

std::string kopt::counted(uint64_t count, StringRef noun) {
  return formatv("{0:N} {1}{2}", count, noun, count == 1 ? "" : "s");
}

std::string kopt::joinChanges(ArrayRef<RegisterChange> changes) {
  return join(map_range(changes, std::mem_fn(&RegisterChange::str)), ", ");
}

std::string kopt::validUtf8(StringRef text) {
  return json::isUTF8(text) ? text.str() : json::fixUTF8(text);
}

/// This includes Unicode's line separators and its controls for text direction.
static bool isControl(UTF32 c) {
  return c < 0x20 || (c >= 0x7f && c <= 0x9f) || (c >= 0x2028 && c <= 0x202e) ||
         (c >= 0x2066 && c <= 0x2069);
}

std::string
kopt::replaceControls(StringRef text,
                      function_ref<std::string(unsigned)> replacementFor) {
  if (all_of(text, isPrint))
    return text.str();
  std::string valid = validUtf8(text), result;
  for (const UTF8 *at = StringRef(valid).bytes_begin(),
                  *end = StringRef(valid).bytes_end();
       at != end;) {
    const UTF8 *start = at;
    UTF32 c = 0;
    convertUTF8Sequence(&at, end, &c, lenientConversion);
    result += isControl(c) ? replacementFor(c) : std::string(start, at);
  }
  return result;
}

std::string kopt::printable(StringRef text) {
  return replaceControls(text, [](unsigned) { return "?"; });
}

std::string kopt::readableName(StringRef symbol) {
  // The demangler recurses once for each level of nesting in the name.
  constexpr size_t kLongestDemangled = 8192;
  // Under -rdc, nvcc puts the file's id before a name of internal linkage.
  size_t idLength = 0;
  if (StringRef rest = symbol; rest.consume_front("__nv_static_") &&
                               !rest.consumeInteger(10, idLength) &&
                               rest.consume_front("_") &&
                               rest.substr(idLength).starts_with("_"))
    symbol = rest.substr(idLength + 1);
  if (!symbol.starts_with("_Z") || symbol.size() > kLongestDemangled)
    return symbol.str();
  return demangle(symbol);
}
