//===- Assembler.cpp - Running ptxas through the cache --------------------===//

#include "Build/Assembler.h"

#include "Binary/Cubin.h"
#include "Support/Dependencies.h"
#include "Toolchain/Cache.h"

using namespace kopt;
using namespace llvm;

void Assembler::followFilesIn(ArrayRef<std::string> arguments) {
  // New ptxas releases add options, so any value is treated as a possible file
  // name.
  for (StringRef argument : arguments) {
    StringRef value =
        argument.starts_with("-") ? argument.split('=').second : argument;
    SmallVector<StringRef> paths{value};
    if (value.contains(','))
      append_range(paths, split(value, ','));
    for (StringRef path : paths) {
      std::optional<std::string> digest = dependOnPossibleFile(path);
      usesCache &= digest.has_value();
      fileDigests += digest.value_or("") + ",";
    }
  }
}

Expected<Assembly> Assembler::assemble(StringRef ptx, Arch arch,
                                       ArrayRef<std::string> arguments,
                                       function_ref<void()> meanwhile) const {
  std::optional<CacheKey> key;
  if (usesCache) {
    key.emplace().addTool(ptxas.path);
    key->add(ptxas.version);
    key->add(arch.name());
    key->add(ptx);
    key->add(fileDigests);
    for (StringRef argument : arguments)
      key->add(argument);
    if (std::optional<std::vector<std::string>> fields = readCache(*key))
      return Assembly{std::move(fields->front()), std::move(fields->back())};
  }
  Expected<Assembly> assembly = ptxas.assemble(ptx, arch, arguments, meanwhile);
  if (!assembly)
    return assembly;
  if (!assembly->cubin.empty())
    if (Error error = Cubin::read(assembly->cubin).takeError())
      return ptxas.blameBadOutput(std::move(error));
  if (key)
    writeCache(*key, {assembly->cubin, assembly->log});
  return assembly;
}
