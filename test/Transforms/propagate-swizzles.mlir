// RUN: kopt %s -split-input-file -verify-diagnostics=only-expected --kopt-propagate-swizzles \
// RUN:   | FileCheck %s

!map = !nvgpu.tensormap.descriptor<tensor = memref<8x64xf16, 3>, swizzle = swizzle_128b, l2promo = none, oob = zero, interleave = none>
!group = !nvgpu.mbarrier.group<memorySpace = #gpu.address_space<workgroup>>
// A buffer with no swizzle of its own takes the tensor map's.
gpu.module @tensor_map {
  // CHECK-LABEL: gpu.func @tensor_map
  gpu.func @tensor_map(%map: !map) kernel
      attributes {known_block_size = array<i32: 128, 1, 1>} {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    // CHECK: kopt.smem.alloc {swizzle = 128
    %tile = kopt.smem.alloc : memref<8x64xf16, 3>
    %barrier = nvgpu.mbarrier.create -> !group
    nvgpu.tma.async.load %map[%c0, %c0], %barrier[%c0] to %tile : !map, !group -> memref<8x64xf16, 3>
    // CHECK: kopt.smem.load {{.*}} {swizzle_bits = array<i32: 3, 4, 3>}
    %x = kopt.smem.load %tile[%c1, %c0] : memref<8x64xf16, 3> -> f16
    gpu.return
  }
}

// -----

gpu.module @either_swizzle {
  gpu.func @either_swizzle(%flag: i1) kernel
      attributes {known_block_size = array<i32: 128, 1, 1>} {
    %tid = gpu.thread_id x
    %a = kopt.smem.alloc {name = "a"} : memref<64xi32, 3>
    %b = kopt.smem.alloc {swizzle = 32} : memref<64xi32, 3>
    %either = arith.select %flag, %a, %b : memref<64xi32, 3>
    // expected-error @below {{depending on the buffer}}
    %x = kopt.smem.load %either[%tid] : memref<64xi32, 3> -> i32
    gpu.return
  }
}

// -----

!map = !nvgpu.tensormap.descriptor<tensor = memref<8x64xf16, 3>, swizzle = swizzle_128b, l2promo = none, oob = zero, interleave = none>
!group = !nvgpu.mbarrier.group<memorySpace = #gpu.address_space<workgroup>>
gpu.module @tensor_map_disagrees {
  gpu.func @tensor_map_disagrees(%map: !map) kernel
      attributes {known_block_size = array<i32: 128, 1, 1>} {
    %c0 = arith.constant 0 : index
    %tile = kopt.smem.alloc {name = "tile", swizzle = 64} : memref<8x64xf16, 3>
    %barrier = nvgpu.mbarrier.create -> !group
    // expected-error @below {{the tensor map's swizzle is 128, but that of 'tile' is 64}}
    nvgpu.tma.async.load %map[%c0, %c0], %barrier[%c0] to %tile : !map, !group -> memref<8x64xf16, 3>
    gpu.return
  }
}

// -----

gpu.module @variable {
  // CHECK-LABEL: gpu.func @variable
  gpu.func @variable() kernel
      attributes {known_block_size = array<i32: 128, 1, 1>} {
    %c0 = arith.constant 0 : index
    %tid = gpu.thread_id x
    %t = kopt.smem.alloc {name = "t", swizzle = 128} : memref<64x64xf16, 3>
    %slot = memref.alloca() : memref<memref<64x64xf16, 3>>
    memref.store %t, %slot[] : memref<memref<64x64xf16, 3>>
    %same = memref.load %slot[] : memref<memref<64x64xf16, 3>>
    // CHECK: kopt.smem.load {{.*}} {swizzle_bits = array<i32: 3, 4, 3>}
    %x = kopt.smem.load %same[%tid, %c0] : memref<64x64xf16, 3> -> f16
    gpu.return
  }
}

// -----

gpu.module @lost {
  gpu.func @lost(%table: memref<?xmemref<64x64xf16, 3>>) kernel
      attributes {known_block_size = array<i32: 128, 1, 1>} {
    %c0 = arith.constant 0 : index
    %tid = gpu.thread_id x
    %t = kopt.smem.alloc {name = "t", swizzle = 128} : memref<64x64xf16, 3>
    memref.store %t, %table[%tid] : memref<?xmemref<64x64xf16, 3>>
    %some = memref.load %table[%c0] : memref<?xmemref<64x64xf16, 3>>
    // expected-error @below {{it is not known whether it has the swizzle of 't'}}
    %x = kopt.smem.load %some[%tid, %c0] : memref<64x64xf16, 3> -> f16
    gpu.return
  }
}

// -----

!map = !nvgpu.tensormap.descriptor<tensor = memref<8x64xf16, 3>, swizzle = swizzle_128b, l2promo = none, oob = zero, interleave = none>
gpu.module @from_a_map_to_raw_bytes {
  // CHECK-LABEL: gpu.func @from_a_map_to_raw_bytes
  gpu.func @from_a_map_to_raw_bytes(%map: !map) kernel
      attributes {known_block_size = array<i32: 128, 1, 1>} {
    %c0 = arith.constant 0 : index
    %c1024 = arith.constant 1024 : index
    %tid = gpu.thread_id x
    %raw = kopt.smem.alloc : memref<2048xi8, 3>
    %first = memref.view %raw[%c0][] : memref<2048xi8, 3> to memref<8x64xf16, 3>
    nvgpu.tma.async.store %first to %map[%c0, %c0] : memref<8x64xf16, 3> -> !map
    %again = memref.view %raw[%c0][] : memref<2048xi8, 3> to memref<8x64xf16, 3>
    // CHECK: kopt.smem.load {{.*}} {swizzle_bits = array<i32: 3, 4, 3>}
    %x = kopt.smem.load %again[%tid, %c0] : memref<8x64xf16, 3> -> f16
    %second = memref.view %raw[%c1024][] : memref<2048xi8, 3> to memref<8x64xf16, 3>
    // CHECK: kopt.smem.load {{.*}}] : memref
    %y = kopt.smem.load %second[%tid, %c0] : memref<8x64xf16, 3> -> f16
    gpu.return
  }
}

// -----

!map = !nvgpu.tensormap.descriptor<tensor = memref<8x64xf16, 3>, swizzle = swizzle_128b, l2promo = none, oob = zero, interleave = none>
!stage = memref<2x!kopt.struct<a: memref<8x64xf16>, b: memref<8x64xf16>>, 3>
gpu.module @from_a_map_to_a_member {
  // CHECK-LABEL: gpu.func @from_a_map_to_a_member
  gpu.func @from_a_map_to_a_member(%map: !map) kernel
      attributes {known_block_size = array<i32: 128, 1, 1>} {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %tid = gpu.thread_id x
    %all = kopt.smem.alloc : !stage
    %a = kopt.smem.field %all[%tid] "a" : !stage -> memref<8x64xf16, 3>
    nvgpu.tma.async.store %a to %map[%c0, %c0] : memref<8x64xf16, 3> -> !map
    %same = kopt.smem.field %all[%c1] "a" : !stage -> memref<8x64xf16, 3>
    // CHECK: kopt.smem.load {{.*}} {swizzle_bits = array<i32: 3, 4, 3>}
    %x = kopt.smem.load %same[%tid, %c0] : memref<8x64xf16, 3> -> f16
    %b = kopt.smem.field %all[%c1] "b" : !stage -> memref<8x64xf16, 3>
    // CHECK: kopt.smem.load {{.*}}] : memref
    %y = kopt.smem.load %b[%tid, %c0] : memref<8x64xf16, 3> -> f16
    gpu.return
  }
}

// -----

gpu.module @for_tma {
  // CHECK-LABEL: gpu.func @for_tma
  gpu.func @for_tma(%map: !llvm.ptr, %at: i32) kernel
      attributes {known_block_size = array<i32: 128, 1, 1>} {
    %c0 = arith.constant 0 : index
    %tid = gpu.thread_id x
    %t = kopt.smem.alloc {name = "t", swizzle = 128} : memref<64x64xf16, 3>
    // CHECK: kopt.smem.address {{.*}} {swizzle_bits = array<i32: 0, 0, 0>}
    %p = kopt.smem.address %t[%tid, %c0] : memref<64x64xf16, 3>
    nvvm.cp.async.bulk.tensor.global.shared.cta %map, %p, box[%at] : !llvm.ptr, !llvm.ptr<3>
    gpu.return
  }
}

// -----

gpu.module @for_tma_and_a_load {
  gpu.func @for_tma_and_a_load(%map: !llvm.ptr, %at: i32) kernel
      attributes {known_block_size = array<i32: 128, 1, 1>} {
    %c0 = arith.constant 0 : index
    %tid = gpu.thread_id x
    %t = kopt.smem.alloc {name = "t", swizzle = 128} : memref<64x64xf16, 3>
    // expected-error @below {{one user needs this address with the swizzle, and one without}}
    %p = kopt.smem.address %t[%tid, %c0] : memref<64x64xf16, 3>
    nvvm.cp.async.bulk.tensor.global.shared.cta %map, %p, box[%at] : !llvm.ptr, !llvm.ptr<3>
    %x = llvm.load %p : !llvm.ptr<3> -> f16
    gpu.return
  }
}

// -----

!plain = !nvgpu.tensormap.descriptor<tensor = memref<8x64xf16, 3>, swizzle = none, l2promo = none, oob = zero, interleave = none>
!swizzled = !nvgpu.tensormap.descriptor<tensor = memref<8x64xf16, 3>, swizzle = swizzle_128b, l2promo = none, oob = zero, interleave = none>
gpu.module @plain_map_first {
  gpu.func @plain_map_first(%plain: !plain, %swizzled: !swizzled) kernel {
    %c0 = arith.constant 0 : index
    %tile = kopt.smem.alloc {name = "tile"} : memref<8x64xf16, 3>
    // expected-error @below {{but that of 'tile' is}}
    nvgpu.tma.async.store %tile to %plain[%c0, %c0] : memref<8x64xf16, 3> -> !plain
    nvgpu.tma.async.store %tile to %swizzled[%c0, %c0] : memref<8x64xf16, 3> -> !swizzled
    gpu.return
  }
}
