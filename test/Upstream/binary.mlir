// A gpu.binary from stock MLIR holds no PTX and no log.

// RUN: %kopt-compile %s -o %t.cubin
// RUN: od -An -v -tx1 %t.cubin | tr -d '\n' | tr ' ' '\\' > %t.hex
// RUN: echo -n 'gpu.binary @b [#gpu.object<#nvvm.target<chip = "sm_90a">, bin = "' > %t.mlir
// RUN: cat %t.hex >> %t.mlir && echo '">]' >> %t.mlir
// RUN: kopt %t.mlir --kopt-verify-sass | FileCheck %s --check-prefix PASS
// RUN: kopt check %t.mlir | FileCheck %s

// PASS: kopt.report
// CHECK: setmaxnreg kept ({{.*}}), pool unknown
// CHECK: 0 B static + ? B dynamic
gpu.module @m {
  gpu.func @k() kernel {
    kopt.warp_specialize
    role warpgroups 1 registers 40 {}
    role warpgroups 2 registers 232 {}
    gpu.return
  }
}
