"""The table of how ops use shared memory covers every op that can take an address there."""

import json
import re

import pytest

from support import LLVM, ROOT, run

TABLE = (ROOT / "lib/Dialect/Analysis/SharedUses.def").read_text()
LISTED = set(re.findall(r'^[A-Z]+\("([^"]+)"', TABLE, re.MULTILINE))
DIALECTS = LLVM / "include/mlir/Dialect"
DEFINITIONS = [
    ROOT / "include/kopt/Dialect/IR/KoptOps.td",
    DIALECTS / "GPU/IR/GPUOps.td",
    DIALECTS / "LLVMIR/LLVMIntrinsicOps.td",
    DIALECTS / "LLVMIR/LLVMOps.td",
    DIALECTS / "LLVMIR/NVVMOps.td",
    DIALECTS / "MemRef/IR/MemRefOps.td",
    DIALECTS / "NVGPU/IR/NVGPUOps.td",
    DIALECTS / "Vector/IR/VectorOps.td",
]
# How ODS describes a constraint that an address in shared memory can meet.
ADDRESS = re.compile(
    r"memref|^shaped|^any type|mbarrier barrier|matrix descriptor|!llvm.ptr<3>|pointer type"
    r"|address space [037]|^LLVM dialect-compatible type|(?<!point )LLVM type",
    re.IGNORECASE,
)


@pytest.fixture(scope="module")
def operands():
    """For each op that the dialects register, the constraints on its operands."""
    ops = {}
    for definition in DEFINITIONS:
        includes = ["-I", LLVM / "include", "-I", ROOT / "include"]
        records = json.loads(
            run(LLVM / "bin/llvm-tblgen", "--dump-json", *includes, definition).stdout
        )

        def unwrap(name, records=records):
            record = records[name]
            inner = record.get("constraint") or record.get("baseType")
            is_wrapper = {"OpVariable", "Variadic", "Optional"} & set(record["!superclasses"])
            return unwrap(inner["def"]) if is_wrapper else record

        for op in map(records.get, records["!instanceof"]["Op"]):
            arguments = [unwrap(kind["def"]) for kind, _ in op["arguments"]["args"]]
            ops[f"{records[op['opDialect']['def']]['name']}.{op['opName']}"] = [
                each["summary"] for each in arguments if "TypeConstraint" in each["!superclasses"]
            ]
    return ops


def test_every_op_that_can_take_a_shared_address_is_listed(operands):
    takers = {op for op, kinds in operands.items() if any(map(ADDRESS.search, kinds))}
    assert {"memref.load", "nvvm.ldmatrix", "llvm.intr.memcpy", "kopt.smem.load"} <= takers
    assert takers - LISTED == set()


def test_every_row_names_an_op_and_one_of_its_operands(operands):
    assert {op for op in LISTED if not op.startswith("affine.")} - set(operands) == set()
    for op, position in re.findall(r'^USE\("((?!affine)[^"]+)", (\d+)', TABLE, re.MULTILINE):
        assert int(position) < len(operands[op]), op
