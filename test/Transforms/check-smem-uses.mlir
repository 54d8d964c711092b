// RUN: kopt %s -split-input-file -verify-diagnostics --kopt-check-smem-uses

// It changes nothing.
// RUN: kopt %examples/attention.mlir --kopt-check-smem-uses -o %t.checked
// RUN: kopt %examples/attention.mlir | diff - %t.checked

gpu.module @use_after_dealloc {
  gpu.func @use_after_dealloc(%flag: i1) kernel
      attributes {known_block_size = array<i32: 128, 1, 1>} {
    %tid = gpu.thread_id x
    %a = kopt.smem.alloc {name = "a"} : memref<64xi32, 3>
    scf.if %flag {
      // expected-note @below {{it is deallocated here}}
      kopt.smem.dealloc %a : memref<64xi32, 3>
    }
    // expected-error @below {{'a' is used after its dealloc}}
    %x = memref.load %a[%tid] : memref<64xi32, 3>
    gpu.return
  }
}

// -----

gpu.module @dealloc_in_each_iteration {
  gpu.func @dealloc_in_each_iteration() kernel
      attributes {known_block_size = array<i32: 128, 1, 1>} {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c4 = arith.constant 4 : index
    %a = kopt.smem.alloc {name = "a"} : memref<64xi32, 3>
    scf.for %i = %c0 to %c4 step %c1 {
      // expected-note @below {{it is deallocated here}}
      // expected-error @below {{used after its dealloc}}
      kopt.smem.dealloc %a : memref<64xi32, 3>
    }
    gpu.return
  }
}

// -----

gpu.module @carried {
  gpu.func @carried() kernel
      attributes {known_block_size = array<i32: 128, 1, 1>} {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c4 = arith.constant 4 : index
    %before = kopt.smem.alloc : memref<64xi32, 3>
    %last = scf.for %i = %c0 to %c4 step %c1 iter_args(%old = %before) -> memref<64xi32, 3> {
      // expected-error @below {{'a' is carried into the next iteration}}
      %a = kopt.smem.alloc {name = "a"} : memref<64xi32, 3>
      scf.yield %a : memref<64xi32, 3>
    }
    gpu.return
  }
}

// -----

gpu.module @index_out_of_bounds {
  gpu.func @index_out_of_bounds() kernel
      attributes {known_block_size = array<i32: 128, 1, 1>} {
    %c64 = arith.constant 64 : index
    %a = kopt.smem.alloc {name = "a"} : memref<64xi32, 3>
    // expected-error @below {{index 64 is out of bounds for dimension 0}}
    %x = memref.load %a[%c64] : memref<64xi32, 3>
    gpu.return
  }
}

// -----

gpu.module @vector_out_of_bounds {
  gpu.func @vector_out_of_bounds() kernel
      attributes {known_block_size = array<i32: 128, 1, 1>} {
    %c62 = arith.constant 62 : index
    // expected-note @below {{is allocated here}}
    %a = kopt.smem.alloc {name = "a"} : memref<64xi32, 3>
    // expected-error @below {{bytes 248 to 264 are out of bounds for 'a'}}
    %x = vector.load %a[%c62] : memref<64xi32, 3>, vector<4xi32>
    gpu.return
  }
}

// -----

gpu.module @subview_out_of_bounds {
  gpu.func @subview_out_of_bounds() kernel
      attributes {known_block_size = array<i32: 128, 1, 1>} {
    %c60 = arith.constant 60 : index
    %a = kopt.smem.alloc {name = "a"} : memref<64xi32, 3>
    // expected-error @below {{indices 60 to 67 are out of bounds}}
    %v = memref.subview %a[%c60] [8] [1] : memref<64xi32, 3> to memref<8xi32, strided<[1], offset: ?>, 3>
    gpu.return
  }
}

// -----

gpu.module @view_out_of_bounds {
  gpu.func @view_out_of_bounds() kernel
      attributes {known_block_size = array<i32: 128, 1, 1>} {
    %c4 = arith.constant 4 : index
    // expected-note @below {{is allocated here}}
    %raw = kopt.smem.alloc {name = "raw"} : memref<64xi8, 3>
    // expected-error @below {{bytes 4 to 68 are out of bounds for 'raw', which has 64}}
    %v = memref.view %raw[%c4][] : memref<64xi8, 3> to memref<16xf32, 3>
    gpu.return
  }
}

// -----

gpu.module @view_misaligned {
  gpu.func @view_misaligned() kernel
      attributes {known_block_size = array<i32: 128, 1, 1>} {
    %c2 = arith.constant 2 : index
    // expected-note @below {{is allocated here}}
    %raw = kopt.smem.alloc {name = "raw"} : memref<64xi8, 3>
    // expected-error @below {{aligned to 4 bytes, got offset 2 in 'raw'}}
    %v = memref.view %raw[%c2][] : memref<64xi8, 3> to memref<4xf32, 3>
    gpu.return
  }
}

// -----

gpu.module @pointer_of_a_subview {
  gpu.func @pointer_of_a_subview() kernel
      attributes {known_block_size = array<i32: 128, 1, 1>} {
    %a = kopt.smem.alloc {name = "a"} : memref<64xi32, 3>
    %v = memref.subview %a[8] [8] [1] : memref<64xi32, 3> to memref<8xi32, strided<[1], offset: 8>, 3>
    // expected-error @below {{ignores the view's offset}}
    %p = memref.extract_aligned_pointer_as_index %v : memref<8xi32, strided<[1], offset: 8>, 3> -> index
    gpu.return
  }
}

// -----

gpu.module @packed_copy {
  gpu.func @packed_copy(%from: memref<64xi4>) kernel
      attributes {known_block_size = array<i32: 128, 1, 1>} {
    %a = kopt.smem.alloc : memref<64xi4, 3>
    // expected-error @below {{would take a byte for each element}}
    memref.copy %from, %a : memref<64xi4> to memref<64xi4, 3>
    gpu.return
  }
}

// -----

gpu.module @address_of_a_nibble {
  gpu.func @address_of_a_nibble() kernel
      attributes {known_block_size = array<i32: 128, 1, 1>} {
    %tid = gpu.thread_id x
    %a = kopt.smem.alloc : memref<64xi4, 3>
    // expected-error @below {{only if it starts on a byte boundary}}
    %p = kopt.smem.address %a[%tid] : memref<64xi4, 3>
    gpu.return
  }
}

// -----

gpu.module @whole_struct {
  gpu.func @whole_struct() kernel
      attributes {known_block_size = array<i32: 128, 1, 1>} {
    %a = kopt.smem.alloc : memref<!kopt.struct<x: i8>, 3>
    // expected-error @below {{cannot use a struct or union as a whole}}
    %x = memref.load %a[] : memref<!kopt.struct<x: i8>, 3>
    gpu.return
  }
}

// -----

gpu.module @pointer_past_the_end {
  gpu.func @pointer_past_the_end() kernel
      attributes {known_block_size = array<i32: 128, 1, 1>} {
    %c62 = arith.constant 62 : index
    // expected-note @below {{is allocated here}}
    %a = kopt.smem.alloc {name = "a"} : memref<64xi32, 3>
    %p = kopt.smem.address %a[%c62] : memref<64xi32, 3>
    // expected-error @below {{bytes 248 to 264 are out of bounds for 'a'}}
    %x = llvm.load %p {alignment = 4} : !llvm.ptr<3> -> vector<4xi32>
    gpu.return
  }
}

// -----

gpu.module @stated_alignment {
  gpu.func @stated_alignment() kernel
      attributes {known_block_size = array<i32: 128, 1, 1>} {
    %c2 = arith.constant 2 : index
    // expected-note @below {{is allocated here}}
    %a = kopt.smem.alloc {name = "a"} : memref<64xi32, 3>
    // expected-error @below {{aligned to 16 bytes, got offset 8 in 'a'}}
    %x = vector.load %a[%c2] {alignment = 16} : memref<64xi32, 3>, vector<4xi32>
    gpu.return
  }
}

// -----

gpu.module @alignment_too_large {
  gpu.func @alignment_too_large() kernel
      attributes {known_block_size = array<i32: 128, 1, 1>} {
    %a = kopt.smem.alloc {name = "a"} : memref<64xi32, 3>
    // expected-error @below {{but shared memory has at most 1024}}
    %b = memref.assume_alignment %a, 2048 : memref<64xi32, 3>
    gpu.return
  }
}

// -----

gpu.module @bulk_copy_past_the_end {
  gpu.func @bulk_copy_past_the_end(%to: !llvm.ptr<1>) kernel
      attributes {known_block_size = array<i32: 128, 1, 1>} {
    %c0 = arith.constant 0 : index
    // expected-note @below {{is allocated here}}
    %a = kopt.smem.alloc {name = "a"} : memref<64xi32, 3>
    %p = kopt.smem.address %a[%c0] : memref<64xi32, 3>
    %bytes = arith.constant 272 : i32
    // expected-error @below {{bytes 0 to 272 are out of bounds}}
    nvvm.cp.async.bulk.global.shared.cta %to, %p, %bytes : !llvm.ptr<1>, !llvm.ptr<3>
    gpu.return
  }
}

// -----

gpu.module @global_past_the_end {
  // expected-note @below {{is allocated here}}
  memref.global "private" @g : memref<16x8xf16, 3>
  gpu.func @global_past_the_end() kernel
      attributes {known_block_size = array<i32: 128, 1, 1>} {
    %c0 = arith.constant 0 : index
    %g = memref.get_global @g : memref<16x8xf16, 3>
    // expected-error @below {{bytes 0 to 512 are out of bounds for 'g', which has 256}}
    %m = gpu.subgroup_mma_load_matrix %g[%c0, %c0] {leadDimension = 16 : index}
        : memref<16x8xf16, 3> -> !gpu.mma_matrix<16x16xf16, "AOp">
    gpu.return
  }
}

// -----

gpu.module @some_thread_runs_it {
  gpu.func @some_thread_runs_it() kernel
      attributes {known_block_size = array<i32: 128, 1, 1>} {
    %c64 = arith.constant 64 : index
    %tid = gpu.thread_id x
    %a = kopt.smem.alloc {name = "a"} : memref<64xi32, 3>
    %low = arith.cmpi ult, %tid, %c64 : index
    scf.if %low {
      // expected-error @below {{index 64 is out of bounds}}
      %x = memref.load %a[%c64] : memref<64xi32, 3>
    }
    gpu.return
  }
}

// -----

// No thread gets here, the loop is empty, the index is checked, and the mask is off.
gpu.module @never_runs {
  gpu.func @never_runs(%length: index) kernel
      attributes {known_block_size = array<i32: 128, 1, 1>} {
    %c1 = arith.constant 1 : index
    %c64 = arith.constant 64 : index
    %c128 = arith.constant 128 : index
    %tid = gpu.thread_id x
    %a = kopt.smem.alloc {name = "a"} : memref<64xi32, 3>
    %beyond = arith.cmpi uge, %tid, %c128 : index
    scf.if %beyond {
      %x = memref.load %a[%c128] : memref<64xi32, 3>
      %y = vector.load %a[%c1] {alignment = 16} : memref<64xi32, 3>, vector<4xi32>
    }
    scf.for %i = %c1 to %c1 step %c1 {
      %x = memref.load %a[%c128] : memref<64xi32, 3>
    }
    %inside = arith.cmpi ult, %c64, %length : index
    scf.if %inside {
      %x = memref.load %a[%c64] : memref<64xi32, 3>
    }
    %none = arith.constant dense<false> : vector<4xi1>
    %rest = arith.constant dense<0> : vector<4xi32>
    %z = vector.maskedload %a[%c128], %none, %rest
        : memref<64xi32, 3>, vector<4xi1>, vector<4xi32> into vector<4xi32>
    gpu.return
  }
}

// -----

!stage = memref<8xi4, strided<[1], offset: ?>, 3>
func.func @packed_stage_of_a_subview(%stage: index) {
  %c0 = arith.constant 0 : index
  %even = kopt.smem.alloc : memref<4x8xi4, 3>
  %odd = kopt.smem.alloc : memref<4x9xi4, 3>
  %starts_a_byte = memref.subview %even[%stage, 0] [1, 8] [1, 1] : memref<4x8xi4, 3> to !stage
  %p = kopt.smem.address %starts_a_byte[%c0] : !stage
  %may_not = memref.subview %odd[%stage, 0] [1, 8] [1, 1] : memref<4x9xi4, 3> to !stage
  // expected-error @below {{a packed element has an address only if it starts on a byte boundary}}
  %q = kopt.smem.address %may_not[%c0] : !stage
  return
}
