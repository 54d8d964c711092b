// RUN: %kopt-compile %s 2>&1 | FileCheck %s --implicit-check-not=loop-not-unrolled]
// RUN: %kopt-compile %s --emit llvm -o %t 2>&1 | FileCheck %s
// RUN: not %kopt-compile %s --deny loop-not-unrolled

#full = #llvm.loop_annotation<unroll = <full = true>>

gpu.module @kernels {
  func.func @fill(%out: memref<?xindex>, %n: index) {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    scf.for %i = %c0 to %n step %c1 {
      memref.store %i, %out[%i] : memref<?xindex>
    } {loop_annotation = #full}
    return
  }

  gpu.func @constant_after_inlining(%out: memref<?xindex>) kernel {
    %c8 = arith.constant 8 : index
    func.call @fill(%out, %c8) : (memref<?xindex>, index) -> ()
    gpu.return
  }

  gpu.func @bound_from_the_launch(%out: memref<?xindex>, %n: index) kernel {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    // CHECK: unroll.mlir:[[@LINE+1]]:5: warning: this loop is marked for full unrolling, but LLVM did not fully unroll it [loop-not-unrolled]
    scf.for %i = %c0 to %n step %c1 {
      memref.store %i, %out[%i] : memref<?xindex>
    } {loop_annotation = #full}
    gpu.return
  }

  gpu.func @too_many_iterations(%out: memref<?xindex>) kernel {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %n = arith.constant 100000000 : index
    // CHECK: unroll.mlir:[[@LINE+1]]:5: warning: {{.*}} [loop-not-unrolled]
    scf.for %i = %c0 to %n step %c1 {
      memref.store %i, %out[%i] : memref<?xindex>
    } {loop_annotation = #full}
    gpu.return
  }
}
