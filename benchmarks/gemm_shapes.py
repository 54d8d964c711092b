"""The shapes on which the GEMMs are timed, and the grid that each gets."""

import math

import torch

SHAPES = [(4096, 4096, 4096), (8192, 6144, 4096), (8192, 8192, 8192)]
OTHER_SHAPES = [
    (2048, 2048, 2048),
    (1024, 4096, 4096),
    (4096, 14336, 4096),
    (256, 8192, 8192),
    (5000, 3000, 4104),
]


def clusters_for(pairs: int) -> int:
    """The fewest clusters of two that need no more waves than the whole GPU would."""
    clusters: int = torch.cuda.get_device_properties().multi_processor_count // 2
    return math.ceil(pairs / math.ceil(pairs / clusters))


def blocks_for(m: int, n: int, tile_m: int, tile_n: int) -> int:
    return 2 * clusters_for(math.ceil(m / (2 * tile_m)) * math.ceil(n / tile_n))
