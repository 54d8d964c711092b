//===- HostBinary.h - Device code inside objects, archives and libraries --===//

#ifndef KOPT_LIB_BINARY_HOSTBINARY_H
#define KOPT_LIB_BINARY_HOSTBINARY_H

#include "Binary/Fatbin.h"

#include "llvm/Support/MemoryBuffer.h"

namespace kopt {

struct DeviceCode {
  struct Item {
    /// The path, with an archive's member in brackets.
    std::string file;
    /// A bare cubin is a fatbin of one entry.
    Fatbin fatbin;
  };
  std::vector<Item> items;
  /// The members of thin archives, which `items` refer to.
  std::vector<std::unique_ptr<llvm::MemoryBuffer>> members;
};

/// Whether the file is a cubin, a fatbin, an ELF file or an archive.
bool isBinaryContainer(llvm::StringRef bytes);

/// The rest of `bytes` from the first `signature` on. Faster than
/// StringRef::find.
llvm::StringRef skipTo(llvm::StringRef bytes, llvm::StringRef signature);

/// Whether a fatbin or a cubin starts anywhere in `bytes`.
bool containsDeviceCode(llvm::StringRef bytes);

/// Looks in every data section, as libraries also keep fatbins in sections of
/// their own.
llvm::Expected<DeviceCode> findDeviceCode(llvm::MemoryBufferRef file);

} // namespace kopt

#endif // KOPT_LIB_BINARY_HOSTBINARY_H
