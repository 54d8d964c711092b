//===- ClusterSize.h - The finding for a cluster that cannot launch -------===//

#ifndef KOPT_LIB_REPORT_CLUSTERSIZE_H
#define KOPT_LIB_REPORT_CLUSTERSIZE_H

#include "Report/Catalogue.h"
#include "Report/Names.h"

namespace kopt {

inline std::optional<Finding> checkClusterSize(const Dim3 &cluster,
                                               SourceLocation location) {
  if (*llvm::max_element(cluster) <= kMaxBlocksPerCluster &&
      volume(cluster) >= 1 && volume(cluster) <= kMaxBlocksPerCluster)
    return std::nullopt;
  return makeFinding(Rule::BadLaunchShape, std::move(location),
                     "a cluster has 1 to " + llvm::Twine(kMaxBlocksPerCluster) +
                         " blocks, got " + joinNumbers(cluster, " x "),
                     "use a smaller cluster");
}

} // namespace kopt

#endif // KOPT_LIB_REPORT_CLUSTERSIZE_H
