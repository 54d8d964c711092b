"""Do kopt's counts of bank conflicts equal Nsight Compute's?

Each kernel has one warp and one shared access. Nsight Compute counts the access's passes. The
number of ways is that count divided by the passes that it needs when lanes access adjacent bytes.
"""

import sys

import kopt
import nsight

#: A name, the instruction, the bytes that a lane takes, and the offset for each lane.
PATTERNS = [
    ("a row of floats", "ld", 4, [4 * lane for lane in range(32)]),
    ("a column of floats", "ld", 4, [128 * lane for lane in range(32)]),
    ("a column of padded rows", "ld", 4, [132 * lane for lane in range(32)]),
    ("every second float", "st", 4, [8 * lane for lane in range(32)]),
    (
        "four words of a bank, each for eight lanes",
        "ld",
        4,
        [lane // 8 * 128 for lane in range(32)],
    ),
    ("halves, 48 bytes apart", "ld", 2, [48 * lane for lane in range(32)]),
    ("bytes, 32 apart", "st", 1, [32 * lane for lane in range(32)]),
    ("a row of doubles", "ld", 8, [8 * lane for lane in range(32)]),
    ("a column of doubles", "st", 8, [64 * lane for lane in range(32)]),
    ("a row of 16-byte vectors", "st", 16, [16 * lane for lane in range(32)]),
    ("a column of 16-byte vectors", "ld", 16, [64 * lane for lane in range(32)]),
    (
        "ldmatrix, rows of 128 bytes",
        "ldmatrix",
        16,
        [lane % 16 * 128 + lane // 16 * 16 for lane in range(32)],
    ),
    (
        "ldmatrix, swizzled",
        "ldmatrix",
        16,
        [lane % 16 * 128 + (lane // 16 ^ lane % 8) * 16 for lane in range(32)],
    ),
    (
        "stmatrix, rows of 32 bytes",
        "stmatrix",
        16,
        [lane % 16 * 32 + lane // 16 * 16 for lane in range(32)],
    ),
]
METRIC = "l1tex__data_pipe_lsu_wavefronts_mem_shared.sum"


def kernel(name: str, instruction: str, width: int, offsets: list[int], runs: bool = True) -> str:
    registers = "{a, b, c, d}" if width == 16 else "{a, b}" if width == 8 else "a"
    kind = {16: "v4.b32", 8: "v2.b32"}.get(width, f"b{8 * width}")
    matrix = f"{instruction}.sync.aligned.m8n8.x4.shared.b16"
    opcode = matrix if "matrix" in instruction else f"{instruction}.volatile.shared.{kind}"
    operands = f"{registers}, [at]" if instruction.startswith("ld") else f"[at], {registers}"
    table = " ".join(
        f"setp.eq.u32 p, lane, {lane}; selp.u32 at, {offset}, at, p;"
        for lane, offset in enumerate(offsets)
    )
    return f""".visible .entry {name}(.param .u64 pointer) .reqntid 32 {{
  .shared .align 128 .b8 tile[8192];
  .reg .b32 lane, at, a, b, c, d; .reg .b64 out; .reg .pred p;
  ld.param.u64 out, [pointer]; ld.global.v4.b32 {{a, b, c, d}}, [out];
  mov.u32 lane, %tid.x; mov.u32 at, 0; {table}
  mov.u32 lane, tile; add.u32 at, at, lane;
  {f"{opcode} {operands};" if runs else ""}
  st.global.v4.b32 [out], {{a, b, c, d}}; st.global.b32 [out+16], at;
}}
"""


def build() -> kopt.Module:
    kernels = [kernel(f"k{index}", *pattern[1:]) for index, pattern in enumerate(PATTERNS)]
    # What the counter shows for the same code with no access.
    idle = kernel("idle", *PATTERNS[0][1:], runs=False)
    return kopt.compile("\n".join([".version 8.4 .target sm_90a .address_size 64", *kernels, idle]))


def launch_all() -> int:
    from cuda.bindings import driver

    driver.cuInit(0)
    driver.cuCtxSetCurrent(driver.cuDevicePrimaryCtxRetain(0)[1])
    pointer = int(driver.cuMemAlloc(32)[1])
    for one in build().kernels.values():
        one.launch(1, pointer)
    return int(driver.cuCtxSynchronize()[0])


def main() -> int:
    passes = {row["Kernel Name"]: int(row[METRIC]) for row in nsight.profile(__file__, [METRIC])}
    differences = 0
    for (name, _, width, _), report in zip(PATTERNS, build().report.kernels, strict=False):
        ways = max((conflict.ways for conflict in report["bank_conflicts"]), default=1)
        measured = (passes[report.name] - passes["idle"]) / max(1, width // 4)
        differences += ways != measured
        print(f"{name:44} kopt {ways:2}   Nsight Compute {measured:g}")
    return bool(differences)


if __name__ == "__main__":
    sys.exit(launch_all() if "--launch" in sys.argv else main())
