"""Random kernels that reach shared buffers through views, calls and variables.

Each comes with what it must write. The reference shares nothing with kopt: a buffer is a dictionary
from the first bit of an element to its value, and a view is an offset and two strides.
"""

import itertools
from dataclasses import dataclass, field, replace

ELEMENTS = {"i2": 2, "i4": 4, "f4E2M1FN": 4, "f6E3M2FN": 6, "i8": 8, "f8E5M2": 8, "i16": 16}
ELEMENTS |= {"i32": 32}
OUTPUTS = 4096
OUT = f"memref<{OUTPUTS}xi32>"
RAW = "{swizzle_bits = array<i32: 0, 0, 0>}"


@dataclass
class Buffer:
    element: str
    swizzle: tuple
    #: By the place of their first bit, for each bit.
    bits: dict = field(default_factory=dict)

    @property
    def width(self):
        return ELEMENTS[self.element]

    def places(self, index, honours):
        count, base, shift = self.swizzle
        for bit in range(index * self.width, (index + 1) * self.width):
            byte = bit // 8
            flips = byte >> shift & ((1 << count) - 1) << base
            yield (byte ^ flips * honours) * 8 + bit % 8

    def write(self, index, value):
        for bit, place in enumerate(self.places(index, honours=True)):
            self.bits[place] = value >> bit & 1

    def read(self, index, honours=True):
        return sum(self.bits[place] << bit for bit, place in enumerate(self.places(index, honours)))


@dataclass(frozen=True)
class View:
    name: str
    buffer: Buffer
    shape: tuple
    strides: tuple
    offset: int = 0
    #: How the type spells the offset. None for the identity layout.
    spelt: str | None = None

    @property
    def type(self):
        layout = f", strided<{list(self.strides)}, offset: {self.spelt}>" if self.spelt else ""
        return f"memref<{self.shape[0]}x{self.shape[1]}x{self.buffer.element}{layout}, 3>"

    def index(self, row, column):
        return self.offset + row * self.strides[0] + column * self.strides[1]


class Program:
    def __init__(self, rng, name):
        self.rng, self.name = rng, name
        self.body, self.before, self.expected = [], [], []
        self.numbers = itertools.count()
        roots = [self.allocate() for _ in range(rng.randint(1, 3))]
        for root in roots:
            self.fill(root)
        views = list(roots)
        for _ in range(16):
            views.append(self.derive(rng.choice(views)))
            rng.choice([self.load, self.store])(rng.choice(views[-3:]))
        for root in roots:
            self.dump(root)

    def source(self):
        signature = f"gpu.func @{self.name}(%out: {OUT}, %zero: index) kernel {{"
        return "\n".join([*self.before, signature, *self.body, "gpu.return }"])

    def emit(self, text):
        name = f"%v{next(self.numbers)}"
        self.body.append(f"{name} = {text}")
        return name

    def constant(self, value, kind="index"):
        return self.emit(f"arith.constant {value} : {kind}")

    def number(self, value):
        """Often one that only the launch knows."""
        constant = self.constant(value)
        is_hidden = self.rng.random() < 0.6
        return self.emit(f"arith.addi {constant}, %zero : index") if is_hidden else constant

    def function(self, arguments, result, body):
        symbol = f"@{self.name}_{next(self.numbers)}"
        marks = "attributes {no_inline}" * (self.rng.random() < 0.3)
        self.before.append(
            f"func.func private {symbol}({arguments}) -> {result} {marks} {{ {body} }}"
        )
        return symbol

    def allocate(self):
        rng = self.rng
        element = rng.choice(list(ELEMENTS))
        kind = rng.choice(["buffer", "buffer", "member", "global", "bytes"])
        mode = rng.choice([0, 32, 64, 128])
        swizzle = (mode.bit_length() - 5, 4, 3) if mode else (0, 0, 0)
        stated = f"swizzle = {mode}" * bool(mode)
        if kind == "buffer" and rng.random() < 0.3:
            swizzle = rng.choice([(2, 2, 3), (1, 3, 1), (3, 3, 4)])
            stated = f"swizzle_bits = array<i32: {str(swizzle)[1:-1]}>"
        shape = (16, 64)
        view = View("", Buffer(element, swizzle), shape, (shape[1], 1))
        self.emit(f"kopt.smem.alloc : memref<{rng.randrange(1, 9)}xi8, 3>")
        if kind == "buffer":
            return replace(view, name=self.emit(f"kopt.smem.alloc {{{stated}}} : {view.type}"))
        if kind == "bytes":
            raw = "memref<5120xi8, 3>"
            whole = self.emit(f"kopt.smem.alloc {{{stated}}} : {raw}")
            start = self.constant(rng.choice([0, 1024]))
            return replace(
                view, name=self.emit(f"memref.view {whole}[{start}][] : {raw} to {view.type}")
            )
        member = view.type.replace(", 3>", ">") + " align 16" + f" swizzle {mode}" * bool(mode)
        structs = f"memref<2x!kopt.struct<tag: i8, tile: {member}>, 3>"
        if kind == "global":
            symbol = f"@{self.name}_{next(self.numbers)}"
            self.before.append(f'memref.global "private" {symbol} : {structs} = uninitialized')
        whole = self.emit(
            f"memref.get_global {symbol} : {structs}"
            if kind == "global"
            else f"kopt.smem.alloc : {structs}"
        )
        which = self.number(rng.randrange(2))
        name = self.emit(f'kopt.smem.field {whole}[{which}] "tile" : {structs} -> {view.type}')
        return replace(view, name=name)

    def subview(self, view):
        rng = self.rng
        starts = [rng.randrange(size) for size in view.shape]
        shape = tuple(
            rng.randint(1, size - at) for size, at in zip(view.shape, starts, strict=True)
        )
        is_static = view.spelt != "?" and rng.random() < 0.5
        offset = view.index(*starts)
        part = replace(view, shape=shape, offset=offset, spelt=str(offset) if is_static else "?")
        offsets = ", ".join(str(at) if is_static else self.number(at) for at in starts)
        text = f"memref.subview {view.name}[{offsets}] {list(shape)} [1, 1]"
        return replace(part, name=self.emit(f"{text} : {view.type} to {part.type}"))

    def derive(self, view):
        kind, own = self.rng.choice(["part"] * 3 + ["turn", "variable", "call", "loop"]), view.type
        if kind == "part":
            return self.subview(view)
        if kind == "turn":
            turned = replace(
                view, shape=view.shape[::-1], strides=view.strides[::-1], spelt=view.spelt or "0"
            )
            text = f"memref.transpose {view.name} (i, j) -> (j, i) : {own} to {turned.type}"
            return replace(turned, name=self.emit(text))
        if kind == "variable":
            slot = self.emit(f"memref.alloca() : memref<{own}>")
            self.body.append(f"memref.store {view.name}, {slot}[] : memref<{own}>")
            return replace(view, name=self.emit(f"memref.load {slot}[] : memref<{own}>"))
        if kind == "call":
            same = self.function(f"%v: {own}", own, f"return %v : {own}")
            return replace(
                view, name=self.emit(f"func.call {same}({view.name}) : ({own}) -> {own}")
            )
        bounds = f"%zero to {self.number(2)} step {self.constant(1)}"
        carried = f"iter_args(%same = {view.name}) -> {own} {{ scf.yield %same : {own} }}"
        return replace(view, name=self.emit(f"scf.for %i = {bounds} {carried}"))

    def pick(self, view):
        """A place, and how many elements can be moved from there as one vector."""
        rng, buffer = self.rng, view.buffer
        row, column = (rng.randrange(size) for size in view.shape)
        count = rng.choice([1, 2, 4, 8])
        column -= view.index(row, column) % count * (view.strides[1] == 1)
        bits = count * buffer.width
        most = 8 << buffer.swizzle[1] if buffer.swizzle[0] else 128
        fits = view.strides[1] == 1 and 0 <= column <= view.shape[1] - count
        is_vector = fits and 8 <= bits <= most and bits & bits - 1 == 0
        return row, max(column, 0), count if is_vector else 1

    def convert(self, value, source, target, shape=""):
        """Between i32 and the bits of an element."""
        steps = [source, f"i{ELEMENTS[source]}", f"i{ELEMENTS[target]}", target]
        ops = ["bitcast", "trunci" if source == "i32" else "extui", "bitcast"]
        for op, (old, new) in zip(ops, itertools.pairwise(steps), strict=True):
            if old != new:
                old, new = (f"vector<{shape}x{kind}>" if shape else kind for kind in (old, new))
                value = self.emit(f"arith.{op} {value} : {old} to {new}")
        return value

    def store(self, view):
        row, column, count = self.pick(view)
        element, shape = view.buffer.element, count if count > 1 else ""
        values = [self.rng.getrandbits(min(view.buffer.width, 31)) for _ in range(count)]
        for step, value in enumerate(values):
            view.buffer.write(view.index(row, column + step), value)
        words = self.constant(
            *((f"dense<{values}>", f"vector<{count}xi32>") if shape else (values[0], "i32"))
        )
        stored = self.convert(words, "i32", element, shape)
        moved = f"vector<{count}x{element}>" if shape else element
        indices = f"{self.number(row)}, {self.number(column)}"
        self.body.append(
            f"kopt.smem.store {stored}, {view.name}[{indices}] : {moved} -> {view.type}"
        )

    def load(self, view):
        row, column, count = self.pick(view)
        element, shape = view.buffer.element, count if count > 1 else ""
        moved = f"vector<{count}x{element}>" if shape else element
        access = f"kopt.smem.load {{}}[{{}}, {{}}] : {view.type} -> {moved}"
        operands = (view.name, self.number(row), self.number(column))
        text = access.format(*operands)
        if self.rng.random() < 0.4:
            body = f"%x = {access.format('%v', '%r', '%c')} return %x : {moved}"
            loader = self.function(f"%v: {view.type}, %r: index, %c: index", moved, body)
            text = f"func.call {loader}({', '.join(operands)}) : ({view.type}, index, index) -> {moved}"
        words = self.convert(self.emit(text), element, "i32", shape)
        store = f"store {words}, %out[{self.constant(len(self.expected))}] : {OUT}"
        self.body.append(f"vector.{store}, vector<{count}xi32>" if shape else f"memref.{store}")
        self.expected += [view.buffer.read(view.index(row, column + step)) for step in range(count)]

    def open_loop(self, view):
        """Over every element. Returns its number and its indices."""
        total, columns, one = (
            self.constant(n) for n in (view.shape[0] * view.shape[1], view.shape[1], 1)
        )
        self.body.append(f"scf.for %each = %zero to {total} step {one} {{")
        indices = (self.emit(f"arith.{op} %each, {columns} : index") for op in ("divui", "remui"))
        return range(view.shape[0] * view.shape[1]), ", ".join(indices)

    def fill(self, root):
        elements, indices = self.open_loop(root)
        word = self.emit("arith.index_cast %each : index to i32")
        word = self.emit(f"arith.muli {word}, {self.constant(1046527, 'i32')} : i32")
        word = self.emit(f"arith.shrui {word}, {self.constant(5, 'i32')} : i32")
        value = self.convert(word, "i32", root.buffer.element)
        self.body.append(
            f"kopt.smem.store {value}, {root.name}[{indices}] : {root.buffer.element} -> {root.type} }}"
        )
        for index in elements:
            root.buffer.write(index, index * 1046527 >> 5)

    def dump(self, root):
        """The elements as they lie, which shows the swizzle itself."""
        elements, indices = self.open_loop(root)
        value = self.emit(
            f"kopt.smem.load {root.name}[{indices}] {RAW} : {root.type} -> {root.buffer.element}"
        )
        word = self.convert(value, root.buffer.element, "i32")
        place = self.emit(f"arith.addi %each, {self.constant(len(self.expected))} : index")
        self.body.append(f"memref.store {word}, %out[{place}] : {OUT} }}")
        self.expected += [root.buffer.read(index, honours=False) for index in elements]
