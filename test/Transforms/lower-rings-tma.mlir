// RUN: kopt %s -kopt-lower-rings | FileCheck %s --implicit-check-not="wait_group 0{{$}}" \
// RUN:   --implicit-check-not=async.global

// Each wait for a store's writes, and each proxy fence for global memory, is listed.
// A wait with `read` only frees the tile.

!row = memref<128xf32, 3>
!rows = !kopt.ring<2 x (!row)>
!map = !kopt.tensor_map<1x128xf32>
!array = memref<128xf32>

gpu.module @kernels [#nvvm.target<chip = "sm_90a">] {
  func.func private @elsewhere()

  // PTX lists the innermost coordinate first. The kernel's end completes the copy.
  // CHECK-LABEL: @store(
  gpu.func @store(%map: !map, %y: i32, %x: i32) kernel
      attributes {known_block_size = array<i32: 128, 1, 1>} {
    %buffer = kopt.smem.alloc : !row
    // CHECK: nvvm.fence.proxy
    // CHECK-NEXT: gpu.barrier
    // CHECK: scf.if
    // CHECK: nvvm.cp.async.bulk.tensor.global.shared.cta %arg0, %{{.*}}, box[%arg2, %arg1]
    // CHECK-NEXT: nvvm.cp.async.bulk.commit.group
    // CHECK-NEXT: nvvm.cp.async.bulk.wait_group 0 {read}
    // CHECK: gpu.barrier
    kopt.tma.store %buffer, %map[%y, %x] : !row -> !map
    gpu.barrier
    gpu.return
  }

  // CHECK-LABEL: @load_before(
  gpu.func @load_before(%map: !map, %array: !array) kernel
      attributes {known_block_size = array<i32: 128, 1, 1>} {
    %c0 = arith.constant 0 : i32
    %i0 = arith.constant 0 : index
    %buffer = kopt.smem.alloc : !row
    %x = memref.load %array[%i0] : !array
    kopt.tma.store %buffer, %map[%c0, %c0] : !row -> !map
    gpu.return
  }

  // CHECK-LABEL: @load_after(
  gpu.func @load_after(%map: !map, %array: !array) kernel
      attributes {known_block_size = array<i32: 128, 1, 1>} {
    %c0 = arith.constant 0 : i32
    %i0 = arith.constant 0 : index
    %buffer = kopt.smem.alloc : !row
    // CHECK: nvvm.cp.async.bulk.wait_group 0{{$}}
    // CHECK: gpu.barrier
    // CHECK-NEXT: memref.load
    kopt.tma.store %buffer, %map[%c0, %c0] : !row -> !map
    %x = memref.load %array[%i0] : !array
    gpu.return
  }

  // CHECK-LABEL: @load_of_another_array(
  gpu.func @load_of_another_array(%map: !map {llvm.noalias}, %array: !array) kernel
      attributes {known_block_size = array<i32: 128, 1, 1>} {
    %c0 = arith.constant 0 : i32
    %i0 = arith.constant 0 : index
    %buffer = kopt.smem.alloc : !row
    kopt.tma.store %buffer, %map[%c0, %c0] : !row -> !map
    %x = memref.load %array[%i0] : !array
    gpu.return
  }

  // CHECK-LABEL: @load_of_a_variable(
  gpu.func @load_of_a_variable(%map: !map) kernel
      attributes {known_block_size = array<i32: 128, 1, 1>} {
    %c0 = arith.constant 0 : i32
    %i0 = arith.constant 0 : index
    %buffer = kopt.smem.alloc : !row
    %array = memref.alloca() : !array
    kopt.tma.store %buffer, %map[%c0, %c0] : !row -> !map
    %x = memref.load %array[%i0] : !array
    gpu.return
  }

  // CHECK-LABEL: @signal(
  gpu.func @signal(%map: !map {llvm.noalias}, %array: !array) kernel
      attributes {known_block_size = array<i32: 128, 1, 1>} {
    %c0 = arith.constant 0 : i32
    %i0 = arith.constant 0 : index
    %one = arith.constant 1.0 : f32
    %buffer = kopt.smem.alloc : !row
    // CHECK: nvvm.cp.async.bulk.wait_group 0{{$}}
    kopt.tma.store %buffer, %map[%c0, %c0] : !row -> !map
    %old = memref.atomic_rmw addf %one, %array[%i0] : (f32, !array) -> f32
    gpu.return
  }

  // CHECK-LABEL: @signal_in_assembly(
  gpu.func @signal_in_assembly(%map: !map) kernel
      attributes {known_block_size = array<i32: 128, 1, 1>} {
    %c0 = arith.constant 0 : i32
    %buffer = kopt.smem.alloc : !row
    // CHECK: nvvm.cp.async.bulk.wait_group 0{{$}}
    kopt.tma.store %buffer, %map[%c0, %c0] : !row -> !map
    llvm.inline_asm has_side_effects "fence.acq_rel.gpu;", "" : () -> ()
    gpu.return
  }

  // CHECK-LABEL: @call(
  gpu.func @call(%map: !map) kernel
      attributes {known_block_size = array<i32: 128, 1, 1>} {
    %c0 = arith.constant 0 : i32
    %buffer = kopt.smem.alloc : !row
    // CHECK: nvvm.cp.async.bulk.wait_group 0{{$}}
    kopt.tma.store %buffer, %map[%c0, %c0] : !row -> !map
    func.call @elsewhere() : () -> ()
    gpu.return
  }

  // CHECK-LABEL: @barrier_to_a_role_that_loads(
  gpu.func @barrier_to_a_role_that_loads(%map: !map, %array: !array) kernel {
    %c0 = arith.constant 0 : i32
    %i0 = arith.constant 0 : index
    %buffer = kopt.smem.alloc : !row
    kopt.warp_specialize
    role warpgroups 1 {
      // CHECK: nvvm.cp.async.bulk.wait_group 0{{$}}
      kopt.tma.store %buffer, %map[%c0, %c0] : !row -> !map
      gpu.barrier
    }
    role warpgroups 1 {
      gpu.barrier
      %x = memref.load %array[%i0] : !array
    }
    gpu.return
  }

  // CHECK-LABEL: @stores_of_a_ring_overlap(
  gpu.func @stores_of_a_ring_overlap(%map: !map, %n: i32) kernel
      attributes {known_block_size = array<i32: 128, 1, 1>} {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %slots = kopt.ring.alloc : !rows
    scf.for %i = %c0 to %n step %c1 : i32 {
      // CHECK: nvvm.cp.async.bulk.wait_group 0 {read}
      // CHECK-NEXT: gpu.barrier
      // CHECK: nvvm.cp.async.bulk.commit.group
      %slot = kopt.ring.acquire %slots : !rows
      kopt.tma.store %slot, %map[%c0, %c0] : !row -> !map
    }
    // CHECK: nvvm.cp.async.bulk.wait_group 0 {read}
    // CHECK-NEXT: gpu.return
    gpu.return
  }

  // The wait stands outside a branch that only some threads may take.
  // CHECK-LABEL: @ring_then_load(
  gpu.func @ring_then_load(%map: !map, %array: !array, %n: i32, %flag: i1) kernel
      attributes {known_block_size = array<i32: 128, 1, 1>} {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %i0 = arith.constant 0 : index
    %slots = kopt.ring.alloc : !rows
    scf.for %i = %c0 to %n step %c1 : i32 {
      %slot = kopt.ring.acquire %slots : !rows
      kopt.tma.store %slot, %map[%c0, %c0] : !row -> !map
    }
    // CHECK: nvvm.cp.async.bulk.wait_group 0{{$}}
    // CHECK-NEXT: gpu.barrier
    // CHECK-NEXT: scf.if %arg3
    scf.if %flag {
      %x = memref.load %array[%i0] : !array
    }
    %y = memref.load %array[%i0] : !array
    gpu.return
  }

  // CHECK-LABEL: @load_in_the_next_iteration(
  gpu.func @load_in_the_next_iteration(%map: !map, %array: !array, %n: i32) kernel
      attributes {known_block_size = array<i32: 128, 1, 1>} {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %i0 = arith.constant 0 : index
    %slots = kopt.ring.alloc : !rows
    // CHECK: scf.for
    scf.for %i = %c0 to %n step %c1 : i32 {
      // CHECK: nvvm.cp.async.bulk.wait_group 0{{$}}
      // CHECK-NEXT: gpu.barrier
      // CHECK-NEXT: memref.load
      %x = memref.load %array[%i0] : !array
      %slot = kopt.ring.acquire %slots : !rows
      kopt.tma.store %slot, %map[%c0, %c0] : !row -> !map
    }
    gpu.return
  }

  // CHECK-LABEL: @load_after_the_roles(
  gpu.func @load_after_the_roles(%map: !map, %array: !array) kernel {
    %c0 = arith.constant 0 : i32
    %i0 = arith.constant 0 : index
    %slots = kopt.ring.alloc : !rows
    kopt.warp_specialize
    role warpgroups 1 {
      // CHECK: nvvm.cp.async.bulk.wait_group 0{{$}}
      // CHECK: llvm.nvvm.barrier.cta.sync.count
      // CHECK-NEXT: }
      %slot = kopt.ring.acquire %slots : !rows
      kopt.tma.store %slot, %map[%c0, %c0] : !row -> !map
    }
    gpu.barrier
    %x = memref.load %array[%i0] : !array
    gpu.return
  }

  // CHECK-LABEL: @release_frees_only_the_stage(
  gpu.func @release_frees_only_the_stage(%map: !map, %in: !map) kernel {
    %c0 = arith.constant 0 : i32
    %slots = kopt.ring.alloc : !rows
    %ring = kopt.ring.alloc : !rows
    kopt.warp_specialize
    role warps 1 {
      %tile = kopt.ring.acquire %ring : !rows
      kopt.tma.load %in[%c0, %c0], %tile : !map -> !row
      kopt.ring.commit %ring : !rows
    }
    role warpgroups 1 {
      %full = kopt.ring.wait %ring : !rows
      %slot = kopt.ring.acquire %slots : !rows
      kopt.tma.store %slot, %map[%c0, %c0] : !row -> !map
      kopt.ring.release %ring : !rows
    }
    gpu.return
  }

  // CHECK-LABEL: @release_to_a_load_of_the_same_map(
  gpu.func @release_to_a_load_of_the_same_map(%map: !map) kernel {
    %c0 = arith.constant 0 : i32
    %slots = kopt.ring.alloc : !rows
    %ring = kopt.ring.alloc : !rows
    kopt.warp_specialize
    role warps 1 {
      %tile = kopt.ring.acquire %ring : !rows
      kopt.tma.load %map[%c0, %c0], %tile : !map -> !row
      kopt.ring.commit %ring : !rows
    }
    role warpgroups 1 {
      %full = kopt.ring.wait %ring : !rows
      %slot = kopt.ring.acquire %slots : !rows
      kopt.tma.store %slot, %map[%c0, %c0] : !row -> !map
      // CHECK: nvvm.cp.async.bulk.wait_group 0{{$}}
      kopt.ring.release %ring : !rows
    }
    gpu.return
  }

  // CHECK-LABEL: @early_exit(
  gpu.func @early_exit(%map: !map, %flag: i1) kernel
      attributes {known_block_size = array<i32: 128, 1, 1>} {
    %c0 = arith.constant 0 : i32
    %slots = kopt.ring.alloc : !rows
    %slot = kopt.ring.acquire %slots : !rows
    kopt.tma.store %slot, %map[%c0, %c0] : !row -> !map
    scf.if %flag {
      // CHECK: scf.if %arg1
      // CHECK-NEXT: nvvm.cp.async.bulk.wait_group 0 {read}
      // CHECK-NEXT: nvvm.exit
      nvvm.exit
    }
    gpu.return
  }

  // CHECK-LABEL: @ordinary_store_then_tma_load(
  gpu.func @ordinary_store_then_tma_load(%in: !map, %array: !array) kernel
      attributes {known_block_size = array<i32: 128, 1, 1>} {
    %c0 = arith.constant 0 : i32
    %i0 = arith.constant 0 : index
    %one = arith.constant 1.0 : f32
    %ring = kopt.ring.alloc : !rows
    memref.store %one, %array[%i0] : !array
    gpu.barrier
    // CHECK: nvvm.fence.proxy {kind = #nvvm.proxy_kind<async.global>}
    // CHECK: nvvm.cp.async.bulk.tensor
    %tile = kopt.ring.acquire %ring : !rows
    kopt.tma.load %in[%c0, %c0], %tile : !map -> !row
    kopt.ring.commit %ring : !rows
    %full = kopt.ring.wait %ring : !rows
    gpu.return
  }

  // CHECK-LABEL: @ordinary_store_that_nobody_is_told_of(
  gpu.func @ordinary_store_that_nobody_is_told_of(%in: !map, %array: !array, %n: i32) kernel
      attributes {known_block_size = array<i32: 128, 1, 1>} {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %i0 = arith.constant 0 : index
    %one = arith.constant 1.0 : f32
    %ring = kopt.ring.alloc : !rows
    scf.for %i = %c0 to %n step %c1 : i32 {
      %tile = kopt.ring.acquire %ring : !rows
      kopt.tma.load %in[%c0, %c0], %tile : !map -> !row
      kopt.ring.commit %ring : !rows
      %full = kopt.ring.wait %ring : !rows
      kopt.ring.release %ring : !rows
      memref.store %one, %array[%i0] : !array
    }
    gpu.return
  }
}
