// RUN: kopt %s | kopt --emit-bytecode | kopt --mlir-print-op-generic | kopt | FileCheck %s --check-prefix SAME
// RUN: kopt compile %s --emit ptx -o - | FileCheck %s

!tile = memref<2x32x64xf16, 3>
!ring = !kopt.ring<1 x (!tile)>
!map = !kopt.tensor_map<8x64xf16, swizzle = 128>

gpu.module @kernels [#nvvm.target<chip = "sm_90a">] {
  gpu.func @k(%in: !map, %out: !map) kernel attributes {known_block_size = array<i32: 32, 1, 1>} {
    // SAME: kopt.tma.prefetch %arg0 :
    // CHECK: prefetch{{.*}}.tensormap
    kopt.tma.prefetch %in : !map
    %ring = kopt.ring.alloc : !ring
    %c0 = arith.constant 0 : i32
    %c8 = arith.constant 8 : i32
    %empty = kopt.ring.acquire %ring : !ring
    // SAME: kopt.tma.load %arg0[%c0_i32, %c0_i32], %{{.*}}[%c8_i32] {cache = "evict_first"} :
    // CHECK: createpolicy.fractional.L2::evict_first.b64 [[FIRST:%rd[0-9]+]]
    // CHECK-COUNT-2: cp.async.bulk.tensor{{.*}}.L2::cache_hint {{.*}}, [[FIRST]];
    kopt.tma.load %in[%c0, %c0], %empty[%c8] {cache = "evict_first"} : !map -> !tile
    // Only the boxes' bytes are expected, and not the whole tile's.
    // CHECK: mov.b32 [[BYTES:%r[0-9]+]], 2048;
    // CHECK: mbarrier.arrive.expect_tx{{.*}}, [[BYTES]];
    kopt.ring.commit %ring : !ring
    %full = kopt.ring.wait %ring : !ring
    // SAME: kopt.tma.store %{{.*}}[%c8_i32], %arg1[%c0_i32, %c0_i32] {cache = "evict_last", reduce = "max"} :
    // CHECK: createpolicy.fractional.L2::evict_last
    // CHECK-COUNT-2: cp.reduce.async.bulk.tensor.2d.global.shared::cta.max{{.*}}.L2::cache_hint
    kopt.tma.store %full[%c8], %out[%c0, %c0] {reduce = "max", cache = "evict_last"} : !tile -> !map
    gpu.return
  }
}
