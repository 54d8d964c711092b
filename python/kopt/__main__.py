"""`python -m kopt`."""

import sys

from _kopt_command import run


def main() -> int:
    return run("koptMain")


def ptxas_main() -> int:
    return run("koptPtxasMain")


if __name__ == "__main__":
    sys.exit(main())
