// RUN: kopt %s -split-input-file --kopt-plan-smem=layout=pack | FileCheck %s

// Each kernel has two buffers of 1024 bytes. One that is refused differs from the
// next in the one thing that makes sharing safe.

gpu.module @barrier_refused {
  // CHECK-LABEL: gpu.func @barrier_refused
  // CHECK-SAME: bytes = 2048 :
  gpu.func @barrier_refused() kernel
      attributes {known_block_size = array<i32: 256, 1, 1>} {
    %w0 = arith.constant 0 : i32
    %tid = gpu.thread_id x
    %a = kopt.smem.alloc {alignment = 128} : memref<256xi32, 3>
    %b = kopt.smem.alloc {alignment = 128} : memref<256xi32, 3>
    memref.store %w0, %a[%tid] : memref<256xi32, 3>
    memref.store %w0, %b[%tid] : memref<256xi32, 3>
    gpu.return
  }
}

// -----

gpu.module @barrier {
  // CHECK-LABEL: gpu.func @barrier
  // CHECK-SAME: bytes = 1024 :
  gpu.func @barrier() kernel
      attributes {known_block_size = array<i32: 256, 1, 1>} {
    %w0 = arith.constant 0 : i32
    %tid = gpu.thread_id x
    %a = kopt.smem.alloc {alignment = 128} : memref<256xi32, 3>
    %b = kopt.smem.alloc {alignment = 128} : memref<256xi32, 3>
    memref.store %w0, %a[%tid] : memref<256xi32, 3>
    gpu.barrier
    memref.store %w0, %b[%tid] : memref<256xi32, 3>
    gpu.return
  }
}

// -----

// Uses are followed through views, selects and calls.
gpu.module @view_refused {
  func.func @read(%view: memref<?xi32, 3>) {
    %c0 = arith.constant 0 : index
    %x = memref.load %view[%c0] : memref<?xi32, 3>
    return
  }
  // CHECK-LABEL: gpu.func @view_refused
  // CHECK-SAME: bytes = 2048 :
  gpu.func @view_refused(%flag: i1) kernel
      attributes {known_block_size = array<i32: 256, 1, 1>} {
    %w0 = arith.constant 0 : i32
    %tid = gpu.thread_id x
    %a = kopt.smem.alloc {alignment = 128} : memref<256xi32, 3>
    %b = kopt.smem.alloc {alignment = 128} : memref<256xi32, 3>
    memref.store %w0, %a[%tid] : memref<256xi32, 3>
    gpu.barrier
    memref.store %w0, %b[%tid] : memref<256xi32, 3>
    gpu.barrier
    %either = arith.select %flag, %a, %b : memref<256xi32, 3>
    %view = memref.cast %either : memref<256xi32, 3> to memref<?xi32, 3>
    func.call @read(%view) : (memref<?xi32, 3>) -> ()
    gpu.return
  }
}

// -----

gpu.module @view {
  func.func @read(%view: memref<?xi32, 3>) {
    %c0 = arith.constant 0 : index
    %x = memref.load %view[%c0] : memref<?xi32, 3>
    return
  }
  // CHECK-LABEL: gpu.func @view
  // CHECK-SAME: bytes = 1024 :
  gpu.func @view(%flag: i1) kernel
      attributes {known_block_size = array<i32: 256, 1, 1>} {
    %w0 = arith.constant 0 : i32
    %tid = gpu.thread_id x
    %a = kopt.smem.alloc {alignment = 128} : memref<256xi32, 3>
    %b = kopt.smem.alloc {alignment = 128} : memref<256xi32, 3>
    memref.store %w0, %a[%tid] : memref<256xi32, 3>
    gpu.barrier
    memref.store %w0, %b[%tid] : memref<256xi32, 3>
    gpu.barrier
    %either = arith.select %flag, %b, %b : memref<256xi32, 3>
    %view = memref.cast %either : memref<256xi32, 3> to memref<?xi32, 3>
    func.call @read(%view) : (memref<?xi32, 3>) -> ()
    gpu.return
  }
}

// -----

// Only a condition that the whole block agrees on keeps its arms apart.
gpu.module @arms_refused {
  // CHECK-LABEL: gpu.func @arms_refused
  // CHECK-SAME: bytes = 2048 :
  gpu.func @arms_refused(%flag: i1) kernel
      attributes {known_block_size = array<i32: 256, 1, 1>} {
    %w0 = arith.constant 0 : i32
    %boundary = arith.constant 128 : index
    %tid = gpu.thread_id x
    %first = arith.cmpi ult, %tid, %boundary : index
    %a = kopt.smem.alloc {alignment = 128} : memref<256xi32, 3>
    %b = kopt.smem.alloc {alignment = 128} : memref<256xi32, 3>
    scf.if %first {
      memref.store %w0, %a[%tid] : memref<256xi32, 3>
    } else {
      memref.store %w0, %b[%tid] : memref<256xi32, 3>
    }
    gpu.return
  }
}

// -----

gpu.module @arms {
  // CHECK-LABEL: gpu.func @arms
  // CHECK-SAME: bytes = 1024 :
  gpu.func @arms(%flag: i1) kernel
      attributes {known_block_size = array<i32: 256, 1, 1>} {
    %w0 = arith.constant 0 : i32
    %tid = gpu.thread_id x
    %a = kopt.smem.alloc {alignment = 128} : memref<256xi32, 3>
    %b = kopt.smem.alloc {alignment = 128} : memref<256xi32, 3>
    scf.if %flag {
      memref.store %w0, %a[%tid] : memref<256xi32, 3>
    } else {
      memref.store %w0, %b[%tid] : memref<256xi32, 3>
    }
    gpu.return
  }
}

// -----

// A barrier of 128 threads orders only those.
gpu.module @named_barrier_refused {
  // CHECK-LABEL: gpu.func @named_barrier_refused
  // CHECK-SAME: bytes = 2048 :
  gpu.func @named_barrier_refused() kernel
      attributes {known_block_size = array<i32: 256, 1, 1>} {
    %w0 = arith.constant 0 : i32
    %w1 = arith.constant 1 : i32
    %w128 = arith.constant 128 : i32
    %boundary = arith.constant 128 : index
    %tid = gpu.thread_id x
    %first = arith.cmpi ult, %tid, %boundary : index
    %a = kopt.smem.alloc {alignment = 128} : memref<256xi32, 3>
    %b = kopt.smem.alloc {alignment = 128} : memref<256xi32, 3>
    memref.store %w0, %a[%tid] : memref<256xi32, 3>
    scf.if %first {
      memref.store %w0, %a[%tid] : memref<256xi32, 3>
      nvvm.barrier id = %w1 number_of_threads = %w128
      memref.store %w0, %b[%tid] : memref<256xi32, 3>
    }
    gpu.return
  }
}

// -----

gpu.module @named_barrier {
  // CHECK-LABEL: gpu.func @named_barrier
  // CHECK-SAME: bytes = 1024 :
  gpu.func @named_barrier() kernel
      attributes {known_block_size = array<i32: 256, 1, 1>} {
    %w0 = arith.constant 0 : i32
    %w1 = arith.constant 1 : i32
    %w128 = arith.constant 128 : i32
    %boundary = arith.constant 128 : index
    %tid = gpu.thread_id x
    %first = arith.cmpi ult, %tid, %boundary : index
    %a = kopt.smem.alloc {alignment = 128} : memref<256xi32, 3>
    %b = kopt.smem.alloc {alignment = 128} : memref<256xi32, 3>
    scf.if %first {
      memref.store %w0, %a[%tid] : memref<256xi32, 3>
      nvvm.barrier id = %w1 number_of_threads = %w128
      memref.store %w0, %b[%tid] : memref<256xi32, 3>
    }
    gpu.return
  }
}

// -----

gpu.module @skipped_barrier_refused {
  // CHECK-LABEL: gpu.func @skipped_barrier_refused
  // CHECK-SAME: bytes = 2048 :
  gpu.func @skipped_barrier_refused(%flag: i1) kernel
      attributes {known_block_size = array<i32: 256, 1, 1>} {
    %w0 = arith.constant 0 : i32
    %tid = gpu.thread_id x
    %a = kopt.smem.alloc {alignment = 128} : memref<256xi32, 3>
    %b = kopt.smem.alloc {alignment = 128} : memref<256xi32, 3>
    memref.store %w0, %a[%tid] : memref<256xi32, 3>
    scf.if %flag {
      gpu.barrier
    }
    memref.store %w0, %b[%tid] : memref<256xi32, 3>
    gpu.return
  }
}

// -----

gpu.module @skipped_barrier {
  // CHECK-LABEL: gpu.func @skipped_barrier
  // CHECK-SAME: bytes = 1024 :
  gpu.func @skipped_barrier(%flag: i1) kernel
      attributes {known_block_size = array<i32: 256, 1, 1>} {
    %w0 = arith.constant 0 : i32
    %tid = gpu.thread_id x
    %a = kopt.smem.alloc {alignment = 128} : memref<256xi32, 3>
    %b = kopt.smem.alloc {alignment = 128} : memref<256xi32, 3>
    memref.store %w0, %a[%tid] : memref<256xi32, 3>
    scf.if %flag {
      gpu.barrier
    } else {
      gpu.barrier
    }
    memref.store %w0, %b[%tid] : memref<256xi32, 3>
    gpu.return
  }
}

// -----

// A copy keeps its buffer until the wait that covers its group.
gpu.module @copy_refused {
  // CHECK-LABEL: gpu.func @copy_refused
  // CHECK-SAME: bytes = 2048 :
  gpu.func @copy_refused(%from: !llvm.ptr<1>) kernel
      attributes {known_block_size = array<i32: 256, 1, 1>} {
    %c0 = arith.constant 0 : index
    %w0 = arith.constant 0 : i32
    %tid = gpu.thread_id x
    %a = kopt.smem.alloc {alignment = 128} : memref<256xi32, 3>
    %b = kopt.smem.alloc {alignment = 128} : memref<256xi32, 3>
    %a_at = kopt.smem.address %a[%c0] : memref<256xi32, 3>
    nvvm.cp.async.shared.global %a_at, %from, 4, cache = ca : !llvm.ptr<3>, !llvm.ptr<1>
    nvvm.cp.async.commit.group
    nvvm.cp.async.wait.group 1
    gpu.barrier
    memref.store %w0, %b[%tid] : memref<256xi32, 3>
    gpu.return
  }
}

// -----

gpu.module @copy {
  // CHECK-LABEL: gpu.func @copy
  // CHECK-SAME: bytes = 1024 :
  gpu.func @copy(%from: !llvm.ptr<1>) kernel
      attributes {known_block_size = array<i32: 256, 1, 1>} {
    %c0 = arith.constant 0 : index
    %w0 = arith.constant 0 : i32
    %tid = gpu.thread_id x
    %a = kopt.smem.alloc {alignment = 128} : memref<256xi32, 3>
    %b = kopt.smem.alloc {alignment = 128} : memref<256xi32, 3>
    %a_at = kopt.smem.address %a[%c0] : memref<256xi32, 3>
    nvvm.cp.async.shared.global %a_at, %from, 4, cache = ca : !llvm.ptr<3>, !llvm.ptr<1>
    nvvm.cp.async.commit.group
    nvvm.cp.async.wait.group 0
    gpu.barrier
    memref.store %w0, %b[%tid] : memref<256xi32, 3>
    gpu.return
  }
}

// -----

gpu.module @tma_store_refused {
  // CHECK-LABEL: gpu.func @tma_store_refused
  // CHECK-SAME: bytes = 2048 :
  gpu.func @tma_store_refused(%map: !llvm.ptr) kernel
      attributes {known_block_size = array<i32: 256, 1, 1>} {
    %c0 = arith.constant 0 : index
    %w0 = arith.constant 0 : i32
    %tid = gpu.thread_id x
    %a = kopt.smem.alloc {alignment = 128} : memref<256xi32, 3>
    %b = kopt.smem.alloc {alignment = 128} : memref<256xi32, 3>
    %a_at = kopt.smem.address %a[%c0] : memref<256xi32, 3>
    nvvm.cp.async.bulk.tensor.global.shared.cta %map, %a_at, box[%w0] : !llvm.ptr, !llvm.ptr<3>
    nvvm.cp.async.bulk.commit.group
    gpu.barrier
    memref.store %w0, %b[%tid] : memref<256xi32, 3>
    gpu.return
  }
}

// -----

gpu.module @tma_store {
  // CHECK-LABEL: gpu.func @tma_store
  // CHECK-SAME: bytes = 1024 :
  gpu.func @tma_store(%map: !llvm.ptr) kernel
      attributes {known_block_size = array<i32: 256, 1, 1>} {
    %c0 = arith.constant 0 : index
    %w0 = arith.constant 0 : i32
    %tid = gpu.thread_id x
    %a = kopt.smem.alloc {alignment = 128} : memref<256xi32, 3>
    %b = kopt.smem.alloc {alignment = 128} : memref<256xi32, 3>
    %a_at = kopt.smem.address %a[%c0] : memref<256xi32, 3>
    nvvm.cp.async.bulk.tensor.global.shared.cta %map, %a_at, box[%w0] : !llvm.ptr, !llvm.ptr<3>
    nvvm.cp.async.bulk.commit.group
    nvvm.cp.async.bulk.wait_group 0 {read}
    gpu.barrier
    memref.store %w0, %b[%tid] : memref<256xi32, 3>
    gpu.return
  }
}

// -----

gpu.module @tma_load_refused {
  // CHECK-LABEL: gpu.func @tma_load_refused
  // CHECK-SAME: bytes = 2056 :
  gpu.func @tma_load_refused(%map: !llvm.ptr) kernel
      attributes {known_block_size = array<i32: 256, 1, 1>} {
    %c0 = arith.constant 0 : index
    %w0 = arith.constant 0 : i32
    %w1 = arith.constant 1 : i32
    %tid = gpu.thread_id x
    %a = kopt.smem.alloc {alignment = 128} : memref<256xi32, 3>
    %b = kopt.smem.alloc {alignment = 128} : memref<256xi32, 3>
    %full = kopt.smem.alloc : memref<1xi64, 3>
    %barrier = kopt.smem.address %full[%c0] : memref<1xi64, 3>
    nvvm.mbarrier.init %barrier, %w1 : !llvm.ptr<3>, i32
    %a_at = kopt.smem.address %a[%c0] : memref<256xi32, 3>
    %to = llvm.addrspacecast %a_at : !llvm.ptr<3> to !llvm.ptr<7>
    nvvm.cp.async.bulk.tensor.shared.cluster.global %to, %map, %barrier, box[%w0] : !llvm.ptr<7>, !llvm.ptr
    kopt.smem.dealloc %a : memref<256xi32, 3>
    gpu.barrier
    memref.store %w0, %b[%tid] : memref<256xi32, 3>
    gpu.return
  }
}

// -----

gpu.module @tma_load {
  // CHECK-LABEL: gpu.func @tma_load
  // CHECK-SAME: bytes = 1032 :
  gpu.func @tma_load(%map: !llvm.ptr) kernel
      attributes {known_block_size = array<i32: 256, 1, 1>} {
    %c0 = arith.constant 0 : index
    %w0 = arith.constant 0 : i32
    %w1 = arith.constant 1 : i32
    %tid = gpu.thread_id x
    %a = kopt.smem.alloc {alignment = 128} : memref<256xi32, 3>
    %b = kopt.smem.alloc {alignment = 128} : memref<256xi32, 3>
    %full = kopt.smem.alloc : memref<1xi64, 3>
    %barrier = kopt.smem.address %full[%c0] : memref<1xi64, 3>
    nvvm.mbarrier.init %barrier, %w1 : !llvm.ptr<3>, i32
    %a_at = kopt.smem.address %a[%c0] : memref<256xi32, 3>
    %to = llvm.addrspacecast %a_at : !llvm.ptr<3> to !llvm.ptr<7>
    nvvm.cp.async.bulk.tensor.shared.cluster.global %to, %map, %barrier, box[%w0] : !llvm.ptr<7>, !llvm.ptr
    nvvm.mbarrier.try_wait.parity %barrier, %w0, %w0 : !llvm.ptr<3>, i32, i32
    kopt.smem.dealloc %a : memref<256xi32, 3>
    gpu.barrier
    memref.store %w0, %b[%tid] : memref<256xi32, 3>
    gpu.return
  }
}

// -----

gpu.module @wgmma_refused {
  // CHECK-LABEL: gpu.func @wgmma_refused
  // CHECK-SAME: bytes = 2048 :
  gpu.func @wgmma_refused(%sums: vector<4xf32>) kernel
      attributes {known_block_size = array<i32: 256, 1, 1>} {
    %c0 = arith.constant 0 : index
    %w0 = arith.constant 0 : i32
    %tid = gpu.thread_id x
    %a = kopt.smem.alloc {alignment = 128} : memref<256xi32, 3>
    %b = kopt.smem.alloc {alignment = 128} : memref<256xi32, 3>
    %a_at = kopt.smem.address %a[%c0] : memref<256xi32, 3>
    %d = llvm.ptrtoint %a_at : !llvm.ptr<3> to i64
    %issued = kopt.wgmma f16 %d, %d, %sums depth 16 : i64, vector<4xf32>
    nvvm.wgmma.commit.group.sync.aligned
    gpu.barrier
    memref.store %w0, %b[%tid] : memref<256xi32, 3>
    gpu.return
  }
}

// -----

gpu.module @wgmma {
  // CHECK-LABEL: gpu.func @wgmma
  // CHECK-SAME: bytes = 1024 :
  gpu.func @wgmma(%sums: vector<4xf32>) kernel
      attributes {known_block_size = array<i32: 256, 1, 1>} {
    %c0 = arith.constant 0 : index
    %w0 = arith.constant 0 : i32
    %tid = gpu.thread_id x
    %a = kopt.smem.alloc {alignment = 128} : memref<256xi32, 3>
    %b = kopt.smem.alloc {alignment = 128} : memref<256xi32, 3>
    %a_at = kopt.smem.address %a[%c0] : memref<256xi32, 3>
    %d = llvm.ptrtoint %a_at : !llvm.ptr<3> to i64
    %issued = kopt.wgmma f16 %d, %d, %sums depth 16 : i64, vector<4xf32>
    nvvm.wgmma.commit.group.sync.aligned
    nvvm.wgmma.wait.group.sync.aligned 0
    gpu.barrier
    memref.store %w0, %b[%tid] : memref<256xi32, 3>
    gpu.return
  }
}

// -----

// Ordinary stores need a proxy fence before TMA takes their bytes over.
gpu.module @proxy_fence_refused {
  // CHECK-LABEL: gpu.func @proxy_fence_refused
  // CHECK-SAME: bytes = 2048 :
  gpu.func @proxy_fence_refused(%map: !llvm.ptr) kernel
      attributes {known_block_size = array<i32: 256, 1, 1>} {
    %c0 = arith.constant 0 : index
    %w0 = arith.constant 0 : i32
    %tid = gpu.thread_id x
    %a = kopt.smem.alloc {alignment = 128} : memref<256xi32, 3>
    %b = kopt.smem.alloc {alignment = 128} : memref<256xi32, 3>
    memref.store %w0, %a[%tid] : memref<256xi32, 3>
    gpu.barrier
    %b_at = kopt.smem.address %b[%c0] : memref<256xi32, 3>
    nvvm.cp.async.bulk.tensor.global.shared.cta %map, %b_at, box[%w0] : !llvm.ptr, !llvm.ptr<3>
    nvvm.cp.async.bulk.commit.group
    gpu.return
  }
}

// -----

gpu.module @proxy_fence {
  // CHECK-LABEL: gpu.func @proxy_fence
  // CHECK-SAME: bytes = 1024 :
  gpu.func @proxy_fence(%map: !llvm.ptr) kernel
      attributes {known_block_size = array<i32: 256, 1, 1>} {
    %c0 = arith.constant 0 : index
    %w0 = arith.constant 0 : i32
    %tid = gpu.thread_id x
    %a = kopt.smem.alloc {alignment = 128} : memref<256xi32, 3>
    %b = kopt.smem.alloc {alignment = 128} : memref<256xi32, 3>
    memref.store %w0, %a[%tid] : memref<256xi32, 3>
    nvvm.fence.proxy {kind = #nvvm.proxy_kind<async.shared>, space = #nvvm.shared_space<cta>}
    gpu.barrier
    %b_at = kopt.smem.address %b[%c0] : memref<256xi32, 3>
    nvvm.cp.async.bulk.tensor.global.shared.cta %map, %b_at, box[%w0] : !llvm.ptr, !llvm.ptr<3>
    nvvm.cp.async.bulk.commit.group
    gpu.return
  }
}

// -----

gpu.module @proxy_fence_by_the_issuer {
  // CHECK-LABEL: gpu.func @proxy_fence_by_the_issuer
  // CHECK-SAME: bytes = 1024 :
  gpu.func @proxy_fence_by_the_issuer(%map: !llvm.ptr) kernel
      attributes {known_block_size = array<i32: 256, 1, 1>} {
    %c0 = arith.constant 0 : index
    %w0 = arith.constant 0 : i32
    %boundary = arith.constant 128 : index
    %tid = gpu.thread_id x
    %first = arith.cmpi ult, %tid, %boundary : index
    %a = kopt.smem.alloc {alignment = 128} : memref<256xi32, 3>
    %b = kopt.smem.alloc {alignment = 128} : memref<256xi32, 3>
    memref.store %w0, %a[%tid] : memref<256xi32, 3>
    gpu.barrier
    scf.if %first {
      nvvm.fence.proxy {kind = #nvvm.proxy_kind<async.shared>, space = #nvvm.shared_space<cta>}
      %b_at = kopt.smem.address %b[%c0] : memref<256xi32, 3>
      nvvm.cp.async.bulk.tensor.global.shared.cta %map, %b_at, box[%w0] : !llvm.ptr, !llvm.ptr<3>
      nvvm.cp.async.bulk.commit.group
    }
    gpu.return
  }
}

// -----

// Each mbarrier in the buffer needs its own invalidation.
gpu.module @every_mbarrier_refused {
  // CHECK-LABEL: gpu.func @every_mbarrier_refused
  // CHECK-SAME: bytes = 2048 :
  gpu.func @every_mbarrier_refused() kernel
      attributes {known_block_size = array<i32: 256, 1, 1>} {
    %c0 = arith.constant 0 : index
    %c2 = arith.constant 2 : index
    %w0 = arith.constant 0 : i32
    %w1 = arith.constant 1 : i32
    %tid = gpu.thread_id x
    %a = kopt.smem.alloc {alignment = 128} : memref<256xi32, 3>
    %b = kopt.smem.alloc {alignment = 128} : memref<256xi32, 3>
    %a_at = kopt.smem.address %a[%c0] : memref<256xi32, 3>
    %second = kopt.smem.address %a[%c2] : memref<256xi32, 3>
    nvvm.mbarrier.init %a_at, %w1 : !llvm.ptr<3>, i32
    nvvm.mbarrier.init %second, %w1 : !llvm.ptr<3>, i32
    nvvm.mbarrier.inval %a_at : !llvm.ptr<3>
    gpu.barrier
    memref.store %w0, %b[%tid] : memref<256xi32, 3>
    gpu.return
  }
}

// -----

gpu.module @every_mbarrier {
  // CHECK-LABEL: gpu.func @every_mbarrier
  // CHECK-SAME: bytes = 1024 :
  gpu.func @every_mbarrier() kernel
      attributes {known_block_size = array<i32: 256, 1, 1>} {
    %c0 = arith.constant 0 : index
    %c2 = arith.constant 2 : index
    %w0 = arith.constant 0 : i32
    %w1 = arith.constant 1 : i32
    %tid = gpu.thread_id x
    %a = kopt.smem.alloc {alignment = 128} : memref<256xi32, 3>
    %b = kopt.smem.alloc {alignment = 128} : memref<256xi32, 3>
    %a_at = kopt.smem.address %a[%c0] : memref<256xi32, 3>
    %second = kopt.smem.address %a[%c2] : memref<256xi32, 3>
    nvvm.mbarrier.init %a_at, %w1 : !llvm.ptr<3>, i32
    nvvm.mbarrier.init %second, %w1 : !llvm.ptr<3>, i32
    nvvm.mbarrier.inval %a_at : !llvm.ptr<3>
    nvvm.mbarrier.inval %second : !llvm.ptr<3>
    gpu.barrier
    memref.store %w0, %b[%tid] : memref<256xi32, 3>
    gpu.return
  }
}

// -----

// What another block reaches needs a cluster barrier.
gpu.module @mapa_refused {
  // CHECK-LABEL: gpu.func @mapa_refused
  // CHECK-SAME: bytes = 2048 :
  gpu.func @mapa_refused() kernel
      attributes {known_block_size = array<i32: 256, 1, 1>} {
    %c0 = arith.constant 0 : index
    %w0 = arith.constant 0 : i32
    %w1 = arith.constant 1 : i32
    %tid = gpu.thread_id x
    %a = kopt.smem.alloc {alignment = 128} : memref<256xi32, 3>
    %b = kopt.smem.alloc {alignment = 128} : memref<256xi32, 3>
    %a_at = kopt.smem.address %a[%c0] : memref<256xi32, 3>
    %theirs = nvvm.mapa %a_at, %w1 : !llvm.ptr<3> -> !llvm.ptr<7>
    llvm.store %w0, %theirs : i32, !llvm.ptr<7>
    gpu.barrier
    memref.store %w0, %b[%tid] : memref<256xi32, 3>
    gpu.return
  }
}

// -----

gpu.module @mapa {
  // CHECK-LABEL: gpu.func @mapa
  // CHECK-SAME: bytes = 1024 :
  gpu.func @mapa() kernel
      attributes {known_block_size = array<i32: 256, 1, 1>} {
    %c0 = arith.constant 0 : index
    %w0 = arith.constant 0 : i32
    %w1 = arith.constant 1 : i32
    %tid = gpu.thread_id x
    %a = kopt.smem.alloc {alignment = 128} : memref<256xi32, 3>
    %b = kopt.smem.alloc {alignment = 128} : memref<256xi32, 3>
    %a_at = kopt.smem.address %a[%c0] : memref<256xi32, 3>
    %theirs = nvvm.mapa %a_at, %w1 : !llvm.ptr<3> -> !llvm.ptr<7>
    llvm.store %w0, %theirs : i32, !llvm.ptr<7>
    nvvm.cluster.arrive
    nvvm.cluster.wait
    memref.store %w0, %b[%tid] : memref<256xi32, 3>
    gpu.return
  }
}

// -----

gpu.module @multicast_refused {
  // CHECK-LABEL: gpu.func @multicast_refused
  // CHECK-SAME: bytes = 2056 :
  gpu.func @multicast_refused(%map: !llvm.ptr) kernel
      attributes {known_block_size = array<i32: 256, 1, 1>} {
    %c0 = arith.constant 0 : index
    %w0 = arith.constant 0 : i32
    %w1 = arith.constant 1 : i32
    %tid = gpu.thread_id x
    %a = kopt.smem.alloc {alignment = 128} : memref<256xi32, 3>
    %b = kopt.smem.alloc {alignment = 128} : memref<256xi32, 3>
    %full = kopt.smem.alloc : memref<1xi64, 3>
    %barrier = kopt.smem.address %full[%c0] : memref<1xi64, 3>
    nvvm.mbarrier.init %barrier, %w1 : !llvm.ptr<3>, i32
    %a_at = kopt.smem.address %a[%c0] : memref<256xi32, 3>
    %to = llvm.addrspacecast %a_at : !llvm.ptr<3> to !llvm.ptr<7>
    %both = arith.constant 3 : i16
    nvvm.cp.async.bulk.tensor.shared.cluster.global %to, %map, %barrier, box[%w0] multicast_mask = %both : !llvm.ptr<7>, !llvm.ptr
    nvvm.mbarrier.try_wait.parity %barrier, %w0, %w0 : !llvm.ptr<3>, i32, i32
    gpu.barrier
    memref.store %w0, %b[%tid] : memref<256xi32, 3>
    gpu.return
  }
}

// -----

gpu.module @multicast {
  // CHECK-LABEL: gpu.func @multicast
  // CHECK-SAME: bytes = 1032 :
  gpu.func @multicast(%map: !llvm.ptr) kernel
      attributes {known_block_size = array<i32: 256, 1, 1>} {
    %c0 = arith.constant 0 : index
    %w0 = arith.constant 0 : i32
    %w1 = arith.constant 1 : i32
    %tid = gpu.thread_id x
    %a = kopt.smem.alloc {alignment = 128} : memref<256xi32, 3>
    %b = kopt.smem.alloc {alignment = 128} : memref<256xi32, 3>
    %full = kopt.smem.alloc : memref<1xi64, 3>
    %barrier = kopt.smem.address %full[%c0] : memref<1xi64, 3>
    nvvm.mbarrier.init %barrier, %w1 : !llvm.ptr<3>, i32
    %a_at = kopt.smem.address %a[%c0] : memref<256xi32, 3>
    %to = llvm.addrspacecast %a_at : !llvm.ptr<3> to !llvm.ptr<7>
    %both = arith.constant 3 : i16
    nvvm.cp.async.bulk.tensor.shared.cluster.global %to, %map, %barrier, box[%w0] multicast_mask = %both : !llvm.ptr<7>, !llvm.ptr
    nvvm.mbarrier.try_wait.parity %barrier, %w0, %w0 : !llvm.ptr<3>, i32, i32
    nvvm.cluster.arrive
    nvvm.cluster.wait
    memref.store %w0, %b[%tid] : memref<256xi32, 3>
    gpu.return
  }
}

// -----

// An address in memory lives until its dealloc.
gpu.module @escape_refused {
  // CHECK-LABEL: gpu.func @escape_refused
  // CHECK-SAME: bytes = 2048 :
  gpu.func @escape_refused(%out: !llvm.ptr) kernel
      attributes {known_block_size = array<i32: 256, 1, 1>} {
    %c0 = arith.constant 0 : index
    %w0 = arith.constant 0 : i32
    %tid = gpu.thread_id x
    %a = kopt.smem.alloc {alignment = 128} : memref<256xi32, 3>
    %b = kopt.smem.alloc {alignment = 128} : memref<256xi32, 3>
    %a_at = kopt.smem.address %a[%c0] : memref<256xi32, 3>
    llvm.store %a_at, %out : !llvm.ptr<3>, !llvm.ptr
    gpu.barrier
    memref.store %w0, %b[%tid] : memref<256xi32, 3>
    gpu.return
  }
}

// -----

gpu.module @escape {
  // CHECK-LABEL: gpu.func @escape
  // CHECK-SAME: bytes = 1024 :
  gpu.func @escape(%out: !llvm.ptr) kernel
      attributes {known_block_size = array<i32: 256, 1, 1>} {
    %c0 = arith.constant 0 : index
    %w0 = arith.constant 0 : i32
    %tid = gpu.thread_id x
    %a = kopt.smem.alloc {alignment = 128} : memref<256xi32, 3>
    %b = kopt.smem.alloc {alignment = 128} : memref<256xi32, 3>
    %a_at = kopt.smem.address %a[%c0] : memref<256xi32, 3>
    llvm.store %a_at, %out : !llvm.ptr<3>, !llvm.ptr
    kopt.smem.dealloc %a : memref<256xi32, 3>
    gpu.barrier
    memref.store %w0, %b[%tid] : memref<256xi32, 3>
    gpu.return
  }
}

// -----

// Buffers from outside a loop keep their contents between iterations.
gpu.module @back_edge_refused {
  // CHECK-LABEL: gpu.func @back_edge_refused
  // CHECK-SAME: bytes = 2048 :
  gpu.func @back_edge_refused(%n: index) kernel
      attributes {known_block_size = array<i32: 256, 1, 1>} {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %w0 = arith.constant 0 : i32
    %tid = gpu.thread_id x
    %a = kopt.smem.alloc {alignment = 128} : memref<256xi32, 3>
    %b = kopt.smem.alloc {alignment = 128} : memref<256xi32, 3>
    scf.for %i = %c0 to %n step %c1 {
      memref.store %w0, %a[%tid] : memref<256xi32, 3>
      gpu.barrier
      memref.store %w0, %b[%tid] : memref<256xi32, 3>
      gpu.barrier
    }
    gpu.return
  }
}

// -----

// Buffers from inside a loop are new in each iteration.
gpu.module @tile_loop {
  // CHECK-LABEL: gpu.func @tile_loop
  // CHECK-SAME: bytes = 1024 :
  gpu.func @tile_loop(%n: index) kernel
      attributes {known_block_size = array<i32: 256, 1, 1>} {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %w0 = arith.constant 0 : i32
    %tid = gpu.thread_id x
    scf.for %tile = %c0 to %n step %c1 {
      %a = kopt.smem.alloc : memref<256xi32, 3>
      %b = kopt.smem.alloc : memref<256xi32, 3>
      scf.for %k = %c0 to %n step %c1 {
        memref.store %w0, %a[%tid] : memref<256xi32, 3>
        gpu.barrier
      }
      memref.store %w0, %b[%tid] : memref<256xi32, 3>
      gpu.barrier
    }
    gpu.return
  }
}

// -----

gpu.module @assembly {
  // CHECK-LABEL: gpu.func @assembly
  // CHECK-SAME: bytes = 1024 :
  gpu.func @assembly() kernel
      attributes {known_block_size = array<i32: 256, 1, 1>} {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %w0 = arith.constant 0 : i32
    %tid = gpu.thread_id x
    %a = kopt.smem.alloc : memref<256xi32, 3>
    %b = kopt.smem.alloc : memref<256xi32, 3>
    memref.store %w0, %a[%tid] : memref<256xi32, 3>
    llvm.inline_asm has_side_effects "bar.sync 0x1, 0x100;", "" : () -> ()
    memref.store %w0, %b[%tid] : memref<256xi32, 3>
    gpu.return
  }
}

// -----

gpu.module @assembly_for_half_refused {
  // CHECK-LABEL: gpu.func @assembly_for_half_refused
  // CHECK-SAME: bytes = 2048 :
  gpu.func @assembly_for_half_refused() kernel
      attributes {known_block_size = array<i32: 256, 1, 1>} {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %w0 = arith.constant 0 : i32
    %tid = gpu.thread_id x
    %a = kopt.smem.alloc : memref<256xi32, 3>
    %b = kopt.smem.alloc : memref<256xi32, 3>
    memref.store %w0, %a[%tid] : memref<256xi32, 3>
    llvm.inline_asm has_side_effects "bar.sync 0x1, 0x80;", "" : () -> ()
    memref.store %w0, %b[%tid] : memref<256xi32, 3>
    gpu.return
  }
}

// -----

gpu.module @assembly_in_a_comment_refused {
  // CHECK-LABEL: gpu.func @assembly_in_a_comment_refused
  // CHECK-SAME: bytes = 2048 :
  gpu.func @assembly_in_a_comment_refused() kernel
      attributes {known_block_size = array<i32: 256, 1, 1>} {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %w0 = arith.constant 0 : i32
    %tid = gpu.thread_id x
    %a = kopt.smem.alloc : memref<256xi32, 3>
    %b = kopt.smem.alloc : memref<256xi32, 3>
    memref.store %w0, %a[%tid] : memref<256xi32, 3>
    llvm.inline_asm has_side_effects "/* bar.sync 0; */", "" : () -> ()
    memref.store %w0, %b[%tid] : memref<256xi32, 3>
    gpu.return
  }
}

// -----

// What is not understood could do anything.
gpu.module @unknown_instruction_refused {
  // CHECK-LABEL: gpu.func @unknown_instruction_refused
  // CHECK-SAME: bytes = 2048 :
  gpu.func @unknown_instruction_refused() kernel
      attributes {known_block_size = array<i32: 256, 1, 1>} {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %w0 = arith.constant 0 : i32
    %tid = gpu.thread_id x
    %a = kopt.smem.alloc : memref<256xi32, 3>
    %b = kopt.smem.alloc : memref<256xi32, 3>
    memref.store %w0, %a[%tid] : memref<256xi32, 3>
    llvm.inline_asm has_side_effects "bar.sync 0; frobnicate;", "" : () -> ()
    memref.store %w0, %b[%tid] : memref<256xi32, 3>
    gpu.return
  }
}

// -----

// LLVM deletes assembly that declares no side effect.
gpu.module @pure_assembly_refused {
  // CHECK-LABEL: gpu.func @pure_assembly_refused
  // CHECK-SAME: bytes = 2048 :
  gpu.func @pure_assembly_refused() kernel
      attributes {known_block_size = array<i32: 256, 1, 1>} {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %w0 = arith.constant 0 : i32
    %tid = gpu.thread_id x
    %a = kopt.smem.alloc : memref<256xi32, 3>
    %b = kopt.smem.alloc : memref<256xi32, 3>
    memref.store %w0, %a[%tid] : memref<256xi32, 3>
    llvm.inline_asm "bar.sync 0;", "" : () -> ()
    memref.store %w0, %b[%tid] : memref<256xi32, 3>
    gpu.return
  }
}

// -----

// A TMA load can overtake ordinary loads too.
gpu.module @fence_after_loads_refused {
  // CHECK-LABEL: gpu.func @fence_after_loads_refused
  // CHECK-SAME: bytes = 2048 :
  gpu.func @fence_after_loads_refused(%map: !llvm.ptr, %barrier: !llvm.ptr<3>) kernel
      attributes {known_block_size = array<i32: 256, 1, 1>} {
    %c0 = arith.constant 0 : index
    %w0 = arith.constant 0 : i32
    %tid = gpu.thread_id x
    %a = kopt.smem.alloc {alignment = 128} : memref<256xi32, 3>
    %b = kopt.smem.alloc {alignment = 128} : memref<256xi32, 3>
    %x = memref.load %a[%tid] : memref<256xi32, 3>
    gpu.barrier
    %b_at = kopt.smem.address %b[%c0] : memref<256xi32, 3>
    %to = llvm.addrspacecast %b_at : !llvm.ptr<3> to !llvm.ptr<7>
    nvvm.cp.async.bulk.tensor.shared.cluster.global %to, %map, %barrier, box[%w0] : !llvm.ptr<7>, !llvm.ptr
    gpu.return
  }
}

// -----

gpu.module @fence_after_loads {
  // CHECK-LABEL: gpu.func @fence_after_loads
  // CHECK-SAME: bytes = 1024 :
  gpu.func @fence_after_loads(%map: !llvm.ptr, %barrier: !llvm.ptr<3>) kernel
      attributes {known_block_size = array<i32: 256, 1, 1>} {
    %c0 = arith.constant 0 : index
    %w0 = arith.constant 0 : i32
    %tid = gpu.thread_id x
    %a = kopt.smem.alloc {alignment = 128} : memref<256xi32, 3>
    %b = kopt.smem.alloc {alignment = 128} : memref<256xi32, 3>
    %x = memref.load %a[%tid] : memref<256xi32, 3>
    nvvm.fence.proxy {kind = #nvvm.proxy_kind<async.shared>, space = #nvvm.shared_space<cta>}
    gpu.barrier
    %b_at = kopt.smem.address %b[%c0] : memref<256xi32, 3>
    %to = llvm.addrspacecast %b_at : !llvm.ptr<3> to !llvm.ptr<7>
    nvvm.cp.async.bulk.tensor.shared.cluster.global %to, %map, %barrier, box[%w0] : !llvm.ptr<7>, !llvm.ptr
    gpu.return
  }
}

// -----

// A relaxed cluster barrier orders nothing, and spoils no other.
gpu.module @relaxed_cluster_barrier_refused {
  // CHECK-LABEL: gpu.func @relaxed_cluster_barrier_refused
  // CHECK-SAME: bytes = 2048 :
  gpu.func @relaxed_cluster_barrier_refused(%map: !llvm.ptr, %barrier: !llvm.ptr<3>) kernel
      attributes {known_block_size = array<i32: 256, 1, 1>} {
    %c0 = arith.constant 0 : index
    %w0 = arith.constant 0 : i32
    %tid = gpu.thread_id x
    %a = kopt.smem.alloc {alignment = 128} : memref<256xi32, 3>
    %b = kopt.smem.alloc {alignment = 128} : memref<256xi32, 3>
    nvvm.cluster.arrive
    nvvm.cluster.wait
    memref.store %w0, %a[%tid] : memref<256xi32, 3>
    nvvm.cluster.arrive.relaxed
    nvvm.cluster.wait
    memref.store %w0, %b[%tid] : memref<256xi32, 3>
    gpu.return
  }
}

// -----

gpu.module @relaxed_cluster_barrier {
  // CHECK-LABEL: gpu.func @relaxed_cluster_barrier
  // CHECK-SAME: bytes = 1024 :
  gpu.func @relaxed_cluster_barrier(%map: !llvm.ptr, %barrier: !llvm.ptr<3>) kernel
      attributes {known_block_size = array<i32: 256, 1, 1>} {
    %c0 = arith.constant 0 : index
    %w0 = arith.constant 0 : i32
    %tid = gpu.thread_id x
    %a = kopt.smem.alloc {alignment = 128} : memref<256xi32, 3>
    %b = kopt.smem.alloc {alignment = 128} : memref<256xi32, 3>
    nvvm.cluster.arrive.relaxed
    nvvm.cluster.wait
    memref.store %w0, %a[%tid] : memref<256xi32, 3>
    nvvm.cluster.arrive
    nvvm.cluster.wait
    memref.store %w0, %b[%tid] : memref<256xi32, 3>
    gpu.return
  }
}
