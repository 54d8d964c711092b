"""One run stands for all schedules: the verdict agrees with a search over all of them."""

import random
from collections import Counter

import kopt
from sync_programs import faults_of, generate, to_ptx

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
