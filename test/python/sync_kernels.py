"""PTX for the tests of the synchronisation check."""

import kopt

SIGNALS = "mbarrier::complete_tx::bytes"


def source(body, threads=64, target="sm_90a", bounds=None, shared=""):
    """A kernel `k(data, n)` with a tile, four mbarriers, and registers that say who a thread is."""
    return f""".version 8.8
.target {target}
.address_size 64
.extern .shared .align 1024 .b8 arena[];
.visible .entry k(.param .u64 pointer, .param .u32 count) {bounds or f".reqntid {threads}"} {{
.shared .align 1024 .b8 tile[8192]; .shared .align 8 .b64 bars[4]; {shared}
.reg .b32 t, own, other, rank, n, i, x, y, z, w; .reg .b64 data, a, b; .reg .f32 f<4>;
.reg .pred p, q, one, first;
ld.param.u64 data, [pointer]; ld.param.u32 n, [count]; mov.u32 rank, %cluster_ctarank;
mov.u32 t, %tid.x; setp.eq.u32 one, t, 0; setp.lt.u32 first, t, 32;
mov.u32 own, tile; xor.b32 other, t, 32; mad.lo.u32 other, other, 4, own; mad.lo.u32 own, t, 4, own;
{body}
ret; }}"""


def init(*counts, barrier="bar.sync 0;"):
    lines = (f"@one mbarrier.init.shared.b64 [bars+{8 * i}], {n};" for i, n in enumerate(counts))
    return "\n".join([*lines, barrier])


def wait(index, parity=0):
    test = f"mbarrier.try_wait.parity.shared.b64 p, [bars+{8 * index}], {parity};"
    return f"{{ again: {test} @!p bra again; }}"


def repeat(body, trips="n"):
    return f"{{ mov.u32 i, 0; round: {body} add.u32 i, i, 1; setp.lt.u32 p, i, {trips}; @p bra round; }}"


def load(address="other"):
    return f"ld.shared.u32 x, [{address}]; st.global.u32 [data], x;"


def check(body, options=None, **shape):
    report = kopt.check(source(body, **shape), **(options or {}))
    assert report.kernels, report.diagnostics
    return report


def outcome(body, options=None, **shape):
    """The ids of the findings, or else the verdict."""
    report = check(body, options, **shape)
    return " ".join(sorted({f.id for f in report.diagnostics})) or report.kernels[0].sync.verdict
