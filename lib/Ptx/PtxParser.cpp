//===- PtxParser.cpp - From PTX text to a module --------------------------===//

#include "Ptx/Ptx.h"
#include "Report/Catalogue.h"
#include "Support/InputLimits.h"

#include "llvm/ADT/StringExtras.h"

using namespace kopt;
using namespace llvm;

/// The offset just past the string literal that starts at `begin`.
static size_t endOfString(StringRef text, size_t begin) {
  size_t end = begin + 1;
  while (end < text.size() && text[end] != '"' && text[end] != '\n')
    end += text[end] == '\\' ? 2 : 1;
  return std::min(end + 1, text.size());
}

/// Blanks comments and preprocessor lines, and keeps every offset.
static std::string blankComments(StringRef text) {
  std::string code = text.str();
  for (size_t at = 0;
       (at = text.find_first_of("\"/#", at)) != StringRef::npos;) {
    size_t end = at + 1;
    bool isComment = true;
    if (text[at] == '#' || text.substr(at).starts_with("//")) {
      end = std::min(text.find('\n', at), text.size());
    } else if (text.substr(at).starts_with("/*")) {
      end = std::min(text.find("*/", at + 2), text.size() - 2) + 2;
    } else {
      isComment = false;
      end = text[at] == '"' ? endOfString(text, at) : end;
    }
    for (; at < end; ++at)
      if (isComment && code[at] != '\n')
        code[at] = ' ';
  }
  return code;
}

bool PtxModule::looksLikePtx(StringRef text) {
  constexpr size_t kLongestPreamble = 1 << 20;
  return StringRef(blankComments(text.take_front(kLongestPreamble)))
      .ltrim()
      .starts_with(".version");
}

static std::string unquote(StringRef literal) {
  std::string text;
  for (StringRef rest = literal.drop_front().take_front(literal.size() - 2);
       !rest.empty();) {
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

namespace kopt {

class PtxParser {
public:
  explicit PtxParser(PtxModule &module) : module(module), code(module.code) {
    advance();
  }

  Error run() {
    bool isExtern = false;
    while (!token.empty()) {
      StringRef word = advance();
      if (word == ".target")
        parseTarget();
      else if (word == ".file")
        parseFile();
      else if (word == ".entry" || word == ".func")
        parseFunction(word == ".entry");
      else if (word == ".shared" && isExtern)
        module.dynamicSharedArrays.push_back(parseDeclaredName());
      else if (word == "{")
        skipPast("}");
      isExtern = word == ".extern";
    }
    if (!module.target.sm)
      fail("the PTX has no valid .target directive");
    return problem ? make_error<FindingError>(*problem) : Error::success();
  }

private:
  void fail(const Twine &message) {
    if (!problem)
      problem = makeFinding(Rule::InvalidInput, {module.file, line, column()},
                            message);
    offset = code.size();
    token = code.substr(offset);
  }

  unsigned column() const { return token.data() - code.data() - lineStart + 1; }

  /// Returns the token that it leaves.
  StringRef advance() {
    for (; offset < code.size() && (isSpace(code[offset]) || !code[offset]);
         ++offset) {
      if (code[offset] == '\n') {
        ++line;
        lineStart = offset + 1;
      }
    }
    size_t begin = offset;
    while (offset < code.size()) {
      char c = code[offset];
      if (isAlnum(c) || c == '_' || c == '.' || c == '%' || c == '$')
        ++offset;
      else if (c == ':' && code.substr(offset).starts_with("::"))
        offset += 2;
      else
        break;
    }
    if (offset == begin && offset < code.size())
      offset = code[begin] == '"' ? endOfString(code, begin) : begin + 1;
    return std::exchange(token, code.slice(begin, offset));
  }

  bool accept(StringRef expected) {
    return token == expected && !advance().empty();
  }

  void skipPast(StringRef end) {
    for (int depth = 0; depth > 0 || !accept(end); advance()) {
      if (token.empty())
        return fail("expected '" + end +
                    "' before the end of the PTX; is the file truncated?");
      depth += (token == "{") - (token == "}");
    }
  }

  unsigned parseNumber() {
    std::optional<uint64_t> number = parsePtxInteger(token);
    if (!number || *number > UINT32_MAX)
      fail("expected a number, got '" + token.take_front(40) + "'");
    advance();
    return number.value_or(0);
  }

  Dim3 parseExtent(StringRef directive, unsigned most) {
    Dim3 extent{1, 1, 1};
    unsigned *next = extent.begin();
    do
      *next++ = parseNumber();
    while (next != extent.end() && accept(","));
    if (*max_element(extent) > most || volume(extent) > most || !volume(extent))
      fail(directive + " must give between 1 and " + Twine(most) + " in all");
    return extent;
  }

  void parseTarget() {
    do {
      StringRef option = advance();
      module.isDebug |= option == "debug";
      module.target = Arch::parse(option).value_or(module.target);
    } while (accept(","));
  }

  void parseFile() {
    unsigned index = parseNumber();
    std::string path;
    while (token.size() >= 2 && token.starts_with("\""))
      path += (path.empty() ? "" : "/") + unquote(advance());
    module.sourceFiles[index] = path;
  }

  /// Skips a declaration's state space, type and alignment.
  StringRef parseDeclaredName() {
    while (token.starts_with(".") || (!token.empty() && isDigit(token.front())))
      advance();
    return advance();
  }

  void parseParameters(SmallVectorImpl<StringRef> &names) {
    if (!accept("("))
      return;
    while (!token.empty() && !accept(")")) {
      names.push_back(parseDeclaredName());
      while (!token.empty() && token != ")" && !accept(","))
        advance();
    }
  }

  void parseBounds(PtxFunction &function) {
    LaunchBounds &bounds = function.bounds;
    while (!token.empty() && token != "{" && token != ";") {
      StringRef directive = advance();
      if (directive == ".reqntid" || directive == ".maxntid") {
        bounds.block = parseExtent(directive, kMaxThreadsPerBlock);
        bounds.blockAssumed = directive == ".maxntid";
      } else if (directive == ".minnctapersm") {
        bounds.minBlocks = parseNumber();
      } else if (directive == ".maxnreg") {
        bounds.maxRegisters = parseNumber();
      } else if (directive == ".reqnctapercluster") {
        function.cluster = parseExtent(directive, UINT16_MAX);
      } else if (directive == ".pragma") {
        skipPast(";");
      }
    }
  }

  void parseFunction(bool isKernel) {
    PtxFunction function;
    function.isKernel = isKernel;
    if (accept(".attribute")) {
      for (int depth = 0;
           !token.empty() && (depth += (token == "(") - (token == ")")) > 0;)
        advance();
      advance();
    }
    parseParameters(function.results);
    function.line = line;
    function.column = column();
    function.name = advance();
    parseParameters(function.parameters);
    parseBounds(function);
    if (accept(";"))
      return;
    function.bodyOffset = token.data() - code.data();
    parseBody(function);
    module.functionIndices[function.name] = module.functions.size();
    module.functions.push_back(std::move(function));
  }

  PtxSourcePoint parsePoint() {
    return {parseNumber(), parseNumber(), parseNumber()};
  }

  /// Code inlined from another file, such as a library's header, is placed at
  /// the line that called it.
  void parseLoc() {
    PtxSourcePoint own = parsePoint(), outermost = own;
    if (accept(",")) {
      while (!token.empty() && !accept("inlined_at"))
        advance();
      outermost = parsePoint();
      auto known =
          callers.find({outermost.file, outermost.line, outermost.column});
      if (known != callers.end())
        outermost = known->second;
    }
    callers[{own.file, own.line, own.column}] = outermost;
    if (own.line)
      source = own.file == outermost.file ? own : outermost;
  }

  void parseRegisters(PtxScope &scope) {
    unsigned bits = 1;
    for (; token.starts_with("."); advance())
      if (token.take_back(2).getAsInteger(10, bits) ||
          !is_contained({16u, 32u, 64u}, bits))
        bits = token.ends_with("pred") ? 1 : 64;
    for (; !token.empty() && !accept(";"); accept(",")) {
      std::string name = advance().str();
      if (accept("<")) {
        name += '<';
        skipPast(">");
      }
      scope.registers[name] = bits;
    }
  }

  /// The text up to the next semicolon.
  StringRef parseRest() {
    const char *begin = token.data();
    while (!token.empty() && token != ";")
      advance();
    StringRef rest(begin, token.data() - begin);
    skipPast(";");
    return rest.rtrim();
  }

  void parseStatement(PtxFunction &function, unsigned scope) {
    PtxInstruction instruction;
    instruction.line = line;
    instruction.column = column();
    if (accept("@")) {
      instruction.negated = accept("!");
      instruction.predicate = advance();
    }
    instruction.opcode = advance();
    if (accept(":")) {
      Label &label = labels[{scope, instruction.opcode}];
      label.instruction = function.body.size();
      if (accept(".branchtargets"))
        label.table = parseRest();
      return;
    }
    instruction.operandText = parseRest();
    instruction.scope = scope;
    instruction.source = source;
    function.body.push_back(std::move(instruction));
  }

  void parseBody(PtxFunction &function) {
    labels.clear();
    source = {};
    SmallVector<unsigned> open;
    do {
      if (token.empty() || (open.empty() && token != "{"))
        return fail("the body of '" + function.name +
                    "' is incomplete; is the file truncated?");
      if (accept("{")) {
        function.scopes.emplace_back().parent = open.empty() ? 0 : open.back();
        open.push_back(function.scopes.size() - 1);
        if (open.size() > kMaxNestingDepth)
          return fail("braces are nested more than " + Twine(kMaxNestingDepth) +
                      " deep");
      } else if (accept("}")) {
        open.pop_back();
      } else if (accept(".loc")) {
        parseLoc();
      } else if (token.starts_with(".reg")) {
        parseRegisters(function.scopes[open.back()]);
      } else if (token.starts_with(".") || token == ";") {
        skipPast(";");
      } else {
        parseStatement(function, open.back());
      }
    } while (!open.empty());
    for (PtxInstruction &instruction : function.body)
      resolveTargets(function, instruction);
  }

  struct Label {
    unsigned instruction = 0;
    StringRef table;
  };

  void resolveTargets(const PtxFunction &function, PtxInstruction &branch) {
    if (!is_contained({"bra", "brx"}, branch.mnemonic()))
      return;
    auto find = [&](StringRef name) {
      for (unsigned scope = branch.scope;;
           scope = function.scopes[scope].parent) {
        if (auto found = labels.find({scope, name.trim()});
            found != labels.end())
          return found->second;
        if (scope == 0)
          break;
      }
      if (!problem)
        problem = makeFinding(Rule::InvalidInput,
                              {module.file, branch.line, branch.column},
                              "no label is named '" + name.trim() + "'");
      return Label();
    };
    if (branch.mnemonic() == "bra")
      return branch.targets.push_back(find(branch.operandText).instruction);
    for (StringRef name :
         split(find(branch.operandText.rsplit(',').second).table, ','))
      branch.targets.push_back(find(name).instruction);
    if (branch.targets.empty())
      fail("a brx.idx names no table of .branchtargets");
  }

  PtxModule &module;
  StringRef code, token;
  size_t offset = 0, lineStart = 0;
  unsigned line = 1;
  std::optional<Finding> problem;
  PtxSourcePoint source;
  std::map<std::array<unsigned, 3>, PtxSourcePoint> callers;
  std::map<std::pair<unsigned, StringRef>, Label> labels;
};

} // namespace kopt

Expected<std::unique_ptr<PtxModule>> PtxModule::parse(std::string text,
                                                      StringRef file) {
  auto module = std::make_unique<PtxModule>();
  module->file = file.str();
  module->code = blankComments(text);
  module->text = std::move(text);
  for (char &c : module->text)
    c = isASCII(c) ? c : '?';
  if (Error error = PtxParser(*module).run())
    return error;
  return module;
}
