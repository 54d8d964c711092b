"""Compiles one kernel with CuTe DSL, and keeps its PTX and cubin. Usage: cute_kernels.py NAME"""

import sys

import cutlass
import cutlass.cute as cute
from cutlass.cute.runtime import make_ptr


@cute.kernel
def alone(out: cute.Pointer):
    cute.arch.setmaxregister_increase(200)
    thread, _, _ = cute.arch.thread_idx()
    cute.make_tensor(out, 128)[thread] = thread


@cute.kernel
def roles(out: cute.Pointer):
    thread, _, _ = cute.arch.thread_idx()
    values = cute.make_tensor(out, 384)
    cute.arch.sync_threads()
    if cute.arch.make_warp_uniform(cute.arch.warp_idx()) < 4:
        cute.arch.setmaxregister_decrease(40)
        values[thread] = 1
    else:
        cute.arch.setmaxregister_increase(232)
        values[thread] = thread


@cute.jit
def launch_alone(out: cute.Pointer):
    alone(out).launch(grid=(1, 1, 1), block=(128, 1, 1))


@cute.jit
def launch_roles(out: cute.Pointer):
    roles(out).launch(grid=(1, 1, 1), block=(384, 1, 1), min_blocks_per_mp=1)


pointer = make_ptr(cutlass.Int32, 0, cutlass.AddressSpace.gmem)
launcher = {"alone": launch_alone, "roles": launch_roles}[sys.argv[1]]
cute.compile[cute.GPUArch("sm_90a"), cute.KeepPTX, cute.KeepCUBIN](launcher, pointer)
