// RUN: kopt %s -verify-diagnostics --convert-kopt-to-nvvm

func.func @unplanned() {
  // expected-error @below {{run kopt-plan-smem first}}
  %a = kopt.smem.alloc : memref<8xf32, 3>
  return
}
