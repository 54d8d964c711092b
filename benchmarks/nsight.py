"""Reading the GPU's counters with Nsight Compute."""

import csv
import subprocess
import sys
from collections.abc import Iterable


def profile(script: str, metrics: Iterable[str], *options: str) -> list[dict[str, str]]:
    """Runs `script --launch`. Each launch gets a row, with its "Kernel Name" and each metric."""
    table = ["--csv", "--page=raw", "--print-units=base", f"--metrics={','.join(metrics)}"]
    # By default ncu locks the clocks, for every user of the GPU.
    command = ["ncu", "--clock-control=none", *table, *options, sys.executable, script, "--launch"]
    lines = subprocess.check_output(command, text=True).splitlines()
    # The first row gives the units.
    _, *rows = csv.DictReader(line for line in lines if line.startswith('"'))
    return rows
