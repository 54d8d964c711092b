// RUN: kopt %s --cse --canonicalize --inline | FileCheck %s

// CHECK-LABEL: @equal_buffers_stay_apart
// CHECK-COUNT-2: kopt.smem.alloc
// CHECK: kopt.smem.dealloc
func.func @equal_buffers_stay_apart(%x: f32, %i: index) -> f32 {
  %a = kopt.smem.alloc : memref<8xf32, 3>
  %b = kopt.smem.alloc : memref<8xf32, 3>
  kopt.smem.store %x, %a[%i] : f32 -> memref<8xf32, 3>
  kopt.smem.dealloc %a : memref<8xf32, 3>
  %y = kopt.smem.load %b[%i] : memref<8xf32, 3> -> f32
  return %y : f32
}

// CHECK-LABEL: @register_ops_are_never_dead
// CHECK-COUNT-2: kopt.reg.dealloc 40
func.func @register_ops_are_never_dead() {
  kopt.reg.dealloc 40
  call @shrink() : () -> ()
  return
}
func.func private @shrink() {
  kopt.reg.dealloc 40
  return
}

// CHECK-LABEL: @size_is_pure
// CHECK: kopt.smem.size
// CHECK-NOT: kopt.smem.size
func.func @size_is_pure() -> (index, index) {
  %a = kopt.smem.size : index
  %b = kopt.smem.size : index
  return %a, %b : index, index
}
