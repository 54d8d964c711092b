//===- ConstantExpression.cpp - PTX's integer constant expressions --------===//
//
// The operators are C's, and a value is signed or unsigned. A test compares the
// results with those of ptxas.
//
//===----------------------------------------------------------------------===//

#include "Ptx/ConstantExpression.h"

#include "Support/InputLimits.h"
#include "kopt/Hardware/Arch.h"

#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace kopt;
using namespace llvm;

namespace {

struct Number {
  uint64_t bits;
  bool isSigned;

  static Number truth(bool holds) { return {holds, true}; }
};
using Result = std::optional<Number>;

} // namespace

/// As in C. 0 for a token that is not a binary operator.
static unsigned precedenceOf(StringRef symbol) {
  return StringSwitch<unsigned>(symbol)
      .Case("||", 1)
      .Case("&&", 2)
      .Case("|", 3)
      .Case("^", 4)
      .Case("&", 5)
      .Cases({"==", "!="}, 6)
      .Cases({"<", ">", "<=", ">="}, 7)
      .Cases({"<<", ">>"}, 8)
      .Cases({"+", "-"}, 9)
      .Cases({"*", "/", "%"}, 10)
      .Default(0);
}

static Result apply(StringRef symbol, Number left, Number right) {
  bool isSigned = left.isSigned && right.isSigned;
  uint64_t a = left.bits, b = right.bits;
  if (symbol == "/" || symbol == "%") {
    if (b == 0)
      return std::nullopt;
    if (symbol == "%")
      return Number{a % b, false};
    return Number{isSigned ? APInt(64, a).sdiv(APInt(64, b)).getZExtValue()
                           : a / b,
                  isSigned};
  }
  if (symbol == "<<" || symbol == ">>") {
    if (b >= 64)
      return std::nullopt;
    return Number{symbol == "<<"  ? a << b
                  : left.isSigned ? uint64_t(int64_t(a) >> b)
                                  : a >> b,
                  left.isSigned};
  }
  bool less = isSigned ? int64_t(a) < int64_t(b) : a < b;
  return StringSwitch<Number>(symbol)
      .Case("+", {a + b, isSigned})
      .Case("-", {a - b, isSigned})
      .Case("*", {a * b, isSigned})
      .Case("&", {a & b, isSigned})
      .Case("|", {a | b, isSigned})
      .Case("^", {a ^ b, isSigned})
      .Case("&&", Number::truth(a && b))
      .Case("||", Number::truth(a || b))
      .Case("==", Number::truth(a == b))
      .Case("!=", Number::truth(a != b))
      .Case("<", Number::truth(less))
      .Case(">=", Number::truth(!less))
      .Case("<=", Number::truth(less || a == b))
      .Case(">", Number::truth(!less && a != b));
}

namespace {

class ExpressionReader {
public:
  explicit ExpressionReader(PtxLexer &lexer) : lexer(lexer) {}

  Result readConditional() {
    SaveAndRestore deeper(depth, depth + 1);
    Result condition = readBinary(1);
    if (!condition || !lexer.accept("?"))
      return condition;
    Result first = readConditional();
    Result second = first && lexer.accept(":") ? readConditional() : Result();
    if (!second)
      return std::nullopt;
    return condition->bits ? first : second;
  }

private:
  Result readBinary(unsigned weakest) {
    Result left = readUnary();
    while (left && precedenceOf(lexer.token().text) >= weakest) {
      StringRef symbol = lexer.advance();
      Result right = readBinary(precedenceOf(symbol) + 1);
      left = right ? apply(symbol, *left, *right) : Result();
    }
    return left;
  }

  Result readLiteral() {
    StringRef digits = lexer.advance();
    bool isUnsigned = digits.consume_back("U");
    uint64_t bits = 0;
    if (digits.getAsInteger(0, bits))
      return std::nullopt;
    return Number{bits, !isUnsigned && int64_t(bits) >= 0};
  }

  Result readParenthesis() {
    if (!lexer.at(".s64") && !lexer.at(".u64")) {
      Result inner = readConditional();
      return lexer.accept(")") ? inner : Result();
    }
    bool isSigned = lexer.advance() == ".s64";
    Result operand = lexer.accept(")") ? readUnary() : Result();
    return operand ? Number{operand->bits, isSigned} : Result();
  }

  Result readUnary() {
    SaveAndRestore deeper(depth, depth + 1);
    if (depth > kMaxNestingDepth)
      return std::nullopt;
    if (lexer.at(PtxToken::Number))
      return readLiteral();
    if (lexer.accept("WARP_SZ"))
      return Number{kWarpSize, true};
    if (lexer.accept("("))
      return readParenthesis();
    if (!is_contained({"+", "-", "!", "~"}, lexer.token().text))
      return std::nullopt;
    StringRef symbol = lexer.advance();
    Result operand = readUnary();
    if (!operand || symbol == "+")
      return operand;
    return symbol == "-"   ? Number{-operand->bits, operand->isSigned}
           : symbol == "~" ? Number{~operand->bits, false}
                           : Number::truth(!operand->bits);
  }

  PtxLexer &lexer;
  unsigned depth = 0;
};

} // namespace

std::optional<uint64_t> kopt::readConstantExpression(PtxLexer &lexer) {
  Result result = ExpressionReader(lexer).readConditional();
  return result ? std::optional(result->bits) : std::nullopt;
}
