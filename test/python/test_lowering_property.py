"""What kopt's lowering computes, on this processor and on a GPU, is what a plain reference does."""

import array
import random
import re

import pytest

import kopt
from support import LLVM, run
from view_programs import OUT, OUTPUTS, Program

DRIVER = """#include <stdio.h>
_Alignas(1024) char kopt_smem[65536];
static int out[{outputs}];
void {declarations};
int main(void) {{ {calls} }}
"""


def module_of(sources):
    return "gpu.module @m {\n" + "\n".join(sources) + "\n}"


def run_on_host(sources, folder):
    """What kernels k0, k1 and so on write. Shared addresses have 32 bits, so it is no PIE."""
    module = kopt.compile(
        module_of(sources), "sm_90a", emit="llvm", bare_pointers=True, line_info=False
    )
    device_only = r'^target .*|ptx_kernel | syncscope\("block"\)|"target-cpu"="\w+"'
    (folder / "k.ll").write_text(
        re.sub(device_only, "", module.output.decode(), flags=re.MULTILINE)
    )
    names = [f"k{index}" for index in range(len(sources))]
    (folder / "main.c").write_text(
        DRIVER.format(
            outputs=OUTPUTS,
            declarations=", ".join(f"{name}(int *, long)" for name in names),
            calls="".join(f"{name}(out, 0); fwrite(out, sizeof out, 1, stderr);" for name in names),
        )
    )
    run(LLVM / "bin/clang", "-w", "-fno-pic", "-no-pie", "k.ll", "main.c", "-o", "k", cwd=folder)
    run("sh", "-c", "./k 2> out", cwd=folder)
    words = array.array("i", (folder / "out").read_bytes()).tolist()
    return [words[start : start + OUTPUTS] for start in range(0, len(words), OUTPUTS)]


def generate(seed, count):
    rng = random.Random(seed)
    return [Program(rng, f"k{index}") for index in range(count)]


def compare(seed, count, folder):
    programs = generate(seed, count)
    results = run_on_host([program.source() for program in programs], folder)
    for program, words in zip(programs, results, strict=True):
        assert words[: len(program.expected)] == program.expected, program.source()


def test_views_calls_swizzles_and_packed_types(tmp_path):
    compare(seed=1, count=60, folder=tmp_path)


@pytest.mark.parametrize("layout", ["bump", "pack"])
def test_the_same_on_the_gpu(torch, layout):
    programs = generate(seed=2, count=60)
    module = kopt.compile(
        module_of(p.source() for p in programs),
        "sm_90a",
        smem_layout=layout,
        block=1,
        args={"zero": 0},
    )
    for program in programs:
        out = torch.zeros(OUTPUTS, dtype=torch.int32, device="cuda")
        module.kernels[program.name].launch(1, out, 0, block=1)
        assert out.tolist()[: len(program.expected)] == program.expected, program.source()


def kernel_with(index, body):
    numbers = "".join(
        f"%k{n} = arith.constant {n} : index\n%n{n} = arith.addi %zero, %k{n} : index\n"
        for n in range(4)
    )
    return (
        f"gpu.func @k{index}(%out: {OUT}, %zero: index) kernel {{\n{numbers}{body}\ngpu.return }}"
    )


def test_run_time_indices_into_a_vector(tmp_path):
    rng, sources, expected = random.Random(0), [], []
    shape, whole = (3, 2, 4), "vector<3x2x4xi32>"
    for index in range(24):
        depth = rng.randint(1, 3)
        part, size = {1: ("vector<2x4xi32>", 8), 2: ("vector<4xi32>", 4), 3: ("i32", 1)}[depth]
        places = [[rng.randrange(n) for n in shape[:depth]] for _ in range(2)]
        source, target = (
            ", ".join(rng.choice([f"%n{at}", f"%n{at}", str(at)]) for at in place)
            for place in places
        )
        body = f"""%flat = arith.constant dense<{list(range(24))}> : vector<24xi32>
            %v = vector.shape_cast %flat : vector<24xi32> to {whole}
            %part = vector.extract %v[{source}] : {part} from {whole}
            %new = vector.insert %part, %v[{target}] : {part} into {whole}
            %back = vector.shape_cast %new : {whole} to vector<24xi32>
            vector.store %back, %out[%zero] : {OUT}, vector<24xi32>"""
        first, second = (
            sum(at * step for at, step in zip(place, (8, 4, 1), strict=False)) for place in places
        )
        values = list(range(24))
        values[second : second + size] = values[first : first + size]
        sources.append(kernel_with(index, body))
        expected.append(values)
    assert [words[:24] for words in run_on_host(sources, tmp_path)] == expected


def test_a_strided_copy(tmp_path):
    tile, part = "memref<4x4xi32, 3>", "memref<2x2xi32, strided<[8, 2], offset: ?>, 3>"
    body = f"""%tile = kopt.smem.alloc : {tile}
        %all = memref.collapse_shape %tile [[0, 1]] : {tile} into memref<16xi32, 3>
        %values = arith.constant dense<{list(range(16))}> : vector<16xi32>
        vector.store %values, %all[%zero] : memref<16xi32, 3>, vector<16xi32>
        %part = memref.subview %tile[%n1, %n1] [2, 2] [2, 2] : {tile} to {part}
        %to = memref.reinterpret_cast %out to offset: [0], sizes: [2, 2], strides: [2, 1] : {OUT} to memref<2x2xi32>
        memref.copy %part, %to : {part} to memref<2x2xi32>"""
    assert run_on_host([kernel_with(0, body)], tmp_path)[0][:4] == [5, 7, 13, 15]


def test_an_inlined_callee_changes_only_its_copy(tmp_path):
    pair = "!llvm.struct<(i32, i64)>"
    by_value = f"!llvm.ptr {{llvm.byval = {pair}}}"
    callee = f"""llvm.func @bump(%own: {by_value}, %shared: !llvm.ptr<3>) -> i64 {{
        %field = llvm.getelementptr %own[0, 1] : (!llvm.ptr) -> !llvm.ptr, {pair}
        %old = llvm.load %field : !llvm.ptr -> i64
        %new = llvm.add %old, %old : i64
        llvm.store %new, %field : i64, !llvm.ptr
        llvm.return %new : i64 }}"""
    body = f"""%one = arith.constant 0x100000001 : i64
        %count = arith.constant 1 : i32
        %buffer = kopt.smem.alloc : memref<i32, 3>
        %shared = kopt.smem.address %buffer[] : memref<i32, 3>
        %pair = llvm.alloca %count x {pair} : (i32) -> !llvm.ptr
        %field = llvm.getelementptr %pair[0, 1] : (!llvm.ptr) -> !llvm.ptr, {pair}
        llvm.store %one, %field : i64, !llvm.ptr
        scf.for %i = %zero to %n3 step %k2 {{
          %twice = llvm.call @bump(%pair, %shared) : ({by_value}, !llvm.ptr<3>) -> i64
          %halves = llvm.bitcast %twice : i64 to vector<2xi32>
          vector.store %halves, %out[%i] : {OUT}, vector<2xi32>
        }}"""
    assert run_on_host([callee + kernel_with(0, body)], tmp_path)[0][:4] == [2, 2, 2, 2]
