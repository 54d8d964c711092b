//===- Fatbin.h - NVIDIA's container for cubins and PTX -------------------===//

#ifndef KOPT_LIB_BINARY_FATBIN_H
#define KOPT_LIB_BINARY_FATBIN_H

#include "kopt/Hardware/Arch.h"

#include <vector>

namespace kopt {

struct FatbinEntry {
  enum Kind { Ptx = 1, Cubin = 2, LtoIr = 8 };
  enum Codec { Stored, Lz4, Zstd };
  Kind kind = Cubin;
  Arch arch;
  Codec codec = Stored;
  llvm::StringRef payload;
  uint64_t unpackedSize = 0;

  llvm::Expected<std::string> unpack() const;
};

/// Refers to the bytes that it was read from.
struct Fatbin {
  /// The header's magic number, version and size.
  static constexpr llvm::StringLiteral kSignature =
      llvm::StringLiteral::withInnerNUL("\x50\xed\x55\xba\x01\x00\x10\x00");

  std::vector<FatbinEntry> entries;
  uint64_t sizeInBytes = 0;

  /// Reads the fatbin that `bytes` starts with.
  static llvm::Expected<Fatbin> read(llvm::StringRef bytes);
};

/// Writes a fatbin with both the cubin and its PTX, so that `kopt check` can
/// compare the two.
std::string writeFatbin(llvm::StringRef cubin, llvm::StringRef ptx, Arch arch);

} // namespace kopt

#endif // KOPT_LIB_BINARY_FATBIN_H
