module {
  func.func @allocation() -> index {
    %0 = kopt.smem.alloc {alignment = 128 : i64, name = "a", swizzle = 128 : i64} : memref<4x128x64xbf16, 3>
    %1 = kopt.smem.alloc {swizzle_bits = array<i32: 2, 3, 3>} : memref<64xf16, #gpu.address_space<workgroup>>
    %2 = kopt.smem.alloc : memref<2x4x8xf32, strided<[1, 16, 2]>, 3>
    kopt.smem.dealloc %0 : memref<4x128x64xbf16, 3>
    %3 = kopt.smem.size : index
    return %3 : index
  }
  func.func @aggregates(%arg0: memref<4x!kopt.struct<tile: memref<8x64xf16> swizzle 128, either: !kopt.union<bits: i32, "odd name": vector<2xf16>> align 16>, 3>, %arg1: index) {
    %0 = kopt.smem.field %arg0[%arg1] "either" : memref<4x!kopt.struct<tile: memref<8x64xf16> swizzle 128, either: !kopt.union<bits: i32, "odd name": vector<2xf16>> align 16>, 3> -> memref<!kopt.union<bits: i32, "odd name": vector<2xf16>>, 3>
    %1 = kopt.smem.field %0 "bits" : memref<!kopt.union<bits: i32, "odd name": vector<2xf16>>, 3> -> memref<i32, 3>
    return
  }
  func.func @accessors(%arg0: memref<64x64xf16, 3>, %arg1: index, %arg2: i1, %arg3: vector<32xf32>) {
    %0 = kopt.smem.address %arg0[%arg1, %arg1] : memref<64x64xf16, 3>
    %1 = kopt.smem.load %arg0[%arg1, %arg1] : memref<64x64xf16, 3> -> vector<8xf16>
    kopt.smem.store %1, %arg0[%arg1, %arg1] : vector<8xf16> -> memref<64x64xf16, 3>
    %2 = kopt.smem.descriptor %arg0[%arg1, %arg1] : memref<64x64xf16, 3>
    %3 = kopt.wgmma.fence %arg3 : vector<32xf32>
    %4 = kopt.wgmma f16 %1, %2, %3 depth 16 accumulate %arg2 {transpose_b} : vector<8xf16>, vector<32xf32>
    %5 = kopt.wgmma.wait 0, %4 : vector<32xf32>
    kopt.wgmma.store %5 block (%arg1, %arg1), %arg0[%arg1, %arg1] : vector<32xf32> -> memref<64x64xf16, 3>
    return
  }
  func.func @registers() {
    kopt.reg.dealloc 40
    kopt.reg.alloc 232
    kopt.warp_specialize
    role "load" warpgroups 1 registers 24 {
    }
    role (%arg0) warpgroups 2 registers auto {
    }
    return
  }
}

