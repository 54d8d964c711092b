"""`python -m kopt`."""

import sys

from _kopt_command import run

if __name__ == "__main__":
    sys.exit(run("koptMain"))
