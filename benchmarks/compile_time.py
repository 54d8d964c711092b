"""Whole-process compile time, against ptxas alone and against stock mlir-opt.

usage: compile_time.py [FOLDER PTXAS]

With a FOLDER of PTX files, it times `kopt-ptxas` on them instead.
"""

import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import upstream_gemm
from workloads import KOPT, Command, interleaved_seconds, many_kernels

ROOT = KOPT.parents[2]
BY_HAND = ROOT / "test/Inputs/released"
STOCK: Command = [
    KOPT.parents[1] / "llvm/bin/mlir-opt",
    "--gpu-lower-to-nvvm-pipeline=cubin-chip=sm_90a cubin-features=+ptx90 "
    "cubin-format=bin opt-level=3",
]


def measure(name: str, text: str, folder: Path) -> None:
    source, ptx, out = (folder / file for file in ("k.mlir", "k.ptx", "out"))
    source.write_text(text)
    ours: Command = [KOPT, "compile", source, "--arch=sm_90a", "--quiet"]
    report = subprocess.check_output([*ours, "--emit=ptx", "--json", "-o", ptx])
    ptxas = json.loads(report)["toolchain"]["ptxas_path"]
    os.environ["PATH"] = f"{Path(ptxas).parent}:{os.environ['PATH']}"
    commands: dict[str, Command] = {
        "ptxas": [ptxas, "-arch=sm_90a", ptx, "-o", out],
        "kopt": [*ours, "--no-cache", "-o", out],
        "cached": [*ours, "-o", out],
    }
    if "kopt." not in text:
        commands["stock"] = [*STOCK, source, "-o", out]
    seconds = interleaved_seconds(commands, rounds=21)
    times = (f"{side} {value * 1000:4.0f} ms" for side, value in seconds.items())
    ratios = (
        f"{seconds['kopt'] / seconds[side]:.2f} of {side}"
        for side in ("ptxas", "stock")
        if side in seconds
    )
    print(f"{name:24}", *times, *ratios, sep="  ", flush=True)


def measure_wrapper(corpus: Path, ptxas: str, folder: Path) -> None:
    os.environ["KOPT_PTXAS"] = ptxas
    pairs = []
    for ptx in sorted(corpus.glob("*.ptx")):
        (target,) = re.findall(r"(?m)^\.target (\w+)", ptx.read_text())
        arguments: Command = [f"-arch={target}", ptx, "-o", folder / "out"]
        alone, wrapped = interleaved_seconds(
            {"ptxas": [ptxas, *arguments], "kopt": [KOPT.with_name("kopt-ptxas"), *arguments]}, 5
        ).values()
        pairs.append((alone, wrapped))
        print(f"{ptx.stem:32}{alone * 1000:6.0f} ms  {wrapped / alone:.2f} of ptxas", flush=True)
    alone, wrapped = map(sum, zip(*pairs, strict=True))
    median = statistics.median(ours / theirs for theirs, ours in pairs)
    print(f"{wrapped / alone:.2f} of ptxas in all, and {median:.2f} at the median")


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        os.environ["KOPT_CACHE_DIR"], folder = name, Path(name)
        if len(sys.argv) > 1:
            return measure_wrapper(Path(sys.argv[1]), sys.argv[2], folder)
        # Version 0.1.0's attention leaves its producer's loop for LLVM to unroll.
        attention = (BY_HAND / "attention.mlir").read_text()
        for title, text in {
            "GEMM by hand": (BY_HAND / "gemm.mlir").read_text(),
            "attention by hand": attention.replace("{loop_annotation = #rolled}", ""),
            "examples/gemm.mlir": (ROOT / "examples/gemm.mlir").read_text(),
            "examples/attention.mlir": (ROOT / "examples/attention.mlir").read_text(),
            "upstream's ops": upstream_gemm.source(),
            "small kernel": many_kernels(1),
            "64 kernels": many_kernels(64),
        }.items():
            measure(title, text, folder)


if __name__ == "__main__":
    main()
