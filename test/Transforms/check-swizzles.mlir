// RUN: kopt %s -split-input-file -verify-diagnostics --kopt-check-swizzles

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

gpu.module @matrix_row_in_two_units {
  gpu.func @matrix_row_in_two_units() kernel
      attributes {known_block_size = array<i32: 128, 1, 1>} {
    %c0 = arith.constant 0 : index
    %tid = gpu.thread_id x
    %t = kopt.smem.alloc {swizzle_bits = array<i32: 3, 3, 4>} : memref<64x64xf16, 3>
    %p = kopt.smem.address %t[%tid, %c0] : memref<64x64xf16, 3>
    // expected-error @below {{keeps only 8 bytes together, but 'nvvm.ldmatrix' takes 16}}
    %x = nvvm.ldmatrix %p {num = 1 : i32, layout = #nvvm.mma_layout<row>, eltType = #nvvm.ld_st_matrix_elt_type<b16>,
                           shape = #nvvm.ld_st_matrix_shape<m = 8, n = 8>} : (!llvm.ptr<3>) -> i32
    gpu.return
  }
}

// -----

gpu.module @ignored {
  gpu.func @ignored(%x: f16) kernel
      attributes {known_block_size = array<i32: 128, 1, 1>} {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %tid = gpu.thread_id x
    %t = kopt.smem.alloc {name = "t", swizzle = 128} : memref<64x64xf16, 3>
    // expected-note @below {{this op honours it}}
    kopt.smem.store %x, %t[%tid, %c0] : f16 -> memref<64x64xf16, 3>
    // expected-warning @below {{this read of 't' ignores the swizzle 128}}
    %y = memref.load %t[%c1, %tid] : memref<64x64xf16, 3>
    gpu.return
  }
}

// -----

gpu.module @ignored_by_a_writer {
  gpu.func @ignored_by_a_writer(%from: memref<64x64xf16>) kernel
      attributes {known_block_size = array<i32: 128, 1, 1>} {
    %c0 = arith.constant 0 : index
    %t = kopt.smem.alloc {name = "t", swizzle = 128} : memref<64x64xf16, 3>
    // expected-warning @below {{this write of 't' ignores the swizzle 128}}
    memref.copy %from, %t : memref<64x64xf16> to memref<64x64xf16, 3>
    // expected-note @below {{this op honours it}}
    %d = kopt.smem.descriptor %t[%c0, %c0] : memref<64x64xf16, 3>
    gpu.return
  }
}

// -----

// A fill, a swizzle by hand, and a stated lack of one.
gpu.module @meant {
  gpu.func @meant(%x: f16) kernel
      attributes {known_block_size = array<i32: 128, 1, 1>} {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c8 = arith.constant 8 : index
    %tid = gpu.thread_id x
    %t = kopt.smem.alloc {name = "t", swizzle = 128} : memref<64x64xf16, 3>
    kopt.smem.store %x, %t[%tid, %c0] : f16 -> memref<64x64xf16, 3>
    %zero = arith.constant 0.0 : f16
    memref.store %zero, %t[%c1, %tid] : memref<64x64xf16, 3>
    %column = arith.xori %tid, %c8 : index
    %y = memref.load %t[%c1, %column] : memref<64x64xf16, 3>
    %z = kopt.smem.load %t[%c1, %tid] {swizzle_bits = array<i32: 0, 0, 0>} : memref<64x64xf16, 3> -> f16
    gpu.return
  }
}

// -----

gpu.module @nobody_honours_it {
  gpu.func @nobody_honours_it(%x: f16) kernel
      attributes {known_block_size = array<i32: 128, 1, 1>} {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %tid = gpu.thread_id x
    %t = kopt.smem.alloc {name = "t", swizzle = 128} : memref<64x64xf16, 3>
    memref.store %x, %t[%tid, %c0] : memref<64x64xf16, 3>
    %y = memref.load %t[%c1, %tid] : memref<64x64xf16, 3>
    gpu.return
  }
}

// -----

// The same bytes hold another tile at another time.
gpu.module @other_data {
  gpu.func @other_data(%x: f16, %w: i32) kernel
      attributes {known_block_size = array<i32: 128, 1, 1>} {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %tid = gpu.thread_id x
    %raw = kopt.smem.alloc {swizzle = 128} : memref<8192xi8, 3>
    %t = memref.view %raw[%c0][] : memref<8192xi8, 3> to memref<64x64xf16, 3>
    kopt.smem.store %x, %t[%tid, %c0] : f16 -> memref<64x64xf16, 3>
    %words = memref.view %raw[%c0][] : memref<8192xi8, 3> to memref<128xi32, 3>
    memref.store %w, %words[%tid] : memref<128xi32, 3>
    %y = memref.load %words[%c1] : memref<128xi32, 3>
    gpu.return
  }
}

// -----

gpu.module @by_pointer {
  gpu.func @by_pointer(%i: i32) kernel {
    %c0 = arith.constant 0 : index
    %t = kopt.smem.alloc {name = "t", swizzle = 128} : memref<64x64xf16, 3>
    // expected-note @below {{this op honours it}}
    %start = kopt.smem.address %t[%c0, %c0] : memref<64x64xf16, 3>
    %any = llvm.getelementptr %start[%i] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, f16
    // expected-warning @below {{ignores the swizzle}}
    %x = llvm.load %any : !llvm.ptr<3> -> f16
    // Eight rows on, the pattern repeats.
    %period = arith.constant 512 : i32
    %far = arith.muli %i, %period : i32
    %same = llvm.getelementptr %start[%far] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, f16
    %y = llvm.load %same : !llvm.ptr<3> -> f16
    gpu.return
  }
}

// -----

gpu.module @in_a_callee {
  func.func @read(%t: memref<64x64xf16, 3>, %i: index) attributes {no_inline} {
    // expected-warning @below {{ignores the swizzle}}
    %x = memref.load %t[%i, %i] : memref<64x64xf16, 3>
    return
  }
  gpu.func @in_a_callee(%i: index, %x: f16) kernel {
    %t = kopt.smem.alloc {swizzle = 128} : memref<64x64xf16, 3>
    // expected-note @below {{this op honours it}}
    kopt.smem.store %x, %t[%i, %i] : f16 -> memref<64x64xf16, 3>
    func.call @read(%t, %i) : (memref<64x64xf16, 3>, index) -> ()
    gpu.return
  }
}
