// RUN: kopt %s | kopt | FileCheck %s
// RUN: kopt %s --mlir-print-op-generic | kopt | FileCheck %s
// RUN: kopt %s --emit-bytecode | kopt | FileCheck %s

!sums = memref<128x64xf32, 6>
!left = memref<128x64xf16, 6>
!right = memref<64x64xf16, 3>

// CHECK-LABEL: @tensor_memory
func.func @tensor_memory(%base: i32, %i: index, %b: !right, %continues: i1) {
  // CHECK: %[[SUMS:.*]] = kopt.tmem.alloc {name = "sums", pair} : memref<128x64xf32, 6>
  %sums = kopt.tmem.alloc {name = "sums", pair} : !sums
  // CHECK: kopt.tmem.alloc in %arg0 {offset = 64 : i64}
  %placed = kopt.tmem.alloc in %base {offset = 64} : !sums
  // CHECK: kopt.tmem.size : index
  %columns = kopt.tmem.size : index
  // CHECK: %[[A:.*]] = kopt.tmem.view %{{.*}}[%arg1] : memref<128x64xf32, 6> -> memref<128x64xf16, 6>
  %a = kopt.tmem.view %placed[%i] : !sums -> !left
  // CHECK: kopt.tmem.address %[[SUMS]][%arg1, %arg1]
  %address = kopt.tmem.address %sums[%i, %i] : !sums
  // CHECK: %[[PART:.*]] = kopt.tmem.load %[[SUMS]][%arg1] : memref<128x64xf32, 6> -> vector<8xf32>
  %part = kopt.tmem.load %sums[%i] : !sums -> vector<8xf32>
  // CHECK: kopt.tmem.store %[[PART]], %[[SUMS]][%arg1]
  kopt.tmem.store %part, %sums[%i] : vector<8xf32> -> !sums
  // CHECK: kopt.tmem.mma %[[A]], %arg2, %[[SUMS]] accumulate %arg3 {transpose_b}
  kopt.tmem.mma %a, %b, %sums accumulate %continues {transpose_b} : !left, !right -> !sums
  // CHECK: kopt.tmem.wait
  kopt.tmem.wait
  return
}
