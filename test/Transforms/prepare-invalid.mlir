// RUN: kopt %s -split-input-file -verify-diagnostics --kopt-prepare=arch=sm_90a

gpu.module @m {
  // expected-error @below {{PTX does not allow the name 'two words'}}
  gpu.func @"two words"() kernel {
    gpu.return
  }
}

// -----

gpu.module @m {
  // expected-error @below {{PTX does not allow the name 'a.b'}}
  gpu.func @a.b() kernel {
    gpu.return
  }
}

// -----

gpu.module @m {
  // expected-error @below {{PTX does not allow the name '1st'}}
  gpu.func @"1st"() kernel {
    gpu.return
  }
}

// -----

gpu.module @m {
  // expected-error @below {{PTX does not allow the name 'größe'}}
  gpu.func @"größe"() kernel {
    gpu.return
  }
}

// -----

gpu.module @m {
  // expected-error @below {{unknown attribute 'nvvm.maxreg'; did you mean 'nvvm.maxnreg'?}}
  gpu.func @k() kernel attributes {nvvm.maxreg = 64 : i32} {
    gpu.return
  }
}

// -----

gpu.module @m {
  // expected-error @below {{did you mean 'known_block_size'?}}
  gpu.func @k() kernel attributes {know_block_size = array<i32: 64, 1, 1>} {
    gpu.return
  }
}

// -----

gpu.module @m {
  // expected-error @below {{a block has 1 to 1024 threads}}
  gpu.func @k() kernel attributes {known_block_size = array<i32: 64, 32, 1>} {
    gpu.return
  }
}

// -----

gpu.module @m {
  // expected-error @below {{at most 64 along z}}
  gpu.func @k() kernel attributes {nvvm.reqntid = array<i32: 1, 1, 128>} {
    gpu.return
  }
}

// -----

gpu.module @m {
  // expected-error @below {{known_block_size is 128 x 1 x 1, but nvvm.reqntid is 256 x 1 x 1}}
  gpu.func @k() kernel attributes {known_block_size = array<i32: 128, 1, 1>, nvvm.reqntid = array<i32: 256>} {
    gpu.return
  }
}

// -----

gpu.module @m {
  // expected-error @below {{the input has no kernel}}
  gpu.func @helper() {
    gpu.return
  }
}

// -----

// expected-error @below {{the input names sm_80, but --arch is sm_90a}}
gpu.module @m [#nvvm.target<chip = "sm_80">] {
  gpu.func @k() kernel {
    gpu.return
  }
}

// -----

gpu.module @m {
  gpu.func @k() kernel {
    gpu.return
  }
}
func.func @host() {
  // expected-error @below {{'kopt.reg.dealloc' is in host code}}
  kopt.reg.dealloc 40
  return
}

// -----

gpu.module @cluster {
  // expected-error @below {{a cluster has 1 to 16 blocks, got 4 x 4 x 2}}
  gpu.func @k() kernel attributes {nvvm.cluster_dim = array<i32: 4, 4, 2>} {
    gpu.return
  }
}

// -----

gpu.module @operand_missing {
  gpu.func @k(%x: f32) kernel {
    // expected-error @below {{are for 1 result(s) and 2 operand(s), but the op has 1 and 1}}
    %y = llvm.inline_asm "add.f32 $0, $1, $2;", "=f,f,f" %x : (f32) -> f32
    gpu.return
  }
}

// -----

gpu.module @operand_too_wide {
  gpu.func @k(%x: i64) kernel {
    // expected-error @below {{the constraint 'r' takes 32 bits, got i64}}
    llvm.inline_asm has_side_effects "nanosleep.u32 $0;", "r" %x : (i64) -> ()
    gpu.return
  }
}

// -----

gpu.module @constraint_unknown {
  gpu.func @k(%x: i32) kernel {
    // expected-error @below {{NVPTX has no constraint 'z'}}
    llvm.inline_asm has_side_effects "nanosleep.u32 $0;", "z" %x : (i32) -> ()
    gpu.return
  }
}
