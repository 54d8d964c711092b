//===- LaunchLimits.cpp - The launches that the driver refuses ------------===//

#include "Verify/LaunchLimits.h"

#include "Report/Catalogue.h"
#include "Report/ClusterSize.h"
#include "Report/Names.h"

#include "llvm/Support/FormatVariadic.h"

using namespace kopt;
using namespace llvm;

static Error refuse(const SourceLocation &location, const Twine &message,
                    const Twine &fix = "correct the launch") {
  return makeError(Rule::LaunchInvalid, location, message, fix);
}

static std::string formatDimensions(Dim3 extent) {
  return joinNumbers(extent, " x ");
}

Error kopt::checkExtents(const GivenLaunch &launch) {
  if (launch.block && !isLaunchable(*launch.block))
    return refuse(
        {},
        formatv(
            "a block has 1 to {0} threads, and at most {1} along z, got {2}",
            kMaxThreadsPerBlock, kMaxBlockDepth,
            formatDimensions(*launch.block)));
  if (launch.cluster)
    if (std::optional<Finding> fault = checkClusterSize(*launch.cluster, {}))
      return refuse({}, fault->message);
  Dim3 grid = launch.grid.value_or(Dim3{1, 1, 1});
  if (is_contained(grid, 0u))
    return refuse({},
                  "a grid has at least 1 block along each axis, got " +
                      formatDimensions(grid),
                  "skip the launch when there is no work");
  if (grid[0] > kMaxGridWidth || std::max(grid[1], grid[2]) > kMaxGridDepth)
    return refuse({},
                  formatv("a grid has at most {0} blocks along x, and {1} "
                          "along y and z, got {2}",
                          kMaxGridWidth, kMaxGridDepth, formatDimensions(grid)),
                  "put the longest axis along x, or let each block do more");
  return Error::success();
}

Error kopt::checkLaunchLimits(const exec::SyncProblem &problem,
                              const KernelReport &report,
                              const PtxFunction &kernel,
                              const GivenLaunch &launch) {
  constexpr unsigned kFirstWithClusters = 90;
  const SourceLocation &location = report.location;
  Dim3 block = *problem.bounds.block,
       cluster = problem.cluster.value_or(Dim3{1, 1, 1});
  if (Error error = checkExtents({problem.grid, launch.block, cluster}))
    return error;
  if (launch.block && *launch.block != block)
    return refuse(location, formatv("the kernel needs a block of {0}, got {1}",
                                    formatDimensions(block),
                                    formatDimensions(*launch.block)));
  if (kernel.bounds.block && volume(block) > volume(*kernel.bounds.block))
    return refuse(
        location,
        formatv("the kernel allows at most {0} threads in a block, got {1}",
                volume(*kernel.bounds.block), volume(block)));
  if (report.registerCount > registerCap(volume(block), 1))
    return refuse(
        location,
        formatv("{0} threads x {1} registers do not fit in the {2} of an SM",
                volume(block), *report.registerCount, kRegistersPerSm),
        formatv("use a smaller block, or bound the kernel to {0} registers",
                registerCap(volume(block), 1)));
  if (launch.cluster && *launch.cluster != cluster)
    return refuse(location,
                  formatv("the kernel needs a cluster of {0}, got {1}",
                          formatDimensions(cluster),
                          formatDimensions(*launch.cluster)));
  if (kernel.maxClusterBlocks && volume(cluster) > kernel.maxClusterBlocks)
    return refuse(
        location,
        formatv("the kernel allows at most {0} blocks in a cluster, got {1}",
                kernel.maxClusterBlocks, volume(cluster)));
  if (kernel.needsCluster && !report.cluster && problem.cluster)
    return refuse(
        location,
        "the kernel has .explicitcluster, so its launch must give a cluster",
        "pass --cluster");
  if (std::optional<Arch> arch = Arch::parse(report.arch);
      volume(cluster) > 1 && arch && arch->sm < kFirstWithClusters)
    return refuse(location, report.arch + " has no clusters");
  const exec::SharedSizes &sizes = problem.sharedSizes;
  if (uint64_t bytes = SaturatingAdd<uint64_t>(sizes.staticBytes.value_or(0),
                                               sizes.dynamicBytes.value_or(0));
      sizes.limit && bytes > sizes.limit)
    return refuse(location,
                  formatv("a block can have at most {0} bytes of shared "
                          "memory on {1}, got {2}",
                          sizes.limit, report.arch, bytes));
  return Error::success();
}
