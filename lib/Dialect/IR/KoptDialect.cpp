//===- KoptDialect.cpp - The dialect, its attributes and its types --------===//

#include "Dialect/IR/Attributes.h"
#include "Dialect/IR/BytecodeVersion.h"
#include "Dialect/IR/Sizes.h"
#include "Report/Catalogue.h"
#include "Support/Spelling.h"
#include "kopt/Dialect/IR/Kopt.h"

#include "mlir/Bytecode/BytecodeImplementation.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/DialectImplementation.h"
#include "mlir/Transforms/InliningUtils.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace kopt;
using namespace mlir;

#include "kopt/Dialect/IR/KoptOpsDialect.cpp.inc"

#define GET_TYPEDEF_CLASSES
#include "kopt/Dialect/IR/KoptOpsTypes.cpp.inc"

namespace {

/// An op makes one buffer for each call path, so inlining changes nothing.
struct InlineAnywhere : DialectInlinerInterface {
  using DialectInlinerInterface::DialectInlinerInterface;
  bool isLegalToInline(Operation *, Region *, bool, IRMapping &) const final {
    return true;
  }
  bool isLegalToInline(Region *, Region *source, bool,
                       IRMapping &) const final {
    return source->hasOneBlock();
  }
};

/// Bytecode records the dialect's version, so that a later kopt can upgrade it.
struct VersionedBytecode : BytecodeDialectInterface {
  explicit VersionedBytecode(Dialect *dialect)
      : BytecodeDialectInterface(dialect) {}
  static constexpr uint64_t kVersion = 2;

  void writeVersion(DialectBytecodeWriter &writer) const final {
    writer.writeVarInt(kVersion);
  }

  std::unique_ptr<DialectVersion>
  readVersion(DialectBytecodeReader &reader) const final {
    uint64_t version = 0;
    if (succeeded(reader.readVarInt(version)) && version <= kVersion)
      return std::make_unique<BytecodeVersion>(version);
    reader.emitError("the bytecode needs a newer kopt: its dialect version is ")
        << version;
    return nullptr;
  }
};

std::string describeUnknown(StringRef name, ArrayRef<StringRef> known) {
  auto own = llvm::filter_to_vector(
      known, [](StringRef other) { return other != "operandSegmentSizes"; });
  std::string text = "has no attribute '" + name.str() + "'";
  if (own.empty())
    return text + ", and takes none";
  return text + "; did you mean '" + nearestSpelling(name, own).str() + "'?";
}

/// MLIR drops an unknown key of the generic form's `<{...}>` as it parses, so
/// no verifier ever sees it. This class is registered in the op's place.
template <typename Op>
struct WithKnownProperties : Op {
  using Op::Op;
  static TypeID resolveTypeID() { return TypeID::get<Op>(); }

  template <typename Properties>
  static LogicalResult
  setPropertiesFromAttr(Properties &properties, Attribute given,
                        function_ref<InFlightDiagnostic()> emitError) {
    if (auto keys = dyn_cast<DictionaryAttr>(given))
      for (NamedAttribute key : keys)
        if (key.getName() != "operand_segment_sizes" &&
            !llvm::is_contained(Op::getAttributeNames(), key.getName()))
          return emitError()
                 << "the op "
                 << describeUnknown(key.getName(), Op::getAttributeNames());
    return Op::setPropertiesFromAttr(properties, given, emitError);
  }
};

template <typename... Ops>
void registerOps(Dialect &dialect) {
  (RegisteredOperationName::insert<WithKnownProperties<Ops>>(dialect), ...);
}

} // namespace

LogicalResult kopt::verifyAttributeNames(Operation *op) {
  SmallVector<StringRef> known(llvm::map_range(
      op->getName().getAttributeNames(), std::mem_fn(&StringAttr::getValue)));
  // These two are discardable attributes, because one more property would
  // change the op's bytecode.
  if (isa<WarpSpecializeOp>(op))
    known.push_back(WarpSpecializeOp::kWarpsAttr);
  if (isa<WgmmaStoreOp>(op))
    known.push_back("swizzle_bits");
  for (NamedAttribute attribute : op->getDiscardableAttrs())
    if (StringRef name = attribute.getName();
        !name.contains('.') && !llvm::is_contained(known, name))
      return op->emitOpError(describeUnknown(name, known));
  return success();
}

static LogicalResult verifyFindingIds(Operation *op, NamedAttribute attribute) {
  StringRef name = attribute.getName();
  auto ids = dyn_cast<ArrayAttr>(attribute.getValue());
  if (!ids || !llvm::all_of(ids, llvm::IsaPred<StringAttr>))
    return op->emitOpError() << "needs a list of finding ids in " << name
                             << ", got " << attribute.getValue();
  for (StringRef id : ids.getAsValueRange<StringAttr>())
    if (!findRule(id))
      return op->emitOpError()
             << "has the unknown finding id '" << id << "' in " << name
             << "; did you mean '" << nearestRuleId(id) << "'?";
  if (name == kDenyAttr && !isa<ModuleOp>(op) &&
      op->getName().getStringRef() != "gpu.module")
    return op->emitOpError()
           << "cannot have " << name << ", which belongs on the module";
  return success();
}

void KoptDialect::initialize() {
  registerOps<
#define GET_OP_LIST
#include "kopt/Dialect/IR/KoptOps.cpp.inc"
      >(*this);
  addTypes<StructType, UnionType, RingType, TensorMapType>();
  registerAttributes();
  addInterfaces<InlineAnywhere, VersionedBytecode>();
}

Type KoptDialect::parseType(DialectAsmParser &parser) const {
  SMLoc location = parser.getCurrentLocation();
  StringRef name;
  Type type;
  if (generatedTypeParser(parser, &name, type).has_value())
    return type;
  if (name == "memref")
    return parseSizedMemRef(parser);
  if (name == "vector")
    return parseSizedVector(parser);
  parser.emitError(location)
      << "unknown type `" << name << "` in dialect `kopt`";
  return {};
}

void KoptDialect::printType(Type type, DialectAsmPrinter &printer) const {
  std::ignore = generatedTypePrinter(type, printer);
}

bool kopt::isSmallInteger(Attribute attribute) {
  auto integer = dyn_cast<IntegerAttr>(attribute);
  return integer && integer.getValue().isSignedIntN(64);
}

LogicalResult KoptDialect::verifyOperationAttribute(Operation *op,
                                                    NamedAttribute attribute) {
  const StringRef known[] = {kLayoutAttr,    kPlanAttr,    kRetiredPoolAttr,
                             kSignatureAttr, kRolesAttr,   kRoleAttr,
                             kOffsetAttr,    kAllowAttr,   kDenyAttr,
                             kReportAttr,    kAdoptedAttr, kRoleNamesAttr,
                             kDrainedAttr,   kTmemPlanAttr};
  StringRef name = attribute.getName();
  if (!llvm::is_contained(known, name))
    return op->emitError() << "unknown attribute '" << name
                           << "'; did you mean '"
                           << nearestSpelling(name, known) << "'?";
  if (llvm::is_contained(kTypedAttrs, name) &&
      !decodeAttribute(name, attribute.getValue()))
    return op->emitError() << name << " must be a #" << name << ", got "
                           << attribute.getValue();
  if (name == kAllowAttr || name == kDenyAttr)
    return verifyFindingIds(op, attribute);
  auto layout = dyn_cast<StringAttr>(attribute.getValue());
  if (name == kLayoutAttr &&
      (!layout || (layout != "bump" && layout != "pack")))
    return op->emitError() << name << " must be \"bump\" or \"pack\", got "
                           << attribute.getValue();
  return success();
}

static ParseResult parseMember(AsmParser &parser, Member &member) {
  std::string name;
  if (parser.parseKeywordOrString(&name) || parser.parseColonType(member.type))
    return failure();
  member.name = parser.getBuilder().getStringAttr(name);
  for (auto [keyword, value] :
       {std::pair("align", &member.alignment), {"swizzle", &member.swizzle}}) {
    SMLoc location = parser.getCurrentLocation();
    if (failed(parser.parseOptionalKeyword(keyword)))
      continue;
    if (parser.parseInteger(*value))
      return failure();
    if (*value == 0)
      return parser.emitError(location)
             << keyword << " must be a power of two, got 0";
  }
  return success();
}

template <typename Aggregate>
static Type parseAggregate(AsmParser &parser) {
  SMLoc location = parser.getCurrentLocation();
  SmallVector<Member> members;
  if (parser.parseCommaSeparatedList(AsmParser::Delimiter::LessGreater, [&] {
        return parseMember(parser, members.emplace_back());
      }))
    return {};
  return parser.getChecked<Aggregate>(location, parser.getContext(), members);
}

static void printMembers(AsmPrinter &printer, ArrayRef<Member> members) {
  printer << "<";
  llvm::interleaveComma(members, printer, [&](const Member &member) {
    printer.printKeywordOrString(member.name);
    printer << ": " << member.type;
    if (member.alignment)
      printer << " align " << member.alignment;
    if (member.swizzle)
      printer << " swizzle " << member.swizzle;
  });
  printer << ">";
}

static LogicalResult verifyMembers(function_ref<InFlightDiagnostic()> emitError,
                                   ArrayRef<Member> members, bool isUnion) {
  if (llvm::Error error = layOutMembers(members, isUnion).takeError())
    return emitError() << toString(std::move(error));
  return success();
}

Type StructType::parse(AsmParser &parser) {
  return parseAggregate<StructType>(parser);
}
Type UnionType::parse(AsmParser &parser) {
  return parseAggregate<UnionType>(parser);
}
void StructType::print(AsmPrinter &printer) const {
  printMembers(printer, getMembers());
}
void UnionType::print(AsmPrinter &printer) const {
  printMembers(printer, getMembers());
}

LogicalResult StructType::verify(function_ref<InFlightDiagnostic()> emitError,
                                 ArrayRef<Member> members) {
  return verifyMembers(emitError, members, /*isUnion=*/false);
}

LogicalResult UnionType::verify(function_ref<InFlightDiagnostic()> emitError,
                                ArrayRef<Member> members) {
  return verifyMembers(emitError, members, /*isUnion=*/true);
}
