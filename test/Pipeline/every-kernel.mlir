// RUN: not %kopt-compile %s --json 2>%t.err | FileCheck %s
// RUN: FileCheck %s --check-prefix ERRORS < %t.err

// Errors from different stages all come in one run, and the kernel that ptxas
// assembled is listed.

// CHECK: "ok": false
// CHECK: "name": "fine"
// CHECK: "register_count": {{[1-9]}}
gpu.module @kernels {
  // ERRORS: [[#@LINE+1]]:3: error: PTX does not allow
  gpu.func @"bad name"() kernel {
    gpu.return
  }
  gpu.func @too_large() kernel {
    // ERRORS: [[#@LINE+1]]:10: error: 'too_large' needs 300000 bytes
    %a = kopt.smem.alloc : memref<300000xi8, 3>
    gpu.return
  }
  gpu.func @no_block() kernel {
    // ERRORS: [[#@LINE+1]]:5: error: {{.*}} [block-size-unknown]
    kopt.reg.dealloc 40
    gpu.return
  }
  gpu.func @bad_assembly() kernel {
    // ERRORS: [[#@LINE+1]]:5: error: ptxas: {{.*}}frobnicate{{.*}} [ptxas-failed]
    llvm.inline_asm has_side_effects "frobnicate;", "" : () -> ()
    gpu.return
  }
  gpu.func @fine() kernel {
    gpu.return
  }
}
