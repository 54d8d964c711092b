// A finding is an MLIR diagnostic, at the location of the frontend's op.
// RUN: %toyc %s --toy-lower --kopt-plan-smem=arch=sm_90a -verify-diagnostics

gpu.module @kernels {
  gpu.func @too_large() kernel {
    // expected-error @below {{[smem-capacity]}}
    // expected-note @below {{'scratch' takes 400000 bytes}}
    %all = "toy.scratch"() : () -> memref<100000xf32, 3>
    gpu.return
  }
}
