"""Random kernels that use shared buffers, and a happens-before simulation of them.

A program is a tree of tuples. The simulation shares nothing with kopt's analysis: it runs each of
four 64-thread groups with concrete inputs, and keeps vector clocks.
"""

import itertools

from support import kernel

GROUPS = 4
ARGUMENTS = "%out: memref<1024xi32>, %flag0: i1, %flag1: i1, %trips: index"
INPUTS = list(itertools.product((False, True), (False, True), (0, 1, 2, 3)))


def generate(rng, buffers, depth=0, groups=tuple(range(GROUPS))):
    """`groups` are those that run this part. They all wait at any barrier in it."""
    program = []
    buffer = rng.randrange(buffers)
    for _ in range(rng.randint(1, 3) if depth else rng.randint(5, 9)):
        kind = rng.choices(
            ["use", "barrier", "flag", "role", "loop", "copy", "wait"], [5, 6, 1, 1, 1, 0.5, 0.7]
        )[0]
        if kind in ("use", "copy"):
            buffer = rng.randrange(buffers) if rng.random() < 0.7 else buffer
            program.append((kind, buffer))
        elif kind == "barrier":
            program.append((kind, groups))
        elif kind == "wait":
            program.append((kind, rng.randrange(2)))
        elif depth < 2 and kind == "flag":
            program.append(
                (
                    kind,
                    rng.randrange(2),
                    *(generate(rng, buffers, depth + 1, groups) for _ in range(2)),
                )
            )
        elif depth < 2 and kind == "role" and len(groups) > 1:
            cut = rng.randrange(1, len(groups))
            program.append(
                (
                    kind,
                    groups[cut],
                    *(
                        generate(rng, buffers, depth + 1, part)
                        for part in (groups[:cut], groups[cut:])
                    ),
                )
            )
        elif depth < 2 and kind == "loop":
            program.append((kind, generate(rng, buffers, depth + 1, groups)))
    return program


def _write(program, fresh):
    for kind, *rest in program:
        n = f"%v{next(fresh)}"
        if kind == "use":
            yield f"{n} = memref.load %out[%tid] : memref<1024xi32>"
            yield f"memref.store {n}, %b{rest[0]}[%tid] : memref<256xi32, 3>"
        elif kind == "copy":
            yield f"{n} = nvgpu.device_async_copy %out[%tid], %b{rest[0]}[%tid], 1 : memref<1024xi32> to memref<256xi32, 3>"
            yield "nvvm.cp.async.commit.group"
        elif kind == "wait":
            yield f"nvvm.cp.async.wait.group {rest[0]}"
        elif kind == "barrier" and len(rest[0]) == GROUPS:
            yield "gpu.barrier"
        elif kind == "barrier":
            yield f"{n} = arith.constant {1 + rest[0][0] * 3 + len(rest[0]) - 1} : i32"
            yield f"{n}n = arith.constant {64 * len(rest[0])} : i32"
            yield f"nvvm.barrier id = {n} number_of_threads = {n}n"
        elif kind == "loop":
            yield from (f"scf.for {n} = %c0 to %trips step %c1 {{", *_write(rest[0], fresh), "}")
        else:
            if kind == "role":
                yield f"{n}n = arith.constant {64 * rest[0]} : index"
                yield f"{n} = arith.cmpi ult, %tid, {n}n : index"
            condition = n if kind == "role" else f"%flag{rest[0]}"
            yield from (
                f"scf.if {condition} {{",
                *_write(rest[1], fresh),
                "} else {",
                *_write(rest[2], fresh),
                "}",
            )


def to_mlir(program, buffers):
    allocs = [f"%b{index} = kopt.smem.alloc : memref<256xi32, 3>" for index in range(buffers)]
    return kernel("\n".join([*allocs, *_write(program, itertools.count())]), ARGUMENTS, 64 * GROUPS)


def _trace(program, group, inputs):
    for kind, *rest in program:
        if kind == "loop":
            for _ in range(inputs[2]):
                yield from _trace(rest[0], group, inputs)
        elif kind in ("flag", "role"):
            taken = inputs[rest[0]] if kind == "flag" else group < rest[0]
            yield from _trace(rest[1] if taken else rest[2], group, inputs)
        else:
            yield kind, rest[0]


def _accesses(program, inputs):
    """Each as (buffer, group, the group's clock at its start, the group's own time at its end)."""
    traces = [list(_trace(program, group, inputs)) for group in range(GROUPS)]
    clocks = [[int(other == group) for other in range(GROUPS)] for group in range(GROUPS)]
    in_flight = [[] for _ in range(GROUPS)]
    accesses = []
    while any(traces):
        for group, trace in enumerate(traces):
            while trace and trace[0][0] != "barrier":
                kind, what = trace.pop(0)
                if kind == "wait":
                    while len(in_flight[group]) > what:
                        in_flight[group].pop(0)[3] = clocks[group][group]
                    continue
                accesses.append(
                    [
                        what,
                        group,
                        list(clocks[group]),
                        clocks[group][group] if kind == "use" else float("inf"),
                    ]
                )
                if kind == "copy":
                    in_flight[group].append(accesses[-1])
        for _, members in {trace[0] for trace in traces if trace}:
            if all(traces[group][:1] == [("barrier", members)] for group in members):
                merged = [
                    max(times) for times in zip(*(clocks[group] for group in members), strict=True)
                ]
                for group in members:
                    traces[group].pop(0)
                    clocks[group] = [time + (other == group) for other, time in enumerate(merged)]
    return accesses


def _precedes(first, second):
    """Through a barrier: a group is many threads, so even its own program order is not enough."""
    _, group, _, end = first
    return second[2][group] > end if second[1] == group else second[2][group] >= end


def can_share(program, one, other):
    """Whether, on every input, all uses of one buffer happen before all uses of the other."""
    for inputs in INPUTS:
        accesses = _accesses(program, inputs)
        pairs = [(a, b) for a in accesses if a[0] == one for b in accesses if b[0] == other]
        if not (all(_precedes(a, b) for a, b in pairs) or all(_precedes(b, a) for a, b in pairs)):
            return False
    return True
