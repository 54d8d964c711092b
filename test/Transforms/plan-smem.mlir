// RUN: kopt %s -split-input-file --kopt-plan-smem=arch=sm_90a | FileCheck %s
// RUN: kopt %s -split-input-file --kopt-plan-smem=arch=sm_90a --kopt-plan-smem | FileCheck %s

// It runs on its own, and a second run changes no offset.
// RUN: kopt %examples/attention.mlir --kopt-plan-smem -o %t.once
// RUN: kopt %examples/attention.mlir --kopt-plan-smem --kopt-plan-smem | diff - %t.once

// Each call of a function has a buffer of its own, even in a loop or a branch.
gpu.module @call_paths {
  // CHECK-NOT: func.func @scratch
  func.func @scratch() {
    %own = kopt.smem.alloc : memref<10xf32, 3>
    cf.br ^end
  ^end:
    return
  }
  // CHECK-LABEL: gpu.func @call_paths
  gpu.func @call_paths() kernel
      attributes {known_block_size = array<i32: 128, 1, 1>} {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c4 = arith.constant 4 : index
    // CHECK: offset = 0 :
    func.call @scratch() : () -> ()
    scf.for %i = %c0 to %c4 step %c1 {
      // CHECK: offset = 40 :
      func.call @scratch() : () -> ()
    }
    gpu.return
  }
}

// -----

gpu.module @upstream_allocations {
  // CHECK-LABEL: gpu.func @upstream_allocations
  gpu.func @upstream_allocations() kernel
      attributes {known_block_size = array<i32: 128, 1, 1>} {
    // CHECK: kopt.smem.alloc {offset = 0 :
    %a = memref.alloc() : memref<3xi8, 3>
    // CHECK: kopt.smem.alloc {alignment = 32 : i64, offset = 32 :
    %b = memref.alloca() {alignment = 32} : memref<3xi8, 3>
    // CHECK: gpu.dynamic_shared_memory {kopt.offset = 48 :
    %rest = gpu.dynamic_shared_memory : memref<?xi8, #gpu.address_space<workgroup>>
    // CHECK: kopt.smem.dealloc
    memref.dealloc %a : memref<3xi8, 3>
    gpu.return
  }
}

// -----

!map = !nvgpu.tensormap.descriptor<tensor = memref<8x64xf16, 3>, swizzle = swizzle_128b, l2promo = none, oob = zero, interleave = none>
!group = !nvgpu.mbarrier.group<memorySpace = #gpu.address_space<workgroup>>
// A buffer with no swizzle of its own takes the tensor map's. The mbarrier joins the arena.
gpu.module @tensor_map {
  // CHECK-LABEL: gpu.func @tensor_map
  gpu.func @tensor_map(%map: !map) kernel
      attributes {known_block_size = array<i32: 128, 1, 1>} {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %pad = kopt.smem.alloc : memref<1xi8, 3>
    // CHECK: offset = 1024 : i64, swizzle = 128
    %tile = kopt.smem.alloc : memref<8x64xf16, 3>
    // CHECK: {name = "mbarrier", offset = 2048 :
    %barrier = nvgpu.mbarrier.create -> !group
    nvgpu.tma.async.load %map[%c0, %c0], %barrier[%c0] to %tile : !map, !group -> memref<8x64xf16, 3>
    // CHECK: kopt.smem.load {{.*}} {swizzle_bits = array<i32: 3, 4, 3>}
    %x = kopt.smem.load %tile[%c1, %c0] : memref<8x64xf16, 3> -> f16
    gpu.return
  }
}

// -----

// The launch's bytes were all the view's, so it grows by the mbarrier.
// CHECK-LABEL: func.func @pays_for_mbarriers
func.func @pays_for_mbarriers(%wish: i32) {
  %c1 = arith.constant 1 : index
  %bytes = arith.constant 4096 : i32
  // CHECK: %[[BYTES:.*]] = arith.constant 4112 : i32
  // CHECK-NEXT: gpu.launch {{.*}} dynamic_shared_memory_size %[[BYTES]]
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c1, %sy = %c1, %sz = %c1)
             dynamic_shared_memory_size %bytes {
    %barrier = nvgpu.mbarrier.create -> <memorySpace = #gpu.address_space<workgroup>>
    %all = gpu.dynamic_shared_memory : memref<?xi8, #gpu.address_space<workgroup>>
    gpu.terminator
  }
  return
}

// -----

// CHECK-LABEL: func.func @stated_none
func.func @stated_none(%wish: i32) {
  %c1 = arith.constant 1 : index
  %bytes = arith.constant 0 : i32
  // CHECK: %[[BYTES:.*]] = arith.constant 8 : i32
  // CHECK-NEXT: gpu.launch {{.*}} dynamic_shared_memory_size %[[BYTES]]
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c1, %sy = %c1, %sz = %c1)
             dynamic_shared_memory_size %bytes {
    %barrier = nvgpu.mbarrier.create -> <memorySpace = #gpu.address_space<workgroup>>
    gpu.terminator
  }
  return
}

// -----

gpu.module @beside_an_external_array {
  memref.global "private" @all : memref<0xi8, 3>
  // CHECK-LABEL: gpu.func @beside_an_external_array
  gpu.func @beside_an_external_array() kernel
      attributes {known_block_size = array<i32: 128, 1, 1>} {
    %all = memref.get_global @all : memref<0xi8, 3>
    // CHECK: kopt.smem.alloc {is_static
    %barrier = nvgpu.mbarrier.create -> <memorySpace = #gpu.address_space<workgroup>>
    gpu.return
  }
}
