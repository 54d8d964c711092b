//===- KernelSketch.h - From an MLIR kernel to a sketch -------------------===//

#ifndef KOPT_LIB_DIALECT_ANALYSIS_KERNELSKETCH_H
#define KOPT_LIB_DIALECT_ANALYSIS_KERNELSKETCH_H

#include "Dialect/Analysis/Kernel.h"

namespace kopt {

/// Writes the kernel, and all that it calls, as a finished sketch. `beforeOp`
/// can add memory events.
void sketchKernel(
    const Kernel &kernel, mlir::SymbolTableCollection &symbols, Sketch &sketch,
    llvm::function_ref<void(mlir::Operation *)> beforeOp = nullptr);

/// The values of one activation of a function, as variables of a sketch.
class SketchValues {
public:
  explicit SketchValues(Sketch &sketch) : sketch(sketch) {}

  /// Anything but an integer of up to 64 bits counts as 64 opaque bits.
  static unsigned bitsOf(mlir::Value value);
  llvm::Value *read(mlir::Value value) {
    return value ? sketch.read(variableOf(value)) : nullptr;
  }
  llvm::SmallVector<llvm::Value *> read(mlir::ValueRange values);
  void write(mlir::Value value, llvm::Value *content) {
    sketch.write(variableOf(value), content);
  }
  void write(mlir::ValueRange values, llvm::ArrayRef<llvm::Value *> contents);
  /// Makes the values unknown, and possibly different in every thread.
  void forget(mlir::ValueRange values);

  /// Gives values to the results of an op that has no regions.
  void evaluate(mlir::Operation *op);

private:
  llvm::AllocaInst *variableOf(mlir::Value value);
  llvm::Value *evaluateArithmetic(mlir::Operation *op);
  llvm::Value *evaluateThreadQuery(mlir::Operation *op);
  llvm::Value *evaluateWarpOp(mlir::Operation *op);

  Sketch &sketch;
  llvm::DenseMap<mlir::Value, llvm::AllocaInst *> variables;
};

} // namespace kopt

#endif // KOPT_LIB_DIALECT_ANALYSIS_KERNELSKETCH_H
