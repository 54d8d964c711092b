//===- MatrixProduct.h - How the tensor cores add -------------------------===//
//
// One instruction adds all its products and C at once. It truncates each term
// toward zero, some bits below the largest exponent among them, adds the terms
// exactly, and rounds once. docs/running.md has the rule, and where it was
// measured.
//
//===----------------------------------------------------------------------===//

#ifndef KOPT_LIB_NUMERICS_MATRIXPRODUCT_H
#define KOPT_LIB_NUMERICS_MATRIXPRODUCT_H

#include "Numerics/NumberType.h"

#include "llvm/ADT/BitVector.h"

#include <vector>

namespace kopt {

/// The bits of a matrix's elements, each at the bottom of a word.
struct Matrix {
  /// The rows of A are padded to a multiple of this. The padding is ignored.
  static constexpr unsigned kPanelRows = 16;

  NumberType type = NumberType::F32;
  unsigned rows = 0, columns = 0;
  /// Column by column.
  std::vector<uint64_t> words = {};

  virtual ~Matrix() = default;
  virtual void reset(NumberType newType, unsigned newRows,
                     unsigned newColumns) {
    type = newType;
    rows = newRows;
    columns = newColumns;
    words.resize(size_t(rows) * columns);
  }
  uint64_t &at(unsigned row, unsigned column) {
    return words[size_t(column) * rows + row];
  }
  uint64_t at(unsigned row, unsigned column) const {
    return words[size_t(column) * rows + row];
  }
};

/// A or B. A row runs along K, so B has one for each column of the result.
struct Factor : Matrix {
  void reset(NumberType newType, unsigned newRows,
             unsigned newColumns) override {
    Matrix::reset(newType, newRows, newColumns);
    gaps.clear();
    scales.columns = 0;
  }
  /// Derives `values` and `exponents` from the words. Call it once they are
  /// set.
  void decode(bool negates = false);

  std::vector<float> values;
  /// As encoded, so a subnormal has the exponent of the smallest normal number.
  std::vector<int16_t> exponents;
  /// For a sparse A, one bit per word. A gap yields no product, even with a
  /// NaN.
  llvm::BitVector gaps;
  /// For block scaling: the scales of each row, in equal stretches of K.
  Matrix scales;
};

struct ProductRules {
  /// How many bits below the largest exponent a term keeps.
  unsigned keptBits = 25;
  /// How many products are added at once. 0 for all.
  unsigned groupSize = 0;
  /// For integers: the sum is clamped, and the "product" of bits is their xor.
  bool saturates = false, xorsBits = false;
  /// For f64.
  llvm::RoundingMode rounding = llvm::RoundingMode::NearestTiesToEven;
};

/// Adds A times B to `accumulator`, which has the rows of A.
void addProduct(const Factor &a, const Factor &b, Matrix &accumulator,
                const ProductRules &rules);

/// Like `addProduct`, for mma.sync on fp8, which ptxas builds from two f16 MMAs
/// and an addition.
void addProductInHalves(const Factor &a, const Factor &b, Matrix &accumulator);

} // namespace kopt

#endif // KOPT_LIB_NUMERICS_MATRIXPRODUCT_H
