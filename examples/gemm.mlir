// C = A * B^T in bf16, for A of m x k and B of n x k, on sm_90a.
//
// The kernel is persistent: launch at most one block on each SM. A producer warp fills
// a ring of stages with TMA, and two consumer warpgroups multiply them with wgmma. Two
// blocks form a cluster that works on a pair of tiles, one above the other. Each loads
// half of the B tile that they share, and multicasts it to both. A consumer keeps a
// tile's results in registers and stores them while it multiplies the next tile, so the
// tensor cores do not wait for the stores.

// With a 128 x 256 tile, each consumer thread needs 128 registers for the accumulator
// and 64 for results. It can have that many only with a register split.
#tile_m = #kopt.param<tile_m = 128>
#tile_n = #kopt.param<tile_n = 256>
#stages = #kopt.param<stages = 4>
!a_tile = !kopt.memref<#tile_m x 64xbf16, 3>
!b_tile = !kopt.memref<#tile_n x 64xbf16, 3>
!a_map = !kopt.tensor_map<#tile_m x 64xbf16, swizzle = 128>
!b_map = !kopt.tensor_map<(#tile_n / 2) x 64xbf16, swizzle = 128>
!ring = !kopt.ring<#stages x (a: !a_tile, b: !b_tile)>
!sums = !kopt.vector<(#tile_m / 128) x (#tile_n / 2) x f32>
!results = !kopt.vector<(#tile_m / 128) x (#tile_n / 2) x bf16>

// Each consumer stores its results in blocks of 64 rows, through two shared buffers (slots).
#slot_n = #kopt.param<slot_n = 64>
!slot = !kopt.memref<64 x #slot_n x bf16, 3>
!slots = !kopt.ring<2 x (!slot)>
!c_map = !kopt.tensor_map<64 x #slot_n x bf16, swizzle = (2 * #slot_n)>
#unrolled = #llvm.loop_annotation<unroll = <full = true>>

gpu.module @kernels [#nvvm.target<chip = "sm_90a">] {
  gpu.func @gemm(%a: !a_map, %b: !b_map, %c: !c_map, %m: i32, %n: i32, %k: i32) kernel
      attributes {nvvm.cluster_dim = array<i32: 2, 1, 1>} {
    kopt.grid.release
    kopt.tma.prefetch %a : !a_map
    kopt.tma.prefetch %b : !b_map
    %ring = kopt.ring.alloc {name = "tiles"} : !ring
    %slots = kopt.ring.alloc {name = "c", per_warpgroup} : !slots

    %i0 = arith.constant 0 : index
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %c2 = arith.constant 2 : i32
    %c64 = arith.constant 64 : i32
    %tile_m = arith.constant #tile_m
    %tile_n = arith.constant #tile_n
    %has_depth = arith.cmpi sgt, %k, %c0 : i32
    kopt.require %has_depth, "k is positive"
    %pair_m = arith.muli %tile_m, %c2 : i32
    %rows = arith.ceildivui %m, %pair_m : i32
    %columns = arith.ceildivui %n, %tile_n : i32
    %pairs = arith.muli %rows, %columns : i32
    %steps = arith.ceildivui %k, %c64 : i32
    %first_pair = kopt.index "cluster"
    %clusters = kopt.index "clusters"

    kopt.warp_specialize
    role "producer" warps 1 registers auto {
      // The ring orders the consumers' stores after this wait too.
      kopt.grid.wait
      scf.for %pair = %first_pair to %pairs step %clusters : i32 {
        %row, %column = func.call @locate(%pair, %rows, %columns) : (i32, i32, i32) -> (i32, i32)
        scf.for %step = %c0 to %steps step %c1 : i32 {
          %depth = arith.muli %step, %c64 : i32
          %a_tile, %b_tile = kopt.ring.acquire %ring : !ring
          kopt.tma.load %a[%row, %depth], %a_tile : !a_map -> !a_tile
          kopt.tma.load %b[%column, %depth], %b_tile {multicast = "cluster"} : !b_map -> !b_tile
          kopt.ring.commit %ring : !ring
        }
      }
    }
    role "consumer" (%consumer) warpgroups 2 registers auto {
      %half_m = arith.divui %tile_m, %c2 : i32
      %consumer_i32 = arith.index_castui %consumer : index to i32
      %own_rows = arith.muli %consumer_i32, %half_m : i32
      %own_rows_i = arith.index_castui %own_rows : i32 to index
      %zeros = arith.constant dense<0.0> : !sums
      %nothing = arith.constant dense<0.0> : !results
      // A block index past the end of any tile. Starting from it stores nothing.
      %all = arith.constant 1024 : i32
      // A tile larger than 128 x 256 leaves no registers for the previous tile's results.
      %excess = arith.constant #kopt.size<#tile_m * #tile_n - 128 * 256>
      %keeps_results = arith.cmpi sle, %excess, %c0 : i32

      // Carries the previous tile's results, its row and column, and its first block to store.
      %last:4 = scf.for %pair = %first_pair to %pairs step %clusters
          iter_args(%results = %nothing, %y = %c0, %x = %c0, %first = %all)
          -> (!results, i32, i32, i32) : i32 {
        %issued = scf.for %step = %c0 to %steps step %c1
            iter_args(%so_far = %zeros) -> !sums : i32 {
          %a_tile, %b_tile = kopt.ring.wait %ring : !ring
          %left = kopt.smem.descriptor %a_tile[%own_rows_i, %i0] : !a_tile
          %right = kopt.smem.descriptor %b_tile[%i0, %i0] : !b_tile
          %continues = arith.cmpi ne, %step, %c0 : i32
          kopt.wgmma.fence none
          %more = kopt.wgmma bf16 %left, %right, %so_far depth 64
              accumulate %continues : i64, !sums
          kopt.wgmma.commit

          // This step's wgmma stays in flight. The previous one is done, so release its stage.
          kopt.wgmma.wait 1
          scf.if %continues {
            kopt.ring.release %ring : !ring
          }

          %block = arith.addi %first, %step : i32
          %next = arith.addi %block, %c1 : i32
          func.call @store(%results, %block, %next, %slots, %c, %y, %x)
              : (!results, i32, i32, !slots, !c_map, i32, i32) -> ()
          scf.yield %more : !sums
        }
        %sums = kopt.wgmma.wait 0, %issued : !sums
        kopt.ring.release %ring : !ring

        // Store the blocks that remain if k is so small that there are fewer steps than blocks.
        %rest = arith.addi %first, %steps : i32
        func.call @store(%results, %rest, %all, %slots, %c, %y, %x)
            : (!results, i32, i32, !slots, !c_map, i32, i32) -> ()

        %row, %column = func.call @locate(%pair, %rows, %columns) : (i32, i32, i32) -> (i32, i32)
        %own_top = arith.addi %row, %own_rows : i32
        %rounded = arith.truncf %sums : !sums to !results
        %kept:2 = scf.if %keeps_results -> (!results, i32) {
          scf.yield %rounded, %c0 : !results, i32
        } else {
          func.call @store(%rounded, %c0, %all, %slots, %c, %own_top, %column)
              : (!results, i32, i32, !slots, !c_map, i32, i32) -> ()
          scf.yield %nothing, %all : !results, i32
        }
        scf.yield %kept#0, %own_top, %column, %kept#1 : !results, i32, i32, i32
      }
      func.call @store(%last#0, %last#3, %all, %slots, %c, %last#1, %last#2)
          : (!results, i32, i32, !slots, !c_map, i32, i32) -> ()
    }
    gpu.return
  }

  // Stores the blocks from %first up to %end. Registers cannot be indexed, so the
  // loop visits every block and is unrolled.
  func.func private @store(%results: !results, %first: i32, %end: i32, %slots: !slots,
                           %c: !c_map, %top: i32, %left: i32) {
    %i0 = arith.constant 0 : index
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %c64 = arith.constant 64 : i32
    %c128 = arith.constant 128 : i32
    %tile_m = arith.constant #tile_m
    %tile_n = arith.constant #tile_n
    %slot_n = arith.constant #slot_n
    %blocks_across = arith.divui %tile_n, %slot_n : i32
    %blocks_down = arith.divui %tile_m, %c128 : i32
    %blocks = arith.muli %blocks_across, %blocks_down : i32
    scf.for %block = %c0 to %blocks step %c1 : i32 {
      %has_begun = arith.cmpi uge, %block, %first : i32
      %has_not_ended = arith.cmpi ult, %block, %end : i32
      %is_due = arith.andi %has_begun, %has_not_ended : i1
      scf.if %is_due {
        %down = arith.divui %block, %blocks_across : i32
        %across = arith.remui %block, %blocks_across : i32
        %down_i = arith.index_castui %down : i32 to index
        %across_i = arith.index_castui %across : i32 to index
        %dy = arith.muli %down, %c64 : i32
        %dx = arith.muli %across, %slot_n : i32
        %y = arith.addi %top, %dy : i32
        %x = arith.addi %left, %dx : i32
        %slot = kopt.ring.acquire %slots : !slots
        kopt.wgmma.store %results block (%down_i, %across_i), %slot[%i0, %i0] : !results -> !slot
        kopt.tma.store %slot, %c[%y, %x] : !slot -> !c_map
      }
    } {loop_annotation = #unrolled}
    return
  }

  // The first row and column of this block's tile. Pairs of tiles are numbered column
  // by column in bands of eight rows, so the clusters that run together share their
  // rows of A and B in L2.
  func.func private @locate(%pair: i32, %rows: i32, %columns: i32) -> (i32, i32) {
    %c2 = arith.constant 2 : i32
    %band_rows = arith.constant 8 : i32
    %tile_m = arith.constant #tile_m
    %tile_n = arith.constant #tile_n
    %rank = kopt.index "rank"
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
}
