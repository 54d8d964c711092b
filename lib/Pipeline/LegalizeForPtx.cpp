//===- LegalizeForPtx.cpp - Adapting LLVM IR to what ptxas accepts --------===//

#include "Pipeline/LegalizeForPtx.h"

#include "Dialect/IR/AddressSpace.h"
#include "Dialect/IR/PeerSignals.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/IntrinsicsNVPTX.h"
#include "llvm/Support/Regex.h"

using namespace kopt;
using namespace llvm;

/// MLIR cannot mark inline assembly as convergent. Without the mark, LLVM could
/// duplicate an `.aligned` instruction into divergent paths.
static void markAlignedAssemblyConvergent(Function &function) {
  for (Instruction &instruction : instructions(function))
    if (auto *call = dyn_cast<CallInst>(&instruction);
        call && call->isInlineAsm() &&
        cast<InlineAsm>(call->getCalledOperand())
            ->getAsmString()
            .contains(".aligned"))
      call->setConvergent();
}

static void legalizeSharedGlobal(GlobalVariable &global) {
  const DataLayout &layout = global.getDataLayout();
  // LLVM assumes the preferred alignment of a global that states none, and PTX
  // would declare a smaller one.
  if (!global.getAlign())
    global.setAlignment(layout.getPreferredAlign(&global));
  // An array of size zero means dynamic shared memory. It must not become a
  // one-byte static variable.
  if (layout.getTypeAllocSize(global.getValueType()).isZero()) {
    global.setInitializer(nullptr);
    global.setLinkage(GlobalValue::ExternalLinkage);
  }
}

void kopt::legalizeBeforeOptimizing(Module &module, bool relocatable,
                                    bool flushesDenormals) {
  for (Function &function : module) {
    if (function.isDeclaration())
      continue;
    markAlignedAssemblyConvergent(function);
    function.removeFnAttr("target-cpu");
    function.removeFnAttr("target-features");
    if (flushesDenormals)
      function.addFnAttr("denormal-fp-math-f32", "preserve-sign,preserve-sign");
    if (function.getCallingConv() != CallingConv::PTX_Kernel &&
        (!relocatable || function.getName().starts_with("__nv_"))) {
      function.setLinkage(GlobalValue::InternalLinkage);
      function.setComdat(nullptr);
    }
  }
  for (GlobalVariable &global : module.globals())
    if (global.getAddressSpace() == kSharedSpace)
      legalizeSharedGlobal(global);
  for (GlobalValue &value : module.global_values()) {
    std::string name = value.getName().str();
    std::replace_if(
        name.begin(), name.end(),
        [](char c) { return !isAlnum(c) && c != '$'; }, '_');
    if (value.hasLocalLinkage() &&
        (name != value.getName() || name.size() < 2 || isDigit(name.front())))
      value.setName("kopt_" + name);
  }
}

void kopt::legalizeForPtxVersion(Module &module, unsigned version) {
  if (version >= 86)
    return;
  for (Function &function : module) {
    for (Instruction &instruction : instructions(function)) {
      auto *call = dyn_cast<CallInst>(&instruction);
      if (!call || !call->isInlineAsm())
        continue;
      auto *assembly = cast<InlineAsm>(call->getCalledOperand());
      for (const PeerSignal &signal : kPeerSignals)
        if (assembly->getAsmString() == signal.text)
          call->setCalledOperand(InlineAsm::get(
              assembly->getFunctionType(), signal.beforePtx86,
              assembly->getConstraintString(), /*hasSideEffects=*/true));
    }
  }
}

void kopt::legalizeAfterOptimizing(Module &module) {
  // ptxas needs the address of st.bulk in a register, but LLVM would write the
  // variable's name.
  for (Function &function : module) {
    if (!is_contained(
            {Intrinsic::nvvm_st_bulk, Intrinsic::nvvm_st_bulk_shared_cta},
            function.getIntrinsicID()))
      continue;
    for (User *user : function.users()) {
      auto *store = cast<CallInst>(user);
      Value *address = store->getArgOperand(0);
      auto *type = FunctionType::get(address->getType(), address->getType(),
                                     /*isVarArg=*/false);
      store->setArgOperand(
          0, CallInst::Create(InlineAsm::get(type, "mov.b64 $0, $1;", "=l,l",
                                             /*hasSideEffects=*/false),
                              address, "", store->getIterator()));
    }
  }
}

std::string kopt::escapeFileNames(StringRef ptx) {
  std::string result;
  for (StringRef line : split(ptx, '\n')) {
    bool namesFile = line.ltrim().starts_with(".file");
    while (namesFile && line.contains('\\')) {
      auto [before, escaped] = line.split('\\');
      result.append(before).append("\\").append(
          escaped.starts_with("\"") ? "042" : escaped.take_front());
      line = escaped.substr(1);
    }
    result.append(line).push_back('\n');
  }
  result.pop_back();
  return result;
}

Arch kopt::standInFor(Arch arch) {
  return {arch.sm == 107 ? 100 : arch.sm, arch.suffix};
}

std::string kopt::rewriteTargetDirective(std::string ptx, Arch arch) {
  if (standInFor(arch) == arch)
    return ptx;
  return Regex(R"(\.version [0-9.]+[[:space:]]+\.target [a-z_0-9]+)")
      .sub(".version 9.4\n.target " + arch.name(), ptx);
}
