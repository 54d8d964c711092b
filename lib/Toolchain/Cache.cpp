//===- Cache.cpp - Results on disk, by a hash of all that they depend on --===//

#include "Toolchain/Cache.h"

#include "Support/Files.h"
#include "Support/InputLimits.h"
#include "Toolchain/Toolchain.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/CachePruning.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Process.h"

#include <fcntl.h>
#include <sys/stat.h>

using namespace kopt;
using namespace llvm;

static constexpr uint64_t kDefaultCacheBytes = 512 * kMiB;

CacheKey::CacheKey() {
  add(KOPT_VERSION);
  addTool(ownBinaryPath());
}

void CacheKey::add(StringRef bytes) {
  hasher.update(utostr(bytes.size()) + ":");
  hasher.update(bytes);
}

void CacheKey::addTool(StringRef path) {
  struct stat status = {};
  stat(path.str().c_str(), &status);
  add(formatv("{0} {1} {2} {3}.{4} {5}.{6}", path, status.st_ino,
              status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec,
              status.st_ctim.tv_sec, status.st_ctim.tv_nsec)
          .str());
}

std::string CacheKey::hex() const {
  return toHex(BLAKE3(hasher).final(), /*LowerCase=*/true);
}

/// Empty if no folder is available for the cache.
static std::string cacheFolder() {
  if (std::optional<std::string> folder =
          sys::Process::GetEnv("KOPT_CACHE_DIR"))
    return *folder;
  SmallString<256> folder;
  return sys::path::cache_directory(folder) ? (folder + "/kopt").str() : "";
}

/// llvm::pruneCache touches only files with this prefix.
static std::string entryPath(StringRef folder, const CacheKey &key) {
  return (folder + "/llvmcache-" + key.hex()).str();
}

static std::string checksumOf(CacheKey key, StringRef body) {
  key.add(body);
  return key.hex();
}

std::optional<std::vector<std::string>> kopt::readCache(const CacheKey &key) {
  std::string folder = cacheFolder(), path = entryPath(folder, key);
  if (folder.empty() || !sys::fs::is_regular_file(path))
    return std::nullopt;
  auto entry = MemoryBuffer::getFile(path, /*IsText=*/false,
                                     /*RequiresNullTerminator=*/false,
                                     /*IsVolatile=*/true);
  if (!entry)
    return std::nullopt;
  auto [checksum, body] = (*entry)->getBuffer().split('\n');
  if (checksum != checksumOf(key, body))
    return std::nullopt;
  // Pruning goes by the time of access, which a mount may not record.
  utimensat(AT_FDCWD, path.c_str(), nullptr, 0);
  std::vector<std::string> fields;
  for (size_t size = 0; !body.consumeInteger(10, size);
       body = body.substr(1 + size))
    fields.push_back(body.substr(1, size).str());
  return fields;
}

void kopt::writeCache(const CacheKey &key, ArrayRef<StringRef> fields) {
  std::string folder = cacheFolder(), body;
  if (folder.empty() ||
      sys::fs::create_directories(folder, true, sys::fs::owner_all))
    return;
  for (StringRef field : fields)
    body += (Twine(field.size()) + ":" + field).str();
  consumeError(
      writeFile(entryPath(folder, key), checksumOf(key, body) + "\n" + body));

  CachePruningPolicy policy;
  policy.Expiration = std::chrono::seconds(0);
  policy.MaxSizePercentageOfAvailableSpace = 0;
  std::string limit = sys::Process::GetEnv("KOPT_CACHE_MAX_BYTES").value_or("");
  if (!to_integer(limit, policy.MaxSizeBytes) || !policy.MaxSizeBytes)
    policy.MaxSizeBytes = kDefaultCacheBytes;
  // Pruning reads the whole folder, so a larger cache is pruned less often and
  // may briefly exceed its limit.
  policy.Interval = std::chrono::seconds(policy.MaxSizeBytes / (16 * kMiB));
  pruneCache(folder, policy);
}
