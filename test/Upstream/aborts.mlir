// Inputs on which stock MLIR aborts, or fails with no location.

// RUN: rm -rf %t && split-file %s %t && cd %t

//--- intrinsic.mlir
// RUN: not kopt compile intrinsic.mlir --arch sm_80 2>&1 | FileCheck %s --check-prefix INTRINSIC
// INTRINSIC: intrinsic.mlir:{{[0-9]+}}:5: error: 'llvm.nvvm.barrier.cluster.wait' is not available on sm_80 {{.*}} [unsupported-on-target]
// No PTX version needs to be given.
// RUN: kopt compile intrinsic.mlir --arch SM_90A | FileCheck %s --check-prefix FINE
// FINE: k (sm_90a
gpu.module @m {
  gpu.func @k() kernel {
    nvvm.cluster.wait
    gpu.return
  }
}

//--- assembly.mlir
// RUN: not kopt compile assembly.mlir --arch sm_80 2>&1 | FileCheck %s --check-prefix ASSEMBLY
// ASSEMBLY: assembly.mlir:{{[0-9]+}}:5: error: ptxas: {{.*}} [unsupported-on-target]
gpu.module @m {
  gpu.func @k() kernel {
    llvm.inline_asm has_side_effects "wgmma.fence.sync.aligned;", "" : () -> ()
    gpu.return
  }
}

//--- operand.mlir
// RUN: not %kopt-compile operand.mlir 2>&1 | FileCheck %s --check-prefix OPERAND
// OPERAND: operand.mlir:{{[0-9]+}}:5: error: {{.*}}operand number
gpu.module @m {
  gpu.func @k(%x: i32) kernel {
    llvm.inline_asm has_side_effects "nanosleep.u32 $3;", "r" %x : (i32) -> ()
    gpu.return
  }
}

//--- helper-name.mlir
// A name that nothing outside can see needs no PTX spelling.
// RUN: %kopt-compile helper-name.mlir | FileCheck %s --check-prefix FINE
gpu.module @m {
  func.func @"my-helper.ü"() attributes {no_inline} {
    gpu.barrier
    return
  }
  gpu.func @k() kernel {
    func.call @"my-helper.ü"() : () -> ()
    gpu.return
  }
}

//--- narrow-index.mlir
// RUN: %kopt-compile narrow-index.mlir | FileCheck %s --check-prefix FINE
module {
  gpu.module @m attributes {dlti.dl_spec = #dlti.dl_spec<index = 32 : i32>} {
    gpu.func @k(%out: memref<?xf32>) kernel {
      %i = gpu.thread_id x
      %a = kopt.smem.alloc : memref<64xf32, 3>
      %x = kopt.smem.load %a[%i] : memref<64xf32, 3> -> f32
      %y = memref.load %a[%i] : memref<64xf32, 3>
      %z = arith.addf %x, %y : f32
      memref.store %z, %out[%i] : memref<?xf32>
      gpu.return
    }
  }
}

//--- crash.mlir
// Upstream's verifier crashes on these two layouts.
// RUN: not %kopt-compile crash.mlir 2>&1 | FileCheck %s --check-prefix CRASH
// CRASH: crash.mlir:{{[0-9]+}}:3: error: kopt cannot go on from here
module attributes {dlti.dl_spec = #dlti.dl_spec<index = 32 : i32>} {
  gpu.module @m attributes {dlti.dl_spec = #dlti.dl_spec<index = 32 : i32>} {}
}

//--- unlowered.mlir
// RUN: not %kopt-compile unlowered.mlir 2>&1 | FileCheck %s --check-prefix UNLOWERED
// UNLOWERED: unlowered.mlir:{{[0-9]+}}:5: error:
// UNLOWERED-NOT: gpu.module
gpu.module @m {
  gpu.func @k(%a: memref<4xf32>, %i: index) kernel {
    memref.dma_wait %a[%i], %i : memref<4xf32>
    gpu.return
  }
}

//--- merged.mlir
// Blocks that differ only in an immediate operand must not become one.
// RUN: %kopt-compile merged.mlir --emit ptx | FileCheck %s --check-prefix MERGED
// MERGED-DAG: pmevent.mask 1
// MERGED-DAG: pmevent.mask 2
// MERGED-DAG: nanosleep.u32 1;
// MERGED-DAG: nanosleep.u32 2;
gpu.module @m {
  gpu.func @k(%first: i1, %second: i1) kernel {
    scf.if %first {
      %one = arith.constant 1 : i16
      llvm.call_intrinsic "llvm.nvvm.pm.event.mask"(%one) : (i16) -> ()
    } else {
      %two = arith.constant 2 : i16
      llvm.call_intrinsic "llvm.nvvm.pm.event.mask"(%two) : (i16) -> ()
    }
    %one = arith.constant 1 : i32
    %two = arith.constant 2 : i32
    scf.if %second {
      llvm.inline_asm has_side_effects "nanosleep.u32 $0;", "n" %one : (i32) -> ()
    } else {
      llvm.inline_asm has_side_effects "nanosleep.u32 $0;", "n" %two : (i32) -> ()
    }
    gpu.return
  }
}

//--- backend.mlir
// A crash in LLVM names the kernel that it was compiling.
// RUN: not %kopt-compile backend.mlir 2>&1 | FileCheck %s --check-prefix BACKEND
// BACKEND: backend.mlir:6:3: error: LLVM cannot compile this
gpu.module @m {
  gpu.func @fine() kernel { gpu.return }
  gpu.func @k(%x: i32, %out: !llvm.ptr) kernel {
    %nothing = arith.trunci %x : i32 to i0
    %back = arith.extui %nothing : i0 to i32
    llvm.store %back, %out : i32, !llvm.ptr
    gpu.return
  }
}

//--- bulk.mlir
// LLVM names the variable in st.bulk, and ptxas wants a register.
// RUN: kopt compile bulk.mlir --arch sm_100a --emit ptx | FileCheck %s --check-prefix BULK
// BULK: st.bulk.shared::cta [%rd
gpu.module @m {
  gpu.func @k() kernel {
    %all = kopt.smem.alloc : memref<i512, 3>
    %start = kopt.smem.address %all[] : memref<i512, 3>
    %bytes = arith.constant 64 : i64
    nvvm.st.bulk %start, size = %bytes : !llvm.ptr<3>
    gpu.return
  }
}
