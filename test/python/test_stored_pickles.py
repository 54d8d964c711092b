"""A module that version 0.1.0 pickled keeps opening whole.

The Python package of 0.1.0 made auto-roles.pickle from the report, the PTX and the cubin in
auto-roles.binary.mlir. The first release of 0.1.0, whose kernels did not keep their PTX, made
auto-roles.first.pickle.
"""

import json
import pickle
import re

import numpy as np
import pytest

import kopt
from support import ROOT, ids

STORED = ROOT / "test" / "Inputs" / "stored"


def stored_string(name):
    """The bytes of a string attribute in auto-roles.binary.mlir."""
    text = (STORED / "auto-roles.binary.mlir").read_text()
    escaped = re.search(rf'\b{re.escape(name)} = "([^"]*)"', text)[1]
    return re.sub(
        rb"\\(\\|\w\w)",
        lambda escape: b"\\" if escape[1] == b"\\" else bytes([int(escape[1], 16)]),
        escaped.encode(),
    )


@pytest.fixture(params=["auto-roles.pickle", "auto-roles.first.pickle"])
def loaded(request):
    return pickle.loads((STORED / request.param).read_bytes())


@pytest.fixture(params=["as stored", "pickled again"])
def module(request, loaded):
    return loaded if request.param == "as stored" else pickle.loads(pickle.dumps(loaded))


def test_every_field_is_kept(module):
    report = stored_string("kopt.report").decode()
    assert module.report == kopt.Report(report)
    assert module.cubin == module.output == stored_string("bin")
    assert module.ptx == stored_string("ptx").decode()
    ((name, kernel),) = module.kernels.items()
    assert name == kernel.name == "stored"
    assert [kernel.properties] == json.loads(report)["kernels"]
    assert kernel.properties.smem[0].name == "tile"
    assert (kernel._image._cubin, kernel._ptx) == (module.cubin, module.ptx)


def test_it_has_the_attributes_of_a_new_module(module, small):
    assert vars(module).keys() == vars(small).keys()
    assert vars(module.kernels["stored"]).keys() == vars(small.kernels["double"]).keys()


# The kernel's consumers read a part of the tile that its producer never writes.
def test_the_kernel_can_be_checked(module):
    assert ids(module.kernels["stored"].check(1, (384,))) == ["uninitialised-read"]


def test_the_kernel_can_be_run(module):
    out = np.arange(384, dtype=np.float32)
    with pytest.warns(kopt.KoptWarning, match="nothing has written"):
        assert module.kernels["stored"].run(1, out, allow=["uninitialised-read"]).ok
    assert out.tolist() == [*range(128), *[0] * 256]


def test_a_dependent_launch_asks_for_a_new_compile(module):
    with pytest.raises(ValueError, match="compile it again"):
        module.kernels["stored"].check(1, (384,), dependent=True)
