// A ring's dealloc gives the lifetime of its TMA loads, so `pack` can reuse its bytes afterwards.
//
// RUN: kopt %s --kopt-lower-rings -o %t.mlir
// RUN: FileCheck %s --check-prefix MARKS < %t.mlir
// MARKS: role "consumer"
// MARKS-NEXT: kopt.smem.in_use %[[RING:.*]] : memref<1024xi8, 3>
// MARKS: kopt.smem.in_use %[[RING]]
// MARKS: name = "later"
//
// RUN: kopt %t.mlir --canonicalize --kopt-plan-smem | FileCheck %s --check-prefix SHARED
// SHARED: name = "ring", offset = 0 :
// SHARED: name = "later", offset = 0 :
//
// RUN: sed '/^ *kopt.ring.dealloc/d' %s | kopt --kopt-plan-smem | FileCheck %s --check-prefix APART
// APART: name = "later", offset = {{[1-9]}}
//
// Version 0.1.0 wrote marked loads in place of kopt.smem.in_use.
// RUN: sed -e 's/kopt.smem.in_use \(%[0-9]*\)\(.*\)/kopt.smem.load \1[%first] {kopt.drained} \2 -> i8/' \
// RUN:     -e 's/.*gpu.func.*/& %first = arith.constant 0 : index/' %t.mlir \
// RUN:   | kopt --kopt-plan-smem | FileCheck %s --check-prefix SHARED

!tile = memref<128xi32, 3>
!ring = !kopt.ring<2 x (!tile)>
gpu.module @m [#nvvm.target<chip = "sm_90a">] {
  gpu.func @k(%map: !kopt.tensor_map<1x128xi32>, %out: memref<128xi32>) kernel
      attributes {kopt.smem_layout = "pack"} {
    %c0 = arith.constant 0 : i32
    %thread = gpu.thread_id x
    %ring = kopt.ring.alloc {name = "ring"} : !ring
    kopt.warp_specialize
    role "consumer" warpgroups 1 {
      %tile = kopt.ring.wait %ring : !ring
      %x = memref.load %tile[%thread] : !tile
      kopt.ring.release %ring : !ring
      kopt.ring.dealloc %ring : !ring
      %later = kopt.smem.alloc {name = "later"} : !tile
      memref.store %x, %later[%thread] : !tile
      %y = memref.load %later[%thread] : !tile
      memref.store %y, %out[%thread] : memref<128xi32>
    }
    role "producer" warps 1 {
      %tile = kopt.ring.acquire %ring : !ring
      kopt.tma.load %map[%c0, %c0], %tile : !kopt.tensor_map<1x128xi32> -> !tile
      kopt.ring.commit %ring : !ring
    }
    gpu.return
  }
}
