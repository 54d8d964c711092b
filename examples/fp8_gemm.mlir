// C = A * B^T in bf16, for FP8 A of m x k and B of n x k with block scales, on sm_90a.
//
// A has a scale for each 1 x 128 elements, in an array of k / 128 x m. B has one for
// each 128 x 128, in an array of n / 128 x k / 128. The tensor cores multiply 128
// elements of k at a time, and the threads scale that product and add it to the total.
//
// The kernel is persistent: launch at most one block on each SM. A cluster of two
// blocks works on two 256 x 128 tiles, side by side, and shares the tile of A.

!a_tile = memref<256x128xf8E4M3FN, 3>
!b_tile = memref<128x128xf8E4M3FN, 3>
!scales = memref<256xf32, 3>
!ring = !kopt.ring<4 x (a: !a_tile, b: !b_tile, scales: !scales)>
!map = !kopt.tensor_map<128x128xf8E4M3FN, swizzle = 128>
!scales_map = !kopt.tensor_map<1x256xf32>
!slot = memref<64x64xbf16, 3>
!slots = !kopt.ring<1 x (!slot)>
!c_map = !kopt.tensor_map<64x64xbf16, swizzle = 128>

// A consumer has two of these blocks of 64 x 128.
!block = vector<64xf32>

gpu.module @kernels [#nvvm.target<chip = "sm_90a">] {
  // Without `noalias`, the stores to C would have to end before the next read of %b_scales.
  gpu.func @fp8_gemm(%a: !map, %b: !map, %a_scales: !scales_map, %b_scales: memref<?x?xf32>,
                     %c: !c_map {llvm.noalias}, %m: i32, %n: i32, %k: i32) kernel
      attributes {nvvm.cluster_dim = array<i32: 2, 1, 1>} {
    %ring = kopt.ring.alloc {name = "tiles"} : !ring
    %slots = kopt.ring.alloc {name = "c", per_warpgroup} : !slots
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %c64 = arith.constant 64 : i32
    %c128 = arith.constant 128 : i32
    %c256 = arith.constant 256 : i32
    %rows = arith.ceildivui %m, %c256 : i32
    %columns = arith.ceildivui %n, %c256 : i32
    %pairs = arith.muli %rows, %columns : i32
    %steps = arith.ceildivui %k, %c128 : i32
    %i1 = arith.constant 1 : index
    %scale_columns = memref.dim %b_scales, %i1 : memref<?x?xf32>
    %columns_i32 = arith.index_castui %scale_columns : index to i32
    %scaled_depth = arith.muli %columns_i32, %c128 : i32
    %has_scales = arith.cmpi uge, %scaled_depth, %k : i32
    kopt.require %has_scales, "b_scales has a column for each 128 of k"
    %first_pair = kopt.index "cluster"
    %clusters = kopt.index "clusters"

    kopt.warp_specialize
    role "producer" warps 1 registers auto {
      scf.for %pair = %first_pair to %pairs step %clusters : i32 {
        %row, %column = func.call @locate(%pair, %rows, %columns) : (i32, i32, i32) -> (i32, i32)
        scf.for %step = %c0 to %steps step %c1 : i32 {
          %depth = arith.muli %step, %c128 : i32
          %a_tile, %b_tile, %scales = kopt.ring.acquire %ring : !ring
          kopt.tma.load %a[%row, %depth], %a_tile {multicast = "cluster"} : !map -> !a_tile
          kopt.tma.load %b[%column, %depth], %b_tile : !map -> !b_tile
          kopt.tma.load %a_scales[%step, %row], %scales : !scales_map -> !scales
          kopt.ring.commit %ring : !ring
        }
      }
    }
    role "consumer" (%consumer) warpgroups 2 registers auto {
      %consumer_i32 = arith.index_castui %consumer : index to i32
      %upper = arith.muli %consumer_i32, %c128 : i32
      %lower = arith.addi %upper, %c64 : i32
      %last_column = arith.subi %n, %c1 : i32
      %zeros = arith.constant dense<0.0> : !block
      scf.for %pair = %first_pair to %pairs step %clusters : i32 {
        %row, %column = func.call @locate(%pair, %rows, %columns) : (i32, i32, i32) -> (i32, i32)
        // The second tile of the last pair may lie outside C.
        %inside = arith.minui %column, %last_column : i32
        %b_block = arith.divui %inside, %c128 : i32
        %b_block_i = arith.index_castui %b_block : i32 to index
        // Every product reuses one accumulator, which is passed along as %spent.
        %sums:3 = scf.for %step = %c0 to %steps step %c1
            iter_args(%upper_sum = %zeros, %lower_sum = %zeros, %spent = %zeros)
            -> (!block, !block, !block) : i32 {
          %step_i = arith.index_castui %step : i32 to index
          %b_scale = memref.load %b_scales[%b_block_i, %step_i] : memref<?x?xf32>
          %a_tile, %b_tile, %scales = kopt.ring.wait %ring : !ring
          %first:2 = func.call @multiply(%a_tile, %b_tile, %scales, %b_scale, %upper, %spent)
              : (!a_tile, !b_tile, !scales, f32, i32, !block) -> (!block, !block)
          %more_upper = vector.fma %first#0, %first#1, %upper_sum : !block
          %next_upper = kopt.wgmma.fence %more_upper : !block
          %second:2 = func.call @multiply(%a_tile, %b_tile, %scales, %b_scale, %lower, %first#0)
              : (!a_tile, !b_tile, !scales, f32, i32, !block) -> (!block, !block)
          kopt.ring.release %ring : !ring
          %next_lower = vector.fma %second#0, %second#1, %lower_sum : !block
          scf.yield %next_upper, %next_lower, %second#0 : !block, !block, !block
        }
        %upper_row = arith.addi %row, %upper : i32
        %lower_row = arith.addi %row, %lower : i32
        func.call @store(%sums#0, %slots, %c, %upper_row, %column) : (!block, !slots, !c_map, i32, i32) -> ()
        func.call @store(%sums#1, %slots, %c, %lower_row, %column) : (!block, !slots, !c_map, i32, i32) -> ()
      }
    }
    gpu.return
  }

  // Returns the product for 64 rows of A, and the scale of each of its values.
  func.func private @multiply(%a_tile: !a_tile, %b_tile: !b_tile, %scales: !scales,
                              %b_scale: f32, %top: i32, %spent: !block) -> (!block, !block) {
    %i0 = arith.constant 0 : index
    %false = arith.constant false
    %top_i = arith.index_castui %top : i32 to index
    %left = kopt.smem.descriptor %a_tile[%top_i, %i0] : !a_tile
    %right = kopt.smem.descriptor %b_tile[%i0, %i0] : !b_tile
    kopt.wgmma.fence none
    %issued = kopt.wgmma f8E4M3FN %left, %right, %spent depth 128 accumulate %false : i64, !block
    kopt.wgmma.commit

    // In each of 16 groups of columns, a thread has two values of each of two rows.
    %rows, %columns = kopt.wgmma.coordinates : vector<4xi32>
    %row:4 = vector.to_elements %rows : vector<4xi32>
    %high = func.call @scale(%scales, %b_scale, %top, %row#0) : (!scales, f32, i32, i32) -> f32
    %low = func.call @scale(%scales, %b_scale, %top, %row#2) : (!scales, f32, i32, i32) -> f32
    %group = vector.from_elements %high, %high, %low, %low : vector<4xf32>
    %groups = vector.broadcast %group : vector<4xf32> to vector<16x4xf32>
    %factors = vector.shape_cast %groups : vector<16x4xf32> to !block
    %product = kopt.wgmma.wait 0, %issued : !block
    return %product, %factors : !block, !block
  }

  func.func private @scale(%scales: !scales, %b_scale: f32, %top: i32, %below: i32) -> f32 {
    %row = arith.addi %top, %below : i32
    %row_i = arith.index_castui %row : i32 to index
    %a_scale = memref.load %scales[%row_i] : !scales
    %both = arith.mulf %a_scale, %b_scale : f32
    return %both : f32
  }

  func.func private @store(%sums: !block, %slots: !slots, %c: !c_map, %row: i32, %column: i32) {
    %i0 = arith.constant 0 : index
    %i1 = arith.constant 1 : index
    %c64 = arith.constant 64 : i32
    %middle = arith.addi %column, %c64 : i32
    %left = kopt.ring.acquire %slots : !slots
    kopt.wgmma.store %sums block (%i0, %i0), %left[%i0, %i0] : !block -> !slot
    kopt.tma.store %left, %c[%row, %column] : !slot -> !c_map
    %right = kopt.ring.acquire %slots : !slots
    kopt.wgmma.store %sums block (%i0, %i1), %right[%i0, %i0] : !block -> !slot
    kopt.tma.store %right, %c[%row, %middle] : !slot -> !c_map
    return
  }

  // The first row and column of this block's tile. Pairs of tiles are numbered column
  // by column in bands of eight rows, so clusters that run together share tiles in L2.
  func.func private @locate(%pair: i32, %rows: i32, %columns: i32) -> (i32, i32) {
    %band_rows = arith.constant 8 : i32
    %c128 = arith.constant 128 : i32
    %c256 = arith.constant 256 : i32
    %rank = kopt.index "rank"
    %band_pairs = arith.muli %band_rows, %columns : i32
    %band = arith.divui %pair, %band_pairs : i32
    %within = arith.remui %pair, %band_pairs : i32
    %band_top = arith.muli %band, %band_rows : i32
    %rows_left = arith.subi %rows, %band_top : i32
    %height = arith.minui %rows_left, %band_rows : i32
    %across = arith.divui %within, %height : i32
    %down = arith.remui %within, %height : i32
    %tile_row = arith.addi %band_top, %down : i32
    %row = arith.muli %tile_row, %c256 : i32
    %pair_column = arith.muli %across, %c256 : i32
    %own_columns = arith.muli %rank, %c128 : i32
    %column = arith.addi %pair_column, %own_columns : i32
    return %row, %column : i32, i32
  }
}
