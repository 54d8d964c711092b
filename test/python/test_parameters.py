"""What the report says of a kernel's parameters, and the launches that it refuses."""

import numpy as np
import pytest

import kopt
from kopt._array_use import ArrayUse
from kopt._arrays import DeviceArray
from support import EXAMPLES, kernel

PAIR = ".param .u64 x, .param .u64 y"
LOAD = "ld.param.u64 a, [x]; ld.param.u64 b, [y];"
VECTOR = "memref<?xf32>, vector<4xf32>"


def from_ptx(parameters, body=""):
    head = f".version 8.0\n.target sm_90a\n.address_size 64\n.entry k({parameters}) .reqntid 32"
    text = f"{head} {{ .reg .b32 r; .reg .b64 a, b, c, d; .reg .pred p; {body} }}"
    return kopt.compile(text).kernels["k"]


def from_mlir(arguments, body=""):
    return kopt.compile(kernel(body, arguments, 32), "sm_90a").kernels["k"]


def array(shape, strides, address=256):
    return DeviceArray(address, 0, "f32", 4, shape, strides, None)


@pytest.mark.parametrize(
    ("body", "writes"),
    [
        ("ld.global.u32 r, [a]; mad.wide.u32 c, r, 4, b; st.global.u32 [c], r;", "none store"),
        ("ld.global.u64 c, [a]; shl.b64 d, c, 2; add.s64 b, b, d; st.u32 [b], 1;", "none store"),
        (
            "atom.global.add.u32 r, [a], 1; red.global.add.u32 [b], r; st.u32 [b], r;",
            "atomic store",
        ),
        ("setp.eq.u64 p, a, 0; selp.b64 c, a, b, p; st.u32 [c], 1;", "unknown unknown"),
        ("ld.global.u64 c, [a]; st.u32 [c], 1;", "unknown unknown"),
        ("st.global.u64 [a], b;", "store unknown"),
        ("prefetch.global.L2 [a]; cp.async.bulk.prefetch.L2.global [b], 16;", "none none"),
        ("ld.u32 r, [a]; ld.param.u64 a, [y]; st.u32 [a], r;", "unknown unknown"),
    ],
)
def test_writes_in_ptx(body, writes):
    assert from_ptx(PAIR, LOAD + body).properties.parameter_writes == writes.split()


@pytest.mark.parametrize(
    ("name", "written"), [("gemm", [2]), ("fp8_gemm", [4]), ("producer_consumer", [1])]
)
def test_the_examples_write_only_their_outputs(name, written):
    (compiled,) = kopt.compile(EXAMPLES / f"{name}.mlir", "sm_90a").kernels.values()
    properties = compiled.properties
    uses = {
        index: ArrayUse.of(properties, index)
        for index, argument in enumerate(properties.arguments)
        if argument.kind != "scalar"
    }
    assert [index for index, use in uses.items() if use.may_write] == written
    assert [index for index, use in uses.items() if use.surely_stores] == written


def copy_vector(index, alignment="{alignment = 16}", source="%x"):
    return f"""%v = vector.load {source}[{index}] {alignment} : {VECTOR}
        vector.store %v, %y[%c0] : {VECTOR}"""


@pytest.mark.parametrize(
    ("body", "alignment"),
    [
        (copy_vector("%tid", ""), 4),
        (f"%i = arith.muli %tid, %c4 : index\n{copy_vector('%i')}", 16),
        (f"scf.for %i = %c0 to %n step %c4 {{ {copy_vector('%i')} }}", 16),
        (
            f"%z = memref.assume_alignment %x, 64 : memref<?xf32>\n{copy_vector('%tid', '', '%z')}",
            64,
        ),
        # The kernel may have peeled the elements in front.
        (copy_vector("%n"), 1),
        (
            f"""%address = memref.extract_aligned_pointer_as_index %x : memref<?xf32> -> index
            %rest = arith.remui %address, %c32 : index
            %fits = arith.cmpi eq, %rest, %c0 : index
            scf.if %fits {{ {copy_vector("%c0")} }}""",
            1,
        ),
    ],
)
def test_the_alignment_that_mlir_states(body, alignment):
    compiled = from_mlir("%x: memref<?xf32>, %y: memref<?xf32>, %n: index", body)
    assert ArrayUse.of(compiled.properties, 0).alignment == alignment


def test_the_alignment_of_a_pointer():
    stated = from_mlir("%p: !llvm.ptr {llvm.align = 32 : i64}, %q: !llvm.ptr")
    assert stated.properties.parameter_alignments == [32, 1]
    stated = from_ptx(".param .u64 .ptr.global.align 16 x, .param .align 16 .b8 y[16]")
    assert stated.properties.parameter_alignments == [16, 1]


def test_only_arrays_that_repeat_elements_are_refused_for_stores():
    stores = ArrayUse(alignment=16, offset=0, may_write=True, surely_stores=True)
    for shape, strides in [((4, 4), (1, 4)), ((1, 4), (0, 1)), ((0, 4), (0, 0)), ((3, 2), (2, 3))]:
        stores.check(array(shape, strides))
    for shape, strides in [((4, 4), (0, 100)), ((4, 4), (1, 1))]:
        with pytest.raises(ValueError, match="several elements at one address"):
            stores.check(array(shape, strides))
    with pytest.raises(ValueError, match="alignment of 16 bytes, and the array starts 4 past"):
        stores.check(array((4,), (1,), address=260))


@pytest.mark.parametrize("number", [64.0, np.float32(64)])
def test_a_float_for_an_integer_is_refused(number):
    with pytest.raises(TypeError, match=r"expected an integer for \.u32"):
        from_ptx(".param .u32 n").check(1, number)
    assert from_ptx(".param .b32 n").check(1, number).ok


def test_arrays_that_ptx_cannot_take_are_refused(torch):
    for parameter in (".f64 x", ".align 64 .b8 x[128]", ".align 8 .b8 x[24]", ".u32 x"):
        with pytest.raises(TypeError, match="got an array"):
            from_ptx(f".param {parameter}").bind(1, torch.zeros(8, device="cuda"))


def test_a_remembered_layout_is_checked_again(torch):
    compiled = from_mlir("%p: !llvm.ptr {llvm.align = 16 : i64}")
    x = torch.zeros(132, device="cuda")
    compiled.launch(1, x[4:])
    with pytest.raises(ValueError, match="alignment of 16"):
        compiled.launch(1, x[1:129])
    with pytest.raises(ValueError, match="resolve_neg"):
        compiled.launch(1, torch._neg_view(x[4:]))


def test_torch_compile_writes_only_what_the_kernel_does(torch):
    strided = "memref<32xf32, strided<[?]>>"
    body = f"%v = memref.load %x[%tid] : {strided}\nmemref.store %v, %y[%tid] : {strided}"
    compiled = from_mlir(f"%x: {strided}, %y: {strided}", body)

    @torch.compile(fullgraph=True)
    def copy(x):
        y = torch.empty(32, device="cuda")
        compiled.launch(1, x, y)
        return y

    broadcast = torch.rand(1, device="cuda").expand(32)
    assert torch.equal(copy(broadcast), broadcast)
    assert broadcast._version == 0
    with pytest.raises(ValueError, match="several elements"):
        compiled.launch(1, broadcast.clone(), broadcast)
