//===- ThreadStack.h - A thread's local memory, in a model with values ----===//

#ifndef KOPT_LIB_PTX_THREADSTACK_H
#define KOPT_LIB_PTX_THREADSTACK_H

#include "Model/ModelBuilder.h"

namespace kopt {

/// The stack grows upwards from offset 0. Offsets have 64 bits.
class ThreadStack {
public:
  ThreadStack(ModelBuilder &b, KernelModel &model);

  /// Allocates the bytes, and returns their offset.
  llvm::Value *push(llvm::Value *bytes, unsigned alignment);
  llvm::Value *top() { return b.read(topVariable); }
  void popTo(llvm::Value *offset) { b.write(topVariable, offset); }
  /// These record the stack's depth: it changes by `bytes`, or has no bound.
  void noteGrowth(int64_t bytes);
  void noteUnbounded() { model.localBytes = kMostLocalBytes; }

  llvm::Value *genericAddressOf(llvm::Value *offset);
  /// The store gets its location from `prototype`.
  void store(Event prototype, llvm::Value *offset, llvm::Value *value);

  /// Around a recursive call, these push the variables and pop them again.
  void save(const Event &prototype,
            llvm::ArrayRef<llvm::AllocaInst *> variables);
  void restore(const Event &prototype,
               llvm::ArrayRef<llvm::AllocaInst *> variables);

private:
  event::Access accessAt(llvm::Value *offset, unsigned bytes);

  ModelBuilder &b;
  KernelModel &model;
  llvm::AllocaInst *topVariable;
  uint64_t depthInBytes = 0;
};

} // namespace kopt

#endif // KOPT_LIB_PTX_THREADSTACK_H
