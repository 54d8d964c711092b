"""Timing several kernels against each other on one GPU."""

import statistics
import time
from collections.abc import Callable, Mapping

import torch

ROUNDS = 9
LAUNCHES = 10
PAUSE_SECONDS = 0.05
HEAD_START_CYCLES = 4_000_000


def interleaved_seconds(
    contenders: Mapping[str, Callable[[], object]], calls: int
) -> dict[str, list[float]]:
    """The time of one call of each contender, in each round.

    A GPU under load lowers its clock, which slows whichever kernel runs later. So each sample
    follows a pause, and the order rotates. The GPU idles until the host has queued the whole
    sample, because a small kernel can end before the host has launched the next.
    """
    names = list(contenders)
    samples: dict[str, list[float]] = {name: [] for name in names}
    for turn in range(ROUNDS):
        for name in names[turn % len(names) :] + names[: turn % len(names)]:
            time.sleep(PAUSE_SECONDS)
            start, stop = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
            torch.cuda._sleep(HEAD_START_CYCLES)
            contenders[name]()
            start.record()
            for _ in range(calls):
                contenders[name]()
            stop.record()
            stop.synchronize()
            samples[name].append(start.elapsed_time(stop) / 1e3 / calls)
    return samples


def interleaved_tflops(
    flops: float, contenders: Mapping[str, Callable[[], object]]
) -> dict[str, list[float]]:
    samples = interleaved_seconds(contenders, LAUNCHES)
    return {name: [flops / seconds / 1e12 for seconds in times] for name, times in samples.items()}


def print_against(baseline: str, samples: Mapping[str, list[float]]) -> dict[str, float]:
    """Prints the medians, and returns their ratios to the baseline's."""
    medians = {name: statistics.median(values) for name, values in samples.items()}
    ratios = {name: median / medians[baseline] for name, median in medians.items()}
    for name, values in samples.items():
        spread = f"{min(values):.0f} to {max(values):.0f}"
        print(f"  {name:34}{medians[name]:6.0f} TFLOP/s ({spread})  {ratios[name]:.3f}")
    return ratios


def capture(work: Callable[[], object]) -> torch.cuda.CUDAGraph:
    # A library sets itself up in its first call, which cannot be captured.
    work()
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        work()
    return graph


def capture_repeated(launch: Callable[[], object], count: int) -> torch.cuda.CUDAGraph:
    return capture(lambda: [launch() for _ in range(count)])


def median_microseconds(
    graphs: Mapping[str, torch.cuda.CUDAGraph], launches: int
) -> dict[str, float]:
    """For each graph, the median time of one launch in it."""
    samples = interleaved_seconds({name: graph.replay for name, graph in graphs.items()}, 1)
    return {name: 1e6 * statistics.median(times) / launches for name, times in samples.items()}


def print_bandwidths(baseline: str, microseconds: Mapping[str, float], bytes_read: int) -> None:
    for name, took in microseconds.items():
        speed = f"{1e-6 * bytes_read / took:5.2f} TB/s"
        print(f"  {name:34}{took:7.2f} us {speed}  {microseconds[baseline] / took:.3f}")
