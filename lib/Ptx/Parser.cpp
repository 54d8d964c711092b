//===- Parser.cpp - From PTX text to a module -----------------------------===//

#include "Ptx/ConstantExpression.h"
#include "Ptx/Operands.h"
#include "Report/Catalogue.h"
#include "Support/InputLimits.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSwitch.h"

using namespace kopt;
using namespace llvm;

static std::optional<PtxVariable::Space> spaceNamed(StringRef directive) {
  return StringSwitch<std::optional<PtxVariable::Space>>(
             directive.split("::").first)
      .Case(".global", PtxVariable::Global)
      .Case(".const", PtxVariable::Constant)
      .Case(".shared", PtxVariable::Shared)
      .Case(".local", PtxVariable::Local)
      .Case(".param", PtxVariable::Parameter)
      .Default(std::nullopt);
}

/// 0 for a directive that is not a type.
static unsigned bitsOfType(StringRef directive) {
  if (directive == ".pred")
    return 1;
  StringRef digits = directive.ltrim(".bsuf");
  unsigned count = digits.consume_back("x2") ? 2 : 1, bits = 0;
  return to_integer(digits, bits, 10) && bits <= 128 ? bits * count : 0;
}

namespace kopt {

class PtxParser {
public:
  explicit PtxParser(PtxModule &module)
      : module(module), lexer(module.source) {}

  Error parseModule() {
    bool isExtern = false;
    while (!lexer.atEnd()) {
      if (spaceNamed(lexer.token().text)) {
        parseDeclarations(std::exchange(isExtern, false));
        continue;
      }
      StringRef word = lexer.advance();
      if (word == ".target")
        parseTarget();
      else if (word == ".file")
        parseFile();
      else if (word == ".alias")
        parseAlias();
      else if (word == ".entry" || word == ".func")
        parseFunction(word == ".entry");
      else if (word == "{")
        skipPast("}");
      isExtern = word == ".extern";
    }
    if (!module.target.sm)
      fail("the PTX has no valid .target directive");
    return takeError();
  }

  Error parseAssembly(ArrayRef<unsigned> operandBits) {
    PtxFunction &function = module.functions.emplace_back();
    for (auto [index, bits] : enumerate(operandBits)) {
      std::string name = "%" + utostr(index);
      scopes.declare(name, {nullptr, bits});
      function.parameters.push_back(scopes.resolve(name, function.registers));
      function.parameters.back().text = function.registers.back().name = "";
    }
    parseStatements(function);
    if (!lexer.atEnd())
      fail("this closing brace has no opening brace");
    return takeError();
  }

private:
  Error takeError() const {
    return problem ? make_error<FindingError>(*problem) : Error::success();
  }

  void failAt(unsigned line, unsigned column, const Twine &message) {
    if (!problem)
      problem =
          makeFinding(Rule::SyntaxError, {module.file, line, column}, message);
    lexer.skipToEnd();
  }
  void fail(const Twine &message) {
    failAt(lexer.token().line, lexer.token().column, message);
  }

  void skipPast(StringRef end) {
    for (int depth = 0; depth > 0 || !lexer.accept(end); lexer.advance()) {
      if (lexer.atEnd())
        return fail("expected '" + end +
                    "' before the end of the PTX; is the file truncated?");
      depth += lexer.at("{") + lexer.at("(") - lexer.at("}") - lexer.at(")");
    }
  }

  /// A directive takes a literal, and not an expression.
  unsigned parseNumber() {
    StringRef digits = lexer.token().text;
    digits.consume_back("U");
    unsigned number = 0;
    if (digits.getAsInteger(0, number))
      fail("expected a number, got '" + lexer.token().text.take_front(40) +
           "'");
    lexer.advance();
    return number;
  }

  Dim3 parseExtent(StringRef directive, unsigned most) {
    Dim3 extent{1, 1, 1};
    unsigned *next = extent.begin();
    do
      *next++ = parseNumber();
    while (next != extent.end() && lexer.accept(","));
    if (*max_element(extent) > most || volume(extent) > most || !volume(extent))
      fail(directive + " must have a product between 1 and " + Twine(most));
    return extent;
  }

  void parseTarget() {
    do {
      StringRef option = lexer.advance();
      module.isDebug |= option == "debug";
      module.target = Arch::parse(option).value_or(module.target);
    } while (lexer.accept(","));
  }

  void parseFile() {
    unsigned index = parseNumber();
    std::string path;
    while (lexer.at(PtxToken::String))
      path += (path.empty() ? "" : "/") + unquotePtxString(lexer.advance());
    module.sourceFiles[index] = path;
  }

  void parseAlias() {
    StringRef alias = lexer.advance();
    if (lexer.accept(","))
      module.aliases[alias] = lexer.advance();
  }

  /// What comes before a declaration's names.
  struct DeclaredType {
    /// Null for `.reg`.
    std::optional<PtxVariable::Space> space;
    unsigned bits = 64, elements = 1, alignment = 0;
    StringRef name = {};
    /// 0 unless it is a `.ptr`.
    unsigned pointeeAlignment = 0;
  };

  DeclaredType parseType() {
    DeclaredType type{spaceNamed(lexer.advance())};
    while (lexer.at(PtxToken::Directive) || lexer.at(PtxToken::Number)) {
      StringRef word = lexer.advance();
      if (word == ".attribute" && lexer.accept("("))
        skipPast(")");
      else if (word == ".ptr")
        type.pointeeAlignment = 1;
      else if (word == ".align")
        (type.pointeeAlignment ? type.pointeeAlignment : type.alignment) =
            parseNumber();
      else if (is_contained({".v2", ".v4", ".v8"}, word))
        type.elements = word.back() - '0';
      else if (word.starts_with(".") && bitsOfType(word))
        type.bits = bitsOfType(type.name = word);
    }
    return type;
  }

  StringRef parseInitializer() {
    size_t begin = lexer.offset();
    for (int depth = 0;
         !lexer.atEnd() && !lexer.at(";") && (depth > 0 || !lexer.at(","));
         lexer.advance())
      depth += lexer.at("{") - lexer.at("}");
    return StringRef(module.source).slice(begin, lexer.previousEnd());
  }

  /// Declares one name, and returns it.
  StringRef parseDeclarator(const DeclaredType &type, bool isExtern = false,
                            std::optional<unsigned> kernelParameter = {}) {
    StringRef name = lexer.advance();
    std::optional<uint64_t> count;
    if (lexer.accept("<")) {
      count = parseNumber();
      lexer.accept(">");
    }
    unsigned elementBytes = std::max(type.bits / 8 * type.elements, 1u);
    uint64_t bytes = elementBytes;
    SmallVector<uint64_t, 1> shape;
    while (lexer.accept("[")) {
      shape.push_back(readConstantExpression(lexer).value_or(0));
      bytes = SaturatingMultiply(bytes, shape.back());
      skipPast("]");
    }
    if (type.elements > 1)
      shape.push_back(type.elements);
    StringRef initializer = lexer.accept("=") ? parseInitializer() : "";
    // Numbered variables stay undeclared, and so are not understood.
    // A register of 128 bits is a pair of 64.
    if (!type.space && type.bits == 128)
      scopes.declare(name, {nullptr, 64, 2}, count);
    else if (!type.space)
      scopes.declare(name, {nullptr, type.bits, type.elements}, count);
    else if (!count)
      scopes.declare(
          name, {&module.variables.emplace_back(PtxVariable{
                    name, *type.space, isExtern, kernelParameter,
                    variablesNamed[name]++, bytes,
                    std::max(type.alignment, elementBytes),
                    unsigned(module.variables.size()), scopes.depth() > 1,
                    type.name.substr(1), std::max(type.pointeeAlignment, 1u),
                    shape, initializer})});
    return name;
  }

  void parseDeclarations(bool isExtern) {
    DeclaredType type = parseType();
    do
      parseDeclarator(type, isExtern);
    while (lexer.accept(","));
    skipPast(";");
  }

  void parseParameters(PtxFunction &function, std::vector<PtxOperand> &into) {
    if (!lexer.accept("("))
      return;
    while (!lexer.atEnd() && !lexer.accept(")")) {
      DeclaredType type = parseType();
      StringRef name = parseDeclarator(
          type, /*isExtern=*/false,
          function.isKernel ? std::optional<unsigned>(into.size())
                            : std::nullopt);
      into.push_back(scopes.resolve(name, function.registers));
      while (!lexer.atEnd() && !lexer.at(")") && !lexer.accept(","))
        lexer.advance();
    }
  }

  /// Records a directive that the parser skips, unless it is known to be
  /// harmless.
  static void noteDirective(PtxFunction &function, StringRef word) {
    static constexpr StringLiteral kHarmless[] = {
        ".abi_preserve",  ".abi_preserve_control",
        ".callprototype", ".calltargets",
        ".file",          ".language",
        ".maxnctapersm",  ".noreturn",
        ".pragma",        ".visible",
        ".weak"};
    if (word.starts_with(".") && !is_contained(kHarmless, word) &&
        function.unknownDirective.empty())
      function.unknownDirective = word;
  }

  void parseBounds(PtxFunction &function) {
    LaunchBounds &bounds = function.bounds;
    while (!lexer.atEnd() && !lexer.at("{") && !lexer.at(";")) {
      size_t begin = lexer.offset();
      StringRef directive = lexer.advance();
      if (directive == ".reqntid" || directive == ".maxntid") {
        bounds.block = parseExtent(directive, kMaxThreadsPerBlock);
        bounds.blockAssumed = directive == ".maxntid";
        function.maxBlockBegin = begin;
        function.maxBlockEnd = lexer.previousEnd();
      } else if (directive == ".minnctapersm") {
        bounds.minBlocks = parseNumber();
      } else if (directive == ".maxnreg") {
        bounds.maxRegisters = parseNumber();
      } else if (directive == ".reqnctapercluster") {
        function.cluster = parseExtent(directive, UINT16_MAX);
      } else if (directive == ".explicitcluster") {
        function.needsCluster = true;
      } else if (directive == ".maxclusterrank") {
        function.maxClusterBlocks = parseNumber();
      } else if (directive == ".blocksareclusters") {
        function.gridCountsClusters = true;
      } else if (directive == ".pragma") {
        skipPast(";");
      } else {
        noteDirective(function, directive);
      }
    }
  }

  void parseFunction(bool isKernel) {
    PtxFunction function;
    function.isKernel = isKernel;
    if (lexer.accept(".attribute") && lexer.accept("("))
      skipPast(")");
    scopes.open();
    parseParameters(function, function.results);
    function.line = lexer.token().line;
    function.column = lexer.token().column;
    function.name = lexer.advance();
    parseParameters(function, function.parameters);
    parseBounds(function);
    if (!lexer.accept(";")) {
      function.bodyOffset = lexer.offset();
      lexer.accept("{");
      parseStatements(function);
      if (!lexer.accept("}"))
        fail("the body of '" + function.name +
             "' is incomplete; is the file truncated?");
      module.functionIndices[function.name] = module.functions.size();
      module.functions.push_back(std::move(function));
    }
    scopes.close();
  }

  PtxSourcePoint parsePoint() {
    return {parseNumber(), parseNumber(), parseNumber()};
  }

  /// Whether a `.loc` only counts the lines of inline assembly. LLVM numbers
  /// those as if they were lines of the source, so they would get the locations
  /// of later statements.
  bool continuesInlineAssembly(PtxSourcePoint own) {
    StringRef passed =
        StringRef(module.source)
            .slice(std::exchange(lastLocOffset, lexer.previousEnd()),
                   lexer.previousEnd());
    size_t begin = passed.rfind("// begin inline asm"),
           end = passed.rfind("// end inline asm");
    if (begin != end)
      isInInlineAssembly =
          end == StringRef::npos || (begin != StringRef::npos && begin > end);
    PtxSourcePoint statement = module.frames[frame].point;
    return isInInlineAssembly && own.file == statement.file &&
           own.column == statement.column && own.line > statement.line;
  }

  /// Code inlined from another file, such as a library's header, gets the
  /// location of the line that called it.
  void parseLoc() {
    auto &frames = module.frames;
    PtxSourcePoint own = parsePoint();
    unsigned caller = 0;
    if (lexer.accept(",")) {
      while (!lexer.atEnd() && !lexer.accept("inlined_at"))
        lexer.advance();
      PtxSourcePoint call = parsePoint();
      auto [known, isNew] = latestFrames.try_emplace(
          {call.file, call.line, call.column}, frames.size());
      if (isNew)
        frames.push_back({call, 0, call});
      caller = known->second;
    }
    if (continuesInlineAssembly(own))
      return;
    PtxSourcePoint outermost = caller ? frames[caller].outermost : own;
    latestFrames[{own.file, own.line, own.column}] = frames.size();
    if (own.line) {
      source = own.file == outermost.file ? own : outermost;
      frame = frames.size();
    }
    frames.push_back({own, caller, outermost});
  }

  struct Label {
    unsigned instruction = 0;
    /// For `.branchtargets`: each name, and its count if it is a range.
    SmallVector<std::pair<StringRef, std::optional<unsigned>>, 0> table;
  };

  /// Unlike other names, a label is visible before its definition.
  struct LabelScope {
    unsigned parent = 0;
    StringMap<Label> labels;
  };

  void parseLabel(Label &label) {
    if (!lexer.accept(".branchtargets"))
      return;
    do {
      label.table.emplace_back(lexer.advance(), std::nullopt);
      if (lexer.accept("<")) {
        label.table.back().second = parseNumber();
        lexer.accept(">");
      }
    } while (lexer.accept(","));
    skipPast(";");
  }

  /// Returns false if the statement was a label.
  bool parseStatement(PtxFunction &function, LabelScope &scope) {
    PtxInstruction instruction;
    instruction.line = lexer.token().line;
    instruction.column = lexer.token().column;
    if (lexer.accept("@")) {
      bool negated = lexer.accept("!");
      instruction.guard = scopes.resolve(lexer.advance(), function.registers);
      instruction.guard->negated = negated;
    }
    instruction.begin = lexer.offset();
    instruction.mnemonic = lexer.advance();
    if (lexer.accept(":")) {
      parseLabel(scope.labels[instruction.mnemonic] = {
                     unsigned(function.body.size()), {}});
      return false;
    }
    while (lexer.at(PtxToken::Directive))
      instruction.modifiers.push_back(lexer.advance().drop_front());
    instruction.operands =
        readOperands(lexer, scopes, function, instruction.mnemonic == "call");
    instruction.end = lexer.previousEnd();
    instruction.lastLine = lexer.token().line;
    instruction.source = source;
    instruction.frame = frame;
    skipPast(";");
    function.body.push_back(std::move(instruction));
    return true;
  }

  /// Parses up to an unmatched closing brace, or to the end of the text.
  void parseStatements(PtxFunction &function) {
    source = {};
    frame = 0;
    std::vector<LabelScope> labelScopes(1);
    std::vector<unsigned> scopeOfInstruction;
    unsigned scope = 0;
    bool isExtern = false;
    while (!lexer.atEnd() && (scope || !lexer.at("}"))) {
      if (lexer.accept("{")) {
        labelScopes.push_back({std::exchange(scope, labelScopes.size()), {}});
        scopes.open();
        if (scopes.depth() > kMaxNestingDepth)
          fail("braces are nested more than " + Twine(kMaxNestingDepth) +
               " deep");
      } else if (lexer.accept("}")) {
        scope = labelScopes[scope].parent;
        scopes.close();
      } else if (lexer.accept(".loc")) {
        parseLoc();
      } else if (lexer.accept(".extern")) {
        isExtern = true;
      } else if (lexer.at(".reg") || spaceNamed(lexer.token().text)) {
        parseDeclarations(std::exchange(isExtern, false));
      } else if (lexer.at(PtxToken::Directive) || lexer.at(";")) {
        noteDirective(function, lexer.token().text);
        skipPast(";");
      } else if (parseStatement(function, labelScopes[scope])) {
        scopeOfInstruction.push_back(scope);
      }
    }
    if (scope)
      fail("the body of '" + function.name +
           "' is incomplete; is the file truncated?");
    for (auto [instruction, own] : zip(function.body, scopeOfInstruction))
      if (!problem && (instruction.is("bra") || instruction.is("brx")))
        resolveTargets(instruction, labelScopes, own);
  }

  void resolveTargets(PtxInstruction &branch, ArrayRef<LabelScope> labelScopes,
                      unsigned innermost) {
    auto find = [&](StringRef name) -> Label {
      for (unsigned scope = innermost;; scope = labelScopes[scope].parent) {
        const StringMap<Label> &labels = labelScopes[scope].labels;
        if (auto found = labels.find(name); found != labels.end())
          return found->second;
        if (scope == 0)
          break;
      }
      failAt(branch.line, branch.column, "no label is named '" + name + "'");
      return {};
    };
    Label named =
        find(branch.operands.empty() ? "" : branch.operands.back().text);
    if (branch.is("bra"))
      return branch.targets.push_back(named.instruction);
    for (auto [name, count] : named.table)
      for (unsigned index = 0; index < count.value_or(1) && !problem; ++index)
        branch.targets.push_back(
            find(name.str() + (count ? utostr(index) : "")).instruction);
    if (branch.targets.empty())
      failAt(branch.line, branch.column,
             "a brx.idx names no table of .branchtargets");
  }

  PtxModule &module;
  PtxLexer lexer;
  PtxScopes scopes;
  StringMap<unsigned> variablesNamed;
  std::optional<Finding> problem;
  PtxSourcePoint source;
  unsigned frame = 0;
  size_t lastLocOffset = 0;
  bool isInInlineAssembly = false;
  std::map<std::array<unsigned, 3>, unsigned> latestFrames;
};

} // namespace kopt

bool PtxModule::looksLikePtx(StringRef text) {
  return PtxLexer(text).at(".version");
}

Expected<std::unique_ptr<PtxModule>> PtxModule::parse(std::string text,
                                                      StringRef file) {
  auto module = std::make_unique<PtxModule>();
  module->file = file.str();
  module->source = std::move(text);
  if (Error error = PtxParser(*module).parseModule())
    return error;
  return module;
}

Expected<std::unique_ptr<PtxModule>>
PtxModule::parseAssembly(std::string text, ArrayRef<unsigned> operandBits) {
  auto module = std::make_unique<PtxModule>();
  module->source = std::move(text);
  if (Error error = PtxParser(*module).parseAssembly(operandBits))
    return error;
  return module;
}
