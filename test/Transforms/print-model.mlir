// RUN: kopt %s --kopt-print-model -o /dev/null | FileCheck %s

// Ops, intrinsics and inline assembly become the same events.
gpu.module @kernels {
  // CHECK-LABEL: kernel spellings, block 256 x 1 x 1
  gpu.func @spellings() kernel attributes {known_block_size = array<i32: 256, 1, 1>} {
    %id = arith.constant 10 : i32
    %threads = arith.constant 256 : i32
    // CHECK-COUNT-4: barrier.sync id=10 threads=256
    nvvm.barrier id = %id number_of_threads = %threads
    llvm.call_intrinsic "llvm.nvvm.barrier.cta.sync.aligned.count"(%id, %threads) : (i32, i32) -> ()
    llvm.inline_asm has_side_effects "/* bar.sync 1; */ bar.sync 0xa, 8 * WARP_SZ;", "" : () -> ()
    nvvm.inline_ptx "bar.sync {$r0}, {$r1};" ro(%id, %threads : i32, i32)
    // CHECK-NEXT: exit
    gpu.return
  }

  // CHECK-LABEL: kernel predicated
  gpu.func @predicated() kernel attributes {known_block_size = array<i32: 256, 1, 1>} {
    // CHECK: branch [1 x 128, 0 x 128], ^[[TAKEN:[0-9]+]],
    // CHECK: ^[[TAKEN]]: threads 0-127
    // CHECK-NEXT: setmaxnreg dec 40  // {{.*}}print-model.mlir:[[@LINE+1]]:5
    llvm.inline_asm has_side_effects
        "{ .reg .pred p; .reg .b32 t; mov.u32 t, %tid.x; setp.lt.u32 p, t, 128; @p setmaxnreg.dec.sync.aligned.u32 40; }",
        "" : () -> ()
    gpu.return
  }

  func.func private @elsewhere()

  // CHECK-LABEL: kernel not_understood, block unknown
  gpu.func @not_understood() kernel {
    // CHECK: unknown (the call of 'elsewhere')
    func.call @elsewhere() : () -> ()
    // CHECK: unknown ({{.*}}frobnicate
    llvm.inline_asm has_side_effects "frobnicate.sync;", "" : () -> ()
    gpu.return
  }
}
