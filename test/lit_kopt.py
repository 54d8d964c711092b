"""Sets up a lit suite for kopt. It is installed, for the suites of frontends too."""

import os
import shutil
import subprocess
from pathlib import Path

import lit.formats

PROBE = "gpu.module @m { gpu.func @k() kernel { gpu.return } }"


def configure(config, kopt_tools, llvm_tools):
    """Puts kopt and FileCheck on PATH, and adds substitutions and features."""
    config.test_format = lit.formats.ShTest()
    environment = config.environment
    environment["PATH"] = os.pathsep.join([kopt_tools, llvm_tools, environment["PATH"]])
    for name, value in os.environ.items():
        if name.startswith(("CUDA_", "KOPT_")):
            environment[name] = value
    environment["KOPT_CACHE_DIR"] = str(Path(config.test_exec_root, "cache"))

    config.substitutions.append(("%kopt-compile", "kopt compile --arch sm_90a"))
    config.substitutions.append(
        ("%kopt-plugin", str(Path(kopt_tools).parent / "lib/KoptPlugin.so"))
    )

    # kopt itself knows best whether it can find a tool.
    for feature, kind in (("ptxas", "ptx"), ("nvdisasm", "sass")):
        command = [Path(kopt_tools, "kopt"), "compile", "-", "--arch=sm_90a", f"--emit={kind}"]
        if subprocess.run(
            command, input=PROBE.encode(), env=environment, capture_output=True
        ).stdout:
            config.available_features.add(feature)
    if shutil.which("nvcc"):
        config.available_features.add("nvcc")
