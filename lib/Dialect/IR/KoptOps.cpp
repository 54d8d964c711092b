//===- KoptOps.cpp - Syntax and verifiers of kopt's ops -------------------===//

#include "Dialect/IR/AddressSpace.h"
#include "Dialect/IR/PrintedTypes.h"
#include "Dialect/IR/RoleSpans.h"
#include "Dialect/IR/Sizes.h"
#include "Dialect/IR/TmaOps.h"
#include "Dialect/IR/TmemTiles.h"
#include "Dialect/IR/ViewIndices.h"
#include "Support/Spelling.h"
#include "kopt/Dialect/IR/Kopt.h"
#include "kopt/Hardware/Arch.h"

#include "mlir/IR/TypeUtilities.h"

using namespace kopt;
using namespace mlir;

static ParseResult parseCount(OpAsmParser &parser, IntegerAttr &count) {
  int32_t value = 0;
  if (parseSize(parser, value))
    return failure();
  count = parser.getBuilder().getI32IntegerAttr(value);
  return success();
}

static void printCount(OpAsmPrinter &printer, Operation *, IntegerAttr count) {
  printer << count.getValue().getSExtValue();
}

static ParseResult parseKeyword(OpAsmParser &parser, StringAttr &keyword) {
  std::string text;
  ParseResult result = parser.parseKeywordOrString(&text);
  keyword = parser.getBuilder().getStringAttr(text);
  return result;
}

static void printKeyword(OpAsmPrinter &printer, Operation *,
                         StringAttr keyword) {
  printer.printKeywordOrString(keyword);
}

/// Reads an integer or a nested tuple of them. `nesting` records the brackets.
static ParseResult parseTuple(OpAsmParser &parser,
                              SmallVectorImpl<int64_t> &leaves,
                              std::string &nesting) {
  if (failed(parser.parseOptionalLParen())) {
    nesting += '.';
    return parser.parseInteger(leaves.emplace_back());
  }
  nesting += '(';
  if (parser.parseCommaSeparatedList(
          [&] { return parseTuple(parser, leaves, nesting); }))
    return failure();
  nesting += ')';
  return parser.parseRParen();
}

static ParseResult parseBufferType(OpAsmParser &parser, Type &type) {
  SMLoc location = parser.getCurrentLocation();
  if (failed(parser.parseOptionalKeyword("layout")))
    return parser.parseColonType(type);
  SmallVector<int64_t> shape, strides;
  std::string shapeNesting, strideNesting;
  Type element;
  if (parseTuple(parser, shape, shapeNesting) || parser.parseColon() ||
      parseTuple(parser, strides, strideNesting) || parser.parseKeyword("of") ||
      parser.parseType(element))
    return failure();
  if (shapeNesting != strideNesting)
    return parser.emitError(
        location, "a layout's shape and strides must be nested alike");
  if (*llvm::min_element(shape) < 0)
    return parser.emitError(location,
                            "a buffer's sizes must not be negative, got ")
           << *llvm::min_element(shape);
  type = parser.getChecked<MemRefType>(
      location, shape, element,
      StridedLayoutAttr::get(parser.getContext(), 0, strides),
      parser.getBuilder().getI64IntegerAttr(kSharedSpace));
  return success(bool(type));
}

static void printBufferType(OpAsmPrinter &printer, Operation *, Type type) {
  printer << ": " << type;
}

#define GET_OP_CLASSES
#include "kopt/Dialect/IR/KoptOps.cpp.inc"

static LogicalResult report(Operation *op, llvm::Error error) {
  return error ? op->emitOpError(toString(std::move(error))) : success();
}

//===----------------------------------------------------------------------===//
// Shared memory
//===----------------------------------------------------------------------===//

static llvm::Expected<Swizzle> patternOf(SmemAllocOp op) {
  if (op.getSwizzle() && op.getSwizzleBits())
    return llvm::createStringError(
        "a buffer has one swizzle, got both 'swizzle' and 'swizzle_bits'");
  if (op.getSwizzle())
    return Swizzle::ofMode(*op.getSwizzle());
  return op.getSwizzleBits() ? Swizzle::ofBits(*op.getSwizzleBits())
                             : Swizzle();
}

Swizzle SmemAllocOp::getPattern() { return cantFail(patternOf(*this)); }

Extent SmemAllocOp::getExtent() {
  return cantFail(extentOf(getType(), getAlignment(), getPattern()));
}

LogicalResult SmemAllocOp::verify() {
  llvm::Expected<Swizzle> pattern = patternOf(*this);
  return report(
      *this, pattern ? extentOf(getType(), getAlignment(), *pattern).takeError()
                     : pattern.takeError());
}

LogicalResult kopt::verifyIndices(Operation *op, MemRefType type,
                                  ValueRange indices) {
  if (int64_t(indices.size()) != type.getRank())
    return op->emitOpError() << "needs one index for each of " << type.getRank()
                             << " dimensions, got " << indices.size();
  if (!type.isStrided())
    return op->emitOpError() << "needs a strided layout, got " << type;
  return report(
      op, extentOf(MemRefType::get({8}, type.getElementType())).takeError());
}

static std::optional<PlacedMember> findMember(const AggregateLayout &layout,
                                              StringRef name) {
  const auto *found = llvm::find_if(
      layout.members, [&](auto &placed) { return placed.member.name == name; });
  return found == layout.members.end() ? std::nullopt : std::optional(*found);
}

PlacedMember SmemFieldOp::getPlacedMember() {
  return *findMember(*layoutOf(getView().getType().getElementType()),
                     getMember());
}

LogicalResult SmemFieldOp::verify() {
  MemRefType source = getView().getType();
  std::optional<AggregateLayout> layout = layoutOf(source.getElementType());
  if (!layout)
    return emitOpError() << "needs a memref of a struct or union, got "
                         << source;
  std::optional<PlacedMember> placed = findMember(*layout, getMember());
  if (!placed) {
    auto names = llvm::map_to_vector(layout->members, [](auto &other) {
      return other.member.name.getValue();
    });
    return emitOpError() << "finds no member '" << getMember()
                         << "'; did you mean '"
                         << nearestSpelling(getMember(), names) << "'?";
  }
  auto array = dyn_cast<MemRefType>(placed->member.type);
  MemRefType expected =
      MemRefType::Builder(array ? array
                                : MemRefType::get({}, placed->member.type))
          .setMemorySpace(source.getMemorySpace());
  if (getType() != expected)
    return emitOpError() << "must have the member's type " << expected
                         << ", got " << getType();
  return verifyIndices(*this, source, getIndices());
}

template <typename Op>
static LogicalResult verifyAccessor(Op op) {
  if (op.getSwizzleBits() &&
      failed(report(op, Swizzle::ofBits(*op.getSwizzleBits()).takeError())))
    return failure();
  return verifyIndices(op, op.getView().getType(), op.getIndices());
}

template <typename Op>
static LogicalResult verifyTransfer(Op op) {
  MemRefType type = op.getView().getType();
  Type element = type.getElementType(), value = op.getValue().getType();
  if (failed(verifyAccessor(op)))
    return failure();
  if (!isa<IntegerType, IndexType, FloatType, VectorType>(element))
    return op.emitOpError() << "needs numeric elements, got " << element
                            << "; take a member with kopt.smem.field";
  if (value == element)
    return success();
  auto vector = dyn_cast<VectorType>(value);
  if (!vector || vector.getRank() != 1 || vector.isScalable() ||
      vector.getElementType() != element || !element.isIntOrFloat())
    return op.emitOpError()
           << "moves " << element << " or a 1-D vector of it, got " << value;
  uint64_t bits = vector.getNumElements() * element.getIntOrFloatBitWidth();
  if (bits < 8 || !llvm::isPowerOf2_64(bits) || element.isInteger(1))
    return op.emitOpError()
           << "needs a vector whose size in bytes is a power of two, got "
           << value;
  if (type.getRank() == 0 || !type.isLastDimUnitStride())
    return op.emitOpError()
           << "needs a contiguous last dimension for a vector, got " << type;
  return success();
}

LogicalResult SmemAddressOp::verify() { return verifyAccessor(*this); }
LogicalResult SmemLoadOp::verify() { return verifyTransfer(*this); }
LogicalResult SmemStoreOp::verify() { return verifyTransfer(*this); }

LogicalResult SmemDescriptorOp::verify() {
  MemRefType type = getView().getType();
  if (failed(verifyAccessor(*this)))
    return failure();
  if (type.getRank() < 2 || !type.isLastDimUnitStride() ||
      packedBitsOf(type.getElementType()) ||
      llvm::any_of(type.getStridesAndOffset().first, ShapedType::isDynamic))
    return emitOpError() << "needs a matrix of whole-byte elements with static "
                            "strides and contiguous rows, got "
                         << type;
  return success();
}

//===----------------------------------------------------------------------===//
// Registers
//===----------------------------------------------------------------------===//

static LogicalResult verifyCount(Operation *op, int64_t count) {
  if (count % kRegisterGranule == 0 && count >= kMinRegisterCount &&
      count <= kMaxRegisterCount)
    return success();
  return op->emitOpError() << "register count must be a multiple of "
                           << kRegisterGranule << " in [" << kMinRegisterCount
                           << ", " << kMaxRegisterCount << "], got " << count;
}

LogicalResult RegAllocOp::verify() { return verifyCount(*this, getCount()); }
LogicalResult RegDeallocOp::verify() { return verifyCount(*this, getCount()); }

ParseResult WarpSpecializeOp::parse(OpAsmParser &parser,
                                    OperationState &state) {
  Builder &builder = parser.getBuilder();
  SmallVector<int32_t> warpgroups, warps, registers;
  SmallVector<Attribute> names;
  if (parser.parseOptionalAttrDictWithKeyword(state.attributes) ||
      parser.parseKeyword("role"))
    return failure();
  do {
    std::string name;
    std::ignore = parser.parseOptionalString(&name);
    names.push_back(builder.getStringAttr(name));
    SmallVector<OpAsmParser::Argument> arguments;
    if (parser.parseArgumentList(arguments,
                                 OpAsmParser::Delimiter::OptionalParen))
      return failure();
    warpgroups.push_back(0);
    warps.push_back(0);
    bool countsWarps = succeeded(parser.parseOptionalKeyword("warps"));
    if ((!countsWarps && parser.parseKeyword("warpgroups", " or 'warps'")) ||
        parseSize(parser, (countsWarps ? warps : warpgroups).back()))
      return failure();
    bool hasCount = succeeded(parser.parseOptionalKeyword("registers"));
    registers.push_back(hasCount ? kAuto : kNoCount);
    SMLoc location = parser.getCurrentLocation();
    if (hasCount && failed(parser.parseOptionalKeyword("auto"))) {
      if (parseSize(parser, registers.back()))
        return failure();
      if (registers.back() <= kAuto)
        return parser.emitError(location,
                                "register count must be 'auto' or at least ")
               << kMinRegisterCount << ", got " << registers.back();
    }
    for (OpAsmParser::Argument &argument : arguments)
      argument.type = builder.getIndexType();
    Region &role = *state.addRegion();
    if (parser.parseRegion(role, arguments))
      return failure();
    if (role.empty())
      role.emplaceBlock();
  } while (succeeded(parser.parseOptionalKeyword("role")));
  state.addAttribute(getWarpgroupsAttrName(state.name),
                     builder.getDenseI32ArrayAttr(warpgroups));
  if (llvm::is_contained(warpgroups, 0))
    state.addAttribute(kWarpsAttr, builder.getDenseI32ArrayAttr(warps));
  state.addAttribute(getRegistersAttrName(state.name),
                     builder.getDenseI32ArrayAttr(registers));
  state.addAttribute(getNamesAttrName(state.name), builder.getArrayAttr(names));
  return success();
}

void WarpSpecializeOp::print(OpAsmPrinter &printer) {
  printer.printOptionalAttrDictWithKeyword(
      (*this)->getAttrs(), {"warpgroups", "registers", "names", kWarpsAttr});
  for (auto [index, role] : llvm::enumerate(getRoles())) {
    printer.printNewline();
    printer << "role ";
    if (getNames() && !cast<StringAttr>((*getNames())[index]).empty())
      printer << (*getNames())[index] << " ";
    if (role.getNumArguments())
      printer << "(" << role.getArgument(0) << ") ";
    int32_t count = getRegisters()[index];
    if (getWarpgroups()[index])
      printer << "warpgroups " << getWarpgroups()[index] << " ";
    else
      printer << "warps " << (*getWarps())[index] << " ";
    if (count != kNoCount)
      printer << "registers "
              << (count == kAuto ? "auto" : std::to_string(count)) << " ";
    printer.printRegion(role, /*printEntryBlockArgs=*/false);
  }
}

LogicalResult WarpSpecializeOp::verify() {
  size_t roles = getRoles().size();
  if (!roles || getWarpgroups().size() != roles ||
      getRegisters().size() != roles ||
      (getWarps() && getWarps()->size() != roles) ||
      (getNames() && getNames()->size() != roles))
    return emitOpError() << "needs a role, and one count of warpgroups and of "
                            "registers for each";
  constexpr int64_t kMost = kMaxThreadsPerBlock / kWarpgroupSize;
  bool fits = llvm::all_of(llvm::enumerate(getWarpgroups()), [&](auto role) {
    int32_t warps = getWarps() ? (*getWarps())[role.index()] : 0;
    return role.value() ? role.value() > 0 && role.value() <= kMost && !warps
                        : warps > 0 && warps <= kMost * kWarpsPerWarpgroup;
  });
  if (!fits || warpsOf(*this) > kMost * kWarpsPerWarpgroup)
    return emitOpError()
           << "needs at least 1 warpgroup, or 1 warp, in each role and at most "
           << kMost << " in all";
  if ((*this)->getParentOfType<WarpSpecializeOp>())
    return emitOpError()
           << "must be run by the whole block, so it cannot be inside a role";
  for (auto [role, count] : llvm::zip(getRoles(), getRegisters())) {
    if (role.getNumArguments() > 1 ||
        (role.getNumArguments() && !role.getArgument(0).getType().isIndex()))
      return emitOpError() << "gives a role one index argument or none";
    if (count != kAuto && count != kNoCount &&
        failed(verifyCount(*this, count)))
      return failure();
  }
  return success();
}

//===----------------------------------------------------------------------===//
// The launch
//===----------------------------------------------------------------------===//

LogicalResult IndexOp::verify() {
  constexpr StringLiteral kKinds[] = {"thread",  "block",    "blocks",
                                      "cluster", "clusters", "rank"};
  if (!llvm::is_contained(kKinds, getKind()))
    return emitOpError() << "needs one of "
                         << llvm::join(ArrayRef(kKinds), ", ") << ", got '"
                         << getKind() << "'";
  if (getDimension() < 0 || getDimension() > (getKind() == "rank" ? 0 : 2))
    return emitOpError() << "has no dimension " << getDimension();
  return success();
}

LogicalResult PrintOp::verify() {
  for (Type type : getValues().getTypes())
    if (!printedTypeOf(type))
      return emitOpError() << "prints integers of at most 64 bits, indices, "
                              "floats and vectors of at most 4096 of them, got "
                           << type;
  return success();
}

LogicalResult RequireOp::verify() {
  if (getMessage().trim().empty())
    return emitOpError("needs a message that says what it requires");
  return success();
}
