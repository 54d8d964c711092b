"""One warpgroup that multiplies two matrices with kopt's wgmma ops."""

from dataclasses import dataclass

from support import kernel

BYTES = {"f16": 2, "bf16": 2, "tf32": 4, "f32": 4, "f8E4M3FN": 1, "f8E5M2": 1, "si8": 1, "ui8": 1}
BYTES |= {"i32": 4}
HELD_AS = {"tf32": "f32", "si8": "i8", "ui8": "i8"}


def place_of(thread, value):
    """The row and the column of a thread's value, as docs/ops.md gives them."""
    row = 16 * (thread // 32) + thread % 32 // 4 + 8 * (value // 2 % 2)
    return row, 8 * (value // 4) + 2 * (thread % 4) + value % 2


def for_each(name, rows, columns, body):
    """Runs the body on every %r and %c, with the threads taking turns."""
    return f"""%{name}_all = arith.constant {rows * columns} : index
    %{name}_width = arith.constant {columns} : index
    scf.for %i = %tid to %{name}_all step %c128 {{
      %r = arith.divui %i, %{name}_width : index
      %c = arith.remui %i, %{name}_width : index
      {body}
    }}"""


@dataclass(frozen=True)
class Product:
    """out = start + a x b^T. A transposed operand is passed with K as its rows."""

    element: str
    a_from: str = "shared"
    transpose_b: bool = False
    swizzle: int = 128
    stored_as: str | None = None
    n: int = 64
    padding: int = 0
    start: int = 0

    @property
    def held(self):
        return HELD_AS.get(self.element, self.element)

    @property
    def sums(self):
        return "i32" if self.held == "i8" else "f32"

    @property
    def depth(self):
        """More than one row of the widest swizzle."""
        return 256 // BYTES[self.element]

    def tile(self, name, rows, columns):
        """Copies an argument to shared memory, and defines its descriptor."""
        width = self.swizzle // BYTES[self.element]
        tile = f"memref<{-(-columns // width)}x{rows}x{width}x{self.held}, 3>"
        copy = f"""%x = memref.load %{name}_in[%r, %c] : memref<?x?x{self.held}>
        %w = arith.constant {width} : index
        %part = arith.divui %c, %w : index
        %within = arith.remui %c, %w : index
        kopt.smem.store %x, %{name}_tile[%part, %r, %within] : {self.held} -> {tile}"""
        return f"""%{name}_tile = kopt.smem.alloc {{swizzle = {self.swizzle}}} : {tile}
        {for_each(name, rows, columns, copy)}
        %{name} = kopt.smem.descriptor %{name}_tile[%c0, %c0, %c0] : {tile}"""

    def source(self):
        values, stored = f"vector<{self.n // 2}x{self.sums}>", self.stored_as or self.sums
        a_type, flags = "i64", ["transpose_b"] * self.transpose_b
        fence = f"%ready = kopt.wgmma.fence %start : {values}"
        if self.a_from == "registers":
            a_type = f"vector<{self.depth // 2}x{self.held}>"
            a = f"%loaded = vector.load %a_in[%tid, %c0] : memref<?x?x{self.held}>, {a_type}"
            fence = f"%ready, %a = kopt.wgmma.fence %start, %loaded : {values}, {a_type}"
        elif self.a_from == "transposed":
            a, flags = self.tile("a", self.depth, 64), ["transpose_a", *flags]
        else:
            a = self.tile("a", 64, self.depth)
        b = self.tile("b", *(self.n, self.depth)[:: -1 if self.transpose_b else 1])
        result = f"memref<64x{self.n}x{stored}, strided<[{self.n + self.padding}, 1]>, 3>"
        copy = f"""%x = kopt.smem.load %result[%r, %c] : {result} -> {stored}
        memref.store %x, %out[%r, %c] : memref<?x?x{stored}>"""
        body = f"""{a}
        {b}
        nvvm.fence.proxy {{kind = #nvvm.proxy_kind<async.shared>, space = #nvvm.shared_space<cta>}}
        gpu.barrier
        %start = arith.constant dense<{self.start if self.sums == "i32" else float(self.start)}> : {values}
        {fence}
        %issued = kopt.wgmma {self.element} %a, %b, %ready depth {self.depth} {{{", ".join(flags)}}} : {a_type}, {values}
        nvvm.wgmma.commit.group.sync.aligned
        %done = kopt.wgmma.wait 0, %issued : {values}
        %result = kopt.smem.alloc {{{"" if self.padding else "swizzle = 64"}}} : {result}
        kopt.wgmma.store %done block (%c0, %c0), %result[%c0, %c0] : {values} -> {result}
        gpu.barrier
        {for_each("out", 64, self.n, copy)}"""
        inputs = f"%a_in: memref<?x?x{self.held}>, %b_in: memref<?x?x{self.held}>"
        return kernel(body, f"{inputs}, %out: memref<?x?x{stored}>")


ELEMENTS = ["f16", "bf16", "tf32", "f8E4M3FN", "f8E5M2", "si8", "ui8"]
PRODUCTS = [
    Product(element, a_from, transpose_b, swizzle)
    for element in ELEMENTS
    for a_from in ["shared", "registers"] + ["transposed"] * (BYTES[element] == 2)
    for transpose_b in [False] + [True] * (BYTES[element] == 2)
    for swizzle in (32, 64, 128)
]
PRODUCTS += [
    Product("f16", stored_as=stored, padding=padding, n=n)
    for stored in ("f32", "f16", "bf16", "f8E4M3FN", "f8E5M2")
    for padding, n in ((0, 64), (1, 64), (4, 64), (8, 24))
]
PRODUCTS += [Product("si8", n=n) for n in (8, 24, 240)]
# Sums of 1 equal the flag that says to accumulate, so a compiler could give both one register.
PRODUCTS += [
    Product(element, a_from, n=n, start=1)
    for element in ("si8", "bf16")
    for a_from in ("shared", "registers")
    for n in (8, 64)
]
