// RUN: kopt %s -split-input-file -verify-diagnostics=only-expected --kopt-adopt-smem \
// RUN:   | FileCheck %s

gpu.module @allocations {
  // CHECK-LABEL: gpu.func @allocations() kernel
  gpu.func @allocations() workgroup(%fixed: memref<8xf32, 3>) kernel {
    // CHECK: kopt.smem.alloc {{.*}}name = "workgroup0"{{.*}} : memref<8xf32, 3>
    // CHECK: %[[A:.*]] = kopt.smem.alloc : memref<3xi8, 3>
    %a = memref.alloc() : memref<3xi8, 3>
    // CHECK: kopt.smem.alloc {alignment = 32 : i64}
    %b = memref.alloca() {alignment = 32} : memref<3xi8, 3>
    // CHECK: memref.alloca() : memref<3xi8>
    %local = memref.alloca() : memref<3xi8>
    // CHECK: kopt.smem.alloc {name = "mbarrier"}
    %barrier = nvgpu.mbarrier.create
        -> !nvgpu.mbarrier.group<memorySpace = #gpu.address_space<workgroup>>
    // CHECK: kopt.smem.dealloc %[[A]]
    memref.dealloc %a : memref<3xi8, 3>
    gpu.return
  }
}

// -----

gpu.module @packed {
  // CHECK-LABEL: gpu.func @packed
  gpu.func @packed(%i: index) kernel {
    %nibbles = kopt.smem.alloc : memref<64xi4, 3>
    // CHECK: kopt.smem.load {{.*}} {kopt.adopted, swizzle_bits = array<i32: 0, 0, 0>}
    %one = memref.load %nibbles[%i] : memref<64xi4, 3>
    // CHECK-COUNT-2: kopt.smem.load
    // CHECK: vector.from_elements
    %two = vector.load %nibbles[%i] : memref<64xi4, 3>, vector<2xi4>
    gpu.return
  }
}

// -----

gpu.module @dynamic_size {
  gpu.func @dynamic_size(%n: index) kernel {
    // expected-error @below {{static}}
    %a = memref.alloc(%n) : memref<?xi8, 3>
    gpu.return
  }
}
