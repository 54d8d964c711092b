// RUN: kopt %s -verify-diagnostics --kopt-check-tmem-uses

!b = memref<32x32xf32, 3>
!tile = memref<128x32xf32, 6>
!all = memref<128x128xf32, 6>

func.func @constant_start(%b: !b) {
  %all = kopt.tmem.alloc : !all
  %c2 = arith.constant 2 : index
  %c64 = arith.constant 64 : index
  %odd = kopt.tmem.view %all[%c2] : !all -> !tile
  %even = kopt.tmem.view %all[%c64] : !all -> !tile
  // expected-error @below {{the accumulator of an MMA must start at a multiple of 4 columns, got column 2}}
  kopt.tmem.mma %even, %b, %odd : !tile, !b -> !tile
  // expected-error @below {{operand A of an MMA must start at a multiple of 4 columns, got column 2}}
  kopt.tmem.mma %odd, %b, %even : !tile, !b -> !tile
  return
}

func.func @unknown_start(%b: !b, %start: index, %flag: i1) {
  %all = kopt.tmem.alloc : !all
  %a = kopt.tmem.alloc : !tile
  %view = kopt.tmem.view %all[%start] : !all -> !tile
  %sums = arith.select %flag, %a, %view : !tile
  // expected-error @below {{kopt cannot prove that from this view's index}}
  kopt.tmem.mma %a, %b, %sums : !tile, !b -> !tile
  return
}

func.func @views_that_add_up(%b: !b) {
  %all = kopt.tmem.alloc : !all
  %a = kopt.tmem.alloc : !tile
  %c2 = arith.constant 2 : index
  %outer = kopt.tmem.view %all[%c2] : !all -> memref<128x64xf32, 6>
  %sums = kopt.tmem.view %outer[%c2] : memref<128x64xf32, 6> -> !tile
  kopt.tmem.mma %a, %b, %sums : !tile, !b -> !tile
  return
}

func.func @start_that_a_loop_flips(%b: !b, %n: index) {
  %all = kopt.tmem.alloc : !all
  %a = kopt.tmem.alloc : !tile
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c32 = arith.constant 32 : index
  scf.for %i = %c0 to %n step %c1 iter_args(%start = %c0) -> index {
    %sums = kopt.tmem.view %all[%start] : !all -> !tile
    kopt.tmem.mma %a, %b, %sums : !tile, !b -> !tile
    %next = arith.xori %start, %c32 : index
    scf.yield %next : index
  }
  return
}
