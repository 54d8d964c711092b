//===- RingOps.cpp - The types of rings and tensor maps, and their ops ----===//

#include "Dialect/IR/Sizes.h"
#include "Dialect/IR/TmemTiles.h"

#include "mlir/IR/DialectImplementation.h"

using namespace kopt;
using namespace mlir;

using EmitError = function_ref<InFlightDiagnostic()>;

static ParseResult parseSwizzle(AsmParser &parser, int64_t &swizzle) {
  int32_t bytes = 0;
  ParseResult result = parseSize(parser, bytes);
  swizzle = bytes;
  return result;
}

Type RingType::parse(AsmParser &parser) {
  SMLoc location = parser.getCurrentLocation();
  int32_t stages = 0;
  SmallVector<Member> members;
  auto parseMember = [&]() -> ParseResult {
    Member &member = members.emplace_back();
    std::string name;
    if (OptionalParseResult bare = parser.parseOptionalType(member.type);
        bare.has_value() ? failed(*bare)
                         : parser.parseKeywordOrString(&name) ||
                               parser.parseColonType(member.type))
      return failure();
    member.name = parser.getBuilder().getStringAttr(name);
    return succeeded(parser.parseOptionalKeyword("swizzle"))
               ? parseSwizzle(parser, member.swizzle)
               : success();
  };
  if (parser.parseLess() || parseSize(parser, stages) ||
      parser.parseKeyword("x") ||
      parser.parseCommaSeparatedList(AsmParser::Delimiter::Paren,
                                     parseMember) ||
      parser.parseGreater())
    return {};
  return parser.getChecked<RingType>(location, parser.getContext(),
                                     int64_t(stages), ArrayRef(members));
}

void RingType::print(AsmPrinter &printer) const {
  printer << "<" << getStages() << " x (";
  llvm::interleaveComma(getMembers(), printer, [&](const Member &member) {
    // In quotes, as a name may be that of a type.
    if (!member.name.empty())
      printer << member.name << ": ";
    printer << member.type;
    if (member.swizzle)
      printer << " swizzle " << member.swizzle;
  });
  printer << ")>";
}

static LogicalResult verifySwizzle(EmitError emitError, int64_t swizzle) {
  if (!llvm::is_contained({0, 32, 64, 128}, swizzle))
    return emitError() << "swizzle must be 32, 64 or 128, got " << swizzle;
  return success();
}

LogicalResult RingType::verify(EmitError emitError, int64_t stages,
                               ArrayRef<Member> members) {
  constexpr int64_t kMostStages = 32;
  if (stages < 1 || stages > kMostStages || members.empty())
    return emitError() << "a ring has 1 to " << kMostStages
                       << " stages of at least one member, got " << stages
                       << " of " << members.size();
  for (const Member &member : members) {
    if (isTmemTile(member.type) && !member.swizzle)
      continue;
    auto tile = dyn_cast<MemRefType>(member.type);
    if (!isSharedMemRef(member.type) || !tile || !tile.hasStaticShape() ||
        !tile.getLayout().isIdentity())
      return emitError() << "a ring's member must be a static, row-major "
                            "memref in shared memory, or a tile of tensor "
                            "memory with no swizzle, got "
                         << member.type;
    if (llvm::Error error = extentOf(tile).takeError())
      return emitError() << toString(std::move(error));
    if (failed(verifySwizzle(emitError, member.swizzle)))
      return failure();
  }
  return success();
}

Type TensorMapType::parse(AsmParser &parser) {
  SMLoc location = parser.getCurrentLocation();
  SmallVector<int64_t> box;
  Type element;
  int64_t swizzle = 0;
  if (parser.parseLess() || parseShape(parser, box, element) ||
      (succeeded(parser.parseOptionalComma()) &&
       (parser.parseKeyword("swizzle") || parser.parseEqual() ||
        parseSwizzle(parser, swizzle))) ||
      parser.parseGreater())
    return {};
  return parser.getChecked<TensorMapType>(location, parser.getContext(),
                                          ArrayRef(box), element, swizzle);
}

void TensorMapType::print(AsmPrinter &printer) const {
  printer << "<";
  printer.printDimensionList(getBox());
  printer << "x" << getElement();
  if (getSwizzle())
    printer << ", swizzle = " << getSwizzle();
  printer << ">";
}

LogicalResult TensorMapType::verify(EmitError emitError, ArrayRef<int64_t> box,
                                    Type element, int64_t swizzle) {
  constexpr int64_t kHighestRank = 5, kLargestSize = 256, kRowUnit = 16;
  if (!element.isIntOrFloat() ||
      !llvm::is_contained({8u, 16u, 32u, 64u}, element.getIntOrFloatBitWidth()))
    return emitError() << "a tensor map's element must be a number of 8, 16, "
                          "32 or 64 bits, got "
                       << element;
  if (box.empty() || box.size() > kHighestRank || *llvm::min_element(box) < 1 ||
      *llvm::max_element(box) > kLargestSize)
    return emitError() << "a tensor map's box must have 1 to " << kHighestRank
                       << " sizes of 1 to " << kLargestSize;
  int64_t rowBytes = box.back() * element.getIntOrFloatBitWidth() / 8;
  if (failed(verifySwizzle(emitError, swizzle)))
    return failure();
  if (swizzle ? rowBytes != swizzle : rowBytes % kRowUnit)
    return emitError() << "a row of a tensor map's box must be "
                       << (swizzle ? "as wide as its swizzle"
                                   : "a multiple of 16 bytes")
                       << ", got " << rowBytes << " bytes";
  return success();
}

uint64_t kopt::boxBytesOf(TensorMapType map) {
  return ShapedType::getNumElements(map.getBox()) *
         map.getElement().getIntOrFloatBitWidth() / 8;
}

static LogicalResult inferTiles(Value ring, SmallVectorImpl<Type> &types) {
  auto type = dyn_cast<RingType>(ring.getType());
  for (const Member &member : type ? type.getMembers() : ArrayRef<Member>())
    types.push_back(member.type);
  return success(type != nullptr);
}

LogicalResult RingAcquireOp::inferReturnTypes(MLIRContext *,
                                              std::optional<Location>,
                                              Adaptor adaptor,
                                              SmallVectorImpl<Type> &types) {
  return inferTiles(adaptor.getRing(), types);
}

LogicalResult RingWaitOp::inferReturnTypes(MLIRContext *,
                                           std::optional<Location>,
                                           Adaptor adaptor,
                                           SmallVectorImpl<Type> &types) {
  return inferTiles(adaptor.getRing(), types);
}
