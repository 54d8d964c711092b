// RUN: kopt %s --kopt-expand-wgmma-store \
// RUN:   | FileCheck %s --implicit-check-not kopt.wgmma.store --implicit-check-not nvvm.stmatrix

gpu.module @kernels {
  gpu.func @one_store_for_16_columns(%sums: vector<16xf32>) kernel {
    %c0 = arith.constant 0 : index
    // CHECK: %[[TILE:.*]] = kopt.smem.alloc
    %tile = kopt.smem.alloc {swizzle = 64} : memref<64x32xbf16, 3>
    // CHECK-COUNT-4: arith.truncf {{.*}} to vector<2xbf16>
    // CHECK: %[[LEFT:.*]] = kopt.smem.address %[[TILE]]
    // CHECK-NEXT: nvvm.stmatrix %[[LEFT]],
    // CHECK: %[[RIGHT:.*]] = kopt.smem.address %[[TILE]]
    // CHECK-NEXT: nvvm.stmatrix %[[RIGHT]],
    kopt.wgmma.store %sums block (%c0, %c0), %tile[%c0, %c0]
        : vector<16xf32> -> memref<64x32xbf16, 3>
    gpu.return
  }

  // stmatrix needs rows at multiples of 16 bytes.
  gpu.func @padded_rows(%sums: vector<8xf32>) kernel {
    %c0 = arith.constant 0 : index
    %tile = kopt.smem.alloc : memref<64x16xf16, strided<[20, 1]>, 3>
    // CHECK-COUNT-4: kopt.smem.store {{.*}} : vector<2xf16> ->
    kopt.wgmma.store %sums block (%c0, %c0), %tile[%c0, %c0]
        : vector<8xf32> -> memref<64x16xf16, strided<[20, 1]>, 3>
    gpu.return
  }
}
