//===- Markers.cpp - Carrying preconditions and prints through PTX --------===//

#include "Ptx/Markers.h"

#include "llvm/Support/FormatVariadic.h"

using namespace kopt;
using namespace llvm;

/// A byte that LLVM or ptxas would interpret is written as `\2A`.
static std::string escape(StringRef message) {
  std::string text;
  for (char c : message)
    text += isPrint(c) && !StringRef("\\$%{}|").contains(c)
                ? std::string(1, c)
                : "\\" + toHex(StringRef(&c, 1));
  return text;
}

static std::string unescape(StringRef text) {
  std::string message;
  for (uint8_t byte = 0; !text.empty(); message += char(byte)) {
    bool isEscape = text.starts_with("\\") && text.size() > 2 &&
                    tryGetHexFromNibbles(text[1], text[2], byte);
    byte = isEscape ? byte : text.front();
    text = text.drop_front(isEscape ? 3 : 1);
  }
  return message;
}

std::string kopt::formatRequirement(StringRef message) {
  return formatv("{{ .reg .pred {0}; mov.pred {0}, $0; } // {1}",
                 kRequireRegister, escape(message));
}

std::string kopt::formatSameInBlocks() {
  return formatv("{{ .reg .b64 {0}; mov.b64 {0}, {{$0, $1}; }",
                 kSameInBlocksRegister);
}

std::string kopt::formatPrint(StringRef text, std::optional<NumberType> type) {
  return formatv("{{ .reg .b64 {0}; mov.b64 {0}, {1}; } // {2} \"{3}\"",
                 kPrintRegister, type ? "$0" : "0",
                 type ? formatOf(*type).name : "none", escape(text));
}

std::pair<std::string, std::optional<NumberType>>
kopt::printedBy(const PtxModule &ptx, const PtxInstruction &marker) {
  std::string comment = messageOf(ptx, marker);
  auto [type, text] = StringRef(comment).split(" \"");
  text.consume_back("\"");
  return {text.str(), parseNumberType(type)};
}

std::string kopt::messageOf(const PtxModule &ptx,
                            const PtxInstruction &marker) {
  return unescape(ptx.restOfLine(marker).split("//").second.trim());
}

std::vector<Requirement> kopt::findRequirements(const PtxModule &ptx,
                                                const PtxFunction &kernel) {
  std::vector<Requirement> found;
  std::set<std::pair<std::string, std::string>> seen;
  for (const PtxFunction *function : ptx.callTreeOf(kernel))
    for (const PtxInstruction &instruction : function->body)
      if (!instruction.operands.empty() &&
          instruction.operands.front().text == kRequireRegister)
        if (Requirement own{messageOf(ptx, instruction),
                            ptx.locationOf(instruction)};
            seen.emplace(own.message, own.location.str()).second)
          found.push_back(std::move(own));
  return found;
}
