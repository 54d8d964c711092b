//===- KoptDialect.cpp - The dialect, its attributes and its types --------===//

#include "Dialect/IR/Attributes.h"
#include "Support/Spelling.h"
#include "kopt/Dialect/IR/Kopt.h"

#include "mlir/Bytecode/BytecodeImplementation.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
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
  static constexpr uint64_t kVersion = 1;

  void writeVersion(DialectBytecodeWriter &writer) const final {
    writer.writeVarInt(kVersion);
  }

  std::unique_ptr<DialectVersion>
  readVersion(DialectBytecodeReader &reader) const final {
    uint64_t version = 0;
    if (succeeded(reader.readVarInt(version)) && version <= kVersion)
      return std::make_unique<DialectVersion>();
    reader.emitError("the bytecode needs a newer kopt: its dialect version is ")
        << version;
    return nullptr;
  }
};

} // namespace

void KoptDialect::initialize() {
  addOperations<
#define GET_OP_LIST
#include "kopt/Dialect/IR/KoptOps.cpp.inc"
      >();
  addTypes<StructType, UnionType, RingType, TensorMapType>();
  registerAttributes();
  addInterfaces<InlineAnywhere, VersionedBytecode>();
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
      !openAttribute(name, attribute.getValue()))
    return op->emitError() << name << " must be a #" << name << ", got "
                           << attribute.getValue();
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
