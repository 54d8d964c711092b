"""Switching kopt on for CuTe DSL.

The DSL takes seconds to import and reads its settings at import, so kopt hooks the import instead
of performing it.
"""

import ctypes
import importlib.abc
import importlib.util
import os
import sys
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from _kopt_command import find_library
from kopt._frontends.judge import Judge
from kopt._frontends.patches import set_attribute, set_variable
from kopt._frontends.target import Target

# These libraries keep compiled kernels on disk, with no PTX.
_LIBRARY_CACHES = ("QUACK_CACHE_ENABLED", "FLASH_ATTENTION_CUTE_DSL_CACHE_ENABLED")


class _AroundImport(importlib.abc.MetaPathFinder):
    """Calls `before` and `after` around the import of one module."""

    def __init__(self, name: str, before: Callable[[], None], after: Callable[[], None]) -> None:
        self._name, self._before, self._after = name, before, after
        self._is_searching = False

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name != self._name or self._is_searching:
            return None
        self._is_searching = True
        try:
            spec: Any = importlib.util.find_spec(name)
        finally:
            self._is_searching = False
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_between(module: Any) -> None:
                self._before()
                execute(module)
                self._after()

            spec.loader.exec_module = execute_between
        return spec


def _read_settings_again(undo: ExitStack, dsl: Any) -> None:
    def forget_variables() -> None:
        for function in vars(sys.modules["cutlass.base_dsl.env_manager"]).values():
            getattr(function, "cache_clear", lambda: None)()

    forget_variables()
    undo.callback(forget_variables)
    # Version 4.9 has a method for this. Older versions call the constructor.
    read = getattr(dsl, "_create_environment_manager", lambda: type(dsl.envar)(dsl.name))
    set_attribute(undo, dsl, "envar", read())


def install(undo: ExitStack, judge: Judge, target: Target | None) -> None:
    for name in _LIBRARY_CACHES:
        set_variable(undo, name, "0")

    def choose_settings() -> None:
        kept = os.environ.get("CUTE_DSL_KEEP")
        if not kept:
            folder = undo.enter_context(tempfile.TemporaryDirectory(prefix="kopt-"))
            set_variable(undo, "CUTE_DSL_DUMP_DIR", folder)
        set_variable(undo, "CUTE_DSL_KEEP", ",".join(filter(None, [kept, "ptx,cubin"])))
        set_variable(undo, "CUTE_DSL_LINEINFO", "1")
        if target:
            set_variable(undo, "CUTE_DSL_ARCH", target.arch)

    def attach() -> None:
        from cutlass.cutlass_dsl import CuTeDSL

        from kopt._frontends import cute_launches

        dsl = CuTeDSL._get_dsl()
        theirs = dsl.envar.shared_libs.split(":")
        ours = find_library("libkopt_cute.so")
        set_variable(undo, "CUTE_DSL_LIBS", ":".join([ours, *theirs]))
        _read_settings_again(undo, dsl)
        # Host code calls the first definition that the process loads, so kopt's must load first.
        slots = ctypes.CDLL(ours, ctypes.RTLD_GLOBAL)
        runtime = next(path for path in theirs if "dsl_runtime" in Path(path).name)
        cute_launches.install(undo, judge, target, dsl, slots, ctypes.CDLL(runtime))

    if "cutlass" in sys.modules:
        choose_settings()
        attach()
    else:
        sys.meta_path.insert(0, finder := _AroundImport("cutlass", choose_settings, attach))
        undo.callback(sys.meta_path.remove, finder)
