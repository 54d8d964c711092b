"""The `kopt` and `kopt-ptxas` commands."""

import ctypes
import os
import signal
import sys

from kopt._native import c_strings, library


def _run(function: str) -> int:
    # Python would act on Ctrl-C only once the command had returned.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    arguments = [os.fsencode(argument) for argument in sys.argv]
    return int(getattr(library, function)(ctypes.c_int(len(arguments)), c_strings(arguments)))


def main() -> int:
    return _run("koptMain")


def ptxas_main() -> int:
    return _run("koptPtxasMain")


if __name__ == "__main__":
    sys.exit(main())
