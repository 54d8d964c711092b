// RUN: not kopt %s -split-input-file --kopt-plan-smem='layout=pack arch=sm_90a' 2>&1 | FileCheck %s
// RUN: sed '/kopt.ring.dealloc/d' %examples/skinny_gemm.mlir | not kopt compile - --param tokens=256 2>&1 \
// RUN:   | FileCheck %s --check-prefix RING

// RING: 'tiles.x' and 'reduce' cannot share bytes: kopt cannot prove that this load into 'tiles.x' ends before the other buffer is used; end a ring with kopt.ring.dealloc

!large = memref<40000xi32, 3>

gpu.module @kernels {
  // CHECK: 'a' and 'b' cannot share bytes: no barrier lies between all uses of one and all uses of the other
  gpu.func @no_barrier(%x: i32) kernel attributes {known_block_size = array<i32: 128, 1, 1>} {
    %t = gpu.thread_id x
    %a = kopt.smem.alloc {name = "a"} : !large
    %b = kopt.smem.alloc {name = "b"} : !large
    memref.store %x, %a[%t] : !large
    memref.store %x, %b[%t] : !large
    gpu.return
  }

  // CHECK: 'a' and 'b' cannot share bytes: the address of 'a' goes where kopt cannot follow it; let every thread run kopt.smem.dealloc
  gpu.func @escapes(%x: i32, %out: !llvm.ptr) kernel attributes {known_block_size = array<i32: 128, 1, 1>} {
    %t = gpu.thread_id x
    %a = kopt.smem.alloc {name = "a"} : !large
    %b = kopt.smem.alloc {name = "b"} : !large
    %address = kopt.smem.address %a[%t] : !large
    llvm.store %address, %out : !llvm.ptr<3>, !llvm.ptr
    gpu.barrier
    memref.store %x, %b[%t] : !large
    gpu.return
  }

  // CHECK: 'a' and 'b' cannot share bytes: a copy, an MMA or an mbarrier may still be using one
  gpu.func @in_flight(%x: i32, %in: !llvm.ptr<1>) kernel attributes {known_block_size = array<i32: 128, 1, 1>} {
    %t = gpu.thread_id x
    %a = kopt.smem.alloc {name = "a"} : !large
    %b = kopt.smem.alloc {name = "b"} : !large
    %address = kopt.smem.address %a[%t] : !large
    nvvm.cp.async.shared.global %address, %in, 4, cache = ca : !llvm.ptr<3>, !llvm.ptr<1>
    gpu.barrier
    memref.store %x, %b[%t] : !large
    gpu.return
  }

  // CHECK: 'a' and 'b' cannot share bytes: no proxy fence orders the ordinary accesses to one
  gpu.func @unfenced(%x: i32, %out: !llvm.ptr<1>) kernel attributes {known_block_size = array<i32: 128, 1, 1>} {
    %t = gpu.thread_id x
    %i0 = arith.constant 0 : index
    %a = kopt.smem.alloc {name = "a"} : !large
    %b = kopt.smem.alloc {name = "b"} : !large
    memref.store %x, %a[%t] : !large
    gpu.barrier
    %address = kopt.smem.address %b[%i0] : !large
    nvvm.cp.async.bulk.global.shared.cta %out, %address, %x : !llvm.ptr<1>, !llvm.ptr<3>
    gpu.return
  }
}

// -----

// Where the buffers fit anyway, a reason that no barrier of the block cures is a remark.

!small = memref<256xi32, 3>

gpu.module @kernels {
  func.func private @elsewhere()

  gpu.func @remote(%x: i32) kernel
      attributes {known_block_size = array<i32: 128, 1, 1>, nvvm.cluster_dim = array<i32: 2, 1, 1>} {
    %t = gpu.thread_id x
    %a = kopt.smem.alloc {name = "a"} : !small
    // CHECK: remark: 'a' and 'b' cannot share bytes: other blocks reach 'b', and no barrier of the cluster lies between the two; that costs 1024 bytes
    %b = kopt.smem.alloc {name = "b"} : !small
    memref.store %x, %a[%t] : !small
    gpu.barrier
    %own = kopt.smem.address %b[%t] : !small
    %theirs = nvvm.mapa %own, %x : !llvm.ptr<3> -> !llvm.ptr<7>
    llvm.store %x, %theirs : i32, !llvm.ptr<7>
    gpu.return
  }

  gpu.func @unknown(%x: i32) kernel attributes {known_block_size = array<i32: 128, 1, 1>} {
    %t = gpu.thread_id x
    %a = kopt.smem.alloc {name = "a"} : !small
    %b = kopt.smem.alloc {name = "b"} : !small
    memref.store %x, %a[%t] : !small
    gpu.barrier
    // CHECK: remark: 'a' and 'b' cannot share bytes: kopt cannot tell what this op does; that costs 1024 bytes
    // CHECK-NEXT: func.call @elsewhere
    func.call @elsewhere() : () -> ()
    memref.store %x, %b[%t] : !small
    gpu.return
  }
}
