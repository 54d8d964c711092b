"""What PTX's integer instructions compute, worked out from the ISA on Python's own integers.

It shares nothing with kopt's reader. A function takes one lane's sources, signed where their type
is, and returns a number that is then cut to the result's width, or None where the ISA leaves the
result open. One that works across the warp takes a list for each source, and the lane.
"""

import functools
import itertools
import operator
from collections.abc import Callable
from dataclasses import dataclass

LANES = 32
BITS = ["b16", "b32", "b64"]
INTEGERS = ["u16", "u32", "u64", "s16", "s32", "s64"]
ALL_LANES = 0xFFFFFFFF


@dataclass(frozen=True)
class Form:
    """`{d}` is the result in `text`, and `{0}`, `{1}` and so on are the sources."""

    text: str
    result: str
    sources: tuple
    compute: Callable
    is_across_warp: bool = False


def width(kind):
    return 1 if kind == "pred" else int(kind[1:])


def read_as(kind, bits):
    bits &= (1 << width(kind)) - 1
    return bits - (bits >> width(kind) - 1 << width(kind)) if kind[0] == "s" else bits


def form(opcode, result, sources, compute):
    operands = "".join(f", {{{index}}}" for index in range(len(sources)))
    return Form(f"{opcode} {{d}}{operands};", result, tuple(sources), compute)


def _arithmetic():
    def quotient(a, b):
        return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)

    for kind in INTEGERS:
        size = width(kind)
        simple = {"add": operator.add, "sub": operator.sub, "min": min, "max": max}
        for name, compute in simple.items():
            yield form(f"{name}.{kind}", kind, [kind] * 2, compute)

        def is_open(a, b, size=size):
            return b == 0 or (a, b) == (-(1 << size - 1), -1)

        def divide(a, b, is_open=is_open):
            return None if is_open(a, b) else quotient(a, b)

        def remainder(a, b, is_open=is_open):
            return None if is_open(a, b) else a - b * quotient(a, b)

        yield form(f"div.{kind}", kind, [kind] * 2, divide)
        yield form(f"rem.{kind}", kind, [kind] * 2, remainder)
        halves = [("lo", kind, 0), ("hi", kind, size), ("wide", f"{kind[0]}{2 * size}", 0)]
        for half, result, down in halves[: 2 + (size < 64)]:

            def product(a, b, c=0, down=down):
                return (a * b >> down) + c

            yield form(f"mul.{half}.{kind}", result, [kind] * 2, product)
            yield form(f"mad.{half}.{kind}", result, [kind, kind, result], product)
        if kind[0] == "s":
            yield form(f"neg.{kind}", kind, [kind], operator.neg)
            yield form(f"abs.{kind}", kind, [kind], abs)


def _conversions():
    kinds = ["u8", "s8", *INTEGERS]
    for to, source in itertools.product(kinds, kinds):
        # A register that is wider than the result gets it extended by its type.
        register = f"b{max(width(to), 32)}"
        yield form(f"cvt.{to}.{source}", register, [source], functools.partial(read_as, to))
        high = (1 << width(to) - (to[0] == "s")) - 1
        low = -high - 1 if to[0] == "s" else 0
        if width(source) > width(to) or (source[0] != to[0] and (low == 0 or to[1:] == source[1:])):

            def saturate(a, low=low, high=high):
                return max(low, min(a, high))

            yield form(f"cvt.sat.{to}.{source}", register, [source], saturate)
    yield Form("mov.b64 {d}, {{{0}, {1}}};", "b64", ("b32", "b32"), lambda a, b: a | b << 32)
    yield Form("mov.b32 {d}, {{{0}, {1}}};", "b32", ("b16", "b16"), lambda a, b: a | b << 16)
    yield Form("mov.b64 {{_, {d}}}, {0};", "b32", ("b64",), lambda a: a >> 32)
    yield Form("mov.b64 {{_, _, {d}, _}}, {0};", "b16", ("b64",), lambda a: a >> 32)


def _comparisons():
    names = {name: getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")}
    unsigned = {"lo": operator.lt, "ls": operator.le, "hi": operator.gt, "hs": operator.ge}
    for kind in INTEGERS:
        for name, test in (names | (unsigned if kind[0] == "u" else {})).items():
            yield form(f"setp.{name}.{kind}", "pred", [kind] * 2, test)
        yield form(f"set.lt.u32.{kind}", "u32", [kind] * 2, lambda a, b: -(a < b))
        yield form(f"selp.{kind}", kind, [kind, kind, "pred"], lambda a, b, c: a if c else b)
        yield form(f"slct.{kind}.s32", kind, [kind, kind, "s32"], lambda a, b, c: b if c < 0 else a)
    sources = ("s32", "s32", "pred")
    for name, join in {"and": operator.and_, "or": operator.or_, "xor": operator.xor}.items():
        yield form(f"setp.gt.{name}.s32", "pred", sources, lambda a, b, c, j=join: j(a > b, c))
        yield form(f"set.gt.{name}.s32.s32", "s32", sources, lambda a, b, c, j=join: -j(a > b, c))
        yield Form(
            f"setp.gt.{name}.s32 spare|{{d}}, {{0}}, {{1}}, !{{2}};",
            "pred",
            sources,
            lambda a, b, c, j=join: j(a <= b, not c),
        )
    yield Form(
        "mov.b32 {d}, {0}; @!{2} mov.b32 {d}, {1};", "s32", sources, lambda a, b, c: a if c else b
    )


def _logic():
    for kind in [*BITS, "pred"]:
        for name in ("and", "or", "xor"):
            yield form(f"{name}.{kind}", kind, [kind] * 2, getattr(operator, f"__{name}__"))
        yield form(f"not.{kind}", kind, [kind], operator.invert)
    for kind in BITS:
        yield form(f"cnot.{kind}", kind, [kind], operator.not_)
        yield form(f"shl.{kind}", kind, [kind, "u32"], lambda a, b: a << min(b, 64))
    for kind in BITS + INTEGERS:
        yield form(f"shr.{kind}", kind, [kind, "u32"], operator.rshift)
    for table in (0x00, 0x1A, 0x80, 0x96, 0xE8, 0xFE):

        def look_up(a, b, c, table=table):
            rows = ((a >> i & 1) * 4 + (b >> i & 1) * 2 + (c >> i & 1) for i in range(32))
            return sum((table >> row & 1) << i for i, row in enumerate(rows))

        yield Form(f"lop3.b32 {{d}}, {{0}}, {{1}}, {{2}}, {table};", "b32", ("b32",) * 3, look_up)


def _extract(kind, a, start, length):
    top, start, length = width(kind) - 1, start & 0xFF, length & 0xFF
    sign = kind[0] == "s" and length and a >> min(start + length - 1, top) & 1
    bits = (a >> start + i & 1 if i < length and start + i <= top else sign for i in range(top + 1))
    return sum(bit << i for i, bit in enumerate(bits))


def _insert(a, b, start, length):
    for i in range(length & 0xFF):
        place = (start & 0xFF) + i
        b = b & ~(1 << place) | (a >> i & 1) << place
    return b


def _permute(a, b, selectors):
    pool = (b << 32 | a).to_bytes(8, "little")
    chosen = [(pool[selectors >> 4 * i & 7], selectors >> 4 * i & 8) for i in range(4)]
    return int.from_bytes(
        [0xFF * (byte > 127) if sign else byte for byte, sign in chosen], "little"
    )


def _bit_fields():
    for size in (32, 64):
        bits = f"b{size}"
        for kind in (f"u{size}", f"s{size}"):
            yield form(f"bfe.{kind}", kind, [kind, "u8", "u8"], functools.partial(_extract, kind))
        yield form(f"bfi.{bits}", bits, [bits, bits, "u8", "u8"], _insert)
        yield form(f"popc.{bits}", "u32", [bits], int.bit_count)
        yield form(f"clz.{bits}", "u32", [bits], lambda a, n=size: n - a.bit_length())
        yield form(f"brev.{bits}", bits, [bits], lambda a, n=size: int(f"{a:0{n}b}"[::-1], 2))
    yield form("prmt.b32", "b32", ["b32"] * 3, _permute)
    for mode, limit in {"wrap": lambda n: n % 32, "clamp": lambda n: min(n, 32)}.items():
        sources = ["b32", "b32", "u32"]
        yield form(
            f"shf.l.{mode}.b32",
            "b32",
            sources,
            lambda a, b, n, f=limit: (b << 32 | a) << f(n) >> 32,
        )
        yield form(
            f"shf.r.{mode}.b32", "b32", sources, lambda a, b, n, f=limit: (b << 32 | a) >> f(n)
        )


def _source_lane(mode, lane, offset, control):
    offset, clamp, segment = offset & 31, control & 31, control >> 8 & 31
    lowest = lane & segment
    limit = lowest | clamp & ~segment
    source = {
        "up": lane - offset,
        "down": lane + offset,
        "bfly": lane ^ offset,
        "idx": lowest | offset & ~segment,
    }[mode]
    return source if (source >= limit if mode == "up" else source <= limit) else None


def clamp_to(kind, value):
    high = (1 << width(kind) - (kind[0] == "s")) - 1
    return max(-high - 1 if kind[0] == "s" else 0, min(value, high))


def parts_of(kind, word, count=None):
    return [read_as(kind, word >> width(kind) * i) for i in range(count or 32 // width(kind))]


def joined(bits, parts):
    return sum((part & (1 << bits) - 1) << bits * i for i, part in enumerate(parts))


def _saturation_and_carries():
    words = ["s32"] * 3
    yield form("add.sat.s32", "s32", words[:2], lambda a, b: clamp_to("s32", a + b))
    yield form("sub.sat.s32", "s32", words[:2], lambda a, b: clamp_to("s32", a - b))
    yield form("mad.hi.sat.s32", "s32", words, lambda a, b, c: clamp_to("s32", (a * b >> 32) + c))
    yield form("min.relu.s32", "s32", words[:2], lambda a, b: max(min(a, b), 0))
    yield form("max.relu.s32", "s32", words[:2], lambda a, b: max(a, b, 0))
    for kind in ("u32", "u64"):
        size, sources = width(kind), (kind,) * 3
        steps = {
            "add.cc.K t, {0}, {1}; addc.K {d}, {2}, 5;": lambda a, b, c, n=size: (
                c + 5 + (a + b >> n)
            ),
            "sub.cc.K t, {0}, {1}; subc.K {d}, {2}, 5;": lambda a, b, c: c - 5 - (a < b),
            "add.cc.K t, {0}, {1}; addc.cc.K t, {2}, {0}; addc.K {d}, 0, 0;": (
                lambda a, b, c, n=size: c + a + (a + b >> n) >> n
            ),
            "mad.lo.cc.K t, {0}, {1}, {2}; madc.hi.K {d}, {0}, {1}, 0;": (
                lambda a, b, c, n=size: a * b + c >> n
            ),
        }
        for text, compute in steps.items():
            yield Form(f".reg .{kind} t; " + text.replace("K", kind), kind, sources, compute)
    for sign, (half, down) in itertools.product("us", [("lo", 0), ("hi", 16)]):

        def product(a, b, c=0, narrow=f"{sign}24", down=down):
            return (read_as(narrow, a) * read_as(narrow, b) >> down) + c

        yield form(f"mul24.{half}.{sign}32", "b32", ["b32"] * 2, product)
        yield form(f"mad24.{half}.{sign}32", "b32", ["b32"] * 3, product)
    for kind in INTEGERS:
        yield form(f"sad.{kind}", kind, [kind] * 3, lambda a, b, c: c + abs(a - b))


def _packed():
    def each(kind, compute):
        return lambda a, b: joined(16, map(compute, parts_of(kind, a), parts_of(kind, b)))

    def dot(left, right, first=0):
        return lambda a, b, c: (
            c + sum(map(operator.mul, parts_of(left, a), parts_of(right, b)[first:]))
        )

    for kind in ("u16", "s16"):
        for name, compute in {"add": operator.add, "min": min, "max": max}.items():
            yield form(f"{name}.{kind}x2", "b32", ["b32"] * 2, each(kind, compute))
    yield form("max.relu.s16x2", "b32", ["b32"] * 2, each("s16", lambda a, b: max(a, b, 0)))
    for a, b in itertools.product("us", "us"):
        yield form(f"dp4a.{a}32.{b}32", "b32", ["b32"] * 3, dot(f"{a}8", f"{b}8"))
        yield form(f"dp2a.lo.{a}32.{b}32", "b32", ["b32"] * 3, dot(f"{a}16", f"{b}8"))
        yield form(f"dp2a.hi.{a}32.{b}32", "b32", ["b32"] * 3, dot(f"{a}16", f"{b}8", 2))
    for kind in ("u16", "s16", "u8", "s8", "u4", "s4", "u2", "s2"):

        def pack(a, b, c=0, kind=kind):
            return joined(width(kind), [clamp_to(kind, b), clamp_to(kind, a)]) | c << 2 * width(
                kind
            )

        rest = ["b32"] * (width(kind) < 16)
        yield form(
            ".".join(["cvt.pack.sat", kind, "s32", *rest]), "b32", ["s32", "s32", *rest], pack
        )


# For each mode of prmt and each selector, the source of each byte, the highest first.
PERMUTATIONS = {
    "f4e": ["3210", "4321", "5432", "6543"],
    "b4e": ["5670", "6701", "7012", "0123"],
    "rc8": ["0000", "1111", "2222", "3333"],
    "ecl": ["3210", "3211", "3222", "3333"],
    "ecr": ["0000", "1110", "2210", "3210"],
    "rc16": ["1010", "3232", "1010", "3232"],
}


def _nth_bit(mask, base, offset):
    base, offset = base % 32, offset % 9 - 4
    places = range(base, 32) if offset > 0 else range(base, -1, -1) if offset else [base]
    ones = [place for place in places if mask >> place & 1]
    return next(itertools.islice(ones, max(abs(offset) - 1, 0), None), -1)


def _masks():
    for mode, table in PERMUTATIONS.items():
        yield form(
            f"prmt.b32.{mode}",
            "b32",
            ["b32"] * 3,
            lambda a, b, c, t=table: _permute(a, b, int(t[c & 3], 16)),
        )
    for mode, limit in {"wrap": lambda n: n % 32, "clamp": lambda n: min(n, 32)}.items():
        yield form(
            f"bmsk.{mode}.b32", "b32", ["u32"] * 2, lambda a, b, f=limit: (1 << f(b)) - 1 << f(a)
        )
        for sign in "us":
            yield form(
                f"szext.{mode}.{sign}32",
                "b32",
                ["b32", "u32"],
                lambda a, b, f=limit, sign=sign: f(b) and read_as(f"{sign}{f(b)}", a),
            )
    for kind in ("u32", "s32", "u64", "s64"):

        def highest(a):
            return max(a, ~a).bit_length() - 1

        yield form(f"bfind.{kind}", "u32", [kind], highest)
        yield form(
            f"bfind.shiftamt.{kind}",
            "u32",
            [kind],
            lambda a, k=kind: -1 if a in (0, -1) else width(k) - 1 - highest(a),
        )
    in_range = "and.b32 {1}, {1}, 31; rem.u32 {2}, {2}, 9; sub.s32 {2}, {2}, 4;"
    yield Form(in_range + "fns.b32 {d}, {0}, {1}, {2};", "b32", ("u32",) * 3, _nth_bit)


VIDEO = {
    "vadd": operator.add,
    "vsub": operator.sub,
    "vabsdiff": lambda a, b: abs(a - b),
    "vmin": min,
    "vmax": max,
}


def _video_scalars():
    def shifted(left, limit):
        return lambda a, b: read_as("s34", a << limit(b)) if left else a >> limit(b)

    shifts = {
        (name, f".{mode}"): shifted(name == "vshl", limit)
        for name in ("vshl", "vshr")
        for mode, limit in {"wrap": lambda n: n % 32, "clamp": lambda n: min(n, 32)}.items()
    }
    for (name, mode), compute in (
        {(name, ""): own for name, own in VIDEO.items()} | shifts
    ).items():
        for d, a, b in ["uuu", "ssu", "usu", "suu"] if mode else ["uuu", "sss", "usu", "sus"]:
            opcode, sources = f"{name}.{d}32.{a}32.{b}32", (f"{a}32", f"{b}32", f"{d}32")

            def on_parts(x, y, compute=compute, a=a, b=b):
                return compute(parts_of(f"{a}16", x)[1], parts_of(f"{b}8", y)[2])

            yield form(opcode + mode, "b32", sources[:2], compute)
            yield Form(
                f"{opcode}.sat{mode} {{d}}, {{0}}.h1, {{1}}.b2;",
                "b32",
                sources[:2],
                lambda x, y, f=on_parts, d=d: clamp_to(f"{d}32", f(x, y)),
            )
            yield Form(
                f"{opcode}{mode}.add {{d}}, {{0}}.h1, {{1}}.b2, {{2}};",
                "b32",
                sources,
                lambda x, y, z, f=on_parts: f(x, y) + z,
            )
            yield Form(
                f"{opcode}{mode} {{d}}.b1, {{0}}.h1, {{1}}.b2, {{2}};",
                "b32",
                sources,
                lambda x, y, z, f=on_parts: _insert(f(x, y), z, 8, 8),
            )
    for a, b in itertools.product("us", "us"):
        sources = (f"{a}32", f"{b}32", "s32" if "s" in a + b else "u32")
        yield form(f"vset.{a}32.{b}32.lt", "b32", sources[:2], operator.lt)
        yield form(f"vmad.{sources[2]}.{a}32.{b}32", "b32", sources, lambda x, y, z: x * y + z)
        yield Form(
            f"vmad.{sources[2]}.{a}32.{b}32.po.shr7 {{d}}, {{0}}.h0, {{1}}.b1, {{2}};",
            "b32",
            (*sources[:2], "s32"),
            lambda x, y, z, a=a, b=b: (
                parts_of(f"{a}16", x)[0] * parts_of(f"{b}8", y)[1] + z + 1 >> 7
            ),
        )


def _video_vectors():
    ops = VIDEO | {"vavrg": lambda a, b: a + b + (a + b >= 0) >> 1}
    for (name, compute), count, sign in itertools.product(ops.items(), (2, 4), "us"):
        kind, opcode = f"{sign}{32 // count}", f"{name}{count}" + f".{sign}32" * 3

        def each(a, b, compute=compute, kind=kind):
            return list(map(compute, parts_of(kind, a), parts_of(kind, b)))

        def saturated(a, b, _, each=each, kind=kind):
            return joined(width(kind), [clamp_to(kind, part) for part in each(a, b)])

        words = ["b32"] * 3
        yield form(opcode, "b32", words, lambda a, b, _, f=each, k=kind: joined(width(k), f(a, b)))
        yield form(f"{opcode}.sat", "b32", words, saturated)
        yield form(f"{opcode}.add", "b32", words, lambda a, b, c, f=each: c + sum(f(a, b)))
    yield form(
        "vset4.s32.u32.ge",
        "b32",
        ["b32"] * 3,
        lambda a, b, _: joined(8, map(operator.ge, parts_of("s8", a), parts_of("u8", b))),
    )
    yield Form(
        "vadd2.u32.u32.u32 {d}.h1, {0}.h21, {1}.h03, {2};",
        "b32",
        ("b32",) * 3,
        lambda a, b, c: joined(16, [c, a + b]),
    )


def _matches():
    def equals(values, lane):
        return sum(1 << other for other in range(LANES) if values[other] & 7 == values[lane] & 7)

    def transposed(values, lane):
        row, columns = lane // 4, (2 * (lane % 4), 2 * (lane % 4) + 1)
        return joined(16, [values[4 * column + row // 2] >> 16 * (row % 2) for column in columns])

    for kind in ("b32", "b64"):
        text = f"and.{kind} {{0}}, {{0}}, 7; match.any.sync.{kind} {{d}}, {{0}}, -1;"
        yield Form(text, "b32", (kind,), equals, True)
    yield Form(
        "selp.b32 unused, 3, 4, {0}; match.all.sync.b32 {d}, unused, -1;",
        "b32",
        ("pred",),
        lambda values, _: -(len(set(values)) == 1),
        True,
    )
    yield Form("movmatrix.sync.aligned.m8n8.trans.b16 {d}, {0};", "b32", ("b32",), transposed, True)


def _across_warp():
    for mode in ("up", "down", "bfly", "idx"):

        def shuffled(values, offsets, controls, lane, mode=mode):
            source = _source_lane(mode, lane, offsets[lane], controls[lane])
            return values[lane if source is None else source]

        def in_range(_, offsets, controls, lane, mode=mode):
            return _source_lane(mode, lane, offsets[lane], controls[lane]) is not None

        tail, sources = "{0}, {1}, {2}, -1;", ("b32",) * 3
        yield Form(f"shfl.sync.{mode}.b32 {{d}}, {tail}", "b32", sources, shuffled, True)
        yield Form(f"shfl.sync.{mode}.b32 unused|{{d}}, {tail}", "pred", sources, in_range, True)
    folds = {"add.u32": operator.add, "min.u32": min, "min.s32": min, "max.u32": max}
    folds |= {"max.s32": max, "and.b32": operator.and_, "or.b32": operator.or_}
    folds |= {"xor.b32": operator.xor}
    for mask in (ALL_LANES, 0x0FF0F00C):
        members = [lane for lane in range(LANES) if mask >> lane & 1]

        def among(text, result, sources, compute, mask=mask, members=members):
            """The other lanes skip the instruction, and get 0."""
            guard = f"shr.b32 unused, {mask}, lane; and.b32 unused, unused, 1; "
            guard += f"setp.ne.u32 spare, unused, 0; mov.{result} {{d}}, 0; @spare "

            def run(*arguments):
                *lists, lane = arguments
                chosen = [[values[member] for member in members] for values in lists]
                return compute(*chosen, lane) if lane in members else 0

            return Form(f"{guard}{text}, {mask};", result, sources, run, True)

        for name, fold in folds.items():
            yield among(
                f"redux.sync.{name} {{d}}, {{0}}",
                "b32",
                (name[-3:],),
                lambda values, _, fold=fold: functools.reduce(fold, values),
            )
        for name, test in {"all": all, "any": any, "uni": lambda v: len(set(v)) == 1}.items():
            text = f"vote.sync.{name}.pred {{d}}, {{0}}"
            yield among(text, "pred", ("pred",), lambda values, _, test=test: test(values))
        yield among(
            "vote.sync.ballot.b32 {d}, {0}",
            "b32",
            ("pred",),
            lambda values, _, m=members: sum(v << at for v, at in zip(values, m, strict=True)),
        )
        # The ISA promises only that the same lane wins each time. The GPU test shows which.
        yield among("elect.sync _|{d}", "pred", (), lambda lane, m=members: lane == m[0])
        yield among("elect.sync {d}|other", "b32", (), lambda _, m=members: m[0])


FAMILIES = {
    family.__name__[1:]: list(family())
    for family in (
        _arithmetic,
        _conversions,
        _comparisons,
        _logic,
        _bit_fields,
        _saturation_and_carries,
        _packed,
        _masks,
        _video_scalars,
        _video_vectors,
        _matches,
        _across_warp,
    )
}
