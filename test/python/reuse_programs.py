"""Random kernels that use shared buffers, and a happens-before simulation of them.

A program is a tree of tuples. The simulation shares nothing with kopt's analysis: it runs each
group of 64 threads with concrete inputs, and keeps vector clocks.
"""

import itertools
from collections import defaultdict
from dataclasses import dataclass

from pool_programs import SPELLINGS, write_barrier
from support import kernel

GROUPS = 4
BUFFERS = 3
ARGUMENTS = "%out: memref<1024xi32>, %flag0: i1, %flag1: i1, %trips: index"
INPUTS = list(itertools.product((False, True), (False, True), (0, 1, 2, 3)))
TYPE = "memref<256xi32, 3>"


def _barrier(rng, groups):
    """As (kind, id, how many groups it counts, spelling). Some hold fewer than come to them."""
    spelling = rng.randrange(SPELLINGS)
    if len(groups) < GROUPS:
        return ("sync", groups[0] * 3 + len(groups), len(groups), spelling)
    return ("sync", *rng.choice([(0, None)] * 5 + [(11, GROUPS)] * 2 + [(12, 2)]), spelling)


def _generate(rng, depth, groups):
    """`groups` are those that run this part."""
    kinds = {"use": 5, "barrier": 6, "guarded": 0.7, "copy": 0.5, "wait": 0.7}
    if depth < 2:
        kinds |= {"flag": 1, "role": len(groups) > 1, "loop": 1}
    program = []
    buffer = rng.randrange(BUFFERS)
    for _ in range(rng.randint(1, 3) if depth else rng.randint(5, 9)):
        [kind] = rng.choices(list(kinds), list(kinds.values()))
        if kind in ("use", "copy"):
            buffer = rng.randrange(BUFFERS) if rng.random() < 0.7 else buffer
            program.append((kind, buffer))
        elif kind == "barrier":
            program.append(_barrier(rng, groups))
        elif kind == "guarded":
            program.append((kind, rng.randrange(2), _barrier(rng, groups)))
        elif kind == "wait":
            program.append((kind, rng.randrange(2)))
        elif kind == "loop":
            program.append((kind, _generate(rng, depth + 1, groups)))
        elif kind == "flag":
            ways = [_generate(rng, depth + 1, groups) for _ in range(2)]
            program.append((kind, rng.randrange(2), *ways))
        else:
            cut = rng.randrange(1, len(groups))
            ways = [_generate(rng, depth + 1, part) for part in (groups[:cut], groups[cut:])]
            if depth == 0 and rng.random() < 0.5:
                # One side hands over to the other, and does not wait for it.
                for way, half in zip(ways, rng.sample(["arrive", "sync"], 2), strict=True):
                    op = (half, 13, GROUPS, rng.randrange(SPELLINGS))
                    way.insert(rng.randrange(len(way) + 1), op)
                program += [(kind, groups[cut], *ways), ("sync", 0, None, 0)]
            else:
                program.append((kind, groups[cut], *ways))
    return program


def generate(rng):
    """The buffers are allocated at the top, or afresh in each iteration of a tile loop."""
    allocs = [("alloc", buffer) for buffer in range(BUFFERS)]
    body = _generate(rng, 0, tuple(range(GROUPS)))
    outer = rng.randrange(2 * BUFFERS)
    if outer > BUFFERS:
        return allocs + body
    return [*allocs[:outer], ("loop", [*allocs[outer:], *body, _barrier(rng, range(GROUPS))])]


def _write(program, fresh):
    for kind, *rest in program:
        n = f"%v{next(fresh)}"
        if kind == "alloc":
            yield f'%b{rest[0]} = kopt.smem.alloc {{name = "{rest[0]}"}} : {TYPE}'
        elif kind == "use":
            yield f"{n} = memref.load %out[%tid] : memref<1024xi32>"
            yield f"memref.store {n}, %b{rest[0]}[%slot] : {TYPE}"
        elif kind == "copy":
            copy = f"nvgpu.device_async_copy %out[%tid], %b{rest[0]}[%slot], 1"
            yield f"{n} = {copy} : memref<1024xi32> to {TYPE}"
            yield "nvvm.cp.async.commit.group"
        elif kind == "wait":
            yield f"nvvm.cp.async.wait.group {rest[0]}"
        elif kind in ("sync", "arrive"):
            yield from write_barrier(kind, rest[0], rest[1] and 64 * rest[1], rest[2], n)
        elif kind == "guarded":
            _, number, count, _ = rest[1]
            text = f"@$0 bar.sync {number}{f', {64 * count}' if count else ''};"
            yield f'llvm.inline_asm has_side_effects "{text}", "b" %flag{rest[0]} : (i1) -> ()'
        elif kind == "loop":
            yield from (f"scf.for {n} = %c0 to %trips step %c1 {{", *_write(rest[0], fresh), "}")
        else:
            if kind == "role":
                yield f"{n}n = arith.constant {64 * rest[0]} : index"
                yield f"{n} = arith.cmpi ult, %tid, {n}n : index"
            condition = n if kind == "role" else f"%flag{rest[0]}"
            yield from (f"scf.if {condition} {{", *_write(rest[1], fresh), "} else {")
            yield from (*_write(rest[2], fresh), "}")


def to_mlir(program, knows_block):
    slot = ["%size = arith.constant 256 : index", "%slot = arith.remui %tid, %size : index"]
    body = "\n".join([*slot, *_write(program, itertools.count())])
    return kernel(body, ARGUMENTS, 64 * GROUPS if knows_block else None)


def _trace(program, group, inputs):
    for kind, *rest in program:
        if kind == "loop":
            for _ in range(inputs[2]):
                yield from _trace(rest[0], group, inputs)
        elif kind in ("flag", "role"):
            taken = inputs[rest[0]] if kind == "flag" else group < rest[0]
            yield from _trace(rest[1] if taken else rest[2], group, inputs)
        elif kind != "guarded":
            yield kind, *rest
        elif inputs[rest[0]]:
            yield rest[1]


@dataclass
class Access:
    group: int
    #: What the group knew of each group's time when it began.
    clock: list
    #: The group's own time when it was over.
    end: float

    def precedes(self, other):
        """A group is many threads, so even its own program order needs a barrier."""
        return other.clock[self.group] > self.end


def _simulate(program, inputs, groups):
    """For each buffer, the accesses to each of its allocations. Nothing if the launch hangs."""
    traces = [list(_trace(program, group, inputs)) for group in range(groups)]
    clocks = [[0] * groups for _ in traces]
    times = [0] * groups
    in_flight = [[] for _ in traces]
    allocations = [defaultdict(int) for _ in traces]
    accesses = defaultdict(lambda: defaultdict(list))
    arrivals, parked = defaultdict(list), set()
    while movable := [group for group in range(groups) if traces[group] and group not in parked]:
        group = movable[0]
        kind, what, *rest = traces[group].pop(0)
        if kind == "alloc":
            allocations[group][what] += 1
        elif kind == "wait":
            while len(in_flight[group]) > what:
                in_flight[group].pop(0).end = times[group]
        elif kind in ("use", "copy"):
            access = Access(group, clocks[group], times[group] if kind == "use" else float("inf"))
            accesses[what][allocations[group][what]].append(access)
            in_flight[group] += [access] * (kind == "copy")
        else:
            times[group] += 1
            known = [times[group] if at == group else time for at, time in enumerate(clocks[group])]
            arrivals[what].append((group, kind, known))
            parked |= {group} if kind == "sync" else set()
            if len(arrivals[what]) == (rest[0] or groups):
                members, kinds, knowledge = zip(*arrivals.pop(what), strict=True)
                for member in itertools.compress(members, map("sync".__eq__, kinds)):
                    clocks[member] = [max(column) for column in zip(*knowledge, strict=True)]
                    parked.remove(member)
    return defaultdict(dict) if parked else accesses


def can_share(program, one, other, knows_block):
    """Whether, in every launch, each allocation of one is over before or after one of the other."""
    for inputs, groups in itertools.product(INPUTS, [GROUPS] if knows_block else [2, 4, 8]):
        accesses = _simulate(program, inputs, groups)
        for first, second in itertools.product(accesses[one].values(), accesses[other].values()):
            pairs = list(itertools.product(first, second))
            if not (all(a.precedes(b) for a, b in pairs) or all(b.precedes(a) for a, b in pairs)):
                return False
    return True
