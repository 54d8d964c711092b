"""Small random protocols, their PTX, and a search over all their schedules.

The search shares nothing with kopt: it has no clocks, and simply tries every order of the warps'
steps and of the ends of their copies.
"""

import operator
from collections import defaultdict
from dataclasses import dataclass, replace

CELLS, CELL_BYTES = 3, 16
WRITES, READS = {"store", "copy", "fetch"}, {"load", "send"}
QUEUE_OF_WAIT = {"sent": "send", "fetched": "fetch"}


@dataclass(frozen=True)
class Protocol:
    """`counts` has one entry for each mbarrier, and `warps` a tuple of ops for each warp."""

    counts: tuple
    warps: tuple
    guard: tuple = ()


def hand_over(rng, warps, counts, phases):
    """Adds one correct step, in which some warps learn what others have done."""
    everyone = range(len(warps))
    kind = rng.choice(["mbarrier", "mbarrier", "mbarrier", "named", "all"])
    if kind == "all":
        for ops in warps:
            ops.append(("sync", 0, len(warps)))
    elif kind == "named":
        members, name = rng.sample(everyone, rng.randint(2, len(warps))), rng.randint(1, 2)
        for index, member in enumerate(members):
            waits = index == 0 or rng.random() < 0.6
            warps[member].append(("sync" if waits else "signal", name, len(members)))
    else:
        barrier = rng.randrange(len(counts))
        first, *others = rng.choices(everyone, k=counts[barrier])
        if rng.random() < 0.5:
            copies = [
                ("copy", cell, barrier) for cell in rng.sample(range(CELLS), rng.randint(1, 2))
            ]
            announce = [("arrive", barrier, 1, len(copies))]
            if rng.random() < 0.3:
                announce = [("expect", barrier, len(copies)), ("arrive", barrier, 1, 0)]
            warps[first] += announce + copies if rng.random() < 0.8 else copies + announce
        else:
            warps[first].append(("arrive", barrier, 1, 0))
        for member in others:
            warps[member].append(("arrive", barrier, 1, 0))
        for member in rng.sample(everyone, rng.randint(1, len(warps))):
            warps[member].append(("wait", barrier, phases[barrier] % 2))
        phases[barrier] += 1


def ring(rng):
    """A producer and its consumers, over enough steps for the phases to repeat."""
    stages, consumers = rng.randint(1, 2), rng.randint(1, 2)
    warps, copies = [[] for _ in range(1 + consumers)], rng.random() < 0.5
    for step in range(rng.randint(2, 5)):
        stage, parity = step % stages, step // stages % 2
        warps[0].append(("wait", stages + stage, parity ^ 1))
        if copies:
            warps[0] += [("arrive", stage, 1, 1), ("copy", stage, stage)]
        else:
            warps[0] += [("store", stage), ("arrive", stage, 1, 0)]
        for ops in warps[1:]:
            use = [("load", stage)] if rng.random() < 0.7 else [("send", stage), ("sent", 0)]
            ops += [("wait", stage, parity), *use, ("arrive", stages + stage, 1, 0)]
    return [1] * stages + [consumers] * stages, warps


def chain(rng):
    counts = [rng.randint(1, 2) for _ in range(rng.randint(1, 3))]
    warps, phases = [[] for _ in range(rng.randint(2, 3))], [0] * len(counts)
    for _ in range(rng.randint(2, 5)):
        if rng.random() < 0.7:
            kind = rng.choice(["load", "load", "store", "send", "fetch"])
            ops = rng.choice(warps)
            ops.append((kind, rng.randrange(CELLS)))
            if kind in QUEUE_OF_WAIT.values():
                ops.append(("sent" if kind == "send" else "fetched", rng.choice([0, 0, 0, 1])))
        hand_over(rng, warps, counts, phases)
    return counts, warps


def mutate(rng, counts, warps):
    ops = rng.choice([ops for ops in warps if ops])
    at, kind = rng.randrange(len(ops)), rng.randrange(6)
    if kind == 0:
        del ops[at]
    elif kind == 1:
        ops[at : at + 2] = reversed(ops[at : at + 2])
    elif kind == 2:
        rng.choice(warps).insert(at, ops[at] if rng.random() < 0.5 else ops.pop(at))
    elif kind == 3:
        counts[rng.randrange(len(counts))] = rng.randint(1, 3)
    elif ops[at][0] == "wait":
        ops[at] = ("wait", ops[at][1], ops[at][2] ^ 1)
    elif ops[at][0] == "arrive":
        ops[at] = ("arrive", ops[at][1], *rng.choice([(2, 0), (1, 0), (1, 1), (1, 2)]))
    elif ops[at][0] in WRITES | READS:
        ops[at] = (ops[at][0], rng.randrange(CELLS), *ops[at][2:])


def generate(rng):
    counts, warps = rng.choice([ring, chain])(rng)
    for _ in range(rng.choice([0, 1, 1, 2])):
        mutate(rng, counts, warps)
    return Protocol(tuple(counts), tuple(map(tuple, warps)))


# The ways in which an op can depend on the launch's `n`, each with its test in PTX.
GUARDS = {
    "setp.eq.u32 p, n, {0};": operator.eq,
    "setp.lt.u32 p, n, {0};": operator.lt,
    "setp.ge.u32 p, n, {0};": operator.ge,
    "and.b32 x, n, 1; setp.eq.u32 p, x, {0} & 1;": lambda n, limit: (n - limit) % 2 == 0,
}


def with_parameter(rng, protocol):
    """Makes the launch skip one op for some `n`. The guard is a warp, a place, a test and a limit."""
    warp = rng.choice([index for index, ops in enumerate(protocol.warps) if ops])
    guard = (
        warp,
        rng.randrange(len(protocol.warps[warp])),
        rng.choice(list(GUARDS)),
        rng.randrange(6),
    )
    return replace(protocol, guard=guard)


def for_launch(protocol, n):
    """The protocol that this `n` leaves."""
    warp, at, test, limit = protocol.guard
    warps = [list(ops) for ops in protocol.warps]
    if GUARDS[test](n, limit):
        del warps[warp][at]
    return Protocol(protocol.counts, tuple(map(tuple, warps)))


def spell(op, label):
    kind, first, *rest = op
    cell, barrier = f"[cells+{first * CELL_BYTES}]", f"[barriers+{first * 8}]"
    if kind == "arrive":
        if rest[1]:
            return (
                f"@one mbarrier.arrive.expect_tx.shared.b64 _, {barrier}, {rest[1] * CELL_BYTES};"
            )
        return f"@one mbarrier.arrive.shared.b64 _, {barrier}, {rest[0]};"
    second = rest[0] if rest else 0
    return {
        "expect": f"@one mbarrier.expect_tx.shared.b64 {barrier}, {second * CELL_BYTES};",
        "wait": f"L{label}: mbarrier.try_wait.parity.shared.b64 p, {barrier}, {second}; "
        f"@!p bra L{label};",
        "sync": f"bar.sync {first}, {32 * second};",
        "signal": f"bar.arrive {first}, {32 * second};",
        "load": f"@one ld.shared.u32 x, {cell}; @one st.global.u32 [data], x;",
        "store": f"@one st.shared.u32 {cell}, {label}; fence.proxy.async;",
        "copy": "@one cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes "
        f"{cell}, [data], {CELL_BYTES}, [barriers+{second * 8}];",
        "send": f"@one cp.async.bulk.global.shared::cta.bulk_group [data], {cell}, {CELL_BYTES}; "
        "cp.async.bulk.commit_group;",
        "sent": f"cp.async.bulk.wait_group.read {first};",
        "fetch": f"@one cp.async.cg.shared.global {cell}, [data], 16; cp.async.commit_group;",
        "fetched": f"cp.async.wait_group {first};",
    }[kind]


def to_ptx(protocol, name):
    lines = [
        f".visible .entry {name}(.param .u64 pointer, .param .u32 size) .reqntid {32 * len(protocol.warps)} {{",
        f".shared .align 16 .b8 cells[{CELLS * CELL_BYTES}];",
        f".shared .align 8 .b64 barriers[{len(protocol.counts)}];",
        ".reg .b32 x, warp, n; .reg .b64 data; .reg .pred p, one; ld.param.u32 n, [size];",
        "ld.param.u64 data, [pointer]; mov.u32 x, %tid.x; shr.u32 warp, x, 5; setp.eq.u32 p, x, 0;",
        *(
            f"@p mbarrier.init.shared.b64 [barriers+{8 * index}], {count};"
            for index, count in enumerate(protocol.counts)
        ),
        "bar.sync 15; elect.sync _|one, -1;",
    ]
    for warp, ops in enumerate(protocol.warps):
        lines.append(f"setp.ne.u32 p, warp, {warp}; @p bra after{warp};")
        for at, op in enumerate(ops):
            text = spell(op, 64 * warp + at)
            if protocol.guard[:2] == (warp, at):
                test, limit = protocol.guard[2:]
                text = f"{test.format(limit)} @p bra skip; {text} skip:"
            lines.append(text)
        lines.append(f"ret; after{warp}:")
    return "\n".join([*lines, "ret; }"])


def conflict(one, other):
    kinds = {one[0], other[0]}
    return kinds <= WRITES | READS and kinds & WRITES and one[1] == other[1]


class Schedules:
    """A state is each warp's place, the mbarriers, the named barriers, and the ops in flight."""

    def __init__(self, protocol):
        self.counts, self.warps = protocol.counts, protocol.warps
        self.faults, self.phases_of = set(), defaultdict(set)

    def signal(self, mbarriers, who, index, arrivals, announced):
        phase, pending, due = mbarriers[index]
        self.phases_of[who].add(phase)
        if arrivals > pending:
            self.faults.add("overflow")
            return None
        pending, due = pending - arrivals, due + announced
        entry = (phase, pending, due) if pending or due else (phase + 1, self.counts[index], 0)
        return (*mbarriers[:index], entry, *mbarriers[index + 1 :])

    def gather(self, named, who, op):
        phase, size, arrived, waiting = named[op[1]]
        self.phases_of[who].add(phase)
        if arrived and size != op[2]:
            self.faults.add("overflow")
            return None
        entry = (phase, op[2], arrived + 1, waiting | ({who[0]} if op[0] == "sync" else set()))
        if arrived + 1 == op[2]:
            entry = (phase + 1, 0, 0, frozenset())
        return (*named[: op[1]], entry, *named[op[1] + 1 :])

    def step(self, state, warp, op):
        """The state after it, or None if it has to wait or leaves a barrier undefined."""
        places, mbarriers, named, flying = state
        who = (warp, places[warp])
        if op[0] == "wait":
            if mbarriers[op[1]][0] % 2 == op[2]:
                return None
            self.phases_of[who].add(mbarriers[op[1]][0])
        elif op[0] in ("arrive", "expect"):
            arrivals, announced = op[2:] if op[0] == "arrive" else (0, op[2])
            mbarriers = self.signal(mbarriers, who, op[1], arrivals, announced)
        elif op[0] in ("sync", "signal"):
            named = self.gather(named, who, op)
        elif op[0] in QUEUE_OF_WAIT:
            own = sorted(
                (member, at)
                for member, at in flying
                if member == warp and self.warps[warp][at][0] == QUEUE_OF_WAIT[op[0]]
            )
            flying -= set(own[: len(own) - op[1]])
        elif op[0] not in ("load", "store"):
            flying |= {who}
        places = (*places[:warp], places[warp] + 1, *places[warp + 1 :])
        return mbarriers and named and (places, mbarriers, named, flying)

    def successors(self, state):
        places, mbarriers, named, flying = state
        held = set().union(*(barrier[3] for barrier in named))
        ready = {
            warp: ops[places[warp]]
            for warp, ops in enumerate(self.warps)
            if places[warp] < len(ops) and warp not in held
        }
        in_flight = [self.warps[warp][at] for warp, at in flying]
        for warp, op in ready.items():
            others = [other for member, other in ready.items() if member != warp]
            if any(conflict(op, other) for other in in_flight + others):
                self.faults.add("race")
        following = [self.step(state, warp, op) for warp, op in ready.items()]
        for who, op in zip(flying, in_flight, strict=True):
            if op[0] == "copy":
                ended = self.signal(mbarriers, who, op[2], 0, -1)
                following.append((places, ended, named, flying - {who}))
                if not ready and not held:
                    self.faults.add("copy at exit")
        if (ready or held) and not any(following):
            self.faults.add("deadlock")
        return filter(None, following)

    def search(self):
        start = (
            (0,) * len(self.warps),
            tuple((0, count, 0) for count in self.counts),
            ((0, 0, 0, frozenset()),) * 3,
            frozenset(),
        )
        seen, pending = {start}, [start]
        while pending:
            fresh = set(self.successors(pending.pop())) - seen
            seen |= fresh
            pending += fresh
        if any(len(phases) > 1 for phases in self.phases_of.values()):
            self.faults.add("ambiguous")
        return self.faults


def faults_of(protocol):
    """What can go wrong in any schedule. `ambiguous` is an op that can fall into two phases."""
    return Schedules(protocol).search()
