"""Builds the native library and puts it in the wheel."""

import platform
import subprocess
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class NativeLibraryHook(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        root = Path(self.root)
        subprocess.run(["bash", root / "dev", "library"], check=True)
        build_data["force_include"][str(root / "build/wheel/libkopt.so")] = "kopt/libkopt.so"
        # The library needs only the C library that it was built against.
        glibc = platform.libc_ver()[1].replace(".", "_")
        build_data["tag"] = f"py3-none-manylinux_{glibc}_{platform.machine()}"
        build_data["pure_python"] = False
