"""The descriptors of kopt.tmem.mma against those that CUTLASS's headers compute on the host."""

import itertools
import re
from pathlib import Path
from typing import NamedTuple

import cutlass_library

from support import KOPT, run

HERE = Path(__file__).parent
BYTES = {"f16": 2, "bf16": 2, "f32": 4, "f8E4M3FN": 1, "f8E5M2": 1}
IN_CUTLASS = {
    "f16": "half_t",
    "bf16": "bfloat16_t",
    "f32": "tfloat32_t",
    "f8E4M3FN": "float_e4m3_t",
    "f8E5M2": "float_e5m2_t",
}
PRODUCTS = [(a, b) for a in BYTES for b in BYTES if a == b or BYTES[a] == BYTES[b] == 1]


class Tile(NamedTuple):
    element: str
    across: int
    depth: int
    swizzle: int
    transposed: bool

    def memref(self):
        """None if no tile has this shape."""
        rows, length = (self.depth, self.across) if self.transposed else (self.across, self.depth)
        chunks, rest = divmod(length * BYTES[self.element], self.swizzle)
        return None if rest else f"memref<{chunks}x{rows}x{length // chunks}x{self.element}, 3>"

    def call(self):
        """Elements of one size have one layout."""
        element = f"uint{8 * BYTES[self.element]}_t"
        return f"printTile<{element}, {self.across}, {self.depth}, {self.swizzle}, {self.transposed:d}>()"


class Product(NamedTuple):
    a: Tile
    b: Tile
    blocks: int

    def call(self):
        types = f"{IN_CUTLASS[self.a.element]}, {IN_CUTLASS[self.b.element]}"
        shape = f"{128 * self.blocks}, {self.b.across * self.blocks}"
        return f"printInstruction<{types}, {shape}, {self.a.transposed:d}, {self.b.transposed:d}>()"


def kernels():
    """Lists of products. Each is two rows deep, so that the steps cross into a second chunk."""
    both = [False, True]
    for (a, b), swizzle, *transposed, blocks in itertools.product(
        PRODUCTS, [32, 64, 128], both, both, [1, 2]
    ):
        if BYTES[a] == 4 and any(transposed):
            continue
        depth = 2 * swizzle // BYTES[a]
        left = Tile(a, 128, depth, swizzle, transposed[0])
        rights = (
            Tile(b, n, depth, swizzle, transposed[1]) for n in range(16, 256 // blocks + 1, 16)
        )
        yield [Product(left, right, blocks) for right in rights if right.memref()]


def to_mlir(index, products):
    """Every tile starts where `raw` does: at the swizzle's second period, behind kopt's own word."""
    first = products[0]
    lines = [
        f"gpu.func @k{index}() kernel attributes {{known_block_size = array<i32: 32, 1, 1>, "
        "nvvm.cluster_dim = array<i32: 2, 1, 1>} {",
        "%c0 = arith.constant 0 : index",
        f"%raw = kopt.smem.alloc {{swizzle = {first.a.swizzle}}} : memref<65536xi8, 3>",
        f"%all = kopt.tmem.alloc {'{pair}' * (first.blocks - 1)} : memref<128x256xf32, 6>",
    ]
    for n, (a, b, blocks) in enumerate(products):
        sums = f"memref<128x{b.across * blocks}xf32, 6>"
        flags = ", transpose_a" * a.transposed + ", transpose_b" * b.transposed
        lines += [
            f"%a{n} = memref.view %raw[%c0][] : memref<65536xi8, 3> to {a.memref()}",
            f"%b{n} = memref.view %raw[%c0][] : memref<65536xi8, 3> to {b.memref()}",
            f"%s{n} = kopt.tmem.view %all[%c0] : memref<128x256xf32, 6> -> {sums}",
            f"kopt.tmem.mma %a{n}, %b{n}, %s{n} {{by_thread{flags}}} : {a.memref()}, {b.memref()} -> {sums}",
        ]
    return "\n".join([*lines, "gpu.return }"])


def ask_kopt(all_kernels, folder):
    """The three descriptors of each instruction. With the arena at 0, the model has them as numbers."""
    text = "\n".join(itertools.starmap(to_mlir, enumerate(all_kernels)))
    (folder / "k.mlir").write_text(f"gpu.module @kernels {{\n{text}\n}}")
    ptx = run(
        KOPT, "compile", "k.mlir", "--arch", "sm_100a", "--emit", "ptx", "-o", "-", cwd=folder
    )
    (folder / "k.ptx").write_text(re.sub(r", kopt_smem\w*;", ", 0;", ptx.stdout))
    flags = ["--emit", "model", "-o", "-", "--allow", "smem-out-of-bounds"]
    model = run(KOPT, "compile", "k.ptx", *flags, cwd=folder).stdout
    found = re.findall(r" mma .* source=(-?\d+) second_source=(-?\d+) shape=(\d+)", model)
    return [tuple(int(number) % 2**64 for number in numbers) for numbers in found]


def ask_cutlass(calls, folder):
    (folder / "calls.inc").write_text("".join(f"{call};\n" for call in calls))
    headers = Path(cutlass_library.__file__).parent / "source/include"
    run(
        "nvcc",
        "-std=c++17",
        "-w",
        f"-I{headers}",
        "-I.",
        "-x",
        "c++",
        HERE / "descriptors.cu",
        "-o",
        "print",
        cwd=folder,
    )
    lines = re.findall(r"(?m)^=(.*)", run(folder / "print").stdout)
    return {call: list(map(int, line.split())) for call, line in zip(calls, lines, strict=True)}


def test_every_descriptor_equals_that_of_cutlass(tmp_path):
    all_kernels = list(kernels())
    ours = ask_kopt(all_kernels, tmp_path)
    assert ours
    products = list(itertools.chain(*all_kernels))
    calls = {part.call() for product in products for part in (product, product.a, product.b)}
    theirs = ask_cutlass(sorted(calls), tmp_path)
    wanted = [
        (product, (a + start, b + start, *theirs[product.call()]))
        for product in products
        for start in [8 * product.a.swizzle // 16]
        for a, b in zip(theirs[product.a.call()], theirs[product.b.call()], strict=True)
    ]
    assert [
        (product, list(map(hex, own)), list(map(hex, other)))
        for (product, other), own in zip(wanted, ours, strict=True)
        if own != other
    ][:4] == []
    print(len(products), "products and", len(ours), "instructions agree")
