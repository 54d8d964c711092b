//===- TritonMetadata.cpp - The launch that a Triton cache records --------===//

#include "Build/TritonMetadata.h"

#include "Hardware/LaunchBounds.h"
#include "Support/Files.h"
#include "Support/Text.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/JSON.h"

using namespace kopt;
using namespace llvm;

Options kopt::withTritonMetadata(StringRef ptxPath, Options options) {
  std::string path =
      ptxPath.drop_back(StringRef(".ptx").size()).str() + ".json";
  if (!ptxPath.ends_with(".ptx") || !sys::fs::is_regular_file(path))
    return options;
  // A file of that name need not be Triton's.
  std::string text = expectedToOptional(readTextFile(path)).value_or("");
  if (errorToBool(checkNesting(text, "")))
    return options;
  json::Value json = expectedToOptional(json::parse(text)).value_or(nullptr);
  json::Path::Root root;
  json::ObjectMapper fields(json, root);
  uint64_t warps = 0, bytes = 0, blocks = 1;
  std::vector<uint64_t> shape;
  if (!fields || !fields.map("num_warps", warps) ||
      !fields.map("shared", bytes) || !fields.mapOptional("num_ctas", blocks))
    return options;
  if (!options.block && warps && warps <= kMaxThreadsPerBlock / kWarpSize)
    options.block = {unsigned(warps * kWarpSize), 1, 1};
  options.dynamicSmemBytes = options.dynamicSmemBytes.value_or(bytes);
  // Older versions of Triton also record the cluster's shape.
  Dim3 cluster{unsigned(blocks), 1, 1};
  if (fields.mapOptional("cluster_dims", shape) &&
      shape.size() == cluster.size())
    copy(shape, cluster.begin());
  if (!options.cluster && volume(cluster) > 1)
    options.cluster = cluster;
  return options;
}
