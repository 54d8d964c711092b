// A requirement turns a conditional kernel into a safe one, and costs no instruction.
//
// RUN: kopt compile %s --arch sm_90a --no-line-info -o %t.with 2>&1 | FileCheck %s --implicit-check-not=warning
// CHECK: sync safe on any launch
// CHECK: requires rows is even: 100% {of} "$time", ü

// RUN: sed '/^ *kopt.require/d' %s | kopt compile - --arch sm_90a --no-line-info -o %t.without 2>&1 | FileCheck %s --check-prefix WITHOUT
// WITHOUT: warning: warps 4-7 ('consumer') wait forever {{.*}} the counts disagree: {{[0-9]+}} commits, {{[0-9]+}} wait{{s?}} [sync-deadlock]
// WITHOUT: note: the kernel hangs if rows is odd, and does not with grid 1, rows=
// WITHOUT: fix: {{.*}} say so with kopt.require
// WITHOUT: sync conditional

// RUN: kopt compile %s --arch sm_90a --emit sass | grep ';' > %t.with
// RUN: sed '/^ *kopt.require/d' %s | kopt compile - --arch sm_90a --emit sass | grep ';' > %t.without
// RUN: diff %t.with %t.without

// The PTX keeps it, so a launch that breaks it is refused there too.
// RUN: kopt compile %s --arch sm_90a --emit ptx -o %t.ptx
// RUN: not kopt check %t.ptx --grid 1 --arg 0=7 2>&1 | FileCheck %s --check-prefix GIVEN
// RUN: not kopt check %s --arch sm_90a --grid 1 --arg rows=7 2>&1 | FileCheck %s --check-prefix GIVEN
// RUN: kopt check %s --arch sm_90a --grid 1 --arg rows=8

// RUN: kopt compile %s --arch sm_90a --emit nvvm | kopt check - 2>&1 | FileCheck %s

!ring = !kopt.ring<2 x (memref<128xf32, 3>)>
gpu.module @kernels {
  gpu.func @pairs(%rows: i32) kernel {
    %ring = kopt.ring.alloc {name = "rows"} : !ring
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %odd = arith.andi %rows, %c1 : i32
    %is_even = arith.cmpi eq, %odd, %c0 : i32
    // GIVEN: require.mlir:[[#@LINE+1]]:5: error: the given launch breaks the requirement 'rows is even: {{.*}}' [launch-invalid]
    kopt.require %is_even, "rows is even: 100% {of} \"$time\", ü"
    kopt.warp_specialize
    role "producer" warpgroups 1 {
      %even = arith.constant -2 : i32
      %rounded = arith.andi %rows, %even : i32
      scf.for %row = %c0 to %rounded step %c1 : i32 {
        %tile = kopt.ring.acquire %ring : !ring
        kopt.ring.commit %ring : !ring
      }
    }
    role "consumer" warpgroups 1 {
      scf.for %row = %c0 to %rows step %c1 : i32 {
        %tile = kopt.ring.wait %ring : !ring
        kopt.ring.release %ring : !ring
      }
    }
    gpu.return
  }
}
