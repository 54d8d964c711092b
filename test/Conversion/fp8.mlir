// RUN: %kopt-compile %s --emit ptx | FileCheck %s

// A pair takes one instruction, and a value past the largest overflows.
gpu.module @m {
  // CHECK-LABEL: .entry narrow
  // CHECK: cvt.rn.satfinite.e4m3x2.f32
  // CHECK-NOT: cvt.rn.satfinite
  // CHECK: setp.gt.f32 {{.*}} 0f43E80000;
  gpu.func @narrow(%x: vector<2xf32>, %out: memref<vector<2xf8E4M3FN>>) kernel {
    %y = arith.truncf %x : vector<2xf32> to vector<2xf8E4M3FN>
    memref.store %y, %out[] : memref<vector<2xf8E4M3FN>>
    gpu.return
  }
  // CHECK-LABEL: .entry widen
  // CHECK: cvt.rn.f16x2.e5m2x2
  gpu.func @widen(%x: f8E5M2, %out: memref<bf16>) kernel {
    %y = arith.extf %x : f8E5M2 to bf16
    memref.store %y, %out[] : memref<bf16>
    gpu.return
  }
}
