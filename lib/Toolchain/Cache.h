//===- Cache.h - Results on disk, by a hash of all that they depend on ----===//
//
// Entries are written atomically and carry a checksum, so concurrent processes,
// kills and damage can only cause a miss. No failure here is ever an error.
//
//===----------------------------------------------------------------------===//

#ifndef KOPT_LIB_TOOLCHAIN_CACHE_H
#define KOPT_LIB_TOOLCHAIN_CACHE_H

#include "llvm/Support/BLAKE3.h"

#include <optional>
#include <vector>

namespace kopt {

class CacheKey {
public:
  /// Every key includes kopt's version and its own binary.
  CacheKey();
  void add(llvm::StringRef bytes);
  /// A tool is too large to hash on every run, so this hashes its inode, size
  /// and timestamps instead.
  void addTool(llvm::StringRef path);
  std::string hex() const;

private:
  llvm::BLAKE3 hasher;
};

std::optional<std::vector<std::string>> readCache(const CacheKey &key);
/// Writes an entry. If the cache is then too large, removes the least recently
/// used entries.
void writeCache(const CacheKey &key, llvm::ArrayRef<llvm::StringRef> fields);

} // namespace kopt

#endif // KOPT_LIB_TOOLCHAIN_CACHE_H
