// Planning needs no NVIDIA tool. Each offset is an attribute of its buffer's op.
// RUN: %toyc %s --toy-lower --kopt-plan-smem | FileCheck %s

gpu.module @kernels {
  // CHECK-LABEL: gpu.func @two_buffers
  // CHECK-SAME: bytes = 168
  gpu.func @two_buffers() kernel {
    // CHECK: kopt.smem.alloc {{.*}}offset = 0 :
    %first = "toy.scratch"() : () -> memref<10xf32, 3>
    // CHECK: kopt.smem.alloc {{.*}}offset = 128 :
    %second = "toy.scratch"() : () -> memref<10xf32, 3>
    gpu.return
  }
}
