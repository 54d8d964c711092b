//===- SassWord.h - The bits of one machine instruction -------------------===//
//
// The encoding is not documented. docs/internals.md records what was measured.
//
//===----------------------------------------------------------------------===//

#ifndef KOPT_LIB_BINARY_SASSWORD_H
#define KOPT_LIB_BINARY_SASSWORD_H

#include "kopt/Report/Report.h"

#include "llvm/Support/Endian.h"

namespace kopt {

class SassWord {
public:
  static constexpr size_t kBytes = 16;
  enum Opcode : unsigned {
    StoreLocal = 0x387,
    UniformBranch = 0x547,
    GridWait = 0x82e,
    Call = 0x944,
    Branch = 0x947,
    IndirectBranch = 0x949,
    Exit = 0x94d,
    Return = 0x950,
    UniformIndirectBranch = 0x958,
    LoadGlobal = 0x981,
    Warpgroup = 0x9c5,
    Setmaxnreg = 0x9c8,
    Barrier = 0xb1d,
  };

  SassWord(llvm::StringRef code, size_t index)
      : low(llvm::support::endian::read64le(code.data() + index * kBytes)),
        high(llvm::support::endian::read64le(code.data() + index * kBytes +
                                             8)) {}

  unsigned opcode() const { return bits(0, 12); }

  /// The mask covers eight opcodes: four element types, each with A in shared
  /// memory or in registers.
  bool isWgmma() const { return (opcode() & ~0x403u) == 0x9f0; }
  unsigned accumulator() const { return bits(16, 8); }
  /// The last wgmma of a group names the scoreboard that the wait watches.
  bool endsGroup() const { return bits(84, 3) != 7; }
  bool waitsForAllWgmma() const {
    return opcode() == Warpgroup && bits(47, 1) && !bits(72, 8);
  }

  /// LDG.CONSTANT, which is what `ld.global.nc` becomes.
  bool isReadOnlyLoad() const {
    return opcode() == LoadGlobal && bits(77, 4) == 4;
  }

  RegisterChange registerChange() const {
    return {bits(72, 2) == 1 ? RegisterChange::Dec : RegisterChange::Inc,
            unsigned(bits(32, 9))};
  }

  /// For a branch, an exit or a return.
  bool isConditional() const {
    constexpr unsigned kTrue = 7;
    return bits(12, 4) != kTrue || bits(87, 4) != kTrue ||
           opcode() == UniformBranch || (opcode() == Branch && bits(32, 2));
  }
  /// The offset of a branch's or a call's destination, in instructions from the
  /// next one.
  int64_t distance(Arch arch) const {
    int64_t words = llvm::SignExtend64<48>(bits(34, 30) | bits(64, 18) << 30);
    return (arch.sm >= 90 ? words * 256 + int64_t(bits(16, 8)) : words) / 4;
  }

private:
  uint64_t bits(unsigned first, unsigned count) const {
    return (first < 64 ? low : high) >> first % 64 &
           llvm::maskTrailingOnes<uint64_t>(count);
  }

  uint64_t low, high;
};

} // namespace kopt

#endif // KOPT_LIB_BINARY_SASSWORD_H
