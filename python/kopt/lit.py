"""Sets up a lit suite for kopt. It needs the package `lit`.

CMake also installs this module as `lit_kopt.py`, for frontends.
"""

import os
import shutil
import subprocess
import sysconfig
from pathlib import Path
from typing import Any

import lit.formats

__all__ = ["configure"]

PROBE = "gpu.module @m { gpu.func @k() kernel { gpu.return } }"


def configure(config: Any, kopt_tools: str | None = None, llvm_tools: str | None = None) -> None:
    """Prepares lit's `config` for shell tests that run kopt and FileCheck.

    `kopt_tools` is the folder of the `kopt` command, by default the one where pip installs scripts.
    `llvm_tools` is the folder of FileCheck. Both go on PATH. If there is no FileCheck, tests use
    the `filecheck` package instead.

    Adds the substitutions `%kopt-compile` and `%kopt-plugin`, and the features `ptxas`, `nvdisasm`
    and `nvcc` for the tools that are present. Passes `CUDA_*` and `KOPT_*` variables on to the
    tests, but keeps kopt's cache in the suite's output folder.
    """
    kopt_tools = kopt_tools or sysconfig.get_path("scripts")
    config.test_format = lit.formats.ShTest()
    config.suffixes = config.suffixes or [".mlir"]
    environment = config.environment
    folders = [kopt_tools, llvm_tools, environment["PATH"]]
    environment["PATH"] = os.pathsep.join(filter(None, folders))
    if not shutil.which("FileCheck", path=environment["PATH"]):
        config.substitutions.append((r"(?<![\w/.-])FileCheck(?![\w/.-])", "filecheck"))
    for name, value in os.environ.items():
        if name.startswith(("CUDA_", "KOPT_")):
            environment[name] = value
    # A suite with no output folder runs without a cache.
    environment["KOPT_CACHE_DIR"] = (
        str(Path(config.test_exec_root, "cache")) if config.test_exec_root else ""
    )

    config.substitutions.append(("%kopt-compile", "kopt compile --arch sm_90a"))
    config.substitutions.append(
        ("%kopt-plugin", str(Path(kopt_tools).parent / "lib/KoptPlugin.so"))
    )

    # Ask kopt whether it can find each tool, as it looks in more places than PATH.
    for feature, kind in (("ptxas", "ptx"), ("nvdisasm", "sass")):
        command = ["kopt", "compile", "-", "--arch=sm_90a", f"--emit={kind}"]
        if subprocess.run(
            command, input=PROBE.encode(), env=environment, capture_output=True
        ).stdout:
            config.available_features.add(feature)
    if shutil.which("nvcc"):
        config.available_features.add("nvcc")
