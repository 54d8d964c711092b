// RUN: kopt %s -split-input-file -verify-diagnostics --kopt-plan-smem=layout=pack

gpu.module @barrier {
  gpu.func @barrier() kernel
      attributes {known_block_size = array<i32: 128, 1, 1>} {
    %w0 = arith.constant 0 : i32
    %tid = gpu.thread_id x
    %a = kopt.smem.alloc {name = "a"} : memref<256xi32, 3>
    %b = kopt.smem.alloc : memref<256xi32, 3>
    memref.store %w0, %a[%tid] : memref<256xi32, 3>
    // expected-remark @below {{a barrier before this op would free 1024 bytes}}
    memref.store %w0, %b[%tid] : memref<256xi32, 3>
    gpu.return
  }
}

// -----

gpu.module @dealloc {
  gpu.func @dealloc(%out: !llvm.ptr) kernel
      attributes {known_block_size = array<i32: 128, 1, 1>} {
    %c0 = arith.constant 0 : index
    %w0 = arith.constant 0 : i32
    %tid = gpu.thread_id x
    %a = kopt.smem.alloc {name = "a"} : memref<256xi32, 3>
    %b = kopt.smem.alloc : memref<256xi32, 3>
    %a_at = kopt.smem.address %a[%c0] : memref<256xi32, 3>
    llvm.store %a_at, %out : !llvm.ptr<3>, !llvm.ptr
    // expected-remark @below {{a dealloc of 'a' before this op would free 1024 bytes}}
    gpu.barrier
    memref.store %w0, %b[%tid] : memref<256xi32, 3>
    gpu.return
  }
}

// -----

gpu.module @nothing_to_gain {
  gpu.func @nothing_to_gain() kernel
      attributes {known_block_size = array<i32: 128, 1, 1>} {
    %w0 = arith.constant 0 : i32
    %tid = gpu.thread_id x
    %a = kopt.smem.alloc {name = "a"} : memref<256xi32, 3>
    %b = kopt.smem.alloc : memref<256xi32, 3>
    memref.store %w0, %a[%tid] : memref<256xi32, 3>
    memref.store %w0, %b[%tid] : memref<256xi32, 3>
    memref.store %w0, %a[%tid] : memref<256xi32, 3>
    gpu.return
  }
}
