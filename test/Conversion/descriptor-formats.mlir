// RUN: kopt %s -split-input-file --kopt-plan-smem --convert-kopt-to-nvvm | FileCheck %s

// CHECK-LABEL: @for_wgmma
// CHECK: llvm.mlir.constant([[#0x4000004000000000]] : i64)
gpu.module @hopper [#nvvm.target<chip = "sm_90a">] {
  gpu.func @for_wgmma(%i: index) kernel {
    %tile = kopt.smem.alloc {swizzle = 128} : memref<64x64xf16, 3>
    %descriptor = kopt.smem.descriptor %tile[%i, %i] : memref<64x64xf16, 3>
    gpu.return
  }
}

// -----

// CHECK-LABEL: @for_tcgen05
// CHECK: llvm.mlir.constant([[#0x4000404000000000]] : i64)
gpu.module @blackwell [#nvvm.target<chip = "sm_103a">] {
  gpu.func @for_tcgen05(%i: index) kernel {
    %tile = kopt.smem.alloc {swizzle = 128} : memref<64x64xf16, 3>
    %descriptor = kopt.smem.descriptor %tile[%i, %i] : memref<64x64xf16, 3>
    gpu.return
  }
}

// -----

// CHECK-LABEL: @with_no_target
// CHECK: llvm.mlir.constant([[#0x4000404000000000]] : i64)
func.func @with_no_target(%i: index, %cells: !llvm.ptr<6>) {
  %tile = kopt.smem.alloc {swizzle = 128} : memref<128x64xf16, 3>
  %descriptor = kopt.smem.descriptor %tile[%i, %i] : memref<128x64xf16, 3>
  nvvm.tcgen05.cp %cells, %descriptor {shape = #nvvm.tcgen05_cp_shape<shape_128x256b>}
  return
}
