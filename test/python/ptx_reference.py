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
    for family in (_arithmetic, _conversions, _comparisons, _logic, _bit_fields, _across_warp)
}
