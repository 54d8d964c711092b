// RUN: rm -rf %t && split-file %s %t && cd %t
// RUN: not %kopt-compile kernel.mlir 2>&1 | FileCheck %s --check-prefix MISSING
// RUN: %kopt-compile kernel.mlir --link helper.mlir | FileCheck %s
// RUN: %kopt-compile kernel.mlir --link helper.ll | FileCheck %s
// RUN: llvm-as helper.ll && %kopt-compile kernel.mlir --link helper.bc --emit fatbin -o k.fatbin
// RUN: kopt check k.fatbin | FileCheck %s
// RUN: not %kopt-compile kernel.mlir --link greedy.ll 2>&1 | FileCheck %s --check-prefix GREEDY

// CHECK: setmaxnreg kept ({{.*}}), fits the pool
// MISSING: kernel.mlir:{{[0-9]+}}:7: error: ptxas: Unresolved extern function 'helper'
// MISSING: fix: define it in this module, or in a file for --link
// GREEDY: error: this alloc waits forever

//--- kernel.mlir
gpu.module @kernels {
  func.func private @helper(!llvm.ptr)
  gpu.func @k(%out: !llvm.ptr) kernel {
    kopt.warp_specialize
    role warpgroups 1 registers 40 {}
    role warpgroups 2 registers 232 {
      func.call @helper(%out) : (!llvm.ptr) -> ()
    }
    gpu.return
  }
}

//--- helper.mlir
func.func @helper(%out: !llvm.ptr) {
  %x = llvm.load %out : !llvm.ptr -> f32
  %y = math.sin %x : f32
  llvm.store %y, %out : f32, !llvm.ptr
  return
}

//--- helper.ll
define void @helper(ptr %out) noinline {
  store i32 1, ptr %out
  ret void
}

//--- greedy.ll
define void @helper(ptr %out) {
  store i32 1, ptr %out
  call void @llvm.nvvm.setmaxnreg.inc.sync.aligned.u32(i32 256)
  ret void
}
