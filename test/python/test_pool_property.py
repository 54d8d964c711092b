"""The verdict on MLIR, the verdict on PTX and a simulation never contradict each other."""

import random
from collections import Counter

import kopt
from pool_programs import generate, simulate, to_mlir
from support import SYNC_FAULTS, ids

FAULTS = ["register-pool-exceeded", "register-direction", "registers-too-few-for-call"]


def verdict_on_mlir(report):
    """Whole warps that differ are an error there, which says nothing about the pool."""
    found = set(ids(report))
    if found & set(FAULTS):
        return "hangs"
    return "unknown" if found & {"register-pool-unproven", "warpgroup-divergence"} else "safe"


def compare(seed, count):
    rng = random.Random(seed)
    programs = [generate(rng) for _ in range(count)]
    truths = [(to_mlir(program), truth) for program in programs if (truth := simulate(program))]
    sources = [source for source, _ in truths]
    options = {
        "arch": "sm_90a",
        "cache": False,
        "allow": [*FAULTS, "warpgroup-divergence", *SYNC_FAULTS],
    }
    early = kopt.compile_many(sources, emit="nvvm", **options)
    final = kopt.compile_many(sources, **options)
    tally = Counter()
    for (source, truth), on_mlir, on_ptx in zip(truths, early, final, strict=True):
        assert on_mlir.ok, on_mlir.error
        # ptxas itself refuses some deallocs that go up.
        assert on_ptx.ok or truth == "hangs", (on_ptx.error, source)
        verdicts = {"mlir": verdict_on_mlir(on_mlir.report)}
        if on_ptx.ok:
            verdicts["ptx"] = on_ptx.report.kernels[0].setmaxnreg.pool or "safe"
        for stage, verdict in verdicts.items():
            assert verdict in (truth, "unknown"), f"{stage} says {verdict}\n{source}"
            tally[stage, verdict] += 1
    return tally


def test_no_verdict_is_wrong():
    tally = compare(seed=1, count=250)
    # A proof that always said unknown would pass the comparison.
    for stage in ("mlir", "ptx"):
        assert min(tally[stage, "safe"], tally[stage, "hangs"]) >= 40, tally
    assert tally["ptx", "unknown"] <= 40, tally
