//===- DependentDialects.h - What the generated pass classes name ---------===//

#ifndef KOPT_LIB_DIALECT_TRANSFORMS_DEPENDENTDIALECTS_H
#define KOPT_LIB_DIALECT_TRANSFORMS_DEPENDENTDIALECTS_H

#include "kopt/Dialect/IR/Kopt.h"
#include "kopt/Passes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

#endif // KOPT_LIB_DIALECT_TRANSFORMS_DEPENDENTDIALECTS_H
