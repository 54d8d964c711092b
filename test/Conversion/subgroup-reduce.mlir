// RUN: kopt run %s --arch sm_90a --arg 'in=f32[32,2]:iota' --arg 'out=f32[32,2]' --print out | FileCheck %s

// Upstream has no lowering for a vector of 32-bit elements.
// CHECK-COUNT-4: 12 16
// CHECK-NEXT: 44 48

gpu.module @kernels {
  gpu.func @quads(%in: memref<32x2xf32>, %out: memref<32x2xf32>) kernel
      attributes {known_block_size = array<i32: 32, 1, 1>} {
    %t = gpu.thread_id x
    %c0 = arith.constant 0 : index
    %own = vector.load %in[%t, %c0] : memref<32x2xf32>, vector<2xf32>
    %sums = gpu.subgroup_reduce add %own cluster(size = 4) : (vector<2xf32>) -> vector<2xf32>
    vector.store %sums, %out[%t, %c0] : memref<32x2xf32>, vector<2xf32>
    gpu.return
  }
}
