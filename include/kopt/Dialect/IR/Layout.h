//===- Layout.h - How many bytes a type takes in shared memory ------------===//

#ifndef KOPT_DIALECT_IR_LAYOUT_H
#define KOPT_DIALECT_IR_LAYOUT_H

#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/BuiltinTypes.h"
#include "llvm/Support/Error.h"

namespace kopt {

/// Memory space 3, `#gpu.address_space<workgroup>` or
/// `#nvvm.memory_space<shared>`.
bool isSharedSpace(mlir::Attribute space);
bool isSharedMemRef(mlir::Type type);

/// XORs address bits [base + shift, base + shift + bits) into [base, base +
/// bits).
struct Swizzle {
  int32_t bits = 0, base = 0, shift = 0;

  /// The TMA and wgmma mode whose rows have this many bytes: 32, 64 or 128.
  static llvm::Expected<Swizzle> ofMode(int64_t rowBytes);
  static llvm::Expected<Swizzle> ofBits(llvm::ArrayRef<int32_t> bms);

  explicit operator bool() const { return bits != 0; }
  uint64_t periodInBytes() const {
    return uint64_t(1) << (bits + base + shift);
  }
  /// The row size in bytes of the equivalent hardware mode, or 0 if none.
  unsigned mode() const {
    return bits >= 1 && bits <= 3 && base == 4 && shift == 3 ? 16 << bits : 0;
  }
  /// For example `128`, `2, 3, 3` or `none`.
  std::string str() const;

  bool operator==(const Swizzle &other) const {
    return bits == other.bits &&
           (!bits || (base == other.base && shift == other.shift));
  }
  bool operator!=(const Swizzle &other) const { return !(*this == other); }
};

struct Extent {
  uint64_t sizeInBytes = 0;
  uint64_t alignment = 1;
};

/// The width in bits of a packed (sub-byte) element, or 0 for any other.
unsigned packedBitsOf(mlir::Type element);

/// The extent of a static memref, or of one element. The error says which rule
/// the type breaks.
llvm::Expected<Extent> extentOf(mlir::Type type,
                                std::optional<int64_t> alignment = {},
                                Swizzle swizzle = {});

/// A member of a struct or union. An `alignment` or `swizzle` of 0 means that
/// none was requested.
struct Member {
  mlir::StringAttr name;
  mlir::Type type;
  int64_t alignment = 0, swizzle = 0;

  bool operator==(const Member &other) const {
    return name == other.name && type == other.type &&
           alignment == other.alignment && swizzle == other.swizzle;
  }
  // NOLINTNEXTLINE(readability-identifier-naming): found by LLVM's hashing.
  friend llvm::hash_code hash_value(const Member &member) {
    return llvm::hash_combine(member.name, member.type, member.alignment,
                              member.swizzle);
  }
};

struct PlacedMember {
  Member member;
  uint64_t offset = 0;
  Swizzle swizzle;
};

struct AggregateLayout {
  llvm::SmallVector<PlacedMember> members;
  Extent extent;
};

llvm::Expected<AggregateLayout> layOutMembers(llvm::ArrayRef<Member> members,
                                              bool isUnion);
/// Null unless the type is a struct or a union.
std::optional<AggregateLayout> layoutOf(mlir::Type type);

} // namespace kopt

#endif // KOPT_DIALECT_IR_LAYOUT_H
