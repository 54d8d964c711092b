//===- BytecodeVersion.h - The dialect's version in a file of bytecode ----===//

#ifndef KOPT_LIB_DIALECT_IR_BYTECODEVERSION_H
#define KOPT_LIB_DIALECT_IR_BYTECODEVERSION_H

#include "mlir/Bytecode/BytecodeImplementation.h"

namespace kopt {

struct BytecodeVersion : mlir::DialectVersion {
  explicit BytecodeVersion(uint64_t number) : number(number) {}
  uint64_t number;
};

} // namespace kopt

#endif // KOPT_LIB_DIALECT_IR_BYTECODEVERSION_H
