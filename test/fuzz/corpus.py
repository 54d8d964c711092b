"""Writes the fuzzers' seed corpus, from the project's own kernels. Usage: corpus.py FOLDER"""

import json
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
KOPT = ROOT / "build/bin/kopt"
FUZZERS = ("log", "ptx", "cubin", "fatbin", "arguments", "run")
ARGUMENTS = [
    "f16[64,32]:random\noffset=8,strides=64x1\nbox=8x32,swizzle=64",
    "i8[2,3]:1,-2,3,0x7f,5,6",
    "bf16[3]:1.5,nan,-inf",
    "%-5d|%*.3f|%llx|%s|%c|%%|%p",
]


def emit(source, kind, output):
    command = [KOPT, "compile", source, "--arch=sm_90a", "--no-cache", "--json", f"--emit={kind}"]
    done = subprocess.run([*command, "-o", output], capture_output=True, check=True)
    return json.loads(done.stdout)["toolchain"]["ptxas_path"]


def write_corpus(folder):
    folders = {name: Path(folder, name) for name in FUZZERS}
    for path in folders.values():
        path.mkdir(parents=True, exist_ok=True)
    for kind in ("ptx", "cubin", "fatbin"):
        ptxas = emit(ROOT / "examples/producer_consumer.mlir", kind, folders[kind] / "small")
    for source in sorted((ROOT / "test/Inputs").glob("*.ptx")):
        shutil.copy(source, folders["ptx"])
        for flag in ("-lineinfo", "-c"):
            name = source.stem + flag
            done = subprocess.run(
                [ptxas, "-v", "-arch=sm_90a", flag, source, "-o", folders["cubin"] / name],
                capture_output=True,
            )
            (folders["log"] / name).write_bytes(done.stderr)

    for index, text in enumerate(ARGUMENTS):
        (folders["arguments"] / str(index)).write_text(text)
    arrays = ["--arg=0=u32[2]:7,7", f"--save=0={folders['arguments']}/array.npy"]
    stores = ROOT / "test/Run/same-value-stores.ptx"
    subprocess.run([KOPT, "run", stores, "--block=64", *arrays], capture_output=True, check=True)
    for source in (ROOT / "test/Run").glob("*.ptx"):
        shutil.copy(source, folders["run"])

    fatbins = folders["fatbin"]
    subprocess.run(["ar", "rcD", fatbins / "archive", fatbins / "small"], check=True)
    (fatbins / "cut-archive").write_bytes((fatbins / "archive").read_bytes()[:600])
    embed = ["ld", "-r", "-b", "binary", "-z", "noexecstack", "small", "-o", "object"]
    subprocess.run(embed, cwd=fatbins, check=True)
    if packer := shutil.which("fatbinary"):
        for mode in ("speed", "size"):
            image = f"--image3=kind=elf,sm=90a,file={folders['cubin'] / 'small'}"
            subprocess.run(
                [
                    packer,
                    f"--create={fatbins / mode}",
                    "-64",
                    "--compress-all",
                    f"--compress-mode={mode}",
                    image,
                ],
                check=False,
            )
    # Inputs that once broke a parser.
    for found in (Path(__file__).parent / "found").glob("*-*"):
        shutil.copy(found, folders[found.name.split("-")[0]])
    return folders


if __name__ == "__main__":
    write_corpus(sys.argv[1])
