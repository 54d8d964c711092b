"""What a JIT would cost `kopt run` before its first instruction.

For each kernel of run_speed.py, LLVM compiles a function with the same flow of data: a vector
operation on 32 lanes for each instruction that only computes, and a call for every other. A real
JIT would also need masks, branches and the GPU's NaNs, so this time is a lower bound.
"""

import re
import subprocess
import time
from pathlib import Path

import triton_workloads

LLC = Path(__file__).parents[1] / "build/llvm/bin/llc"
LANES = "<32 x i32>"
OPERATIONS = {name: name for name in ("add", "sub", "mul", "and", "or", "xor")}
OPERATIONS |= dict.fromkeys(
    ["mov", "cvt", "shl", "shr", "setp", "selp", "fma", "mad", "max"], "add"
)


def translate(ptx: str) -> str:
    """Registers live in memory at each call, where the checks and the other warps see them."""
    slots: dict[str, int] = {}
    lines = ["declare void @event(ptr)", "define void @kernel(ptr %file) {"]

    def emit(operation: str) -> str:
        lines.append(f"%v{len(lines)} = {operation}")
        return f"%v{len(lines) - 1}"

    def place(register: str) -> str:
        return emit(
            f"getelementptr {LANES}, ptr %file, i64 {slots.setdefault(register, len(slots))}"
        )

    values: dict[str, str] = {}
    for opcode, operands in re.findall(r"^\s*(?:@\S+\s+)?([a-z]\w*)\S*\s+([^;]*);", ptx, re.M):
        registers = re.findall(r"%\w+", operands)
        if opcode not in OPERATIONS or not registers:
            lines.append("call void @event(ptr %file)")
            values.clear()
            continue
        result = "splat (i32 3)"
        for source in registers[1:]:
            value = values.get(source) or emit(f"load {LANES}, ptr {place(source)}")
            result = emit(f"{OPERATIONS[opcode]} {LANES} {value}, {result}")
        values[registers[0]] = result
        lines.append(f"store {LANES} {result}, ptr {place(registers[0])}")
    return "\n".join([*lines, "ret void", "}"])


def main() -> None:
    print("| Kernel | llc -O0, s | llc -O2, s |")
    for name, workload in triton_workloads.workloads().items():
        module, times = translate(workload.ptx(90)), []
        for level in ("-O0", "-O2"):
            start = time.perf_counter()
            subprocess.run(
                [LLC, level, "-mcpu=native", "-filetype=null"], input=module.encode(), check=True
            )
            times.append(f"{time.perf_counter() - start:.2f}")
        print(f"| {name} | {' | '.join(times)} |")


if __name__ == "__main__":
    main()
