// RUN: kopt %s -split-input-file -verify-diagnostics

func.func @too_few_rows() {
  // expected-error @below {{with 128 rows}}
  %t = kopt.tmem.alloc : memref<64x32xf32, 6>
  return
}

// -----

func.func @half_a_cell() {
  // expected-error @below {{whole 32-bit cells}}
  %t = kopt.tmem.alloc : memref<128x3xf16, 6>
  return
}

// -----

func.func @dynamic_width() {
  // expected-error @below {{with 128 rows}}
  %t = kopt.tmem.alloc : memref<128x?xf32, 6>
  return
}

// -----

func.func @alignment() {
  // expected-error @below {{alignment must be a power of two of at most 512, got 24}}
  %t = kopt.tmem.alloc {alignment = 24} : memref<128x32xf32, 6>
  return
}

// -----

func.func @offset() {
  // expected-error @below {{offset must not be negative}}
  %t = kopt.tmem.alloc {offset = -1} : memref<128x32xf32, 6>
  return
}

// -----

func.func @another_element(%t: memref<128x512xf16, 6>, %i: index) {
  // expected-error @below {{needs a vector of 'f16'}}
  %v = kopt.tmem.load %t[%i] : memref<128x512xf16, 6> -> vector<4xf32>
  return
}

// -----

func.func @three_cells(%t: memref<128x512xf16, 6>, %i: index) {
  // expected-error @below {{a power of two of 32-bit cells}}
  %v = kopt.tmem.load %t[%i] : memref<128x512xf16, 6> -> vector<6xf16>
  return
}

// -----

func.func @too_many_cells(%t: memref<128x512xf16, 6>, %i: index, %v: vector<512xf16>) {
  // expected-error @below {{cells, up to 128}}
  kopt.tmem.store %v, %t[%i] : vector<512xf16> -> memref<128x512xf16, 6>
  return
}

// -----

func.func @mixed_halves(%a: memref<128x64xf16, 3>, %b: memref<64x64xbf16, 3>, %sums: memref<128x64xf32, 6>) {
  // expected-error @below {{got 'f16' and 'bf16'}}
  kopt.tmem.mma %a, %b, %sums : memref<128x64xf16, 3>, memref<64x64xbf16, 3> -> memref<128x64xf32, 6>
  return
}

// -----

func.func @narrow_sums(%a: memref<128x64xf16, 3>, %b: memref<64x64xf16, 3>, %sums: memref<128x64xf16, 6>) {
  // expected-error @below {{needs an accumulator of f32}}
  kopt.tmem.mma %a, %b, %sums : memref<128x64xf16, 3>, memref<64x64xf16, 3> -> memref<128x64xf16, 6>
  return
}

// -----

func.func @transposed_tf32(%a: memref<128x32xf32, 3>, %b: memref<32x32xf32, 3>, %sums: memref<128x64xf32, 6>) {
  // expected-error @below {{cannot transpose a tile of tf32}}
  kopt.tmem.mma %a, %b, %sums {transpose_b} : memref<128x32xf32, 3>, memref<32x32xf32, 3> -> memref<128x64xf32, 6>
  return
}

// -----

func.func @transposed_in_tensor_memory(%a: memref<128x64xf16, 6>, %b: memref<64x64xf16, 3>, %sums: memref<128x64xf32, 6>) {
  // expected-error @below {{cannot transpose a tile in tensor memory}}
  kopt.tmem.mma %a, %b, %sums {transpose_a} : memref<128x64xf16, 6>, memref<64x64xf16, 3> -> memref<128x64xf32, 6>
  return
}

// -----

func.func @flat_tile(%a: memref<128x64xf16, 3>, %b: memref<4096xf16, 3>, %sums: memref<128x64xf32, 6>) {
  // expected-error @below {{needs 'b' to be a static tile of 2 or 3 dimensions}}
  kopt.tmem.mma %a, %b, %sums : memref<128x64xf16, 3>, memref<4096xf16, 3> -> memref<128x64xf32, 6>
  return
}

// -----

func.func @padded_rows(%a: memref<128x64xf16, 3>, %b: memref<64x64xf16, strided<[72, 1]>, 3>, %sums: memref<128x64xf32, 6>) {
  // expected-error @below {{needs the rows of 'b' to be contiguous}}
  kopt.tmem.mma %a, %b, %sums : memref<128x64xf16, 3>, memref<64x64xf16, strided<[72, 1]>, 3> -> memref<128x64xf32, 6>
  return
}

// -----

func.func @wide_rows(%a: memref<128x128xf16, 3>, %b: memref<64x64xf16, 3>, %sums: memref<128x64xf32, 6>) {
  // expected-error @below {{needs rows of 32, 64 or 128 bytes in 'a', got 256}}
  kopt.tmem.mma %a, %b, %sums : memref<128x128xf16, 3>, memref<64x64xf16, 3> -> memref<128x64xf32, 6>
  return
}

// -----

func.func @m(%a: memref<64x64xf16, 3>, %b: memref<64x64xf16, 3>, %sums: memref<128x64xf32, 6>) {
  // expected-error @below {{needs an M of 128, got 64}}
  kopt.tmem.mma %a, %b, %sums : memref<64x64xf16, 3>, memref<64x64xf16, 3> -> memref<128x64xf32, 6>
  return
}

// -----

func.func @k(%a: memref<2x128x64xf16, 3>, %b: memref<64x64xf16, 3>, %sums: memref<128x64xf32, 6>) {
  // expected-error @below {{one K, a multiple of 16, got 128 and 64}}
  kopt.tmem.mma %a, %b, %sums : memref<2x128x64xf16, 3>, memref<64x64xf16, 3> -> memref<128x64xf32, 6>
  return
}

// -----

func.func @n_of_b(%a: memref<128x64xf16, 3>, %b: memref<48x64xf16, 3>, %sums: memref<128x64xf32, 6>) {
  // expected-error @below {{the accumulator's N of 64, or half of it for a pair, got 48}}
  kopt.tmem.mma %a, %b, %sums : memref<128x64xf16, 3>, memref<48x64xf16, 3> -> memref<128x64xf32, 6>
  return
}

// -----

func.func @n(%a: memref<128x64xf16, 3>, %b: memref<24x64xf16, 3>, %sums: memref<128x24xf32, 6>) {
  // expected-error @below {{an N that is a multiple of 16 up to 256, got 24}}
  kopt.tmem.mma %a, %b, %sums : memref<128x64xf16, 3>, memref<24x64xf16, 3> -> memref<128x24xf32, 6>
  return
}

// -----

// expected-error @below {{a tile of tensor memory with no swizzle}}
func.func private @swizzled(!kopt.ring<2 x (memref<128x32xf32, 6> swizzle 128)>)
