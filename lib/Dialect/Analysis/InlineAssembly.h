//===- InlineAssembly.h - The PTX that an op represents -------------------===//
//
// Inline assembly, and the intrinsics and ops that are one instruction, are all
// read as PTX. So an instruction has one meaning, however it is written.
//
//===----------------------------------------------------------------------===//

#ifndef KOPT_LIB_DIALECT_ANALYSIS_INLINEASSEMBLY_H
#define KOPT_LIB_DIALECT_ANALYSIS_INLINEASSEMBLY_H

#include "Ptx/Ptx.h"

#include "mlir/IR/Operation.h"

namespace kopt {

struct InlineAssembly {
  /// One register that the text names.
  struct Binding {
    /// The register's value before and after the assembly. Either may be null.
    mlir::Value input, output;
    /// For an output that is one member of a struct.
    std::optional<unsigned> member = {};
  };

  /// Null if the text cannot be read.
  std::unique_ptr<PtxModule> ptx;
  llvm::SmallVector<Binding> bindings;

  llvm::ArrayRef<PtxInstruction> instructions() const {
    return ptx ? llvm::ArrayRef(ptx->functions.front().body)
               : llvm::ArrayRef<PtxInstruction>();
  }
  /// Null unless the text is one instruction, which always runs.
  const PtxInstruction *onlyInstruction() const {
    return instructions().size() == 1 && !instructions().front().guard
               ? &instructions().front()
               : nullptr;
  }
};

/// Whether the op is llvm.inline_asm or nvvm.inline_ptx.
bool isInlineAssembly(mlir::Operation *op);
/// Empty unless the op calls one of LLVM's intrinsics, such as `llvm.trap`.
llvm::StringRef intrinsicOf(mlir::Operation *op);

/// Null for any op but inline assembly, an exchange within a warp, and an
/// intrinsic that synchronises, copies asynchronously or changes registers.
std::optional<InlineAssembly> readAssembly(mlir::Operation *op);

/// Anything but an integer of up to 64 bits counts as 64 opaque bits.
unsigned bitsInModel(mlir::Type type);

} // namespace kopt

#endif // KOPT_LIB_DIALECT_ANALYSIS_INLINEASSEMBLY_H
