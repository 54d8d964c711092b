//===- TmaOps.cpp - Syntax and verifiers of TMA's copies ------------------===//

#include "Dialect/IR/TmaOps.h"

#include "Dialect/IR/BytecodeVersion.h"
#include "kopt/Dialect/IR/Kopt.h"

#include "mlir/Dialect/MemRef/Utils/MemRefUtils.h"

using namespace kopt;
using namespace mlir;

static ParseResult parseBox(OpAsmParser &parser, ParsedOperand &map,
                            SmallVectorImpl<ParsedOperand> &coordinates) {
  return failure(
      parser.parseOperand(map) ||
      parser.parseOperandList(coordinates, OpAsmParser::Delimiter::Square));
}

static ParseResult parseTile(OpAsmParser &parser, ParsedOperand &tile,
                             SmallVectorImpl<ParsedOperand> &row,
                             UnitAttr &hasRow) {
  if (parser.parseOperand(tile))
    return failure();
  if (failed(parser.parseOptionalLSquare()))
    return success();
  hasRow = parser.getBuilder().getUnitAttr();
  return failure(parser.parseOperand(row.emplace_back()) ||
                 parser.parseRSquare());
}

ParseResult kopt::parseLoadOperands(OpAsmParser &parser, ParsedOperand &map,
                                    SmallVectorImpl<ParsedOperand> &coordinates,
                                    ParsedOperand &tile, UnitAttr &hasRow) {
  return failure(parseBox(parser, map, coordinates) || parser.parseComma() ||
                 parseTile(parser, tile, coordinates, hasRow));
}

ParseResult
kopt::parseStoreOperands(OpAsmParser &parser, ParsedOperand &map,
                         SmallVectorImpl<ParsedOperand> &coordinates,
                         ParsedOperand &tile, UnitAttr &hasRow) {
  SmallVector<ParsedOperand, 1> row;
  if (parseTile(parser, tile, row, hasRow) || parser.parseComma() ||
      parseBox(parser, map, coordinates))
    return failure();
  coordinates.append(row);
  return success();
}

static void printTile(OpAsmPrinter &printer, Value tile, ValueRange coordinates,
                      UnitAttr hasRow) {
  printer << tile;
  if (hasRow)
    printer << "[" << coordinates.back() << "]";
}

void kopt::printLoadOperands(OpAsmPrinter &printer, Operation *, Value map,
                             ValueRange coordinates, Value tile,
                             UnitAttr hasRow) {
  printer << map << "[" << coordinates.drop_back(bool(hasRow)) << "], ";
  printTile(printer, tile, coordinates, hasRow);
}

void kopt::printStoreOperands(OpAsmPrinter &printer, Operation *, Value map,
                              ValueRange coordinates, Value tile,
                              UnitAttr hasRow) {
  printTile(printer, tile, coordinates, hasRow);
  printer << ", " << map << "[" << coordinates.drop_back(bool(hasRow)) << "]";
}

LogicalResult TmaLoadOp::readProperties(DialectBytecodeReader &reader,
                                        OperationState &state) {
  auto &properties = state.getOrAddProperties<Properties>();
  FailureOr<const DialectVersion *> version =
      reader.getDialectVersion<KoptDialect>();
  if (failed(reader.readOptionalAttribute(properties.multicast)))
    return failure();
  if (succeeded(version) &&
      static_cast<const BytecodeVersion *>(*version)->number < 2)
    return success();
  return failure(failed(reader.readOptionalAttribute(properties.cache)) ||
                 failed(reader.readOptionalAttribute(properties.has_row)));
}

void TmaLoadOp::writeProperties(DialectBytecodeWriter &writer) {
  writer.writeOptionalAttribute(getMulticastAttr());
  writer.writeOptionalAttribute(getCacheAttr());
  writer.writeOptionalAttribute(getHasRowAttr());
}

/// The tile's shape depends on the kernel's cluster size, so kopt-lower-rings
/// checks it.
template <typename Op>
static LogicalResult verifyCopy(Op op) {
  size_t rank = op.getMap().getType().getBox().size();
  if (op.getCoordinates().size() != rank + op.getHasRow())
    return op.emitOpError()
           << "needs " << rank << " coordinates for its map, got "
           << int64_t(op.getCoordinates().size()) - op.getHasRow();
  if (!memref::isStaticShapeAndContiguousRowMajor(op.getTile().getType()))
    return op.emitOpError()
           << "needs a static, contiguous tile, got " << op.getTile().getType();
  if (op.getCache() &&
      !llvm::is_contained({"evict_first", "evict_normal", "evict_last"},
                          *op.getCache()))
    return op.emitOpError()
           << R"(needs a cache policy of "evict_first", "evict_normal" or "evict_last", got ")"
           << *op.getCache() << "\"";
  return success();
}

LogicalResult TmaLoadOp::verify() {
  if (getMulticast() &&
      !llvm::is_contained({"cluster", "x", "y"}, *getMulticast()))
    return emitOpError()
           << R"(needs a multicast of "cluster", "x" or "y", got ")"
           << *getMulticast() << "\"";
  return verifyCopy(*this);
}

/// The hardware also has the minimum and the maximum of integers. Those depend
/// on a sign that the host puts into the map, where kopt cannot check it.
static SmallVector<StringRef> reductionsOf(Type element) {
  if (element.isInteger(32))
    return {"add", "and", "or", "xor"};
  if (element.isF16() || element.isBF16())
    return {"add", "min", "max"};
  if (element.isF32())
    return {"add"};
  return {};
}

LogicalResult TmaStoreOp::verify() {
  Type element = getMap().getType().getElement();
  SmallVector<StringRef> known = reductionsOf(element);
  if (getReduce() && !llvm::is_contained(known, *getReduce()))
    return emitOpError() << "cannot reduce " << element << " with \""
                         << *getReduce() << "\"; "
                         << (known.empty()
                                 ? "use f16, bf16, f32 or i32"
                                 : "that type has " + llvm::join(known, ", "));
  return verifyCopy(*this);
}
