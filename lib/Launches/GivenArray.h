//===- GivenArray.h - What the caller says of an array --------------------===//

#ifndef KOPT_LIB_LAUNCHES_GIVENARRAY_H
#define KOPT_LIB_LAUNCHES_GIVENARRAY_H

#include "Numerics/NumberType.h"

#include "llvm/ADT/SmallVector.h"
#include "llvm/Support/Error.h"
#include "llvm/Support/MemoryBuffer.h"

namespace kopt::exec {

/// Outermost first.
using Extents = llvm::SmallVector<uint64_t, 4>;

/// As `--map` gives it.
struct GivenMap {
  Extents box = {};
  /// In each dimension, it takes every so many elements. Empty for all of them.
  Extents steps = {};
  unsigned swizzle = 0;
  bool fillsWithNan = false;
  /// Each byte of the array holds two elements.
  bool packsNibbles = false;
  /// A load rounds each f32 to a tf32.
  bool roundsToTf32 = false;
  /// The tensor that it describes, in elements. Empty for the array itself.
  Extents sizes = {}, strides = {};

  static llvm::Expected<GivenMap> parse(llvm::StringRef text);
};

/// As `--view` gives it, in elements.
struct GivenView {
  uint64_t offset = 0;
  /// Empty for those of a dense array.
  Extents strides = {};

  static llvm::Expected<GivenView> parse(llvm::StringRef text);
};

/// As `--arg` gives it.
struct GivenArray {
  enum Contents { Unknown, Zeros, Ones, Iota, Random, Listed, File };

  NumberType type = NumberType::U8;
  Extents shape = {};
  /// A file that is given alone has the type and the shape.
  bool isTyped = true;
  Contents contents = Unknown;
  std::vector<uint64_t> listed = {};
  std::string path = {};
  GivenView view = {};

  static llvm::Expected<GivenArray> parse(llvm::StringRef text);
  /// Whether the text is meant for an array, and not for a number.
  static bool isSpelledBy(llvm::StringRef text) {
    return text.starts_with("@") || text.contains('[');
  }

  unsigned elementBytes() const { return formatOf(type).bytes(); }
  /// These two stop at `UINT64_MAX`.
  uint64_t elements() const;
  /// From its first element to the end of its last.
  uint64_t spanBytes() const;
  Extents strides() const;
  /// For example `f32[128,64]`.
  std::string str() const;
};

/// As `--arg` spells it, such as `i32`.
std::string nameOfElement(NumberType type);
std::optional<NumberType> parseElement(llvm::StringRef name);

} // namespace kopt::exec

#endif // KOPT_LIB_LAUNCHES_GIVENARRAY_H
