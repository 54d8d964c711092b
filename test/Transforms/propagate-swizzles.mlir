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
