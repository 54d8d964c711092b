"""Bounds and races in global memory, against an oracle. KOPT_SEEDS asks for a longer sweep."""

import os

import pytest

from launch_programs import Bounds, Races
from support import run_kopt

# In 940, one block stores two values in turn, and another only the second.
SEEDS = [*range(int(os.environ.get("KOPT_SEEDS", "60"))), 940]


def errors_of(command, program, folder, contents):
    path = folder / "k.ptx"
    path.write_text(program.ptx)
    _, report = run_kopt(command, path, *program.options(contents), "--no-cache")
    assert report["kernels"][0]["sync"]["verdict"] in ("safe", "broken"), report["diagnostics"]
    return report["diagnostics"]


def line_of(finding):
    return int(finding["location"].split(":")[-2])


@pytest.mark.parametrize(("command", "contents"), [("check", ""), ("run", ":ones")])
def test_bounds_and_alignment(command, contents, tmp_path):
    faulty = 0
    for seed in SEEDS:
        program = Bounds(seed)
        expected, found = program.faults(), errors_of(command, program, tmp_path, contents)
        # Rows that overlap can race as well.
        found = [finding for finding in found if finding["id"] != "global-race"]
        assert bool(found) == bool(expected), seed
        assert {(f["id"], line_of(f)) for f in found} <= {(e, program.line) for e in expected}, seed
        faulty += bool(expected)
    assert len(SEEDS) / 4 < faulty < len(SEEDS) * 3 / 4


@pytest.mark.parametrize(("command", "contents"), [("check", ""), ("run", ":zeros")])
def test_races(command, contents, tmp_path):
    faulty = 0
    for seed in SEEDS:
        program = Races(seed)
        expected, found = program.races(), errors_of(command, program, tmp_path, contents)
        assert found or not any(expected.values()), seed
        for finding in found:
            assert finding["id"] == "global-race", seed
            assert tuple(sorted(map(line_of, [finding, finding["notes"][0]]))) in expected, seed
        faulty += bool(found)
    assert len(SEEDS) / 4 < faulty < len(SEEDS) * 3 / 4
