"""The model, a reference and the GPU agree on each instruction; the model and ptxas on constants."""

import random
import re
import struct

import pytest

import kopt
from ptx_reference import FAMILIES, LANES, read_as, width
from support import KOPT, run

HEADER = ".version 8.4\n.target sm_90a\n.address_size 64\n"
KERNEL = """.visible .entry k{index}(.param .u64 out) .reqntid 32 {{
  .reg .b32 lane, unused, slot; .reg .b64 address, wide; .reg .pred spare, other;
  .shared .align 8 .b64 shown[32];
  mov.u32 lane, %tid.x;
  {body}
  mov.u32 slot, shown;
  mad.lo.u32 slot, lane, 8, slot;
  st.shared.b64 [slot], wide;
  ld.param.u64 address, [out];
  mad.wide.u32 address, lane, 8, address;
  st.global.b64 [address], wide;
}}
"""


def register_of(kind):
    """Bytes live in registers of 32 bits."""
    return "pred" if kind == "pred" else f"b{32 if width(kind) == 8 else width(kind)}"


def draw(rng, kind):
    """Mostly values at the edge of some width, or small enough to be a shift or a position."""
    edge = (1 << rng.choice([0, 4, 5, 6, 7, 8, 15, 16, 31, 32, 63, 64])) + rng.choice([-1, 0, 1])
    return read_as(kind, rng.choice([edge, -edge, rng.randrange(70), rng.getrandbits(64)]))


def sample(rng, form):
    """The body of a kernel that gives each lane its own sources, and each lane's result."""
    rows = []
    agrees = rng.random() < 0.5 and re.search("vote|match.all", form.text)
    while len(rows) < LANES:
        row = rows[0] if agrees and rows else [draw(rng, kind) for kind in form.sources]
        if form.is_across_warp or form.compute(*row) is not None:
            rows.append(row)
    columns = list(zip(*rows, strict=True))
    results = [
        form.compute(*columns, lane) if form.is_across_warp else form.compute(*rows[lane])
        for lane in range(LANES)
    ]
    lines = [f".reg .{register_of(form.result)} d;"]
    lines += [f".reg .{register_of(kind)} s{index};" for index, kind in enumerate(form.sources)]
    for lane, row in enumerate(rows):
        lines.append(f"setp.ge.u32 spare, lane, {lane};")
        for index, (kind, value) in enumerate(zip(form.sources, row, strict=True)):
            bits = value & (1 << width(kind)) - 1
            lines.append(f"@spare mov.{register_of(kind)} s{index}, {bits};")
    lines.append(form.text.format(*(f"s{index}" for index in range(len(columns))), d="d"))
    size = width(form.result)
    lines.append("selp.b64 wide, 1, 0, d;" if size == 1 else f"cvt.u64.u{size} wide, d;")
    return "\n  ".join(lines), [result & (1 << size) - 1 for result in results]


def cases(family, repeats):
    rng = random.Random(family)
    forms = FAMILIES[family] * repeats
    bodies, expected = zip(*(sample(rng, form) for form in forms), strict=True)
    kernels = [KERNEL.format(index=index, body=body) for index, body in enumerate(bodies)]
    return HEADER + "".join(kernels), forms, expected


def stored_values(ptx):
    """What each lane puts in each shared store of the model. None if it is not a constant."""
    model = run(KOPT, "compile", "-", "--emit=model", input=ptx).stdout
    for text in re.findall(r"shared\.store .* value=\[?(.*?)\]?  //", model):
        runs = [part.partition(" x ") for part in text.split(", ")]
        lanes = [value for value, _, count in runs for _ in range(int(count or 1))]
        is_constant = all(map(str.isdigit, lanes))
        yield list(map(int, lanes)) * (LANES // len(lanes)) if is_constant else None


@pytest.mark.parametrize("family", FAMILIES)
def test_the_model_computes_what_the_reference_does(family):
    ptx, forms, expected = cases(family, repeats=2)
    for form, wanted, found in zip(forms, expected, stored_values(ptx), strict=True):
        assert found == wanted, form.text
    assert not kopt.compile(ptx).report.diagnostics


@pytest.mark.parametrize("family", FAMILIES)
def test_the_gpu_computes_what_the_reference_does(family, torch):
    ptx, forms, expected = cases(family, repeats=4)
    module = kopt.compile(ptx)
    wrong = set()
    for index, (form, wanted) in enumerate(zip(forms, expected, strict=True)):
        out = torch.zeros(LANES, dtype=torch.int64, device="cuda")
        module.kernels[f"k{index}"].launch(1, out)
        if [read_as("u64", value) for value in out.tolist()] != wanted:
            wrong.add(form.text)
    assert not wrong


@pytest.mark.parametrize(
    "text",
    [
        "div.u32 d, 7, 0;",
        "rem.s32 d, 7, 0;",
        "div.s32 d, -2147483648, -1;",
        "mov.u32 d, %warpid;",
        "activemask.b32 d;",
        "mov.u32 d, 1 << 64;",
    ],
)
def test_what_the_model_does_not_compute_is_no_constant(text):
    body = f".reg .b32 d; {text} cvt.u64.u32 wide, d;"
    assert list(stored_values(HEADER + KERNEL.format(index=0, body=body))) == [None]


def expression(rng, depth):
    if depth == 0:
        number = rng.choice([0, 1, 2, 3, 7, 31, 63, 64, 65, 1 << 32, (1 << 63) - 1, 1 << 63])
        spellings = [f"{number}", f"{number}U", f"{number:#x}", f"0{number:o}", f"{number:#b}"]
        return rng.choice([*spellings, "WARP_SZ"])
    a, b, c = (expression(rng, rng.randrange(depth)) for _ in range(3))
    binary = rng.choice(
        ["+", "-", "*", "<", ">", "<=", ">=", "==", "!=", "&", "^", "|", "&&", "||"]
    )
    shifts = f"({a} {rng.choice(['<<', '>>'])} (({b}) & 63))"
    unary = rng.choice(["-", "-", "+", "!", "~", "(.s64)", "(.u64)"])
    divides = f"({a} {rng.choice('/%')} {rng.choice(['3', '-5', '7U'])})"
    plain = [f"{a} {binary} {b}", f"({a} {binary} {b})", f"{unary} {a}", f"({a} ? {b} : {c})"]
    return rng.choice([*plain, divides, shifts])


def test_constant_expressions_are_those_of_ptxas(each_ptxas, tmp_path):
    """ptxas shows its values in an array's initial bytes. A shift shows whether one is signed."""
    rng = random.Random(3)
    texts = [expression(rng, 3) for _ in range(1000)]
    texts += [f"(({text}) * 0 - 1) >> 1" for text in texts]
    marker = 0x1122334455667788
    stores = "".join(f"mov.u64 wide, {text}; st.shared.b64 [shown], wide;\n" for text in texts)
    table = f".visible .global .u64 table[] = {{{marker}, {', '.join(texts)}}};\n"
    (tmp_path / "k.ptx").write_text(HEADER + table)
    run(each_ptxas, "-arch=sm_90a", "k.ptx", "-o", "k.cubin", cwd=tmp_path)
    cubin = (tmp_path / "k.cubin").read_bytes()
    start = cubin.index(struct.pack("<Q", marker)) + 8
    expected = struct.unpack_from(f"<{len(texts)}Q", cubin, start)
    *found, _ = stored_values(HEADER + KERNEL.format(index=0, body=stores))
    results = zip(texts, expected, found, strict=True)
    wrong = [text for text, wanted, lanes in results if lanes != [wanted] * LANES]
    assert not sorted(wrong, key=len)
