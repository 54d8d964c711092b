// RUN: kopt %s | kopt | FileCheck %s
// RUN: kopt %s --mlir-print-op-generic | kopt | FileCheck %s
// RUN: kopt %s --emit-bytecode | kopt | FileCheck %s

// CHECK-LABEL: @allocation
func.func @allocation() -> index {
  // CHECK: %[[A:.*]] = kopt.smem.alloc {alignment = 128 : i64, name = "a", swizzle = 128 : i64} : memref<4x128x64xbf16, 3>
  %a = kopt.smem.alloc {name = "a", alignment = 128, swizzle = 128} : memref<4x128x64xbf16, 3>
  // CHECK: kopt.smem.alloc {swizzle_bits = array<i32: 2, 3, 3>} : memref<64xf16, #gpu.address_space<workgroup>>
  %b = kopt.smem.alloc {swizzle_bits = array<i32: 2, 3, 3>} : memref<64xf16, #gpu.address_space<workgroup>>
  // CHECK: kopt.smem.alloc : memref<2x4x8xf32, strided<[1, 16, 2]>, 3>
  %nested = kopt.smem.alloc layout ((2, 4), 8) : ((1, 16), 2) of f32
  // CHECK: kopt.smem.dealloc %[[A]]
  kopt.smem.dealloc %a : memref<4x128x64xbf16, 3>
  // CHECK: kopt.smem.size : index
  %bytes = kopt.smem.size : index
  return %bytes : index
}

!inner = !kopt.union<bits: i32, "odd name": vector<2xf16>>
!outer = !kopt.struct<tile: memref<8x64xf16> swizzle 128, either: !inner align 16>

// CHECK-LABEL: @aggregates
// CHECK-SAME: !kopt.struct<tile: memref<8x64xf16> swizzle 128, either: !kopt.union<bits: i32, "odd name": vector<2xf16>> align 16>
func.func @aggregates(%all: memref<4x!outer, 3>, %i: index) {
  // CHECK: kopt.smem.field %{{.*}}[%{{.*}}] "either"
  %either = kopt.smem.field %all[%i] "either" : memref<4x!outer, 3> -> memref<!inner, 3>
  // CHECK: kopt.smem.field %{{[0-9]+}} "bits" : {{.*}} -> memref<i32, 3>
  %bits = kopt.smem.field %either "bits" : memref<!inner, 3> -> memref<i32, 3>
  return
}

// CHECK-LABEL: @accessors
func.func @accessors(%tile: memref<64x64xf16, 3>, %i: index, %yes: i1, %sums: vector<32xf32>) {
  // CHECK: kopt.smem.address %{{.*}}[%{{.*}}, %{{.*}}] : memref<64x64xf16, 3>
  %address = kopt.smem.address %tile[%i, %i] : memref<64x64xf16, 3>
  // CHECK: kopt.smem.load {{.*}} -> vector<8xf16>
  %row = kopt.smem.load %tile[%i, %i] : memref<64x64xf16, 3> -> vector<8xf16>
  // CHECK: kopt.smem.store {{.*}} : vector<8xf16> -> memref
  kopt.smem.store %row, %tile[%i, %i] : vector<8xf16> -> memref<64x64xf16, 3>
  // CHECK: %[[D:.*]] = kopt.smem.descriptor
  %d = kopt.smem.descriptor %tile[%i, %i] : memref<64x64xf16, 3>
  // CHECK: kopt.wgmma.fence %{{.*}} : vector<32xf32>
  %ready = kopt.wgmma.fence %sums : vector<32xf32>
  // CHECK: kopt.wgmma f16 %{{.*}}, %[[D]], %{{.*}} depth 16 accumulate %{{.*}} {transpose_b} : vector<8xf16>, vector<32xf32>
  %issued = kopt.wgmma f16 %row, %d, %ready depth 16 accumulate %yes {transpose_b} : vector<8xf16>, vector<32xf32>
  // CHECK: kopt.wgmma.wait 0, %{{.*}} : vector<32xf32>
  %done = kopt.wgmma.wait 0, %issued : vector<32xf32>
  // CHECK: kopt.wgmma.store %{{.*}} block (%{{.*}}, %{{.*}}),
  kopt.wgmma.store %done block (%i, %i), %tile[%i, %i] : vector<32xf32> -> memref<64x64xf16, 3>
  return
}

// CHECK-LABEL: @registers
func.func @registers() {
  // CHECK: kopt.reg.dealloc 40
  kopt.reg.dealloc 40
  // CHECK: kopt.reg.alloc 232
  "kopt.reg.alloc"() {count = 232} : () -> ()
  // CHECK: role "load" warpgroups 1 registers 24 {
  // CHECK: role (%{{.*}}) warpgroups 2 registers auto {
  kopt.warp_specialize
  role "load" warpgroups 1 registers 24 {}
  role (%which) warpgroups 2 registers auto {}
  return
}

// CHECK-LABEL: @prints
func.func @prints(%i: index, %v: vector<2x2xbf16>) {
  // CHECK: kopt.print "here"{{$}}
  kopt.print "here"
  // CHECK: kopt.print "row", %{{.*}}, %{{.*}} : index, vector<2x2xbf16>
  kopt.print "row", %i, %v : index, vector<2x2xbf16>
  return
}
