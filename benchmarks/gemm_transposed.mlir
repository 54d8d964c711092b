// C = A * B^T in bf16, as examples/gemm.mlir, with B as the wgmma's left operand.
//
// A tile then has 256 columns and any multiple of 8 rows, so it can be chosen to fill the
// last wave of SMs. It is stored transposed. The blocks of a cluster lie #down one above the
// other, where they share B, and #across side by side, where they share A. The kernel is
// persistent: launch (#down * clusters, #across) blocks, at most one on each SM.

#tile_m = #kopt.param<tile_m = 160>
#slot_m = #kopt.param<slot_m = 32>
#down = #kopt.param<down = 2>
#across = #kopt.size<2 / #down>
#slots = #kopt.size<min(2, #tile_m / #slot_m)>
#stages = #kopt.size<(226 * 1024 - #slots * #slot_m * 256) floordiv ((#tile_m + 256) * 128)>
!a_tile = !kopt.memref<#tile_m x 64xbf16, 3>
!b_tile = memref<256x64xbf16, 3>
!a_map = !kopt.tensor_map<(#tile_m / #across) x 64xbf16, swizzle = 128>
!b_map = !kopt.tensor_map<(256 / #down) x 64xbf16, swizzle = 128>
!ring = !kopt.ring<#stages x (a: !a_tile, b: !b_tile)>
!sums = !kopt.vector<2 x (#tile_m / 2) x f32>
!slot = !kopt.memref<#slot_m x 64xbf16, 3>
!slots = !kopt.ring<#slots x (!slot)>
!c_map = !kopt.tensor_map<#slot_m x 64xbf16, swizzle = 128>
#unrolled = #llvm.loop_annotation<unroll = <full = true>>

gpu.module @kernels [#nvvm.target<chip = "sm_90a">] {
  gpu.func @gemm(%a: !a_map, %b: !b_map, %c: !c_map, %m: i32, %n: i32, %k: i32) kernel
      attributes {nvvm.cluster_dim = #kopt.sizes<#down, #across, 1>} {
    kopt.grid.release
    kopt.tma.prefetch %a : !a_map
    kopt.tma.prefetch %b : !b_map
    %ring = kopt.ring.alloc {name = "tiles"} : !ring
    %slots = kopt.ring.alloc {name = "c", per_warpgroup} : !slots
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %pair_m = arith.constant #kopt.size<#down * #tile_m>
    %pair_n = arith.constant #kopt.size<#across * 256>
    %has_depth = arith.cmpi sgt, %k, %c0 : i32
    kopt.require %has_depth, "k is positive"
    %rows = arith.ceildivui %m, %pair_m : i32
    %columns = arith.ceildivui %n, %pair_n : i32
    %pairs = arith.muli %rows, %columns : i32
    %first_pair = kopt.index "cluster"
    %clusters = kopt.index "clusters"

    kopt.warp_specialize
    role "producer" warps 1 registers auto {
      kopt.grid.wait
      scf.for %pair = %first_pair to %pairs step %clusters : i32 {
        %row, %column = func.call @locate(%pair, %rows, %columns) : (i32, i32, i32) -> (i32, i32)
        scf.for %depth = %c0 to %k step %c64 : i32 {
          %a_tile, %b_tile = kopt.ring.acquire %ring : !ring
          kopt.tma.load %a[%row, %depth], %a_tile {multicast = "y"} : !a_map -> !a_tile
          kopt.tma.load %b[%column, %depth], %b_tile {multicast = "x"} : !b_map -> !b_tile
          kopt.ring.commit %ring : !ring
        }
      }
    }
    role "consumer" (%consumer) warpgroups 2 registers auto {
      %i0 = arith.constant 0 : index
      %i1 = arith.constant 1 : index
      %i2 = arith.constant 2 : index
      %i64 = arith.constant 64 : index
      %i128 = arith.constant 128 : index
      %slot_m = arith.constant #kopt.size<#slot_m> : index
      %parts = arith.constant #kopt.size<#tile_m / #slot_m> : index
      %own = arith.muli %consumer, %i128 : index
      %unset = ub.poison : !sums
      scf.for %pair = %first_pair to %pairs step %clusters : i32 {
        %issued = scf.for %depth = %c0 to %k step %c64 iter_args(%so_far = %unset) -> !sums : i32 {
          %a_tile, %b_tile = kopt.ring.wait %ring : !ring
          %left = kopt.smem.descriptor %b_tile[%own, %i0] : !b_tile
          %right = kopt.smem.descriptor %a_tile[%i0, %i0] : !a_tile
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

        %row, %column = func.call @locate(%pair, %rows, %columns) : (i32, i32, i32) -> (i32, i32)
        scf.for %half = %i0 to %i2 step %i1 {
          scf.for %part = %i0 to %parts step %i1 {
            %below = arith.muli %part, %slot_m : index
            %in_own = arith.muli %half, %i64 : index
            %beside = arith.addi %own, %in_own : index
            %dy = arith.index_castui %below : index to i32
            %dx = arith.index_castui %beside : index to i32
            %y = arith.addi %row, %dy : i32
            %x = arith.addi %column, %dx : i32
            %slot = kopt.ring.acquire %slots : !slots
            kopt.wgmma.store %sums block (%half, %part), %slot[%i0, %i0] {transpose} : !sums -> !slot
            kopt.tma.store %slot, %c[%y, %x] : !slot -> !c_map
          } {loop_annotation = #unrolled}
        } {loop_annotation = #unrolled}
      }
    }
    gpu.return
  }

  // The first row and column of this block's tile. Pairs are numbered down bands, so the
  // clusters that run together share rows and columns in L2.
  func.func private @locate(%pair: i32, %rows: i32, %columns: i32) -> (i32, i32) {
    %band_rows = arith.constant #kopt.param<band = 2048 floordiv (#down * #tile_m)>
    %pair_m = arith.constant #kopt.size<#down * #tile_m>
    %pair_n = arith.constant #kopt.size<#across * 256>
    %to_lower = arith.constant #kopt.size<(#down - 1) * #tile_m>
    %to_right = arith.constant #kopt.size<(#across - 1) * 256>
    %rank = kopt.index "rank"
    %band_pairs = arith.muli %band_rows, %columns : i32
    %band = arith.divui %pair, %band_pairs : i32
    %within = arith.remui %pair, %band_pairs : i32
    %band_top = arith.muli %band, %band_rows : i32
    %rows_left = arith.subi %rows, %band_top : i32
    %height = arith.minui %rows_left, %band_rows : i32
    %pair_column = arith.divui %within, %height : i32
    %in_band = arith.remui %within, %height : i32
    %pair_row = arith.addi %band_top, %in_band : i32
    %top = arith.muli %pair_row, %pair_m : i32
    %left = arith.muli %pair_column, %pair_n : i32
    %dy = arith.muli %rank, %to_lower : i32
    %dx = arith.muli %rank, %to_right : i32
    %row = arith.addi %top, %dy : i32
    %column = arith.addi %left, %dx : i32
    return %row, %column : i32, i32
  }
}
