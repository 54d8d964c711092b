// What --emit mlir writes for a program in upstream's ops goes through stock MLIR to LLVM IR.

// RUN: %kopt-compile %s --emit mlir 2> %t.said | mlir-opt --gpu-lower-to-nvvm-pipeline \
// RUN:   | mlir-translate --mlir-to-llvmir | FileCheck %s
// RUN: not grep swizzle-ignored %t.said

// The product's bytes are an external array's, so its mbarriers are static.
// CHECK: call ptr @mgpuTensorMapEncodeTiledMemref
// CHECK: call void @mgpuLaunchKernel({{.*}}, i32 32768,
// CHECK: call void @mgpuLaunchClusterKernel

!shared = memref<?xi8, #gpu.address_space<workgroup>>
!tile = memref<64x64xf16, #gpu.address_space<workgroup>>
!map = !nvgpu.tensormap.descriptor<tensor = memref<64x64xf16, 3>, swizzle = swizzle_128b, l2promo = none, oob = zero, interleave = none>
!barriers = !nvgpu.mbarrier.group<memorySpace = #gpu.address_space<workgroup>, num_barriers = 2>
!sums = !nvgpu.warpgroup.accumulator<fragmented = vector<64x64xf32>>
!operand = !nvgpu.warpgroup.descriptor<tensor = memref<64x64xf16, 3>>

memref.global "private" @staging : memref<0xf32, 3> {alignment = 16 : i64}
memref.global "private" @primes : memref<2xi32, 3> = dense<[2, 3]>

func.func @main(%in: memref<64x64xf16>, %out: memref<64x64xf32>, %words: memref<?xi32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c64 = arith.constant 64 : index
  %c128 = arith.constant 128 : index
  %c8192 = arith.constant 8192 : index
  %bytes = arith.constant 32768 : i32
  %unranked = memref.cast %in : memref<64x64xf16> to memref<*xf16>
  gpu.host_register %unranked : memref<*xf16>
  %map = nvgpu.tma.create.descriptor %unranked box[%c64, %c64] : memref<*xf16> -> !map
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c128, %sy = %c1, %sz = %c1)
             dynamic_shared_memory_size %bytes {
    %all = gpu.dynamic_shared_memory : !shared
    %a = memref.view %all[%c8192][] : !shared to !tile
    %full = nvgpu.mbarrier.create -> !barriers
    %leads = arith.cmpi eq, %tx, %c0 : index
    nvgpu.mbarrier.init %full[%c1], %c1, predicate = %leads : !barriers
    nvgpu.tma.prefetch.descriptor %map : !map
    gpu.barrier
    nvgpu.mbarrier.arrive.expect_tx %full[%c1], %c8192, predicate = %leads : !barriers
    nvgpu.tma.async.load %map[%c0, %c0], %full[%c1] to %a, predicate = %leads : !map, !barriers -> !tile
    %phase = arith.constant false
    nvgpu.mbarrier.try_wait.parity %full[%c1], %phase, %c8192 : !barriers
    %d = nvgpu.warpgroup.generate.descriptor %a, %map : !tile, !map -> !operand
    %zero = nvgpu.warpgroup.mma.init.accumulator -> !sums
    %sums = nvgpu.warpgroup.mma %d, %d, %zero {transposeB, waitGroup = 0} : !operand, !operand, !sums -> !sums
    gpu.barrier
    %start = memref.get_global @staging : memref<0xf32, 3>
    %result = memref.reinterpret_cast %start to offset: [0], sizes: [64, 64], strides: [64, 1]
        : memref<0xf32, 3> to memref<64x64xf32, 3>
    nvgpu.warpgroup.mma.store %sums, %result : !sums to memref<64x64xf32, 3>
    gpu.barrier
    memref.copy %result, %out : memref<64x64xf32, 3> to memref<64x64xf32>
    gpu.terminator
  }
  gpu.launch clusters(%cx, %cy, %cz) in (%kx = %c2, %ky = %c1, %kz = %c1)
             blocks(%bx, %by, %bz) in (%gx = %c2, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c2, %sy = %c1, %sz = %c1) {
    %primes = memref.get_global @primes : memref<2xi32, 3>
    %own = memref.load %primes[%tx] : memref<2xi32, 3>
    %sum = gpu.all_reduce add %own uniform {} : (i32) -> i32
    gpu.printf "%d\n", %sum : i32
    memref.store %sum, %words[%bx] : memref<?xi32>
    gpu.terminator
  }
  return
}
