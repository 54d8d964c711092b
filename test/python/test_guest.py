"""kopt in a process that lives long, and has handlers and threads of its own."""

import signal
import subprocess
import sys

import pytest

from support import IMPORT_KOPT, SMALL, kernel, run


@pytest.fixture
def stuck_ptxas(tmp_path, ptxas):
    """It tells a pipe its process id, and then never ends."""
    run("mkfifo", tmp_path / "started")
    (tool := tmp_path / "stuck").write_text(
        f'#!/bin/sh\n[ "$1" = --version ] && exec "{ptxas}" --version\n'
        f'echo $$ > "{tmp_path}/started"; exec sleep 1000\n'
    )
    tool.chmod(0o755)
    return tool


@pytest.mark.parametrize("call", ["compile(source,", "compile_many([source] * 50,"])
@pytest.mark.parametrize("receiver", ["any thread", "another thread"])
def test_ctrl_c_stops_a_compile_and_its_ptxas(stuck_ptxas, tmp_path, call, receiver):
    script = f"""{IMPORT_KOPT}
import os, signal, threading
signal.signal(signal.SIGINT, signal.default_int_handler)
source = "{SMALL}"
def interrupt_this_thread():
    if sys.stdin.read():
        signal.raise_signal(signal.SIGINT)
threading.Thread(target=interrupt_this_thread).start()
try:
    kopt.{call} arch="sm_90a", ptxas="{stuck_ptxas}")
except KeyboardInterrupt:
    for thread in threading.enumerate()[1:]:
        thread.join()
    assert kopt.compile(source, "sm_90a").cubin
    os.waitpid(-1, os.WNOHANG)
"""
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as host:
        try:
            assert (tmp_path / "started").read_text()
            if receiver == "any thread":
                host.send_signal(signal.SIGINT)
            order = b"interrupt" if receiver == "another thread" else b""
            assert b"ChildProcessError" in host.communicate(order, timeout=120)[1]
        finally:
            host.kill()


def test_the_hosts_handlers_survive(stuck_ptxas, tmp_path):
    script = f"""{IMPORT_KOPT}
import os, signal, threading
seen = []
signal.signal(signal.SIGFPE, lambda *_: seen.append("before"))
work = threading.Thread(target=kopt.compile_many, args=[["{SMALL}"]],
                        kwargs=dict(arch="sm_90a", ptxas="{stuck_ptxas}"))
work.start()
ptxas = int(open("{tmp_path}/started").read())
signal.raise_signal(signal.SIGFPE)
signal.signal(signal.SIGTRAP, lambda *_: seen.append("meanwhile"))
os.kill(ptxas, signal.SIGKILL)
work.join()
kopt.compile("{SMALL}", "sm_90a")
signal.raise_signal(signal.SIGFPE)
signal.raise_signal(signal.SIGTRAP)
print(*seen)
"""
    assert run(sys.executable, "-c", script).stdout == "before before meanwhile\n"


def test_a_fatal_error_frees_its_module():
    source = kernel('llvm.call_intrinsic "llvm.nvvm.barrier.cluster.wait"() : () -> ()')
    script = f"""{IMPORT_KOPT}
import ctypes, gc
class Heap(ctypes.Structure):
    _fields_ = [("figures", ctypes.c_int * 10)]
measure = ctypes.CDLL(None).mallinfo
measure.restype = Heap
for _ in range(2):
    outcomes = [kopt.compile_many([{source!r}], arch="sm_80", cache=False)[0] for _ in range(20)]
    assert "is not available" in str(outcomes[0].error)
    del outcomes
    gc.collect()
    print(measure().figures[7])
"""
    first, second = map(int, run(sys.executable, "-c", script).stdout.split())
    assert (second - first) / 20 < 4096
