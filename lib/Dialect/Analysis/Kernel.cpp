//===- Kernel.cpp - A kernel, in whichever op it is written ---------------===//

#include "Dialect/Analysis/Kernel.h"

#include "Dialect/Analysis/InlineAssembly.h"
#include "Dialect/Analysis/TargetOptions.h"
#include "Dialect/IR/RoleSpans.h"
#include "Ptx/PtxasOptions.h"
#include "Report/Catalogue.h"
#include "kopt/Dialect/IR/Kopt.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace kopt;
using namespace mlir;

bool kopt::isKernel(Operation *op) {
  auto function = dyn_cast<FunctionOpInterface>(op);
  if (!function)
    return isa<gpu::LaunchOp>(op);
  auto llvmFunction = dyn_cast<LLVM::LLVMFuncOp>(op);
  return !function.isExternal() &&
         (op->hasAttr("gpu.kernel") || op->hasAttr("nvvm.kernel") ||
          (llvmFunction && llvmFunction.getCConv() == LLVM::CConv::PTX_Kernel));
}

std::vector<Kernel> kopt::collectKernels(Operation *root) {
  std::vector<Kernel> kernels;
  SymbolTableCollection symbols;
  DenseMap<Operation *, SmallVector<Operation *, 1>> launches;
  root->walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (auto launch = dyn_cast<gpu::LaunchFuncOp>(op))
      launches[symbols.lookupNearestSymbolFrom(op, launch.getKernel())]
          .push_back(op);
    if (isa<gpu::LaunchOp>(op))
      launches[op].push_back(op);
    if (!isKernel(op))
      return WalkResult::advance();
    kernels.push_back({op});
    return WalkResult::skip();
  });
  for (Kernel &kernel : kernels)
    kernel.launches = launches.lookup(kernel.op);
  return kernels;
}

std::string Kernel::name() const {
  if (auto function = dyn_cast<FunctionOpInterface>(op))
    return function.getName().str();
  auto host = op->getParentOfType<FunctionOpInterface>();
  return host ? (host.getName() + "_kernel").str() : "kernel";
}

std::optional<Dim3> kopt::readExtent(Attribute attribute) {
  auto sizes = dyn_cast_or_null<DenseI32ArrayAttr>(attribute);
  if (!sizes || sizes.empty() || sizes.size() > 3)
    return std::nullopt;
  Dim3 extent{1, 1, 1};
  for (auto [size, slot] : llvm::zip_first(sizes.asArrayRef(), extent))
    slot = std::max(size, 0);
  return extent;
}

DenseI32ArrayAttr kopt::extentAttr(MLIRContext *context, const Dim3 &extent) {
  return DenseI32ArrayAttr::get(
      context, SmallVector<int32_t>(extent.begin(), extent.end()));
}

static std::optional<Dim3> constantsOf(gpu::KernelDim3 sizes) {
  Dim3 block;
  for (auto [size, slot] :
       llvm::zip(std::array{sizes.x, sizes.y, sizes.z}, block)) {
    std::optional<int64_t> constant = getConstantIntValue(size);
    if (!constant)
      return std::nullopt;
    slot = std::clamp<int64_t>(*constant, 0, INT32_MAX);
  }
  return block;
}

std::optional<Dim3> kopt::constantBlockOf(Operation *launch) {
  auto outlined = dyn_cast<gpu::LaunchFuncOp>(launch);
  return constantsOf(
      outlined ? outlined.getBlockSizeOperandValues()
               : cast<gpu::LaunchOp>(launch).getBlockSizeOperandValues());
}

std::optional<Dim3> kopt::constantClusterOf(gpu::LaunchFuncOp launch) {
  return launch.hasClusterSize()
             ? constantsOf(launch.getClusterSizeOperandValues())
             : std::nullopt;
}

std::optional<Dim3> Kernel::knownBlock() const {
  Attribute known = op->getAttr("known_block_size");
  return readExtent(known ? known : op->getAttr("gpu.known_block_size"));
}

LaunchBounds Kernel::bounds(ArrayRef<std::string> ptxasArguments) const {
  LaunchBounds bounds;
  bounds.block =
      knownBlock() ? knownBlock() : readExtent(op->getAttr(kRequiredBlockAttr));
  if (!bounds.block && !launches.empty() &&
      llvm::all_equal(llvm::map_to_vector(launches, constantBlockOf)))
    bounds.block = constantBlockOf(launches.front());
  if (!bounds.block) {
    bounds.block = readExtent(op->getAttr(kMaxBlockAttr));
    bounds.blockAssumed = bounds.block.has_value();
  }
  if (bounds.block && !isLaunchable(*bounds.block))
    bounds.block.reset();
  for (auto [name, bound] : {std::pair(kMinBlocksAttr, &bounds.minBlocks),
                             {kMaxRegistersAttr, &bounds.maxRegisters}})
    if (auto number = op->getAttrOfType<IntegerAttr>(name))
      *bound = number.getValue().getLimitedValue(UINT16_MAX);
  addBoundsFromArguments(bounds, ptxasArguments);
  if (auto target = llvm::expectedToOptional(TargetOptions::of(op)))
    addBoundsFromArguments(bounds, target->ptxasArguments);
  return bounds;
}

std::optional<Dim3> Kernel::exactBlock() const {
  LaunchBounds own = bounds();
  std::optional<Dim3> block = own.blockAssumed ? std::nullopt : own.block;
  if (!block)
    body().walk([&](WarpSpecializeOp roles) {
      block = {warpsOf(roles) * kopt::kWarpSize, 1, 1};
    });
  return block;
}

llvm::Expected<std::optional<Arch>> Kernel::arch(StringRef requested) const {
  bool isFlag = !requested.empty();
  auto module = op->getParentOfType<gpu::GPUModuleOp>();
  if (!isFlag && module && module.getTargets())
    for (Attribute target : module.getTargetsAttr())
      if (auto nvvm = dyn_cast<NVVM::NVVMTargetAttr>(target))
        requested = nvvm.getChip();
  if (requested.empty())
    return std::nullopt;
  llvm::Expected<Arch> parsed = Arch::parseSupported(requested);
  if (!parsed && isFlag)
    return makeError(Rule::InvalidUsage, {}, toString(parsed.takeError()));
  return parsed;
}

FunctionOpInterface kopt::calleeOf(Operation *op,
                                   SymbolTableCollection &symbols) {
  auto call = dyn_cast<CallOpInterface>(op);
  auto name =
      call ? dyn_cast_if_present<SymbolRefAttr>(call.getCallableForCallee())
           : nullptr;
  auto callee =
      name ? symbols.lookupNearestSymbolFrom<FunctionOpInterface>(op, name)
           : nullptr;
  return callee && !callee.isExternal() ? callee : nullptr;
}

void Kernel::walkCallTree(SymbolTableCollection &symbols,
                          function_ref<void(Operation *)> visit) const {
  llvm::SetVector<Operation *> functions;
  functions.insert(op);
  for (size_t i = 0; i < functions.size(); ++i) {
    functions[i]->getRegion(0).walk<WalkOrder::PreOrder>([&](Operation *inner) {
      if (FunctionOpInterface callee = calleeOf(inner, symbols))
        functions.insert(callee);
      visit(inner);
    });
  }
}

bool Kernel::changesRegisters(SymbolTableCollection &symbols) const {
  bool found = false;
  walkCallTree(symbols,
               [&](Operation *inner) { found |= mayChangeRegisters(inner); });
  return found;
}

std::optional<RegisterChange> kopt::asRegisterChange(Operation *op) {
  if (auto alloc = dyn_cast<RegAllocOp>(op))
    return RegisterChange{RegisterChange::Inc, unsigned(alloc.getCount())};
  if (auto dealloc = dyn_cast<RegDeallocOp>(op))
    return RegisterChange{RegisterChange::Dec, unsigned(dealloc.getCount())};
  if (auto upstream = dyn_cast<NVVM::SetMaxRegisterOp>(op)) {
    bool raises = upstream.getAction() == NVVM::SetMaxRegisterAction::increase;
    return RegisterChange{raises ? RegisterChange::Inc : RegisterChange::Dec,
                          upstream.getRegCount()};
  }
  return std::nullopt;
}

bool kopt::mayChangeRegisters(Operation *op) {
  if (!isInlineAssembly(op))
    return asRegisterChange(op) ||
           intrinsicOf(op).starts_with("llvm.nvvm.setmaxnreg");
  return llvm::any_of(readAssembly(op)->instructions(),
                      [](const PtxInstruction &instruction) {
                        return instruction.is("setmaxnreg");
                      });
}
