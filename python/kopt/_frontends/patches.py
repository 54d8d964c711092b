"""Changes to the process that a session undoes when it ends."""

import os
from contextlib import ExitStack
from typing import Any
from unittest import mock


def set_attribute(undo: ExitStack, owner: Any, name: str, value: Any) -> None:
    undo.enter_context(mock.patch.object(owner, name, value, create=True))


def set_variable(undo: ExitStack, name: str, value: str) -> None:
    if name in os.environ:
        undo.callback(os.environ.__setitem__, name, os.environ[name])
    else:
        undo.callback(os.environ.pop, name, None)
    os.environ[name] = value


def set_knob(undo: ExitStack, knobs: Any, name: str, value: Any) -> None:
    """Changes one of Triton's settings."""
    undo.enter_context(knobs.scope())
    setattr(knobs, name, value)
