// One warpgroup gives up registers and fills a tile. Two others take them and read it.
gpu.module @kernels {
  gpu.func @double(%in: memref<128xf32>, %out: memref<384xf32>) kernel {
    %tile = kopt.smem.alloc {name = "tile"} : memref<128xf32, 3>
    %thread = gpu.thread_id x
    %c128 = arith.constant 128 : index
    %slot = arith.remui %thread, %c128 : index
    kopt.warp_specialize
    role "producer" warpgroups 1 registers 40 {
      %x = memref.load %in[%slot] : memref<128xf32>
      memref.store %x, %tile[%slot] : memref<128xf32, 3>
      gpu.barrier
    }
    role "consumer" warpgroups 2 registers 232 {
      gpu.barrier
      %x = memref.load %tile[%slot] : memref<128xf32, 3>
      %y = arith.addf %x, %x : f32
      memref.store %y, %out[%thread] : memref<384xf32>
    }
    gpu.return
  }
}
