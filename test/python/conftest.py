import shutil
from pathlib import Path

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
