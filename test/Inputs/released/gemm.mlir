// C = A * B^T in bf16, for A of m x k and B of n x k, on sm_90a.
//
// The kernel is persistent: launch at most one block on each SM.
// A producer warpgroup fills a ring of stages with TMA, and two consumer
// warpgroups multiply them with wgmma. Two blocks form a cluster that works on two
// tiles, one above the other. Each loads half of the B tile that they share, and
// multicasts it to both.
//
// The tensor maps use the 128-byte swizzle. Their boxes are 64 wide, and
// #tile_m (A), #tile_n / 2 (B) and 64 (C) high.

// A 256 x 192 tile, which takes 192 registers in each consumer thread.
#tile_m = 256 : i32
#tile_n = 192 : i32
#stages = 3 : i32
#stage_bytes = 57344 : i32
!a_ring = memref<3x256x64xbf16, 3>
!b_ring = memref<3x192x64xbf16, 3>
!barriers = memref<3xi64, 3>
!sums = vector<2x96xf32>

// Each consumer sends its results out through two 64 x 64 slots.
!c_slots = memref<2x2x64x64xbf16, 3>
!tensor_map = !llvm.array<128 x i8>
#unrolled = #llvm.loop_annotation<unroll = <full = true>>

gpu.module @kernels [#nvvm.target<chip = "sm_90a">] {
  gpu.func @gemm(%a_map: !llvm.ptr {llvm.byval = !tensor_map},
                 %b_map: !llvm.ptr {llvm.byval = !tensor_map},
                 %c_map: !llvm.ptr {llvm.byval = !tensor_map},
                 %m: i32, %n: i32, %k: i32) kernel
      attributes {nvvm.cluster_dim = array<i32: 2, 1, 1>} {
    %a = kopt.smem.alloc {name = "a", swizzle = 128} : !a_ring
    %b = kopt.smem.alloc {name = "b", swizzle = 128} : !b_ring
    %c = kopt.smem.alloc {name = "c", swizzle = 128} : !c_slots
    %full = kopt.smem.alloc {name = "full"} : !barriers
    %empty = kopt.smem.alloc {name = "empty"} : !barriers

    %i0 = arith.constant 0 : index
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %c2 = arith.constant 2 : i32
    %c4 = arith.constant 4 : i32
    %c64 = arith.constant 64 : i32
    %c128 = arith.constant 128 : i32
    %tile_m = arith.constant #tile_m
    %tile_n = arith.constant #tile_n
    %stages = arith.constant #stages
    %half_m = arith.divui %tile_m, %c2 : i32
    %half_n = arith.divui %tile_n, %c2 : i32

    %pair_m = arith.muli %tile_m, %c2 : i32
    %rows = arith.ceildivui %m, %pair_m : i32
    %columns = arith.ceildivui %n, %tile_n : i32
    %pairs = arith.muli %rows, %columns : i32
    %steps = arith.ceildivui %k, %c64 : i32
    %first_pair = nvvm.read.ptx.sreg.clusterid.x : i32
    %clusters = nvvm.read.ptx.sreg.nclusterid.x : i32
    %rank = nvvm.read.ptx.sreg.cluster.ctarank : i32
    %thread = nvvm.read.ptx.sreg.tid.x : i32
    %member = arith.remui %thread, %c128 : i32
    %is_leader = arith.cmpi eq, %member, %c0 : i32

    // A stage is full when its bytes have come, and empty when both consumers of
    // both blocks have read it.
    %initializes = arith.cmpi ult, %thread, %stages : i32
    scf.if %initializes {
      %stage = arith.index_castui %thread : i32 to index
      %is_full = kopt.smem.address %full[%stage] : !barriers
      %is_empty = kopt.smem.address %empty[%stage] : !barriers
      nvvm.mbarrier.init %is_full, %c1 : !llvm.ptr<3>, i32
      nvvm.mbarrier.init %is_empty, %c4 : !llvm.ptr<3>, i32
      nvvm.fence.mbarrier.init
    }
    nvvm.cluster.arrive.relaxed
    nvvm.cluster.wait

    kopt.warp_specialize
    role "producer" warpgroups 1 registers auto {
      scf.if %is_leader {
        %stage_bytes = arith.constant #stage_bytes
        %both_blocks = arith.constant 3 : i16
        %own_half = arith.muli %rank, %half_n : i32
        %own_half_i = arith.index_castui %own_half : i32 to index
        scf.for %pair = %first_pair to %pairs step %clusters
            iter_args(%first = %c0) -> i32 : i32 {
          %row, %column = func.call @locate(%pair, %rows, %columns, %rank)
              : (i32, i32, i32, i32) -> (i32, i32)
          %b_row = arith.addi %column, %own_half : i32
          scf.for %step = %c0 to %steps step %c1 : i32 {
            %turn = arith.addi %first, %step : i32
            // The ring starts empty, as if one lap had been read already.
            %lap_ahead = arith.addi %turn, %stages : i32
            %stage = func.call @wait(%empty, %lap_ahead) : (!barriers, i32) -> index
            %is_full = kopt.smem.address %full[%stage] : !barriers
            %state = nvvm.mbarrier.arrive.expect_tx %is_full, %stage_bytes
                : !llvm.ptr<3>, i32 -> i64

            %depth = arith.muli %step, %c64 : i32
            %a_tile = kopt.smem.address %a[%stage, %i0, %i0] : !a_ring
            %b_tile = kopt.smem.address %b[%stage, %own_half_i, %i0] : !b_ring
            %a_to = llvm.addrspacecast %a_tile : !llvm.ptr<3> to !llvm.ptr<7>
            %b_to = llvm.addrspacecast %b_tile : !llvm.ptr<3> to !llvm.ptr<7>
            nvvm.cp.async.bulk.tensor.shared.cluster.global %a_to, %a_map, %is_full,
                box[%depth, %row] : !llvm.ptr<7>, !llvm.ptr
            nvvm.cp.async.bulk.tensor.shared.cluster.global %b_to, %b_map, %is_full,
                box[%depth, %b_row] multicast_mask = %both_blocks : !llvm.ptr<7>, !llvm.ptr
          }
          %next = arith.addi %first, %steps : i32
          scf.yield %next : i32
        }
      }
    }
    role "consumer" (%consumer) warpgroups 2 registers auto {
      %consumer_i32 = arith.index_castui %consumer : index to i32
      %own_rows = arith.muli %consumer_i32, %half_m : i32
      %own_rows_i = arith.index_castui %own_rows : i32 to index
      %own_barrier = arith.addi %consumer_i32, %c1 : i32
      %blocks_across = arith.divui %tile_n, %c64 : i32
      %blocks_down = arith.divui %half_m, %c64 : i32
      %blocks = arith.muli %blocks_across, %blocks_down : i32
      %zeros = arith.constant dense<0.0> : !sums

      scf.for %pair = %first_pair to %pairs step %clusters
          iter_args(%first = %c0) -> i32 : i32 {
        %issued = scf.for %step = %c0 to %steps step %c1
            iter_args(%so_far = %zeros) -> !sums : i32 {
          %turn = arith.addi %first, %step : i32
          %stage = func.call @wait(%full, %turn) : (!barriers, i32) -> index
          %a_tile = kopt.smem.descriptor %a[%stage, %own_rows_i, %i0] : !a_ring
          %b_tile = kopt.smem.descriptor %b[%stage, %i0, %i0] : !b_ring
          %continues = arith.cmpi ne, %step, %c0 : i32
          nvvm.wgmma.fence.aligned
          %more = kopt.wgmma bf16 %a_tile, %b_tile, %so_far depth 64
              accumulate %continues : i64, !sums
          nvvm.wgmma.commit.group.sync.aligned

          // This step stays in flight, and the one before gives back its stage.
          nvvm.wgmma.wait.group.sync.aligned 1
          scf.if %continues {
            func.call @release_previous(%empty, %turn, %member) : (!barriers, i32, i32) -> ()
          }
          scf.yield %more : !sums
        }
        %next = arith.addi %first, %steps : i32
        %sums = kopt.wgmma.wait 0, %issued : !sums
        func.call @release_previous(%empty, %next, %member) : (!barriers, i32, i32) -> ()

        // TMA stores one 64 x 64 block while the next is written to the other slot.
        %row, %column = func.call @locate(%pair, %rows, %columns, %rank)
            : (i32, i32, i32, i32) -> (i32, i32)
        %top = arith.addi %row, %own_rows : i32
        scf.for %block = %c0 to %blocks step %c1 : i32 {
          %down = arith.divui %block, %blocks_across : i32
          %across = arith.remui %block, %blocks_across : i32
          %parity = arith.remui %block, %c2 : i32
          %down_i = arith.index_castui %down : i32 to index
          %across_i = arith.index_castui %across : i32 to index
          %slot = arith.index_castui %parity : i32 to index
          kopt.wgmma.store %sums block (%down_i, %across_i), %c[%consumer, %slot, %i0, %i0]
              : !sums -> !c_slots
          nvvm.fence.proxy {kind = #nvvm.proxy_kind<async.shared>, space = #nvvm.shared_space<cta>}
          nvvm.cp.async.bulk.wait_group 0 {read}
          nvvm.barrier id = %own_barrier number_of_threads = %c128
          scf.if %is_leader {
            %dx = arith.muli %across, %c64 : i32
            %dy = arith.muli %down, %c64 : i32
            %x = arith.addi %column, %dx : i32
            %y = arith.addi %top, %dy : i32
            %from = kopt.smem.address %c[%consumer, %slot, %i0, %i0] : !c_slots
            nvvm.cp.async.bulk.tensor.global.shared.cta %c_map, %from, box[%x, %y]
                : !llvm.ptr, !llvm.ptr<3>
            nvvm.cp.async.bulk.commit.group
          }
        } {loop_annotation = #unrolled}
        scf.yield %next : i32
      }
      nvvm.cp.async.bulk.wait_group 0 {read}
    }

    // A block must outlive the other's arrivals at its barriers.
    nvvm.cluster.arrive.relaxed
    nvvm.cluster.wait
    gpu.return
  }

  // The first row and column of this block's tile. Pairs are numbered down bands
  // that are eight high, so the clusters that run together share rows and columns
  // in L2.
  func.func private @locate(%pair: i32, %rows: i32, %columns: i32, %rank: i32) -> (i32, i32) {
    %c2 = arith.constant 2 : i32
    %band_rows = arith.constant 8 : i32
    %tile_m = arith.constant #tile_m
    %tile_n = arith.constant #tile_n
    %band_pairs = arith.muli %band_rows, %columns : i32
    %band = arith.divui %pair, %band_pairs : i32
    %within = arith.remui %pair, %band_pairs : i32
    %band_top = arith.muli %band, %band_rows : i32
    %rows_left = arith.subi %rows, %band_top : i32
    %height = arith.minui %rows_left, %band_rows : i32
    %across = arith.divui %within, %height : i32
    %down = arith.remui %within, %height : i32
    %pair_row = arith.addi %band_top, %down : i32
    %upper = arith.muli %pair_row, %c2 : i32
    %tile_row = arith.addi %upper, %rank : i32
    %row = arith.muli %tile_row, %tile_m : i32
    %column = arith.muli %across, %tile_n : i32
    return %row, %column : i32, i32
  }

  // Waits for the given turn of the ring, and returns its stage.
  func.func private @wait(%barriers: !barriers, %turn: i32) -> index {
    %c1 = arith.constant 1 : i32
    %ticks = arith.constant 10000000 : i32
    %stages = arith.constant #stages
    %place = arith.remui %turn, %stages : i32
    %lap = arith.divui %turn, %stages : i32
    %phase = arith.andi %lap, %c1 : i32
    %stage = arith.index_castui %place : i32 to index
    %barrier = kopt.smem.address %barriers[%stage] : !barriers
    nvvm.mbarrier.try_wait.parity %barrier, %phase, %ticks : !llvm.ptr<3>, i32, i32
    return %stage : index
  }

  // Threads 0 and 1 tell blocks 0 and 1 that this consumer has read the stage of
  // the turn before.
  func.func private @release_previous(%empty: !barriers, %turn: i32, %member: i32) {
    %c1 = arith.constant 1 : i32
    %stages = arith.constant #stages
    %previous = arith.subi %turn, %c1 : i32
    %place = arith.remui %previous, %stages : i32
    %stage = arith.index_castui %place : i32 to index
    %tells = arith.cmpi ule, %member, %c1 : i32
    scf.if %tells {
      %own = kopt.smem.address %empty[%stage] : !barriers
      %theirs = nvvm.mapa %own, %member : !llvm.ptr<3> -> !llvm.ptr<7>
      nvvm.mbarrier.arrive %theirs : !llvm.ptr<7>
    }
    return
  }
}
