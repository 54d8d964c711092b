// A grouped GEMM for a mixture of experts, in bf16, on sm_90a.
//
// A is rows x k, sorted by expert. Expert e owns counts[e] of those rows, which may be none,
// and multiplies them by W[e]^T, where W is experts x n x k. C is passed twice: as a tensor
// map, and as an array. The kernel is persistent: launch at most one block on each SM. Two
// blocks form a cluster that works on two tiles side by side, and shares their rows of A.
//
// A consumer stores its 64 rows with TMA if they all belong to the expert. Otherwise TMA would
// overwrite the next expert's rows, so it stores them from registers. The two kinds of store
// never touch the same bytes. `llvm.noalias` says so, and so neither waits for the other.
//
// Preconditions: k is positive, no count is negative, and the counts add up to at most A's
// rows. Each row of A, W and C starts at a multiple of 16 bytes.

!a_tile = memref<128x64xbf16, 3>
!w_tile = memref<256x64xbf16, 3>
!w_map = !kopt.tensor_map<1x256x64xbf16, swizzle = 128>
!ring = !kopt.ring<4 x (a: !a_tile, w: !w_tile)>
!sums = vector<128xf32>
!slot = memref<64x64xbf16, 3>
!slots = !kopt.ring<2 x (!slot)>
// One map type serves both C, whose box is a slot, and A, whose box is a block's half of a tile.
!map = !kopt.tensor_map<64x64xbf16, swizzle = 128>

gpu.module @kernels [#nvvm.target<chip = "sm_90a">] {
  gpu.func @grouped_gemm(%a: !map, %w: !w_map, %c: !map {llvm.noalias}, %c_rows: memref<?x?xbf16>,
                         %counts: memref<?xi32>, %experts: i32, %n: i32, %k: i32) kernel attributes {nvvm.cluster_dim = array<i32: 2, 1, 1>} {
    kopt.grid.release
    %ring = kopt.ring.alloc {name = "tiles"} : !ring
    %slots = kopt.ring.alloc {name = "c", per_warpgroup} : !slots
    %i0 = arith.constant 0 : index
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %c64 = arith.constant 64 : i32
    %tile_n = arith.constant 256 : i32
    %has_depth = arith.cmpi sgt, %k, %c0 : i32
    kopt.require %has_depth, "k is positive"
    %pair_n = arith.constant 512 : i32
    %columns = arith.ceildivui %n, %pair_n : i32
    %cluster = kopt.index "cluster"
    %clusters = kopt.index "clusters"
    kopt.grid.wait

    // %top is the expert's first row. %next is this cluster's next pair of tiles, counted within the expert.
    kopt.warp_specialize
    role "producer" warps 1 registers auto {
      %end:2 = scf.for %e = %c0 to %experts step %c1 iter_args(%top = %c0, %next = %cluster) -> (i32, i32) : i32 {
        %bottom, %rows, %tiles = func.call @expert(%counts, %e, %top, %columns) : (memref<?xi32>, i32, i32, i32) -> (i32, i32, i32)
        %after = scf.for %tile = %next to %tiles step %clusters iter_args(%unused = %next) -> i32 : i32 {
          %row, %column = func.call @locate(%tile, %rows, %top) : (i32, i32, i32) -> (i32, i32)
          scf.for %depth = %c0 to %k step %c64 : i32 {
            %a_tile, %w_tile = kopt.ring.acquire %ring : !ring
            kopt.tma.load %a[%row, %depth], %a_tile {multicast = "x"} : !map -> !a_tile
            kopt.tma.load %w[%e, %column, %depth], %w_tile : !w_map -> !w_tile
            kopt.ring.commit %ring : !ring
          }
          %later = arith.addi %tile, %clusters : i32
          scf.yield %later : i32
        }
        %left_over = arith.subi %after, %tiles : i32
        scf.yield %bottom, %left_over : i32, i32
      }
    }
    role "consumer" (%consumer) warpgroups 2 registers auto {
      %i64 = arith.constant 64 : index
      %own_rows = arith.muli %consumer, %i64 : index
      %rows_before = arith.index_castui %own_rows : index to i32
      %zeros = arith.constant dense<0.0> : !sums
      // A warpgroup with no rows skips its work only if most experts are small. With large
      // experts, its block would run ahead of the blocks with which it shares L2 cache lines.
      %all_rows = memref.dim %c_rows, %i0 : memref<?x?xbf16>
      %all_experts = memref.dim %counts, %i0 : memref<?xi32>
      %few_rows = arith.muli %all_experts, %i64 : index
      %are_large = arith.cmpi uge, %all_rows, %few_rows : index
      %end:2 = scf.for %e = %c0 to %experts step %c1 iter_args(%top = %c0, %next = %cluster) -> (i32, i32) : i32 {
        %bottom, %rows, %tiles = func.call @expert(%counts, %e, %top, %columns) : (memref<?xi32>, i32, i32, i32) -> (i32, i32, i32)
        %own_top = arith.addi %top, %rows_before : i32
        %has_rows = arith.cmpi slt, %own_top, %bottom : i32
        %works = arith.ori %has_rows, %are_large : i1
        %after = scf.for %tile = %next to %tiles step %clusters iter_args(%unused = %next) -> i32 : i32 {
          %row, %column = func.call @locate(%tile, %rows, %own_top) : (i32, i32, i32) -> (i32, i32)
          %valid = arith.subi %bottom, %row : i32
          scf.if %works {
            %issued = scf.for %depth = %c0 to %k step %c64 iter_args(%so_far = %zeros) -> !sums : i32 {
              %a_tile, %w_tile = kopt.ring.wait %ring : !ring
              %left = kopt.smem.descriptor %a_tile[%own_rows, %i0] : !a_tile
              %right = kopt.smem.descriptor %w_tile[%i0, %i0] : !w_tile
              %continues = arith.cmpi ne, %depth, %c0 : i32
              kopt.wgmma.fence none
              %more = kopt.wgmma bf16 %left, %right, %so_far depth 64 accumulate %continues : i64, !sums
              kopt.wgmma.commit
              kopt.wgmma.wait 1
              scf.if %continues {
                kopt.ring.release %ring : !ring
              }
              scf.yield %more : !sums
            }
            %sums = kopt.wgmma.wait 0, %issued : !sums
            kopt.ring.release %ring : !ring
            %is_whole = arith.cmpi sge, %valid, %c64 : i32
            scf.if %is_whole {
              scf.for %dx = %c0 to %tile_n step %c64 : i32 {
                %dx_i = arith.index_castui %dx : i32 to index
                %part = arith.divui %dx_i, %i64 : index
                %x = arith.addi %column, %dx : i32
                %slot = kopt.ring.acquire %slots : !slots
                kopt.wgmma.store %sums block (%i0, %part), %slot[%i0, %i0] : !sums -> !slot
                kopt.tma.store %slot, %c[%row, %x] : !slot -> !map
              } {loop_annotation = #llvm.loop_annotation<unroll = <full = true>>}
            } else {
              kopt.wgmma.store_global %sums, %c_rows[%row, %column] rows %valid : !sums -> memref<?x?xbf16>
            }
          } else {
            scf.for %depth = %c0 to %k step %c64 : i32 {
              %skipped:2 = kopt.ring.wait %ring : !ring
              kopt.ring.release %ring : !ring
            }
          }
          %later = arith.addi %tile, %clusters : i32
          scf.yield %later : i32
        }
        %left_over = arith.subi %after, %tiles : i32
        scf.yield %bottom, %left_over : i32, i32
      }
    }
    gpu.return
  }

  // Returns the expert's end row, its number of tile rows, and its number of pairs of tiles.
  func.func private @expert(%counts: memref<?xi32>, %e: i32, %top: i32, %columns: i32) -> (i32, i32, i32) {
    %c128 = arith.constant 128 : i32
    %e_i = arith.index_castui %e : i32 to index
    %count = memref.load %counts[%e_i] : memref<?xi32>
    %bottom = arith.addi %top, %count : i32
    %rows = arith.ceildivui %count, %c128 : i32
    %tiles = arith.muli %rows, %columns : i32
    return %bottom, %rows, %tiles : i32, i32, i32
  }

  // The first row and column of this block's tile in a pair of tiles.
  func.func private @locate(%tile: i32, %rows: i32, %top: i32) -> (i32, i32) {
    %c128 = arith.constant 128 : i32
    %tile_n = arith.constant 256 : i32
    %down = arith.remui %tile, %rows : i32
    %across = arith.divui %tile, %rows : i32
    %below = arith.muli %down, %c128 : i32
    %row = arith.addi %top, %below : i32
    %rank = kopt.index "rank"
    %tiles_before = arith.addi %across, %across : i32
    %own_tile = arith.addi %tiles_before, %rank : i32
    %column = arith.muli %own_tile, %tile_n : i32
    return %row, %column : i32, i32
  }
}
