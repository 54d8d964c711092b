"""The search for `auto` counts."""

import kopt
from support import ids, kernel


def holding(values, element):
    """Code that keeps this many loaded values live across a barrier."""
    loads = [
        f"%v{index} = llvm.load volatile %own : !llvm.ptr -> {element}" for index in range(values)
    ]
    stores = [
        f"llvm.store volatile %v{index}, %own : {element}, !llvm.ptr" for index in range(values)
    ]
    return "\n".join([*loads, "gpu.barrier", *stores])


def search(producer, consumer, consumer_count="auto", extra=""):
    roles = f"""%lane = arith.index_cast %tid : index to i64
        %own = llvm.getelementptr %data[%lane] : (!llvm.ptr, i64) -> !llvm.ptr, f32
        kopt.warp_specialize
        role warpgroups 1 registers auto {{ {holding(producer, "i32")} {extra} }}
        role warpgroups 2 registers {consumer_count} {{ {holding(consumer, "f32")} }}"""
    (outcome,) = kopt.compile_many(
        [kernel(roles, "%data: !llvm.ptr", 384)], arch="sm_90a", cache=False
    )
    return outcome.report, outcome.report.kernels[0].setmaxnreg


def chosen(setmaxnreg):
    (trial,) = [trial for trial in setmaxnreg.trials if trial.chosen]
    assert {change["count"] for change in setmaxnreg.sass} == set(trial.counts)
    assert (setmaxnreg.status, setmaxnreg.pool) == ("kept", "safe")
    return trial


def test_it_finds_a_split_without_spills_in_few_runs():
    for producer, consumer in [(2, 232), (70, 190), (200, 100), (150, 150)]:
        report, setmaxnreg = search(producer, consumer)
        assert ids(report) == [], (producer, consumer, setmaxnreg.trials)
        assert chosen(setmaxnreg).spill_bytes == 0
        assert len(setmaxnreg.trials) <= 4, setmaxnreg.trials


def test_it_keeps_the_best_when_nothing_fits():
    report, setmaxnreg = search(60, 230)
    assert ids(report) == ["register-spill"]
    assert chosen(setmaxnreg).spill_bytes == min(trial.spill_bytes for trial in setmaxnreg.trials)
    assert search(60, 230)[0] == report


def test_a_fixed_count_stays():
    assert chosen(search(10, 10, 200)[1]).counts == [104, 200]


def test_a_role_that_prints_keeps_32_registers():
    """Without the call, 24 and 240 is the best split."""
    assert chosen(search(2, 232)[1]).counts == [24, 240]
    _, setmaxnreg = search(2, 232, extra='gpu.printf "hello"')
    assert chosen(setmaxnreg).counts[0] >= 32


def test_light_roles_leave_room_for_more_blocks():
    for producer, consumer, blocks in [(2, 2, 4), (2, 60, 2), (2, 150, 1)]:
        report, setmaxnreg = search(producer, consumer)
        assert ids(report) == [] and chosen(setmaxnreg).spill_bytes == 0
        assert report.kernels[0].blocks_per_sm >= blocks, setmaxnreg.trials
