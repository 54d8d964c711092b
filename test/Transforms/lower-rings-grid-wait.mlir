// RUN: kopt run %s --arg 'in=f32[1,32]:iota' --arg 'out=f32[32]' --print out | FileCheck %s

// One thread runs a role that only starts copies. The others have waited too when they go on.
// CHECK: 0 1 2 3

!row = memref<32xf32, 3>
!ring = !kopt.ring<1 x (!row)>
!map = !kopt.tensor_map<1x32xf32>

gpu.module @kernels [#nvvm.target<chip = "sm_90a">] {
  gpu.func @k(%in: !map, %out: memref<32xf32>) kernel {
    %ring = kopt.ring.alloc : !ring
    %c0 = arith.constant 0 : i32
    %t = gpu.thread_id x
    kopt.warp_specialize
    role warps 1 {
      kopt.grid.wait
      %empty = kopt.ring.acquire %ring : !ring
      kopt.tma.load %in[%c0, %c0], %empty : !map -> !row
      kopt.ring.commit %ring : !ring
    }
    %zero = arith.constant 0.0 : f32
    memref.store %zero, %out[%t] : memref<32xf32>
    %full = kopt.ring.wait %ring : !ring
    %x = memref.load %full[%t] : !row
    memref.store %x, %out[%t] : memref<32xf32>
    gpu.return
  }
}
