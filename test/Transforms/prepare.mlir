// RUN: kopt %s -split-input-file --kopt-prepare=arch=90A | FileCheck %s

// Two launches become two kernels of one module, and keep their attributes.
// CHECK: gpu.launch_func @[[M:.*]]::@main_kernel blocks
// CHECK: gpu.launch_func @[[M]]::@main_kernel_1 blocks
// CHECK: gpu.module @[[M]] [#nvvm.target<{{.*}}chip = "sm_90a"
// CHECK: gpu.func @main_kernel({{.*}} nvvm.minctasm = 2
// CHECK-NOT: gpu.module
// CHECK: gpu.func @main_kernel_1(
func.func @main() {
  %c1 = arith.constant 1 : index
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c1, %sy = %c1, %sz = %c1) {
    gpu.terminator
  } {nvvm.minctasm = 2 : i32}
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c1, %sy = %c1, %sz = %c1) {
    gpu.terminator
  }
  return
}

// -----

// Concatenated and nested modules are merged, and each call keeps its callee.
// CHECK: gpu.module @kernels [
// CHECK: gpu.func @k()
// CHECK-NEXT: func.call @helper()
// CHECK: gpu.func @k_1()
// CHECK-NEXT: func.call @helper_1()
module {
  gpu.module @kernels {
    func.func @helper() { return }
    gpu.func @k() kernel {
      func.call @helper() : () -> ()
      gpu.return
    }
  }
}
module {
  module {
    gpu.module @kernels {
      func.func @helper() { return }
      gpu.func @k() kernel {
        func.call @helper() : () -> ()
        gpu.return
      }
    }
  }
}

// -----

// CHECK: gpu.module @kernels [
// CHECK-NEXT: llvm.func @loose
llvm.func @loose() attributes {nvvm.kernel} {
  llvm.return
}
