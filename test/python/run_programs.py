"""Random kernels whose results on the CPU must be the GPU's.

Each is `k(in, out)`, for one block. `out` starts with data too, and has a row for each label.
"""

import functools
import itertools
import math
import random
import re
import subprocess
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

import kopt
import ptx_reference

HEADER = ".version 8.7\n.target sm_90a\n.address_size 64\n"
THREADS = 128
# The bits of exponent and fraction.
FLOATS = {"f64": (11, 52), "f32": (8, 23), "tf32": (8, 23), "f16": (5, 10), "bf16": (8, 7)}
FLOATS |= {"e4m3": (4, 3), "e5m2": (5, 2)}
INTEGERS = [f"{sign}{bits}" for sign in "us" for bits in (8, 16, 32, 64)]
ROUNDINGS = ["rn", "rz", "rm", "rp"]


@dataclass
class Program:
    body: str
    inputs: np.ndarray
    outputs: np.ndarray
    labels: list
    # For each row that may differ a little: its type, and the error in units of the last place.
    tolerances: dict = field(default_factory=dict)

    def kernel(self, **options):
        ptx = (
            f"{HEADER}.visible .entry k(.param .u64 in_, .param .u64 out_) .reqntid {THREADS} {{\n"
            ".reg .b64 in, out, own, at; .reg .b32 tid, lane;\n"
            "ld.param.u64 in, [in_]; ld.param.u64 out, [out_];\n"
            "mov.u32 tid, %tid.x; mov.u32 lane, %laneid; mad.wide.u32 own, tid, 8, out;\n"
            f"{self.body}\n}}\n"
        )
        return kopt.compile(ptx, allow=["wgmma-serialized"], **options).kernels["k"]

    def on_cpu(self):
        outputs = self.outputs.copy()
        self.kernel().run(1, self.inputs, outputs)
        return outputs

    def on_gpu(self, torch, **options):
        arrays = [torch.from_numpy(x.view(np.uint8)).cuda() for x in (self.inputs, self.outputs)]
        self.kernel(**options).launch(1, *arrays)
        return arrays[1].cpu().numpy().view(self.outputs.dtype)

    def differences(self, found, wanted):
        """A line for each row in which they differ."""
        for row, label in enumerate(self.labels):
            wrong = found[row] != wanted[row]
            if row in self.tolerances:
                wrong &= ~is_close(found[row], wanted[row], *self.tolerances[row])
            for column in np.flatnonzero(wrong)[:1]:
                yield (
                    f"{label}: {wrong.sum()} differ; [{row}, {column}] is "
                    f"{found[row, column]:#x}, and {wanted[row, column]:#x} on the GPU"
                )


def bits_of(kind):
    base, _, parts = kind.partition("x")
    bits = 1 if kind == "pred" else 1 + sum(FLOATS[base]) if base in FLOATS else int(base[1:])
    return bits * int(parts or 1)


def as_floats(words, kind):
    if kind == "bf16":
        return (words.astype("u4") << 16).view("f4").astype(float)
    return words.astype(f"u{bits_of(kind) // 8}").view(f"f{bits_of(kind) // 8}").astype(float)


@np.errstate(all="ignore")
def is_close(found, wanted, kind, ulps, absolute):
    if kind.endswith("x2"):
        halves = [(found >> shift & 0xFFFF, wanted >> shift & 0xFFFF) for shift in (0, 16)]
        return np.logical_and(*(is_close(*pair, kind[:-2], ulps, absolute) for pair in halves))
    is_equal = found == wanted
    found, wanted = as_floats(found, kind), as_floats(wanted, kind)
    exponent_bits, fraction_bits = FLOATS[kind]
    least = 2.0 ** (2 - 2 ** (exponent_bits - 1))
    unit = np.maximum(np.abs(wanted), least) * 2.0**-fraction_bits
    is_near = np.abs(found - wanted) < (ulps + 0.5) * unit + absolute if ulps else False
    return is_equal | is_near | np.isnan(found) & np.isnan(wanted)


def draw(rng, kind, wildness=1.0):
    """The bits of a number. With `wildness`, it is at some edge, or has any size."""
    base, _, parts = kind.partition("x")
    if parts:
        return draw(rng, base, wildness) << bits_of(base) | draw(rng, base, wildness)
    bits = bits_of(kind)
    if base not in FLOATS:
        edge = (1 << rng.randrange(bits + 1)) + rng.choice([-1, 0, 1])
        return rng.choice([edge, -edge, rng.randrange(70), rng.getrandbits(bits)]) % (1 << bits)
    exponent_bits, fraction_bits = FLOATS[base]
    top = (1 << exponent_bits) - 1
    exponent, fraction = top // 2 + rng.randint(-3, 2), rng.getrandbits(fraction_bits)
    if rng.random() < wildness:
        limit = top // 2 + rng.choice([-127, -126, -25, -15, -14, -7, 0, 7, 8, 15, 16, 31, 63, 127])
        exponent = rng.choice([0, 1, top - 1, top, exponent, exponent, limit, rng.randint(0, top)])
        tie = 1 << rng.randrange(fraction_bits)
        fraction = rng.choice([0, 1, (1 << fraction_bits) - 1, fraction, fraction & -tie | tie])
    exponent = min(max(exponent, 0), top)
    return rng.getrandbits(1) << bits - 1 | exponent << fraction_bits | fraction


def words_of(rng, kind, count, wildness=1.0):
    """Words of 32 bits, or of 64, that are full of such numbers."""
    bits = bits_of(kind)
    shifts = range(0, max(bits, 32), bits)
    words = [sum(draw(rng, kind, wildness) << shift for shift in shifts) for _ in range(count)]
    return np.array(words, "u8" if bits == 64 else "u4")


def register_of(kind):
    return "pred" if kind == "pred" else f"b{max(bits_of(kind), 16)}"


@dataclass(frozen=True)
class Form:
    """`{d}` is the result in `text`, and `{0}`, `{1}` and so on are the sources."""

    text: str
    result: str
    sources: tuple
    is_across_warp: bool = False

    def declared(self):
        names = [f"s{index}" for index in range(len(self.sources))]
        kinds = zip((self.result, *self.sources), ("d", *names), strict=True)
        registers = "".join(f".reg .{register_of(kind)} {name}; " for kind, name in kinds)
        return f"{{ {registers}{self.text.format(*names, d='d')} }}"


def spellings(*choices):
    """Each word is one of some that `|` separates. An empty one leaves the word out."""
    for words in itertools.product(*(choice.split("|") for choice in choices)):
        yield ".".join(filter(None, words))


def _float_forms():
    def forms(opcodes, result, *sources):
        operands = "".join(f", {{{index}}}" for index in range(len(sources)))
        return [Form(f"{opcode} {{d}}{operands};", result, sources) for opcode in opcodes]

    rounding = "|" + "|".join(ROUNDINGS)
    tests = "eq|ne|lt|le|gt|ge|equ|neu|ltu|leu|gtu|geu|num|nan"
    for kind in ("f16", "f16x2", "bf16", "bf16x2", "f32", "f64"):
        flags = ("|rn" if "16" in kind else rounding, "|ftz", "|sat|relu", kind)
        yield from forms(spellings("add|sub|mul|div", *flags), kind, kind, kind)
        yield from forms(spellings("fma|mad", *flags), kind, kind, kind, kind)
        yield from forms(spellings("rcp|sqrt|neg|abs", *flags), kind, kind)
        approximate = "rcp|sqrt|rsqrt|sin|cos|lg2|ex2|tanh"
        yield from forms(spellings(approximate, "approx", "|ftz", kind), kind, kind)
        yield from forms(spellings("div", "approx|full", "|ftz", kind), kind, kind, kind)
        picks = spellings("min|max", "|ftz", "|NaN", "|xorsign.abs", kind)
        yield from forms([*picks, f"copysign.{kind}"], kind, kind, kind)
        yield from forms(spellings("setp", tests, "|ftz", kind), "pred", kind, kind)
        yield from forms(
            spellings("setp.lt|setp.neu", "and|or|xor", kind), "pred", kind, kind, "pred"
        )
        classes = "finite|infinite|number|notanumber|normal|subnormal"
        yield from forms(spellings("testp", classes, kind), "pred", kind)
        yield from forms([f"selp.{kind}"], kind, kind, kind, "pred")
        yield from forms(spellings("slct", "|ftz", kind, "f32"), kind, kind, kind, "f32")
        yield from forms([f"slct.{kind}.s32"], kind, kind, kind, "s32")
    for result, kind in itertools.product([*FLOATS, "f16x2", "bf16x2", *INTEGERS], repeat=2):
        if result in INTEGERS and kind in INTEGERS:
            continue
        modes = rounding + "|rna|rni|rzi|rmi|rpi"
        opcodes = spellings("cvt", modes, "|ftz", "|sat|relu", "|satfinite", result, kind)
        yield from forms(opcodes, result, kind)
        yield from forms(spellings("set.lt|set.geu", "|ftz", result, kind), result, kind, kind)
    for result in ("f16x2", "bf16x2", "e4m3x2", "e5m2x2"):
        opcodes = list(spellings("cvt.rn|cvt.rz", "|relu", "|satfinite", result))
        yield from forms([f"{opcode}.f32" for opcode in opcodes], result, "f32", "f32")
        for kind in ("f16x2", "e4m3x2", "e5m2x2"):
            yield from forms([f"{opcode}.{kind}" for opcode in opcodes], result, kind)
    for kind in ("f16x2", "bf16x2", "f32"):
        text = f"{{{{ .reg .pred first; setp.gtu.{kind} first|{{d}}, {{0}}, {{1}}; }}}}"
        yield Form(text, "pred", (kind, kind))


@functools.cache
def accepted_by_ptxas(lines):
    """For each line of PTX, whether it is valid."""
    ptxas = kopt.compile(f"{HEADER}.entry k() {{ ret; }}").report.toolchain.ptxas_path
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "k.ptx")
        source.write_text(HEADER + ".entry k() {\n" + "\n".join(lines) + "\n}\n")
        command = [ptxas, "-arch=sm_90a", source, "-o", Path(folder, "k.cubin")]
        log = subprocess.run(command, capture_output=True, text=True, check=False).stderr
    assert "syntax error" not in log, log
    refused = {int(line) for line in re.findall(r"line (\d+); error", log)}
    first = HEADER.count("\n") + 2
    return [first + index not in refused for index in range(len(lines))]


@functools.cache
def all_forms():
    floats = list(dict.fromkeys(_float_forms()))
    floats = itertools.compress(floats, accepted_by_ptxas(tuple(map(Form.declared, floats))))
    # Those keep bytes in registers of 32 bits, and may declare names of their own.
    integers = []
    for form in itertools.chain(*ptx_reference.FAMILIES.values()):
        result, *sources = (re.sub("8$", "32", kind) for kind in (form.result, *form.sources))
        integers.append(Form(f"{{{{ {form.text} }}}}", result, tuple(sources), form.is_across_warp))
    return [*floats, *integers]


def tolerance_of(form):
    """The PTX ISA's bound, in ulps and as a number. None for an exact instruction."""
    if not re.search(r"\.(approx|full)", form.text):
        # ptxas may swap two operands, and with them the NaN that is passed on.
        return (0, 0) if re.match(r"(add|sub|mul|fma|mad|min|max)\S*\.f64", form.text) else None
    name = form.text.split(".")[0]
    if form.result == "f64":
        return 2**33, 0
    if name == "tanh":
        return (2**13, 0) if form.result == "f32" else (1, 2**-8)
    return 3, {"sin": 2**-19, "cos": 2**-19, "lg2": 2**-22}.get(name, 0)


def is_fixed(form):
    """False for a result that ptxas or the hardware may choose, which must feed no other."""
    may_fuse = re.match(r"mul(\.ftz)?\.b?f", form.text)
    return not tolerance_of(form) and not may_fuse


SEQUENCE_LENGTH = 60


def sequence(seed):
    """Instructions that feed each other, some of them in branches and loops that part a warp."""
    # Each pass over the seeds has every form once.
    forms = all_forms()
    passes, part = divmod(seed, math.ceil(len(forms) / SEQUENCE_LENGTH))
    forms = random.Random(passes).sample(forms, len(forms))[part * SEQUENCE_LENGTH :]
    rng = random.Random(seed)
    lines = [".reg .b64 wide, source; .reg .b32 unused, slot, rounds; .reg .pred spare, other, go;"]
    lines.append("mad.wide.u32 source, tid, 8, in;")
    inputs, results, labels, tolerances = [], {}, [], {}

    def operand(kind, form):
        # The bounds of a sine hold only for small angles.
        is_bounded = tolerance_of(form) and re.match(r"sin|cos|\w+\.approx\.(ftz\.)?f64", form.text)
        if kind in results and rng.random() < 0.3 and not is_bounded:
            return rng.choice(results[kind])
        name = f"x{len(inputs)}"
        lines.append(f".reg .{register_of(kind)} {name};")
        lines.append(f"ld.global.b64 wide, [source + {len(inputs) * THREADS * 8}];")
        inputs.append([draw(rng, kind, 0 if is_bounded else 0.8) for _ in range(THREADS)])
        narrow = f"cvt.u{register_of(kind)[1:]}.u64 {name}, wide;"
        lines.append(f"setp.ne.u64 {name}, wide, 0;" if kind == "pred" else narrow)
        return name

    for row, form in enumerate(forms[:SEQUENCE_LENGTH]):
        name, register = f"y{row}", register_of(form.result)
        sources = [operand(kind, form) for kind in form.sources]
        # The position and the length of a bit field must be bytes.
        if re.search(r"bf[ei]\.", form.text):
            lines += [f"and.b32 {name}, {name}, 255;" for name in sources[-2:]]
        text = form.text.format(*sources, d=name)
        lines.append(f".reg .{register} {name}; mov.{register} {name}, 0;")
        shape = "plain" if form.is_across_warp else rng.choice(["plain", "plain", "if", "loop"])
        # ptxas 13.0 drops the `.ftz` of a setp when it removes the branch around it.
        if shape == "if" and not re.match(r"setp.*ftz", form.text):
            text = f"and.b32 slot, tid, {rng.randrange(1, 128)}; setp.eq.u32 go, slot, 0;\n"
            text += f"@go bra L{row};\n{form.text.format(*sources, d=name)}\nL{row}:"
        elif shape == "loop" and is_fixed(form) and form.sources[:1] == (form.result,):
            step = form.text.format(name, *sources[1:], d=name)
            text += f"\nrem.u32 rounds, tid, 3;\nL{row}: {step}\n"
            text += f"setp.ne.u32 go, rounds, 0; sub.u32 rounds, rounds, 1; @go bra L{row};"
        lines += [text, f"selp.b64 wide, 1, 0, {name};" * (register == "pred")]
        size, value = (8, "wide") if register == "pred" else (bits_of(form.result), name)
        lines.append(f"st.global.b{size} [own + {row * THREADS * 8}], {value};")
        labels.append(form.text.format(*sources, d=name))
        if tolerance_of(form):
            tolerances[row] = (form.result, *tolerance_of(form))
        if is_fixed(form):
            results.setdefault(form.result, []).append(name)
    outputs = np.zeros((len(labels), THREADS), "u8")
    return Program("\n".join(lines), np.array(inputs, "u8"), outputs, labels, tolerances)


def atomics(seed):
    """Each thread has a place of its own, in global memory and in shared."""
    rng = random.Random(seed)
    kinds = "b16|b32|b64|u32|s32|u64|s64|f32|f64|noftz.f16|noftz.f16x2|noftz.bf16|noftz.bf16x2"
    kinds += "|v2.f32|noftz.v2.f16|noftz.v4.bf16|noftz.v2.f16x2"
    ops = "add|inc|dec|min|max|and|or|xor|exch|cas"

    def instruction(opcode):
        kind, count = opcode.split(".")[-1], int((re.findall(r"\.v(\d)", opcode) or "1")[0])
        names = {x: ", ".join(f"{x}{index}" for index in range(count)) for x in "ox"}
        old, new = (f"{{{text}}}" if count > 1 else text for text in names.values())
        lines = f".reg .b64 place; .reg .{register_of(kind)} o<4>, x<4>; "
        vector = f"v{count}." * (count > 1) + register_of(kind)
        load = f"ld.global.{vector} {new}, [at]; "
        update = f"{opcode} {old}, [place], {new}{', 7' * ('cas' in opcode)};"
        return lines, load + update, f"st.global.{vector} [own + @], {old};", kind

    opcodes = list(spellings("atom", "global|shared", ops, kinds))
    trials = tuple(f"{{ .reg .b64 at; {''.join(instruction(x)[:2])} }}" for x in opcodes)
    opcodes = list(itertools.compress(opcodes, accepted_by_ptxas(trials)))
    lines = [f".shared .align 8 .b64 cells[{THREADS}]; .reg .b64 cell, wide;"]
    lines.append("mov.u64 cell, cells; mad.wide.u32 cell, tid, 8, cell;")
    inputs, outputs = [], []
    for index, opcode in enumerate(opcodes):
        declarations, update, store, kind = instruction(opcode)
        data = [words_of(rng, kind, THREADS * (1 if "64" in kind else 2)).view("u8") for _ in "ab"]
        data[1][::3] = data[0][::3]
        inputs.append(data[0])
        outputs += [data[1], data[1]]
        here, row = index * 2 * THREADS * 8, THREADS * 8
        lines += ["{", declarations, f"mad.wide.u32 at, tid, 8, in; add.u64 at, at, {here // 2};"]
        if "shared" in opcode:
            lines.append(f"ld.global.b64 wide, [own + {here}]; st.shared.b64 [cell], wide;")
            lines.append(f"mov.u64 place, cell; {update}")
            lines.append(f"ld.shared.b64 wide, [cell]; st.global.b64 [own + {here}], wide;")
        else:
            lines.append(f"add.u64 place, own, {here}; {update}")
        lines += [store.replace("@", str(here + row)), "}"]
    labels = [f"{opcode} {part}" for opcode in opcodes for part in ("leaves", "returns")]
    loose = {row: ("f64", 0, 0) for row, label in enumerate(labels) if "shared.add.f64" in label}
    return Program("\n".join(lines), np.array(inputs), np.array(outputs), labels, loose)
