"""The warning for a grid that takes more waves because of its clusters."""

import math
import warnings
from collections.abc import Sequence
from typing import Any

from kopt._caller import find_caller
from kopt._driver import bindings, call, launch_config
from kopt._report import Finding, KernelProperties, KoptWarning

# A long grid always loses a few percent to the SMs that no cluster can use.
_MIN_SLOWDOWN = 1.25


def find_cluster_waves(
    kernel: KernelProperties, blocks: int, resident_blocks: int, resident_clusters: int
) -> Finding | None:
    """Returns a finding if the clusters cost the grid too many extra waves.

    `resident_blocks` is how many blocks the GPU would hold at once without clusters, and
    `resident_clusters` is how many clusters it holds.
    """
    size = math.prod(kernel.cluster or ())
    waves, fewest = (
        math.ceil(blocks / size / resident_clusters),
        math.ceil(blocks / resident_blocks),
    )
    if waves < _MIN_SLOWDOWN * fewest:
        return None
    return Finding(
        id="cluster-waves",
        severity="warning",
        kernel=kernel.name,
        location=kernel.get("location"),
        cause=None,
        ptxas_code=None,
        message=f"this GPU holds {resident_clusters} clusters of {size} blocks of "
        f"'{kernel.name}' at once, "
        f"so {blocks // size} take {waves} waves; with no clusters the blocks would take {fewest}",
        fix=f"launch at most {resident_clusters * fewest} clusters, use a smaller cluster, "
        "or make room for one more block on each SM",
        notes=[],
    )


def warn_of_cluster_waves(
    kernel: KernelProperties,
    function: Any,
    blocks: Sequence[int],
    threads: Sequence[int],
    smem_bytes: int,
) -> None:
    """The function's CUDA context must be current."""
    if math.prod(kernel.cluster or ()) == 1:
        return
    driver = bindings()
    config = launch_config(blocks, threads, smem_bytes, False, 0)
    status, clusters = driver.cuOccupancyMaxActiveClusters(function, config)
    # If the driver rejects the configuration, the launch will report why.
    if status or not clusters:
        return
    count = driver.CUdevice_attribute.CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT
    resident = call("cuDeviceGetAttribute", count, call("cuCtxGetDevice")) * call(
        "cuOccupancyMaxActiveBlocksPerMultiprocessor", function, math.prod(threads), smem_bytes
    )
    if finding := find_cluster_waves(kernel, math.prod(blocks), resident, clusters):
        _, level = find_caller()
        warnings.warn(KoptWarning(finding), stacklevel=level)
