// RUN: kopt %s -split-input-file -verify-diagnostics --kopt-lower-to-llvm | FileCheck %s

gpu.module @read_by_tma {
  // CHECK: @read_by_tma({{.*}}llvm.align = 64 {{.*}} nvvm.grid_constant}
  gpu.func @read_by_tma(%map: !llvm.ptr {llvm.byval = !llvm.array<128 x i8>}, %tile: !llvm.ptr<3>, %at: i32) kernel
      attributes {known_block_size = array<i32: 128, 1, 1>} {
    nvvm.cp.async.bulk.tensor.global.shared.cta %map, %tile, box[%at] : !llvm.ptr, !llvm.ptr<3>
    gpu.return
  }
}

// -----

gpu.module @second_of_two {
  // CHECK: @second_of_two({{.*}} nvvm.grid_constant}
  gpu.func @second_of_two(%map: !llvm.ptr {llvm.byval = !llvm.array<256 x i8>}, %tile: !llvm.ptr<3>, %at: i32) kernel
      attributes {known_block_size = array<i32: 128, 1, 1>} {
    %second = llvm.getelementptr %map[128] : (!llvm.ptr) -> !llvm.ptr, i8
    %address = llvm.ptrtoint %second : !llvm.ptr to i64
    llvm.inline_asm has_side_effects "prefetch.tensormap [$0];", "l" %address : (i64) -> ()
    gpu.return
  }
}

// -----

gpu.module @written_by_a_callee {
  llvm.func @change(!llvm.ptr)
  // CHECK: @written_by_a_callee(%{{.*}} {llvm.byval = !llvm.array<128 x i8>},
  gpu.func @written_by_a_callee(%map: !llvm.ptr {llvm.byval = !llvm.array<128 x i8>}, %tile: !llvm.ptr<3>, %at: i32) kernel
      attributes {known_block_size = array<i32: 128, 1, 1>} {
    llvm.call @change(%map) : (!llvm.ptr) -> ()
    gpu.return
  }
}

// -----

gpu.module @written_by_an_atomic {
  // CHECK: @written_by_an_atomic(%{{.*}} {llvm.byval = !llvm.array<128 x i8>},
  gpu.func @written_by_an_atomic(%map: !llvm.ptr {llvm.byval = !llvm.array<128 x i8>}, %tile: !llvm.ptr<3>, %at: i32) kernel
      attributes {known_block_size = array<i32: 128, 1, 1>} {
    %old = llvm.atomicrmw add %map, %at monotonic : !llvm.ptr, i32
    gpu.return
  }
}

// -----

gpu.module @both {
  gpu.func @both(%map: !llvm.ptr {llvm.byval = !llvm.array<128 x i8>}, %tile: !llvm.ptr<3>, %at: i32) kernel
      attributes {known_block_size = array<i32: 128, 1, 1>} {
    // expected-error @below {{this op may write argument 0}}
    llvm.store %at, %map : i32, !llvm.ptr
    // expected-note @below {{TMA reads it here}}
    nvvm.cp.async.bulk.tensor.global.shared.cta %map, %tile, box[%at] : !llvm.ptr, !llvm.ptr<3>
    gpu.return
  }
}
