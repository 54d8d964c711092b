//===- AccumulatorLayout.h - The layout of a wgmma's accumulator ----------===//

#ifndef KOPT_DIALECT_IR_ACCUMULATORLAYOUT_H
#define KOPT_DIALECT_IR_ACCUMULATORLAYOUT_H

#include <cstdint>

namespace kopt {

/// The distance of one of a thread's accumulator values from its first value.
struct AccumulatorOffset {
  int64_t row, column;
};

/// The thread holds `width` values of each 64 rows, and `value` is an index
/// into all of the thread's values.
inline AccumulatorOffset accumulatorOffsetOf(int64_t value, int64_t width) {
  return {64 * (value / width) + 8 * (value / 2 % 2),
          8 * (value % width / 4) + value % 2};
}

} // namespace kopt

#endif // KOPT_DIALECT_IR_ACCUMULATORLAYOUT_H
