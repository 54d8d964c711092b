// REQUIRES: ptxas, nvdisasm

// RUN: %toyc %s --toy-lower | %kopt-compile - --emit ptx | FileCheck %s --check-prefix PTX
// PTX: .extern .shared .align 128
// PTX: .minnctapersm 1

// Only the SASS shows that ptxas kept an instruction.
// RUN: %toyc %s --toy-lower | %kopt-compile - --emit sass | FileCheck %s --check-prefix SASS
// SASS-DAG: USETMAXREG.DEALLOC{{.*}}0x28
// SASS-DAG: USETMAXREG.TRY_ALLOC{{.*}}0xe8

// RUN: %toyc --compile %s | FileCheck %s --check-prefix REPORT
// REPORT: setmaxnreg kept ({{.*}}), fits the pool

gpu.module @kernels {
  gpu.func @roles(%x: f32) kernel {
    %scratch = "toy.scratch"() : () -> memref<384xf32, 3>
    %thread = gpu.thread_id x
    kopt.warp_specialize
    role "producer" warpgroups 1 registers 40 {
      memref.store %x, %scratch[%thread] : memref<384xf32, 3>
    }
    role "consumer" warpgroups 2 registers 232 {
    }
    gpu.return
  }
}
