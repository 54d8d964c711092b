"""Builds the native library and puts it in the wheel."""

import os
import platform
import subprocess
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class NativeLibraryHook(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        # `./dev wheel` sets the processor. A plain pip build does not, and gets a library that is
        # not portable.
        processor = os.environ.get("KOPT_WHEEL_PROCESSOR", "")
        subprocess.run(["bash", Path(self.root, "dev"), "library", processor], check=True)
        staged = Path(self.root, "build/wheel")
        for library in ("libkopt.so", "libkopt_cute.so"):
            build_data["force_include"][str(staged / library)] = f"kopt/{library}"
        for licence in sorted(staged.glob("licenses/*")):
            folder = f"kopt-{self.metadata.version}.dist-info/licenses"
            build_data["force_include"][str(licence)] = f"{folder}/{licence.name}"
        system = f"manylinux_2_28_{processor}" if processor else f"linux_{platform.machine()}"
        build_data["tag"] = f"py3-none-{system}"
        build_data["pure_python"] = False
