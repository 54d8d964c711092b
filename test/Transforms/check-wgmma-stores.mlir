// RUN: kopt %s -split-input-file -verify-diagnostics -kopt-check-wgmma

gpu.module @kernels {
  gpu.func @to_a_tile(%v: vector<8xf32>, %c: memref<64x16xf32, 3>, %x: i32) kernel
      attributes {known_block_size = array<i32: 128, 1, 1>} {
    // expected-error @below {{for a tile, use kopt.wgmma.store}}
    kopt.wgmma.store_global %v, %c[%x, %x] : vector<8xf32> -> memref<64x16xf32, 3>
    gpu.return
  }
}

// -----

gpu.module @kernels {
  gpu.func @too_few_coordinates(%v: vector<8xf32>, %c: memref<?x?x?xf32>, %x: i32) kernel
      attributes {known_block_size = array<i32: 128, 1, 1>} {
    // expected-error @below {{needs 3 coordinates for its array, got 2}}
    kopt.wgmma.store_global %v, %c[%x, %x] : vector<8xf32> -> memref<?x?x?xf32>
    gpu.return
  }
}

// -----

gpu.module @kernels {
  gpu.func @to_integers(%v: vector<8xf32>, %c: memref<?x?xi32>, %x: i32) kernel
      attributes {known_block_size = array<i32: 128, 1, 1>} {
    // expected-error @below {{got 'f32' as 'i32'}}
    kopt.wgmma.store_global %v, %c[%x, %x] : vector<8xf32> -> memref<?x?xi32>
    gpu.return
  }
}

// -----

gpu.module @kernels {
  gpu.func @no_accumulator(%v: vector<6xf32>, %c: memref<?x?xf32>, %x: i32) kernel
      attributes {known_block_size = array<i32: 128, 1, 1>} {
    // expected-error @below {{needs the shape of an accumulator}}
    kopt.wgmma.store_global %v, %c[%x, %x] : vector<6xf32> -> memref<?x?xf32>
    gpu.return
  }
}

// -----

gpu.module @kernels {
  gpu.func @rows_do_not_divide(%v: vector<16xf32>) kernel
      attributes {known_block_size = array<i32: 128, 1, 1>} {
    %i = arith.constant 0 : index
    %tile = kopt.smem.alloc : memref<24x64xf16, 3>
    // expected-error @below {{needs contiguous rows whose number is a multiple of 8 and divides 32}}
    kopt.wgmma.store %v block (%i, %i), %tile[%i, %i] {transpose} : vector<16xf32> -> memref<24x64xf16, 3>
    gpu.return
  }
}

// -----

gpu.module @kernels {
  gpu.func @rows_too_short(%v: vector<16xf32>) kernel
      attributes {known_block_size = array<i32: 128, 1, 1>} {
    %i = arith.constant 0 : index
    %tile = kopt.smem.alloc : memref<16x32xf16, 3>
    // expected-error @below {{a block of 16 x 64 does not fit in the 16 x 32}}
    kopt.wgmma.store %v block (%i, %i), %tile[%i, %i] {transpose} : vector<16xf32> -> memref<16x32xf16, 3>
    gpu.return
  }
}
