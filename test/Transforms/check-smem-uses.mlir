// RUN: kopt %s -split-input-file -verify-diagnostics=only-expected --kopt-check-smem-uses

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
    // expected-error @below {{only if it starts a byte}}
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

gpu.module @wider_than_the_swizzle {
  gpu.func @wider_than_the_swizzle() kernel
      attributes {known_block_size = array<i32: 128, 1, 1>} {
    %c0 = arith.constant 0 : index
    %a = kopt.smem.alloc {swizzle = 32} : memref<64xi32, 3>
    // expected-error @below {{keeps only 16 bytes together}}
    %x = kopt.smem.load %a[%c0] : memref<64xi32, 3> -> vector<8xi32>
    gpu.return
  }
}

// -----

gpu.module @descriptor_without_swizzle {
  gpu.func @descriptor_without_swizzle() kernel
      attributes {known_block_size = array<i32: 128, 1, 1>} {
    %c0 = arith.constant 0 : index
    %a = kopt.smem.alloc : memref<64x64xf16, 3>
    // expected-error @below {{needs swizzle 32, 64 or 128, got none}}
    %d = kopt.smem.descriptor %a[%c0, %c0] : memref<64x64xf16, 3>
    gpu.return
  }
}

// -----

gpu.module @descriptor_row_pitch {
  gpu.func @descriptor_row_pitch() kernel
      attributes {known_block_size = array<i32: 128, 1, 1>} {
    %c0 = arith.constant 0 : index
    %a = kopt.smem.alloc {swizzle = 64} : memref<64x64xf16, 3>
    // expected-error @below {{64 bytes, got 128}}
    %d = kopt.smem.descriptor %a[%c0, %c0] : memref<64x64xf16, 3>
    gpu.return
  }
}
