// RUN: %kopt-compile %s --allow constant-written --emit ptx -o - | FileCheck %s --check-prefix PTX
// RUN: not %kopt-compile %s 2>&1 | FileCheck %s --check-prefix WRITTEN
// RUN: not kopt compile %s --arch sm_80 2>&1 | FileCheck %s --check-prefix OLD

// The mark lasts through lowered IR.
// RUN: %kopt-compile %s --emit nvvm -o %t.mlir
// RUN: kopt check %t.mlir --allow constant-written --kernel early --grid 1 --arg 'w=f32[32]' --arg 'y=f32[32]' | FileCheck %s
// RUN: sed 's/%%w: memref<32xf32> {kopt.constant}/%%w: memref<32xf32>/' %s \
// RUN:   | not kopt check - --arch sm_90a --kernel early --grid 1 --arg 'w=f32[32]' --arg 'y=f32[32]' 2>&1 \
// RUN:   | FileCheck %s --check-prefix UNMARKED
// RUN: sed 's/kopt.constant/kopt.const/' %s | not %kopt-compile - 2>&1 | FileCheck %s --check-prefix MISSPELT
// RUN: sed 's/%%x: f32/& {kopt.constant}/' %s | not %kopt-compile - 2>&1 | FileCheck %s --check-prefix SCALAR

// CHECK: sync no fault
// MISSPELT: unknown argument attribute 'kopt.const'; did you mean 'kopt.constant'?
// SCALAR: kopt.constant takes no value, and marks an array of a kernel; argument 1 of 'writes' has the type f32

gpu.module @kernels {
  gpu.func @early(%w: memref<32xf32> {kopt.constant}, %y: memref<32xf32>) kernel
      attributes {known_block_size = array<i32: 32, 1, 1>} {
    // PTX: griddepcontrol.launch_dependents
    kopt.grid.release
    %t = gpu.thread_id x
    // UNMARKED: :[[@LINE+1]]:10: error: {{.*}} reads {{.*}}'w'{{.*}} [dependency-wait-missing]
    %x = memref.load %w[%t] : memref<32xf32>
    // PTX: griddepcontrol.wait
    // OLD: constant-arrays.mlir:[[@LINE+1]]:5: error: {{.*}} is not available on sm_80
    kopt.grid.wait
    memref.store %x, %y[%t] : memref<32xf32>
    gpu.return
  }

  // WRITTEN: constant-arrays.mlir:[[@LINE+1]]:3: error: 'writes' writes 'table', which is marked kopt.constant [constant-written]
  gpu.func @writes(%table: memref<32xf32> {kopt.constant}, %x: f32) kernel
      attributes {known_block_size = array<i32: 32, 1, 1>} {
    %t = gpu.thread_id x
    memref.store %x, %table[%t] : memref<32xf32>
    gpu.return
  }
}
