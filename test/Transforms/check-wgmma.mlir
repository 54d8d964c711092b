// RUN: kopt %s -split-input-file -verify-diagnostics --kopt-check-wgmma

gpu.module @descriptor_without_swizzle {
  gpu.func @descriptor_without_swizzle() kernel
      attributes {known_block_size = array<i32: 128, 1, 1>} {
    %c0 = arith.constant 0 : index
    %a = kopt.smem.alloc : memref<64x64xf16, 3>
    // expected-error @below {{needs swizzle 32, 64 or 128, got none}}
    %d = kopt.smem.descriptor %a[%c0, %c0] : memref<64x64xf16, 3>
    gpu.return
  }
}

// -----

gpu.module @descriptor_row_pitch {
  gpu.func @descriptor_row_pitch() kernel
      attributes {known_block_size = array<i32: 128, 1, 1>} {
    %c0 = arith.constant 0 : index
    %a = kopt.smem.alloc {swizzle = 64} : memref<64x64xf16, 3>
    // expected-error @below {{64 bytes, got 128}}
    %d = kopt.smem.descriptor %a[%c0, %c0] : memref<64x64xf16, 3>
    gpu.return
  }
}

// -----

gpu.module @descriptor_in_a_subview {
  gpu.func @descriptor_in_a_subview() kernel
      attributes {known_block_size = array<i32: 128, 1, 1>} {
    %c0 = arith.constant 0 : index
    %t = kopt.smem.alloc {name = "t", swizzle = 128} : memref<64x64xf16, 3>
    %v = memref.subview %t[4, 0] [8, 64] [1, 1] : memref<64x64xf16, 3> to memref<8x64xf16, strided<[64, 1], offset: 256>, 3>
    // expected-error @below {{a multiple of 8 rows, got 4}}
    %d = kopt.smem.descriptor %v[%c0, %c0] : memref<8x64xf16, strided<[64, 1], offset: 256>, 3>
    gpu.return
  }
}

// -----

gpu.module @descriptor_within_a_unit {
  gpu.func @descriptor_within_a_unit() kernel
      attributes {known_block_size = array<i32: 128, 1, 1>} {
    %c4 = arith.constant 4 : index
    %tid = gpu.thread_id x
    %t = kopt.smem.alloc {name = "t", swizzle = 128} : memref<64x64xf16, 3>
    // expected-error @below {{a multiple of 16 bytes within its row, got 8}}
    %d = kopt.smem.descriptor %t[%tid, %c4] : memref<64x64xf16, 3>
    gpu.return
  }
}

// -----

gpu.module @element {
  gpu.func @element(%other: i64, %sums: vector<32xf32>) kernel
      attributes {known_block_size = array<i32: 128, 1, 1>} {
    %c0 = arith.constant 0 : index
    %t = kopt.smem.alloc {swizzle = 128} : memref<64x64xf16, 3>
    // expected-note @below {{the descriptor is made here}}
    %d = kopt.smem.descriptor %t[%c0, %c0] : memref<64x64xf16, 3>
    // expected-error @below {{multiplies bf16, but the tile of 'b' holds f16}}
    %more = kopt.wgmma bf16 %other, %d, %sums depth 64 : i64, vector<32xf32>
    gpu.return
  }
}

// -----

gpu.module @raw_bits {
  gpu.func @raw_bits(%other: i64, %sums: vector<32xf32>) kernel
      attributes {known_block_size = array<i32: 128, 1, 1>} {
    %c0 = arith.constant 0 : index
    %t = kopt.smem.alloc {swizzle = 128} : memref<64x128xi8, 3>
    %d = kopt.smem.descriptor %t[%c0, %c0] : memref<64x128xi8, 3>
    %more = kopt.wgmma bf16 %other, %d, %sums depth 64 : i64, vector<32xf32>
    gpu.return
  }
}

// -----

gpu.module @depth {
  gpu.func @depth(%other: i64, %sums: vector<32xf32>) kernel
      attributes {known_block_size = array<i32: 128, 1, 1>} {
    %c0 = arith.constant 0 : index
    %c16 = arith.constant 16 : index
    %t = kopt.smem.alloc {swizzle = 128} : memref<64x64xf16, 3>
    // expected-note @below {{the descriptor is made here}}
    %d = kopt.smem.descriptor %t[%c0, %c16] : memref<64x64xf16, 3>
    // expected-error @below {{a depth of 64 needs as many columns}}
    %more = kopt.wgmma f16 %other, %d, %sums depth 64 : i64, vector<32xf32>
    gpu.return
  }
}

// -----

gpu.module @last_columns {
  gpu.func @last_columns(%other: i64, %sums: vector<32xf32>) kernel
      attributes {known_block_size = array<i32: 128, 1, 1>} {
    %c0 = arith.constant 0 : index
    %c48 = arith.constant 48 : index
    %t = kopt.smem.alloc {swizzle = 128} : memref<64x64xf16, 3>
    %d = kopt.smem.descriptor %t[%c0, %c48] : memref<64x64xf16, 3>
    %more = kopt.wgmma f16 %other, %d, %sums depth 16 : i64, vector<32xf32>
    gpu.return
  }
}

// -----

gpu.module @continues {
  gpu.func @continues(%other: i64, %sums: vector<32xf32>) kernel
      attributes {known_block_size = array<i32: 128, 1, 1>} {
    %c0 = arith.constant 0 : index
    %t = kopt.smem.alloc {swizzle = 128} : memref<2x64x64xf16, 3>
    %d = kopt.smem.descriptor %t[%c0, %c0, %c0] : memref<2x64x64xf16, 3>
    %more = kopt.wgmma f16 %other, %d, %sums depth 128 : i64, vector<32xf32>
    gpu.return
  }
}

// -----

gpu.module @continues_too_far {
  gpu.func @continues_too_far(%other: i64, %sums: vector<32xf32>) kernel
      attributes {known_block_size = array<i32: 128, 1, 1>} {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %t = kopt.smem.alloc {swizzle = 128} : memref<2x64x64xf16, 3>
    // expected-note @below {{the descriptor is made here}}
    %d = kopt.smem.descriptor %t[%c1, %c0, %c0] : memref<2x64x64xf16, 3>
    // expected-error @below {{a depth of 128 needs as many columns}}
    %more = kopt.wgmma f16 %other, %d, %sums depth 128 : i64, vector<32xf32>
    gpu.return
  }
}

// -----

gpu.module @width {
  gpu.func @width(%other: i64, %sums: vector<32xf32>) kernel
      attributes {known_block_size = array<i32: 128, 1, 1>} {
    %c0 = arith.constant 0 : index
    %c8 = arith.constant 8 : index
    %t = kopt.smem.alloc {swizzle = 128} : memref<64x64xf16, 3>
    // expected-note @below {{the descriptor is made here}}
    %d = kopt.smem.descriptor %t[%c8, %c0] : memref<64x64xf16, 3>
    // expected-error @below {{an N of 64 needs as many rows}}
    %more = kopt.wgmma f16 %other, %d, %sums depth 64 : i64, vector<32xf32>
    gpu.return
  }
}

// -----

gpu.module @transposed_depth {
  gpu.func @transposed_depth(%other: i64, %sums: vector<32xf32>) kernel
      attributes {known_block_size = array<i32: 128, 1, 1>} {
    %c0 = arith.constant 0 : index
    %t = kopt.smem.alloc {swizzle = 128} : memref<64x64xf16, 3>
    // expected-note @below {{the descriptor is made here}}
    %d = kopt.smem.descriptor %t[%c0, %c0] : memref<64x64xf16, 3>
    // expected-error @below {{a depth of 128 needs as many rows}}
    %more = kopt.wgmma f16 %other, %d, %sums depth 128 {transpose_b} : i64, vector<32xf32>
    gpu.return
  }
}

// -----

gpu.module @registers {
  gpu.func @registers(%a: vector<8xf16>, %b: i64, %sums: vector<32xf32>) kernel
      attributes {known_block_size = array<i32: 128, 1, 1>} {
    // expected-error @below {{multiplies bf16, but the registers of 'a' hold f16}}
    %more = kopt.wgmma bf16 %a, %b, %sums depth 16 : vector<8xf16>, vector<32xf32>
    gpu.return
  }
}

// -----

gpu.module @row_block {
  gpu.func @row_block(%sums: vector<2x32xf32>) kernel
      attributes {known_block_size = array<i32: 128, 1, 1>} {
    %c0 = arith.constant 0 : index
    %c2 = arith.constant 2 : index
    %t = kopt.smem.alloc : memref<64x64xf16, 3>
    // expected-error @below {{has 2 block(s) of 64 x 64 along its rows, got block 2}}
    kopt.wgmma.store %sums block (%c2, %c0), %t[%c0, %c0] : vector<2x32xf32> -> memref<64x64xf16, 3>
    gpu.return
  }
}

// -----

gpu.module @column_block {
  gpu.func @column_block(%sums: vector<2x32xf32>) kernel
      attributes {known_block_size = array<i32: 128, 1, 1>} {
    %c0 = arith.constant 0 : index
    %c2 = arith.constant 2 : index
    %t = kopt.smem.alloc : memref<64x32xf16, 3>
    // expected-error @below {{along its columns, got block 2}}
    kopt.wgmma.store %sums block (%c0, %c2), %t[%c0, %c0] : vector<2x32xf32> -> memref<64x32xf16, 3>
    gpu.return
  }
}

// -----

gpu.module @short_tile {
  gpu.func @short_tile(%sums: vector<2x32xf32>) kernel
      attributes {known_block_size = array<i32: 128, 1, 1>} {
    %c0 = arith.constant 0 : index
    %c8 = arith.constant 8 : index
    %t = kopt.smem.alloc : memref<64x64xf16, 3>
    // expected-error @below {{does not fit in the 56 x 64}}
    kopt.wgmma.store %sums block (%c0, %c0), %t[%c8, %c0] : vector<2x32xf32> -> memref<64x64xf16, 3>
    gpu.return
  }
}
