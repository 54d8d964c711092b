// Y = X * W^T in bf16, for X of m x k with a small m, and W of n x k, on sm_90a.
//
// W is the wgmma's left operand, so a small m wastes no tensor core work. A block handles
// #rows rows of W, #tokens rows of X, and one of #splits parts of k. The blocks of a
// cluster add up their parts. Launch (#splits * ceil(m / #tokens), ceil(n / #rows)) blocks.
//
// With a dependent launch, W's producer fills the ring while the previous kernel is still running.
// Only X's producer waits for that kernel, and the ring orders the stores to Y after its wait.
//
// Preconditions: k is positive, each row of X, W and Y starts at a multiple of 16 bytes, and
// no running kernel writes W.

#tokens = #kopt.param<tokens = 16>
#rows = #kopt.param<rows = 128>
#splits = #kopt.param<splits = 2>
#depth = #kopt.param<depth = 64>
#stages = #kopt.param<stages = min(32, 224 * 1024 floordiv ((#rows + #tokens) * #depth * 2))>
!w_tile = !kopt.memref<(#depth / 64) x #rows x 64xbf16, 3>
!x_tile = !kopt.memref<(#depth / 64) x #tokens x 64xbf16, 3>
!w_map = !kopt.tensor_map<#rows x 64xbf16, swizzle = 128>
!x_map = !kopt.tensor_map<#tokens x 64xbf16, swizzle = 128>
!ring = !kopt.ring<#stages x (w: !w_tile, x: !x_tile)>
!sums = !kopt.vector<(#tokens / 2) x f32>
!share = !kopt.vector<(#tokens / 2 / #splits) x f32>
!y_tile = !kopt.memref<(#tokens / #splits) x 64xbf16, 3>
!y_map = !kopt.tensor_map<(#tokens / #splits) x 64xbf16, swizzle = 128>
!y_ring = !kopt.ring<1 x (!y_tile)>

gpu.module @kernels [#nvvm.target<chip = "sm_90a">] {
  gpu.func @skinny_gemm(%x: !x_map, %w: !w_map {kopt.constant}, %y: !y_map, %k: i32) kernel
      attributes {nvvm.cluster_dim = #kopt.sizes<#splits, 1, 1>, kopt.smem_layout = "pack"} {
    kopt.grid.release
    kopt.tma.prefetch %w : !w_map
    kopt.tma.prefetch %x : !x_map
    kopt.tma.prefetch %y : !y_map
    %ring = kopt.ring.alloc {name = "tiles"} : !ring
    %y_ring = kopt.ring.alloc {name = "y", per_warpgroup} : !y_ring
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %tokens = arith.constant #tokens
    %rows = arith.constant #rows
    %depth = arith.constant #depth
    %splits = arith.constant #splits
    %has_depth = arith.cmpi sgt, %k, %c0 : i32
    kopt.require %has_depth, "k is positive"
    %split = kopt.index "rank"
    %group = kopt.index "cluster"
    %tile = kopt.index "block" {dimension = 1}
    %first_token = arith.muli %group, %tokens : i32
    %first_row = arith.muli %tile, %rows : i32
    // TMA fills whatever lies past k with zeros, so all parts can be equally long.
    %all_steps = arith.ceildivui %k, %depth : i32
    %steps = arith.ceildivui %all_steps, %splits : i32
    %length = arith.muli %steps, %depth : i32
    %begin = arith.muli %split, %length : i32

    kopt.warp_specialize
    role "consumer" (%consumer) warpgroups (#rows / 64) {
      %i0 = arith.constant 0 : index
      %i64 = arith.constant 64 : index
      %own_rows = arith.muli %consumer, %i64 : index
      %zeros = arith.constant dense<0.0> : !sums
      %issued = scf.for %step = %c0 to %steps step %c1 iter_args(%so_far = %zeros) -> !sums : i32 {
        %w_tile, %x_tile = kopt.ring.wait %ring : !ring
        %left = kopt.smem.descriptor %w_tile[%i0, %own_rows, %i0] : !w_tile
        %right = kopt.smem.descriptor %x_tile[%i0, %i0, %i0] : !x_tile
        kopt.wgmma.fence none
        %more = kopt.wgmma bf16 %left, %right, %so_far depth #depth : i64, !sums
        kopt.wgmma.commit
        // This step's wgmma stays in flight. The previous one is done, so release its stage.
        kopt.wgmma.wait 1
        %continues = arith.cmpi ne, %step, %c0 : i32
        scf.if %continues {
          kopt.ring.release %ring : !ring
        }
        scf.yield %more : !sums
      }
      %sums = kopt.wgmma.wait 0, %issued : !sums
      kopt.ring.release %ring : !ring
      kopt.ring.dealloc %ring : !ring

      // Each block gets the totals for its share of the tokens. The reduction and Y's tile reuse the ring's memory.
      %totals = kopt.cluster.reduce add %sums along "x" : !sums -> !share
      %share = arith.constant #kopt.size<#tokens / #splits>
      %tokens_before = arith.muli %split, %share : i32
      %token = arith.addi %first_token, %tokens_before : i32
      %rows_before = arith.index_castui %own_rows : index to i32
      %row = arith.addi %first_row, %rows_before : i32
      %y_tile = kopt.ring.acquire %y_ring : !y_ring
      kopt.wgmma.store %totals block (%i0, %i0), %y_tile[%i0, %i0] {transpose} : !share -> !y_tile
      kopt.tma.store %y_tile, %y[%token, %row] : !y_tile -> !y_map
    }
    role "weights" warps 1 {
      // W is read once. The evict_first hint helps a little with few tokens, and hurts with many.
      %c64 = arith.constant 64 : i32
      %has_few_tokens = arith.cmpi sle, %tokens, %c64 : i32
      scf.for %step = %c0 to %steps step %c1 : i32 {
        %done = arith.muli %step, %depth : i32
        %at = arith.addi %begin, %done : i32
        %w_tile, %x_tile = kopt.ring.acquire %ring : !ring
        scf.if %has_few_tokens {
          kopt.tma.load %w[%first_row, %at], %w_tile {cache = "evict_first"} : !w_map -> !w_tile
        } else {
          kopt.tma.load %w[%first_row, %at], %w_tile : !w_map -> !w_tile
        }
        kopt.ring.commit %ring : !ring
      }
    }
    role "tokens" warps 1 {
      kopt.grid.wait
      scf.for %step = %c0 to %steps step %c1 : i32 {
        %done = arith.muli %step, %depth : i32
        %at = arith.addi %begin, %done : i32
        %w_tile, %x_tile = kopt.ring.acquire %ring : !ring
        kopt.tma.load %x[%first_token, %at], %x_tile : !x_map -> !x_tile
        kopt.ring.commit %ring : !ring
      }
    }
    gpu.return
  }
}
