"""How time and memory grow when the input grows tenfold. Needs GNU time."""

import tempfile
from pathlib import Path

from workloads import (
    KOPT,
    Command,
    divergent_buffers,
    interleaved_seconds,
    many_buffers,
    many_conditionals,
    many_kernels,
    many_loops,
    many_ring_steps,
    peak_mebibytes,
)

CASES = [
    ("kernels", many_kernels, 100, "bump"),
    ("conditionals", many_conditionals, 300, "bump"),
    ("loops", many_loops, 200, "bump"),
    ("ring steps", many_ring_steps, 100, "bump"),
    ("buffers behind divergent branches", divergent_buffers, 20, "pack"),
    ("buffers", many_buffers, 100, "bump"),
    ("buffers", many_buffers, 100, "pack"),
]


def main() -> None:
    for unit, generate, count, layout in CASES:
        with tempfile.TemporaryDirectory() as folder:
            commands: dict[str, Command] = {}
            for size in (count, 10 * count):
                source = Path(folder, f"{size}.mlir")
                source.write_text(generate(size))
                commands[str(size)] = [
                    KOPT,
                    "compile",
                    source,
                    "--arch=sm_90a",
                    "--no-cache",
                    f"--smem-layout={layout}",
                ]
            quick, slow = interleaved_seconds(commands, rounds=3).values()
            small, large = map(peak_mebibytes, commands.values())
        print(
            f"{count} to {10 * count} {unit}, {layout}: "
            f"{quick:.2f} to {slow:.2f} s (x{slow / quick:.1f}), "
            f"{small:.0f} to {large:.0f} MiB (x{large / small:.1f})"
        )


if __name__ == "__main__":
    main()
