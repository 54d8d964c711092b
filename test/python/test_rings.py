"""Rings, typed TMA and roles of warps. The synchronisation check reads only their PTX."""

import os
import re
import sys

import pytest

import kopt
from ring_programs import RingProgram
from support import EXAMPLES, IMPORT_KOPT, ROOT, ids, run

SEEDS = range(int(os.environ.get("KOPT_RING_SEEDS", "24")))
STEPS = re.findall(r"(?ms)^```mlir\n(.*?)^```", (ROOT / "docs" / "tutorial.md").read_text())


def compile_safe(source, arch="sm_90a", **options):
    module = kopt.compile(source, arch, **options)
    (kernel,) = module.kernels.values()
    assert (ids(module.report), kernel.properties.sync.verdict) == ([], "safe")
    return kernel


def refusal(source, arch="sm_90a"):
    with pytest.raises(kopt.CompileError) as caught:
        kopt.compile(source, arch)
    return caught.value.report.errors[0]


@pytest.mark.parametrize("seed", SEEDS)
def test_a_ring_of_any_shape_is_safe(seed):
    compile_safe(RingProgram.of_seed(seed).source())


@pytest.mark.parametrize("seed", SEEDS)
def test_a_ring_of_any_shape_is_right_on_the_gpu(torch, seed):
    program = RingProgram.of_seed(seed)
    kernel = kopt.compile(program.source(), "sm_90a", wait_limit=2000).kernels["k"]
    for count in (1, 37):
        rows = torch.randint(100, (4 * count, 64), device="cuda").float()
        out = torch.zeros(8, 1024, device="cuda")
        kernel.launch(8, rows, rows, out, count)
        assert (out.cpu().numpy() == program.expected(rows.cpu().numpy())).all()


@pytest.mark.parametrize("fill", ["stores", "cp.async"])
def test_roles_and_rings_need_no_hopper(fill):
    compile_safe(RingProgram(fill=fill, consumer_warps=(2, 3)).source(), "sm_80")


def test_multicast_needs_no_new_ptxas(each_ptxas):
    compile_safe(RingProgram(cluster=2).source(), ptxas=each_ptxas)


def test_signals_between_blocks_are_the_same_machine_code_in_older_ptx():
    def compile_as(version):
        target = f'@kernels [#nvvm.target<chip = "sm_90a", features = "+ptx{version}">]'
        source = RingProgram(cluster=2).source().replace("@kernels", target)
        module = kopt.compile(source, emit="sass")
        opcodes = re.findall(r"\b(?:SYNCS.ARRIVE|MEMBAR|FENCE|CCTL)[.\w]*", module.output.decode())
        return "sync_restrict" in module.ptx, opcodes

    (is_old_restricted, old), (is_new_restricted, new) = compile_as(80), compile_as(86)
    assert (is_old_restricted, is_new_restricted) == (False, True)
    assert "FENCE.VIEW.ASYNC.S" in new
    assert old == new


def test_tma_needs_hopper():
    assert "needs sm_90" in refusal(RingProgram().source(), "sm_80").message


@pytest.mark.parametrize("name", ["gemm", "attention", "fp8_gemm"])
def test_the_examples_are_safe_with_no_barrier_by_hand(name):
    source = EXAMPLES / f"{name}.mlir"
    compile_safe(source)
    assert not re.search("mbarrier|byval", source.read_text())


def test_the_released_examples_still_compile():
    released = ROOT / "test" / "Inputs" / "released"
    compile_safe(released / "gemm.mlir")
    # It has only a comment for what `kopt.require` now states.
    with pytest.warns(kopt.KoptWarning, match="hangs if (length|the block index)"):
        assert kopt.compile(released / "attention.mlir").cubin


@pytest.mark.parametrize(
    ("old", "new", "cause", "words", "op"),
    [
        ("kopt.ring.commit %ring : !ring", "", "ring-misuse", "never commits", "ring.acquire"),
        ("kopt.ring.release %ring : !ring", "", "ring-misuse", "can never end", "ring.wait"),
        ("uge, %i, %lag", "uge, %tid, %lag", "ring-misuse", "every thread", "ring.release"),
        (
            "%x = memref.load",
            "kopt.ring.release %ring : !ring\n%x = memref.load",
            "ring-misuse",
            "after its stage",
            "memref.load",
        ),
        ("map<4x64xf32>", "map<2x64xf32>", "tile-mismatch", "must be 2x64xf32", "tma.load"),
        ("map<4x64xf32>", "map<4x64xi32>", "tile-mismatch", "must be 4x64xi32", "tma.load"),
        ("(!tile)>", "(!tile swizzle 64)>", "tile-mismatch", "has no swizzle", "tma.load"),
    ],
)
def test_a_misuse_is_an_error_at_its_op(old, new, cause, words, op):
    source = RingProgram().source().replace(old, new)
    error = refusal(source)
    assert error.cause == cause
    assert words in error.message
    assert op in source.splitlines()[int(error.location.split(":")[-2]) - 1]


def test_the_report_has_the_type_of_a_map():
    argument = compile_safe(RingProgram().source()).properties.arguments[0]
    assert (argument.kind, argument.type, argument.shape) == ("tensor_map", "f32", [4, 64])
    assert argument.box == {"swizzle": 0, "bytes": 1024}


def test_a_map_that_disagrees_is_refused(torch):
    kernel = compile_safe(RingProgram().source())
    rows, out = torch.zeros(4, 64, device="cuda"), torch.zeros(1, 1024, device="cuda")
    with pytest.raises(ValueError, match=r"argument 0 of 'k': expected the box \[4, 64\]"):
        kernel.launch(1, kopt.TensorMap(rows, (2, 64)), rows, out, 1)
    with pytest.raises(TypeError, match="expected elements of f32, got i32"):
        kernel.launch(1, rows.int(), rows, out, 1)


def test_a_wait_gives_up_with_the_name_of_its_ring(torch, tmp_path):
    # The producer stops early, but only in a launch that is too long for the check to invent.
    short = """%most = arith.constant 100000 : index
        %fewer = arith.minui %n, %most : index
        scf.for %i = %c0 to %fewer step %c1 {"""
    starved = RingProgram().source().replace("scf.for %i = %c0 to %n step %c1 {", short)
    (tmp_path / "starved.mlir").write_text(starved)
    script = f"""{IMPORT_KOPT}import torch, pathlib
rows, out = torch.zeros(4, 64, device="cuda"), torch.zeros(1, 1024, device="cuda")
module = kopt.compile(pathlib.Path("starved.mlir"), "sm_90a", wait_limit=50)
module.kernels["k"].launch(1, rows, rows, out, 100001)
torch.cuda.synchronize()"""
    done = run(sys.executable, "-c", script, cwd=tmp_path, check=False)
    assert "gave up waiting for a full stage of ring 'rows'" in done.stdout + done.stderr


@pytest.mark.parametrize("step", range(4))
def test_each_step_of_the_tutorial_is_safe(step):
    compile_safe(STEPS[step])


def test_the_tutorial_is_right_on_the_gpu(torch):
    first, second, third, gemm = map(compile_safe, STEPS)
    rows, out = torch.randint(9, (9, 128), device="cuda").float(), torch.zeros(128, device="cuda")
    first.launch(1, rows[0], out)
    assert torch.equal(out, rows[0].flip(0))
    for kernel in (second, third):
        kernel.launch(1, rows, out.zero_(), 9)
        assert torch.equal(out, rows.sum(0))
    a, b, c = (torch.randint(2, (192, 192), device="cuda").bfloat16() for _ in range(3))
    gemm.launch((3, 3), a, b, c, 192)
    assert torch.equal(c, a @ b.T)


@pytest.mark.parametrize(("m", "n", "k"), [(4, 8, 16), (1000, 392, 400), (5120, 2048, 1024)])
def test_the_gemms_are_right_on_the_gpu(torch, m, n, k):
    a, b = (torch.randint(-2, 3, (rows, k), device="cuda").float() for rows in (m, n))
    c = torch.full((m, n), torch.nan, dtype=torch.bfloat16, device="cuda")
    compile_safe(EXAMPLES / "gemm.mlir").launch(12, a.bfloat16(), b.bfloat16(), c, m, n, k)
    assert torch.equal(c, (a @ b.T).bfloat16())

    a_scales, b_scales = (
        torch.randint(1, 4, shape, device="cuda").float()
        for shape in ((-(-k // 128), m), (-(-n // 128), -(-k // 128)))
    )
    narrow = [array.to(torch.float8_e4m3fn) for array in (a, b)]
    compile_safe(EXAMPLES / "fp8_gemm.mlir").launch(12, *narrow, a_scales, b_scales, c, m, n, k)
    a *= a_scales.T.repeat_interleave(128, 1)[:, :k]
    b *= b_scales.repeat_interleave(128, 0).repeat_interleave(128, 1)[:n, :k]
    assert torch.equal(c, (a @ b.T).bfloat16())
