//===- Activation.h - One call of a function, and its own calls -----------===//

#ifndef KOPT_LIB_PTX_ACTIVATION_H
#define KOPT_LIB_PTX_ACTIVATION_H

#include "Ptx/Frame.h"

namespace kopt {

/// Calls are inlined. With values, they may also be recursive or indirect.
class Activation : public PtxFrame {
public:
  Activation(ModelBuilder &b, const PtxModule &module,
             const PtxFunction &function, Activation *caller)
      : PtxFrame(b, function), module(module), caller(caller) {}
  virtual ~Activation() = default;

  /// For inline assembly, the location of its op, which all its instructions
  /// share.
  std::optional<SourceLocation> assemblyLocation;

protected:
  using Operands = llvm::ArrayRef<PtxOperand>;

  SourceLocation here() const;
  Event eventHere(EventKind kind, llvm::StringRef opcode = "") const;

  /// With values: the function's prologue and epilogue.
  void writeEntry();
  void writeReturn();
  /// Writes the current instruction, which is a call.
  void writeCall();
  virtual void inlineCall(const PtxFunction &callee, Operands results,
                          Operands arguments) = 0;

  const PtxModule &module;
  std::optional<unsigned> call;
  const PtxInstruction *current = nullptr;

private:
  /// The activation of `callee`, if that is this function or one of its
  /// callers.
  Activation *activationOf(const PtxFunction *callee);
  size_t depth() const;
  /// Jumps back into the activation `callee`, after saving its variables and
  /// those of all later activations on the stack.
  void writeRecursion(Activation &callee, Operands results, Operands arguments);
  /// Returns false if the call cannot be written: the model is too large, the
  /// call is too deep, or it is recursive in a model without values.
  bool writeCallOf(const PtxFunction &callee, Operands results,
                   Operands arguments);
  void writeIndirectCall(const PtxOperand &pointer, Operands results,
                         Operands arguments);
  void writeSystemCall(bool isAssert, Operands results, Operands arguments);

  Activation *caller;
  llvm::BasicBlock *entryBlock = nullptr;
  /// The block that each recursive call returns to. `returnSite` holds the
  /// number of the active call, counted from 1.
  llvm::SmallVector<llvm::BasicBlock *> recursiveReturns;
  llvm::AllocaInst *returnSite = nullptr;
};

} // namespace kopt

#endif // KOPT_LIB_PTX_ACTIVATION_H
