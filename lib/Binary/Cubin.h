//===- Cubin.h - The kernels in a CUDA ELF file ---------------------------===//

#ifndef KOPT_LIB_BINARY_CUBIN_H
#define KOPT_LIB_BINARY_CUBIN_H

#include "kopt/Report/Report.h"

#include <map>

namespace kopt {

struct CubinKernel {
  llvm::StringRef name;
  /// The machine code, including the kernel's own copies of its callees.
  llvm::StringRef code;
  unsigned section = 0;
  std::optional<unsigned> registerCount;
  std::optional<uint64_t> stackBytes;
  uint64_t staticSmemBytes = 0;
  /// The highest id of a named barrier, plus one.
  unsigned barriers = 0;
  std::optional<Dim3> requiredBlock, maxBlock, cluster;
  std::vector<unsigned> parameterSizes;
  /// The offsets of spill stores and loads. ptxas 12.4 does not record them.
  std::vector<uint32_t> spillOffsets;
};

/// Refers to the bytes that it was read from.
struct Cubin {
  llvm::StringRef bytes;
  Arch arch;
  bool relocatable = false;
  /// The release of the ptxas that wrote the cubin, such as 1204 for 12.4. 0
  /// for a cubin in the newer ABI, which came with 12.8.
  unsigned oldRelease = 0;
  /// Whether `spillOffsets` is complete, so that an empty list means no spills.
  bool listsAllSpills = false;
  /// In section order.
  std::vector<CubinKernel> kernels;

  static bool isCubin(llvm::StringRef bytes);
  /// The length of the cubin that `bytes` starts with, by its header.
  static uint64_t sizeOf(llvm::StringRef bytes);
  static llvm::Expected<Cubin> read(llvm::StringRef bytes);
};

/// Maps machine code to the lines that it came from.
class LineTable {
public:
  /// `.debug_line` gives source lines, and `.nv_debug_line_sass` PTX lines. A
  /// table that is missing or damaged is empty.
  LineTable(const Cubin &cubin, llvm::StringRef sectionName);
  SourceLocation lookup(const CubinKernel &kernel, uint32_t offset) const;

private:
  /// Keyed by section index in the upper half and offset in the lower.
  std::map<uint64_t, SourceLocation> rows;
};

} // namespace kopt

#endif // KOPT_LIB_BINARY_CUBIN_H
