// C = A * B^T in bf16, for A of m x k and B of n x k, on sm_100a or sm_103a.
// It gives the right product under `kopt run`, and has never run on a GPU.
//
// The kernel is persistent: launch at most one block on each SM. One warp fills a
// ring of tiles with TMA, and one multiplies them into a ring of two accumulators
// in tensor memory. So a warpgroup can store one result while the next is computed.

!a_tile = memref<128x64xbf16, 3>
!b_tile = memref<256x64xbf16, 3>
!a_map = !kopt.tensor_map<128x64xbf16, swizzle = 128>
!b_map = !kopt.tensor_map<256x64xbf16, swizzle = 128>
!tiles = !kopt.ring<4 x (a: !a_tile, b: !b_tile)>

!sums = memref<128x256xf32, 6>
!results = !kopt.ring<2 x (!sums)>

// The results are stored through two 128 x 64 shared buffers (slots).
!slot = memref<128x64xbf16, 3>
!slots = !kopt.ring<2 x (!slot)>
!c_map = !kopt.tensor_map<128x64xbf16, swizzle = 128>
#unrolled = #llvm.loop_annotation<unroll = <full = true>>

// --arch picks one of the two targets.
gpu.module @kernels [#nvvm.target<chip = "sm_100a">, #nvvm.target<chip = "sm_103a">] {
  gpu.func @gemm(%a: !a_map, %b: !b_map, %c: !c_map, %m: i32, %n: i32, %k: i32) kernel {
    %tiles = kopt.ring.alloc {name = "tiles"} : !tiles
    %slots = kopt.ring.alloc {name = "c"} : !slots
    %results = kopt.ring.alloc {name = "sums"} : !results

    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %c64 = arith.constant 64 : i32
    %c128 = arith.constant 128 : i32
    %c256 = arith.constant 256 : i32
    %has_depth = arith.cmpi sgt, %k, %c0 : i32
    kopt.require %has_depth, "k is positive"
    %rows = arith.ceildivui %m, %c128 : i32
    %columns = arith.ceildivui %n, %c256 : i32
    %count = arith.muli %rows, %columns : i32
    %steps = arith.ceildivui %k, %c64 : i32
    %first = kopt.index "block"
    %blocks = kopt.index "blocks"

    kopt.warp_specialize
    role "loader" warps 1 {
      scf.for %tile = %first to %count step %blocks : i32 {
        %row, %column = func.call @locate(%tile, %rows) : (i32, i32) -> (i32, i32)
        scf.for %step = %c0 to %steps step %c1 : i32 {
          %depth = arith.muli %step, %c64 : i32
          %a_tile, %b_tile = kopt.ring.acquire %tiles : !tiles
          kopt.tma.load %a[%row, %depth], %a_tile : !a_map -> !a_tile
          kopt.tma.load %b[%column, %depth], %b_tile : !b_map -> !b_tile
          kopt.ring.commit %tiles : !tiles
        }
      }
    }
    role "multiplier" warps 1 {
      // This role never waits for an MMA. Its release and its commit take effect
      // when the MMAs before them have ended.
      scf.for %tile = %first to %count step %blocks : i32 {
        %sums = kopt.ring.acquire %results : !results
        scf.for %step = %c0 to %steps step %c1 : i32 {
          %a_tile, %b_tile = kopt.ring.wait %tiles : !tiles
          %continues = arith.cmpi ne, %step, %c0 : i32
          kopt.tmem.mma %a_tile, %b_tile, %sums accumulate %continues : !a_tile, !b_tile -> !sums
          kopt.ring.release %tiles : !tiles
        }
        kopt.ring.commit %results : !results
      }
    }
    role "epilogue" warpgroups 1 {
      %i0 = arith.constant 0 : index
      %i1 = arith.constant 1 : index
      %i8 = arith.constant 8 : index
      %thread = kopt.index "thread"
      %lane = arith.remui %thread, %c128 : i32
      %own_row = arith.index_castui %lane : i32 to index

      scf.for %tile = %first to %count step %blocks : i32 {
        %row, %column = func.call @locate(%tile, %rows) : (i32, i32) -> (i32, i32)
        %sums = kopt.ring.wait %results : !results
        scf.for %dx = %c0 to %c256 step %c64 : i32 {
          %start = arith.index_castui %dx : i32 to index
          %wide = kopt.tmem.load %sums[%start] : !sums -> vector<64xf32>
          %narrow = arith.truncf %wide : vector<64xf32> to vector<64xbf16>
          %groups = vector.shape_cast %narrow : vector<64xbf16> to vector<8x8xbf16>
          %slot = kopt.ring.acquire %slots : !slots
          scf.for %group = %i0 to %i8 step %i1 {
            %eight = vector.extract %groups[%group] : vector<8xbf16> from vector<8x8xbf16>
            %within = arith.muli %group, %i8 : index
            kopt.smem.store %eight, %slot[%own_row, %within] : vector<8xbf16> -> !slot
          } {loop_annotation = #unrolled}
          %x = arith.addi %column, %dx : i32
          kopt.tma.store %slot, %c[%row, %x] : !slot -> !c_map
        }
        kopt.ring.release %results : !results
      }
    }
    gpu.return
  }

  // A tile's first row and column. Tiles are numbered down the columns.
  func.func private @locate(%tile: i32, %rows: i32) -> (i32, i32) {
    %c128 = arith.constant 128 : i32
    %c256 = arith.constant 256 : i32
    %down = arith.remui %tile, %rows : i32
    %across = arith.divui %tile, %rows : i32
    %row = arith.muli %down, %c128 : i32
    %column = arith.muli %across, %c256 : i32
    return %row, %column : i32, i32
  }
}
