//===- ArgumentUses.cpp - What a kernel does with a by-value argument -----===//

#include "Dialect/Analysis/ArgumentUses.h"

#include "Dialect/Analysis/BufferUses.h"
#include "Dialect/Analysis/InlineAssembly.h"
#include "Dialect/Analysis/Kernel.h"
#include "Dialect/Analysis/LocalVariables.h"
#include "Ptx/Instructions.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

using namespace kopt;
using namespace mlir;

static bool takesTensorMap(Operation *op) {
  if (auto prefetch = dyn_cast<NVVM::PrefetchOp>(op))
    return prefetch.getTensormap();
  StringRef intrinsic = intrinsicOf(op);
  if (tensorMapOf(op) || isa<NVVM::FenceProxyAcquireOp>(op) ||
      op->getName().getStringRef().starts_with("nvvm.cp.async.bulk.tensor") ||
      intrinsic.contains(".bulk.tensor.") || intrinsic.contains("tensormap"))
    return true;
  return isInlineAssembly(op) &&
         llvm::any_of(readAssembly(op)->instructions(),
                      [](const PtxInstruction &instruction) {
                        return instruction.has("tensor") ||
                               instruction.has("tensormap") ||
                               instruction.has("tensormap::generic");
                      });
}

/// Whether the assembly writes through none of its operands.
static bool onlyReads(const InlineAssembly &assembly) {
  return assembly.ptx &&
         llvm::none_of(assembly.instructions(), [](const PtxInstruction &next) {
           std::optional<Event> effect = effectOf(next);
           return effect && effect->is<event::MemoryStore, event::MemoryAtomic,
                                       event::SharedFill, event::FragmentAccess,
                                       event::GlobalWrite, event::MapEdit,
                                       event::MapPublish, event::Unknown>();
         });
}

/// The values that receive the operand through a branch, a region or a call.
static SmallVector<Value> successorsOf(OpOperand &use,
                                       SymbolTableCollection &symbols) {
  Operation *op = use.getOwner();
  if (FunctionOpInterface callee = calleeOf(op, symbols);
      callee && use.getOperandNumber() < callee.getNumArguments())
    return {callee.getArgument(use.getOperandNumber())};
  return followControlFlow(use);
}

ArgumentUses ArgumentUses::of(Value pointer) {
  ArgumentUses uses;
  SymbolTableCollection symbols;
  llvm::SetVector<Value> addresses;
  addresses.insert(pointer);
  for (size_t i = 0; i < addresses.size(); ++i) {
    for (OpOperand &use : addresses[i].getUses()) {
      Operation *op = use.getOwner();
      SmallVector<Value> next = successorsOf(use, symbols);
      if (takesTensorMap(op))
        uses.byTma = op;
      if (forwardsAddresses(op) ||
          (isInlineAssembly(op) && onlyReads(*readAssembly(op))))
        addresses.insert_range(
            llvm::make_filter_range(op->getResults(), [](Value result) {
              return isAddressType(result.getType()) ||
                     result.getType().isInteger(64) ||
                     isa<nvgpu::TensorMapDescriptorType, LLVM::LLVMStructType>(
                         result.getType());
            }));
      else if (!next.empty())
        addresses.insert_range(next);
      else if (std::optional<SmallVector<Value>> loaded = followVariable(use))
        addresses.insert_range(*loaded);
      else if ((uses.byTma != op || isInlineAssembly(op)) &&
               classifyUse(use).kind != BufferUse::Read)
        uses.mayWrite = op;
    }
  }
  return uses;
}
