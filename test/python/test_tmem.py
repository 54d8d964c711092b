"""kopt's ops on tensor memory. The checks of the final PTX know nothing of them, and judge."""

import re

import pytest

import kopt
from support import EXAMPLES, ids, kernel, run
from tmem_programs import TmemProgram

pytestmark = pytest.mark.filterwarnings("ignore::kopt.KoptWarning")

TYPES = """!a = memref<128x64xbf16, 3>
!b = memref<64x64xbf16, 3>
!sums = memref<128x64xf32, 6>
"""
PAIR = "nvvm.cluster_dim = array<i32: 2, 1, 1>"
TILES = """%a = kopt.smem.alloc {swizzle = 128} : !a
%b = kopt.smem.alloc {swizzle = 128} : !b
%one = arith.constant 1.0 : bf16
%row = arith.remui %tid, %c32 : index
kopt.smem.store %one, %a[%tid, %c0] : bf16 -> !a
kopt.smem.store %one, %b[%row, %c0] : bf16 -> !b
"""


def alloc(name, columns=64, more=""):
    return f'%{name} = kopt.tmem.alloc {{name = "{name}"{more}}} : memref<128x{columns}xf32, 6>\n'


def write_out(name, columns=64):
    return f"""%{name}_part = kopt.tmem.load %{name}[%c0] : memref<128x{columns}xf32, 6> -> vector<4xf32>
vector.store %{name}_part, %out[%c0] : memref<4xf32>, vector<4xf32>
"""


def build(body, arch="sm_100a", options=None, **shape):
    shape.setdefault("arguments", "%out: memref<4xf32>, %n: i32")
    try:
        return kopt.compile(TYPES + kernel(body, **shape), arch, **options or {}).report
    except kopt.CompileError as error:
        return error.report


def proven(body, **shape):
    report = build(body, **shape)
    assert (report.diagnostics, report.kernels[0].sync.verdict) == ([], "safe")
    return report.kernels[0]


@pytest.mark.parametrize("arch", ["sm_100a", "sm_103a"])
def test_the_example(arch, nvdisasm, tmp_path):
    module = kopt.compile(EXAMPLES / "gemm_blackwell.mlir", arch)
    (gemm,) = module.report.kernels
    assert (ids(module.report), gemm.sync.verdict, gemm.tmem_columns) == ([], "safe", 512)
    (tmp_path / "gemm.cubin").write_bytes(module.cubin)
    opcodes = re.findall(r"\b(?:UT|LDT)[A-Z]+", run(nvdisasm, tmp_path / "gemm.cubin").stdout)
    assert opcodes.count("UTCHMMA") == 4
    assert {"UTMALDG", "UTMASTG", "UTCATOMSWS", "UTCBAR", "LDTM"} <= set(opcodes)


@pytest.mark.parametrize("seed", range(40))
def test_a_random_gemm_is_safe(seed):
    program = TmemProgram.of_seed(seed)
    report = kopt.compile(program.source(), "sm_100a").report
    assert (report.diagnostics, report.kernels[0].sync.verdict) == ([], "safe"), program


@pytest.mark.parametrize("pair", [False, True])
def test_a_stage_that_is_released_ahead_of_its_mma_races(pair):
    ptx = kopt.compile(TmemProgram(pair=pair, cluster=(2, 1)).source(), "sm_100a").ptx
    commit = r"tcgen05\.commit\S* \[(%r\d+)\].*;"
    early = re.sub(commit, r"mbarrier.arrive.shared.b64 _, [\1];", ptx)
    assert {"smem-race", "sync-deadlock"} & set(ids(kopt.check(early)))


@pytest.mark.parametrize(
    ("widths", "offsets", "columns"),
    [([1], [0], 32), ([8, 8], [0, 16], 32), ([96], [0], 128), ([256, 24, 8], [0, 256, 288], 512)],
)
def test_one_allocation_holds_all_buffers(widths, offsets, columns):
    found = proven("".join(alloc(f"t{index}", width) for index, width in enumerate(widths)))
    assert ([buffer.offset for buffer in found.tmem], found.tmem_columns) == (offsets, columns)


def test_a_kernel_with_no_buffer_has_an_empty_list():
    found = proven("")
    assert (found.tmem, found.tmem_columns) == ([], 0)


def test_over_capacity_lists_the_buffers():
    (error,) = build(alloc("s", 384) + alloc("o", 256) + write_out("s", 384)).diagnostics
    assert error.id == "tmem-capacity"
    assert [note.message for note in error.notes] == [
        "'s' takes 384 columns at offset 0",
        "'o' takes 256 columns at offset 384",
    ]


def multiply(name):
    return f"kopt.tmem.mma %a, %b, %{name} : !a, !b -> !sums\n"


@pytest.mark.parametrize(
    ("between", "columns"),
    [
        (f"kopt.tmem.wait\n{write_out('s')} gpu.barrier\n", 64),
        ("gpu.barrier\n", 128),
    ],
)
def test_pack_shares_columns_only_after_the_mma_has_ended(between, columns):
    body = f"{TILES}{alloc('s')}{alloc('o')}{multiply('s')}{between}{multiply('o')}"
    found = proven(f"{body}kopt.tmem.wait\n{write_out('o')}", options={"smem_layout": "pack"})
    assert found.tmem_columns == columns


@pytest.mark.parametrize("pair", [False, True])
def test_a_block_that_does_everything_needs_no_barrier_by_hand(pair):
    columns = 64 << pair
    body = f"""{alloc("s", columns, ", pair" * pair)} %trips = arith.index_cast %n : i32 to index
    scf.for %trip = %c0 to %trips step %c1 {{ {TILES}
      kopt.tmem.mma %a, %b, %s : !a, !b -> memref<128x{columns}xf32, 6>
      kopt.tmem.wait
      {write_out("s", columns)} }}"""
    assert proven(body, attributes=PAIR).tmem_columns == columns


def test_a_load_without_the_wait_is_a_race():
    assert set(ids(build(TILES + alloc("s") + multiply("s") + write_out("s")))) == {"smem-race"}


LEAVES = "%seven = arith.constant 7 : i32\n%leaves = arith.cmpi eq, %n, %seven : i32\n"
UPPER_WARPS = "%leaves = arith.cmpi uge, %tid, %c32 : index\n"
RETURN = "cf.cond_br %leaves, ^out, ^on\n^out:\ngpu.return\n^on:\n"


@pytest.mark.parametrize("pair", [False, True])
@pytest.mark.parametrize("test", [LEAVES, UPPER_WARPS])
@pytest.mark.parametrize("way", [RETURN, "scf.if %leaves { nvvm.exit }\n"])
def test_every_way_out_frees_the_columns(way, test, pair):
    proven(alloc("s", more=", pair" * pair) + test + way + write_out("s"), attributes=PAIR)


@pytest.mark.parametrize("space", ["6", "#nvvm.memory_space<tensor>"])
def test_a_buffer_passes_through_calls_selects_and_loops(space):
    tile = f"memref<128x64xf32, {space}>"
    helper = f"""func.func @read(%t: {tile}, %i: index) -> vector<4xf32> {{
      %v = kopt.tmem.load %t[%i] : {tile} -> vector<4xf32>
      return %v : vector<4xf32> }}"""
    body = f"""%s = kopt.tmem.alloc : {tile}
    %o = kopt.tmem.alloc : {tile}
    {LEAVES} %chosen = arith.select %leaves, %s, %o : {tile}
    scf.for %i = %c0 to %c32 step %c4 iter_args(%x = %chosen, %y = %o) -> ({tile}, {tile}) {{
      %v = func.call @read(%x, %i) : ({tile}, index) -> vector<4xf32>
      vector.store %v, %out[%c0] : memref<4xf32>, vector<4xf32>
      scf.yield %y, %x : {tile}, {tile} }}"""
    assert proven(body, before=helper).tmem_columns == 128


def test_an_address_serves_upstreams_ops():
    body = f"""{alloc("s")} %lane = arith.divui %tid, %c32 : index
    %row = arith.muli %lane, %c32 : index
    %at = arith.constant COLUMN : index
    %p = kopt.tmem.address %s[%row, %at] : !sums
    %v = nvvm.tcgen05.ld %p {{shape = #nvvm.tcgen05_ldst_shape<shape_32x32b>}} : vector<4xi32>
    nvvm.tcgen05.wait #nvvm.tcgen05_wait<load>"""
    proven(body.replace("COLUMN", "60"))
    assert ids(build(body.replace("COLUMN", "61"))) == ["tmem-misuse"]


S = alloc("s")
HALVES = "%h = kopt.tmem.alloc : memref<128x64xf16, 6>\n"
MISTAKES = [
    (S, {"arch": "sm_90a"}, "bad-target", "needs tensor memory"),
    (S, {"threads": 0}, "bad-launch-shape", "block must be known"),
    (alloc("s", more=", pair"), {}, "bad-launch-shape", "even size along x"),
    (S + alloc("o", more=", pair"), {"attributes": PAIR}, "invalid-op", "is for a pair of blocks"),
    (TILES + alloc("s", 128) + "kopt.tmem.mma %a, %b, %s : !a, !b -> memref<128x128xf32, 6>", {}, "invalid-op", "is for a pair of blocks"),
    (S + "%x = memref.load %s[%c0, %c0] : !sums", {}, "unsupported-use", "'memref.load' cannot take"),
    (S + "%x = kopt.tmem.load %s[%c128] : !sums -> vector<1xf32>", {}, "out-of-bounds", "from index 128"),
    (S + "%x = kopt.tmem.view %s[%c1] : !sums -> memref<128x128xf16, 6>", {}, "out-of-bounds", "from index 1"),
    (S + "%x = kopt.tmem.address %s[%c128, %c0] : !sums", {}, "out-of-bounds", "row 128"),
    (HALVES + "%x = kopt.tmem.load %h[%tid] : memref<128x64xf16, 6> -> vector<2xf16>", {}, "misaligned-address", "multiple of 2"),
    (TILES.replace("swizzle = 128", "swizzle = 64", 1) + S + multiply("s"), {}, "wgmma-operand", "needs swizzle 128, got 64"),
    (TILES + S + f"%one_thread = arith.cmpi eq, %tid, %c0 : index\nscf.if %one_thread {{ {multiply('s')} }}", {}, "ring-misuse", "every thread"),
]  # fmt: skip


@pytest.mark.parametrize(
    ("body", "shape", "cause", "words"), MISTAKES, ids=[m[3] for m in MISTAKES]
)
def test_a_mistake_is_refused_at_its_op(body, shape, cause, words):
    (error,) = build(body, **shape).errors
    assert (error.cause, words in error.message) == (cause, True), error
    line = (TYPES + kernel(body)).splitlines()[int(error.location.split(":")[1]) - 1]
    assert "kopt.tmem" in line or "memref.load" in line
