// Host code in any dialect passes through, and so does a transform script.

// RUN: %kopt-compile %s --emit mlir | mlir-opt | FileCheck %s
// CHECK: async.execute
// CHECK: gpu.launch_func
// CHECK: tosa.abs
// CHECK: omp.parallel
// CHECK: gpu.binary
// CHECK: module attributes {transform.with_named_sequence}
// CHECK: transform.structured.match

// kopt knows each dialect that mlir-opt does, but for those of MLIR's own tests.
// RUN: mlir-opt --show-dialects | tr ',' '\n' | grep -v ^test > %t.stock
// RUN: kopt --show-dialects | tr ',' '\n' | grep -v ^kopt | diff - %t.stock

func.func @main(%t: tensor<4xf32>) -> tensor<4xf32> {
  %c1 = arith.constant 1 : index
  %done = async.execute {
    gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
               threads(%tx, %ty, %tz) in (%sx = %c1, %sy = %c1, %sz = %c1) {
      gpu.terminator
    }
    async.yield
  }
  %u = tosa.abs %t : (tensor<4xf32>) -> tensor<4xf32>
  omp.parallel { omp.terminator }
  return %u : tensor<4xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %found = transform.structured.match ops{["tosa.abs"]} in %root
        : (!transform.any_op) -> !transform.any_op
    transform.yield
  }
}
