"""Ways to use a ring or a tensor map that the generated programs do not reach."""

import pytest

import kopt
from support import KOPT, ids, run

WAIT, RELEASE, ACQUIRE, COMMIT = (
    f"{results}kopt.ring.{op} %ring : !ring\n"
    for results, op in [
        ("%tile = ", "wait"),
        ("", "release"),
        ("%tile = ", "acquire"),
        ("", "commit"),
    ]
)
LOAD = "kopt.tma.load %map[%i, %c0], %tile : !map -> !tile\n"
STORE = "kopt.tma.store %tile, %map[%i, %c0] : !tile -> !map\n"
READ = (
    "%x = memref.load %tile[%i0, %lane] : !tile\nmemref.store %x, %out[%tid] : memref<1024xf32>\n"
)
WRITE = (
    "%y = memref.load %out[%tid] : memref<1024xf32>\nmemref.store %y, %tile[%i0, %lane] : !tile\n"
)
HALF = """%half{0} = memref.subview %tile[{0}, 0] [4, 32] [1, 1]
    : !tile to memref<4x32xf32, strided<[32, 1], offset: {1}>, 3>
  kopt.tma.load %halves[%i, %c0], %half{0} : !halves -> memref<4x32xf32, strided<[32, 1], offset: {1}>, 3>
"""
UPPER, LOWER = HALF.format(0, 0), HALF.format(4, 128)
USE = (WAIT + READ + RELEASE).replace("%tile", "%full")
ONE_WARP = "known_block_size = array<i32: 32, 1, 1>"


def loop(*ops):
    return f"scf.for %i = %c0 to %n step %c1 : i32 {{\n{''.join(ops)}}}\n"


def roles(*bodies):
    return "kopt.warp_specialize\n" + "".join(
        f"role {size} {{\n{body}}}\n" for size, body in bodies
    )


def program(body, attributes="", stages=2):
    return f"""!tile = memref<8x32xf32, 3>
    !ring = !kopt.ring<{stages} x (!tile)>
    !map = !kopt.tensor_map<8x32xf32>
    !halves = !kopt.tensor_map<4x32xf32>
    gpu.module @kernels {{
    gpu.func @k(%map: !map, %halves: !halves, %out: memref<1024xf32>, %n: i32, %flag: i1) kernel
        attributes {{{attributes}}} {{
      %ring = kopt.ring.alloc : !ring
      %i0 = arith.constant 0 : index
      %c0 = arith.constant 0 : i32
      %c1 = arith.constant 1 : i32
      %tid = gpu.thread_id x
      %lane = gpu.lane_id
      {body}
      gpu.return
    }}
    }}"""


def feeding(*producers, consumer=(WAIT, READ, RELEASE), **options):
    fills = [("warps 1", loop(ACQUIRE, fill, COMMIT)) for fill in producers]
    return program(roles(*fills, ("warps 2", loop(*consumer))), **options)


def multicast(along, cluster="2, 2, 1"):
    load = f'kopt.tma.load %halves[%i, %c0], %tile {{multicast = "{along}"}} : !halves -> !tile\n'
    return feeding(load, attributes=f"nvvm.cluster_dim = array<i32: {cluster}>")


RIGHT = {
    "no roles": program(loop(ACQUIRE, LOAD, COMMIT, USE), ONE_WARP),
    "no roles, many warps": program(
        loop(ACQUIRE, LOAD, COMMIT, USE), "known_block_size = array<i32: 32, 4, 1>"
    ),
    "two producers": feeding(UPPER, LOWER),
    "TMA and stores in one stage": feeding(LOWER + WRITE),
    "a load under a branch": feeding(f"{UPPER}scf.if %flag {{{LOWER}}}\n"),
    "an empty stage": feeding(""),
    "a full stage goes out by TMA": feeding(WRITE, consumer=(WAIT, STORE, RELEASE)),
    "multicast along x": multicast("x"),
    "multicast along y": multicast("y"),
    "multicast in a cluster with depth": multicast("y", "2, 2, 2"),
    "a ring of one store": program(loop(ACQUIRE, WRITE, STORE), ONE_WARP, stages=1),
    "a ring of three stores": program(loop(ACQUIRE, WRITE, STORE), ONE_WARP, stages=3),
    "a count for some roles": program(
        roles(
            ("warpgroups 1 registers 40", loop(ACQUIRE, LOAD, COMMIT)),
            ("warps 3", loop(USE)),
            ("warpgroups 2 registers 168", ""),
        )
    ),
    "an unused ring": program("", ONE_WARP),
}

WRONG = {
    "has not acquired": program(roles(("warps 1", COMMIT), ("warps 1", ""))),
    "no consumer": program(loop(ACQUIRE, LOAD, COMMIT), ONE_WARP),
    "no producer": program(loop(WAIT, RELEASE), ONE_WARP),
    "holds no stage": feeding(LOAD, consumer=(WAIT, RELEASE, RELEASE)),
    "must come straight": feeding(LOAD, consumer=(WAIT, LOAD, RELEASE)),
    "block must be known": program(loop(ACQUIRE, WRITE, STORE)),
    "cannot be inside a role": program(loop("%inner = kopt.ring.alloc : !ring\n"), ONE_WARP),
    "only to its own ops": program("%other = arith.select %flag, %ring, %ring : !ring\n", ONE_WARP),
    "outside any branch or loop": feeding(
        LOAD, consumer=(WAIT, RELEASE, "kopt.ring.dealloc %ring : !ring\n")
    ),
    "the producers of ring 'ring0' must all be": program(
        2 * roles(("warps 1", loop(ACQUIRE, LOAD, COMMIT)), ("warps 2", loop(USE)))
    ),
    "the consumers of ring 'ring0' must all be": program(
        roles(("warps 1", loop(ACQUIRE, LOAD, COMMIT)), ("warps 2", loop(USE))) + USE
    ),
    "1 to 32 stages": program("", ONE_WARP, stages=0),
}


@pytest.mark.parametrize("name", RIGHT)
def test_a_right_use_is_safe(name):
    report = kopt.compile(RIGHT[name], "sm_90a").report
    assert (ids(report), report.kernels[0].sync.verdict) == ([], "safe")


@pytest.mark.parametrize("words", WRONG)
def test_a_wrong_use_is_refused(words):
    with pytest.raises(kopt.CompileError, match=words):
        kopt.compile(WRONG[words], "sm_90a")


@pytest.mark.parametrize("flags", [[], ["--mlir-print-op-generic"], ["--emit-bytecode"]])
def test_rings_survive_being_stored(flags, tmp_path):
    source = RIGHT["a count for some roles"]
    run(KOPT, *flags, "-o", tmp_path / "stored", input=source)
    assert run(KOPT, tmp_path / "stored").stdout == run(KOPT, input=source).stdout


def test_lowered_rings_compile_later():
    lowered = run(KOPT, "--kopt-lower-rings", input=multicast("y")).stdout
    assert "kopt.ring" not in lowered
    (kernel,) = kopt.compile(lowered, "sm_90a").report.kernels
    assert (kernel.arguments[1].shape, kernel.sync.verdict) == ([4, 32], "safe")


@pytest.mark.parametrize(
    "name",
    ["multicast along x", "multicast along y", "multicast in a cluster with depth", "no roles"],
)
def test_the_last_stage_arrives_on_the_gpu(torch, name):
    rows, out = torch.randn(32, 32, device="cuda"), torch.zeros(1024, device="cuda")
    kernel = kopt.compile(RIGHT[name], "sm_90a", wait_limit=2000).kernels["k"]
    kernel.launch((2, 2, 2), rows, rows, out, 20, True)
    assert torch.equal(out[: kernel.properties.block[0]][-32:], rows[19])
