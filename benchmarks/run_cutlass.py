"""Runs CUTLASS's Blackwell GEMMs with `kopt run`, and checks their products.

They are known to be right on the hardware, so they test kopt's model of it. This needs nvcc,
the packages nvidia-cutlass and ml_dtypes, and no GPU.
"""

import argparse
import ctypes
import re
import struct
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cutlass_library
import ml_dtypes
import numpy as np

HERE = Path(__file__).parent
SIZES = (608, 416, 640)
# cutlass_gemm.cu puts array i at (i + 1) << 40.
ARRAY_SHIFT = 40
# The bytes of an element, by CUtensorMapDataType. Two fp4 count as one byte.
ELEMENT_BYTES = {0: 1, 1: 2, 2: 4, 3: 4, 4: 8, 6: 2, 7: 4, 9: 2, 11: 4, 13: 1}
PACKED_FP4 = 13


@dataclass
class Gemm:
    element: str
    dtype: Any
    tile: str
    cluster: str
    layouts: tuple[str, str] = ("RowMajor", "ColumnMajor")
    scale: Any = None
    scaled_run: int = 32

    def macros(self) -> str:
        blocks = 2 if self.cluster[0] in "24" else 1
        values = {
            "ELEMENT": self.element,
            "TILE": ",".join(f"_{size}" for size in self.tile.split("x")),
            "CLUSTER": ",".join(f"_{size}" for size in self.cluster.split("x")) + ",_1",
            "LAYOUT_A": self.layouts[0],
            "LAYOUT_B": self.layouts[1],
            "SCALED": int(self.scale is not None),
            "EPILOGUE": f"TmaWarpSpecialized{blocks}Sm",
        }
        return "".join(f"#define {name} {value}\n" for name, value in values.items())


E4M3, E2M1, E8M0 = ml_dtypes.float8_e4m3fn, ml_dtypes.float4_e2m1fn, ml_dtypes.float8_e8m0fnu
TRANSPOSED = ("ColumnMajor", "RowMajor")
GEMMS = {
    "f16-pair": Gemm("half_t", np.float16, "256x128x64", "2x2"),
    "bf16-64-rows": Gemm("bfloat16_t", ml_dtypes.bfloat16, "64x128x64", "1x2", TRANSPOSED),
    "fp8-pair-128-rows": Gemm("float_e4m3_t", E4M3, "128x128x128", "2x1", TRANSPOSED),
    "tf32": Gemm("float", np.float32, "128x64x32", "1x1"),
    "mxfp8": Gemm("mx_float8_t<float_e4m3_t>", E4M3, "128x128x128", "1x1", scale=E8M0),
    "nvfp4-pair": Gemm(
        "nv_float4_t<float_e2m1_t>", E2M1, "256x256x256", "2x1", scale=E4M3, scaled_run=16
    ),
}


def build(gemm: Gemm, folder: Path) -> None:
    source = Path(cutlass_library.__file__).parent / "source"
    (folder / "settings.h").write_text(gemm.macros())
    flags = "-std=c++17 -O1 -DNDEBUG -w --expt-relaxed-constexpr -shared -Xcompiler=-fPIC --keep"
    flags += " -gencode=arch=compute_100a,code=compute_100a -include settings.h -o host.so"
    flags += " -DCUTLASS_ENABLE_DIRECT_CUDA_DRIVER_CALL"
    includes = [f"-I{source}/include", f"-I{source}/tools/util/include"]
    command = ["nvcc", *flags.split(), *includes, str(HERE / "cutlass_gemm.cu")]
    subprocess.run(command, cwd=folder, check=True)


def make_operand(gemm: Gemm, rows: int, is_k_major: bool) -> tuple[Any, bytes, bytes]:
    """Returns an operand's values, its bytes and its scales' bytes. Its products are exact."""
    random, depth = np.random.default_rng(rows), SIZES[2]
    values = random.choice([-3, -1.5, -1, 0, 0.5, 2, 4], (rows, depth))
    stored = (values if is_k_major else values.T).astype(gemm.dtype).ravel()
    if gemm.dtype is E2M1:
        stored = stored.view("u1")[::2] | stored.view("u1")[1::2] << 4
    if gemm.scale is None:
        return values, stored.tobytes(), b""
    scales = random.choice([0.5, 1, 2], (-(-rows // 128) * 128, depth // gemm.scaled_run))
    tiled = scales.reshape(-1, 4, 32, scales.shape[1] // 4, 4).transpose(0, 3, 2, 1, 4)
    values *= scales.repeat(gemm.scaled_run, 1)[:rows]
    return values, stored.tobytes(), tiled.astype(gemm.scale).tobytes()


def describe_map(request: bytes, which: str, arrays: list[bytes], folder: Path) -> list[str]:
    address, kind, rank, swizzle, *rest = struct.unpack_from("8x4Q15I", request)
    sizes, strides, box = (rest[first : first + rank][::-1] for first in (0, 5, 10))
    strides[-1] = width = ELEMENT_BYTES[kind]
    settings = f"swizzle={swizzle and 16 << swizzle}"
    if kind == PACKED_FP4:
        sizes[-1], box[-1] = sizes[-1] // 2, box[-1] // 2
        settings += ",type=b4x16"
    index = (address >> ARRAY_SHIFT) - 1
    file = folder / f"{index}.npy"
    np.save(file, np.ndarray(sizes, f"u{width}", arrays[index], strides=strides))
    return [
        f"--arg={which}=@{file}",
        f"--view={which}=strides={'x'.join(str(stride // width) for stride in strides)}",
        f"--map={which}=box={'x'.join(map(str, box))},{settings}",
        f"--save={which}={file}",
    ]


def run(gemm: Gemm, folder: Path) -> None:
    m, n, _ = SIZES
    parameter, launch = ctypes.create_string_buffer(8192), (ctypes.c_uint64 * 6)()
    ctypes.CDLL(str(folder / "host.so")).describe(*SIZES, parameter, launch)
    *grid, threads, shared, size = launch
    a, a_bytes, a_scales = make_operand(gemm, m, gemm.layouts[0] == "RowMajor")
    b, b_bytes, b_scales = make_operand(gemm, n, gemm.layouts[1] == "ColumnMajor")
    arrays = [a_bytes, b_bytes, bytes(4 * m * n), a_scales, b_scales]
    data = parameter.raw[:size]
    maps = [found.start() for found in re.finditer(b"request", data)]
    options = [f"--grid={'x'.join(map(str, grid))}", f"--block={threads}"]
    options += [f"--cluster={gemm.cluster}", f"--dynamic-smem={shared}"]
    for offset in range(0, size, 4):
        if offset in maps:
            options += describe_map(data[offset:], f"0+{offset}", arrays, folder)
        elif not any(start < offset < start + 128 for start in maps):
            options.append(f"--arg=0+{offset}={struct.unpack_from('I', data, offset)[0]}")
    kopt = HERE.parent / "build/bin/kopt"
    subprocess.run([kopt, "run", folder / "cutlass_gemm.ptx", *options], check=True)
    np.testing.assert_array_equal(np.load(folder / "2.npy").view("f4").reshape(m, n), a @ b.T)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(GEMMS))
    for name in parser.parse_args().names:
        with tempfile.TemporaryDirectory() as folder:
            build(GEMMS[name], Path(folder))
            run(GEMMS[name], Path(folder))
        print(f"{name}: the product is exact")


if __name__ == "__main__":
    main()
