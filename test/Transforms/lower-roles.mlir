// RUN: kopt %s -split-input-file -verify-diagnostics=only-expected --kopt-lower-roles | FileCheck %s

gpu.module @three_roles {
  // CHECK-LABEL: gpu.func @three_roles
  // CHECK-SAME: nvvm.reqntid = array<i32: 512, 1, 1>
  gpu.func @three_roles() kernel {
    // CHECK: scf.if
    // CHECK-NEXT: kopt.reg.dealloc 24
    // CHECK: scf.if
    // CHECK-NEXT: kopt.reg.dealloc 88
    // CHECK: } else {
    // CHECK-NEXT: kopt.reg.alloc 200
    // CHECK: %[[WHICH:.*]] = arith.index_castui
    // CHECK: gpu.printf "%d", %[[WHICH]]
    kopt.warp_specialize
    role warpgroups 1 registers 24 {}
    role warpgroups 1 registers 88 {}
    role (%which) warpgroups 2 registers 200 {
      gpu.printf "%d", %which : index
    }
    gpu.return
  }
}

// -----

// The roles return to the entry count when the op can run again. They meet at different
// instructions, so the barrier is not an aligned one.
gpu.module @in_a_loop {
  // CHECK-LABEL: gpu.func @in_a_loop
  gpu.func @in_a_loop() kernel
      attributes {known_block_size = array<i32: 384, 1, 1>} {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c4 = arith.constant 4 : index
    // CHECK: kopt.reg.dealloc 40
    // CHECK: llvm.call_intrinsic "llvm.nvvm.barrier.cta.sync.all"
    // CHECK-NEXT: kopt.reg.alloc 168
    // CHECK: kopt.reg.alloc 232
    // CHECK: llvm.call_intrinsic "llvm.nvvm.barrier.cta.sync.all"
    // CHECK-NEXT: kopt.reg.dealloc 168
    scf.for %i = %c0 to %c4 step %c1 {
      kopt.warp_specialize
      role warpgroups 1 registers 40 {}
      role warpgroups 2 registers 232 {}
    }
    gpu.return
  }
}

// -----

gpu.module @wrong_block {
  gpu.func @wrong_block() kernel
      attributes {known_block_size = array<i32: 384, 1, 1>} {
    // expected-error @below {{the roles take 256 threads, but the block has 384}}
    kopt.warp_specialize role warpgroups 2 registers 40 {}
    gpu.return
  }
}

// -----

gpu.module @auto_beside_an_op {
  gpu.func @auto_beside_an_op() kernel
      attributes {known_block_size = array<i32: 384, 1, 1>} {
    kopt.reg.dealloc 40
    // expected-error @below {{'auto' needs this op to be the kernel's only register change}}
    kopt.warp_specialize role warpgroups 3 registers auto {}
    gpu.return
  }
}
