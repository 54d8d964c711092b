// RUN: kopt %s -split-input-file -verify-diagnostics --kopt-check-registers -o %t.checked
// RUN: kopt %s -split-input-file | diff - %t.checked

// A kernel with no diagnostic is proven safe, and the pass changes none.

// Each way to name a role is evaluated, thread by thread.
gpu.module @comparison {
  gpu.func @comparison() kernel
      attributes {known_block_size = array<i32: 384, 1, 1>} {
    %boundary = arith.constant 128 : index
    %tid = gpu.thread_id x
    %first = arith.cmpi ult, %tid, %boundary : index
    scf.if %first {
      kopt.reg.dealloc 40
    } else {
      kopt.reg.alloc 232
    }
    gpu.return
  }
}

// -----

gpu.module @broadcast {
  gpu.func @broadcast() kernel
      attributes {known_block_size = array<i32: 384, 1, 1>} {
    %w0 = arith.constant 0 : i32
    %w7 = arith.constant 7 : i32
    %w31 = arith.constant 31 : i32
    %tid = gpu.thread_id x
    %narrow = arith.index_cast %tid : index to i32
    %own = arith.shrui %narrow, %w7 : i32
    %all = arith.constant -1 : i32
    %lane0 = nvvm.shfl.sync idx %all, %own, %w0, %w31 : i32 -> i32
    %produces = llvm.icmp "eq" %lane0, %w0 : i32
    scf.if %produces {
      kopt.reg.dealloc 40
    } else {
      kopt.reg.alloc 232
    }
    gpu.return
  }
}

// -----

gpu.module @three_dimensions {
  gpu.func @three_dimensions() kernel
      attributes {known_block_size = array<i32: 32, 4, 3>} {
    %c2 = arith.constant 2 : index
    %z = gpu.thread_id z
    %produces = index.cmp eq(%z, %c2)
    scf.if %produces {
      kopt.reg.dealloc 40
    } else {
      kopt.reg.alloc 232
    }
    gpu.return
  }
}

// -----

gpu.module @switch_on_a_map {
  gpu.func @switch_on_a_map() kernel
      attributes {known_block_size = array<i32: 384, 1, 1>} {
    %tid = gpu.thread_id x
    %group = affine.apply affine_map<(t) -> (t floordiv 128)>(%tid)
    scf.index_switch %group
    case 1 {
      kopt.reg.dealloc 40
      scf.yield
    }
    default {
      kopt.reg.alloc 232
    }
    gpu.return
  }
}

// -----

gpu.module @block_argument {
  gpu.func @block_argument() kernel
      attributes {known_block_size = array<i32: 384, 1, 1>} {
    %w0 = arith.constant 0 : i32
    %w5 = arith.constant 5 : i32
    %boundary = arith.constant 128 : index
    %tid = gpu.thread_id x
    %first = arith.cmpi ult, %tid, %boundary : index
    cf.cond_br %first, ^choose(%w0 : i32), ^choose(%w5 : i32)
    ^choose(%role: i32):
    cf.switch %role : i32, [default: ^consume, 0: ^produce]
    ^produce:
    kopt.reg.dealloc 40
    gpu.return
    ^consume:
    kopt.reg.alloc 232
    gpu.return
  }
}

// -----

gpu.module @call {
  func.func @specialize(%produces: i1) {
    scf.if %produces {
      kopt.reg.dealloc 40
    } else {
      kopt.reg.alloc 232
    }
    return
  }
  gpu.func @call() kernel
      attributes {known_block_size = array<i32: 384, 1, 1>} {
    %boundary = arith.constant 128 : index
    %tid = gpu.thread_id x
    %first = arith.cmpi ult, %tid, %boundary : index
    func.call @specialize(%first) : (i1) -> ()
    gpu.return
  }
}

// -----

// The whole block leaves, or none of it.
gpu.module @early_exit {
  gpu.func @early_exit(%n: index) kernel
      attributes {known_block_size = array<i32: 384, 1, 1>} {
    %boundary = arith.constant 128 : index
    %tid = gpu.thread_id x
    %first = arith.cmpi ult, %tid, %boundary : index
    %block = gpu.block_id x
    %idle = arith.cmpi uge, %block, %n : index
    cf.cond_br %idle, ^leave, ^work
    ^work:
    scf.if %first {
      kopt.reg.dealloc 40
    } else {
      kopt.reg.alloc 232
    }
    cf.br ^leave
    ^leave:
    gpu.return
  }
}

// -----

// Both roles test the same argument, so they agree.
gpu.module @same_flag {
  gpu.func @same_flag(%flag: i1) kernel
      attributes {known_block_size = array<i32: 384, 1, 1>} {
    %boundary = arith.constant 128 : index
    %tid = gpu.thread_id x
    %first = arith.cmpi ult, %tid, %boundary : index
    scf.if %first {
      scf.if %flag {
        kopt.reg.dealloc 40
      }
    } else {
      scf.if %flag {
        kopt.reg.alloc 232
      }
    }
    gpu.return
  }
}

// -----

// Two loops with the same bounds run the same number of times.
gpu.module @loop_of_handovers {
  gpu.func @loop_of_handovers(%n: index) kernel
      attributes {known_block_size = array<i32: 256, 1, 1>, nvvm.minctasm = 2 : i32} {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %boundary = arith.constant 128 : index
    %tid = gpu.thread_id x
    %first = arith.cmpi ult, %tid, %boundary : index
    scf.if %first {
      scf.for %i = %c0 to %n step %c1 {
        kopt.reg.dealloc 40
        gpu.barrier
        kopt.reg.alloc 216
        gpu.barrier
      }
    } else {
      scf.for %i = %c0 to %n step %c1 {
        kopt.reg.alloc 216
        gpu.barrier
        kopt.reg.dealloc 40
        gpu.barrier
      }
    }
    gpu.return
  }
}

// -----

gpu.module @first_iteration_only {
  gpu.func @first_iteration_only() kernel
      attributes {known_block_size = array<i32: 384, 1, 1>} {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c3 = arith.constant 3 : index
    %boundary = arith.constant 128 : index
    %tid = gpu.thread_id x
    %first = arith.cmpi ult, %tid, %boundary : index
    scf.for %i = %c0 to %c3 step %c1 {
      %now = arith.cmpi eq, %i, %c0 : index
      %both = arith.andi %now, %first : i1
      scf.if %both {
        kopt.reg.dealloc 40
      }
    }
    scf.if %first {

    } else {
      kopt.reg.alloc 232
    }
    gpu.return
  }
}

// -----

// Threads that part and meet again are a whole warpgroup again.
gpu.module @one_lane_detour {
  gpu.func @one_lane_detour() kernel
      attributes {known_block_size = array<i32: 384, 1, 1>} {
    %boundary = arith.constant 128 : index
    %tid = gpu.thread_id x
    %first = arith.cmpi ult, %tid, %boundary : index
    %leader = nvvm.elect.sync -> i1
    scf.if %leader {
      gpu.printf "start"
    }
    scf.if %first {
      kopt.reg.dealloc 40
    } else {
      kopt.reg.alloc 232
    }
    gpu.return
  }
}

// -----

gpu.module @wait_after_the_dealloc {
  gpu.func @wait_after_the_dealloc(%barrier: !llvm.ptr<3>) kernel
      attributes {known_block_size = array<i32: 384, 1, 1>} {
    %w0 = arith.constant 0 : i32
    %boundary = arith.constant 128 : index
    %tid = gpu.thread_id x
    %first = arith.cmpi ult, %tid, %boundary : index
    scf.if %first {
      kopt.reg.dealloc 40
      nvvm.mbarrier.try_wait.parity %barrier, %w0, %w0 : !llvm.ptr<3>, i32, i32
    } else {
      kopt.reg.alloc 232
    }
    gpu.return
  }
}

// -----

gpu.module @wait_before_the_dealloc {
  gpu.func @wait_before_the_dealloc(%barrier: !llvm.ptr<3>) kernel
      attributes {known_block_size = array<i32: 384, 1, 1>} {
    %w0 = arith.constant 0 : i32
    %boundary = arith.constant 128 : index
    %tid = gpu.thread_id x
    %first = arith.cmpi ult, %tid, %boundary : index
    scf.if %first {
      // expected-note @below {{warpgroup 0 waits here}}
      nvvm.mbarrier.try_wait.parity %barrier, %w0, %w0 : !llvm.ptr<3>, i32, i32
      // expected-note @below {{would go down to 40 only here}}
      kopt.reg.dealloc 40
    } else {
      // expected-warning @below {{comes after a wait}}
      // expected-note @below {{warpgroup 1 waits here for 232}}
      // expected-note @below {{warpgroup 2 waits here for 232}}
      kopt.reg.alloc 232
    }
    gpu.return
  }
}

// -----

gpu.module @per_thread_condition {
  gpu.func @per_thread_condition(%n: index) kernel
      attributes {known_block_size = array<i32: 384, 1, 1>} {
    %tid = gpu.thread_id x
    %mine = arith.cmpi ult, %tid, %n : index
    // expected-note @below {{may disagree on this condition}}
    scf.if %mine {
      // expected-warning @below {{not known that whole warpgroups run this}}
      kopt.reg.dealloc 40
    }
    gpu.return
  }
}

// -----

gpu.module @useless {
  gpu.func @useless() kernel
      attributes {known_block_size = array<i32: 128, 1, 1>} {
    // expected-warning @below {{the split gains nothing}}
    kopt.reg.alloc 200
    gpu.return
  }
}

// -----

gpu.module @no_sync {
  gpu.func @no_sync() kernel
      attributes {known_block_size = array<i32: 384, 1, 1>} {
    %boundary = arith.constant 128 : index
    %tid = gpu.thread_id x
    %first = arith.cmpi ult, %tid, %boundary : index
    scf.if %first {
      // expected-note @below {{the previous change is this dealloc to 96}}
      kopt.reg.dealloc 96
      // expected-warning @below {{must synchronise between two register changes}}
      kopt.reg.dealloc 40
    } else {
      kopt.reg.alloc 232
    }
    gpu.return
  }
}
