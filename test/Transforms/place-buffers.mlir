// RUN: kopt %s -split-input-file -verify-diagnostics=only-expected --kopt-place-buffers=arch=sm_86 \
// RUN:   | FileCheck %s

gpu.module @bump {
  // CHECK-LABEL: gpu.func @bump
  gpu.func @bump() kernel
      attributes {known_block_size = array<i32: 128, 1, 1>} {
    // CHECK: offset = 0 :
    %a = kopt.smem.alloc : memref<5xi8, 3>
    // CHECK: offset = 8 :
    %b = kopt.smem.alloc : memref<f64, 3>
    // CHECK: offset = 64 :
    %c = kopt.smem.alloc {alignment = 64} : memref<0xi8, 3>
    // CHECK: offset = 512 :
    %d = kopt.smem.alloc {swizzle = 64} : memref<16x32xf16, 3>
    // CHECK: arith.constant 1536 : index
    %bytes = kopt.smem.size : index
    gpu.return
  }
}

// -----

// Each offset is the end of the buffer before.
gpu.module @extents {
  // CHECK-LABEL: gpu.func @extents
  gpu.func @extents() kernel
      attributes {known_block_size = array<i32: 128, 1, 1>} {
    // CHECK: offset = 0 :
    %a = kopt.smem.alloc : memref<4x8xi8, strided<[9, 1], offset: 2>, 3>
    // CHECK: offset = 37 :
    %b = kopt.smem.alloc : memref<6xf4E2M1FN, 3>
    // CHECK: offset = 40 :
    %c = kopt.smem.alloc : memref<2xi24, 3>
    // CHECK: offset = 48 :
    %d = kopt.smem.alloc : memref<vector<3xf32>, 3>
    // CHECK: offset = 64 :
    %e = kopt.smem.alloc : memref<!kopt.struct<x: i64, y: i8>, 3>
    // CHECK: offset = 80 :
    %f = kopt.smem.alloc : memref<!kopt.union<x: i16, y: memref<3xi8>>, 3>
    // CHECK: offset = 84 :
    %g = kopt.smem.alloc : memref<i1, 3>
    gpu.return
  }
}

// -----

gpu.module @needs_of_a_use {
  // CHECK-LABEL: gpu.func @needs_of_a_use
  gpu.func @needs_of_a_use(%map: !llvm.ptr) kernel
      attributes {known_block_size = array<i32: 128, 1, 1>} {
    %c0 = arith.constant 0 : index
    %w0 = arith.constant 0 : i32
    %pad = kopt.smem.alloc : memref<1xi8, 3>
    // CHECK: offset = 128 :
    %a = kopt.smem.alloc : memref<64xi8, 3>
    %from = kopt.smem.address %a[%c0] : memref<64xi8, 3>
    nvvm.cp.async.bulk.tensor.global.shared.cta %map, %from, box[%w0] : !llvm.ptr, !llvm.ptr<3>
    gpu.return
  }
}

// -----

gpu.module @capacity {
  gpu.func @capacity() kernel
      attributes {known_block_size = array<i32: 128, 1, 1>} {
    // expected-note @below {{'small' takes 1 bytes at offset 0}}
    %a = kopt.smem.alloc {name = "small"} : memref<1xi8, 3>
    // expected-error @below {{needs 101377 bytes of shared memory (100354 in buffers + 1023 of padding + 0 static), but sm_86 allows a block 101376 [smem-capacity]; fix: pass --smem-layout pack}}
    // expected-note @below {{after 1023 of padding}}
    %b = kopt.smem.alloc {alignment = 1024} : memref<100353xi8, 3>
    gpu.return
  }
}
