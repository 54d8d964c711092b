// RUN: %kopt-compile %s --emit sass | FileCheck %s --check-prefix SASS
// RUN: kopt compile %s --arch sm_120a | FileCheck %s --check-prefix TABLE
// RUN: kopt %s --kopt-pipeline=arch=sm_90a | FileCheck %s --check-prefix BINARY
// RUN: mlir-opt %s --load-dialect-plugin=%kopt-plugin --load-pass-plugin=%kopt-plugin \
// RUN:   --pass-pipeline='builtin.module(kopt-pipeline{arch=sm_90a})' | FileCheck %s --check-prefix BINARY
// RUN: %kopt-compile %s --emit mlir -o %t.mlir && kopt check %t.mlir | FileCheck %s --check-prefix TABLE

// RUN: not %kopt-compile %s --relocatable 2>&1 | FileCheck %s --check-prefix DROP -DCODE=C7504
// RUN: not %kopt-compile %s --ptxas-arg=-g 2>&1 | FileCheck %s --check-prefix DROP -DCODE=C7505
// RUN: not %kopt-compile %s --no-pin-registers 2>&1 | FileCheck %s --check-prefix DROP -DCODE=C7508
// RUN: %kopt-compile %s --relocatable --allow setmaxnreg-dropped 2>&1 | FileCheck %s --check-prefix ALLOW
// RUN: not kopt compile %s --arch sm_90 2>&1 | FileCheck %s --check-prefix PLAIN

// The pool shrinks with the entry count that a flag gives.
// RUN: not %kopt-compile %s --ptxas-arg=--maxrregcount=160 2>&1 | FileCheck %s --check-prefix POOL

// The cache must not answer the second run.
// RUN: %kopt-compile %s --mlir-print-ir-after=convert-kopt-to-nvvm 2>&1 | FileCheck %s --check-prefix DUMP
// RUN: %kopt-compile %s --mlir-print-ir-after=convert-kopt-to-nvvm 2>&1 | FileCheck %s --check-prefix DUMP

// DUMP: IR Dump After ConvertKoptToNVVM
// DUMP: nvvm.setmaxregister
// SASS-DAG: USETMAXREG.DEALLOC.CTAPOOL 0x28
// SASS-DAG: USETMAXREG.TRY_ALLOC.CTAPOOL UP{{[0-9]}}, 0xe8
// TABLE: registers 168 at entry
// TABLE-NEXT: setmaxnreg kept ({{.*}}), fits the pool
// BINARY: gpu.binary @kernels {kopt.report = "{{.*}}kept
// ALLOW: warning: ptxas removed setmaxnreg
// PLAIN: error: sm_90 has no setmaxnreg [setmaxnreg-unsupported]
// PLAIN: fix: compile for sm_90a
// POOL: 40 + 232 + 232 = 504, but the block owns 3 x 160 = 480
gpu.module @kernels {
  gpu.func @k(%out: memref<384xindex>) kernel attributes {known_block_size = array<i32: 384, 1, 1>} {
    %tid = gpu.thread_id x
    %c128 = arith.constant 128 : index
    %produces = arith.cmpi ult, %tid, %c128 : index
    scf.if %produces {
      // DROP-DAG: split.mlir:[[#@LINE+1]]:7: note: 'dec 40' is not in the machine code
      kopt.reg.dealloc 40
      memref.store %tid, %out[%tid] : memref<384xindex>
    } else {
      // DROP-DAG: split.mlir:{{[0-9]+}}:7: error: ptxas removed setmaxnreg from 'k': {{.*}} ([[CODE]]) [setmaxnreg-dropped]
      nvvm.setmaxregister increase 232
      memref.store %c128, %out[%tid] : memref<384xindex>
    }
    gpu.return
  }
}
