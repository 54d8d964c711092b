//===- TmaOps.h - The syntax of TMA's copies ------------------------------===//

#ifndef KOPT_LIB_DIALECT_IR_TMAOPS_H
#define KOPT_LIB_DIALECT_IR_TMAOPS_H

#include "mlir/IR/OpImplementation.h"

namespace kopt {

using ParsedOperand = mlir::OpAsmParser::UnresolvedOperand;

/// `%map[%y, %x], %tile[%row]`, where the row is optional, and for a store the
/// same with the tile first. The row becomes the last of the coordinates.
mlir::ParseResult
parseLoadOperands(mlir::OpAsmParser &parser, ParsedOperand &map,
                  llvm::SmallVectorImpl<ParsedOperand> &coordinates,
                  ParsedOperand &tile, mlir::UnitAttr &hasRow);
mlir::ParseResult
parseStoreOperands(mlir::OpAsmParser &parser, ParsedOperand &map,
                   llvm::SmallVectorImpl<ParsedOperand> &coordinates,
                   ParsedOperand &tile, mlir::UnitAttr &hasRow);
void printLoadOperands(mlir::OpAsmPrinter &printer, mlir::Operation *op,
                       mlir::Value map, mlir::ValueRange coordinates,
                       mlir::Value tile, mlir::UnitAttr hasRow);
void printStoreOperands(mlir::OpAsmPrinter &printer, mlir::Operation *op,
                        mlir::Value map, mlir::ValueRange coordinates,
                        mlir::Value tile, mlir::UnitAttr hasRow);

} // namespace kopt

#endif // KOPT_LIB_DIALECT_IR_TMAOPS_H
