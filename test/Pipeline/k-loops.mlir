// RUN: kopt compile %s 2>&1 | FileCheck %s --implicit-check-not warning --implicit-check-not serialized
// RUN: sed '/skips its wait$/d' %s | not kopt compile - 2>&1 | FileCheck %s --check-prefix ONE-SIDE
// RUN: sed '/skips its release$/p' %s | not kopt compile - 2>&1 | FileCheck %s --check-prefix UNEVEN

// The obvious ways to write a K loop stay pipelined.

// ONE-SIDE: error: every thread of the role must run this op
// ONE-SIDE: A warpgroup with no work must wait and release too
// UNEVEN: error:

!tile = memref<128x64xbf16, 3>
!map = !kopt.tensor_map<128x64xbf16, swizzle = 128>
!ring = !kopt.ring<4 x (!tile)>
!sums = vector<64xf32>

gpu.module @kernels [#nvvm.target<chip = "sm_90a">] {
  func.func private @multiply(%tile: !tile, %so_far: !sums) -> !sums {
    %i0 = arith.constant 0 : index
    %matrix = kopt.smem.descriptor %tile[%i0, %i0] : !tile
    kopt.wgmma.fence none
    %more = kopt.wgmma bf16 %matrix, %matrix, %so_far depth 64 : i64, !sums
    kopt.wgmma.commit
    return %more : !sums
  }

  // CHECK-LABEL: for_from_zero (
  // CHECK: wgmma pipelined
  gpu.func @for_from_zero(%c: memref<?x?xf32>, %steps: i32) kernel
      attributes {known_block_size = array<i32: 128, 1, 1>} {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %tile = kopt.smem.alloc {swizzle = 128} : !tile
    %zeros = arith.constant dense<0.0> : !sums
    %issued:2 = scf.for %step = %c0 to %steps step %c1 iter_args(%one = %zeros, %other = %zeros) -> (!sums, !sums) : i32 {
      %first = func.call @multiply(%tile, %one) : (!tile, !sums) -> !sums
      %second = func.call @multiply(%tile, %other) : (!tile, !sums) -> !sums
      scf.yield %first, %second : !sums, !sums
    }
    %done:2 = kopt.wgmma.wait 0, %issued#0, %issued#1 : !sums, !sums
    %sums = arith.addf %done#0, %done#1 : !sums
    kopt.wgmma.store_global %sums, %c[%c0, %c0] : !sums -> memref<?x?xf32>
    gpu.return
  }

  // CHECK-LABEL: while_from_one (
  // CHECK: wgmma pipelined
  gpu.func @while_from_one(%c: memref<?x?xf32>, %steps: i32) kernel
      attributes {known_block_size = array<i32: 128, 1, 1>} {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %tile = kopt.smem.alloc {swizzle = 128} : !tile
    %ones = arith.constant dense<1.0> : !sums
    %issued:2 = scf.while (%step = %c0, %so_far = %ones) : (i32, !sums) -> (i32, !sums) {
      %goes_on = arith.cmpi slt, %step, %steps : i32
      scf.condition(%goes_on) %step, %so_far : i32, !sums
    } do {
    ^body(%step: i32, %so_far: !sums):
      %more = func.call @multiply(%tile, %so_far) : (!tile, !sums) -> !sums
      %next = arith.addi %step, %c1 : i32
      scf.yield %next, %more : i32, !sums
    }
    %sums = kopt.wgmma.wait 0, %issued#1 : !sums
    kopt.wgmma.store_global %sums, %c[%c0, %c0] : !sums -> memref<?x?xf32>
    gpu.return
  }

  // CHECK-LABEL: branch_from_zero (
  // CHECK: wgmma pipelined
  gpu.func @branch_from_zero(%c: memref<?x?xf32>, %works: i1) kernel
      attributes {known_block_size = array<i32: 128, 1, 1>} {
    %c0 = arith.constant 0 : i32
    %tile = kopt.smem.alloc {swizzle = 128} : !tile
    %zeros = arith.constant dense<0.0> : !sums
    %issued = scf.if %works -> !sums {
      %more = func.call @multiply(%tile, %zeros) : (!tile, !sums) -> !sums
      scf.yield %more : !sums
    } else {
      scf.yield %zeros : !sums
    }
    %sums = kopt.wgmma.wait 0, %issued : !sums
    kopt.wgmma.store_global %sums, %c[%c0, %c0] : !sums -> memref<?x?xf32>
    gpu.return
  }

  // CHECK-LABEL: warpgroup_with_no_rows (
  // CHECK: wgmma pipelined
  // CHECK: sync no fault
  gpu.func @warpgroup_with_no_rows(%a: !map, %c: memref<?x?xf32>, %steps: i32, %busy: index) kernel {
    %ring = kopt.ring.alloc : !ring
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    kopt.warp_specialize
    role "consumer" (%consumer) warpgroups 2 {
      %has_rows = arith.cmpi ult, %consumer, %busy : index
      %zeros = arith.constant dense<0.0> : !sums
      %sums = scf.for %step = %c0 to %steps step %c1 iter_args(%so_far = %zeros) -> !sums : i32 {
        %next = scf.if %has_rows -> !sums {
          %tile = kopt.ring.wait %ring : !ring
          %more = func.call @multiply(%tile, %so_far) : (!tile, !sums) -> !sums
          %done = kopt.wgmma.wait 0, %more : !sums
          kopt.ring.release %ring : !ring
          scf.yield %done : !sums
        } else {
          %unused = kopt.ring.wait %ring : !ring // skips its wait
          kopt.ring.release %ring : !ring // skips its release
          scf.yield %so_far : !sums
        }
        scf.yield %next : !sums
      }
      kopt.wgmma.store_global %sums, %c[%c0, %c0] : !sums -> memref<?x?xf32>
    }
    role "producer" warps 1 {
      scf.for %step = %c0 to %steps step %c1 : i32 {
        %tile = kopt.ring.acquire %ring : !ring
        kopt.tma.load %a[%c0, %c0], %tile : !map -> !tile
        kopt.ring.commit %ring : !ring
      }
    }
    gpu.return
  }
}
