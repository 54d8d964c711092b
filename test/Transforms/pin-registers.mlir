// RUN: kopt %s -split-input-file --kopt-pin-registers | FileCheck %s

gpu.module @exact {
  // CHECK-LABEL: gpu.func @exact
  // CHECK-SAME: nvvm.minctasm = 1 : i32, nvvm.reqntid = array<i32: 384, 1, 1>
  gpu.func @exact() kernel
      attributes {known_block_size = array<i32: 384, 1, 1>} {
    kopt.reg.dealloc 40
    gpu.return
  }
}

// -----

gpu.module @upstream_op {
  // CHECK-LABEL: gpu.func @upstream_op
  // CHECK-SAME: nvvm.minctasm = 1 : i32
  gpu.func @upstream_op() kernel
      attributes {known_block_size = array<i32: 384, 1, 1>} {
    nvvm.setmaxregister decrease 40
    gpu.return
  }
}

// -----

gpu.module @own_hint {
  // CHECK-LABEL: gpu.func @own_hint
  // CHECK-SAME: nvvm.minctasm = 2 : i32
  gpu.func @own_hint() kernel
      attributes {known_block_size = array<i32: 384, 1, 1>, nvvm.minctasm = 2 : i32} {
    kopt.reg.dealloc 40
    gpu.return
  }
}

// -----

gpu.module @own_register_bound {
  // CHECK-LABEL: gpu.func @own_register_bound
  // CHECK-SAME: nvvm.maxnreg = 96 : i32, nvvm.reqntid
  gpu.func @own_register_bound() kernel
      attributes {known_block_size = array<i32: 384, 1, 1>, nvvm.maxnreg = 96 : i32} {
    kopt.reg.dealloc 40
    gpu.return
  }
}

// -----

// An upper bound does not become a requirement.
gpu.module @upper_bound_only {
  // CHECK-LABEL: gpu.func @upper_bound_only
  // CHECK-SAME: nvvm.minctasm = 1 : i32}
  gpu.func @upper_bound_only() kernel
      attributes {nvvm.maxntid = array<i32: 384>} {
    kopt.reg.dealloc 40
    gpu.return
  }
}

// -----

gpu.module @no_register_op {
  // CHECK-LABEL: gpu.func @no_register_op
  // CHECK-NOT: nvvm.
  gpu.func @no_register_op() kernel
      attributes {known_block_size = array<i32: 384, 1, 1>} {
    gpu.barrier
    gpu.return
  }
}
