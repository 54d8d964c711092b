"""Finding the user's code on the stack."""

import inspect
from types import FrameType


def find_caller() -> tuple[FrameType | None, int]:
    """The first frame outside kopt, and the `stacklevel` that points a warning at it."""
    frame, level = inspect.currentframe(), 0
    while frame and frame.f_globals.get("__name__", "").startswith("kopt."):
        frame, level = frame.f_back, level + 1
    return frame, level
