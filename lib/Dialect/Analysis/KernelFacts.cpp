//===- KernelFacts.cpp - What the passes record for the report ------------===//

#include "Dialect/Analysis/KernelFacts.h"

#include "kopt/Dialect/IR/Kopt.h"

#include "Dialect/Analysis/Findings.h"
#include "Dialect/Analysis/Kernel.h"
#include "Dialect/IR/Attributes.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/NVGPU/IR/NVGPUDialect.h"
#include "mlir/IR/Builders.h"

using namespace kopt;
using namespace mlir;

static SmallVector<BufferAttr> toAttributes(MLIRContext *context,
                                            ArrayRef<SmemBuffer> buffers) {
  return llvm::map_to_vector(buffers, [&](const SmemBuffer &buffer) {
    auto [from, until] = buffer.lifetime.value_or(std::array{0u, 0u});
    return BufferAttr::get(context, buffer.name, buffer.offset, buffer.size,
                           buffer.alignment, buffer.location.str(), from,
                           until);
  });
}

static std::vector<SmemBuffer> fromAttributes(ArrayRef<BufferAttr> attributes) {
  std::vector<SmemBuffer> buffers;
  for (BufferAttr buffer : attributes)
    buffers.push_back({buffer.getName().str(), buffer.getOffset(),
                       buffer.getSize(), buffer.getAlignment(),
                       SourceLocation::parse(buffer.getAt()),
                       std::array{buffer.getFrom(), buffer.getUntil()}});
  return buffers;
}

void kopt::recordTmemPlan(Operation *kernel, ArrayRef<SmemBuffer> buffers) {
  MLIRContext *context = kernel->getContext();
  kernel->setAttr(kTmemPlanAttr,
                  TmemPlanAttr::get(context, toAttributes(context, buffers)));
}

void kopt::recordPlan(Operation *kernel, const SmemPlan &plan) {
  MLIRContext *context = kernel->getContext();
  kernel->setAttr(
      kPlanAttr,
      SmemPlanAttr::get(
          context, Builder(context).getI64IntegerAttr(plan.sizeInBytes),
          plan.alignment, plan.layout,
          plan.optimal ? BoolAttr::get(context, *plan.optimal) : nullptr,
          plan.hasRuntimeBuffer, plan.launchBytes,
          toAttributes(context, plan.buffers)));
}

std::optional<SmemPlan> kopt::planOf(Operation *kernel) {
  auto recorded = getTypedAttr<SmemPlanAttr>(kernel, kPlanAttr);
  if (!recorded)
    return std::nullopt;
  SmemPlan plan{fromAttributes(recorded.getBuffers()),
                recorded.getBytes().getValue().getZExtValue(),
                recorded.getAlignment(),
                recorded.getLayout().str(),
                {},
                recorded.getRuntime(),
                recorded.getLaunchBytes()};
  if (recorded.getOptimal())
    plan.optimal = recorded.getOptimal().getValue();
  return plan;
}

/// From the arguments' locations. Null if none has a name.
static ArrayAttr namesOfArguments(Operation *kernel, size_t count) {
  SmallVector<StringRef> names;
  for (BlockArgument argument :
       kernel->getRegion(0).getArguments().take_front(count)) {
    auto named = dyn_cast<NameLoc>(argument.getLoc());
    StringRef name = named ? named.getName().getValue() : "";
    // The name must be valid in `--arg`, and must not look like a position.
    bool isPlain = !name.empty() && !llvm::isDigit(name.front()) &&
                   name.find_first_of("=+: ") == StringRef::npos;
    names.push_back(isPlain && !llvm::is_contained(names, name) ? name : "");
  }
  return llvm::all_of(names, std::mem_fn(&StringRef::empty))
             ? nullptr
             : Builder(kernel).getStrArrayAttr(names);
}

/// Removes `kopt.constant`, and returns the positions of the arguments that had
/// it. Null if none did.
static DenseI32ArrayAttr takeConstantMarks(FunctionOpInterface kernel) {
  SmallVector<int32_t> positions;
  for (int32_t index : llvm::seq<int32_t>(int32_t(kernel.getNumArguments())))
    if (kernel.removeArgAttr(index, kConstantAttr))
      positions.push_back(index);
  return positions.empty() ? nullptr
                           : Builder(kernel).getDenseI32ArrayAttr(positions);
}

void kopt::recordSignature(Operation *kernel, TypeRange types,
                           bool barePointers) {
  MLIRContext *context = kernel->getContext();
  kernel->setAttr(
      kSignatureAttr,
      SignatureAttr::get(context, FunctionType::get(context, types, {}),
                         barePointers, namesOfArguments(kernel, types.size()),
                         takeConstantMarks(cast<FunctionOpInterface>(kernel))));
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
  if (auto map = dyn_cast<TensorMapType>(type)) {
    argument.kind = "tensor_map";
    llvm::raw_string_ostream(argument.type) << map.getElement();
    argument.shape.assign(map.getBox().begin(), map.getBox().end());
    argument.box = {unsigned(map.getSwizzle()), boxBytesOf(map)};
  }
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

KernelPlan kopt::readKernelPlan(Operation *kernel) {
  KernelPlan plan{Kernel{kernel}.name(), toSourceLocation(kernel->getLoc())};
  if (LaunchBounds bounds = Kernel{kernel}.bounds(); !bounds.blockAssumed)
    plan.block = bounds.block;
  plan.smem = planOf(kernel);
  if (auto tmem = getTypedAttr<TmemPlanAttr>(kernel, kTmemPlanAttr))
    plan.tmem = fromAttributes(tmem.getBuffers());
  if (auto signature = getTypedAttr<SignatureAttr>(kernel, kSignatureAttr)) {
    plan.arguments.emplace();
    for (Type type : signature.getArguments().getInputs())
      plan.arguments->push_back(
          describeArgument(type, signature.getBarePointers()));
    if (ArrayAttr names = signature.getNames())
      for (auto [argument, name] : llvm::zip(*plan.arguments, names))
        if (auto text = dyn_cast<StringAttr>(name))
          argument.name = text.str();
    if (DenseI32ArrayAttr constants = signature.getConstants())
      for (auto [index, argument] : llvm::enumerate(*plan.arguments))
        argument.isConstant =
            llvm::is_contained(constants.asArrayRef(), int32_t(index));
  }
  if (auto roles = getTypedAttr<RoleNamesAttr>(kernel, kRoleNamesAttr)) {
    unsigned first = 0;
    for (auto [name, warps] : llvm::zip(roles.getNames(), roles.getWarps()))
      plan.roles.push_back(
          {name.str(), std::exchange(first, first + warps), warps});
  }
  return plan;
}
