// RUN: kopt %s | kopt --mlir-print-op-generic | kopt -kopt-lower-rings | FileCheck %s
// RUN: kopt run %s --arg 'out=i32[4]' --print out | FileCheck %s --check-prefix VALUES

// VALUES: 1 1 5 5

gpu.module @kernels [#nvvm.target<chip = "sm_90a">] {
  gpu.func @whole_block(%out: memref<4xi32>) kernel
      attributes {known_block_size = array<i32: 64, 1, 1>, nvvm.cluster_dim = array<i32: 2, 2, 1>} {
    %rank = kopt.index "rank"
    // CHECK-COUNT-2: nvvm.mbarrier.init
    // CHECK: nvvm.cluster.arrive.relaxed
    // CHECK: kopt.smem.alloc {name = "reduce"} : memref<1x1x64x1xi32, 3>
    // CHECK-COUNT-2: kopt.cluster.send
    %sum = kopt.cluster.reduce add %rank along "x" : i32 -> i32
    %index = arith.index_castui %rank : i32 to index
    memref.store %sum, %out[%index] : memref<4xi32>
    // A block may exit at once.
    // CHECK-NOT: nvvm.cluster.arrive
    gpu.return
  }
}
