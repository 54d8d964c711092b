"""Random kernels that change their registers, and a simulation of them.

A program is a tree of tuples. The simulation shares nothing with kopt's proof: it runs each warp
with concrete inputs, against four pools, in several schedules.
"""

import itertools
from dataclasses import dataclass

from support import kernel

ARGUMENTS = "%out: memref<1024xi32>, %flag0: i1, %flag1: i1, %trips: index"
SPELLINGS = 6


@dataclass(frozen=True)
class Program:
    warps: int
    blocks: int
    entry: int
    body: list


def _counts(rng, warpgroups, entry):
    """A split within a step or two of the pool's size, where a wrong rule would show."""
    target = warpgroups * entry + rng.choice([-16, -8, 0, 0, 0, 0, 8])
    counts = [0]
    while sum(counts) != target:
        counts = [rng.randrange(24, 249, 8) for _ in range(warpgroups)]
    return counts


class _Generator:
    def __init__(self, rng):
        self.rng = rng
        self.warpgroups, self.blocks, self.entry = rng.choice([(2, 2, 128), (3, 1, 168)])
        self.signals = itertools.count()

    def spelling(self):
        return self.rng.randrange(SPELLINGS)

    def block_barrier(self):
        count = self.rng.choice([None, None, 4 * self.warpgroups])
        return ("sync", 0 if count is None else 7, count, self.spelling())

    def condition(self):
        return self.rng.choice([("flag", 0), ("flag", 0), ("flag", 1), ("trips", 1), ("memory",)])

    def filler(self, warpgroup):
        own = ("sync", 1 + warpgroup, 4, self.spelling())
        return self.rng.choice(
            [[]] * 6
            + [[own], [("loop", [own])], [("if", ("lane", self.spelling()), [("work",)], [])]]
            + [[("if", ("memory",), [("work",)], [])], [("loop", [("work",)])]]
            + [[("if", self.condition(), [("trap",)], [])]] * (self.rng.random() < 0.4)
        )

    def change(self, warpgroup, old, new):
        rng = self.rng
        if new == old or old < new < self.entry:
            return []
        op = [("inc" if new > old else "dec", new, self.spelling())]
        if rng.random() < 0.1 and new > 24 and abs(new - old) > 8 and new != self.entry:
            odd = ("warps", 1 << (4 * warpgroup + rng.randrange(4)), self.spelling())
            op = [("if", odd, [(op[0][0], new + rng.choice([-8, 8]), 0)], op)]
        if rng.random() < 0.07:
            op = [("if", self.condition(), op, [])]
        if rng.random() < 0.05:
            op = [("loop", [*op, ("sync", 1 + warpgroup, 4, 0)])]
        return op + [("if", ("lane", 0), [("print",)], [])] * (rng.random() < 0.06)

    def phase(self, old, new):
        rng = self.rng
        roles = [
            [self.filler(index), self.change(index, before, after), self.filler(index)]
            for index, (before, after) in enumerate(zip(old, new, strict=True))
        ]
        first, second = rng.sample(range(self.warpgroups), 2)
        # One warpgroup waits for another, before or after either changes its count.
        if rng.random() < 0.35:
            signal = next(self.signals)
            gives, takes = rng.choice(
                [
                    (("arrive", 8 + signal, 8, self.spelling()), ("sync", 8 + signal, 8, 1)),
                    (("sync", 8 + signal, 8, 2), ("sync", 8 + signal, 8, self.spelling())),
                    (("signal", signal), ("wait", signal, self.spelling())),
                ]
            )
            roles[first].insert(rng.randrange(4), [gives])
            roles[second].insert(rng.randrange(4), [takes])
        roles = [list(itertools.chain(*parts)) for parts in roles]
        body = roles[-1]
        for index in reversed(range(self.warpgroups - 1)):
            body = [("if", ("warps", 15 << 4 * index, self.spelling()), roles[index], body)]
        return body

    def run(self):
        rng = self.rng
        body, old = [], [self.entry] * self.warpgroups
        for _ in range(rng.choice([1, 1, 2])):
            new = _counts(rng, self.warpgroups, self.entry)
            body += [*self.phase(old, new), self.block_barrier()]
            old = [
                n if n >= min(o, self.entry) or n < o else o for o, n in zip(old, new, strict=True)
            ]
        roll = rng.random()
        if roll < 0.15 and not next(self.signals):
            body = [("loop", body)]
        elif roll < 0.3:
            body = [("if", ("flag", 1), body, [])]
        prologue = rng.choice(
            [
                [],
                [],
                [self.block_barrier()],
                [("loop", [self.block_barrier()])],
                [("exit", self.condition())],
                [("if", ("warps", 15, 0), [("exit", ("flag", 1))], [])],
            ]
        )
        return Program(4 * self.warpgroups, self.blocks, self.entry, prologue + body)


def generate(rng):
    return _Generator(rng).run()


def _assembly(text, constraints="", operands=(), types=(), result=None):
    call = f'llvm.inline_asm has_side_effects "{text}", "{constraints}" {", ".join(operands)}'
    signature = f"({', '.join(types)}) -> {'i32' if result else '()'}"
    return f"{result + ' = ' if result else ''}{call} : {signature}"


def write_barrier(kind, number, threads, spelling, n):
    """One named barrier, in one of the ways to spell it. `n` starts the names of its values."""
    values = [f"{n}i", f"{n}n"][: 1 + bool(threads)]
    types = ["i32"] * len(values)
    yield f"{n}i = arith.constant {number} : i32"
    yield f"{n}n = arith.constant {threads or 0} : i32"
    if spelling == 0 and not threads:
        yield "gpu.barrier" if number == 0 else f"nvvm.barrier id = {n}i"
    elif spelling == 0:
        yield f"nvvm.barrier{'.arrive' * (kind == 'arrive')} id = {n}i number_of_threads = {n}n"
    elif spelling == 1:
        yield _assembly(f"bar.{kind} {number:#x}" + (f", {threads:#x};" if threads else ";"))
    elif spelling == 2:
        count = f", {threads // 32} * WARP_SZ" if threads else ""
        yield _assembly(f"/* bar.sync 9; */ barrier.cta.{kind}.aligned ({number + 1} - 1){count};")
    elif spelling == 3:
        text = f"{{ .reg .b32 id; xor.b32 id, $0, 0; bar.{kind} id{', $1' * bool(threads)}; }}"
        yield _assembly(text, ",".join("rn"[: len(values)]), values, types)
    elif spelling == 4:
        name = f"llvm.nvvm.barrier.cta.{kind}.aligned.{'count' if threads else 'all'}"
        yield f'llvm.call_intrinsic "{name}"({", ".join(values)}) : ({", ".join(types)}) -> ()'
    else:
        text = f"bar.{kind} {{$r0}}{', {$r1}' * bool(threads)};"
        yield f'nvvm.inline_ptx "{text}" ro({", ".join(values)} : {", ".join(types)})'


def _write_condition(condition, n):
    """Defines `n`."""
    kind, *rest = condition
    if kind == "flag":
        yield f"{n} = arith.andi %flag{rest[0]}, %flag{rest[0]} : i1"
    elif kind == "trips":
        yield f"{n} = arith.cmpi ugt, %trips, %c{rest[0]} : index"
    elif kind == "memory":
        yield f"{n}w = memref.load %out[%c0] : memref<1024xi32>"
        yield f"{n} = arith.cmpi ne, {n}w, %zero : i32"
    elif kind == "lane" and rest[0] % 2:
        yield f"{n} = nvvm.elect.sync -> i1"
    elif kind == "lane":
        yield f"{n} = arith.cmpi eq, %lane, %c0 : index"
    else:
        mask, spelling = rest
        yield f"{n}m = arith.constant {mask} : i32"
        if spelling < 2:
            yield f"{n}b = arith.shrui {n}m, {['%warp', '%broadcast'][spelling]} : i32"
        else:
            text = [
                "{ .reg .b32 w; mov.u32 w, %tid.x; shr.u32 w, w, 5; bfe.u32 $0, $1, w, 1; }",
                "{ .reg .b32 w; mul.hi.u32 w, $2, 1 << 27; shf.r.wrap.b32 $0, $1, 0, w; }",
                "{ .reg .b32 w; redux.sync.max.u32 w, $2, -1; div.u32 w, w, 32; shr.b32 $0, $1, w; }",
                "{ .reg .b32 w; shr.u32 w, $2, 5; cvt.u8.u32 w, w; shr.b32 $0, $1, w; }",
            ][spelling - 2]
            yield _assembly(text, "=r,r,r", [f"{n}m", "%thread"], ["i32", "i32"], f"{n}b")
        yield f"{n} = arith.trunci {n}b : i32 to i1"


def _write_change(kind, count, spelling, n):
    opcode = f"setmaxnreg.{kind}.sync.aligned.u32"
    yield f"{n} = arith.constant {count} : i32"
    yield [
        f"kopt.reg.{'alloc' if kind == 'inc' else 'dealloc'} {count}",
        f"nvvm.setmaxregister {kind}rease {count}",
        _assembly(f"{opcode} {count // 8} << 3; // {opcode} 24;\\0A"),
        _assembly(f"{opcode} $0;", "n", [n], ["i32"]),
        f'llvm.call_intrinsic "llvm.nvvm.{opcode}"({n}) : (i32) -> ()',
        f'nvvm.inline_ptx "{opcode} {count:#x};", predicate = %true',
    ][spelling]


def _write_wait(signal, spelling, n):
    yield f"{n}k = arith.constant {signal} : index"
    yield f"{n} = kopt.smem.address %signals[{n}k] : memref<4xi64, 3>"
    if spelling % 2:
        yield f"nvvm.mbarrier.try_wait.parity {n}, %zero, %one : !llvm.ptr<3>, i32, i32"
    else:
        text = "{ .reg .pred p; again: mbarrier.try_wait.parity.shared.b64 p, [$0], 0; @!p bra again; }"
        yield _assembly(text, "l", [n], ["!llvm.ptr<3>"])


def _write(body, fresh):
    for kind, *rest in body:
        n = f"%v{next(fresh)}"
        if kind in ("inc", "dec"):
            yield from _write_change(kind, *rest, n)
        elif kind in ("sync", "arrive"):
            yield from write_barrier(kind, rest[0], rest[1] and 32 * rest[1], rest[2], n)
        elif kind == "wait":
            yield from _write_wait(*rest, n)
        elif kind == "signal":
            yield f"{n}k = arith.constant {rest[0]} : index"
            yield f"{n} = kopt.smem.address %signals[{n}k] : memref<4xi64, 3>"
            yield _assembly("mbarrier.arrive.shared.b64 _, [$0];", "l", [n], ["!llvm.ptr<3>"])
        elif kind == "work":
            yield f"{n} = memref.atomic_rmw addi %one, %out[%c1] : (i32, memref<1024xi32>) -> i32"
        elif kind == "trap":
            yield _assembly("trap;")
        elif kind == "print":
            yield 'gpu.printf "hello"'
        elif kind == "loop":
            yield from (f"scf.for {n} = %c0 to %trips step %c1 {{", *_write(rest[0], fresh), "}")
        elif kind == "exit":
            yield from _write_condition(rest[0], n)
            yield _assembly("@$0 exit;", "b", [n], ["i1"])
        else:
            yield from _write_condition(rest[0], n)
            yield from (f"scf.if {n} {{", *_write(rest[1], fresh), "} else {")
            yield from (*_write(rest[2], fresh), "}")


PROLOGUE = """%signals = kopt.smem.alloc : memref<4xi64, 3>
%true = arith.constant true
%zero = arith.constant 0 : i32
%one = arith.constant 1 : i32
%size = arith.constant 32 : i32
%lane = gpu.lane_id
%thread = arith.index_cast %tid : index to i32
%warp = arith.divui %thread, %size : i32
%broadcast, %valid = gpu.shuffle idx %warp, %zero, %size : i32
"""


def to_mlir(program):
    body = PROLOGUE + "\n".join(_write(program.body, itertools.count()))
    return kernel(body, ARGUMENTS, 32 * program.warps, f"nvvm.minctasm = {program.blocks} : i32")


def _holds(condition, warp, inputs):
    """For a test of the lane, whether it holds in any."""
    kind, *rest = condition
    if kind == "warps":
        return rest[0] >> warp & 1
    if kind == "trips":
        return inputs["trips"] > rest[0]
    return kind == "lane" or inputs[kind + "".join(map(str, rest))]


def _trace(body, warp, inputs):
    for op in body:
        if op[0] == "loop":
            for _ in range(inputs["trips"]):
                yield from _trace(op[1], warp, inputs)
        elif op[0] == "if":
            yield from _trace(op[2] if _holds(op[1], warp, inputs) else op[3], warp, inputs)
        elif op[0] != "exit" or _holds(op[1], warp, inputs):
            yield op


def _run(program, traces, order, has_pools):
    """Always moves the first warp of `order` that can move. Returns how the run ends."""
    position = [0] * program.warps
    held = [program.entry] * program.warps
    parked, arrivals, signals = {}, {}, {}

    def is_running(warp):
        return position[warp] < len(traces[warp])

    def release(number, count):
        if len(arrivals[number]) >= (count or sum(map(is_running, range(program.warps)))):
            for warp in arrivals.pop(number):
                if warp in parked and parked[warp][0] == number:
                    del parked[warp]
                    position[warp] += 1

    def step(warp):
        kind, *rest = traces[warp][position[warp]]
        if kind == "trap":
            return "ends"
        if kind == "wait" and signals.get(rest[0], 0) < 4:
            return False
        if kind in ("inc", "dec") and has_pools:
            if rest[0] != held[warp] and (kind == "inc") != (rest[0] > held[warp]):
                return "misuse"
            pool = held[warp % 4 :: 4]
            if sum(pool) - held[warp] + rest[0] > program.entry * len(pool):
                return False
            held[warp] = rest[0]
        if kind == "print" and held[warp] < 32:
            return "misuse"
        if kind == "signal":
            signals[rest[0]] = signals.get(rest[0], 0) + 1
        if kind == "sync":
            parked[warp] = rest[:2]
        else:
            position[warp] += 1
        if kind in ("sync", "arrive"):
            arrivals.setdefault(rest[0], []).append(warp)
            release(*rest[:2])
        return True

    while True:
        for number, count in list(parked.values()):
            if number in arrivals:
                release(number, count)
        movable = (warp for warp in order if is_running(warp) and warp not in parked)
        outcome = next(filter(None, map(step, movable)), None)
        if outcome is not True:
            return outcome or ("stuck" if any(map(is_running, order)) else "ends")


def simulate(program):
    """`safe`, `hangs`, or None for a kernel that deadlocks even with no register op."""
    runs = set()
    for flag0, flag1, memory, trips in itertools.product((0, 1), (0, 1), (0, 1), range(3)):
        inputs = {"flag0": flag0, "flag1": flag1, "memory": memory, "trips": trips}
        runs.add(
            tuple(
                tuple(
                    itertools.takewhile(
                        lambda op: op[0] != "exit", _trace(program.body, warp, inputs)
                    )
                )
                for warp in range(program.warps)
            )
        )
    orders = [
        [4 * warpgroup + warp for warpgroup in warpgroups for warp in range(4)]
        for warpgroups in itertools.permutations(range(program.warps // 4))
    ]
    if any(_run(program, traces, orders[0], has_pools=False) != "ends" for traces in runs):
        return None
    ends = all(_run(program, traces, order, True) == "ends" for traces in runs for order in orders)
    return "safe" if ends else "hangs"
