"""PTX for the tests of `kopt check`, and ways to assemble it."""

from support import BUILD, ROOT, run

INPUTS = ROOT / "test" / "Inputs"
UNBOUNDED = (INPUTS / "split.ptx").read_text()
BOUNDED = UNBOUNDED.replace(".reqntid 384", ".reqntid 384 .minnctapersm 1")
WGMMA = (INPUTS / "wgmma.ptx").read_text()
WRAPPER = BUILD / "bin" / "kopt-ptxas"


def assemble(ptxas, ptx, path, *flags, arch="sm_90a"):
    """Writes PATH.ptx and PATH.cubin, and returns the log."""
    source, cubin = path.with_suffix(".ptx"), path.with_suffix(".cubin")
    source.write_text(ptx)
    return run(ptxas, f"-arch={arch}", "-v", *flags, source, "-o", cubin).stderr


def cubin_of(ptxas, ptx, folder, *flags, arch="sm_90a"):
    assemble(ptxas, ptx, folder / "alone", *flags, arch=arch)
    return (folder / "alone.cubin").read_bytes()


def hold(values, shape="once", label="again"):
    """Code that keeps so many values live: once, in a loop, or once before a loop."""
    lines = [f"ld.volatile.global.f32 %f{n}, [%address+{4 * n}];" for n in range(values)]
    lines += [f"st.volatile.global.f32 [%address+{4 * n}], %f{n};" for n in range(values)][::-1]
    code = "\n".join(lines)
    again = f"ld.volatile.global.u32 %more, [%address]; setp.ne.u32 %p, %more, 0; @%p bra {label};"
    return {
        "once": code,
        "loop": f"{label}: {code} {again}",
        "before": f"{code} {label}: {again}",
    }[shape]


def roles(*parts, arch="sm_90a", bounds=".minnctapersm 1", version="8.0"):
    """A kernel `k` with a warpgroup for each count and its code. A count of None changes nothing."""
    entry = min(65536 // (128 * len(parts)) // 8 * 8, 248)
    body = ""
    for index, (count, code) in enumerate(parts):
        op = "dec" if count and count < entry else "inc"
        change = f"setmaxnreg.{op}.sync.aligned.u32 {count};" if count else ""
        body += f"setp.ne.u32 %p, %group, {index}; @%p bra not{index};\n"
        body += f"{change}\n{code}\nst.global.u32 [%address+{8192 + 4 * index}], %group; ret;\nnot{index}:\n"
    return f""".version {version}
.target {arch}
.address_size 64
.visible .entry k(.param .u64 data) .reqntid {128 * len(parts)} {bounds}
{{
.reg .pred %p; .reg .b32 %group, %more; .reg .b64 %address, %own; .reg .f32 %f<300>;
ld.param.u64 %address, [data];
mov.u32 %group, %tid.x; mul.wide.u32 %own, %group, 16384; add.u64 %address, %address, %own;
shr.u32 %group, %group, 7;
{body}ret;
}}
"""
