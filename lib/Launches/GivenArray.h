//===- GivenArray.h - Arrays, views and maps from the options -------------===//

#ifndef KOPT_LIB_LAUNCHES_GIVENARRAY_H
#define KOPT_LIB_LAUNCHES_GIVENARRAY_H

#include "Numerics/NumberType.h"

#include "llvm/ADT/SmallVector.h"
#include "llvm/Support/Error.h"
#include "llvm/Support/MemoryBuffer.h"

namespace kopt::exec {

/// Sizes or strides, with the outermost dimension first.
using Extents = llvm::SmallVector<uint64_t, 4>;

/// A tensor map, as `--map` gives it.
struct GivenMap {
  Extents box = {};
  /// The distance between the elements that a copy takes, in each dimension.
  /// Empty if it takes all elements.
  Extents steps = {};
  unsigned swizzle = 0;
  bool fillsWithNan = false;
  /// Each byte of the array holds two elements.
  bool packsNibbles = false;
  /// A load rounds each f32 to a tf32.
  bool roundsToTf32 = false;
  /// The tensor that the map describes, in elements. Empty if that is the array
  /// itself.
  Extents sizes = {}, strides = {};

  static llvm::Expected<GivenMap> parse(llvm::StringRef text);
};

/// The layout of an array, as `--view` gives it, in elements.
struct GivenView {
  uint64_t offset = 0;
  /// Empty for a dense array.
  Extents strides = {};

  static llvm::Expected<GivenView> parse(llvm::StringRef text);
};

/// An array, as `--arg` gives it.
struct GivenArray {
  enum Contents { Unknown, Zeros, Ones, Iota, Random, Listed, File };

  NumberType type = NumberType::U8;
  Extents shape = {};
  /// False for a bare `@FILE`, until its type and shape are read from the file.
  bool isTyped = true;
  Contents contents = Unknown;
  std::vector<uint64_t> listed = {};
  std::string path = {};
  GivenView view = {};

  static llvm::Expected<GivenArray> parse(llvm::StringRef text);
  /// Whether the text is meant for an array, and not for a number.
  static bool looksLikeArray(llvm::StringRef text) {
    return text.starts_with("@") || text.contains('[');
  }

  unsigned elementBytes() const { return formatOf(type).bytes(); }
  /// This and `spanBytes` saturate at `UINT64_MAX`.
  uint64_t elements() const;
  /// The bytes from the start of the first element to the end of the last.
  uint64_t spanBytes() const;
  Extents strides() const;
  /// For example `f32[128,64]`.
  std::string str() const;
};

/// The name that `--arg` uses for the type, such as `i32`.
std::string nameOfElement(NumberType type);
std::optional<NumberType> parseElement(llvm::StringRef name);

} // namespace kopt::exec

#endif // KOPT_LIB_LAUNCHES_GIVENARRAY_H
