"""Each rule of the synchronisation check, on a correct kernel and on one that is just wrong."""

# A case reads best on one line.

import pytest

from sync_kernels import SIGNALS, check, init, load, outcome, repeat, wait

STORE = "st.shared.u32 [own], t;"
CLUSTER_SYNC = "barrier.cluster.arrive; barrier.cluster.wait;"
PAIR = {"bounds": ".reqntid 64 .reqnctapercluster 2"}
WARPGROUP = {"threads": 128}
BLACKWELL = {"target": "sm_100a"}
EXPECT = "@one mbarrier.arrive.expect_tx.shared.b64 _, [bars], {};"
BULK = f"@one cp.async.bulk.shared::cluster.global.{SIGNALS} [tile+{{}}], [data], {{}}, [bars];"
TENSOR = f"@one cp.async.bulk.tensor.1d.shared::cluster.global.{SIGNALS} [tile+{{}}], [data, {{{{n}}}}], [bars];"
SEND = "@one cp.async.bulk.tensor.1d.global.shared::cta.bulk_group [data, {n}], [tile];"
SENT = "cp.async.bulk.commit_group; cp.async.bulk.wait_group.read 0;"
FETCH = "cp.async.ca.shared.global [own], [data], 4;"
FAR = "xor.b32 y, rank, 1; mapa.shared::cluster.u32 z, {}, y;"


def descriptor(bits):
    return f"mov.u32 x, tile; and.b32 x, x, 262143; shr.u32 x, x, 4; cvt.u64.u32 a, x; or.b64 a, a, {bits};"


def wgmma(transposed=0):
    """B is eight columns of a tile whose rows of 128 bytes are swizzled."""
    return (
        f"{descriptor(1 << 62 | 64 << 32)} wgmma.fence.sync.aligned;"
        "wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {f0, f1, f2, f3}, {t, t, t, t}, a, "
        f"1, 1, 1, {transposed}; wgmma.commit_group.sync.aligned;"
    )


def poke(offset):
    return f"@one st.shared.u32 [tile+{offset}], t;"


WGMMA_DONE = "wgmma.wait_group.sync.aligned 0; st.global.f32 [data], f0;"
TILE_LOOP = """{{ next: {fetch} bar.sync 0; ld.shared.u32 y, [tile+4096]; {then}
  setp.lt.u32 q, y, n; @q bra next; }}"""
NEXT_TILE = "@one atom.global.add.u32 x, [data], 1; @one st.shared.u32 [tile+4096], x;"
CANCEL = f"""{{ .reg .b128 answer; mov.u32 i, 0; next:
  {EXPECT.format(16)}
  @one clusterlaunchcontrol.try_cancel.async.shared::cta.{SIGNALS}.b128 [tile], [bars];
  {wait(0, "i")} ld.shared.b128 answer, [tile]; xor.b32 i, i, 1;
  clusterlaunchcontrol.query_cancel.is_canceled.pred.b128 q, answer; AFTER @q bra next; }}"""

# A name, the kernel with a gap, what is right there, what is wrong, its finding, and the shape.
RULES = [
    ("a barrier between a store and a load", f"{STORE} GAP {load()}", "bar.sync 0;", "", "smem-race", {}),
    ("a barrier before the next round", repeat(f"{STORE} bar.sync 0; {load()} GAP"), "bar.sync 0;", "", "smem-race", {}),
    ("lanes of one warp", f"{STORE} GAP xor.b32 y, own, 4; {load('y')}", "bar.warp.sync -1;", "", "smem-race", {}),
    ("stores of the same constant", "st.shared.u32 [tile], GAP;", "7", "t", "smem-race", {}),
    ("stores of the same datum", "mad.wide.u32 a, GAP, 4, data; ld.global.f32 f0, [a]; sqrt.rn.f32 f0, f0; st.shared.f32 [tile], f0;", "n", "t", "smem-race", {}),
    ("atomics", "GAP", "red.shared.add.u32 [tile], 1;", f"red.shared.add.u32 [tile], 1; {load('tile')}", "smem-race", {}),
    ("generic addresses", f"cvt.u64.u32 a, own; cvta.shared.u64 a, a; st.u32 [a], t; st.u32 [data], t; GAP {load()}", "bar.sync 0;", "", "smem-race", {}),
    ("bytes of one word", "mov.u32 y, tile; add.u32 y, y, t; st.shared.GAP [y], t;", "u8", "u16", "smem-misaligned smem-race", {}),
    ("the count of an mbarrier", f"{init('GAP')} mbarrier.arrive.shared.b64 _, [bars]; {wait(0)}", "64", "65", "sync-deadlock", {}),
    ("one thread arrives", f"{init(1)} GAP mbarrier.arrive.shared.b64 _, [bars]; {wait(0)}", "@one", "", "barrier-misuse", {}),
    ("a wait on a token", f"{init('GAP')} mbarrier.arrive.shared.b64 a, [bars]; spin: mbarrier.test_wait.shared.b64 p, [bars], a; @!p bra spin;", "64", "96", "sync-deadlock", {}),
    ("arrive_drop", f"{init(64)} @first mbarrier.GAP.shared.b64 _, [bars]; @first ret; mbarrier.arrive.shared.b64 _, [bars]; {wait(0)} mbarrier.arrive.shared.b64 _, [bars]; {wait(0, 1)}", "arrive_drop", "arrive", "sync-deadlock", {}),
    ("a barrier after the init", f"{init(1, barrier='GAP')} {wait(0, 1)}", "bar.sync 0;", "", "barrier-misuse", {}),
    ("a barrier before the inval", f"{init(1)} {wait(0, 1)} GAP @one mbarrier.inval.shared.b64 [bars];", "bar.sync 0;", "", "barrier-misuse", {}),
    ("a barrier that is overwritten", f"{init(1)} @one st.shared.u32 [bars+GAP], t; bar.sync 0; {wait(0, 1)}", "8", "4", "barrier-misuse", {}),
    ("the bytes of a copy", f"{init(1)} {EXPECT.format(256)} {BULK.format(0, 'GAP')} {wait(0)} {load()}", "256", "128", "sync-deadlock", {}),
    ("a copy that nobody waits for", f"{init(1)} {EXPECT.format(256)} {BULK.format(0, 256)} GAP", wait(0), "", "barrier-misuse", {}),
    ("a tensor copy's inferred size", f"{init(1)} {EXPECT.format(512)} {TENSOR.format(0)} {TENSOR.format(256)} {load('tile+GAP')} {wait(0)}", "512", "508", "smem-race", {}),
    ("a tensor copy with no bytes", f"{init(1)} {TENSOR.format(0)} GAP {wait(0)}", EXPECT.format(128), "@one mbarrier.arrive.shared.b64 _, [bars];", "barrier-misuse", {}),
    ("a tensor copy's alignment", f"{init(1)} {EXPECT.format(128)} {TENSOR.format('GAP')} {wait(0)}", "128", "64", "smem-misaligned", {}),
    ("a fence before a tensor store", f"{STORE} GAP bar.sync 0; {SEND} {SENT}", "fence.proxy.async;", "", "proxy-fence-missing", {}),
    ("a barrier before a tensor store", f"{STORE} fence.proxy.async; GAP {SEND} {SENT}", "bar.sync 0;", "", "smem-race", {}),
    ("cp.async groups", f"{FETCH} cp.async.commit_group; cp.async.commit_group; cp.async.wait_group GAP; bar.sync 0; {load()}", "1", "2", "smem-race", {}),
    ("cp.async on an mbarrier", f"{init(64)} {FETCH} GAP {wait(0)} {load()}", "cp.async.mbarrier.arrive.noinc.shared.b64 [bars];", "mbarrier.arrive.shared.b64 _, [bars];", "smem-race", {}),
    ("a named barrier's id", "bar.sync GAP, 64;", "rank", "t", "instruction-misuse", {}),
    ("two counts for one id", "selp.u32 x, 64, GAP, first; bar.sync 1, x;", "64", "96", "barrier-misuse", {}),
    ("an exit counts only with no count", "@first ret; bar.sync 1 GAP;", "", ", 64", "sync-deadlock", {}),
    ("a warp that arrives twice counts twice", "@first bar.arrive 1, 96; GAP bar.sync 1, 96;", "", "@first ret;", "sync-deadlock", {}),
    ("the swizzled rows of a wgmma", f"{wgmma()} {poke('GAP')} {WGMMA_DONE}", 7 * 128, 7 * 128 + 96, "smem-race", WARPGROUP),
    ("the rows of a transposed wgmma", f"{wgmma(1)} {poke('GAP')} {WGMMA_DONE}", 15 * 128 + 96, 15 * 128 + 112, "smem-race", WARPGROUP),
    ("a fence before a wgmma", f"{poke(0)} GAP bar.sync 0; {wgmma()} {WGMMA_DONE}", "fence.proxy.async;", "", "proxy-fence-missing", WARPGROUP),
    ("another block's memory", f"{CLUSTER_SYNC} {STORE} GAP {FAR.format('own')} ld.shared::cluster.u32 x, [z]; st.global.u32 [data], x; {CLUSTER_SYNC}", CLUSTER_SYNC, "bar.sync 0;", "smem-race", PAIR),
    ("a block outlives its readers", f"{STORE} {CLUSTER_SYNC} {FAR.format('own')} ld.shared::cluster.u32 x, [z]; st.global.u32 [data], x; GAP", CLUSTER_SYNC, "", "cluster-early-exit", PAIR),
    ("st.async", f"{init(1, barrier=CLUSTER_SYNC)} {EXPECT.format('GAP')} {FAR.format('own')} mapa.shared::cluster.u32 w, bars, y; st.async.shared::cluster.{SIGNALS}.b32 [z], t, [w]; {wait(0)} {load()}", "256", "260", "sync-deadlock", PAIR),
    ("a rank outside the cluster", f"{CLUSTER_SYNC} mapa.shared::cluster.u32 z, own, GAP; ld.shared::cluster.u32 x, [z]; st.global.u32 [data], x; {CLUSTER_SYNC}", "1", "2", "smem-out-of-bounds", PAIR),
    ("the end of a variable", load("own+GAP"), 8192 - 256, 8192 - 252, "smem-out-of-bounds", {}),
    ("a vector's alignment", "@one st.shared.v4.u32 [tile+GAP], {t, t, t, t};", "16", "8", "smem-misaligned", {}),
    ("tiles from an atomic", TILE_LOOP.format(fetch=NEXT_TILE, then="GAP"), "bar.sync 0;", "", "smem-race", {}),
    ("a tile number behind a wait", f"{init(1, 1)} @first bra take; sub.u32 w, 1, GAP; {wait(1, 'w')} setp.eq.u32 q, t, 32; @q st.shared.u32 [tile], 1; @q mbarrier.arrive.shared.b64 _, [bars]; ret; take: {wait(0, 'GAP')} ld.shared.u32 y, [tile]; bar.sync y, 32;", "0", "1", "barrier-misuse", {}),
    ("tiles from launch control", init(1) + CANCEL.replace("AFTER", "GAP"), "bar.sync 0;", "", "barrier-misuse sync-deadlock", BLACKWELL),
]  # fmt: skip


@pytest.mark.parametrize(
    ("body", "right", "wrong", "found", "shape"),
    [pytest.param(*rule[1:], id=rule[0]) for rule in RULES],
)
def test_rule(body, right, wrong, found, shape):
    assert outcome(body.replace("GAP", str(right)), **shape) == "safe"
    assert outcome(body.replace("GAP", str(wrong)), **shape) == found


DATUM = "ld.global.f32 f0, [data]; sqrt.rn.f32 f0, f0; setp.gt.f32 q, f0, 0f40000000;"
PEEK = f"{init(1, 1)} @one mbarrier.arrive.shared.b64 _, [bars]; mbarrier.try_wait.parity.shared.b64 q, [bars], 0;"


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        (f"{DATUM} @q bar.sync 0;", "depends on data"),
        (f"{DATUM} @q {STORE} {load()}", "may race"),
        (f"{DATUM} mov.b32 y, f0; add.u32 y, y, own; {load('y')}", "an address"),
        (f"{PEEK} @q bar.sync 0;", "early or late"),
        (f"{PEEK} @q bra over; {wait(1, 1)} over:", "another mbarrier"),
        ("spin: ld.volatile.shared.u32 x, [tile]; setp.eq.u32 p, x, 0; @p bra spin;", "flag"),
        ("atom.shared.add.u32 x, [tile], 1; setp.eq.u32 p, x, 0; @p bar.sync 0;", "on data"),
        (repeat("bar.sync 0;", 10**9), "more steps"),
        ("bar.sync 0; any: .callprototype _ (); call data, (), any;", "does not understand"),
    ],
)
def test_what_cannot_be_followed_is_unknown_and_says_why(body, reason):
    report = check(body)
    assert report.kernels[0].sync.verdict == "unknown"
    assert [(f.id, f.severity) for f in report.diagnostics] == [("sync-unproven", "remark")]
    assert reason in report.kernels[0].sync.reason
    (finding,) = check(body, {"warn": "sync-unproven"}).diagnostics
    assert (finding.severity, reason in finding.message) == ("warning", True)
    assert not check(body, {"deny": "sync-unproven"}).ok


@pytest.mark.parametrize(
    "body",
    [
        f"{DATUM} @q {STORE} bar.sync 0; {load()}",
        f"{PEEK} @q bra over; {wait(0)} over:",
        f"{init(1)} @one mbarrier.arrive.shared.b64 _, [bars]; spin: mov.u64 a, %clock64; "
        "setp.gt.u64 q, a, 99999; @q trap; mbarrier.test_wait.parity.shared.b64 p, [bars], 0; @!p bra spin;",
        f"{init(1)} @one mbarrier.arrive.shared.b64 _, [bars]; mov.u32 i, 0; spin: add.u32 i, i, 1; "
        "setp.gt.u32 q, i, 99; @q ret; mbarrier.test_wait.parity.shared.b64 p, [bars], 0; @!p bra spin; bar.sync 0;",
        f"{STORE} @one bra aside; barrier.sync 0; bra over; aside: barrier.sync 0; over: {load()}",
    ],
)
def test_data_peeks_timeouts_and_divergence_are_followed(body):
    assert outcome(body) == "safe"


@pytest.mark.parametrize(
    ("access", "pitch", "ways", "cure"),
    [
        ("ld.shared.u32 x, [y];", 4, None, None),
        ("ld.shared.u32 x, [y];", 0, None, None),
        ("ld.shared.u32 x, [y];", 128, 32, "pad each row of 128 bytes to 132"),
        ("ld.shared.v4.u32 {x, z, w, i}, [y];", 16, None, None),
        ("ld.shared.v2.u32 {x, z}, [y];", 64, 8, "pad each row of 64 bytes to 72"),
        ("ldmatrix.sync.aligned.m8n8.x1.shared.b16 {x}, [y];", 64, 4, "the 64-byte swizzle"),
    ],
)
def test_bank_conflicts(access, pitch, ways, cure):
    body = f"mov.u32 y, tile; mad.lo.u32 y, t, {pitch}, y; {access} st.global.u32 [data], x;"
    report = check(body, threads=32)
    assert not report.diagnostics
    assert [c.ways for c in report.kernels[0].bank_conflicts] == ([ways] if ways else [])
    findings = check(body, {"warn": "bank-conflict"}, threads=32).diagnostics
    assert [cure in finding.fix for finding in findings] == [True] * bool(ways)
