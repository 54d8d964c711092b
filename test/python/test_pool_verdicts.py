"""The pool's verdict on what frontends write. Each kernel has 384 threads, and 168 at entry."""

import pytest

import kopt
from support import ids, kernel

HANG = "register-pool-exceeded"
UNPROVEN = "register-pool-unproven"


def ptx(body, bound=".reqntid 384"):
    return f""".version 8.4
.target sm_90a
.address_size 64
.extern .func (.param .b64 start) malloc(.param .b64 bytes);
.visible .entry k(.param .u64 memory, .param .u32 count) {bound} .minnctapersm 1 {{
  .reg .b32 thread, warp, group, trips, i, x; .reg .b64 out; .reg .pred p;
  .shared .align 8 .b8 cell[16];
  ld.param.u64 out, [memory]; ld.param.u32 trips, [count];
  mov.u32 thread, %tid.x; shr.u32 warp, thread, 5; shr.u32 group, thread, 7;
  {body}
  st.global.u32 [out+4], thread;
}}"""


def dec(count):
    return f"setmaxnreg.dec.sync.aligned.u32 {count};"


def inc(count):
    return f"setmaxnreg.inc.sync.aligned.u32 {count};"


def when(test, body, otherwise=""):
    """`test` is a comparison and its operands, such as `eq group, 0`."""
    comparison, operands = test.split(" ", 1)
    return f"""{{ setp.{comparison}.u32 p, {operands}; @!p bra other;
  {body} bra done; other: {otherwise} done: }}"""


def loop(body):
    return f"""{{ .reg .b32 i; mov.u32 i, 0; again: setp.ge.u32 p, i, trips; @p bra done;
  {body} add.u32 i, i, 1; bra again; done: }}"""


def split(low, high, role="group"):
    return when(f"eq {role}, 0", dec(low), inc(high))


def judge(source, **options):
    """The verdict, or `refused` with an error; and the findings' ids."""
    (outcome,) = kopt.compile_many([source], arch="sm_90a", **options)
    verdict = outcome.report.kernels[0].setmaxnreg.pool if outcome.ok else "refused"
    return verdict, set(ids(outcome.report))


def by_warp(counts):
    ops = [dec(n) if n < 168 else inc(n) if n > 168 else "" for n in counts]
    return "".join(when(f"eq warp, {warp}", op) for warp, op in enumerate(ops) if op)


def test_a_copy_of_the_op_for_each_warp_is_no_finding():
    assert judge(ptx(by_warp([40] * 4 + [232] * 8))) == ("safe", set())


@pytest.mark.parametrize(
    ("counts", "fits"),
    [
        ([40, 24, 40, 40] + [232, 240, 232, 232] * 2, True),
        ([40, 24, 40, 40] + [232, 232, 240, 232] * 2, False),
        ([56, 24, 24, 24] + [232] * 8, False),
        ([168, 168, 40, 168] + [168, 168, 232, 168] * 2, True),
        ([168, 40, 168, 168] + [168, 168, 232, 168] * 2, False),
    ],
)
def test_each_of_four_pools_must_fit(counts, fits):
    expected = ("safe", set()) if fits else ("refused", {HANG})
    verdict, found = judge(ptx(by_warp(counts)))
    assert "warpgroup-divergence" in found
    assert (verdict, found - {"warpgroup-divergence"}) == expected


def test_a_partial_warpgroup_leaves_two_pools_short():
    body = when("eq group, 2", dec(24), inc(208))
    assert judge(ptx(body, ".reqntid 320")) == ("refused", {HANG, "warpgroup-partial"})


def test_part_of_a_warp_stays_an_error():
    body = when("lt thread, 112", dec(40)) + when("ge thread, 128", inc(232))
    verdict, found = judge(ptx(body))
    assert verdict == "refused" and "warpgroup-divergence" in found


def roles_through_memory(low, high, overwrite=""):
    """As Triton does: the first warpgroup tells the others what to run, and then to leave."""
    first = f"""st.shared.u32 [cell], 1; {overwrite} bar.sync 1; {dec(low)} bar.sync 1;
  st.shared.u32 [cell], 2; bar.sync 1;"""
    workers = f"""{{ next: bar.sync 1; ld.shared.u32 x, [cell]; setp.ne.u32 p, x, 1; @p bra leave;
  {inc(high)} bar.sync 1; bra next; leave: }}"""
    return ptx(when("eq group, 0", first, workers))


def test_roles_that_pass_through_shared_memory():
    assert judge(roles_through_memory(40, 232)) == ("safe", set())
    assert judge(roles_through_memory(40, 240)) == ("refused", {HANG})


def test_a_role_that_may_be_overwritten_is_unknown():
    anywhere = "ld.global.u32 x, [out]; st.shared.u32 [x], thread;"
    assert judge(roles_through_memory(40, 240, anywhere))[0] != "safe"


@pytest.mark.parametrize(
    "place",
    [
        lambda ops: loop(ops + "bar.sync 0;"),
        lambda ops: loop("bar.sync 0;") * 5 + ops,
        lambda ops: loop(loop("bar.sync 0;")) + when("eq trips, 7", "bar.sync 0;") + ops,
        lambda ops: when("gt trips, 3", ops),
    ],
    ids=["in a loop", "after loops", "after a flag", "under a flag"],
)
def test_loops_and_flags_leave_a_verdict(place):
    assert judge(ptx(place(split(40, 232)))) == ("safe", set())
    assert judge(ptx(place(split(40, 240)))) == ("refused", {HANG})


@pytest.mark.parametrize(
    "roles",
    [
        lambda high: when("eq group, 0", when("eq trips, 0", "trap;") + dec(40), inc(high)),
        lambda high: when("eq group, 0", dec(40) + when("eq trips, 0", "trap;"), inc(high)),
        lambda high: (
            when("eq group, 0", when("ne trips, 0", dec(96)))
            + when("eq group, 1", inc(high + 8))
            + when("eq group, 2", when("eq trips, 0", "trap;"))
        ),
    ],
    ids=["before the dealloc", "after it", "in a role with no op"],
)
def test_a_trap_ends_the_launch_and_hides_no_hang(roles):
    assert judge(ptx(roles(232))) == ("safe", set())
    assert judge(ptx(roles(240))) == ("refused", {HANG})


def test_a_hang_comes_with_its_path():
    body = when(
        "eq group, 0", when("eq trips, 5", "bar.sync 0;") + dec(40), inc(232) + "bar.sync 0;"
    )
    (outcome,) = kopt.compile_many([ptx(body)])
    (hang,) = outcome.report.diagnostics
    notes = "\n".join(note.message for note in hang.notes)
    assert hang.id == HANG and "on the way" in notes and "count = 5" in notes


def test_an_upper_bound_is_no_shape():
    in_x = split(40, 232)
    assert judge(ptx(in_x, ".maxntid 384")) == ("safe", set())
    in_y = "mov.u32 x, %tid.y;" + split(40, 232, role="x")
    assert judge(ptx(in_y, ".maxntid 384")) == ("unknown", {UNPROVEN})
    assert judge(ptx(in_y, ".maxntid 384"), block=(128, 3, 1)) == ("safe", set())


def test_two_reads_of_memory_may_differ():
    read = "ld.volatile.global.u32 x, [out];"
    roles = when("eq group, 0", read + when("eq x, 0", dec(40)), read + when("eq x, 0", inc(232)))
    assert judge(ptx(roles))[0] != "safe"
    assert judge(ptx(roles.replace(read, "mov.u32 x, trips;"))) == ("safe", set())


def test_malloc_needs_32_registers():
    call = "{ .param .b64 n; .param .b64 at; st.param.b64 [n], 8; call (at), malloc, (n); }"
    source = ptx(when("eq group, 0", dec(32) + call, inc(232)))
    assert judge(source) == ("safe", set())
    assert judge(source.replace(dec(32), dec(24))) == ("refused", {"registers-too-few-for-call"})


def test_an_input_cannot_allow_its_own_errors():
    source = f'module attributes {{kopt.allow = ["{HANG}"]}} {{\n'
    source += kernel("kopt.reg.alloc 232", threads=384) + "}"
    assert judge(source) == ("refused", {HANG})


def test_two_loads_of_one_parameter_are_one_value():
    def role(change, load):
        return f"{{ .reg .b64 at; {load} setp.eq.u32 p, x, 0; @p ret; {change} }}"

    direct = "ld.param.u32 x, [count];"
    indirect = (
        "{ .reg .b64 base; mov.b64 base, count; add.s64 at, base, 8; } ld.param.u32 x, [at+-8];"
    )
    report = kopt.check(ptx(when("eq group, 0", role(dec(40), direct), role(inc(232), indirect))))
    assert report.kernels[0].setmaxnreg.pool == "safe"
