//===- BufferOrigins.h - Which shared buffers a value can point into ------===//
//
// A forward dataflow analysis from each kopt.smem.alloc through views, casts,
// integer arithmetic, selects and block arguments. It stops at memory and at
// calls: an address that goes there has escaped.
//
//===----------------------------------------------------------------------===//

#ifndef KOPT_LIB_DIALECT_ANALYSIS_BUFFERORIGINS_H
#define KOPT_LIB_DIALECT_ANALYSIS_BUFFERORIGINS_H

#include "Dialect/Analysis/Kernel.h"
#include "kopt/Dialect/IR/Kopt.h"

#include "mlir/Analysis/DataFlowFramework.h"

namespace kopt {

struct Origin {
  /// Indexes `BufferOrigins::buffers`.
  unsigned buffer = 0;
  /// Bytes from the buffer's start, if constant. For a memref it is that of the
  /// base pointer, to which the layout's own offset adds.
  std::optional<int64_t> offset;
  /// That of the struct member that it is in, which overrides the buffer's.
  Swizzle memberSwizzle;

  bool operator==(const Origin &other) const {
    return buffer == other.buffer && offset == other.offset &&
           memberSwizzle == other.memberSwizzle;
  }
};

class BufferOrigins {
public:
  explicit BufferOrigins(const Kernel &kernel);

  /// The kernel's kopt.smem.alloc and gpu.dynamic_shared_memory ops, in program
  /// order.
  llvm::SmallVector<mlir::Operation *> buffers;
  llvm::DenseMap<mlir::Operation *, unsigned> indices;

  llvm::ArrayRef<Origin> of(mlir::Value value) const;
  /// Null for the buffer that is sized at run time.
  SmemAllocOp allocOf(const Origin &origin) const {
    return mlir::dyn_cast<SmemAllocOp>(buffers[origin.buffer]);
  }
  std::string nameOf(unsigned buffer) const;

private:
  mlir::DataFlowSolver solver;
};

/// Whether the op only computes new values from its operands, so that the
/// analysis can follow an address through it.
bool forwardsAddresses(mlir::Operation *op);

/// The bytes from a memref's base pointer to an element, if they are constant.
std::optional<int64_t> constantByteOffset(mlir::MemRefType type,
                                          mlir::ValueRange indices);

} // namespace kopt

#endif // KOPT_LIB_DIALECT_ANALYSIS_BUFFERORIGINS_H
