import shutil
from pathlib import Path

import numpy as np
import pytest

import kopt
from support import BUILD, SMALL


def pytest_itemcollected(item):
    if "torch" in getattr(item, "fixturenames", ()):
        item.add_marker("gpu")


@pytest.fixture(autouse=True)
def cache_folder(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("KOPT_CACHE_DIR", str(folder))
    return folder


@pytest.fixture(scope="session")
def small():
    return kopt.compile(SMALL, "sm_90a", cache=False)


@pytest.fixture(scope="session")
def ptxas(small):
    return small.report.toolchain.ptxas_path


@pytest.fixture(scope="session", params=["oldest", "newest"])
def each_ptxas(request):
    return next((BUILD / f"ptxas-{request.param}").rglob("ptxas"))


@pytest.fixture(scope="session")
def nvcc():
    return shutil.which("nvcc") or pytest.skip("needs nvcc")


@pytest.fixture(scope="session")
def nvdisasm(ptxas):
    places = [Path(ptxas).with_name("nvdisasm"), BUILD / "nvidia/cu13/bin/nvdisasm"]
    return next((path for path in places if path.exists()), shutil.which("nvdisasm"))


@pytest.fixture(scope="session")
def torch():
    module = pytest.importorskip("torch", reason="needs a Hopper GPU and PyTorch")
    if not module.cuda.is_available() or module.cuda.get_device_capability() != (9, 0):
        pytest.skip("needs a Hopper GPU")
    return module


@pytest.fixture(params=["cpu", pytest.param("gpu", marks=pytest.mark.gpu)])
def execute(request):
    """Runs a kernel on NumPy arrays, in place: with `kernel.run`, or on the GPU."""

    def on_cpu(kernel, grid, *args, **options):
        report = kernel.run(grid, *args, **options)
        assert (report.kernels[0].sync.verdict, report.diagnostics) == ("safe", [])

    def on_gpu(kernel, grid, *args, **options):
        # Views of one array stay views of one, with the same offsets and strides.
        owners, given = {}, []
        for arg in args:
            if isinstance(arg, np.ndarray):
                owner = arg if arg.base is None else arg.base
                raw = torch.from_numpy(owner.reshape(-1).view(np.uint8))
                _, copy = owners.setdefault(id(owner), (raw, raw.cuda()))
                offset = (arg.ctypes.data - owner.ctypes.data) // arg.itemsize
                strides = [stride // arg.itemsize for stride in arg.strides]
                arg = copy.view(getattr(torch, arg.dtype.name)).as_strided(
                    arg.shape, strides, offset
                )
            given.append(arg)
        kernel.launch(grid, *given, **options)
        for raw, copy in owners.values():
            raw.copy_(copy)

    if request.param == "cpu":
        return on_cpu
    torch = request.getfixturevalue("torch")
    return on_gpu
