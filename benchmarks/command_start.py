"""The wheel's `kopt` command on a cache hit, against Python's own start-up time.

usage: command_start.py VENV

VENV is a virtual environment in which the wheel is installed.
"""

import os
import sys
import tempfile
from pathlib import Path

from workloads import interleaved_seconds

SOURCE = Path(__file__).parents[1] / "examples" / "gemm.mlir"


def main() -> None:
    tools = Path(sys.argv[1], "bin")
    with tempfile.TemporaryDirectory() as folder:
        os.environ["KOPT_CACHE_DIR"] = folder
        python, kopt = interleaved_seconds(
            {
                "python": [tools / "python", "-c", "pass"],
                "kopt": [tools / "kopt", "compile", SOURCE, "-o", Path(folder, "k.cubin")],
            },
            rounds=101,
        ).values()
    print(f"Python {python * 1000:.1f} ms, kopt {kopt * 1000:.1f} ms: {kopt / python:.2f} times")


if __name__ == "__main__":
    main()
