"""Ring kernels whose roles follow one random schedule, each in loops of its own style.

Half of them have one mistake in one role. Most mistakes show only in some launches.
"""

import itertools
import random
from dataclasses import dataclass, field

# The kernel's integer arguments, and the one value of each at which a rare mistake shows.
RARE = {"n": 23, "m": 19, "k": 1501}
LARGEST = 1 << 20


@dataclass
class Use:
    """Each role fills or reads one stage of the ring."""

    ring: int


@dataclass
class Loop:
    count: str
    body: list


@dataclass
class When:
    condition: str
    body: list


@dataclass
class Ring:
    stages: int
    by_tma: bool
    producers: int
    multicasts: bool = False


@dataclass
class Role:
    name: str
    warps: int
    # Its index among the producers, or None for a consumer.
    producer: int | None = None
    # For each ring, how many stages it holds beside the newest.
    lags: list = field(default_factory=list)


COUNTS = ["n", "m", "k / 64", "k / 48", "loaded", "3", "min(n, m)", "tiles", "n * m"]
INNER_COUNTS = [*COUNTS[:-2], "loaded[i]", "i"]
CONDITIONS = ["flag", "n > m", "m is odd", "loaded > 1"]
INNER_CONDITIONS = [*CONDITIONS, "i is odd", "i > 0", "loaded[i] > 1"]
STYLES = ["up", "up", "up", "down", "offset", "strided", "peel first", "peel last", "pairs"]
MISTAKES = {
    Loop: ["one more", "one fewer", "rare count", "rounds down", "odd blocks", "at least once"],
    When: ["rare condition", "opposite"],
    Use: ["skips rarely", "holds too many"],
}


class RoleWriter:
    def __init__(self, program, role, pick):
        self.program, self.role, self.pick = program, role, pick
        self.lines, self.names = [], itertools.count()

    def op(self, text, results=1):
        name = f"%v{next(self.names)}"
        self.lines.append(f"{name}:{results} = {text}")
        return name

    def number(self, value):
        return self.op(f"arith.constant {value} : i32") if isinstance(value, int) else value

    def math(self, name, left, right):
        return self.op(f"arith.{name} {self.number(left)}, {self.number(right)} : i32")

    def test(self, predicate, left, right):
        return self.math(f"cmpi {predicate},", left, right)

    def choose(self, condition, yes, no):
        return self.op(f"arith.select {condition}, {self.number(yes)}, {self.number(no)} : i32")

    def when(self, condition, body):
        self.lines.append(f"scf.if {condition} {{")
        body()
        self.lines.append("}")

    def repeat(self, start, end, step, body):
        counter = f"%i{next(self.names)}"
        start, end, step = map(self.number, (start, end, step))
        self.lines.append(f"scf.for {counter} = {start} to {end} step {step} : i32 {{")
        body(counter)
        self.lines.append("}")

    def loaded(self, index):
        place = self.op(f"arith.index_castui {self.math('andi', index, 7)} : i32 to index")
        count = self.op(f"memref.load %counts[{place}] : memref<8xi32>")
        return self.math("minsi", self.math("maxsi", count, 0), LARGEST)

    def mistake_at(self, node):
        program = self.program
        return (
            program.mistake if node is program.faulty_node and self.role is program.culprit else ""
        )

    def is_rare(self):
        return self.test("eq", f"%{self.program.rare}", RARE[self.program.rare])

    def count(self, loop, outer):
        mistake, name = self.mistake_at(loop), loop.count
        if name.startswith("k / "):
            divide = "divui" if mistake == "rounds down" else "ceildivui"
            count = self.math(divide, "%k", int(name[4:]))
        else:
            count = {
                "loaded": lambda: self.loaded(0),
                "loaded[i]": lambda: self.loaded(outer),
                "i": lambda: outer,
                "3": lambda: self.number(3),
                "min(n, m)": lambda: self.math("minsi", "%n", "%m"),
                "n * m": lambda: self.math("andi", self.math("muli", "%n", "%m"), 0xFFFF),
                "tiles": lambda: "%n",
            }.get(name, lambda: f"%{name}")()
        change = {
            "one more": lambda: self.math("addi", count, 1),
            "one fewer": lambda: self.math("subi", count, 1),
            "rare count": lambda: self.math("addi", count, self.choose(self.is_rare(), 1, 0)),
            "rounds down": lambda: count if "/" in name else self.math("andi", count, -2),
            "odd blocks": lambda: self.math("addi", count, self.math("andi", "%block", 1)),
            "at least once": lambda: self.math("maxsi", count, 1),
        }
        return change.get(mistake, lambda: count)()

    def loop(self, loop, outer):
        count = self.count(loop, outer)

        def body(index):
            self.write(loop.body, self.number(index))

        style = self.pick.choice(STYLES) if self.program.is_bounded else "up"
        if loop.count == "tiles":
            self.repeat("%cluster", count, "%clusters", body)
        elif style == "up":
            self.repeat(0, count, 1, body)
        elif style == "down":
            start = self.math("subi", 0, count)
            self.repeat(start, 0, 1, lambda i: body(self.math("addi", i, count)))
        elif style == "offset":
            self.repeat(1, self.math("addi", count, 1), 1, lambda i: body(self.math("subi", i, 1)))
        elif style == "strided":
            end = self.math("muli", count, 64)
            self.repeat(0, end, 64, lambda i: body(self.math("divui", i, 64)))
        elif style == "peel first":
            self.when(self.test("sgt", count, 0), lambda: body(0))
            self.repeat(1, count, 1, body)
        elif style == "peel last":
            last = self.math("subi", count, 1)
            self.repeat(0, last, 1, body)
            self.when(self.test("sgt", count, 0), lambda: body(last))
        else:

            def pair(first):
                body(first)
                second = self.math("addi", first, 1)
                self.when(self.test("slt", second, count), lambda: body(second))

            self.repeat(0, count, 2, pair)

    def condition(self, when, outer):
        holds = {
            "flag": lambda: self.test("ne", "%flag", 0),
            "n > m": lambda: self.test("sgt", "%n", "%m"),
            "m is odd": lambda: self.test("ne", self.math("andi", "%m", 1), 0),
            "loaded > 1": lambda: self.test("sgt", self.loaded(1), 1),
            "i is odd": lambda: self.test("ne", self.math("andi", outer, 1), 0),
            "i > 0": lambda: self.test("sgt", outer, 0),
            "loaded[i] > 1": lambda: self.test("sgt", self.loaded(outer), 1),
        }[when.condition]()
        if mistake := self.mistake_at(when):
            flip = self.is_rare() if mistake == "rare condition" else self.test("eq", 0, 0)
            return self.op(f"arith.xori {holds}, {flip} : i1")
        return holds

    def fill(self, index, ring):
        of_ring = f"%ring{index} : !ring{index}"
        tiles = self.op(f"kopt.ring.acquire {of_ring}", ring.producers)
        tile = f"{tiles}#{self.role.producer}"
        if ring.by_tma:
            kind = "shared" if ring.multicasts else "map"
            how = '{multicast = "cluster"}' if ring.multicasts else ""
            self.lines.append(
                f"kopt.tma.load %{kind}[%zero, %zero], {tile} {how} : !{kind} -> !tile"
            )
        else:
            self.lines.append(f"memref.store %one, {tile}[%row, %column] : !tile")
        self.lines.append(f"kopt.ring.commit {of_ring}")

    def read(self, index, ring, lag):
        of_ring = f"%ring{index} : !ring{index}"
        tiles = self.op(f"kopt.ring.wait {of_ring}", ring.producers)
        value = self.op(f"memref.load {tiles}#0[%first, %first] : !tile")
        self.lines.append(f"memref.store {value}, %out[%block_index, %thread] : memref<?x512xf32>")
        if not lag:
            self.lines.append(f"kopt.ring.release {of_ring}")
            return
        taken = self.op(f"memref.load %taken{index}[] : memref<i32>")
        self.when(
            self.test("sge", taken, lag), lambda: self.lines.append(f"kopt.ring.release {of_ring}")
        )
        more = self.math("minsi", self.math("addi", taken, 1), lag)
        self.lines.append(f"memref.store {more}, %taken{index}[] : memref<i32>")

    def use(self, use):
        ring, mistake = self.program.rings[use.ring], self.mistake_at(use)

        def body():
            if self.role.producer is None:
                lag = ring.stages if mistake == "holds too many" else self.role.lags[use.ring]
                self.read(use.ring, ring, lag)
            elif self.role.producer < ring.producers:
                self.fill(use.ring, ring)

        if mistake == "skips rarely":
            self.when(self.test("ne", f"%{self.program.rare}", RARE[self.program.rare]), body)
        else:
            body()

    def write(self, nodes, outer=None):
        for node in nodes:
            if isinstance(node, Use):
                self.use(node)
            elif isinstance(node, Loop):
                self.loop(node, outer)
            else:
                self.when(
                    self.condition(node, outer), lambda body=node.body: self.write(body, outer)
                )

    def text(self):
        self.write(self.program.schedule)
        body = "\n".join(self.lines)
        return f'role "{self.role.name}" warps {self.role.warps} {{\n{body}\n}}'


class HangProgram:
    def __init__(self, seed):
        self.seed = seed
        pick = self.pick = random.Random(seed)
        self.cluster = pick.choice([1, 1, 2])
        # Loops of different styles agree only as long as their bounds do not overflow.
        self.is_bounded = pick.random() < 0.7
        self.rings = [self._ring() for _ in range(pick.choice([1, 1, 2, 2, 3]))]
        self.schedule = self._body(0)
        self.schedule += [Use(ring) for ring in range(len(self.rings)) if ring not in self._used()]
        producers = max(ring.producers for ring in self.rings)
        self.roles = [Role(f"producer{index}", 1, index) for index in range(producers)]
        for index in range(pick.choice([1, 1, 2])):
            lags = [min(pick.choice([0, 0, 0, 1, 1, 2]), ring.stages - 1) for ring in self.rings]
            self.roles.append(Role(f"consumer{index}", pick.choice([1, 2, 3]), None, lags))

        self.mistake, self.faulty_node = "", None
        self.culprit, self.rare = pick.choice(self.roles), pick.choice(list(RARE))
        if seed % 2:
            self.faulty_node = pick.choice(list(self._nodes(self.schedule)))
            self.mistake = pick.choice(MISTAKES[type(self.faulty_node)])
            # A producer that runs ahead and exits hangs nobody.
            if self.mistake in ("holds too many", "one more", "rare count"):
                self.culprit = self.roles[-1]
            elif self.mistake in ("skips rarely", "one fewer", "rounds down"):
                self.culprit = self.roles[0]

    def _ring(self):
        by_tma = self.pick.random() < 0.7
        multicasts = by_tma and self.cluster > 1 and self.pick.random() < 0.7
        return Ring(self.pick.randint(1, 4), by_tma, self.pick.choice([1, 1, 1, 2]), multicasts)

    def _body(self, depth):
        pick, nodes = self.pick, []
        for _ in range(pick.choice([1, 1, 2, 3] if depth == 0 else [1, 1, 2])):
            chance = pick.random()
            use = Use(pick.randrange(len(self.rings)))
            if chance < [0.7, 0.35, 0][depth]:
                nodes.append(
                    Loop(pick.choice(INNER_COUNTS if depth else COUNTS), self._body(depth + 1))
                )
            elif chance > 0.85:
                nodes.append(When(pick.choice(INNER_CONDITIONS if depth else CONDITIONS), [use]))
            else:
                nodes.append(use)
        return nodes

    def _nodes(self, nodes):
        for node in nodes:
            yield node
            yield from self._nodes(getattr(node, "body", []))

    def _used(self):
        return {node.ring for node in self._nodes(self.schedule) if isinstance(node, Use)}

    def source(self):
        types, allocs = [], []
        for index, ring in enumerate(self.rings):
            tiles = ", ".join(f"t{n}: !tile" for n in range(ring.producers))
            types.append(f"!ring{index} = !kopt.ring<{ring.stages} x ({tiles})>")
            allocs.append(f"""%ring{index} = kopt.ring.alloc {{name = "r{index}"}} : !ring{index}
                %taken{index} = memref.alloca() : memref<i32>
                memref.store %zero, %taken{index}[] : memref<i32>""")
        bounds = [
            f"""%{name}_fits = arith.cmpi ule, %{name}, %largest : i32
            kopt.require %{name}_fits, "{name} is a size\""""
            for name in (RARE if self.is_bounded else ())
        ]
        pick = random.Random(self.seed)
        roles = [RoleWriter(self, role, pick).text() for role in self.roles]
        return "\n".join(
            [
                "!tile = memref<2x32xf32, 3>",
                "!map = !kopt.tensor_map<2x32xf32>",
                f"!shared = !kopt.tensor_map<{2 // self.cluster}x32xf32>",
                *types,
                f"""gpu.module @kernels {{
                gpu.func @k(%map: !map, %shared: !shared, %counts: memref<8xi32>, %out: memref<?x512xf32>,
                            %n: i32, %m: i32, %k: i32, %flag: i32) kernel
                    attributes {{nvvm.cluster_dim = array<i32: {self.cluster}, 1, 1>}} {{
                %zero = arith.constant 0 : i32
                %one = arith.constant 1.0 : f32
                %largest = arith.constant {LARGEST} : i32
                %first = arith.constant 0 : index
                %row = arith.constant 0 : index
                %width = arith.constant 32 : index
                %thread = gpu.thread_id x
                %column = arith.remui %thread, %width : index
                %block_index = gpu.block_id x
                %block = kopt.index "block"
                %cluster = kopt.index "cluster"
                %clusters = kopt.index "clusters\"""",
                *allocs,
                *bounds,
                "kopt.warp_specialize",
                *roles,
                "gpu.return\n}\n}",
            ]
        )

    def launches(self, count):
        """The grid, `counts`, and then n, m, k and flag. Each rare value comes twice."""
        pick = random.Random(self.seed)
        for index in range(count):
            sizes = {
                "n": pick.choice([0, 1, 2, 3, 4, 5, 7, 9]),
                "m": pick.choice([0, 1, 2, 3, 4, 6]),
                "k": pick.choice([0, 1, 48, 64, 65, 128, 200, 384, 600]),
            }
            if index < 2 * len(RARE):
                name = list(RARE)[index // 2]
                sizes[name] = RARE[name]
            counts = [pick.choice([-1, 0, 1, 2, 3, 6]) for _ in range(8)]
            yield self.cluster * pick.randint(1, 3), counts, *sizes.values(), pick.randint(0, 1)
