// RUN: kopt %s -split-input-file --kopt-plan-smem=arch=sm_90a | FileCheck %s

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

// CHECK-LABEL: func.func @launches
func.func @launches(%wish: i32) {
  %c1 = arith.constant 1 : index
  // CHECK: %[[BYTES:.*]] = arith.constant 400 : i32
  // CHECK: dynamic_shared_memory_size %[[BYTES]]
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c1, %sy = %c1, %sz = %c1) {
    %a = kopt.smem.alloc : memref<100xf32, 3>
    gpu.terminator
  }
  // CHECK: %[[ENOUGH:.*]] = arith.maxsi %arg0
  // CHECK: dynamic_shared_memory_size %[[ENOUGH]]
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c1, %sy = %c1, %sz = %c1)
             dynamic_shared_memory_size %wish {
    %a = kopt.smem.alloc : memref<100xf32, 3>
    gpu.terminator
  }
  return
}
