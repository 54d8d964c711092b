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

  /// Set for inline assembly, all of which stands at its op.
  std::optional<SourceLocation> assemblyLocation;

protected:
  using Operands = llvm::ArrayRef<PtxOperand>;

  SourceLocation here() const;
  Event eventHere(EventKind kind, llvm::StringRef opcode = "") const;

  /// These two are for a model with values.
  void writeEntry();
  void writeReturn();
  /// The current instruction.
  void writeCall();
  virtual void inlineCall(const PtxFunction &callee, Operands results,
                          Operands arguments) = 0;

  const PtxModule &module;
  std::optional<unsigned> call;
  const PtxInstruction *current = nullptr;

private:
  /// Null unless the function is this one, or one that it was called from.
  Activation *activationOf(const PtxFunction *callee);
  size_t depth() const;
  /// It jumps back into the activation, whose variables it saves on the stack
  /// with those of the calls since.
  void writeRecursion(Activation &callee, Operands results, Operands arguments);
  /// False if the model has no room for it.
  bool writeCallOf(const PtxFunction &callee, Operands results,
                   Operands arguments);
  void writeIndirectCall(const PtxOperand &pointer, Operands results,
                         Operands arguments);
  void writeSystemCall(bool isAssert, Operands results, Operands arguments);

  Activation *caller;
  llvm::BasicBlock *entryBlock = nullptr;
  /// Where each recursive call goes on, and which of them is open, from 1.
  llvm::SmallVector<llvm::BasicBlock *> recursiveReturns;
  llvm::AllocaInst *returnSite = nullptr;
};

} // namespace kopt

#endif // KOPT_LIB_PTX_ACTIVATION_H
