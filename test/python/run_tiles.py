"""Random kernels on the tensor cores and TMA. See run_programs.py."""

import math
import random

import numpy as np

from run_programs import ROUNDINGS, THREADS, Program, bits_of, words_of

BYTES = [("s8", "s8"), ("u8", "s8"), ("s8", "u8"), ("u8", "u8")]
NIBBLES = [("s4", "u4"), ("u4", "s4")]
FP8 = [("e4m3", "e4m3"), ("e4m3", "e5m2"), ("e5m2", "e4m3"), ("e5m2", "e5m2")]
F16, BF16, TF32, F64, B1 = ([(kind, kind)] for kind in ("f16", "bf16", "tf32", "f64", "b1"))


class Writer:
    """Gives each register a row of its own, in the input or in the output."""

    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.wildness = self.rng.choice([0, 0, 0.01, 0.3])
        self.lines, self.chunks, self.labels, self.offset, self.count = [], [], [], 0, 0

    def add_input(self, words):
        """Returns its offset."""
        self.chunks.append(np.pad(words.view("u1"), (0, -words.nbytes % 256)))
        self.offset += self.chunks[-1].nbytes
        return self.offset - self.chunks[-1].nbytes

    def data(self, kind, size):
        """At least so many bytes."""
        return words_of(self.rng, kind, math.ceil(size / max(bits_of(kind) // 8, 4)), self.wildness)

    def declare(self, kind, count):
        names = [f"r{self.count + index}" for index in range(count)]
        self.count += count
        self.lines.append(f".reg .{'f64' if kind == 'f64' else 'b32'} {', '.join(names)};")
        return names

    def load(self, kind, count, make=None):
        names = self.declare(kind, count)
        size = 8 if kind == "f64" else 4
        for name in names:
            offset = self.add_input(make() if make else self.data(kind, THREADS * size))
            self.lines.append(f"mad.wide.u32 at, tid, {size}, in;")
            self.lines.append(f"ld.global.b{8 * size} {name}, [at + {offset}];")
        return names

    def show(self, kind, names, label):
        for name in names:
            offset = len(self.labels) * THREADS * 8
            self.lines.append(f"st.global.b{64 if kind == 'f64' else 32} [own + {offset}], {name};")
            self.labels.append(label)

    def metadata(self, kind):
        places = [4, 14] if kind == "tf32" else [4, 8, 12, 9, 13, 14]

        def make():
            words = (
                sum(self.rng.choice(places) << 4 * i for i in range(8)) for _ in range(THREADS)
            )
            return np.fromiter(words, "u4")

        return self.load("u32", 1, make)[0]

    def program(self):
        outputs = np.zeros((len(self.labels), THREADS), "u8")
        return Program("\n".join(self.lines), np.concatenate(self.chunks), outputs, self.labels)


def braces(names):
    return f"{{{', '.join(names)}}}"


def registers_for(kind, elements):
    """For a matrix that one warp holds."""
    return max(elements * bits_of(kind) // 32 // (64 if kind == "f64" else 32), 1)


# M, the values of K, the types of A and B, and those of the sums.
MMA_FORMS = [
    (16, [8, 16], F16, ["f16", "f32"]),
    (16, [8, 16], BF16, ["f32"]),
    (16, [4, 8], TF32, ["f32"]),
    (16, [16, 32], FP8, ["f16", "f32"]),
    (16, [16, 32], BYTES, ["s32"]),
    (8, [16], BYTES, ["s32"]),
    (16, [32, 64], NIBBLES, ["s32"]),
    (8, [32], NIBBLES, ["s32"]),
    (16, [128, 256], B1, ["s32"]),
    (8, [128], B1, ["s32"]),
    (16, [4, 8, 16], F64, ["f64"]),
    (8, [4], F64, ["f64"]),
]
SPARSE_FORMS = [
    (16, [16, 32], F16, ["f16", "f32"]),
    (16, [16, 32], BF16, ["f32"]),
    (16, [8, 16], TF32, ["f32"]),
    (16, [32, 64], BYTES, ["s32"]),
    (16, [64], FP8, ["f32"]),
]


def _suffixes(rng, kind, sums):
    """What stands before the types, and after them."""
    if kind == "b1":
        return "", rng.choice([".and.popc", ".xor.popc"])
    choices = {"s32": ["", ".satfinite"], "f64": [f".{mode}" for mode in ROUNDINGS]}
    return rng.choice(choices.get(sums, [""])), ""


def mma(seed):
    w = Writer(seed)
    rng = w.rng
    for form in MMA_FORMS + SPARSE_FORMS:
        m, depths, pairs, sums = form
        k, (a, b), c = map(rng.choice, (depths, pairs, sums))
        is_sparse = form in SPARSE_FORMS
        operands = [
            braces(w.load(kind, registers_for(kind, elements)))
            for kind, elements in ((a, m * k >> is_sparse), (b, 8 * k), (c, m * 8))
        ]
        if is_sparse:
            operands += [w.metadata(a), str(rng.randrange(1024 // (k * max(bits_of(a), 16))))]
        d = w.declare(c, registers_for(c, m * 8))
        before, after = _suffixes(rng, a, c)
        opcode = f"mma{'.sp::ordered_metadata' * is_sparse}.sync.aligned.m{m}n8k{k}.row.col"
        opcode += f"{before}.{c}.{a}.{b}.{c}{after}"
        w.lines.append(f"{opcode} {braces(d)}, {', '.join(operands)};")
        w.show(c, d, opcode)
    return w.program()


WMMA_SHAPES = [(16, 16, 16), (32, 8, 16), (8, 32, 16)]
WMMA_FORMS = [
    (WMMA_SHAPES, "f16", ["f16", "f32"]),
    (WMMA_SHAPES, "bf16", ["f32"]),
    (WMMA_SHAPES, "s8", ["s32"]),
    (WMMA_SHAPES, "u8", ["s32"]),
    ([(16, 16, 8)], "tf32", ["f32"]),
    ([(8, 8, 4)], "f64", ["f64"]),
    ([(8, 8, 32)], "s4", ["s32"]),
    ([(8, 8, 128)], "b1", ["s32"]),
]


def wmma(seed):
    """One warp loads, multiplies and stores. It also shows each of its registers."""
    w = Writer(seed)
    rng = w.rng
    w.lines.append(".reg .pred is_late; setp.ge.u32 is_late, tid, 32; @is_late ret;")
    for shapes, kind, sums in WMMA_FORMS:
        (m, n, k), c, d = map(rng.choice, (shapes, sums, sums))
        shape = f"m{m}n{n}k{k}"
        layouts = [rng.choice(["row", "col"]) for _ in range(4)]
        if bits_of(kind) < 8:
            layouts[:2] = "row", "col"
        fragments = []
        matrices = [("a", kind, m, k), ("b", kind, k, n), ("c", c, m, n)]
        for (role, own, rows, columns), layout in zip(matrices, layouts, strict=False):
            count = 8 if own == "f16" and role != "c" else registers_for(own, rows * columns)
            lines, length = (rows, columns) if layout == "row" else (columns, rows)
            unit = 256 // bits_of(own)
            stride = math.ceil(length / unit) * unit + rng.choice([0, unit])
            offset = w.add_input(w.data(own, lines * stride * bits_of(own) // 8))
            fragments.append(w.declare(own, count))
            opcode = f"wmma.load.{role}.sync.aligned.{layout}.{shape}.global.{own}"
            w.lines.append(f"{opcode} {braces(fragments[-1])}, [in + {offset}], {stride};")
            w.show(own, fragments[-1], opcode)
        result = w.declare(d, registers_for(d, m * n))
        before, after = _suffixes(rng, kind, c)
        types = f"{d}.{c}" if kind == "f16" else f"{d}.{kind}.{kind}.{c}"
        opcode = f"wmma.mma{after}.sync.aligned.{layouts[0]}.{layouts[1]}.{shape}{before}.{types}"
        w.lines.append(f"{opcode} {', '.join(map(braces, [result, *fragments]))};")
        w.show(d, result, opcode)
        store = f"wmma.store.d.sync.aligned.{layouts[3]}.{shape}.global.{d}"
        w.lines.append(f"{store} [out + {len(w.labels) * THREADS * 8}], {braces(result)};")
        w.labels.append(f"{store} after {opcode}")
    return w.program()


TILE_BYTES = 16384
TILES = (
    f".shared .align 1024 .b8 tiles[{2 * TILE_BYTES}]; .reg .b32 base, slot; .reg .b64 low, high;"
    "mov.u32 base, tiles; mad.lo.u32 slot, tid, 16, base;"
)


def _fill_tiles(w, words, first=0):
    offset = w.add_input(words)
    w.lines.append("mad.wide.u32 at, tid, 16, in;")
    for step in range(0, words.nbytes, THREADS * 16):
        w.lines.append(f"ld.global.v2.b64 {{low, high}}, [at + {offset + step}];")
        w.lines.append(f"st.shared.v2.b64 [slot + {first + step}], {{low, high}};")
    w.lines.append("fence.proxy.async; bar.sync 0;")


def wgmma(seed):
    """Shared memory is full of numbers, so any descriptor gives a matrix."""
    w = Writer(seed)
    rng = w.rng
    forms = [(F16, "f16"), (F16, "f32"), (BF16, "f32"), (TF32, "f32"), (FP8, "f32"), (FP8, "f16")]
    pairs, c = [*forms, (BYTES, "s32"), (B1, "s32")][seed % 8]
    a, b = rng.choice(pairs)
    w.lines += [TILES, ".reg .b64 start, da, db; cvt.u64.u32 start, base; shr.u64 start, start, 4;"]
    for index, kind in enumerate((a, b)):
        _fill_tiles(w, w.data(kind, TILE_BYTES), index * TILE_BYTES)
    for _ in range(4):
        is_sparse = a != "b1" and rng.random() < 0.3
        n, k = rng.choice([8, 16, 24, 32]), 256 // bits_of(a) << is_sparse
        notes = []
        for index, name in enumerate(("da", "db")):
            mode, leading, stride = rng.randrange(4), rng.choice([64, 128]), rng.choice([64, 96])
            start = index * TILE_BYTES // 16 + rng.choice([0, 2, 64] if mode == 1 else [0, 64])
            descriptor = start | leading << 16 | stride << 32 | mode << 62
            w.lines.append(f"add.u64 {name}, start, {descriptor};")
            notes.append(f"{descriptor:#x}")
        sums = w.load(c, registers_for(c, 16 * n))
        is_in_registers = rng.random() < 0.4
        operands = [braces(w.load(a, 4)) if is_in_registers else "da", "db"]
        if is_sparse:
            operands += [w.metadata(a), str(rng.randrange(1 if bits_of(a) == 8 else 2))]
        operands.append(rng.choice("0111"))
        if c != "s32":
            operands += [rng.choice(["1", "-1"]) for _ in "ab"]
        if bits_of(a) == 16:
            operands += [rng.choice("01") for _ in range(2 - is_in_registers)]
        opcode = f"wgmma.mma_async{'.sp' * is_sparse}.sync.aligned.m64n{n}k{k}"
        opcode += ".satfinite" * (bits_of(a) == 8 and c == "s32" and rng.random() < 0.5)
        opcode += f".{c}.{a}.{b}{'.and.popc' * (a == 'b1')}"
        w.lines.append(f"wgmma.fence.sync.aligned; {opcode} {braces(sums)}, {', '.join(operands)};")
        w.lines.append("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;")
        w.show(c, sums, f"{opcode} {' '.join(operands + notes)}")
    return w.program()


# By the values of `.elemtype`.
MAP_TYPES = [
    "u8",
    "u16",
    "u32",
    "s32",
    "u64",
    "s64",
    "f16",
    "f32",
    "f32",
    "f64",
    "bf16",
    "f32",
    "f32",
]


def _reductions_of(code):
    kind = MAP_TYPES[code]
    if kind in ("f16", "bf16"):
        return ["add", "min", "max"]
    if kind in ("u32", "s32", "u64"):
        return ["add", "min", "max", *(["inc", "dec", "and", "or", "xor"] * (kind == "u32"))]
    return ["add"] * (code in (7, 8, 9)) + ["min", "max"] * (kind == "s64")


def tma(seed):
    """The kernel writes its own map. It loads a box and shows it, and then stores another."""
    w = Writer(seed)
    rng, w.wildness = w.rng, 0.3
    code, rank, swizzle = seed % len(MAP_TYPES), rng.randint(1, 5), rng.randrange(4)
    kind = MAP_TYPES[code]
    size, span = bits_of(kind) // 8, 16 << swizzle if swizzle else 64
    box = [rng.choice([span, span, 16, span // 2]) // size]
    box += [rng.randint(1, [16, 7, 4, 3][rank - 2]) for _ in range(rank - 1)]
    steps = [1] + [rng.choice([1, 1, 1, 2, 3]) for _ in box[1:]]
    sizes = [rng.randint(1, extent + 2) for extent in box]
    strides = [math.ceil(sizes[0] * size / 16) * 16 + rng.choice([0, 32])]
    for extent in sizes[1:]:
        strides.append(strides[-1] * extent)
    fill = kind[0] in "fb" and rng.random() < 0.5
    fields = [
        f"rank.global.b1024.b32 [map], {rank - 1}",
        f"elemtype.global.b1024.b32 [map], {code}",
    ]
    fields += [
        f"swizzle_mode.global.b1024.b32 [map], {swizzle}",
        "global_address.global.b1024.b64 [map], tensor",
    ]
    fields += [f"fill_mode.global.b1024.b32 [map], {int(fill)}"]
    for name, values in (("box_dim", box), ("global_dim", sizes), ("element_stride", steps)):
        fields += [f"{name}.global.b1024.b32 [map], {i}, {x}" for i, x in enumerate(values)]
    fields += [
        f"global_stride.global.b1024.b64 [map], {i}, {x}" for i, x in enumerate(strides[:-1])
    ]

    def corner(lowest):
        inner = rng.choice([0, 0, 1, lowest]) * 16 // size
        return braces(map(str, [inner] + [rng.choice([0, 0, 1, lowest]) for _ in box[1:]]))

    box_bytes = size * math.prod(
        -(-extent // step) for extent, step in zip(box, steps, strict=True)
    )
    op = rng.choice(["", *_reductions_of(code)])
    store = (
        f"cp{'.reduce' * bool(op)}.async.bulk.tensor.{rank}d.global.shared::cta{'.' * bool(op)}{op}"
    )
    w.lines += [
        TILES,
        ".shared .align 8 .b64 full; .reg .b64 map, tensor; .reg .pred is_first, done;",
    ]
    _fill_tiles(w, w.data(kind, 2 * TILE_BYTES))
    map_offset = w.add_input(np.zeros(128, "u1"))
    w.lines += [
        f"add.u64 map, in, {map_offset}; add.u64 tensor, out, {TILE_BYTES};",
        "setp.eq.u32 is_first, tid, 0; @!is_first bra SHOW;",
        *(f"tensormap.replace.tile.{text};" for text in fields),
        "fence.proxy.tensormap::generic.release.gpu; fence.proxy.tensormap::generic.acquire.gpu [map], 128;",
        "mbarrier.init.shared.b64 [full], 1; fence.proxy.async;",
        f"mbarrier.arrive.expect_tx.shared.b64 _, [full], {box_bytes};",
        f"cp.async.bulk.tensor.{rank}d.shared::cluster.global.mbarrier::complete_tx::bytes",
        f"[base], [map, {corner(-1)}], [full];",
        # A wrong count of bytes must not hang the GPU.
        ".reg .b32 tries; mov.u32 tries, 0; WAIT: mbarrier.test_wait.parity.shared.b64 done, [full], 0;",
        "add.u32 tries, tries, 1; setp.gt.or.u32 done, tries, 100000, done; @!done bra WAIT;",
        f"{store}.bulk_group [map, {corner(0)}], [base + {TILE_BYTES}];",
        "cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;",
        "SHOW: bar.sync 0; mad.wide.u32 at, tid, 16, out;",
    ]
    for step in range(0, TILE_BYTES, THREADS * 16):
        w.lines.append(f"ld.shared.v2.b64 {{low, high}}, [slot + {step}];")
        w.lines.append(f"st.global.v2.b64 [at + {step}], {{low, high}};")
    rows = math.ceil(strides[-1] / TILE_BYTES)
    outputs = w.data(kind, (1 + rows) * TILE_BYTES).view("u4").reshape(1 + rows, -1)
    about = f"type {code}, sizes {sizes}, box {box}, steps {steps}, swizzle {swizzle}, fill {fill}"
    labels = [f"load with {about}"] + [f"{store} with {about}"] * rows
    return Program("\n".join(w.lines), np.concatenate(w.chunks), outputs, labels)
