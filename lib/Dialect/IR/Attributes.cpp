//===- Attributes.cpp - The dialect's discardable attributes --------------===//

#include "Dialect/IR/Attributes.h"

#include "Dialect/IR/Sizes.h"
#include "kopt/Dialect/IR/Kopt.h"
#include "kopt/Hardware/Arch.h"

#include "mlir/AsmParser/AsmParser.h"
#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace kopt;
using namespace mlir;

#define GET_ATTRDEF_CLASSES
#include "Dialect/IR/KoptAttrs.cpp.inc"

void KoptDialect::registerAttributes() {
  addAttributes<
#define GET_ATTRDEF_LIST
#include "Dialect/IR/KoptAttrs.cpp.inc"
      >();
}

Attribute KoptDialect::parseAttribute(DialectAsmParser &parser,
                                      Type type) const {
  SMLoc location = parser.getCurrentLocation();
  StringRef name;
  Attribute attribute;
  if (generatedAttributeParser(parser, &name, type, attribute).has_value())
    return attribute;
  if (name == "param")
    return parseParameter(parser, type);
  if (name == "size")
    return parseComputedSize(parser, type);
  if (name == "sizes")
    return parseComputedSizes(parser);
  parser.emitError(location)
      << "unknown attribute `" << name << "` in dialect `kopt`";
  return {};
}

void KoptDialect::printAttribute(Attribute attribute,
                                 DialectAsmPrinter &printer) const {
  std::ignore = generatedAttributePrinter(attribute, printer);
}

using EmitError = function_ref<InFlightDiagnostic()>;

static LogicalResult verifyAlignment(EmitError emitError, uint64_t alignment) {
  if (!llvm::isPowerOf2_64(alignment) || alignment > kMaxSmemAlignment)
    return emitError() << "alignment must be a power of two of at most "
                       << kMaxSmemAlignment << ", got " << alignment;
  return success();
}

LogicalResult BufferAttr::verify(EmitError emitError, StringRef name,
                                 uint64_t offset, uint64_t size,
                                 uint64_t alignment, StringRef at,
                                 unsigned from, unsigned until) {
  if (failed(verifyAlignment(emitError, alignment)))
    return failure();
  if (offset % alignment)
    return emitError() << "'" << name << "' must be aligned to " << alignment
                       << " bytes, got offset " << offset;
  return success();
}

LogicalResult SmemPlanAttr::verify(EmitError emitError, IntegerAttr total,
                                   uint64_t alignment, StringRef layout,
                                   BoolAttr optimal, bool runtime,
                                   uint64_t launchBytes,
                                   ArrayRef<BufferAttr> buffers) {
  if (!total.getValue().isIntN(63))
    return emitError() << "the bytes must not be negative, got " << total;
  uint64_t bytes = total.getValue().getZExtValue();
  if (layout != "bump" && layout != "pack")
    return emitError() << "the layout must be bump or pack, got '" << layout
                       << "'";
  for (BufferAttr buffer : buffers)
    if (llvm::SaturatingAdd(buffer.getOffset(), buffer.getSize()) > bytes)
      return emitError() << "'" << buffer.getName()
                         << "' must end within the plan's " << bytes
                         << " bytes";
  return verifyAlignment(emitError, alignment);
}

LogicalResult RolesAttr::verify(EmitError emitError,
                                ArrayRef<int32_t> warpgroups,
                                ArrayRef<int32_t> registers) {
  constexpr int32_t kMostWarpgroups = kMaxThreadsPerBlock / kWarpgroupSize;
  if (warpgroups.empty() || warpgroups.size() != registers.size())
    return emitError()
           << "each role must have its warpgroups and its registers";
  if (*llvm::min_element(warpgroups) < 1 ||
      llvm::sum_of(warpgroups, int64_t(0)) > kMostWarpgroups)
    return emitError() << "the roles must take 1 to " << kMostWarpgroups
                       << " warpgroups";
  for (int32_t count : registers)
    if (count &&
        (count % kRegisterGranule || count < int32_t(kMinRegisterCount) ||
         count > int32_t(kMaxRegisterCount)))
      return emitError()
             << "a count must be 0 or a multiple of 8 in [24, 256], got "
             << count;
  return success();
}

void kopt::serialiseAttributes(Operation *kernel) {
  for (StringRef name : kTypedAttrs) {
    Attribute value = kernel->getAttr(name);
    if (!value || !isa<KoptDialect>(value.getDialect()))
      continue;
    std::string text;
    llvm::raw_string_ostream(text) << value;
    kernel->setAttr(name, StringAttr::get(kernel->getContext(), text));
  }
}

namespace {

/// Reads what version 0.1.0 wrote. What is absent or malformed reads as empty.
struct Record {
  DictionaryAttr fields;

  uint64_t number(StringRef key) const {
    auto value = fields.getAs<IntegerAttr>(key);
    return value ? value.getValue().getLimitedValue() : 0;
  }
  StringRef text(StringRef key) const {
    auto value = fields.getAs<StringAttr>(key);
    return value ? value.getValue() : "";
  }
  ArrayRef<int32_t> numbers(StringRef key) const {
    auto value = fields.getAs<DenseI32ArrayAttr>(key);
    return value ? value.asArrayRef() : ArrayRef<int32_t>();
  }
  template <typename Element>
  SmallVector<Element> list(StringRef key) const {
    SmallVector<Element> elements;
    if (auto list = fields.getAs<ArrayAttr>(key))
      for (Attribute entry :
           llvm::make_filter_range(list, llvm::IsaPred<Element>))
        elements.push_back(cast<Element>(entry));
    return elements;
  }
};

} // namespace

static Attribute upgrade(StringRef name, Record old) {
  MLIRContext *context = old.fields.getContext();
  auto emitError = [&] { return mlir::emitError(UnknownLoc::get(context)); };
  if (name == kRolesAttr)
    return RolesAttr::getChecked(emitError, context, old.numbers("warpgroups"),
                                 old.numbers("registers"));
  if (name == kSignatureAttr) {
    auto types = llvm::map_to_vector(old.list<TypeAttr>("types"),
                                     std::mem_fn(&TypeAttr::getValue));
    return SignatureAttr::get(context, FunctionType::get(context, types, {}),
                              old.number("bare_pointers"), /*names=*/nullptr,
                              /*constants=*/nullptr);
  }
  SmallVector<BufferAttr> buffers;
  for (DictionaryAttr fields : old.list<DictionaryAttr>("buffers")) {
    Record buffer{fields};
    SmallVector<unsigned> lifetime(buffer.numbers("lifetime"));
    lifetime.resize(2);
    buffers.push_back(BufferAttr::getChecked(
        emitError, context, buffer.text("name"), buffer.number("offset"),
        buffer.number("size"), buffer.number("alignment"), buffer.text("at"),
        lifetime[0], lifetime[1]));
    if (!buffers.back())
      return nullptr;
  }
  return SmemPlanAttr::getChecked(
      emitError, context,
      Builder(context).getI64IntegerAttr(old.number("bytes")),
      old.number("alignment"), old.text("layout"),
      old.fields.getAs<BoolAttr>("optimal"), old.fields.contains("runtime"),
      uint64_t(0), ArrayRef(buffers));
}

Attribute kopt::decodeAttribute(StringRef name, Attribute value) {
  if (auto serialised = dyn_cast_or_null<StringAttr>(value))
    value = parseAttribute(serialised.getValue(), value.getContext());
  else if (auto fields = dyn_cast_or_null<DictionaryAttr>(value))
    value = upgrade(name, {fields});
  bool fits = value && (name == kPlanAttr        ? isa<SmemPlanAttr>(value)
                        : name == kTmemPlanAttr  ? isa<TmemPlanAttr>(value)
                        : name == kRolesAttr     ? isa<RolesAttr>(value)
                        : name == kRoleNamesAttr ? isa<RoleNamesAttr>(value)
                                                 : isa<SignatureAttr>(value));
  return fits ? value : nullptr;
}
