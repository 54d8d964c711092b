"""The rules of tensor memory, on PTX that is right and on PTX that is just wrong."""

import pytest

import kopt
from support import KOPT, run
from sync_kernels import check, init, outcome, repeat, source, wait

SHAPE = {"target": "sm_100a", "shared": ".shared .align 4 .b32 slot[2];"}
PAIR = {"bounds": ".reqntid 64 .reqnctapercluster 2"}
SYNC = "bar.sync 0;"
CLUSTER_SYNC = "barrier.cluster.arrive; barrier.cluster.wait;"
GIVE_UP = "@first tcgen05.relinquish_alloc_permit.cta_group::1.sync.aligned;"
LOADED = "tcgen05.wait::ld.sync.aligned;"
STORED = "tcgen05.wait::st.sync.aligned;"
COMMIT = "cvta.shared.u64 b, bars; @one tcgen05.commit.cta_group::1.mbarrier::arrive::one.b64 [b];"
# 128 x 32 sums of f16, from two tiles of zero stride.
MMA = (
    "mov.u32 x, tile; and.b32 x, x, 262143; shr.u32 x, x, 4; cvt.u64.u32 a, x;"
    f"or.b64 a, a, {2 << 61 | 1 << 46}; mov.u32 y, {8 << 24 | 4 << 17 | 1 << 4};"
    "@one tcgen05.mma.cta_group::1.kind::f16 [w], a, a, y, q;"
)


def alloc(count=64, guard="@first", offset=0):
    return (
        f"{guard} tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32 [slot+{offset}], {count};"
    )


def free(count=64, offset=0):
    address = f"ld.shared.u32 w, [slot+{offset}];"
    return f"{address} @first tcgen05.dealloc.cta_group::1.sync.aligned.b32 w, {count};"


def holding(body, count=64):
    """`w` is the address."""
    return (
        f"{alloc(count)} {GIVE_UP} {init(1)} ld.shared.u32 w, [slot]; {body} {SYNC} {free(count)}"
    )


def load(column=0, guard=""):
    return f"add.u32 z, w, {column}; {guard} tcgen05.ld.sync.aligned.32x32b.x2.b32 {{f0, f1}}, [z];"


def store(column=0):
    return f"add.u32 z, w, {column}; tcgen05.st.sync.aligned.32x32b.x2.b32 [z], {{t, t}};"


def paired(body):
    return body.replace("cta_group::1", "cta_group::2")


IN_A_REGISTER = "mov.u32 i, GAP;" + holding("", "i")

# A name, the kernel with a gap, what is right there, what is wrong, its finding, and the shape.
RULES = [
    ("a power of two", IN_A_REGISTER, 128, 96, "tmem-misuse", {}),
    ("at least 32 columns", IN_A_REGISTER, 32, 16, "tmem-misuse", {}),
    ("at most 512 in one", IN_A_REGISTER, 512, 1024, "tmem-capacity", {}),
    ("at most 512 in two", f"{alloc('GAP')} {alloc(256, offset=4)} {GIVE_UP} {SYNC} {free('GAP')} {free(256, 4)}", 256, 512, "tmem-capacity", {}),
    ("columns that are freed first", f"{alloc(512)} {SYNC} GAP {SYNC} {alloc(512, offset=4)} {SYNC} {free(512, 4)}", free(512), "", "tmem-capacity tmem-leak", {}),
    ("a single thread", f"{alloc(guard='GAP')} {GIVE_UP} {SYNC} {free()}", "@first", "@one", "tmem-misuse", {}),
    ("every warp", f"{alloc(guard='GAP')} {GIVE_UP} {SYNC} {free()}", "@first", "", "tmem-misuse", {}),
    ("an elected thread", f"elect.sync _|q, -1; and.pred q, q, first; {alloc(guard='GAP')} {GIVE_UP} {SYNC} {free()}", "@first", "@q", "tmem-misuse", {}),
    ("no dealloc", f"{alloc()} {GIVE_UP} {SYNC} GAP", free(), "", "tmem-leak", {}),
    ("an early return", holding("setp.eq.u32 q, n, 12345; @q GAP;"), "trap", "ret", "tmem-leak", {}),
    ("an alloc in a loop", repeat(f"{alloc(512)} {SYNC} GAP {SYNC}", 3), free(512), "", "tmem-leak", {}),
    ("the count of a dealloc", f"{alloc()} {GIVE_UP} {SYNC} {free('GAP')}", 64, 128, "tmem-misuse", {}),
    ("a second dealloc", f"{holding('')} GAP", "", free(), "tmem-misuse", {}),
    ("an alloc after the permit", f"GAP {holding('')}", "", GIVE_UP, "tmem-misuse", {}),
    ("a growing count", f"{alloc()} {alloc('GAP', offset=4)} {GIVE_UP} {SYNC} {free()} {free('GAP', 4)}", 64, 128, "tmem-misuse", {}),
    ("the permit", f"{alloc(256)} GAP {SYNC} {free(256)}", GIVE_UP, "", "tmem-permit-held", {}),
    ("the permit of a block that is alone", f"{alloc('GAP')} {SYNC} {free('GAP')}", 512, 256, "tmem-permit-held", {}),
    ("the hand-over of the address", f"{alloc()} {GIVE_UP} GAP {free()} st.global.u32 [data], w;", SYNC, "", "smem-race", {}),
    ("a load past the end", holding(load("GAP") + LOADED), 62, 63, "tmem-misuse", {}),
    ("a load after an MMA", holding(f"{MMA} {COMMIT} GAP {load()} {LOADED} {wait(0)}"), wait(0), SYNC, "smem-race", {}),
    ("the columns of an MMA", holding(f"{MMA} {COMMIT} {load('GAP')} {LOADED} {wait(0)}"), 32, 31, "smem-race", {}),
    ("an MMA after a load", holding(f"{load()} GAP {MMA} {COMMIT} {wait(0)} {LOADED}"), LOADED + SYNC, SYNC, "smem-race", {}),
    ("an MMA after a store", holding(f"{store()} GAP {SYNC} {MMA} {COMMIT} {wait(0)} {STORED}"), STORED, "", "smem-race", {}),
    ("an MMA that reads another's sums", holding(f"{MMA} {COMMIT} GAP add.u32 z, w, 32; @one tcgen05.mma.cta_group::1.kind::f16 [z], [w], a, y, q; {wait(0)} {SYNC} {COMMIT} {wait(0, 1)}"), wait(0), "", "smem-race", {}),
    ("the tiles of an MMA", holding(f"{MMA} {COMMIT} GAP @one st.shared.u32 [tile], t; {wait(0)}"), wait(0), "", "smem-race", {}),
    ("a dealloc after an MMA", holding(f"{MMA} GAP"), COMMIT + wait(0), "", "smem-race", {}),
    ("a dealloc after another warp's load", f"{alloc()} {GIVE_UP} {SYNC} ld.shared.u32 w, [slot]; {load(guard='@!first')} {LOADED} GAP {free()}", SYNC, "", "smem-race", {}),
    ("the counts of a pair", paired(f"setp.eq.u32 q, rank, 0; selp.u32 y, 64, GAP, q; {CLUSTER_SYNC} {alloc('y')} {GIVE_UP} {CLUSTER_SYNC} {free('y')}"), 64, 32, "tmem-misuse", PAIR),
]  # fmt: skip


@pytest.mark.parametrize(
    ("body", "right", "wrong", "found", "shape"),
    [pytest.param(*rule[1:], id=rule[0]) for rule in RULES],
)
def test_rule(body, right, wrong, found, shape):
    assert outcome(body.replace("GAP", str(right)), **SHAPE, **shape) == "safe"
    assert outcome(body.replace("GAP", str(wrong)), **SHAPE, **shape) == found


@pytest.mark.parametrize(("columns", "found"), [(96, "tmem-misuse"), (1024, "tmem-capacity")])
def test_a_count_that_ptxas_refuses_gets_the_same_finding(columns, found):
    text = source(holding("", columns), **SHAPE)
    assert {finding.id for finding in kopt.check(text).errors} == {"ptxas-failed", found}
    assert not kopt.check(text, allow=[found]).ok


@pytest.mark.parametrize("columns", [32, 128, 256, 512])
def test_columns_limit_the_blocks_on_an_sm(columns):
    kernel = check(holding("", columns), **SHAPE).kernels[0]
    assert (kernel.tmem_columns, kernel.blocks_per_sm) == (columns, 512 // columns)


def test_a_count_that_the_launch_gives_is_not_reported():
    kernel = check(holding("", "n"), **SHAPE).kernels[0]
    assert (kernel.tmem_columns, kernel.blocks_per_sm) == (None, None)


def test_a_kernel_without_tensor_memory_has_no_columns():
    assert check("", **SHAPE).kernels[0].tmem_columns == 0


def test_the_page_draws_the_columns(tmp_path):
    (tmp_path / "k.ptx").write_text(source(holding("", 128), **SHAPE))
    run(KOPT, "check", "k.ptx", "--html", "k.html", cwd=tmp_path)
    page = (tmp_path / "k.html").read_text()
    assert "Tensor memory" in page
    assert "128 columns used" in page
