//===- BufferOrigins.h - Which buffers a value can point into -------------===//
//
// A forward dataflow analysis from each buffer of one memory through views,
// casts, integer arithmetic, selects, block arguments and local variables. It
// does not follow addresses through other memory or through calls. An address
// that is stored or passed to a call has *escaped*. An address that is loaded
// or returned from a call is *lost*: its origin is unknown.
//
//===----------------------------------------------------------------------===//

#ifndef KOPT_LIB_DIALECT_ANALYSIS_BUFFERORIGINS_H
#define KOPT_LIB_DIALECT_ANALYSIS_BUFFERORIGINS_H

#include "Dialect/Analysis/Kernel.h"
#include "Dialect/IR/AddressSpace.h"
#include "kopt/Dialect/IR/Kopt.h"

#include "mlir/Analysis/DataFlowFramework.h"

namespace kopt {

/// How a view interprets its bytes. Raw bytes and unions can hold different
/// tiles at different times, each with its own swizzle.
struct Tile {
  mlir::Type element;
  int64_t rowLength = 0;
  /// The struct member that the tile is, and that member's swizzle, which
  /// overrides the buffer's.
  mlir::StringAttr member;
  Swizzle memberSwizzle;

  bool operator==(const Tile &other) const {
    return std::tie(element, rowLength, member, memberSwizzle) ==
           std::tie(other.element, other.rowLength, other.member,
                    other.memberSwizzle);
  }
};

struct Origin {
  /// Indexes `BufferOrigins::buffers`.
  unsigned buffer = 0;
  /// The offset in bytes from the buffer's start, if constant. For a memref
  /// this is the offset of the base pointer, without the layout's own offset.
  std::optional<int64_t> offset = 0;
  Tile tile = {};
  /// The bytes of the buffer that the view can cover.
  int64_t begin = 0, end = INT64_MAX;
  /// The kopt.smem.address that the value is derived from, or the
  /// kopt.smem.descriptor whose result it is.
  mlir::Operation *accessor = nullptr;

  bool overlaps(const Origin &other) const {
    return buffer == other.buffer && begin < other.end && other.begin < end;
  }
  bool operator==(const Origin &other) const {
    return std::tie(buffer, offset, tile, begin, end, accessor) ==
           std::tie(other.buffer, other.offset, other.tile, other.begin,
                    other.end, other.accessor);
  }
};

class BufferOrigins {
public:
  BufferOrigins(const Kernel &kernel, mlir::SymbolTableCollection &symbols,
                Memory memory);

  /// The kernel's kopt.smem.alloc and gpu.dynamic_shared_memory ops, in program
  /// order, and then the shared globals that it names. For tensor memory, its
  /// kopt.tmem.alloc ops.
  llvm::SmallVector<mlir::Operation *> buffers;
  /// Maps each op that returns a buffer's address to its index in `buffers`.
  llvm::DenseMap<mlir::Operation *, unsigned> indices;

  llvm::ArrayRef<Origin> of(mlir::Value value) const;
  /// Whether the value may be an address with an origin that `of` omits.
  bool isLost(mlir::Value value) const;
  /// Whether the op stores to a variable, through which values are followed.
  bool storesToVariable(mlir::Operation *op) const {
    return variableStores.contains(op);
  }

  /// Null for a global, and for the buffer that is sized at run time.
  SmemAllocOp allocOf(const Origin &origin) const {
    return mlir::dyn_cast<SmemAllocOp>(buffers[origin.buffer]);
  }
  bool isGlobal(unsigned buffer) const;
  /// In bytes or in columns. Null for a buffer that is sized at run time.
  std::optional<uint64_t> sizeOf(unsigned buffer) const;
  std::string nameOf(unsigned buffer) const;

private:
  llvm::DenseSet<mlir::Operation *> variableStores;
  mlir::DataFlowSolver solver;
};

} // namespace kopt

#endif // KOPT_LIB_DIALECT_ANALYSIS_BUFFERORIGINS_H
