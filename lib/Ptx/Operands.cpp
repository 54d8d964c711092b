//===- Operands.cpp - The names in scope, and the operands that use them --===//

#include "Ptx/Operands.h"

#include "Ptx/ConstantExpression.h"

#include "llvm/ADT/StringExtras.h"

using namespace kopt;
using namespace llvm;

void PtxScopes::declare(StringRef name, Declaration declaration,
                        std::optional<uint64_t> count) {
  Scope &scope = scopes.back();
  (count ? scope.numbered : scope.singles)[name] =
      Entry{declaration, count.value_or(1), DenseMap<uint64_t, unsigned>()};
}

PtxOperand PtxScopes::resolve(StringRef name,
                              std::vector<PtxRegister> &registers) {
  PtxOperand operand{PtxOperand::Symbol};
  operand.text = name;
  StringRef stem = name.rtrim("0123456789");
  uint64_t suffix = 0;
  bool isNumbered = to_integer(name.substr(stem.size()), suffix, 10);
  Entry *entry = nullptr;
  for (Scope &scope : reverse(scopes)) {
    if (auto found = scope.singles.find(name); found != scope.singles.end()) {
      entry = &found->second;
      suffix = 0;
      break;
    }
    if (auto found = scope.numbered.find(stem); isNumbered &&
                                                found != scope.numbered.end() &&
                                                suffix < found->second.count) {
      entry = &found->second;
      break;
    }
  }
  if (!entry)
    return operand;
  const Declaration &declaration = entry->declaration;
  operand.variable = declaration.variable;
  operand.kind = operand.variable ? PtxOperand::Variable : PtxOperand::Register;
  if (operand.variable)
    return operand;
  auto [first, isNew] = entry->registers.try_emplace(suffix, registers.size());
  if (isNew)
    registers.insert(registers.end(), declaration.elements,
                     {name, declaration.bits});
  operand.index = first->second;
  if (declaration.elements == 1)
    return operand;
  PtxOperand vector{PtxOperand::List};
  for (; vector.parts.size() < declaration.elements; ++operand.index)
    vector.parts.push_back(operand);
  return vector;
}

namespace {

class OperandReader {
public:
  OperandReader(PtxLexer &lexer, PtxScopes &scopes, PtxFunction &function,
                bool isCall)
      : lexer(lexer), scopes(scopes), function(function), isCall(isCall) {}

  /// Operands up to `end`. What cannot be read becomes one unreadable operand.
  std::vector<PtxOperand> readList(StringRef end, unsigned depth) {
    std::vector<PtxOperand> operands;
    auto isOver = [&] {
      return lexer.atEnd() || lexer.at(end) || lexer.at(";");
    };
    while (!isOver()) {
      operands.push_back(readOperand(depth));
      for (; !isOver() && !lexer.at(","); lexer.advance())
        operands.back() = {};
      lexer.accept(",");
    }
    return operands;
  }

private:
  PtxOperand readBrackets(PtxOperand::Kind kind, StringRef end,
                          unsigned depth) {
    PtxOperand operand{kind};
    operand.parts = readList(end, depth + 1);
    bool isWhole = lexer.accept(end) &&
                   (kind == PtxOperand::List || !operand.parts.empty());
    return isWhole ? operand : PtxOperand();
  }

  PtxOperand readOperand(unsigned depth) {
    // As deep as `[map, {x, y}]`.
    constexpr unsigned kDeepest = 2;
    if (depth > kDeepest)
      return {};
    if (lexer.accept("["))
      return readBrackets(PtxOperand::Address, "]", depth);
    if (lexer.accept("{"))
      return readBrackets(PtxOperand::List, "}", depth);
    if (isCall && depth == 0 && lexer.accept("("))
      return readBrackets(PtxOperand::List, ")", depth);
    PtxOperand first = readScalar();
    if (!lexer.accept("|"))
      return first;
    PtxOperand pair{PtxOperand::List};
    pair.parts = {std::move(first), readScalar()};
    return pair;
  }

  PtxOperand readScalar() {
    PtxLexer start = lexer;
    bool negated = lexer.accept("!"), hasMinus = lexer.accept("-");
    if (lexer.at(PtxToken::Name) && !lexer.at("WARP_SZ")) {
      PtxOperand operand = readName();
      operand.negated = negated;
      operand.hasMinus = hasMinus;
      return operand;
    }
    lexer = start;
    PtxOperand number{PtxOperand::Integer};
    if (std::optional<uint64_t> value = readConstantExpression(lexer)) {
      number.value = *value;
      return number;
    }
    lexer = start;
    lexer.accept("-");
    if (!lexer.at(PtxToken::Number))
      return {};
    StringRef digits = lexer.advance();
    // The sign of an exponent ends a token.
    if (digits.ends_with_insensitive("e") &&
        (lexer.accept("-") || lexer.accept("+")))
      lexer.advance();
    if (!digits.contains('.') && !digits.contains_insensitive('e') &&
        !digits.starts_with_insensitive("0f") &&
        !digits.starts_with_insensitive("0d"))
      return {};
    number.kind = PtxOperand::Float;
    number.text = StringRef(start.token().text.begin(),
                            lexer.previousEnd() - start.offset());
    return number;
  }

  PtxOperand readName() {
    if (lexer.accept("_"))
      return {PtxOperand::Sink};
    PtxOperand operand = scopes.resolve(lexer.advance(), function.registers);
    if (lexer.at(PtxToken::Directive)) {
      operand.component = lexer.advance().drop_front();
      size_t element = StringRef("xyzwrgba").find(operand.component);
      if (operand.kind == PtxOperand::List && operand.component.size() == 1 &&
          element != StringRef::npos && element % 4 < operand.parts.size())
        operand = PtxOperand(operand.parts[element % 4]);
      else if (operand.kind == PtxOperand::List)
        return {};
    }
    if (!lexer.at("+") && !lexer.at("-"))
      return operand;
    std::optional<uint64_t> offset = readConstantExpression(lexer);
    operand.value = offset.value_or(0);
    return offset ? operand : PtxOperand();
  }

  PtxLexer &lexer;
  PtxScopes &scopes;
  PtxFunction &function;
  bool isCall;
};

} // namespace

std::vector<PtxOperand> kopt::readOperands(PtxLexer &lexer, PtxScopes &scopes,
                                           PtxFunction &function, bool isCall) {
  return OperandReader(lexer, scopes, function, isCall).readList(";", 0);
}
