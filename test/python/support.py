"""What the Python tests share."""

import json
import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).parents[2]
BUILD = ROOT / "build"
EXAMPLES = ROOT / "examples"
KOPT = BUILD / "bin" / "kopt"
LLVM = (BUILD / "llvm").resolve()
SMALL = EXAMPLES / "producer_consumer.mlir"
# The first line of a script that runs in a Python of its own, which lacks pytest's path.
IMPORT_KOPT = f"import sys; sys.path.insert(0, '{ROOT}/python'); import kopt\n"


def kernel(body, arguments="%out: memref<1024xi32>", threads=128, attributes="", before=""):
    """A module with one kernel, `k`, in which %tid and a few constants are defined."""
    constants = "".join(f"%c{n} = arith.constant {n} : index\n" for n in (0, 1, 2, 4, 32, 128))
    block = f"known_block_size = array<i32: {threads}, 1, 1>" if threads else ""
    return (
        f"gpu.module @kernels {{\n{before}\ngpu.func @k({arguments}) kernel\n"
        f"attributes {{{', '.join(filter(None, [block, attributes]))}}} {{\n"
        f"{constants}%tid = gpu.thread_id x\n{body}\ngpu.return\n}}\n}}\n"
    )


# For generated programs that keep only the rules which their test is about.
SYNC_FAULTS = [
    "sync-deadlock",
    "smem-race",
    "barrier-misuse",
    "instruction-misuse",
    "smem-out-of-bounds",
]


def ids(report):
    return [finding.id for finding in report.diagnostics]


def run(*command, env=None, check=True, **options):
    done = subprocess.run(
        list(map(str, command)),
        capture_output=True,
        text=True,
        timeout=900,
        env=os.environ | {key: str(value) for key, value in (env or {}).items()},
        **options,
    )
    assert not check or done.returncode == 0, done.stdout + done.stderr
    return done


def run_kopt(*arguments, **options):
    """The exit status and the JSON report."""
    done = run(KOPT, *arguments, "--json", check=False, **options)
    return done.returncode, json.loads(done.stdout)


def stand_in(folder, script):
    path = folder / "stand in; ptxas"
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    return path
