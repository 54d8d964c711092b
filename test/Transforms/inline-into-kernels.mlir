// RUN: kopt %s -split-input-file -verify-diagnostics=only-expected --kopt-inline-into-kernels \
// RUN:   | FileCheck %s

// Each call gets a buffer of its own, and a function with no buffer stays.
gpu.module @call_paths {
  // CHECK-NOT: func.func @scratch
  func.func @scratch() {
    %own = kopt.smem.alloc : memref<10xf32, 3>
    return
  }
  // CHECK: func.func @plain
  func.func @plain() {
    return
  }
  // CHECK-LABEL: gpu.func @call_paths
  gpu.func @call_paths() kernel {
    // CHECK-COUNT-2: kopt.smem.alloc
    func.call @scratch() : () -> ()
    func.call @scratch() : () -> ()
    // CHECK-NEXT: func.call @plain
    func.call @plain() : () -> ()
    gpu.return
  }
}

// -----

// Any call would serialize wgmma.
gpu.module @beside_wgmma {
  func.func @plain() {
    gpu.barrier
    return
  }
  // CHECK-LABEL: gpu.func @beside_wgmma
  gpu.func @beside_wgmma(%tile: i64, %sums: vector<32xf32>, %adds: i1) kernel {
    // CHECK-NEXT: gpu.barrier
    func.call @plain() : () -> ()
    %more = kopt.wgmma f16 %tile, %tile, %sums depth 16 accumulate %adds : i64, vector<32xf32>
    gpu.return
  }
}

// -----

gpu.module @recursion {
  func.func @again() {
    // expected-error @below {{'again' is recursive}}
    %a = kopt.smem.alloc {name = "a"} : memref<64xi32, 3>
    func.call @again() : () -> ()
    return
  }
  gpu.func @recursion() kernel
      attributes {known_block_size = array<i32: 128, 1, 1>} {
    func.call @again() : () -> ()
    gpu.return
  }
}
