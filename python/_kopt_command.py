"""The `kopt` and `kopt-ptxas` commands.

This module is outside the package, because importing the package takes many times as long as a
compile that hits the cache. For the same reason it imports almost nothing.
"""

import _signal
import ctypes
import os
import sys


def find_library(name: str) -> str:
    here = os.path.dirname(os.path.realpath(__file__))
    in_wheel, in_checkout = f"{here}/kopt/{name}", f"{here}/../build/lib/{name}"
    return in_wheel if os.path.exists(in_wheel) else in_checkout


def load_library() -> ctypes.CDLL:
    return ctypes.CDLL(find_library("libkopt.so"))


def run(function: str) -> int:
    # Python would act on Ctrl-C only once the command had returned.
    _signal.signal(_signal.SIGINT, _signal.SIG_DFL)
    _signal.signal(_signal.SIGPIPE, _signal.SIG_DFL)
    arguments = (ctypes.c_char_p * (len(sys.argv) + 1))(*map(os.fsencode, sys.argv), None)
    return int(getattr(load_library(), function)(len(sys.argv), arguments))


def main() -> None:
    os._exit(run("koptMain"))


def ptxas_main() -> None:
    os._exit(run("koptPtxasMain"))
