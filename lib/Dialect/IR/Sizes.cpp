//===- Sizes.cpp - Reading sizes that follow from parameters --------------===//

#include "Dialect/IR/Sizes.h"

#include "kopt/Dialect/IR/Kopt.h"
#include "kopt/Dialect/IR/Parameters.h"

using namespace kopt;
using namespace mlir;

static ParseResult parseSum(AsmParser &parser, int32_t &sum);

static ParseResult narrow(AsmParser &parser, SMLoc location, int64_t value,
                          int32_t &size) {
  size = int32_t(value);
  if (size != value)
    return parser.emitError(location, "a size must fit in 32 bits, got ")
           << value;
  return success();
}

/// If `element` is not null, a type is accepted in place of the size.
static ParseResult parseSizeOrType(AsmParser &parser, int32_t &size,
                                   Type *element) {
  SMLoc location = parser.getCurrentLocation();
  if (OptionalParseResult literal = parser.parseOptionalInteger(size);
      literal.has_value())
    return *literal;
  if (succeeded(parser.parseOptionalLParen()))
    return failure(parseSum(parser, size) || parser.parseRParen());
  Attribute given;
  if (OptionalParseResult parsed = parser.parseOptionalAttribute(given);
      parsed.has_value() && failed(*parsed))
    return failure();
  if (auto type = dyn_cast_or_null<TypeAttr>(given); type && element) {
    *element = type.getValue();
    return success();
  }
  if (!given || !isSmallInteger(given) || isa<BoolAttr>(given))
    return parser.emitError(location, "expected an integer, an alias of one, "
                                      "or an expression in parentheses");
  return narrow(parser, location,
                cast<IntegerAttr>(given).getValue().getSExtValue(), size);
}

ParseResult kopt::parseSize(AsmParser &parser, int32_t &size) {
  return parseSizeOrType(parser, size, nullptr);
}

static ParseResult parseFactor(AsmParser &parser, int32_t &factor) {
  StringRef function;
  if (failed(parser.parseOptionalKeyword(&function, {"min", "max"})))
    return parseSize(parser, factor);
  int32_t other = 0;
  if (parser.parseLParen() || parseSum(parser, factor) || parser.parseComma() ||
      parseSum(parser, other) || parser.parseRParen())
    return failure();
  factor =
      function == "min" ? std::min(factor, other) : std::max(factor, other);
  return success();
}

static ParseResult parseProduct(AsmParser &parser, int32_t &product) {
  if (parseFactor(parser, product))
    return failure();
  while (true) {
    SMLoc location = parser.getCurrentLocation();
    StringRef operation = succeeded(parser.parseOptionalStar())    ? "*"
                          : succeeded(parser.parseOptionalSlash()) ? "/"
                                                                   : "";
    if (operation.empty() && failed(parser.parseOptionalKeyword(
                                 &operation, {"floordiv", "ceildiv"})))
      return success();
    int32_t factor = 0;
    if (parseFactor(parser, factor))
      return failure();
    int64_t left = product, right = factor;
    if (operation != "*" && !right)
      return parser.emitError(location, "this divides ") << left << " by 0";
    if (operation == "/" && left % right)
      return parser.emitError(location)
             << left << " is not a multiple of " << right
             << "; to round, use floordiv or ceildiv";
    if (narrow(parser, location,
               operation == "*"         ? left * right
               : operation == "ceildiv" ? llvm::divideCeilSigned(left, right)
                                        : llvm::divideFloorSigned(left, right),
               product))
      return failure();
  }
}

static ParseResult parseSum(AsmParser &parser, int32_t &sum) {
  if (parseProduct(parser, sum))
    return failure();
  while (true) {
    SMLoc location = parser.getCurrentLocation();
    int64_t sign = succeeded(parser.parseOptionalPlus())    ? 1
                   : succeeded(parser.parseOptionalMinus()) ? -1
                                                            : 0;
    if (!sign)
      return success();
    int32_t term = 0;
    if (parseProduct(parser, term) ||
        narrow(parser, location, sum + sign * term, sum))
      return failure();
  }
}

ParseResult kopt::parseShape(AsmParser &parser, SmallVectorImpl<int64_t> &shape,
                             Type &element) {
  while (true) {
    SMLoc location = parser.getCurrentLocation();
    int32_t size = 0;
    if (parseSizeOrType(parser, size, &element))
      return failure();
    if (element)
      return success();
    if (size < 0)
      return parser.emitError(location, "a size must not be negative, got ")
             << size;
    shape.push_back(size);
    if (parser.parseXInDimensionList())
      return failure();
  }
}

static Attribute makeInteger(AsmParser &parser, Type type, int64_t value) {
  if (type && !type.isIndex() && !type.isSignlessInteger(32) &&
      !type.isSignlessInteger(64)) {
    parser.emitError(parser.getNameLoc(),
                     "a size is an i32, an i64 or an index, got ")
        << type;
    return {};
  }
  return IntegerAttr::get(type ? type : parser.getBuilder().getI32Type(),
                          value);
}

Attribute kopt::parseParameter(AsmParser &parser, Type type) {
  StringRef name;
  int32_t fallback = 0;
  if (parser.parseLess() || parser.parseKeyword(&name) || parser.parseEqual() ||
      parseSum(parser, fallback) || parser.parseGreater())
    return {};
  Parameters *given =
      parser.getContext()->getLoadedDialect<KoptDialect>()->parameters;
  return makeInteger(parser, type,
                     given ? given->declare(name, fallback) : fallback);
}

Attribute kopt::parseComputedSize(AsmParser &parser, Type type) {
  int32_t size = 0;
  if (parser.parseLess() || parseSum(parser, size) || parser.parseGreater())
    return {};
  return makeInteger(parser, type, size);
}

Attribute kopt::parseComputedSizes(AsmParser &parser) {
  SmallVector<int32_t> sizes;
  if (parser.parseCommaSeparatedList(AsmParser::Delimiter::LessGreater, [&] {
        return parseSum(parser, sizes.emplace_back());
      }))
    return {};
  return parser.getBuilder().getDenseI32ArrayAttr(sizes);
}

Type kopt::parseSizedMemRef(AsmParser &parser) {
  SMLoc location = parser.getCurrentLocation();
  SmallVector<int64_t> shape;
  Type element;
  Attribute space;
  if (parser.parseLess() || parseShape(parser, shape, element) ||
      (succeeded(parser.parseOptionalComma()) &&
       parser.parseAttribute(space)) ||
      parser.parseGreater())
    return {};
  return parser.getChecked<MemRefType>(location, ArrayRef(shape), element,
                                       MemRefLayoutAttrInterface(), space);
}

Type kopt::parseSizedVector(AsmParser &parser) {
  SMLoc location = parser.getCurrentLocation();
  SmallVector<int64_t> shape;
  Type element;
  if (parser.parseLess() || parseShape(parser, shape, element) ||
      parser.parseGreater())
    return {};
  return parser.getChecked<VectorType>(location, ArrayRef(shape), element);
}
