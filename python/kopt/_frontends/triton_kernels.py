"""Getting the PTX of each Triton kernel, even if the kernel comes from a cache."""

from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

from triton import knobs
from triton.runtime.cache import FileCacheManager

from kopt._frontends.judge import Judge
from kopt._frontends.launch import FrontendKernel
from kopt._frontends.patches import set_knob
from kopt._frontends.triton_arguments import Parameter, parameters_of
from kopt._frontends.triton_lines import with_users_lines


def _cache_manager_for_kopt(manager: type) -> type:
    class CacheManager(manager):  # type: ignore[misc]
        """Reports a cache miss wherever a hit would hide a kernel from kopt."""

        def get_file(self, filename: str) -> Any:
            # The autotuner would launch only the configuration that won last time.
            return None if filename.endswith(".autotune.json") else super().get_file(filename)

        def put(self, data: Any, filename: str, binary: bool = True) -> Any:
            # Times that were taken under kopt are not worth keeping.
            return (
                "" if filename.endswith(".autotune.json") else super().put(data, filename, binary)
            )

        def get_group(self, filename: str) -> Any:
            group = super().get_group(filename)
            suffixes = {Path(name).suffix for name in group or ()}
            return None if ".cubin" in suffixes and ".ptx" not in suffixes else group

    return CacheManager


def _keep_ptx(undo: ExitStack) -> None:
    set_knob(undo, knobs.compilation, "store_binary_only", False)
    # The interpreter compiles nothing. Suites often choose it when they find no GPU.
    set_knob(undo, knobs.runtime, "interpret", False)
    manager = _cache_manager_for_kopt(knobs.cache.manager_class or FileCacheManager)
    set_knob(undo, knobs.cache, "manager_class", manager)


class WatchedLauncher:
    """The attributes that kopt adds to a Triton launcher. `LoadedKernels` sets them."""

    judge: Judge
    source: Any
    metadata: Any
    parameters: list[Parameter]
    kernel: FrontendKernel


class LoadedKernels:
    """Matches each launcher with its kernel's files, which Triton passes to a hook only later."""

    def __init__(self, undo: ExitStack, judge: Judge) -> None:
        self._judge = judge
        self._waiting: WeakValueDictionary[str, WatchedLauncher] = WeakValueDictionary()
        _keep_ptx(undo)
        knobs.runtime.kernel_load_start_hook.add(self.on_load)
        undo.callback(knobs.runtime.kernel_load_start_hook.remove, self.on_load)

    def watch(self, launcher: WatchedLauncher, source: Any, metadata: Any) -> WatchedLauncher:
        launcher.judge, launcher.source, launcher.metadata = self._judge, source, metadata
        launcher.parameters = parameters_of(source)
        launcher.kernel = FrontendKernel(metadata.name, "", b"", self._judge.options)
        self._waiting[metadata.hash] = launcher
        return launcher

    def on_load(
        self, module: Any, function: Any, name: str, files: Mapping[str, str], key: str
    ) -> None:
        launcher = self._waiting.pop(key, None)
        paths = {Path(filename).suffix: Path(path) for filename, path in files.items()}
        if launcher and ".ptx" in paths and paths[".ptx"].exists():
            ptx = with_users_lines(paths[".ptx"].read_text(encoding="utf-8"), launcher.source)
            cubin = paths[".cubin"].read_bytes()
            launcher.kernel = FrontendKernel(name, ptx, cubin, self._judge.options)
