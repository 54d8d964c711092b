//===- KernelFacts.cpp - What the passes record for the report ------------===//

#include "Dialect/Analysis/KernelFacts.h"

#include "Dialect/Analysis/Findings.h"
#include "Dialect/Analysis/Kernel.h"
#include "Dialect/IR/Attributes.h"
#include "Report/Names.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/NVGPU/IR/NVGPUDialect.h"
#include "mlir/IR/Builders.h"

using namespace kopt;
using namespace mlir;

static DenseI32ArrayAttr arrayOf(Builder &builder, ArrayRef<unsigned> numbers) {
  return builder.getDenseI32ArrayAttr(SmallVector<int32_t>(numbers));
}

void kopt::recordPlan(Operation *kernel, const SmemPlan &plan) {
  Builder b(kernel);
  auto number = [&](uint64_t value) {
    return b.getI64IntegerAttr(int64_t(value));
  };
  SmallVector<Attribute> buffers;
  for (const SmemBuffer &buffer : plan.buffers)
    buffers.push_back(b.getDictionaryAttr(
        {{"name", b.getStringAttr(buffer.name)},
         {"offset", number(buffer.offset)},
         {"size", number(buffer.size)},
         {"alignment", number(buffer.alignment)},
         {"at", b.getStringAttr(buffer.location.str())},
         {"lifetime",
          arrayOf(b, buffer.lifetime.value_or(std::array{0u, 0u}))}}));
  NamedAttrList fields(
      ArrayRef<NamedAttribute>{{"bytes", number(plan.sizeInBytes)},
                               {"alignment", number(plan.alignment)},
                               {"layout", b.getStringAttr(plan.layout)},
                               {"buffers", b.getArrayAttr(buffers)}});
  if (plan.optimal)
    fields.set("optimal", b.getBoolAttr(*plan.optimal));
  if (plan.hasRuntimeBuffer)
    fields.set("runtime", b.getUnitAttr());
  kernel->setAttr(kPlanAttr, fields.getDictionary(b.getContext()));
}

void kopt::recordSignature(Operation *kernel, TypeRange types,
                           bool barePointers) {
  Builder b(kernel);
  kernel->setAttr(
      kSignatureAttr,
      b.getDictionaryAttr({{"types", b.getTypeArrayAttr(types)},
                           {"bare_pointers", b.getBoolAttr(barePointers)}}));
}

static uint64_t numberIn(DictionaryAttr record, StringRef key) {
  auto number = record.getAs<IntegerAttr>(key);
  return number ? number.getValue().getLimitedValue() : 0;
}

static std::string textIn(DictionaryAttr record, StringRef key) {
  auto text = record.getAs<StringAttr>(key);
  return text ? text.str() : "";
}

template <typename Element>
static SmallVector<Element> listIn(DictionaryAttr record, StringRef key) {
  SmallVector<Element> elements;
  if (auto list = record.getAs<ArrayAttr>(key))
    for (Attribute entry : list)
      if (auto element = dyn_cast<Element>(entry))
        elements.push_back(element);
  return elements;
}

uint64_t kopt::plannedAlignmentOf(Operation *kernel) {
  auto plan = kernel->getAttrOfType<DictionaryAttr>(kPlanAttr);
  return std::max<uint64_t>(1, plan ? numberIn(plan, "alignment") : 0);
}

static void readPlan(DictionaryAttr plan, KernelReport &report) {
  report.dynamicSmemBytes = numberIn(plan, "bytes");
  report.smemLayout = textIn(plan, "layout");
  report.hasRuntimeSmem = plan.contains("runtime");
  if (plan.contains("optimal"))
    report.smemOptimal = numberIn(plan, "optimal");
  report.smem.emplace();
  for (DictionaryAttr buffer : listIn<DictionaryAttr>(plan, "buffers")) {
    report.smem->push_back({textIn(buffer, "name"), numberIn(buffer, "offset"),
                            numberIn(buffer, "size"),
                            numberIn(buffer, "alignment"),
                            SourceLocation::parse(textIn(buffer, "at"))});
    if (auto lifetime = buffer.getAs<DenseI32ArrayAttr>("lifetime");
        lifetime && lifetime.size() == 2)
      report.smem->back().lifetime = {unsigned(lifetime[0]),
                                      unsigned(lifetime[1])};
  }
}

unsigned kopt::parameterCountOf(Type type, bool barePointers) {
  auto memref = dyn_cast<BaseMemRefType>(type);
  if (!memref || barePointers)
    return 1;
  return memref.hasRank() ? 3 + 2 * memref.getRank() : 2;
}

static KernelArgument describeArgument(Type type, bool barePointers) {
  KernelArgument argument{"bytes", "", parameterCountOf(type, barePointers)};
  auto memref = dyn_cast<MemRefType>(type);
  if (isa<LLVM::LLVMPointerType, nvgpu::TensorMapDescriptorType>(type))
    argument.kind = "pointer";
  if (!type.isIntOrIndexOrFloat() && !(memref && memref.isStrided()))
    return argument;
  argument.kind = memref ? "memref" : "scalar";
  llvm::raw_string_ostream(argument.type)
      << (memref ? memref.getElementType() : type);
  if (!memref)
    return argument;
  auto known = [](int64_t size) {
    return ShapedType::isDynamic(size) ? std::nullopt : std::optional(size);
  };
  auto [strides, offset] = memref.getStridesAndOffset();
  llvm::transform(memref.getShape(), std::back_inserter(argument.shape), known);
  llvm::transform(strides, std::back_inserter(argument.strides), known);
  argument.offset = known(offset);
  argument.contiguous = memref.getLayout().isIdentity();
  return argument;
}

KernelReport kopt::readFacts(Operation *kernel) {
  KernelReport report;
  report.name = Kernel{kernel}.name();
  report.location = toSourceLocation(kernel->getLoc());
  report.file = report.location.file;
  LaunchBounds bounds = Kernel{kernel}.bounds();
  report.block = bounds.block;
  report.blockAssumed = bounds.blockAssumed;
  if (auto plan = kernel->getAttrOfType<DictionaryAttr>(kPlanAttr))
    readPlan(plan, report);
  if (auto signature = kernel->getAttrOfType<DictionaryAttr>(kSignatureAttr)) {
    report.arguments.emplace();
    for (TypeAttr type : listIn<TypeAttr>(signature, "types"))
      report.arguments->push_back(describeArgument(
          type.getValue(), numberIn(signature, "bare_pointers")));
  }
  return report;
}
