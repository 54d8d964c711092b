"""Whole-process compile time, against stock mlir-opt and against ptxas alone."""

import json
import os
import subprocess
import tempfile
from pathlib import Path

from gemm_variants import Variant
from workloads import KOPT, Command, interleaved_seconds, many_kernels

STOCK = [
    KOPT.parents[1] / "llvm/bin/mlir-opt",
    "--gpu-lower-to-nvvm-pipeline=cubin-chip=sm_90a cubin-features=+ptx90 "
    "cubin-format=bin opt-level=3",
]


def in_upstream_ops(source: Path) -> str:
    """Stock MLIR gets the GEMM with kopt's work done: planned, pinned and lowered to its ops."""
    passes = [
        "--kopt-lower-roles",
        "--kopt-plan-smem",
        "--kopt-pin-registers",
        "--convert-kopt-to-nvvm",
    ]
    text = subprocess.check_output([KOPT, source, *passes], text=True)
    return text.replace(' [#nvvm.target<chip = "sm_90a">]', "").replace("kopt.smem_plan", "plan")


def measure(name: str, text: str, folder: Path) -> None:
    source, stock, ptx, out = (folder / file for file in ("k.mlir", "stock.mlir", "k.ptx", "out"))
    source.write_text(text)
    stock.write_text(in_upstream_ops(source) if "kopt." in text else text)
    ours: Command = [KOPT, "compile", source, "--arch=sm_90a", "--quiet"]
    report = subprocess.check_output([*ours, "--emit=ptx", "--json", "-o", ptx])
    ptxas = json.loads(report)["toolchain"]["ptxas_path"]
    os.environ["PATH"] = f"{Path(ptxas).parent}:{os.environ['PATH']}"
    seconds = interleaved_seconds(
        {
            "stock": [*STOCK, stock, "-o", out],
            "kopt": [*ours, "--no-cache", "-o", out],
            "cached": [*ours, "-o", out],
            "ptxas": [ptxas, "-arch=sm_90a", ptx, "-o", out],
        },
        rounds=15,
    )
    cells = (
        f"{side} {value * 1000:4.0f} ms ({value / seconds['stock']:.2f})"
        for side, value in seconds.items()
    )
    print(
        f"{name:14}", *cells, f"kopt is {seconds['kopt'] / seconds['ptxas']:.2f} of ptxas", sep="  "
    )


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        os.environ["KOPT_CACHE_DIR"] = folder
        measure("small kernel", many_kernels(1), Path(folder))
        measure("256x192 GEMM", Variant(producer=24, consumer=240).source(), Path(folder))
        measure("64 kernels", many_kernels(64), Path(folder))


if __name__ == "__main__":
    main()
