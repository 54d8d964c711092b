gpu.module @kernels {
  gpu.func @stored(%out: memref<384xf32>) kernel {
    %tile = kopt.smem.alloc {name = "tile"} : memref<384xf32, 3>
    %thread = gpu.thread_id x
    kopt.warp_specialize
    role "producer" warpgroups 1 registers auto {
      %x = memref.load %out[%thread] : memref<384xf32>
      memref.store %x, %tile[%thread] : memref<384xf32, 3>
      gpu.barrier
    }
    role "consumer" warpgroups 2 registers auto {
      gpu.barrier
      %x = memref.load %tile[%thread] : memref<384xf32, 3>
      memref.store %x, %out[%thread] : memref<384xf32>
    }
    gpu.return
  }
}
