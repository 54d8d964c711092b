// RUN: kopt %s | FileCheck %s
// RUN: kopt %s --param rows=256 --param stages=2 | FileCheck %s --check-prefix SET
// RUN: %kopt-compile %s --param rows=192 --json | FileCheck %s --check-prefix REPORT
// RUN: not kopt %s --param row=64 2>&1 | FileCheck %s --check-prefix UNKNOWN
// RUN: not %kopt-compile %s --param row=64 2>&1 | FileCheck %s --check-prefix UNKNOWN
// RUN: not kopt check %s --arch sm_90a --param rows=1.5 2>&1 | FileCheck %s --check-prefix VALUE
// RUN: not %kopt-compile %s --param rows=100 2>&1 | FileCheck %s --check-prefix UNEVEN

// UNKNOWN: --param: the input has no parameter 'row'; did you mean 'rows'?
// VALUE: expected NAME=VALUE with an integer of 32 bits, as in stages=4, got 'rows=1.5'

#rows = #kopt.param<rows = 128>
// One default can follow from another parameter.
#stages = #kopt.param<stages = min(8, 100000 floordiv (#rows * 128))>
#plain = 8 : i64
!tile = !kopt.memref<#rows x 64xf16, 3>

gpu.module @kernels {
  // CHECK: !kopt.tensor_map<128x64xf16, swizzle = 128>
  // CHECK-SAME: nvvm.cluster_dim = array<i32: 2, 1, 1>
  // SET: !kopt.tensor_map<256x64xf16, swizzle = 128>
  // SET-SAME: nvvm.cluster_dim = array<i32: 3, 1, 1>
  gpu.func @k(%map: !kopt.tensor_map<#rows x 64xf16, swizzle = (16 * #plain)>) kernel
      attributes {nvvm.cluster_dim = #kopt.sizes<#rows ceildiv 100, 1, 1>} {
    // CHECK: !kopt.ring<6 x (memref<128x64xf16, 3>)>
    // SET: !kopt.ring<2 x (memref<256x64xf16, 3>)>
    %ring = kopt.ring.alloc : !kopt.ring<#stages x (!tile)>
    // CHECK: arith.constant -119 : index
    %precedence = arith.constant #kopt.size<1 - #rows + 2 * (#plain - 4)> : index
    // CHECK: dense<0> : vector<2x64xi32>
    %vector = arith.constant dense<0> : !kopt.vector<2 x (#rows floordiv 2) x i32>
    kopt.warp_specialize
    // CHECK: role warpgroups 2 {
    // SET: role warpgroups 4 {
    // REPORT: "block": [
    // REPORT-NEXT: 384,
    // UNEVEN: parameters.mlir:[[@LINE+1]]:28: error: {{.*}}100 is not a multiple of 64; to round, use floordiv or ceildiv
    role warpgroups (#rows / 64) {
    }
    gpu.return
  }
}
