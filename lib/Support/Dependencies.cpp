//===- Dependencies.cpp - The files that a result was made from -----------===//

#include "Support/Dependencies.h"

#include "Support/Files.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/BLAKE3.h"
#include "llvm/Support/FileSystem.h"

using namespace kopt;
using namespace llvm;

thread_local Dependencies *Dependencies::current = nullptr;

Dependencies::Dependencies() : outer(std::exchange(current, this)) {}
Dependencies::~Dependencies() { current = outer; }

static std::string digestOf(const MemoryBuffer &file) {
  return toHex(BLAKE3::hash(arrayRefFromStringRef(file.getBuffer())));
}

static bool canBeReadAgain(StringRef path) {
  return path != "-" && sys::fs::is_regular_file(path);
}

static std::optional<std::string> digestAt(StringRef path) {
  if (!sys::fs::exists(path) || sys::fs::is_directory(path))
    return "";
  auto file =
      canBeReadAgain(path) ? expectedToOptional(readFile(path)) : std::nullopt;
  return file ? std::optional(digestOf(**file)) : std::nullopt;
}

bool Dependencies::areUnchanged(ArrayRef<std::string> pathsAndDigests) {
  for (ArrayRef rest = pathsAndDigests; rest.size() >= 2;
       rest = rest.drop_front(2))
    if (digestAt(rest[0]) != rest[1])
      return false;
  return true;
}

std::optional<std::string> kopt::dependOnPossibleFile(StringRef path) {
  std::optional<std::string> digest = digestAt(path);
  if (Dependencies *current = Dependencies::current; current && digest)
    append_values(current->pathsAndDigests, path.str(), *digest);
  else if (current)
    current->isRepeatable = false;
  return digest;
}

Expected<std::unique_ptr<MemoryBuffer>> kopt::readDependency(StringRef path) {
  auto file = readFile(path);
  Dependencies *current = Dependencies::current;
  if (!current)
    return file;
  if (file && canBeReadAgain(path))
    append_values(current->pathsAndDigests, path.str(), digestOf(**file));
  else
    current->isRepeatable = false;
  return file;
}
