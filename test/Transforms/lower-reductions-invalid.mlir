// RUN: kopt %s -split-input-file -verify-diagnostics -kopt-lower-rings

gpu.module @kernels {
  gpu.func @product(%v: vector<8xf32>) kernel
      attributes {known_block_size = array<i32: 128, 1, 1>, nvvm.cluster_dim = array<i32: 2, 1, 1>} {
    // expected-error @below {{combines with add, min or max, got 'mul'}}
    %r = kopt.cluster.reduce mul %v along "x" : vector<8xf32> -> vector<8xf32>
    gpu.return
  }
}

// -----

gpu.module @kernels {
  gpu.func @along_z(%v: vector<8xf32>) kernel
      attributes {known_block_size = array<i32: 128, 1, 1>, nvvm.cluster_dim = array<i32: 2, 1, 1>} {
    // expected-error @below {{goes along "cluster", "x" or "y", got "z"}}
    %r = kopt.cluster.reduce add %v along "z" : vector<8xf32> -> vector<8xf32>
    gpu.return
  }
}

// -----

gpu.module @kernels {
  gpu.func @other_element(%v: vector<8xf32>) kernel
      attributes {known_block_size = array<i32: 128, 1, 1>, nvvm.cluster_dim = array<i32: 2, 1, 1>} {
    // expected-error @below {{must return its operand's type, or a part of its last dimension}}
    %r = kopt.cluster.reduce add %v along "x" : vector<8xf32> -> vector<4xi32>
    gpu.return
  }
}

// -----

gpu.module @kernels {
  gpu.func @wrong_share(%v: vector<8xf32>) kernel
      attributes {known_block_size = array<i32: 128, 1, 1>, nvvm.cluster_dim = array<i32: 2, 1, 1>} {
    // expected-error @below {{shares of 2 values do not make up 8: the cluster has 2 blocks along "x"}}
    %r = kopt.cluster.reduce add %v along "x" : vector<8xf32> -> vector<2xf32>
    gpu.return
  }
}

// -----

gpu.module @kernels {
  gpu.func @no_cluster(%v: vector<8xf32>) kernel
      attributes {known_block_size = array<i32: 128, 1, 1>} {
    // expected-error @below {{the kernel must state its cluster}}
    %r = kopt.cluster.reduce add %v along "x" : vector<8xf32> -> vector<8xf32>
    gpu.return
  }
}

// -----

gpu.module @kernels {
  gpu.func @some_threads(%v: f32) kernel
      attributes {known_block_size = array<i32: 128, 1, 1>, nvvm.cluster_dim = array<i32: 2, 1, 1>} {
    %t = kopt.index "thread"
    %is_odd = arith.trunci %t : i32 to i1
    // expected-note @below {{the test is here}}
    scf.if %is_odd {
      // expected-error @below {{every thread of the role must run this op}}
      %r = kopt.cluster.reduce add %v along "x" : f32 -> f32
    }
    gpu.return
  }
}
