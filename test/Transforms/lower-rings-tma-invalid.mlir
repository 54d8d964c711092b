// RUN: kopt %s -split-input-file -verify-diagnostics -kopt-lower-rings

gpu.module @kernels {
  gpu.func @unknown_policy(%map: !kopt.tensor_map<8x16xf32>, %x: i32) kernel
      attributes {known_block_size = array<i32: 128, 1, 1>} {
    %tile = kopt.smem.alloc : memref<32x16xf32, 3>
    %row = arith.constant 0 : i32
    // expected-error @below {{needs a cache policy of "evict_first", "evict_normal" or "evict_last", got "first"}}
    kopt.tma.store %tile[%row], %map[%x, %x] {cache = "first"} : memref<32x16xf32, 3> -> !kopt.tensor_map<8x16xf32>
    gpu.return
  }
}

// -----

gpu.module @kernels {
  gpu.func @maximum_of_f32(%map: !kopt.tensor_map<8x16xf32>, %x: i32) kernel
      attributes {known_block_size = array<i32: 128, 1, 1>} {
    %tile = kopt.smem.alloc : memref<32x16xf32, 3>
    %row = arith.constant 0 : i32
    // expected-error @below {{cannot reduce 'f32' with "max"; that type has add}}
    kopt.tma.store %tile[%row], %map[%x, %x] {reduce = "max"} : memref<32x16xf32, 3> -> !kopt.tensor_map<8x16xf32>
    gpu.return
  }
}

// -----

gpu.module @kernels {
  gpu.func @row_as_a_coordinate(%map: !kopt.tensor_map<8x16xf32>, %x: i32) kernel
      attributes {known_block_size = array<i32: 128, 1, 1>} {
    %tile = kopt.smem.alloc : memref<32x16xf32, 3>
    %row = arith.constant 0 : i32
    // expected-error @below {{needs 2 coordinates for its map, got 3}}
    kopt.tma.store %tile, %map[%x, %x, %row] : memref<32x16xf32, 3> -> !kopt.tensor_map<8x16xf32>
    gpu.return
  }
}

// -----

gpu.module @kernels {
  gpu.func @no_row(%map: !kopt.tensor_map<8x16xf32>, %x: i32) kernel
      attributes {known_block_size = array<i32: 128, 1, 1>} {
    %tile = kopt.smem.alloc : memref<32x16xf32, 3>
    %row = arith.constant 0 : i32
    // expected-error @below {{the tile must be 8x16xf32}}
    kopt.tma.store %tile, %map[%x, %x] : memref<32x16xf32, 3> -> !kopt.tensor_map<8x16xf32>
    gpu.return
  }
}

// -----

gpu.module @kernels {
  gpu.func @past_the_tile(%map: !kopt.tensor_map<8x16xf32>, %x: i32) kernel
      attributes {known_block_size = array<i32: 128, 1, 1>} {
    %tile = kopt.smem.alloc : memref<32x16xf32, 3>
    %row = arith.constant 26 : i32
    // expected-error @below {{the tile has 32 rows, but the box covers 8 from row 26 on}}
    kopt.tma.store %tile[%row], %map[%x, %x] : memref<32x16xf32, 3> -> !kopt.tensor_map<8x16xf32>
    gpu.return
  }
}

// -----

gpu.module @kernels {
  gpu.func @odd_row(%map: !kopt.tensor_map<8x16xf32>, %x: i32) kernel
      attributes {known_block_size = array<i32: 128, 1, 1>} {
    %tile = kopt.smem.alloc : memref<32x16xf32, 3>
    %row = arith.constant 1 : i32
    // expected-error @below {{each box must start at a multiple of 128 bytes of its tile, but row 1 is at byte 64}}
    kopt.tma.store %tile[%row], %map[%x, %x] : memref<32x16xf32, 3> -> !kopt.tensor_map<8x16xf32>
    gpu.return
  }
}
