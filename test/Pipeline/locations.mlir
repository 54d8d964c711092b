// Any path is valid in the PTX, and comes back as it was.

// RUN: not %kopt-compile %s 2>&1 | FileCheck %s
// CHECK: a "b"\é.py:3:4: error: ptxas: {{.*}}frobnicate

// IR that was printed with its locations compiles.
// RUN: sed s/frobnicate/membar.cta/ %s | kopt - --mlir-print-debuginfo > %t.mlir
// RUN: %kopt-compile %t.mlir --emit ptx | FileCheck %s --check-prefix PTX
// RUN: kopt %t.mlir | FileCheck %s --check-prefix AGAIN
// PTX: bar.sync 1, 64;
// PTX: bar.sync 1;
// PTX: bar.sync 0;
// AGAIN: "nvvm.barrier loc(x)"
gpu.module @m attributes {test.note = "nvvm.barrier loc(x)"} {
  gpu.func @k() kernel {
    %id = arith.constant 1 : i32
    %threads = arith.constant 64 : i32
    nvvm.barrier id = %id number_of_threads = %threads
    nvvm.barrier id = %id
    nvvm.barrier
    llvm.inline_asm has_side_effects "frobnicate;", "" : () -> () loc("a \"b\"\\é.py":3:4)
    gpu.return
  }
}
