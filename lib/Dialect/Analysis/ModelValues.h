//===- ModelValues.h - What each MLIR op computes, in the kernel model ----===//

#ifndef KOPT_LIB_DIALECT_ANALYSIS_MODELVALUES_H
#define KOPT_LIB_DIALECT_ANALYSIS_MODELVALUES_H

#include "Dialect/Analysis/InlineAssembly.h"
#include "Model/ModelBuilder.h"

namespace kopt {

/// Gives one name to ops that compute the same function of their operands.
class PureOpNames {
public:
  std::string nameOf(mlir::OpResult result);

private:
  llvm::DenseMap<
      std::tuple<mlir::OperationName, mlir::Attribute, mlir::Type, unsigned>,
      unsigned>
      numbers;
};

/// The values of one activation of a function, as variables of a model.
class ModelValues {
public:
  ModelValues(ModelBuilder &b, PureOpNames &names) : b(b), names(names) {}

  static unsigned bitsOf(mlir::Value value) {
    return bitsInModel(value.getType());
  }
  llvm::Value *read(mlir::Value value) {
    return value ? b.read(variableOf(value)) : nullptr;
  }
  llvm::SmallVector<llvm::Value *> read(mlir::ValueRange values);
  void write(mlir::Value value, llvm::Value *content) {
    b.write(variableOf(value), content);
  }
  void write(mlir::ValueRange values, llvm::ArrayRef<llvm::Value *> contents);
  /// Makes the values unknown, and possibly different in every thread.
  void forget(mlir::ValueRange values);

  /// Gives values to the results of an op that has no regions.
  void evaluate(mlir::Operation *op);
  /// Writes all that the op's assembly does, its events too.
  void evaluate(mlir::Operation *op, const InlineAssembly &assembly);

private:
  llvm::AllocaInst *variableOf(mlir::Value value);
  llvm::Value *evaluateArithmetic(mlir::Operation *op);
  llvm::Value *evaluateThreadQuery(mlir::Operation *op);
  llvm::Value *evaluateWarpOp(mlir::Operation *op);

  ModelBuilder &b;
  PureOpNames &names;
  llvm::DenseMap<mlir::Value, llvm::AllocaInst *> variables;
  /// The members of the structs that assembly returns.
  llvm::DenseMap<std::pair<mlir::Value, unsigned>, llvm::AllocaInst *> members;
};

} // namespace kopt

#endif // KOPT_LIB_DIALECT_ANALYSIS_MODELVALUES_H
