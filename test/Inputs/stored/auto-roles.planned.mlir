module attributes {gpu.container_module} {
  gpu.module @kernels [#nvvm.target<O = 3, chip = "sm_90a", verifyTarget = false>] {
    gpu.func @stored(%arg0: memref<384xf32>) kernel attributes {kopt.pool = {verdict = "safe", warpgroups = [array<i32: 168>, array<i32: 168>, array<i32: 168>]}, kopt.roles = {registers = array<i32: 0, 0>, warpgroups = array<i32: 1, 2>}, kopt.smem_plan = {alignment = 4 : i64, buffers = [{alignment = 4 : i64, at = "auto-roles.mlir:3:13", lifetime = array<i32: 23, 29>, name = "tile", offset = 0 : i64, size = 1536 : i64}], bytes = 1536 : i64, layout = "bump"}, nvvm.minctasm = 1 : i32, nvvm.reqntid = array<i32: 384, 1, 1>} {
      %0 = kopt.smem.alloc {name = "tile", offset = 0 : i64} : memref<384xf32, 3>
      %thread_id_x = gpu.thread_id  x
      %thread_id_z = gpu.thread_id  z
      %block_dim_y = gpu.block_dim  y
      %1 = arith.muli %thread_id_z, %block_dim_y : index
      %thread_id_y = gpu.thread_id  y
      %2 = arith.addi %1, %thread_id_y : index
      %block_dim_x = gpu.block_dim  x
      %3 = arith.muli %2, %block_dim_x : index
      %thread_id_x_0 = gpu.thread_id  x
      %4 = arith.addi %3, %thread_id_x_0 : index
      %5 = arith.index_castui %4 : index to i32
      %c128_i32 = arith.constant 128 : i32
      %6 = arith.divui %5, %c128_i32 : i32
      %c0_i32 = arith.constant 0 : i32
      %c32_i32 = arith.constant 32 : i32
      %shuffleResult, %valid = gpu.shuffle  idx %6, %c0_i32, %c32_i32 : i32
      %c1_i32 = arith.constant 1 : i32
      %7 = arith.cmpi ult, %shuffleResult, %c1_i32 : i32
      scf.if %7 {
        kopt.reg.alloc 168 {kopt.role = 0 : i32}
        %8 = memref.load %arg0[%thread_id_x] : memref<384xf32>
        memref.store %8, %0[%thread_id_x] : memref<384xf32, 3>
        gpu.barrier
      } else {
        kopt.reg.alloc 168 {kopt.role = 1 : i32}
        gpu.barrier
        %8 = memref.load %0[%thread_id_x] : memref<384xf32, 3>
        memref.store %8, %arg0[%thread_id_x] : memref<384xf32>
      }
      gpu.return
    }
  }
}

