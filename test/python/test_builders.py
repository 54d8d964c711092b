"""The builders, on jaxlib's MLIR."""

import inspect
import runpy

import pytest
from jaxlib.mlir import ir

import kopt
from build_with_jaxlib import empty_kernel, new_context
from support import EXAMPLES


@pytest.fixture
def module():
    with new_context(), ir.Location.unknown():
        built, body = empty_kernel()
        with body:
            yield built


def test_the_example(capsys):
    runpy.run_path(EXAMPLES / "build_with_jaxlib.py", run_name="__main__")
    assert "0 B static + 16424 B dynamic" in capsys.readouterr().out


def test_each_kind_of_allocation(module):
    smem = kopt.SmemAllocator(ir)
    inner = kopt.Union(bits="i32", halves=kopt.Array(ir.F16Type.get(), 4))
    smem.allocate(3, name="raw")
    state = smem.allocate(
        kopt.Struct(tag="i8", items=kopt.Array(inner, 2), wide=kopt.Array("i64", alignment=32)), 8
    )
    assert str(state.items[1].halves.type) == "memref<4xf16, 3>"
    assert str(state["wide"].type) == "memref<i64, 3>"
    smem.deallocate(smem.allocate_array("i4", 6))
    smem.allocate_tensor(ir.F32Type.get(), ((2, 4), 8), ((1, 16), 2))
    smem.size()
    (properties,) = kopt.compile(module, "sm_90a").report.kernels
    assert [(buffer.offset, buffer.size) for buffer in properties.smem] == [
        (0, 3),
        (32, 64),
        (96, 3),
        (100, 256),
    ]


def test_a_finding_points_at_the_python_line(module):
    line = inspect.currentframe().f_lineno + 1
    kopt.warpgroup_reg_alloc(ir, 232)
    with pytest.raises(kopt.CompileError) as raised:
        kopt.compile(module, "sm_90a")
    assert raised.value.diagnostics[0].location == f"{__file__}:{line}:1"


def test_a_dealloc_reaches_the_machine_code(module):
    kopt.warpgroup_reg_dealloc(ir, 40)
    with pytest.warns(kopt.KoptWarning):
        assert kopt.compile(module, "sm_90a").report.kernels[0].setmaxnreg.sass == [
            {"op": "dec", "count": 40}
        ]


@pytest.mark.parametrize(
    ("error", "message", "call"),
    [
        (ValueError, "at least 0", lambda smem: smem.allocate(-1)),
        (TypeError, "must be an integer", lambda smem: smem.allocate(1.5)),
        (ValueError, "power of two", lambda smem: smem.allocate(8, 12)),
        (ValueError, "at least 1", lambda smem: smem.allocate_array("f32", 0)),
        (TypeError, "numeric", lambda smem: smem.allocate_array(ir.NoneType.get(), 4)),
        (TypeError, "numeric", lambda smem: smem.allocate_array(str, 4)),
        (ValueError, "whole bytes", lambda smem: smem.allocate_array("i4", 3)),
        (ValueError, "nested alike", lambda smem: smem.allocate_tensor("f32", (2, 2), (1,))),
        (ValueError, "swizzle must be", lambda smem: smem.allocate_tensor("f32", 64, swizzle=8)),
        (ValueError, "multiple of 8", lambda smem: kopt.warpgroup_reg_alloc(ir, 44)),
    ],
)
def test_bad_arguments_are_refused_at_the_call(module, error, message, call):
    with pytest.raises(error, match=message):
        call(kopt.SmemAllocator(ir))
    assert "kopt." not in str(module)
