"""Random kernels that use global memory, with an oracle that knows nothing of kopt.

The oracle lists every access of every thread, and orders them as PTX's memory model does.
"""

import random
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import combinations, product

HEAD = """\
.version 8.0
.target sm_90
.address_size 64
.visible .entry k(.param .u64 data, .param .u64 marks, .param .u64 flags, .param .u64 out) {
.reg .b32 t, b, id, i, v, sum, w<4>;
.reg .b64 base<4>, p, offset;
.reg .pred on, more;
.shared .align 16 .b8 room[1024];
ld.param.u64 base0, [data];
ld.param.u64 base1, [marks];
ld.param.u64 base2, [flags];
ld.param.u64 base3, [out];
mov.u32 t, %tid.x;
mov.u32 b, %ctaid.x;
mov.u32 id, %ntid.x;
mad.lo.u32 id, b, id, t;
mov.u32 sum, 0;"""
TAIL = """\
mad.wide.u32 p, id, 4, base3;
st.global.u32 [p], sum;
ret;
}"""
DATA, MARKS, FLAGS = range(3)
WORDS = 1024


@dataclass(frozen=True)
class Access:
    thread: tuple
    node: tuple
    line: int
    kind: str
    scope: str | None = None
    value: int | None = None


@dataclass
class Program:
    blocks: int
    threads: int
    lines: list = field(default_factory=HEAD.splitlines)

    def add(self, *lines):
        """Returns the number of the last line."""
        self.lines += lines
        return len(self.lines)

    @property
    def ptx(self):
        return "\n".join([*self.lines, TAIL, ""])

    @property
    def everyone(self):
        return list(product(range(self.blocks), range(self.threads)))

    def arguments(self, data):
        return [
            *("--grid", self.blocks, "--block", self.threads, "--arg", f"0={data}"),
            *("--arg", f"1=u32[{WORDS}]:zeros", "--arg", f"2=u32[{self.blocks}]:zeros"),
            *("--arg", f"3=u32[{self.blocks * self.threads}]"),
        ]


class Bounds(Program):
    """One access by each thread, near the edges of a view of bytes."""

    def __init__(self, seed, dense=False):
        rng = random.Random(seed)
        super().__init__(rng.randint(1, 5), rng.choice([1, 7, 32, 45, 64]))
        self.width = width = rng.choice([1, 2, 4, 8, 16])

        def nearly(number):
            return number + rng.choice([0] * 14 + [1, 2, -1, width, -width, 4 * width])

        self.row = max(nearly(self.threads * width), 1)
        self.pitch = self.row + (0 if dense else rng.choice([0, 0, 16, 48]))
        self.offset = 0 if dense else rng.choice([0, 0, 0, 4, 16])
        step, start = nearly(self.pitch), nearly(0)
        limit = rng.choice([self.threads, self.threads, self.row // width])
        self.starts = [b * step + t * width + start for b, t in self.everyone if t < limit]
        kind = {1: "u8", 2: "u16", 4: "u32", 8: "v2.u32", 16: "v4.u32"}[width]
        words = "{" + ", ".join(f"w{n}" for n in range(max(width // 4, 1))) + "}"
        words = words if width > 4 else "w0"
        accesses = [f"ld.global.{kind} {words}, [p];", f"st.global.{kind} [p], {words};"]
        accesses += [f"ld.global.nc.{kind} {words}, [p];", f"ld.{kind} {words}, [p];"]
        accesses += ["atom.global.add.u32 w0, [p], 1;"] * (width == 4)
        accesses += [f"cp.async.ca.shared.global [v], [p], {width};"] * (width >= 4)
        self.line = self.add(
            *(f"mov.u32 w{n}, 0;" for n in range(4)),
            "mov.u32 v, room;",
            "mad.lo.u32 v, t, 16, v;",
            f"mad.lo.s32 i, t, {width}, {start};",
            f"mad.lo.s32 i, b, {step}, i;",
            "cvt.s64.s32 offset, i;",
            "add.s64 p, base0, offset;",
            f"setp.lt.u32 on, t, {limit};",
            "@on " + rng.choice(accesses),
        )
        self.add("cp.async.wait_all;", *(f"add.u32 sum, sum, w{n};" for n in range(4)))

    def faults(self):
        held = {b * self.pitch + x for b in range(self.blocks) for x in range(self.row)}
        found = set()
        for start in self.starts:
            if (start + self.offset) % self.width:
                found.add("global-misaligned")
            if not held.issuperset(range(start, start + self.width)):
                found.add("global-out-of-bounds")
        return found

    def options(self, contents=""):
        view = f"0=offset={self.offset},strides={self.pitch}x1"
        return [*self.arguments(f"u8[{self.blocks},{self.row}]{contents}"), "--view", view]


class Races(Program):
    """Accesses around barriers, and around a flag that each block sets for its neighbour."""

    def __init__(self, seed):
        self.rng = rng = random.Random(seed)
        super().__init__(rng.randint(1, 3), rng.choice([32, 64, 96]))
        # With one lane of each warp at work, no lanes can be in step.
        self.lane_step = rng.choice([32, 32, 8])
        self.accesses, self.edges = defaultdict(list), defaultdict(set)
        self.last = {thread: (thread, 0) for thread in self.everyone}
        self.neighbour = rng.choice([1, -1])
        self.add_phase(0)
        if rng.random() < 0.7:
            self.add_hand_over()
            self.add_phase(self.neighbour)

    def step(self, thread, line):
        self.edges[self.last[thread]].add((thread, line))
        self.last[thread] = thread, line
        return thread, line

    def add_phase(self, owner):
        for _ in range(self.rng.randint(1, 2)):
            self.add_access(owner)
            if self.rng.random() < 0.8:
                self.add_barrier()

    def add_barrier(self):
        line = self.add("bar.sync 0;")
        for thread in self.everyone:
            self.edges[self.last[thread]].add((thread[0], line))
            self.last[thread] = thread[0], line
            self.step(thread, line)

    def add_access(self, owner):
        rng = self.rng
        kind = rng.choice(["read", "read", "write", "write", "atomic", "mark"])
        by_thread, by_block = rng.choice([1] * 9 + [0]), rng.choice([128] * 12 + [0])
        shift, scope = rng.choice([0, 0, 8, 32]), rng.choice(["gpu", "gpu", "cta"])
        value = rng.choice([7, 7, 7, 9])
        if kind == "mark":
            by_thread, by_block = rng.choice([0, 1]), rng.choice([0, 128])
        start = 256 + owner * by_block
        line = self.add(
            f"mad.lo.u32 i, t, {by_thread}, {shift};",
            f"rem.u32 i, i, {self.threads};",
            f"mad.lo.u32 i, b, {by_block}, i;",
            f"add.u32 i, i, {start};",
            f"mad.wide.u32 p, i, 4, base{MARKS if kind == 'mark' else DATA};",
            f"and.b32 i, t, {self.lane_step - 1};",
            "setp.eq.u32 on, i, 0;",
            f"add.u32 v, id, {len(self.lines) << 16};",
            {
                "read": "@on ld.global.u32 v, [p];",
                "write": "@on st.global.u32 [p], v;",
                "atomic": f"@on red.relaxed.{scope}.global.add.u32 [p], {1 << 28};",
                "mark": f"@on st.global.u32 [p], {value};",
            }[kind],
        )
        self.add("add.u32 sum, sum, v;")
        for b, t in self.everyone:
            if t % self.lane_step == 0:
                word = (t * by_thread + shift) % self.threads + b * by_block + start
                self.accesses[MARKS if kind == "mark" else DATA, word].append(
                    Access(
                        (b, t),
                        self.step((b, t), line),
                        line,
                        kind,
                        scope if kind == "atomic" else None,
                        value if kind == "mark" else None,
                    )
                )

    def add_hand_over(self):
        """Thread 0 sets its block's flag, and then waits for its neighbour's."""
        ways = ["fence.gpu"] * 4 + ["ordered.gpu"] * 4 + ["fence.cta", "ordered.cta", "none.gpu"]
        (release, outward), (acquire, inward) = (self.rng.choice(ways).split(".") for _ in "ab")
        set_scope = outward if release == "ordered" else "gpu"
        read_scope = inward if acquire == "ordered" else "gpu"
        set_line = self.add(
            "setp.ne.u32 on, t, 0;",
            "@on bra done;",
            f"fence.acq_rel.{outward};" if release == "fence" else "",
            "mad.wide.u32 p, b, 4, base2;",
            f"st.{'release' if release == 'ordered' else 'relaxed'}.{set_scope}.global.u32 [p], 1;",
        )
        read_line = self.add(
            f"add.s32 i, b, {self.neighbour};",
            f"setp.ge.u32 on, i, {self.blocks};",
            "@on bra done;",
            "mad.wide.u32 p, i, 4, base2;",
            "spin:",
            f"ld.{'acquire' if acquire == 'ordered' else 'relaxed'}.{read_scope}.global.u32 v, [p];",
        )
        self.add(
            "setp.eq.u32 more, v, 0;",
            "@more bra spin;",
            f"fence.acq_rel.{inward};" if acquire == "fence" else "",
            "done:",
        )
        for b in range(self.blocks):
            node = self.step((b, 0), set_line)
            self.accesses[FLAGS, b].append(Access((b, 0), node, set_line, "write", set_scope))
        for b in range(self.blocks):
            if 0 <= (other := b + self.neighbour) < self.blocks:
                node = self.step((b, 0), read_line)
                self.accesses[FLAGS, other].append(
                    Access((b, 0), node, read_line, "read", read_scope)
                )
                if "none" not in (release, acquire) and outward == inward == "gpu":
                    self.edges[(other, 0), set_line].add(node)
        if self.rng.random() < 0.85:
            self.add_barrier()

    def precedes(self, first, second):
        seen, pending = set(), [first.node]
        while pending:
            fresh = self.edges[pending.pop()] - seen
            seen |= fresh
            pending += fresh
        return second.node in seen

    def races(self):
        """Each pair of lines that race, and whether they still do if lanes run in step."""
        found = defaultdict(bool)
        for accesses in self.accesses.values():
            for a, b in combinations(accesses, 2):
                scopes = {"gpu", "cta"} if a.thread[0] == b.thread[0] else {"gpu"}
                if (
                    a.kind == b.kind == "read"
                    or (a.value and a.value == b.value)
                    or {a.scope, b.scope} <= scopes
                    or self.precedes(a, b)
                    or self.precedes(b, a)
                ):
                    continue
                same_warp = a.thread[0] == b.thread[0] and a.thread[1] // 32 == b.thread[1] // 32
                # A fence of one lane also stands for the others of its warp.
                by_fence = (
                    self.lane_step < 32
                    and a.thread[0] != b.thread[0]
                    and (FLAGS, 0) in self.accesses
                )
                found[a.line, b.line] |= not by_fence and not (
                    same_warp and a.kind in ("read", "atomic")
                )
        return found

    def options(self, contents=":zeros"):
        return self.arguments(f"u32[{WORDS}]{contents}")
