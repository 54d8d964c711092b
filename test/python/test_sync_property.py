"""One run stands for all schedules: the verdict agrees with a search over all of them."""

import random
import re
from collections import Counter

import kopt
from sync_programs import faults_of, for_launch, generate, to_ptx, with_parameter

HEADER = ".version 8.4\n.target sm_90a\n.address_size 64\n"
# What has to be possible for each finding to be true. The search goes no further than an overflow.
EVIDENCE = {
    "sync-deadlock": {"deadlock"},
    "smem-race": {"race", "overflow"},
    "barrier-misuse": {"ambiguous", "overflow", "deadlock", "copy at exit"},
}


def compare(seed, count):
    rng = random.Random(seed)
    protocols = [generate(rng) for _ in range(count)]
    text = "\n".join(to_ptx(protocol, f"k{index}") for index, protocol in enumerate(protocols))
    report = kopt.check(HEADER + text, ptxas_args=["-O0"])
    assert len(report.kernels) == count, report.diagnostics
    tally = Counter()
    for protocol, kernel in zip(protocols, report.kernels, strict=True):
        faults = faults_of(protocol)
        found = [finding for finding in report.diagnostics if finding.kernel == kernel.name]
        context = (protocol, faults, kernel.sync, [finding.message for finding in found])
        assert kernel.sync.verdict == ("broken" if found else "safe"), context
        # An arrival that can fall into two phases is harmless if nobody waits.
        assert found or faults <= {"ambiguous"}, context
        for finding in found:
            assert faults & EVIDENCE[finding.id], context
        tally.update({finding.id for finding in found} or ["safe"])
    return tally


def test_no_wrong_safe_and_no_false_finding():
    tally = compare(seed=1, count=600)
    assert min(tally[outcome] for outcome in ["safe", *EVIDENCE]) >= 50, tally


WORDS = {
    r"is (\d+)": lambda n, k: n == k,
    r"is not (\d+)": lambda n, k: n != k,
    r"is at most (\d+)": lambda n, k: n <= k,
    r"is (\d+) or more": lambda n, k: n >= k,
    r"is odd()": lambda n, _: n % 2 == 1,
    r"is even()": lambda n, _: n % 2 == 0,
}
SIZES = [*range(12), 100, 1001]


def sizes_in(precondition):
    """Those for which the words hold."""
    for words, holds in WORDS.items():
        if match := re.fullmatch(rf".* if size {words}", precondition):
            return {n for n in SIZES if holds(n, int(match[1] or 0))}
    if match := re.fullmatch(r".* if size is from (\d+) to (\d+)", precondition):
        return set(range(int(match[1]), int(match[2]) + 1))
    assert "in every launch that kopt tried" in precondition
    return set(SIZES)


def compare_preconditions(seed, count):
    rng = random.Random(seed)
    protocols = [with_parameter(rng, generate(rng)) for _ in range(count)]
    text = "\n".join(to_ptx(protocol, f"k{index}") for index, protocol in enumerate(protocols))
    report = kopt.check(HEADER + text, ptxas_args=["-O0"])
    tally = Counter()
    for protocol, kernel in zip(protocols, report.kernels, strict=True):
        searched = {own: faults_of(own) for own in {for_launch(protocol, n) for n in SIZES}}
        faults = {n: searched[for_launch(protocol, n)] for n in SIZES}
        harmed = {n for n in SIZES if faults[n] - {"ambiguous"}}
        suspect = {n for n in SIZES if faults[n]}
        sync = kernel.sync
        context = (protocol, faults, sync.verdict, sync.preconditions)
        if sync.verdict == "conditional":
            assert harmed <= set().union(*map(sizes_in, sync.preconditions)) <= suspect, context
        else:
            assert suspect if sync.verdict == "broken" else not harmed, context
        tally[sync.verdict] += 1
    return tally


def test_the_preconditions_name_the_launches_that_fail():
    tally = compare_preconditions(seed=2, count=400)
    assert min(tally[verdict] for verdict in ("safe", "conditional", "broken")) >= 15, tally
    assert not tally["unknown"]
