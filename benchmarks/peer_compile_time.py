"""The cold compile time of a 128 x 256 TMA GEMM in kopt, Triton and CuTe DSL. It needs no GPU.

Each sample is the first compilation in a new process, after its imports and with an empty cache.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial

TOOLS = ("kopt", "Triton", "CuTe DSL")


def prepare(tool: str) -> Callable[[], object]:
    if tool == "kopt":
        import kopt
        from gemm_variants import SOURCE

        return partial(kopt.compile, SOURCE, cache=False)
    if tool == "CuTe DSL":
        from cute_gemm import compile_gemm

        return compile_gemm

    import triton
    from triton.backends.compiler import GPUTarget

    from triton_gemm import gemm

    boxes = {"a": "128,64", "b": "256,64", "c": "128,256"}
    signature = {name: f"tensordesc<bf16[{box}]>" for name, box in boxes.items()}
    source = triton.compiler.ASTSource(gemm, signature | dict.fromkeys("mnk", "i32"))
    return partial(
        triton.compile, source, GPUTarget("cuda", 90, 32), {"num_warps": 8, "num_stages": 3}
    )


def sample(tool: str) -> float:
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | {"TRITON_CACHE_DIR": cache, "CUTE_DSL_CACHE_DIR": cache}
        return float(subprocess.check_output([sys.executable, __file__, tool], env=environment))


def main() -> None:
    if len(sys.argv) > 1:
        work = prepare(sys.argv[1])
        start = time.perf_counter()
        work()
        print(time.perf_counter() - start)
        return
    rounds = [[sample(tool) for tool in TOOLS] for _ in range(5)]
    for tool, seconds in zip(TOOLS, zip(*rounds, strict=True), strict=True):
        print(f"{tool:10}{statistics.median(seconds):.2f} s")


if __name__ == "__main__":
    main()
