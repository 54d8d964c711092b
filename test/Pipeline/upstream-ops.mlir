// Kernels in upstream's own style compile with no edit.

// RUN: rm -rf %t && split-file %s %t && cd %t

//--- nvgpu.mlir
// The launch captures a tensor map, and its callee allocates.
// RUN: %kopt-compile nvgpu.mlir --smem-layout pack 2>&1 | FileCheck %s --check-prefix NVGPU
// RUN: %kopt-compile nvgpu.mlir --emit mlir | kopt | FileCheck %s --check-prefix HOST --implicit-check-not @stage
// NVGPU: wgmma pipelined
// NVGPU: 0 B static + 16392 B dynamic
// HOST: gpu.launch_func {{.*}} dynamic_shared_memory_size
!tile = memref<64x64xf16, 3>
!map = !nvgpu.tensormap.descriptor<tensor = !tile, swizzle = swizzle_128b, l2promo = none, oob = zero, interleave = none>
!group = !nvgpu.mbarrier.group<memorySpace = #gpu.address_space<workgroup>>
!operand = !nvgpu.warpgroup.descriptor<tensor = !tile>
!sums = !nvgpu.warpgroup.accumulator<fragmented = vector<64x64xf32>>

func.func private @stage(%map: !map) -> !tile {
  %c0 = arith.constant 0 : index
  %c128 = arith.constant 128 : index
  %even = arith.constant false
  %tile = kopt.smem.alloc : !tile
  %full = nvgpu.mbarrier.create -> !group
  %c1 = arith.constant 1 : index
  %bytes = arith.constant 8192 : index
  %thread = gpu.thread_id x
  %leads = arith.cmpi eq, %thread, %c0 : index
  scf.if %leads {
    nvgpu.mbarrier.init %full[%c0], %c1 : !group
    nvgpu.mbarrier.arrive.expect_tx %full[%c0], %bytes : !group
    nvgpu.tma.async.load %map[%c0, %c0], %full[%c0] to %tile : !map, !group -> !tile
  }
  gpu.barrier
  nvgpu.mbarrier.try_wait.parity %full[%c0], %even, %c128 : !group
  return %tile : !tile
}

func.func @main(%map: !map) {
  %c1 = arith.constant 1 : index
  %c128 = arith.constant 128 : index
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c128, %sy = %c1, %sz = %c1) {
    %tile = func.call @stage(%map) : (!map) -> !tile
    %result = memref.alloc() : memref<64x64xf32, 3>
    %operand = nvgpu.warpgroup.generate.descriptor %tile, %map : !tile, !map -> !operand
    %zero = nvgpu.warpgroup.mma.init.accumulator -> !sums
    %sums = nvgpu.warpgroup.mma %operand, %operand, %zero {transposeB, waitGroup = 0}
        : !operand, !operand, !sums -> !sums
    gpu.barrier
    nvgpu.warpgroup.mma.store %sums, %result : !sums to memref<64x64xf32, 3>
    gpu.terminator
  }
  return
}

//--- mixed.mlir
// RUN: %kopt-compile mixed.mlir | FileCheck %s --check-prefix MIXED
// MIXED: setmaxnreg kept ({{.*}}), fits the pool
gpu.module @kernels {
  gpu.func @k(%data: memref<16x16xi32>) kernel attributes {known_block_size = array<i32: 384, 1, 1>} {
    %c0 = arith.constant 0 : index
    %lane = arith.constant 3 : i32
    %warp = gpu.subgroup_id : index
    affine.if affine_set<(w) : (3 - w >= 0)>(%warp) {
      kopt.reg.dealloc 40
    } else {
      kopt.reg.alloc 232
      %block = vector.transfer_read %data[%warp, %c0], %lane : memref<16x16xi32>, vector<2x4xi32>
      %corner = vector.extract %block[1, 3] : i32 from vector<2x4xi32>
      %sum = gpu.subgroup_reduce add %corner uniform : (i32) -> i32
      %third = gpu.subgroup_broadcast %sum, specific_lane %lane : i32
      memref.store %third, %data[%warp, %c0] : memref<16x16xi32>
    }
    gpu.return
  }
}
