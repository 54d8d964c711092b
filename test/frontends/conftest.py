import os

import pytest

import kopt
from machine import HAS_GPU


@pytest.fixture(scope="session", autouse=True)
def cold_caches(tmp_path_factory):
    for name in ("TRITON_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR"):
        os.environ[name] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(params=[None] if HAS_GPU else ["sm_90", "sm_100"])
def arch(request):
    return request.param


@pytest.fixture
def session(arch):
    with kopt.enable(arch) as enabled:
        yield enabled
