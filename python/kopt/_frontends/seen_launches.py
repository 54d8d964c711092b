"""Checking each distinct launch on a GPU once.

A launch is first checked from its sizes and integers alone. Most kernels pass that check, whatever
their floats and arrays hold. Only for the other kernels does kopt fetch those values, which then
also distinguish one launch from another.
"""

import ctypes
import hashlib
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any
from weakref import WeakKeyDictionary

from kopt._argument_options import MAX_FETCHED_BYTES
from kopt._arrays import DeviceArray, copy_to_host
from kopt._driver import is_capturing
from kopt._frontends import execute
from kopt._frontends.judge import Judge, Verdict, is_run_error
from kopt._frontends.launch import Argument, FrontendKernel, Launch, Unsupported
from kopt._frontends.tensors import is_tensor, view_of

__tracebackhide__ = is_run_error

# Maps a view's layout to PyTorch's version counter and the digest of the contents at that version.
_Digests = dict[Hashable, tuple[int, bytes]]
# The digests of the views of each storage.
_digests: "WeakKeyDictionary[Any, _Digests]" = WeakKeyDictionary()


def forget_contents(tensor: Any) -> None:
    """Discards a tensor's digests, since PyTorch's version counter misses a kernel's writes."""
    if tensor is not None and _digests:
        _digests.pop(tensor.untyped_storage(), None)


def forget_all_contents() -> None:
    if _digests:
        _digests.clear()


def _holds_indices(view: DeviceArray) -> bool:
    return view.element[0] == "i" and bool(view.address) and 0 < view.span <= MAX_FETCHED_BYTES


def _fetch(view: DeviceArray, stream: int) -> Any:
    if view.device < 0:
        return (ctypes.c_char * view.span).from_address(view.address)
    return copy_to_host(view, stream)[1]


def _digest_of(value: Any, stream: int) -> bytes:
    if not is_tensor(value) or value.is_inference():
        return hashlib.blake2b(_fetch(view_of(value), stream)).digest()
    storage, layout = value.untyped_storage(), (value.data_ptr(), value.shape, value.stride())
    known = _digests.get(storage) or _digests.setdefault(storage, {})
    version, digest = known.get(layout, (None, b""))
    if version != value._version:
        digest = hashlib.blake2b(_fetch(view_of(value), stream)).digest()
        known[layout] = value._version, digest
    return digest


@dataclass
class _ValueCheck:
    """A further check of one size of launch, which uses the floats and some arrays' contents."""

    # Indices into `Launch.arrays`.
    arrays: Sequence[int]
    verdicts: dict[Hashable, Verdict] = field(default_factory=dict)


class SeenLaunches:
    """The launches of one kernel. A frontend may skip a launch whose sizes are in `skippable`."""

    def __init__(self, kernel: FrontendKernel, judge: Judge) -> None:
        self.skippable: set[Hashable] = set()
        self._kernel, self._judge = kernel, judge
        self._by_sizes: dict[Hashable, tuple[Verdict, list[_ValueCheck]]] = {}

    def check(
        self,
        sizes: Hashable,
        floats: Hashable,
        arrays: Sequence[Any],
        describe: Callable[[], Launch],
        stream: int,
    ) -> None:
        """Checks the launch unless its verdict is cached. Raises RunError.

        `sizes` is a key for everything about the launch except its floats and its arrays' contents.
        `arrays` are the frontend's objects behind `Launch.arrays`.
        """
        is_new = sizes not in self._by_sizes
        if is_new:
            self._by_sizes[sizes] = self._check_sizes(describe)
        verdict, steps = self._by_sizes[sizes]
        # During a graph capture, the kernels that fill the arrays have not run.
        for step in steps if steps and not is_capturing(stream) else ():
            key = floats, *[_digest_of(arrays[index], stream) for index in step.arrays]
            if is_new := key not in step.verdicts:
                step.verdicts[key] = self._check_values(describe(), step, stream)
            verdict = step.verdicts[key]
            if verdict.is_conclusive:
                break
        if is_new or self._judge.may_stop(verdict):
            self._judge.judge(self._kernel, verdict)
        if not steps and not self._judge.may_stop(verdict):
            self.skippable.add(sizes)

    def _check(self, launch: Launch, contents: dict[str, int]) -> Verdict:
        try:
            report = execute.check(launch, contents, self._judge.options)
            return Verdict.of(self._kernel, report, needs_results=False)
        except Unsupported as why:
            return Verdict.of_unsupported(self._kernel, why, needs_results=False)

    def _check_sizes(self, describe: Callable[[], Launch]) -> tuple[Verdict, list[_ValueCheck]]:
        try:
            launch = describe()
        except Unsupported as why:
            return Verdict.of_unsupported(self._kernel, why, needs_results=False), []
        others = [argument for argument in launch.arguments if not argument.is_float]
        verdict = self._check(replace(launch, arguments=others), {})
        if verdict.is_conclusive:
            return verdict, []
        # Try the read-only arrays first. Those that a kernel writes seldom affect its control flow
        # or addresses, and differ from one launch to the next.
        indices = [i for i, (_, view) in enumerate(launch.arrays) if _holds_indices(view)]
        inputs = [i for i in indices if not self._may_write(launch.arrays[i][0])]
        steps = [_ValueCheck(inputs)] if inputs or len(others) < len(launch.arguments) else []
        return verdict, steps + [_ValueCheck(indices)] * (inputs != indices)

    def _may_write(self, argument: Argument) -> bool:
        writes = self._kernel.properties.parameter_writes
        return not writes or writes[argument.position] != "none"

    def _check_values(self, launch: Launch, step: _ValueCheck, stream: int) -> Verdict:
        chosen = [launch.arrays[index] for index in step.arrays]
        copies = {argument.which: _fetch(view, stream) for argument, view in chosen}
        return self._check(launch, {key: ctypes.addressof(copy) for key, copy in copies.items()})
