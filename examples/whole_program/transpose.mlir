// A host program and its kernel. TMA loads a swizzled tile, and the kernel writes its transpose.
// The program's exit status is 0 if every element is right.
!map = !nvgpu.tensormap.descriptor<tensor = memref<64x32xf32, 3>, swizzle = swizzle_128b,
                                   l2promo = none, oob = zero, interleave = none>
!barrier = !nvgpu.mbarrier.group<memorySpace = #gpu.address_space<workgroup>>
!bytes = memref<?xi8, #gpu.address_space<workgroup>>
!tile = memref<64x32xf32, #gpu.address_space<workgroup>>

func.func @main() -> i32 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c32 = arith.constant 32 : index
  %c64 = arith.constant 64 : index
  %given = memref.alloc() : memref<64x32xf32>
  %expected = memref.alloc() : memref<32x64xf32>
  %result = memref.alloc() : memref<32x64xf32>
  linalg.map outs(%given : memref<64x32xf32>) (%old: f32) {
    %row = linalg.index 0 : index
    %column = linalg.index 1 : index
    %number = affine.apply affine_map<(r, c) -> (32 * r + c)>(%row, %column)
    %integer = arith.index_cast %number : index to i32
    %value = arith.sitofp %integer : i32 to f32
    linalg.yield %value : f32
  }
  linalg.transpose ins(%given : memref<64x32xf32>) outs(%expected : memref<32x64xf32>)
      permutation = [1, 0]

  %t0 = gpu.wait async
  %in, %t1 = gpu.alloc async [%t0] () : memref<64x32xf32>
  %out, %t2 = gpu.alloc async [%t1] () : memref<32x64xf32>
  %t3 = gpu.memcpy async [%t2] %in, %given : memref<64x32xf32>, memref<64x32xf32>
  gpu.wait [%t3]
  %unranked = memref.cast %in : memref<64x32xf32> to memref<*xf32>
  %map = nvgpu.tma.create.descriptor %unranked box[%c64, %c32] : memref<*xf32> -> !map

  // This size covers only the tile. kopt adds the bytes of the mbarrier.
  %size = arith.constant 8192 : i32
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%thread, %ty, %tz) in (%sx = %c64, %sy = %c1, %sz = %c1)
             dynamic_shared_memory_size %size {
    %bytes = gpu.dynamic_shared_memory : !bytes
    %tile = memref.view %bytes[%c0][] : !bytes to !tile
    %full = nvgpu.mbarrier.create -> !barrier
    %leads = arith.cmpi eq, %thread, %c0 : index
    scf.if %leads {
      %coming = arith.constant 8192 : index
      nvgpu.mbarrier.init %full[%c0], %c1 : !barrier
      nvvm.fence.proxy {kind = #nvvm.proxy_kind<async.shared>, space = #nvvm.shared_space<cta>}
      nvgpu.mbarrier.arrive.expect_tx %full[%c0], %coming : !barrier
      nvgpu.tma.async.load %map[%c0, %c0], %full[%c0] to %tile : !map, !barrier -> !tile
    }
    gpu.barrier
    %phase = arith.constant false
    %ticks = arith.constant 10000000 : index
    nvgpu.mbarrier.try_wait.parity %full[%c0], %phase, %ticks : !barrier
    scf.for %column = %c0 to %c32 step %c1 {
      // kopt takes the tile's swizzle from the tensor map.
      %value = kopt.smem.load %tile[%thread, %column] : !tile -> f32
      memref.store %value, %out[%column, %thread] : memref<32x64xf32>
    }
    gpu.terminator
  }

  %t4 = gpu.wait async
  %t5 = gpu.memcpy async [%t4] %result, %out : memref<32x64xf32>, memref<32x64xf32>
  gpu.wait [%t5]
  %none = arith.constant false
  %anyWrong = affine.for %i = 0 to 2048 iter_args(%soFar = %none) -> i1 {
    %a = affine.load %result[%i floordiv 64, %i mod 64] : memref<32x64xf32>
    %b = affine.load %expected[%i floordiv 64, %i mod 64] : memref<32x64xf32>
    %differs = arith.cmpf une, %a, %b : f32
    %either = arith.ori %soFar, %differs : i1
    affine.yield %either : i1
  }
  %status = arith.extui %anyWrong : i1 to i32
  return %status : i32
}
