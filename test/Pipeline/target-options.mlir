// Each option of a #nvvm.target counts, or is refused.

// DEFINE: %{options} =
// DEFINE: %{compile} = sed 's/OPTIONS/%{options}/' %s | kopt compile -
// DEFINE: %{refuse} = sed 's/OPTIONS/%{options}/' %s | not kopt compile -

// REDEFINE: %{options} = , features = "+ptx80"
// RUN: %{compile} --emit ptx | FileCheck %s --check-prefix VERSION
// VERSION: .version 8.0

// REDEFINE: %{options} = , O = 0
// RUN: %{compile} --emit llvm | FileCheck %s --check-prefix UNOPTIMIZED
// RUN: %{compile} --emit mlir | FileCheck %s --check-prefix LEVEL
// UNOPTIMIZED: xor i32
// LEVEL: ptxas_arguments = ["--opt-level=0"]

// REDEFINE: %{options} = , flags = {"ptxas-cmd-options" = ["--maxrregcount", "160"]}
// RUN: %{refuse} 2>&1 | FileCheck %s --check-prefix POOL
// POOL: the block owns 3 x 160 = 480

// REDEFINE: %{options} = , flags = {"ptxas-cmd-options" = ["-o", "elsewhere"]}
// RUN: %{refuse} 2>&1 | FileCheck %s --check-prefix REFUSED
// REDEFINE: %{options} = , flags = {ftzz}
// RUN: %{refuse} 2>&1 | FileCheck %s --check-prefix REFUSED
// REDEFINE: %{options} = , features = "+avx2"
// RUN: %{refuse} 2>&1 | FileCheck %s --check-prefix REFUSED
// REDEFINE: %{options} = , features = "+ptx999"
// RUN: %{refuse} 2>&1 | FileCheck %s --check-prefix REFUSED
// REFUSED: <stdin>:[[@LINE+2]]:1: error: the target's
// REFUSED: kopt explain bad-target
gpu.module @m [#nvvm.target<chip = "sm_90a" OPTIONS>] {
  gpu.func @k(%x: i32, %y: i32, %out: memref<i32>) kernel {
    %once = llvm.xor %x, %y : i32
    %twice = llvm.xor %once, %y : i32
    memref.store %twice, %out[] : memref<i32>
    gpu.return
  }
  gpu.func @roles() kernel {
    kopt.warp_specialize
    role warpgroups 1 registers 40 {}
    role warpgroups 2 registers 232 {}
    gpu.return
  }
}
