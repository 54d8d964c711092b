// RUN: kopt %s -kopt-lower-rings -cse | FileCheck %s

!row = memref<128xf32, 3>
!rows = !kopt.ring<3 x (!row)>
!wide = memref<2x128xf32, 3>
!wide_rows = !kopt.ring<2 x (!wide)>
!map = !kopt.tensor_map<1x128xf32>

gpu.module @kernels [#nvvm.target<chip = "sm_90a">] {
  // CHECK-LABEL: @filled_by_tma(
  // CHECK-SAME: %[[MAP:[^:]*]]: !llvm.ptr {kopt.tensor_map = !kopt.tensor_map<1x128xf32>, llvm.align = 64 : i64, llvm.byval = !llvm.array<128 x i8>}
  gpu.func @filled_by_tma(%map: !map, %row: i32) kernel {
    // One thread fills a stage, and eight warps read it.
    // CHECK: kopt.smem.alloc {alignment = 128 : i64, name = "rows"} : memref<1536xi8, 3>
    // CHECK: %[[FULL:.*]] = kopt.smem.alloc {name = "rows.full"} : memref<3xi64, 3>
    // CHECK: %[[EMPTY:.*]] = kopt.smem.alloc {name = "rows.empty"} : memref<3xi64, 3>
    // CHECK: kopt.smem.address %[[FULL]]
    // CHECK-NEXT: nvvm.mbarrier.init %{{.*}}, %c1_i32
    // CHECK: kopt.smem.address %[[EMPTY]]
    // CHECK-NEXT: nvvm.mbarrier.init %{{.*}}, %c8_i32
    // CHECK: gpu.barrier
    // CHECK-NEXT: kopt.warp_specialize
    %ring = kopt.ring.alloc {name = "rows"} : !rows
    kopt.warp_specialize
    // CHECK: %[[FREE:.*]] = kopt.smem.address %[[EMPTY]]
    // CHECK: nvvm.mbarrier.try_wait.parity %[[FREE]]
    // CHECK: nvvm.cp.async.bulk.tensor.shared.cluster.global %{{.*}}, %[[MAP]]
    // CHECK: nvvm.mbarrier.arrive.expect_tx %{{.*}}, %c512_i32
    role warps 1 {
      %tile = kopt.ring.acquire %ring : !rows
      kopt.tma.load %map[%row, %row], %tile : !map -> !row
      kopt.ring.commit %ring : !rows
    }
    // CHECK: %[[READY:.*]] = kopt.smem.address %[[FULL]]
    // CHECK: nvvm.mbarrier.try_wait.parity %[[READY]]
    // CHECK: %[[READ:.*]] = kopt.smem.address %[[EMPTY]]
    // CHECK: nvvm.bar.warp.sync
    // CHECK: scf.if
    // CHECK-NEXT: nvvm.mbarrier.arrive %[[READ]]
    role warpgroups 2 {
      %tile = kopt.ring.wait %ring : !rows
      kopt.ring.release %ring : !rows
    }
    // CHECK-NOT: nvvm.cluster
    // CHECK: gpu.return
    gpu.return
  }

  // The commit cannot know whether the load ran, so the load announces its own bytes.
  // CHECK-LABEL: @load_under_a_branch(
  // CHECK: nvvm.mbarrier.expect_tx %{{.*}}, %c512_i32
  // CHECK: nvvm.cp.async.bulk.tensor
  // CHECK: nvvm.mbarrier.arrive %
  gpu.func @load_under_a_branch(%map: !map, %row: i32, %flag: i1) kernel
      attributes {known_block_size = array<i32: 32, 1, 1>} {
    %ring = kopt.ring.alloc : !rows
    %tile = kopt.ring.acquire %ring : !rows
    scf.if %flag {
      kopt.tma.load %map[%row, %row], %tile : !map -> !row
    }
    kopt.ring.commit %ring : !rows
    %full = kopt.ring.wait %ring : !rows
    gpu.return
  }

  // The cluster's barrier is relaxed, so the fence has to follow the last ring's init.
  // CHECK-LABEL: @inits_are_released(
  // CHECK-COUNT-4: nvvm.mbarrier.init
  // CHECK: nvvm.fence.mbarrier.init
  // CHECK-NEXT: nvvm.cluster.arrive.relaxed
  // CHECK-NEXT: nvvm.cluster.wait
  gpu.func @inits_are_released(%map: !map, %row: i32) kernel
      attributes {known_block_size = array<i32: 32, 1, 1>, nvvm.cluster_dim = array<i32: 2, 1, 1>} {
    %shared = kopt.ring.alloc : !wide_rows
    %own = kopt.ring.alloc : !rows
    %tile = kopt.ring.acquire %shared : !wide_rows
    kopt.tma.load %map[%row, %row], %tile {multicast = "cluster"} : !map -> !wide
    kopt.ring.commit %shared : !wide_rows
    %full = kopt.ring.wait %shared : !wide_rows
    gpu.return
  }

  // Both ends of a signal between blocks have the cluster's scope.
  // CHECK-LABEL: @multicast(
  gpu.func @multicast(%map: !map, %row: i32) kernel
      attributes {nvvm.cluster_dim = array<i32: 2, 1, 1>} {
    // Four warps in each of two blocks read a stage.
    // CHECK: nvvm.mbarrier.init %{{.*}}, %c8_i32
    %ring = kopt.ring.alloc : !wide_rows
    %i0 = arith.constant 0 : index
    kopt.warp_specialize
    // Each block loads one row, and expects both.
    // CHECK: test_wait.parity.relaxed.cluster{{.*}}fence.acquire.sync_restrict::shared::cluster
    // CHECK: nvvm.cp.async.bulk.tensor{{.*}} multicast_mask
    // CHECK: nvvm.mbarrier.arrive.expect_tx %{{.*}}, %c1024_i32
    role warps 1 {
      %tile = kopt.ring.acquire %ring : !wide_rows
      kopt.tma.load %map[%row, %row], %tile {multicast = "cluster"} : !map -> !wide
      kopt.ring.commit %ring : !wide_rows
    }
    // CHECK: test_wait.parity.relaxed.cluster{{.*}}fence.acquire.sync_restrict::shared::cluster
    // CHECK: nvvm.mapa
    // CHECK: fence.release.sync_restrict::shared::cta.cluster
    // CHECK-NEXT: mbarrier.arrive.relaxed.cluster.shared::cluster
    // CHECK: nvvm.mbarrier.arrive
    role warpgroups 1 {
      %tile = kopt.ring.wait %ring : !wide_rows
      %x = memref.load %tile[%i0, %i0] : !wide
      kopt.ring.release %ring : !wide_rows
    }
    // CHECK: nvvm.cluster.arrive
    // CHECK-NEXT: nvvm.cluster.wait
    // CHECK-NEXT: gpu.return
    gpu.return
  }
}
