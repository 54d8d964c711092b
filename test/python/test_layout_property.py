"""Random layouts never overlap, and random structs are laid out as C++ lays them out."""

import itertools
import math
import random

import pytest

import kopt
from support import kernel, run

SCALARS = {"i8": "char", "i16": "short", "f32": "float", "i64": "long", "vector<4xf32>": "float4"}
BYTES = {"i8": 1, "i16": 2, "f32": 4, "i64": 8, "vector<4xf32>": 16}


def random_buffer(rng):
    """The op's text, the bytes that its elements reach, and the alignment that it needs."""
    element, shape = rng.choice(list(BYTES)), [rng.randint(1, 6) for _ in range(rng.randint(1, 3))]
    strides = [rng.randrange(20) for _ in shape]
    alignment, swizzle = 2 ** rng.randrange(11), rng.choice([None, None, 32, 64, 128])
    reach = 0
    for index in itertools.product(*map(range, shape)):
        last = (sum(map(math.prod, zip(index, strides, strict=True))) + 1) * BYTES[element] - 1
        reach = max(reach, 1 + (last ^ (last >> 3 & (swizzle or 16) - 16)))
    attributes = f"alignment = {alignment}" + f", swizzle = {swizzle}" * bool(swizzle)
    text = f"kopt.smem.alloc {{{attributes}}} : memref<{'x'.join(map(str, shape))}x{element}, strided<{strides}>, 3>"
    return text, reach, max(alignment, BYTES[element], 8 * (swizzle or 0))


@pytest.mark.parametrize("layout", ["bump", "pack"])
def test_buffers_are_aligned_and_never_overlap(layout):
    rng = random.Random(11)
    for _ in range(25):
        buffers = [random_buffer(rng) for _ in range(rng.randint(1, 12))]
        # Each address escapes, so all buffers are live together.
        body = "".join(
            f"""
            %b{index} = {text}
            %p{index} = memref.extract_aligned_pointer_as_index %b{index} : {text.split(" : ")[1]} -> index
            llvm.inline_asm has_side_effects "", "l" %w{index} : (i64) -> ()""".replace(
                "llvm.inline", f"%w{index} = arith.index_cast %p{index} : index to i64\nllvm.inline"
            )
            for index, (text, _, _) in enumerate(buffers)
        )
        properties = (
            kopt.compile(kernel(body), "sm_90a", smem_layout=layout).kernels["k"].properties
        )
        spans = []
        for (_, reach, alignment), placed in zip(buffers, properties.smem, strict=True):
            assert placed.offset % alignment == 0
            spans.append((placed.offset, placed.offset + reach))
        ends = [end for span in sorted(spans) for end in span] + [properties.dynamic_smem_bytes]
        assert ends == sorted(ends)


def random_aggregate(rng, declarations, depth=0):
    """The Python type, and the name of its twin in `declarations`."""
    members, fields = {}, []
    for index in range(rng.randint(1, 5)):
        element = rng.choice(list(SCALARS))
        in_c, natural = SCALARS[element], BYTES[element]
        if depth < 2 and rng.random() < 0.25:
            element, in_c = random_aggregate(rng, declarations, depth + 1)
            natural = element.alignment
        shape = tuple(rng.randint(1, 3) for _ in range(rng.choice([0, 0, 1, 2])))
        alignment = natural * rng.choice([1, 2, 4]) if rng.random() < 0.2 else None
        members[f"m{index}"] = kopt.Array(element, shape, alignment)
        fields.append(
            f"{f'alignas({alignment}) ' * bool(alignment)}{in_c} m{index}{''.join(f'[{size}]' for size in shape)};"
        )
    keyword, kind = rng.choice(
        [("struct", kopt.Struct), ("struct", kopt.Struct), ("union", kopt.Union)]
    )
    aggregate, name = kind(members), f"T{len(declarations)}"
    claims = [f"sizeof({name}) == {aggregate.size}", f"alignof({name}) == {aggregate.alignment}"]
    claims += [
        f"__builtin_offsetof({name}, {member}) == {offset}"
        for member, offset in aggregate.offsets.items()
    ]
    declarations.append(
        f"{keyword} {name} {{ {' '.join(fields)} }};\nstatic_assert({' && '.join(claims)});\n"
    )
    return aggregate, name


def test_structs_equal_the_cpp_compilers():
    rng, declarations = random.Random(12), []
    while len(declarations) < 200:
        random_aggregate(rng, declarations)
    source = "struct alignas(16) float4 { float lanes[4]; };\n" + "".join(declarations)
    run("clang++-22", "-std=c++17", "-fsyntax-only", "-xc++", "-", input=source)
