"""The time of the synchronisation check, against ptxas alone, and how it grows.

usage: sync_time.py FOLDER [PTXAS]

FOLDER holds PTX files. The check's time includes parsing the PTX and building the model.
"""

import multiprocessing
import statistics
import subprocess
import sys
import time
from pathlib import Path

import kopt
from kopt import _native

ROUNDS = 5
HEADER = ".version 8.4\n.target sm_90a\n.address_size 64\n"


def handovers(name: str, barriers: int, rounds: str = "3") -> str:
    """Two warps pass a word back and forth over each of many mbarriers in turn."""
    inits = (f"@p mbarrier.init.shared.b64 [bars+{8 * i}], 32;" for i in range(barriers))
    steps = (
        f"@{'!' * (i % 2)}first st.shared.u32 [at], n; "
        f"@{'!' * (i % 2)}first mbarrier.arrive.shared.b64 _, [bars+{8 * i}];\n"
        f"w{i}: mbarrier.try_wait.parity.shared.b64 p, [bars+{8 * i}], parity; @!p bra w{i};"
        for i in range(barriers)
    )
    return "\n".join(
        [
            f".visible .entry {name}() .reqntid 64 {{",
            f".shared .align 8 .b64 bars[{barriers}]; .shared .align 4 .b32 words[32];",
            ".reg .b32 x, at, n, parity; .reg .pred p, first;",
            "mov.u32 x, %tid.x; setp.eq.u32 p, x, 0; setp.lt.u32 first, x, 32;",
            "mov.u32 at, words; mov.u32 x, %laneid; mad.lo.u32 at, x, 4, at;",
            *inits,
            "bar.sync 0; mov.u32 n, 0; again: and.b32 parity, n, 1;",
            *steps,
            f"add.u32 n, n, 1; setp.lt.u32 p, n, {rounds}; @p bra again; }}",
        ]
    )


def time_check(report: str, ptx: str) -> tuple[float, kopt.Report]:
    start = time.perf_counter()
    result = _native.check_launch(report, ptx, {})
    return time.perf_counter() - start, kopt.Report(result.report)


def peak_mebibytes() -> float:
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1024


def measure_growth(report: str, ptx: str) -> str:
    before = peak_mebibytes()
    runs = [time_check(report, ptx) for _ in range(ROUNDS)]
    verdicts = {kernel["sync"].verdict for kernel in runs[0][1].kernels}
    seconds = statistics.median(seconds for seconds, _ in runs)
    return f"{1000 * seconds:6.1f} ms, {peak_mebibytes() - before:5.1f} MiB more, {verdicts}"


def compare_with_ptxas(path: Path, ptxas: str | None) -> float:
    report = kopt.check(path, ptxas=ptxas)
    command = [report.toolchain.ptxas_path, f"-arch={report.kernels[0].arch}", path]
    command += ["-o", "/dev/null"]
    ours, theirs = [], []
    for _ in range(ROUNDS):
        ours.append(time_check(report.json, path.read_text())[0])
        start = time.perf_counter()
        subprocess.run(command, check=True, capture_output=True)
        theirs.append(time.perf_counter() - start)
    own, other = statistics.median(ours), statistics.median(theirs)
    print(f"{path.stem:26} {1000 * own:4.0f} ms of ptxas's {1000 * other:4.0f}: {own / other:.2f}")
    return own / other


def main() -> None:
    ptxas = sys.argv[2] if len(sys.argv) > 2 else None
    ratios = [compare_with_ptxas(path, ptxas) for path in sorted(Path(sys.argv[1]).glob("*.ptx"))]
    print(f"median {statistics.median(ratios):.2f}, worst {max(ratios):.2f}")
    cases = {f"{count} barriers": handovers("k", count) for count in (40, 400, 4000)}
    for count in (50, 500):
        cases[f"{count} kernels"] = "\n".join(handovers(f"k{i}", 8) for i in range(count))
    cases["10^9 rounds"] = handovers("k", 8, rounds="1000000000")
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        for name, text in cases.items():
            report = kopt.check(HEADER + text, ptxas_args=["-O0"])
            print(f"{name:14}", pool.apply(measure_growth, (report.json, HEADER + text)))


if __name__ == "__main__":
    main()
