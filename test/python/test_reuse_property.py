import itertools
import random

import kopt
from reuse_programs import can_share, generate, to_mlir


def test_buffers_that_share_bytes_never_race():
    rng = random.Random(7)
    programs = [generate(rng, 3) for _ in range(250)]
    outcomes = kopt.compile_many(
        [to_mlir(program, 3) for program in programs],
        arch="sm_90a",
        smem_layout="pack",
        cache=False,
    )
    shared = 0
    for program, outcome in zip(programs, outcomes, strict=True):
        assert outcome.ok, outcome.error
        offsets = [buffer.offset for buffer in outcome.report.kernels[0].smem]
        for one, other in itertools.combinations(range(3), 2):
            if abs(offsets[one] - offsets[other]) < 1024:
                assert can_share(program, one, other), (one, other, program)
                shared += all(f"'use', {buffer})" in str(program) for buffer in (one, other))
    # An analysis that never shared would pass the check above.
    assert shared >= 20
