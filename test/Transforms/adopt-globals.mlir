// RUN: kopt %s -split-input-file -verify-diagnostics --kopt-adopt-globals | FileCheck %s

!pairs = memref<3x!kopt.struct<key: i8, value: f64>, 3>
gpu.module @structs {
  // CHECK: @pairs : memref<48xi8, 3> {alignment = 8 : i64}
  memref.global "private" @pairs : !pairs
  gpu.func @structs() kernel
      attributes {known_block_size = array<i32: 128, 1, 1>} {
    // CHECK: %[[BYTES:.*]] = memref.get_global @pairs : memref<48xi8, 3>
    // CHECK: memref.view %[[BYTES]]
    %pairs = memref.get_global @pairs : !pairs
    gpu.return
  }
}

// -----

gpu.module @initial_value {
  // CHECK: constant @table_initial : memref<2xi32> = dense<[1, 2]>
  // CHECK-NEXT: "private" @table : memref<2xi32, 3> = uninitialized
  memref.global "private" constant @table : memref<2xi32, 3> = dense<[1, 2]>
  gpu.func @initial_value() kernel
      attributes {known_block_size = array<i32: 128, 1, 1>} {
    // CHECK: scf.for
    // CHECK: llvm.store {{.*}} : i8, !llvm.ptr<3>
    // CHECK: gpu.barrier
    %table = memref.get_global @table : memref<2xi32, 3>
    gpu.return
  }
}

// -----

gpu.module @packed {
  // expected-error @below {{packed elements cannot have an initial value}}
  memref.global "private" @table : memref<2xi4, 3> = dense<[1, 2]>
  gpu.func @packed() kernel
      attributes {known_block_size = array<i32: 128, 1, 1>} {
    %table = memref.get_global @table : memref<2xi4, 3>
    gpu.return
  }
}
