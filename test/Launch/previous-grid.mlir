// A kernel that waits for the previous grid depends on it for every array, unless the launch names some.
//
// DEFINE: %{check} = kopt check %s --arch sm_90a --grid 1 --arg 'weights=f32[32]' --arg 'data=f32[32]'
// RUN: %{check} --previous-writes data | FileCheck %s
// CHECK: no fault in 1 launch
// RUN: not %{check} 2>&1 | FileCheck %s --check-prefix=EARLY
// RUN: not %{check} --previous-writes weights 2>&1 | FileCheck %s --check-prefix=EARLY

gpu.module @kernels {
  gpu.func @scale(%weights: memref<32xf32>, %data: memref<32xf32>) kernel
      attributes {known_block_size = array<i32: 32, 1, 1>} {
    %t = gpu.thread_id x
    // EARLY: previous-grid.mlir:[[@LINE+1]]:{{.*}} error: block 0, thread 0 reads element 0 of 'weights', which the previous grid writes, with no griddepcontrol.wait before it [dependency-wait-missing]
    %weight = memref.load %weights[%t] : memref<32xf32>
    nvvm.griddepcontrol wait
    %x = memref.load %data[%t] : memref<32xf32>
    %y = arith.mulf %x, %weight : f32
    memref.store %y, %data[%t] : memref<32xf32>
    gpu.return
  }
}
