"""`kopt.enable`, which switches kopt on for each frontend that is installed."""

import atexit
import importlib
import importlib.util
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

from kopt._frontends.judge import Judge
from kopt._frontends.tally import UNCHECKED
from kopt._frontends.target import FrontendError, Target, find_gpu

_session: "Session | None" = None


def _triton_version() -> str | None:
    # Ask the module, since Triton's distribution has several names.
    if not importlib.util.find_spec("triton"):
        return None
    return getattr(importlib.import_module("triton"), "__version__", None)


def _cute_version() -> str | None:
    # Importing this at the top would add a quarter to the time of `import kopt`.
    from importlib import metadata

    try:
        return metadata.version("nvidia-cutlass-dsl")
    except metadata.PackageNotFoundError:
        return None


@dataclass(frozen=True)
class _Frontend:
    title: str
    package: str
    find_version: Callable[[], str | None]
    oldest: tuple[int, int]
    newest: tuple[int, int]

    def explain_refusal(self, version: str | None) -> str | None:
        numbers = tuple(map(int, re.findall(r"\d+", version or "")[:2]))
        if self.oldest <= numbers <= self.newest:
            return None
        first, last = (".".join(map(str, bound)) for bound in (self.oldest, self.newest))
        state = f"{version} is installed" if version else "it is not installed"
        return (
            f"kopt supports {self.title} {first} to {last}, and {state}; "
            f"run: pip install '{self.package}=={last}.*'"
        )


_FRONTENDS = {
    "triton": _Frontend("Triton", "triton", _triton_version, (3, 6), (3, 9)),
    "cute": _Frontend("CuTe DSL", "nvidia-cutlass-dsl", _cute_version, (4, 6), (4, 9)),
}


def _choose_frontends(wanted: list[str]) -> tuple[list[str], list[str]]:
    """Returns the frontends to switch on, and the reasons why other installed ones stay off."""
    if unknown := set(wanted) - set(_FRONTENDS):
        raise FrontendError(f"the frontends are {' and '.join(_FRONTENDS)}, got '{min(unknown)}'")
    versions = {name: _FRONTENDS[name].find_version() for name in wanted or _FRONTENDS}
    refusals = {
        name: _FRONTENDS[name].explain_refusal(version) for name, version in versions.items()
    }
    usable = [name for name, refusal in refusals.items() if not refusal]
    reasons = [why for name, why in refusals.items() if why and (wanted or versions[name])]
    if reasons and (wanted or not usable):
        raise FrontendError(reasons[0])
    if not usable:
        raise FrontendError(
            "kopt checks the kernels of Triton and CuTe DSL, and neither is installed; "
            "run: pip install triton"
        )
    return usable, reasons


def _choose_target(arch: str | None) -> Target | None:
    """Returns the GPU to emulate, or None if launches go to a real GPU."""
    target, gpu = Target.named(arch or "sm_90a"), find_gpu()
    if gpu and arch and gpu != target.sm:
        raise FrontendError(
            f"the target is {arch}, and the GPU is an sm_{gpu}; to run on the CPU, hide the GPU "
            "with CUDA_VISIBLE_DEVICES=''"
        )
    return None if gpu else target


def _require_torch(purpose: str) -> None:
    if not importlib.util.find_spec("torch"):
        raise FrontendError(f"{purpose} needs PyTorch; run: pip install torch")


def _split_commas(texts: str | Iterable[str]) -> list[str]:
    return [
        part for text in ([texts] if isinstance(texts, str) else texts) for part in text.split(",")
    ]


class Session:
    """The period in which kopt checks launches, as `enable` returns it.

    As a context manager, it calls `disable` on exit.
    """

    def __init__(self, judge: Judge, target: Target | None) -> None:
        self._judge, self._target, self._undo = judge, target, ExitStack()
        self._is_owned_by_pytest = False

    def _install(self, frontends: list[str], fakes_cuda: bool) -> None:
        # These modules are imported late, because they import a frontend or are slow to import.
        undo, judge, target = self._undo, self._judge, self._target
        if target and fakes_cuda:
            _require_torch("faking CUDA")
            from kopt._frontends import fake_cuda

            fake_cuda.install(undo, target)
        if "triton" in frontends and target:
            from kopt._frontends import triton_on_cpu

            triton_on_cpu.install(undo, judge, target, "cuda:0" if fakes_cuda else "cpu")
        elif "triton" in frontends:
            _require_torch("checking Triton on a GPU")
            from kopt._frontends import triton_on_gpu

            triton_on_gpu.install(undo, judge)
        if "cute" in frontends:
            from kopt._frontends import cute

            cute.install(undo, judge, target)

    def summary(self, verbose: bool = False) -> str:
        """Returns text that counts the launches so far, and lists findings and unchecked parts.

        With `verbose`, it also lists what the verdicts assume, and shortens no list.
        """
        target = self._target
        how = f"run on the CPU for {target.arch}" if target else "checked ahead of the GPU"
        return self._judge.tally.summarise(how, verbose)

    def _print_summary(self) -> None:
        print(f"kopt: {self.summary()}", file=sys.stderr)

    def disable(self) -> None:
        """Stops checking launches, and undoes kopt's changes to the frontends and to PyTorch."""
        global _session
        self._undo.close()
        _session = None if _session is self else _session

    def __enter__(self) -> "Session":
        return self

    def __exit__(self, *_: object) -> None:
        self.disable()


def enable(
    arch: str | None = None,
    *,
    fake_cuda: bool = False,
    allow: str | Iterable[str] = (),
    deny: str | Iterable[str] = (),
    frontends: str | Iterable[str] = (),
    **options: Any,
) -> Session:
    """Checks every launch of Triton and CuTe DSL from now on. One with a fault raises `RunError`.

    With a GPU, each distinct launch is checked and then runs there. Without one, kernels run on the
    CPU.

    - `arch` is the target to compile for without a GPU, by default sm_90a. With a GPU, it must
      match that GPU if it is given.
    - `fake_cuda` makes PyTorch's `device="cuda"` mean the CPU, if there is no GPU.
    - `allow` has the findings that do not stop a launch, each as `ID` or `KERNEL:ID`. `KERNEL` may
      be a glob.
    - `deny` has the ids of warnings that stop a launch. With `sync-unproven`, a launch that kopt
      could not check stops too.
    - `frontends` may name `triton` or `cute`. The default is each that is installed.
    - `options` are as for `compile`, and apply to each check and run.

    Returns a `Session`. Its summary is printed at exit, unless it is disabled first. A second call
    replaces the first session, but under `pytest --kopt` a call only adds its `allow`. Raises
    `FrontendError`.
    """
    global _session
    if _session and _session._is_owned_by_pytest:
        joined = Session(_session._judge, _session._target)
        joined._undo.enter_context(joined._judge.allowing(_split_commas(allow)))
        return joined
    judge = Judge(_split_commas(allow), {**options, "deny": _split_commas(deny)})
    target = _choose_target(arch)
    usable, reasons = _choose_frontends(_split_commas(frontends))
    if _session:
        judge.tally.merge(_session._judge.tally.export())
        _session.disable()
    for reason in reasons:
        judge.tally.remark(UNCHECKED, reason)
    session = Session(judge, target)
    try:
        session._install(usable, fake_cuda)
    except BaseException:
        session.disable()
        raise
    atexit.register(session._print_summary)
    session._undo.callback(atexit.unregister, session._print_summary)
    _session = session
    return session


@contextmanager
def allow(*ids: str) -> Iterator[None]:
    """Lets launches continue despite these findings, each given as `ID` or `KERNEL:ID`.

    Use it as a context manager or a decorator. It does nothing while kopt is not enabled, and
    otherwise raises `FrontendError` for an unknown id.
    """
    with _session._judge.allowing(_split_commas(ids)) if _session else ExitStack():
        yield
