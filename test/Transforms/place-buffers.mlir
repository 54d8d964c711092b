// RUN: kopt %s -split-input-file -allow-unregistered-dialect -verify-diagnostics=only-expected --kopt-place-buffers=arch=sm_86 \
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

// -----

gpu.module @stated {
  // CHECK-LABEL: gpu.func @stated
  gpu.func @stated() kernel
      attributes {known_block_size = array<i32: 128, 1, 1>} {
    %c0 = arith.constant 0 : index
    %pad = kopt.smem.alloc : memref<1xi8, 3>
    // CHECK: offset = 64 :
    %a = kopt.smem.alloc : memref<256xi8, 3>
    %p = kopt.smem.address %a[%c0] : memref<256xi8, 3>
    %x = llvm.load %p {alignment = 64} : !llvm.ptr<3> -> i8
    gpu.return
  }
}

// -----

gpu.module @natural {
  // CHECK-LABEL: gpu.func @natural
  gpu.func @natural() kernel
      attributes {known_block_size = array<i32: 128, 1, 1>} {
    %c0 = arith.constant 0 : index
    %pad = kopt.smem.alloc : memref<1xi8, 3>
    // CHECK: offset = 8 :
    %a = kopt.smem.alloc : memref<256xi8, 3>
    %p = kopt.smem.address %a[%c0] : memref<256xi8, 3>
    %x = llvm.load %p : !llvm.ptr<3> -> !llvm.struct<(i8, ptr)>
    gpu.return
  }
}

// -----

gpu.module @in_assembly {
  // CHECK-LABEL: gpu.func @in_assembly
  gpu.func @in_assembly() kernel
      attributes {known_block_size = array<i32: 128, 1, 1>} {
    %c0 = arith.constant 0 : index
    %pad = kopt.smem.alloc : memref<1xi8, 3>
    // CHECK: offset = 16 :
    %a = kopt.smem.alloc : memref<256xi8, 3>
    %p = kopt.smem.address %a[%c0] : memref<256xi8, 3>
    llvm.inline_asm has_side_effects "st.shared.v4.b32 [$0], {0, 0, 0, 0};", "l" %p : (!llvm.ptr<3>) -> ()
    gpu.return
  }
}

// -----

gpu.module @by_way_of_memory {
  // CHECK-LABEL: gpu.func @by_way_of_memory
  gpu.func @by_way_of_memory(%table: !llvm.ptr) kernel
      attributes {known_block_size = array<i32: 128, 1, 1>} {
    %c0 = arith.constant 0 : index
    %pad = kopt.smem.alloc : memref<1xi8, 3>
    // CHECK: offset = 32 :
    %a = kopt.smem.alloc : memref<256xi8, 3>
    %p = kopt.smem.address %a[%c0] : memref<256xi8, 3>
    llvm.store %p, %table : !llvm.ptr<3>, !llvm.ptr
    %q = llvm.load %table : !llvm.ptr -> !llvm.ptr<3>
    %x = llvm.load %q {alignment = 32} : !llvm.ptr<3> -> i8
    gpu.return
  }
}

// -----

gpu.module @unseen_code {
  llvm.func @elsewhere(!llvm.ptr<3>)
  // CHECK-LABEL: gpu.func @unseen_code
  gpu.func @unseen_code() kernel
      attributes {known_block_size = array<i32: 128, 1, 1>} {
    %c0 = arith.constant 0 : index
    %pad = kopt.smem.alloc : memref<1xi8, 3>
    // CHECK: offset = 128 :
    %a = kopt.smem.alloc : memref<256xi8, 3>
    %p = kopt.smem.address %a[%c0] : memref<256xi8, 3>
    llvm.call @elsewhere(%p) : (!llvm.ptr<3>) -> ()
    gpu.return
  }
}

// -----

gpu.module @unknown_op {
  // CHECK-LABEL: gpu.func @unknown_op
  gpu.func @unknown_op() kernel
      attributes {known_block_size = array<i32: 128, 1, 1>} {
    %c0 = arith.constant 0 : index
    %pad = kopt.smem.alloc : memref<1xi8, 3>
    // CHECK: offset = 128 :
    %a = kopt.smem.alloc : memref<256xi8, 3>
    %p = kopt.smem.address %a[%c0] : memref<256xi8, 3>
    "other.use"(%p) : (!llvm.ptr<3>) -> ()
    gpu.return
  }
}

// -----

gpu.module @global {
  // CHECK: memref.global {{.*}} {alignment = 32 : i64}
  memref.global "private" @g : memref<64xf32, 3>
  gpu.func @global() kernel
      attributes {known_block_size = array<i32: 128, 1, 1>} {
    %tid = gpu.thread_id x
    %g = memref.get_global @g : memref<64xf32, 3>
    %x = vector.load %g[%tid] {alignment = 32} : memref<64xf32, 3>, vector<8xf32>
    gpu.return
  }
}
