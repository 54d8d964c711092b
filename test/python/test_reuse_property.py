import itertools
import random

import pytest

import kopt
from reuse_programs import BUFFERS, can_share, generate, to_mlir
from support import SYNC_FAULTS


def compare(seed, count, knows_block):
    """How many pairs of buffers that are both used got the same bytes."""
    rng = random.Random(seed)
    programs = [generate(rng) for _ in range(count)]
    sources = [to_mlir(program, knows_block) for program in programs]
    # A program may race within one buffer, or misuse a named barrier.
    outcomes = kopt.compile_many(
        sources, arch="sm_90a", smem_layout="pack", cache=False, allow=SYNC_FAULTS
    )
    shared = 0
    for program, source, outcome in zip(programs, sources, outcomes, strict=True):
        assert outcome.ok, outcome.error
        offsets = {int(buffer.name): buffer.offset for buffer in outcome.report.kernels[0].smem}
        for one, other in itertools.combinations(range(BUFFERS), 2):
            if abs(offsets[one] - offsets[other]) < 1024:
                assert can_share(program, one, other, knows_block), f"{one} and {other}\n{source}"
                shared += all(f"'use', {buffer})" in str(program) for buffer in (one, other))
    return shared


@pytest.mark.parametrize("knows_block", [True, False])
def test_buffers_that_share_bytes_never_race(knows_block):
    # An analysis that never shared would pass the comparison.
    assert compare(seed=7, count=300, knows_block=knows_block) >= 15
