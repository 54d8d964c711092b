// RUN: kopt %s -split-input-file -verify-diagnostics

func.func @misspelt(%map: !kopt.tensor_map<32xf32>, %tile: memref<32xf32, 3>, %x: i32) {
  // expected-error @below {{has no attribute 'multi_cast'; did you mean 'multicast'?}}
  kopt.tma.load %map[%x], %tile {multi_cast = "x"} : !kopt.tensor_map<32xf32> -> memref<32xf32, 3>
  return
}

// -----

func.func @op_without_attributes() {
  // expected-error @below {{has no attribute 'relaxed', and takes none}}
  kopt.tmem.wait {relaxed}
  return
}

// -----

func.func @generic_property() {
  // expected-error @below {{has no attribute 'swizle'; did you mean 'swizzle'?}}
  %tile = "kopt.smem.alloc"() <{swizle = 128}> : () -> memref<8x64xf16, 3>
  return
}

// -----

func.func @of_another_dialect() {
  %tile = kopt.smem.alloc {mine.tag} : memref<8x64xf16, 3>
  return
}

// -----

// expected-error @below {{unknown finding id 'smem_race' in kopt.deny; did you mean 'smem-race'?}}
module attributes {kopt.deny = ["smem_race"]} {}

// -----

// expected-error @below {{needs a list of finding ids in kopt.deny, got "smem-race"}}
module attributes {kopt.deny = "smem-race"} {}

// -----

// expected-error @below {{cannot have kopt.deny, which belongs on the module}}
func.func private @f() attributes {kopt.deny = ["smem-race"]}
