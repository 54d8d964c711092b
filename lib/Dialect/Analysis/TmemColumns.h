//===- TmemColumns.h - Where a tile of tensor memory can lie --------------===//

#ifndef KOPT_LIB_DIALECT_ANALYSIS_TMEMCOLUMNS_H
#define KOPT_LIB_DIALECT_ANALYSIS_TMEMCOLUMNS_H

#include "mlir/IR/Value.h"

namespace kopt {

/// A tile that starts `first` columns into `source`, or any multiple of `step`
/// further on.
struct TmemColumns {
  /// A buffer, a stage of a ring, or a value that is not followed further.
  mlir::Value source;
  int64_t first = 0;
  /// 0 if the start is constant.
  int64_t step = 0;
  int64_t count = 0;

  bool startsAtMultipleOf(int64_t columns) const {
    return first % columns == 0 && step % columns == 0;
  }
  bool mayOverlap(const TmemColumns &other) const;
  /// Whether the two have either all their columns in common, or none.
  bool isSameOrApart(const TmemColumns &other) const;

  bool operator==(const TmemColumns &other) const {
    return std::tie(source, first, step, count) ==
           std::tie(other.source, other.first, other.step, other.count);
  }
};

/// Follows the tile back through views, selects and control flow.
llvm::SmallVector<TmemColumns, 1> findTmemColumns(mlir::Value tile);

} // namespace kopt

#endif // KOPT_LIB_DIALECT_ANALYSIS_TMEMCOLUMNS_H
