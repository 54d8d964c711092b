// RUN: kopt %s -kopt-lower-rings | FileCheck %s --implicit-check-not=tcgen05.commit
// RUN: kopt compile %s --arch sm_100a --allow smem-race --json -o %t | FileCheck %s --check-prefix REPORT

// The tensor cores order only MMAs with the same sums. A commit starts each wait.
// REPORT-NOT: smem-race

!a = memref<128x32xf32, 3>
!b = memref<32x32xf32, 3>
!sums = memref<128x32xf32, 6>
!all = memref<128x128xf32, 6>

gpu.module @kernels {
  // CHECK-LABEL: @sums_become_a(
  gpu.func @sums_become_a() kernel attributes {known_block_size = array<i32: 128, 1, 1>} {
    %a = kopt.smem.alloc {swizzle = 128} : !a
    %b = kopt.smem.alloc {swizzle = 128} : !b
    %first = kopt.tmem.alloc : !sums
    %second = kopt.tmem.alloc : !sums
    // CHECK: kopt.tmem.mma
    kopt.tmem.mma %a, %b, %first : !a, !b -> !sums
    // CHECK: tcgen05.commit
    // CHECK: kopt.tmem.mma
    kopt.tmem.mma %first, %b, %second : !sums, !b -> !sums
    // CHECK: tcgen05.commit
    kopt.tmem.wait
    gpu.return
  }

  // The next iteration overwrites the A that the last one reads.
  // CHECK-LABEL: @a_becomes_sums(
  gpu.func @a_becomes_sums(%n: index) kernel attributes {known_block_size = array<i32: 128, 1, 1>} {
    %a = kopt.smem.alloc {swizzle = 128} : !a
    %b = kopt.smem.alloc {swizzle = 128} : !b
    %first = kopt.tmem.alloc : !sums
    %second = kopt.tmem.alloc : !sums
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    scf.for %i = %c0 to %n step %c1 {
      // CHECK: tcgen05.commit
      // CHECK: kopt.tmem.mma
      kopt.tmem.mma %a, %b, %first : !a, !b -> !sums
      // CHECK: tcgen05.commit
      kopt.tmem.wait
      // CHECK: kopt.tmem.mma
      kopt.tmem.mma %first, %b, %second : !sums, !b -> !sums
    }
    // CHECK: tcgen05.commit
    kopt.tmem.wait
    gpu.return
  }

  // CHECK-LABEL: @same_sums_or_apart(
  gpu.func @same_sums_or_apart() kernel attributes {known_block_size = array<i32: 128, 1, 1>} {
    %b = kopt.smem.alloc {swizzle = 128} : !b
    %all = kopt.tmem.alloc : !all
    %c0 = arith.constant 0 : index
    %c32 = arith.constant 32 : index
    %c64 = arith.constant 64 : index
    %c128 = arith.constant 128 : index
    %left = kopt.tmem.view %all[%c32] : !all -> !sums
    scf.for %i = %c0 to %c128 step %c64 {
      %sums = kopt.tmem.view %all[%i] : !all -> !sums
      // CHECK-COUNT-2: kopt.tmem.mma
      kopt.tmem.mma %left, %b, %sums : !sums, !b -> !sums
      kopt.tmem.mma %left, %b, %sums : !sums, !b -> !sums
    }
    // CHECK: tcgen05.commit
    kopt.tmem.wait
    gpu.return
  }

  // CHECK-LABEL: @sums_that_overlap(
  gpu.func @sums_that_overlap(%flag: i1) kernel attributes {known_block_size = array<i32: 128, 1, 1>} {
    %a = kopt.smem.alloc {swizzle = 128} : !a
    %b = kopt.smem.alloc {swizzle = 128} : !b
    %all = kopt.tmem.alloc : !all
    %other = kopt.tmem.alloc : !sums
    %c0 = arith.constant 0 : index
    %c16 = arith.constant 16 : index
    %first = kopt.tmem.view %all[%c0] : !all -> !sums
    %shifted = kopt.tmem.view %all[%c16] : !all -> !sums
    %second = arith.select %flag, %other, %shifted : !sums
    // CHECK: kopt.tmem.mma
    kopt.tmem.mma %a, %b, %first : !a, !b -> !sums
    // CHECK: tcgen05.commit
    // CHECK: kopt.tmem.mma
    kopt.tmem.mma %a, %b, %second : !a, !b -> !sums
    // CHECK: tcgen05.commit
    kopt.tmem.wait
    gpu.return
  }
}
