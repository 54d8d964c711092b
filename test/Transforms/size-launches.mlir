// RUN: kopt %s -split-input-file -verify-diagnostics=only-expected --kopt-place-buffers --kopt-size-launches=arch=sm_86 \
// RUN:   | FileCheck %s

// CHECK-LABEL: func.func @launches
func.func @launches(%wish: i32) {
  %c1 = arith.constant 1 : index
  // CHECK: %[[BYTES:.*]] = arith.constant 400 : i32
  // CHECK: dynamic_shared_memory_size %[[BYTES]]
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c1, %sy = %c1, %sz = %c1) {
    %a = kopt.smem.alloc : memref<100xf32, 3>
    gpu.terminator
  }
  // CHECK: %[[ENOUGH:.*]] = arith.maxsi %arg0
  // CHECK: dynamic_shared_memory_size %[[ENOUGH]]
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c1, %sy = %c1, %sz = %c1)
             dynamic_shared_memory_size %wish {
    %a = kopt.smem.alloc : memref<100xf32, 3>
    gpu.terminator
  }
  return
}

// -----

func.func @too_small() {
  %c1 = arith.constant 1 : index
  %bytes = arith.constant 399 : i32
  // expected-error @below {{the launch passes 399 bytes of dynamic shared memory}}
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c1, %sy = %c1, %sz = %c1)
             dynamic_shared_memory_size %bytes {
    %a = kopt.smem.alloc : memref<100xf32, 3>
    gpu.terminator
  }
  return
}

// -----

func.func @too_large() {
  %c1 = arith.constant 1 : index
  %bytes = arith.constant 101377 : i32
  // expected-error @below {{sm_86 allows a block 101376}}
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c1, %sy = %c1, %sz = %c1)
             dynamic_shared_memory_size %bytes {
    %a = kopt.smem.alloc : memref<100xf32, 3>
    gpu.terminator
  }
  return
}
