// RUN: kopt %s -split-input-file -verify-diagnostics=only-expected --kopt-check-registers=arch=sm_90a

gpu.module @over_the_pool {
  gpu.func @over_the_pool() kernel
      attributes {known_block_size = array<i32: 384, 1, 1>} {
    %boundary = arith.constant 128 : index
    %tid = gpu.thread_id x
    %first = arith.cmpi ult, %tid, %boundary : index
    scf.if %first {
      // expected-note @below {{warpgroup 0 holds 32 after this op}}
      kopt.reg.dealloc 32
    } else {
      // expected-error @below {{32 + 240 + 240 = 512, but the block owns 3 x 168 = 504; 24/240/240 fits}}
      kopt.reg.alloc 240
    }
    gpu.return
  }
}

// -----

gpu.module @hint_shrinks_the_pool {
  gpu.func @hint_shrinks_the_pool() kernel
      attributes {known_block_size = array<i32: 256, 1, 1>, nvvm.minctasm = 2 : i32} {
    %boundary = arith.constant 128 : index
    %tid = gpu.thread_id x
    %first = arith.cmpi ult, %tid, %boundary : index
    scf.if %first {
      kopt.reg.dealloc 40
    } else {
      // expected-error @below {{remove the hint of 2 blocks per SM}}
      kopt.reg.alloc 232
    }
    gpu.return
  }
}

// -----

gpu.module @exit_releases_nothing {
  gpu.func @exit_releases_nothing() kernel
      attributes {known_block_size = array<i32: 384, 1, 1>} {
    %boundary = arith.constant 128 : index
    %tid = gpu.thread_id x
    %first = arith.cmpi ult, %tid, %boundary : index
    scf.if %first {

    } else {
      // expected-error @below {{warpgroup 0 needs a dealloc}}
      kopt.reg.alloc 232
    }
    gpu.return
  }
}

// -----

gpu.module @barrier_in_the_way {
  gpu.func @barrier_in_the_way() kernel
      attributes {known_block_size = array<i32: 384, 1, 1>} {
    %boundary = arith.constant 128 : index
    %tid = gpu.thread_id x
    %first = arith.cmpi ult, %tid, %boundary : index
    scf.if %first {
      // expected-note @below {{warpgroup 0 waits here}}
      gpu.barrier
      kopt.reg.dealloc 40
    } else {
      // expected-error @below {{a dealloc comes after a barrier}}
      kopt.reg.alloc 232
      gpu.barrier
    }
    gpu.return
  }
}

// -----

gpu.module @only_under_a_flag {
  gpu.func @only_under_a_flag(%flag: i1) kernel
      attributes {known_block_size = array<i32: 384, 1, 1>} {
    %boundary = arith.constant 128 : index
    %tid = gpu.thread_id x
    %first = arith.cmpi ult, %tid, %boundary : index
    scf.if %first {
      scf.if %flag {
        kopt.reg.dealloc 40
      }
    } else {
      // expected-error @below {{this alloc waits forever}}
      kopt.reg.alloc 232
    }
    gpu.return
  }
}

// -----

gpu.module @dealloc_upwards {
  gpu.func @dealloc_upwards() kernel
      attributes {known_block_size = array<i32: 384, 1, 1>} {
    // expected-error @below {{asks for 200 and the warpgroup holds 168 from entry}}
    kopt.reg.dealloc 200
    gpu.return
  }
}

// -----

gpu.module @alloc_downwards {
  gpu.func @alloc_downwards() kernel
      attributes {known_block_size = array<i32: 384, 1, 1>} {
    %boundary = arith.constant 128 : index
    %tid = gpu.thread_id x
    %first = arith.cmpi ult, %tid, %boundary : index
    scf.if %first {
      kopt.reg.dealloc 40
    } else {
      kopt.reg.alloc 232
      gpu.barrier
      // expected-error @below {{an alloc must not lower the count}}
      kopt.reg.alloc 200
    }
    gpu.return
  }
}

// -----

gpu.module @odd_lanes {
  gpu.func @odd_lanes() kernel
      attributes {known_block_size = array<i32: 384, 1, 1>} {
    %tid = gpu.thread_id x
    %odd = arith.index_cast %tid : index to i1
    scf.if %odd {
      // expected-error @below {{only 64 of warpgroup 0 reach it}}
      kopt.reg.dealloc 40
    }
    gpu.return
  }
}

// -----

gpu.module @partial_warpgroup {
  gpu.func @partial_warpgroup() kernel
      attributes {known_block_size = array<i32: 320, 1, 1>} {
    // expected-error @below {{a block of 320 threads has only 64 in warpgroup 2}}
    kopt.reg.dealloc 40
    gpu.return
  }
}

// -----

gpu.module @assert_with_24 {
  gpu.func @assert_with_24(%flag: i1) kernel
      attributes {known_block_size = array<i32: 384, 1, 1>} {
    %boundary = arith.constant 128 : index
    %tid = gpu.thread_id x
    %first = arith.cmpi ult, %tid, %boundary : index
    scf.if %first {
      kopt.reg.dealloc 24
      // expected-error @below {{fault with fewer than 32 registers}}
      cf.assert %flag, "no"
    } else {
      kopt.reg.alloc 232
    }
    gpu.return
  }
}

// -----

gpu.module @cannot_launch {
  // expected-error @below {{384 threads x 232 registers at entry do not fit}}
  gpu.func @cannot_launch() kernel
      attributes {known_block_size = array<i32: 384, 1, 1>, nvvm.maxnreg = 232 : i32} {
    kopt.reg.alloc 232
    gpu.return
  }
}

// -----

gpu.module @no_block {
  gpu.func @no_block() kernel {
    // expected-error @below {{its block size must be known}}
    kopt.reg.dealloc 40
    gpu.return
  }
}

// -----

gpu.module @impossible_hint {
  // expected-error @below {{asks for 8 blocks per SM, but no SM holds more than 5 of 384 threads}}
  gpu.func @impossible_hint() kernel
      attributes {known_block_size = array<i32: 384, 1, 1>, nvvm.minctasm = 8 : i32} {
    kopt.reg.dealloc 40
    gpu.return
  }
}
