// RUN: kopt %s --kopt-plan-smem --convert-kopt-to-nvvm --canonicalize | FileCheck %s

// CHECK: llvm.mlir.global external @kopt_smem() {addr_space = 3 : i32, alignment = 1024 : i64} : !llvm.array<0 x i8>
gpu.module @kernels {
  // CHECK-LABEL: gpu.func @offsets
  gpu.func @offsets(%x: f32, %i: index) kernel {
    %pad = kopt.smem.alloc : memref<3xi8, 3>
    // CHECK: %[[BASE:.*]] = llvm.mlir.addressof @kopt_smem
    // CHECK: llvm.getelementptr %[[BASE]][64]
    %a = kopt.smem.alloc {alignment = 64} : memref<8xf32, 3>
    // Another dialect's op stays as it is.
    // CHECK: memref.store
    memref.store %x, %a[%i] : memref<8xf32, 3>
    gpu.return
  }

  // CHECK-LABEL: gpu.func @registers
  gpu.func @registers() kernel {
    // CHECK-NEXT: nvvm.setmaxregister decrease 40
    kopt.reg.dealloc 40
    // CHECK-NEXT: nvvm.setmaxregister increase 232
    kopt.reg.alloc 232
    gpu.return
  }

  // CHECK-LABEL: gpu.func @swizzle
  // CHECK-DAG: %[[SHIFT:.*]] = llvm.mlir.constant(3 : i32)
  // CHECK-DAG: %[[BITS:.*]] = llvm.mlir.constant(112 : i32)
  gpu.func @swizzle(%x: f16, %i: index) kernel {
    %a = kopt.smem.alloc {swizzle = 128} : memref<8x64xf16, 3>
    // CHECK: %[[ADDRESS:.*]] = llvm.ptrtoint
    // CHECK: %[[ROW:.*]] = llvm.lshr %[[ADDRESS]], %[[SHIFT]]
    // CHECK: %[[FLIPS:.*]] = llvm.and %[[ROW]], %[[BITS]]
    // CHECK: llvm.xor %[[ADDRESS]], %[[FLIPS]]
    kopt.smem.store %x, %a[%i, %i] : f16 -> memref<8x64xf16, 3>
    gpu.return
  }

  // CHECK-LABEL: gpu.func @packed
  gpu.func @packed(%x: i4, %i: index) kernel {
    %a = kopt.smem.alloc : memref<64xi4, 3>
    // CHECK: llvm.atomicrmw _and
    // CHECK: llvm.atomicrmw _or
    memref.store %x, %a[%i] : memref<64xi4, 3>
    gpu.return
  }

  // CHECK-LABEL: gpu.func @wgmma
  gpu.func @wgmma(%d: i64, %sums: vector<2x4xf32>) kernel {
    // Two blocks of rows, each two instructions deep.
    // CHECK: wgmma.mma_async.sync.aligned.m64n8k32.f32.e4m3.e4m3 {$0, $1, $2, $3}, $10, $9, p, 1, 1;
    // CHECK-SAME: wgmma.mma_async.sync.aligned.m64n8k32.f32.e4m3.e4m3 {$0, $1, $2, $3}, $13, $12, p, 1, 1;
    // CHECK-COUNT-2: wgmma.mma_async
    %issued = kopt.wgmma f8E4M3FN %d, %d, %sums depth 64 : i64, vector<2x4xf32>
    // CHECK: nvvm.wgmma.wait.group.sync.aligned 0
    // CHECK: llvm.inline_asm has_side_effects ""
    %done = kopt.wgmma.wait 0, %issued : vector<2x4xf32>
    gpu.return
  }
}
