"""`kopt check` on a large library, against NVIDIA's tools. Needs GNU time.

Usage: library_scan.py LIBRARY FOLDER_WITH_CUOBJDUMP_AND_NVDISASM
"""

import json
import random
import re
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from workloads import KOPT, Command, interleaved_seconds, peak_mebibytes

SAMPLED_CUBINS = 40


def disassemble(nvdisasm: Path, cubin: Path) -> dict[str, list[dict[str, object]]]:
    listing = subprocess.check_output([nvdisasm, "-c", cubin], text=True, stderr=subprocess.DEVNULL)
    sections = re.split(r"\.section\s+\.text\.([\w$]+)", listing)
    return {
        name: [
            {"op": "dec" if op == "DEALLOC" else "inc", "count": int(count, 16)}
            for op, count in re.findall(r"USETMAXREG\.(\w+).* (0x\w+)", code)
        ]
        for name, code in zip(sections[1::2], sections[2::2], strict=True)
    }


def compare_sample(library: Path, tools: Path, found: dict[str, list[object]]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        extract: Command = [tools / "cuobjdump", "-arch=sm_90a", "-xelf", "all", library]
        subprocess.run(extract, cwd=folder, check=True, stdout=subprocess.DEVNULL)
        cubins = sorted(Path(folder).glob("*.sm_90a.cubin"))
        kernels = changing = 0
        for cubin in random.Random(0).sample(cubins, SAMPLED_CUBINS):
            for name, changes in disassemble(tools / "nvdisasm", cubin).items():
                assert changes in found[name], name
                kernels, changing = kernels + 1, changing + bool(changes)
    print(f"agrees with nvdisasm on {kernels} sampled kernels, {changing} of them with setmaxnreg")


def main() -> None:
    library, tools = (Path(argument).resolve() for argument in sys.argv[1:3])
    ours: Command = [KOPT, "check", library, "--json"]
    theirs: Command = [tools / "cuobjdump", "-res-usage", library]
    report = json.loads(subprocess.check_output(ours))
    listed = set(re.findall(r"Function (\S+):", subprocess.check_output(theirs, text=True)))
    unlisted = [kernel for kernel in report["kernels"] if kernel["name"] not in listed]
    print(
        f"{len(report['kernels'])} kernels, {len(report['diagnostics'])} findings, "
        f"{len(unlisted)} kernels that cuobjdump does not list"
    )
    print(
        {
            name: round(value, 2)
            for name, value in interleaved_seconds({"kopt": ours, "cuobjdump": theirs}, 3).items()
        },
        "seconds",
    )
    print(
        f"peak {peak_mebibytes(ours):.0f} MiB, "
        f"with a mapped file of {library.stat().st_size / 2**20:.0f} MiB"
    )

    found = defaultdict(list)
    for kernel in report["kernels"]:
        if kernel["arch"] == "sm_90a":
            found[kernel["name"]].append(kernel["setmaxnreg"]["sass"])
    compare_sample(library, tools, found)


if __name__ == "__main__":
    main()
