// RUN: kopt %s -split-input-file -verify-diagnostics

func.func @global_memory() {
  // expected-error @below {{must be a memref in shared memory}}
  %a = kopt.smem.alloc : memref<4xf32>
  return
}

// -----

func.func @alignment_zero() {
  // expected-error @below {{alignment must be a power of two, got 0}}
  %a = kopt.smem.alloc {alignment = 0} : memref<4xf32, 3>
  return
}

// -----

func.func @alignment_odd() {
  // expected-error @below {{alignment must be a power of two, got 48}}
  %a = kopt.smem.alloc {alignment = 48} : memref<4xf32, 3>
  return
}

// -----

func.func @alignment_too_large() {
  // expected-error @below {{alignment must be at most 1024}}
  %a = kopt.smem.alloc {alignment = 2048} : memref<4xf32, 3>
  return
}

// -----

func.func @misspelt_attribute() {
  // expected-error @below {{has no attribute 'align'; did you mean}}
  %a = kopt.smem.alloc {align = 16} : memref<4xf32, 3>
  return
}

// -----

func.func @dynamic_shape() {
  // expected-error @below {{shape must be static}}
  %a = kopt.smem.alloc : memref<?xf32, 3>
  return
}

// -----

func.func @dynamic_stride() {
  // expected-error @below {{must be static strides}}
  %a = kopt.smem.alloc : memref<4xf32, strided<[?]>, 3>
  return
}

// -----

func.func @negative_stride() {
  // expected-error @below {{must not be negative}}
  %a = kopt.smem.alloc : memref<4xf32, strided<[-1], offset: 3>, 3>
  return
}

// -----

func.func @negative_size() {
  // expected-error @below {{sizes must not be negative, got -4}}
  %a = kopt.smem.alloc layout (-4, 2) : (1, 4) of f32
  return
}

// -----

func.func @unlike_nesting() {
  // expected-error @below {{must be nested alike}}
  %a = kopt.smem.alloc layout ((2, 2), 2) : (1, (2, 4)) of f32
  return
}

// -----

func.func @half_a_byte() {
  // expected-error @below {{must be whole bytes, got 20 bits}}
  %a = kopt.smem.alloc : memref<5xi4, 3>
  return
}

// -----

func.func @overflow() {
  // expected-error @below {{must not overflow}}
  %a = kopt.smem.alloc : memref<4294967296x4294967296xf32, 3>
  return
}

// -----

func.func @not_numeric() {
  // expected-error @below {{element type must be numeric}}
  %a = kopt.smem.alloc : memref<4xmemref<2xf32>, 3>
  return
}

// -----

func.func @two_swizzles() {
  // expected-error @below {{a buffer has one swizzle}}
  %a = kopt.smem.alloc {swizzle = 32, swizzle_bits = array<i32: 1, 4, 3>} : memref<256xi8, 3>
  return
}

// -----

func.func @unknown_mode() {
  // expected-error @below {{swizzle must be 32, 64 or 128, got 16}}
  %a = kopt.smem.alloc {swizzle = 16} : memref<256xi8, 3>
  return
}

// -----

func.func @long_period() {
  // expected-error @below {{must be at most 1024 bytes, got 2^11}}
  %a = kopt.smem.alloc {swizzle_bits = array<i32: 3, 4, 4>} : memref<256xi8, 3>
  return
}

// -----

func.func @short_shift() {
  // expected-error @below {{got S = 2 and B = 3}}
  %a = kopt.smem.alloc {swizzle_bits = array<i32: 3, 4, 2>} : memref<256xi8, 3>
  return
}

// -----

func.func @split_element() {
  // expected-error @below {{must not split an element}}
  %a = kopt.smem.alloc {swizzle_bits = array<i32: 2, 1, 2>} : memref<256xf32, 3>
  return
}

// -----

func.func @repeated_member() {
  // expected-error @below {{got "x" twice}}
  %a = kopt.smem.alloc : memref<!kopt.struct<x: i8, x: i8>, 3>
  return
}

// -----

func.func @bad_member() {
  // expected-error @below {{in member "x": alignment must be a power of two, got 3}}
  %a = kopt.smem.alloc : memref<!kopt.struct<x: i8 align 3>, 3>
  return
}

// -----

func.func @unknown_member(%s: memref<!kopt.struct<count: i32, x: i8>, 3>) {
  // expected-error @below {{finds no member 'cuont'; did you mean 'count'?}}
  %m = kopt.smem.field %s "cuont" : memref<!kopt.struct<count: i32, x: i8>, 3> -> memref<i32, 3>
  return
}

// -----

func.func @member_type(%s: memref<!kopt.struct<count: i32>, 3>) {
  // expected-error @below {{must have the member's type 'memref<i32, 3>'}}
  %m = kopt.smem.field %s "count" : memref<!kopt.struct<count: i32>, 3> -> memref<f32, 3>
  return
}

// -----

func.func @too_few_indices(%tile: memref<64x64xf16, 3>, %i: index) {
  // expected-error @below {{one index for each of 2 dimensions, got 1}}
  %p = kopt.smem.address %tile[%i] : memref<64x64xf16, 3>
  return
}

// -----

func.func @wrong_value(%tile: memref<64x64xf16, 3>, %i: index) {
  // expected-error @below {{moves 'f16' or a 1-D vector of it}}
  %v = kopt.smem.load %tile[%i, %i] : memref<64x64xf16, 3> -> f32
  return
}

// -----

func.func @odd_vector(%tile: memref<64x64xf16, 3>, %i: index) {
  // expected-error @below {{size in bytes is a power of two}}
  %v = kopt.smem.load %tile[%i, %i] : memref<64x64xf16, 3> -> vector<3xf16>
  return
}

// -----

func.func @descriptor_of_a_row(%row: memref<64xf16, 3>, %i: index) {
  // expected-error @below {{needs a matrix}}
  %d = kopt.smem.descriptor %row[%i] : memref<64xf16, 3>
  return
}

// -----

func.func @count_off_the_grid() {
  // expected-error @below {{multiple of 8 in [24, 256], got 100}}
  kopt.reg.alloc 100
  return
}

// -----

func.func @count_too_low() {
  // expected-error @below {{got 16}}
  kopt.reg.dealloc 16
  return
}

// -----

func.func @role_count() {
  // expected-error @below {{got 264}}
  kopt.warp_specialize role warpgroups 1 registers 264 {}
  return
}

// -----

func.func @too_many_warpgroups() {
  // expected-error @below {{at most 8 in all}}
  kopt.warp_specialize role warpgroups 9 registers 24 {}
  return
}

// -----

func.func @wgmma_element(%d: i64, %sums: vector<32xf32>) {
  // expected-error @below {{multiplies f16, bf16}}
  %r = kopt.wgmma f64 %d, %d, %sums depth 16 : i64, vector<32xf32>
  return
}

// -----

func.func @wgmma_depth(%d: i64, %sums: vector<32xf32>) {
  // expected-error @below {{a multiple of 16}}
  %r = kopt.wgmma f16 %d, %d, %sums depth 24 : i64, vector<32xf32>
  return
}

// -----

func.func @wgmma_transpose(%d: i64, %sums: vector<32xf32>) {
  // expected-error @below {{can transpose only f16 and bf16}}
  %r = kopt.wgmma tf32 %d, %d, %sums depth 8 {transpose_b} : i64, vector<32xf32>
  return
}

// -----

func.func @wgmma_store_type(%sums: vector<32xf32>, %tile: memref<64x64xi32, 3>, %i: index) {
  // expected-error @below {{and any other in its own type, got 'f32' as 'i32'}}
  kopt.wgmma.store %sums block (%i, %i), %tile[%i, %i] : vector<32xf32> -> memref<64x64xi32, 3>
  return
}

// -----

func.func @wgmma_store_width(%sums: vector<32xf32>, %tile: memref<64x48xf16, 3>, %i: index) {
  // expected-error @below {{a multiple of 8 and divides 64}}
  kopt.wgmma.store %sums block (%i, %i), %tile[%i, %i] : vector<32xf32> -> memref<64x48xf16, 3>
  return
}

// -----

func.func @fence_of_a_scalar(%sum: f32) {
  // expected-error @below {{variadic of fixed-length vector of ranks 1/2, but got 'f32'}}
  %ready = kopt.wgmma.fence %sum : f32
  return
}

// -----

func.func @wgmma_integer_sums(%d: i64, %sums: vector<32xf32>) {
  // expected-error @below {{accumulates 'ui8' in i32}}
  %more = kopt.wgmma ui8 %d, %d, %sums depth 32 : i64, vector<32xf32>
  return
}

// -----

func.func @wgmma_integer_width(%d: i64, %sums: vector<20xi32>) {
  // expected-error @below {{an N of 8, 24 or a multiple of 16 for integers, got 40}}
  %more = kopt.wgmma si8 %d, %d, %sums depth 32 : i64, vector<20xi32>
  return
}

// -----

// expected-error @below {{must be "bump" or "pack"}}
func.func private @layout() attributes {kopt.smem_layout = "tight"}

// -----

// expected-error @below {{did you mean 'kopt.smem_layout'?}}
func.func private @misspelt() attributes {kopt.smem_layuot = "pack"}

// -----

func.func @print_wide(%x: i128) {
  // expected-error @below {{prints integers of at most 64 bits}}
  kopt.print "x", %x : i128
  return
}
