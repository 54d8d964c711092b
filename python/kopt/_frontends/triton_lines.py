"""Making the line table of a Triton kernel name the file that the user edits."""

import inspect
import re
from pathlib import Path
from typing import Any

from triton.runtime import JITFunction

from kopt._frontends.tensors import live_instances

# Above any number that LLVM gives a file.
_FIRST_NEW_FILE = 10_000
_MARK_OF_COPY = "@triton_heuristics.user_autotune"


def _path_of(function: Any) -> str:
    """The function's source file, as a PTX string literal."""
    path: str = function.__code__.co_filename
    return '"' + path.replace("\\", "\\\\").replace('"', '\\"') + '"'


def _map_lines_to_originals(ptx: str, file: str, text: str) -> str:
    """Points `.loc` lines at the user's functions instead of `torch.compile`'s copies of them.

    `file` is the number of the copy's file in the PTX, and `text` is its contents.
    """
    locations: dict[int, str] = {}
    for number, function in enumerate(live_instances(JITFunction), _FIRST_NEW_FILE):
        start = text.find(function.src.strip())
        if (
            start < 0
            or not function.fn
            or function.fn.__module__.startswith("torch._inductor.runtime.comp")
        ):
            continue
        decorators = next(
            i for i, line in enumerate(function.raw_src) if line.split()[:1] == ["def"]
        )
        copied, original = (
            text.count("\n", 0, start) + 1,
            function.starting_line_number + decorators,
        )
        for line in range(len(function.raw_src) - decorators):
            locations[copied + line] = f"{number} {original + line}"
        ptx += f"\n.file {number} {_path_of(function.fn)}"
    return re.sub(
        rf"(\.loc|inlined_at)\s+{file}\s+(\d+)",
        lambda old: f"{old[1]} {locations[int(old[2])]}" if int(old[2]) in locations else old[0],
        ptx,
    )


def with_users_lines(ptx: str, source: Any) -> str:
    first = re.search(r"\.loc\s+(\d+)", ptx)
    file = first and re.search(rf'(?m)^\s*\.file\s+{first[1]}\s+("(.*)")', ptx)
    if not first or not file:
        return ptx
    function = getattr(getattr(source, "fn", None), "fn", None)
    path = Path(function.__code__.co_filename if inspect.isfunction(function) else file[2])
    if path.is_file() and _MARK_OF_COPY in (text := path.read_text("utf-8", "replace")):
        return _map_lines_to_originals(ptx, first[1], text)
    # A cached kernel names the file that it was first compiled from, which may have moved.
    if inspect.isfunction(function):
        return ptx[: file.start(1)] + _path_of(function) + ptx[file.end(1) :]
    return ptx
