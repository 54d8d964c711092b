// DEFINE: %{run} = kopt run %s --arch sm_90a --quiet --arg factor=2
// RUN: %{run} --arg 'in=f32[2,3]:iota' --arg 'out=f32[2,3]' --print out --save out=%t.npy | FileCheck %s
// CHECK:      out = f32[2,3]
// CHECK-NEXT:   0 2 4
// CHECK-NEXT:   6 8 10

// RUN: %{run} --arg in=@%t.npy --arg out=same:in --print 0 --json | FileCheck %s --check-prefix=SAME
// SAME: "verdict": "safe"
// SAME: "printed": {
// SAME-NEXT: "0": [0, 4, 8, 12, 16, 20]

// RUN: %{run} --arg 'in=f32[1,4]:0.1,-inf,nan,1e30' --arg 'out=f32[1,4]' --view in=offset=5,strides=9x2 --print out \
// RUN:   | FileCheck %s --check-prefix=VIEW
// VIEW: 0.2 -inf nan 2e+30

// RUN: rm -f %t.none
// RUN: not %{run} --arg 'in=f32[2,3]:ones' --arg 'out=f32[1,3]' --save out=%t.none 2>&1 | FileCheck %s --check-prefix=BOUNDS
// RUN: not test -e %t.none
// BOUNDS: arrays.mlir:[[#@LINE+42]]:{{.*}} error: block 0, thread 0 writes element 3 of 'out', which has 3 [global-out-of-bounds]

// RUN: not %{run} --arg 'in=f32[2,3]:ones' --arg 'out=f32[2,3]' --save out=%t.none --html %t.missing/page.html 2>&1 \
// RUN:   | FileCheck %s --check-prefix=UNWRITABLE
// RUN: not %{run} --arg 'in=f32[2,3]:ones' --arg 'out=f32[2,3]' --save out=%t.none --save in=%t.missing/in.npy 2>&1 \
// RUN:   | FileCheck %s --check-prefix=UNWRITABLE
// RUN: not test -e %t.none
// UNWRITABLE: error: cannot write '{{.*}}.missing/

// RUN: not %{run} --arg 'in=f16[2,3]' 2>&1 | FileCheck %s --check-prefix=TYPE
// TYPE: --arg in=f16[2,3]: 'scale' takes elements of f32 there, got f16[2,3]
// RUN: not %{run} --arg 'in=f32[6]' 2>&1 | FileCheck %s --check-prefix=SHAPE
// SHAPE: --arg in=f32[6]: 'scale' takes the shape [?,?] there, got f32[6]
// RUN: not %{run} --arg 'in=f32[2,3]:1,2' 2>&1 | FileCheck %s --check-prefix=COUNT
// COUNT: --arg: in: f32[2,3] needs 6 values, got 2
// RUN: not %{run} --arg in=@%s 2>&1 | FileCheck %s --check-prefix=FILE
// FILE: --arg in=@{{.*}} it is not a .npy file
// RUN: not %{run} --arg 'in=f32[2,2]:@%t.npy' 2>&1 | FileCheck %s --check-prefix=SIZE
// SIZE: holds f32[2,3], which differs in size from f32[2,2]
// RUN: not %{run} --arg 'in=f32[2,3]' 2>&1 | FileCheck %s --check-prefix=MISSING
// MISSING: to run 'scale', kopt needs 'out'
// RUN: not %{run} --arg 'in=f32[1000000,1000000]' 2>&1 | FileCheck %s --check-prefix=HUGE
// HUGE: an array can have less than 512 GiB
// RUN: not %{run} --arg 'in=f32[2,3]' --arg 'out=f32[2,3]' --view out=strides=4x1 2>&1 | FileCheck %s --check-prefix=DENSE
// DENSE: 'scale' takes a dense array there
// RUN: not %{run} --arg 'in=f32[2,3]' --arg 'out=f32[2,3]' --print factor 2>&1 | FileCheck %s --check-prefix=SCALAR
// SCALAR: --print factor: no --arg gives an array there

!view = memref<?x?xf32, strided<[?, ?], offset: ?>>
gpu.module @kernels {
  gpu.func @scale(%in: !view, %out: memref<?x?xf32>, %factor: bf16) kernel
      attributes {known_block_size = array<i32: 1, 1, 1>} {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %rows = memref.dim %in, %c0 : !view
    %columns = memref.dim %in, %c1 : !view
    %wide = arith.extf %factor : bf16 to f32
    scf.for %row = %c0 to %rows step %c1 {
      scf.for %column = %c0 to %columns step %c1 {
        %x = memref.load %in[%row, %column] : !view
        %y = arith.mulf %x, %wide : f32

        memref.store %y, %out[%row, %column] : memref<?x?xf32>
      }
    }
    gpu.return
  }
}
