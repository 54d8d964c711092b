// RUN: kopt %s -kopt-lower-rings | FileCheck %s --implicit-check-not=fence.proxy

// Each proxy fence of the output is listed. A ring that TMA fills has one for its init.

!tile = memref<64x64xbf16, 3>
!row = memref<128xf32, 3>
!tiles = !kopt.ring<2 x (!tile swizzle 128)>
!rows = !kopt.ring<2 x (!row)>
!both = !kopt.ring<2 x (!tile, !row)>
!wide = memref<2x128xf32, 3>
!wide_rows = !kopt.ring<2 x (!wide)>
!map = !kopt.tensor_map<64x64xbf16, swizzle = 128>
!half_map = !kopt.tensor_map<32x64xbf16, swizzle = 128>
!row_map = !kopt.tensor_map<1x128xf32>
!sums = vector<32xf32>

gpu.module @kernels [#nvvm.target<chip = "sm_90a">] {
  func.func private @elsewhere(!row)

  // The copy could overtake the loads of the stage that it refills.
  // CHECK-LABEL: @tma_then_loads(
  // CHECK: nvvm.mbarrier.init
  // CHECK: nvvm.fence.proxy
  // CHECK: nvvm.mbarrier.try_wait
  // CHECK: nvvm.fence.proxy {kind = #nvvm.proxy_kind<async.shared>, space = #nvvm.shared_space<cta>}
  // CHECK: nvvm.cp.async.bulk.tensor.shared
  // CHECK: memref.load
  gpu.func @tma_then_loads(%map: !row_map) kernel {
    %ring = kopt.ring.alloc : !rows
    %c0 = arith.constant 0 : i32
    %i0 = arith.constant 0 : index
    kopt.warp_specialize
    role warpgroups 1 {
      %tile = kopt.ring.acquire %ring : !rows
      kopt.tma.load %map[%c0, %c0], %tile : !row_map -> !row
      kopt.ring.commit %ring : !rows
    }
    role warpgroups 1 {
      %tile = kopt.ring.wait %ring : !rows
      %x = memref.load %tile[%i0] : !row
      kopt.ring.release %ring : !rows
    }
    gpu.return
  }

  // CHECK-LABEL: @tma_then_wgmma(
  // CHECK: nvvm.mbarrier.init
  // CHECK: nvvm.fence.proxy
  // CHECK: kopt.warp_specialize
  gpu.func @tma_then_wgmma(%map: !map) kernel {
    %ring = kopt.ring.alloc : !tiles
    %c0 = arith.constant 0 : i32
    %i0 = arith.constant 0 : index
    %zeros = arith.constant dense<0.0> : !sums
    kopt.warp_specialize
    role warpgroups 1 {
      %tile = kopt.ring.acquire %ring : !tiles
      kopt.tma.load %map[%c0, %c0], %tile : !map -> !tile
      kopt.ring.commit %ring : !tiles
    }
    role warpgroups 1 {
      %tile = kopt.ring.wait %ring : !tiles
      %left = kopt.smem.descriptor %tile[%i0, %i0] : !tile
      %sums = kopt.wgmma bf16 %left, %left, %zeros depth 64 : i64, !sums
      kopt.ring.release %ring : !tiles
    }
    gpu.return
  }

  // CHECK-LABEL: @stores_then_loads(
  // CHECK: kopt.warp_specialize
  gpu.func @stores_then_loads() kernel {
    %ring = kopt.ring.alloc : !rows
    %i0 = arith.constant 0 : index
    %one = arith.constant 1.0 : f32
    kopt.warp_specialize
    role warpgroups 1 {
      %tile = kopt.ring.acquire %ring : !rows
      memref.store %one, %tile[%i0] : !row
      kopt.ring.commit %ring : !rows
    }
    role warpgroups 1 {
      %tile = kopt.ring.wait %ring : !rows
      %x = memref.load %tile[%i0] : !row
      kopt.ring.release %ring : !rows
    }
    gpu.return
  }

  // CHECK-LABEL: @stores_then_wgmma(
  // CHECK: kopt.smem.store
  // CHECK: nvvm.fence.proxy
  // CHECK: nvvm.mbarrier.arrive
  // CHECK: kopt.wgmma
  gpu.func @stores_then_wgmma() kernel {
    %ring = kopt.ring.alloc : !tiles
    %i0 = arith.constant 0 : index
    %ones = arith.constant dense<1.0> : vector<8xbf16>
    %zeros = arith.constant dense<0.0> : !sums
    kopt.warp_specialize
    role warpgroups 1 {
      %tile = kopt.ring.acquire %ring : !tiles
      kopt.smem.store %ones, %tile[%i0, %i0] : vector<8xbf16> -> !tile
      kopt.ring.commit %ring : !tiles
    }
    role warpgroups 1 {
      %tile = kopt.ring.wait %ring : !tiles
      %left = kopt.smem.descriptor %tile[%i0, %i0] : !tile
      %sums = kopt.wgmma bf16 %left, %left, %zeros depth 64 : i64, !sums
      kopt.ring.release %ring : !tiles
    }
    gpu.return
  }

  // CHECK-LABEL: @cp_async_then_wgmma(
  // CHECK: nvvm.cp.async.mbarrier.arrive
  // CHECK: nvvm.mbarrier.try_wait
  // CHECK: nvvm.fence.proxy
  // CHECK: kopt.wgmma
  gpu.func @cp_async_then_wgmma(%in: memref<64x64xbf16>) kernel {
    %ring = kopt.ring.alloc : !tiles
    %i0 = arith.constant 0 : index
    %zeros = arith.constant dense<0.0> : !sums
    kopt.warp_specialize
    role warpgroups 1 {
      %tile = kopt.ring.acquire %ring : !tiles
      %token = nvgpu.device_async_copy %in[%i0, %i0], %tile[%i0, %i0], 8
          : memref<64x64xbf16> to !tile
      kopt.ring.commit %ring : !tiles
    }
    role warpgroups 1 {
      %tile = kopt.ring.wait %ring : !tiles
      %left = kopt.smem.descriptor %tile[%i0, %i0] : !tile
      %sums = kopt.wgmma bf16 %left, %left, %zeros depth 64 : i64, !sums
      kopt.ring.release %ring : !tiles
    }
    gpu.return
  }

  // Only the member that ordinary loads read needs it.
  // CHECK-LABEL: @one_of_two_members(
  // CHECK: nvvm.mbarrier.init
  // CHECK: nvvm.fence.proxy
  // CHECK: nvvm.cp.async.bulk.tensor.shared
  // CHECK: nvvm.fence.proxy
  // CHECK: nvvm.cp.async.bulk.tensor.shared
  gpu.func @one_of_two_members(%map: !map, %scales: !row_map) kernel {
    %ring = kopt.ring.alloc : !both
    %c0 = arith.constant 0 : i32
    %i0 = arith.constant 0 : index
    %zeros = arith.constant dense<0.0> : !sums
    kopt.warp_specialize
    role warpgroups 1 {
      %tile, %row = kopt.ring.acquire %ring : !both
      kopt.tma.load %map[%c0, %c0], %tile : !map -> !tile
      kopt.tma.load %scales[%c0, %c0], %row : !row_map -> !row
      kopt.ring.commit %ring : !both
    }
    role warpgroups 1 {
      %tile, %row = kopt.ring.wait %ring : !both
      %left = kopt.smem.descriptor %tile[%i0, %i0] : !tile
      %sums = kopt.wgmma bf16 %left, %left, %zeros depth 64 : i64, !sums
      %x = memref.load %row[%i0] : !row
      kopt.ring.release %ring : !both
    }
    gpu.return
  }

  // CHECK-LABEL: @one_fence_for_two_copies(
  // CHECK: nvvm.mbarrier.init
  // CHECK: nvvm.fence.proxy
  // CHECK: nvvm.mbarrier.try_wait
  // CHECK: nvvm.fence.proxy
  // CHECK-COUNT-2: nvvm.cp.async.bulk.tensor.shared
  gpu.func @one_fence_for_two_copies(%map: !map, %scales: !row_map) kernel {
    %ring = kopt.ring.alloc : !both
    %c0 = arith.constant 0 : i32
    %i0 = arith.constant 0 : index
    kopt.warp_specialize
    role warpgroups 1 {
      %tile, %row = kopt.ring.acquire %ring : !both
      kopt.tma.load %map[%c0, %c0], %tile : !map -> !tile
      kopt.tma.load %scales[%c0, %c0], %row : !row_map -> !row
      kopt.ring.commit %ring : !both
    }
    role warpgroups 1 {
      %tile, %row = kopt.ring.wait %ring : !both
      %y = kopt.smem.load %tile[%i0, %i0] : !tile -> bf16
      %x = memref.load %row[%i0] : !row
      kopt.ring.release %ring : !both
    }
    gpu.return
  }

  // The consumer changes the tile before it multiplies.
  // CHECK-LABEL: @changed_in_place(
  // CHECK: nvvm.mbarrier.init
  // CHECK: nvvm.fence.proxy
  // CHECK: nvvm.fence.proxy
  // CHECK: nvvm.cp.async.bulk.tensor.shared
  // CHECK: kopt.smem.store
  // CHECK: nvvm.fence.proxy
  // CHECK: kopt.wgmma
  gpu.func @changed_in_place(%map: !map) kernel {
    %ring = kopt.ring.alloc : !tiles
    %c0 = arith.constant 0 : i32
    %i0 = arith.constant 0 : index
    %ones = arith.constant dense<1.0> : vector<8xbf16>
    %zeros = arith.constant dense<0.0> : !sums
    kopt.warp_specialize
    role warpgroups 1 {
      %tile = kopt.ring.acquire %ring : !tiles
      kopt.tma.load %map[%c0, %c0], %tile : !map -> !tile
      kopt.ring.commit %ring : !tiles
    }
    role warpgroups 1 {
      %tile = kopt.ring.wait %ring : !tiles
      kopt.smem.store %ones, %tile[%i0, %i0] : vector<8xbf16> -> !tile
      %left = kopt.smem.descriptor %tile[%i0, %i0] : !tile
      %sums = kopt.wgmma bf16 %left, %left, %zeros depth 64 : i64, !sums
      kopt.ring.release %ring : !tiles
    }
    gpu.return
  }

  // CHECK-LABEL: @changed_and_fenced_by_hand(
  // CHECK: nvvm.mbarrier.init
  // CHECK: nvvm.fence.proxy
  // CHECK: nvvm.fence.proxy
  // CHECK: nvvm.cp.async.bulk.tensor.shared
  // CHECK: kopt.smem.store
  // CHECK-NEXT: nvvm.fence.proxy
  // CHECK: kopt.wgmma
  gpu.func @changed_and_fenced_by_hand(%map: !map) kernel {
    %ring = kopt.ring.alloc : !tiles
    %c0 = arith.constant 0 : i32
    %i0 = arith.constant 0 : index
    %ones = arith.constant dense<1.0> : vector<8xbf16>
    %zeros = arith.constant dense<0.0> : !sums
    kopt.warp_specialize
    role warpgroups 1 {
      %tile = kopt.ring.acquire %ring : !tiles
      kopt.tma.load %map[%c0, %c0], %tile : !map -> !tile
      kopt.ring.commit %ring : !tiles
    }
    role warpgroups 1 {
      %tile = kopt.ring.wait %ring : !tiles
      kopt.smem.store %ones, %tile[%i0, %i0] : vector<8xbf16> -> !tile
      nvvm.fence.proxy {kind = #nvvm.proxy_kind<async>}
      %left = kopt.smem.descriptor %tile[%i0, %i0] : !tile
      %sums = kopt.wgmma bf16 %left, %left, %zeros depth 64 : i64, !sums
      kopt.ring.release %ring : !tiles
    }
    gpu.return
  }

  // CHECK-LABEL: @tma_then_tma_store(
  // CHECK: nvvm.mbarrier.init
  // CHECK: nvvm.fence.proxy
  // CHECK: kopt.warp_specialize
  gpu.func @tma_then_tma_store(%map: !row_map) kernel {
    %ring = kopt.ring.alloc : !rows
    %c0 = arith.constant 0 : i32
    kopt.warp_specialize
    role warpgroups 1 {
      %tile = kopt.ring.acquire %ring : !rows
      kopt.tma.load %map[%c0, %c0], %tile : !row_map -> !row
      kopt.ring.commit %ring : !rows
    }
    role warpgroups 1 {
      %tile = kopt.ring.wait %ring : !rows
      kopt.tma.store %tile, %map[%c0, %c0] : !row -> !row_map
      kopt.ring.release %ring : !rows
    }
    gpu.return
  }

  // A producer's fence does not reach the other block's memory, so each reader fences its own.
  // CHECK-LABEL: @multicast_then_loads(
  // CHECK: nvvm.mbarrier.init
  // CHECK: nvvm.fence.proxy
  // CHECK: multicast_mask
  // CHECK: memref.load %view
  // CHECK: nvvm.fence.proxy
  // CHECK: nvvm.bar.warp.sync
  gpu.func @multicast_then_loads(%map: !row_map) kernel
      attributes {nvvm.cluster_dim = array<i32: 2, 1, 1>} {
    %ring = kopt.ring.alloc : !wide_rows
    %c0 = arith.constant 0 : i32
    %i0 = arith.constant 0 : index
    kopt.warp_specialize
    role warpgroups 1 {
      %tile = kopt.ring.acquire %ring : !wide_rows
      kopt.tma.load %map[%c0, %c0], %tile {multicast = "cluster"} : !row_map -> !wide
      kopt.ring.commit %ring : !wide_rows
    }
    role warpgroups 1 {
      %tile = kopt.ring.wait %ring : !wide_rows
      %x = memref.load %tile[%i0, %i0] : !wide
      kopt.ring.release %ring : !wide_rows
    }
    gpu.return
  }

  // CHECK-LABEL: @multicast_then_wgmma(
  // CHECK: nvvm.mbarrier.init
  // CHECK: nvvm.fence.proxy
  // CHECK: multicast_mask
  gpu.func @multicast_then_wgmma(%map: !half_map) kernel
      attributes {nvvm.cluster_dim = array<i32: 2, 1, 1>} {
    %ring = kopt.ring.alloc : !tiles
    %c0 = arith.constant 0 : i32
    %i0 = arith.constant 0 : index
    %zeros = arith.constant dense<0.0> : !sums
    kopt.warp_specialize
    role warpgroups 1 {
      %tile = kopt.ring.acquire %ring : !tiles
      kopt.tma.load %map[%c0, %c0], %tile {multicast = "cluster"} : !half_map -> !tile
      kopt.ring.commit %ring : !tiles
    }
    role warpgroups 1 {
      %tile = kopt.ring.wait %ring : !tiles
      %left = kopt.smem.descriptor %tile[%i0, %i0] : !tile
      %sums = kopt.wgmma bf16 %left, %left, %zeros depth 64 : i64, !sums
      kopt.ring.release %ring : !tiles
    }
    gpu.return
  }

  // CHECK-LABEL: @tma_then_a_call(
  // CHECK: nvvm.mbarrier.init
  // CHECK: nvvm.fence.proxy
  // CHECK: nvvm.fence.proxy
  // CHECK: nvvm.cp.async.bulk.tensor.shared
  // CHECK: func.call @elsewhere
  gpu.func @tma_then_a_call(%map: !row_map) kernel {
    %ring = kopt.ring.alloc : !rows
    %c0 = arith.constant 0 : i32
    kopt.warp_specialize
    role warpgroups 1 {
      %tile = kopt.ring.acquire %ring : !rows
      kopt.tma.load %map[%c0, %c0], %tile : !row_map -> !row
      kopt.ring.commit %ring : !rows
    }
    role warpgroups 1 {
      %tile = kopt.ring.wait %ring : !rows
      func.call @elsewhere(%tile) : (!row) -> ()
      kopt.ring.release %ring : !rows
    }
    gpu.return
  }

  // CHECK-LABEL: @tma_then_a_load_in_assembly(
  // CHECK: nvvm.mbarrier.init
  // CHECK: nvvm.fence.proxy
  // CHECK: nvvm.fence.proxy
  // CHECK: nvvm.cp.async.bulk.tensor.shared
  // CHECK: ld.shared
  gpu.func @tma_then_a_load_in_assembly(%map: !row_map) kernel {
    %ring = kopt.ring.alloc : !rows
    %c0 = arith.constant 0 : i32
    %i0 = arith.constant 0 : index
    kopt.warp_specialize
    role warpgroups 1 {
      %tile = kopt.ring.acquire %ring : !rows
      kopt.tma.load %map[%c0, %c0], %tile : !row_map -> !row
      kopt.ring.commit %ring : !rows
    }
    role warpgroups 1 {
      %tile = kopt.ring.wait %ring : !rows
      %pointer = kopt.smem.address %tile[%i0] : !row
      %address = llvm.ptrtoint %pointer : !llvm.ptr<3> to i32
      %x = llvm.inline_asm has_side_effects "ld.shared.f32 $0, [$1];", "=f,r" %address : (i32) -> f32
      kopt.ring.release %ring : !rows
    }
    gpu.return
  }

  // A descriptor that passes through a shuffle is still followed.
  // CHECK-LABEL: @shuffled_descriptor(
  // CHECK: nvvm.mbarrier.init
  // CHECK: nvvm.fence.proxy
  // CHECK: kopt.warp_specialize
  gpu.func @shuffled_descriptor(%map: !map, %lanes: i32) kernel {
    %ring = kopt.ring.alloc : !tiles
    %c0 = arith.constant 0 : i32
    %i0 = arith.constant 0 : index
    %zeros = arith.constant dense<0.0> : !sums
    kopt.warp_specialize
    role warpgroups 1 {
      %tile = kopt.ring.acquire %ring : !tiles
      kopt.tma.load %map[%c0, %c0], %tile : !map -> !tile
      kopt.ring.commit %ring : !tiles
    }
    role warpgroups 1 {
      %tile = kopt.ring.wait %ring : !tiles
      %left = kopt.smem.descriptor %tile[%i0, %i0] : !tile
      %low = arith.trunci %left : i64 to i32
      %same = nvvm.shfl.sync idx %lanes, %low, %c0, %lanes : i32 -> i32
      %whole = arith.extui %same : i32 to i64
      %sums = kopt.wgmma bf16 %whole, %left, %zeros depth 64 : i64, !sums
      kopt.ring.release %ring : !tiles
    }
    gpu.return
  }
}
