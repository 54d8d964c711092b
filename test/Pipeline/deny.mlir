// An input's own list acts as --deny does, also for a finding that is off by default.
// RUN: not %kopt-compile %s 2>&1 | FileCheck %s --implicit-check-not=bank-conflict]
// RUN: not %kopt-compile %s --warn bank-conflict 2>&1 | FileCheck %s --implicit-check-not=bank-conflict]
// RUN: not kopt %s --kopt-pipeline=arch=sm_90a 2>&1 | FileCheck %s

// CHECK: error: this access has a 32-way bank conflict{{.*}}[bank-conflict]
gpu.module @kernels attributes {kopt.deny = ["bank-conflict"]} {
  gpu.func @k(%x: f32) kernel attributes {known_block_size = array<i32: 32, 1, 1>} {
    %tile = kopt.smem.alloc : memref<32x32xf32, 3>
    %tid = gpu.thread_id x
    %c0 = arith.constant 0 : index
    memref.store %x, %tile[%tid, %c0] : memref<32x32xf32, 3>
    gpu.return
  }
}
