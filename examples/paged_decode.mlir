// Decode attention over a paged cache, in bf16 with a head size of 128, on sm_90a.
//
// Q and O are sequences x cache heads x group x 128, and K and V are
// pages x cache heads x #page x 128. The table lists each sequence's pages. A cluster handles
// one sequence and one cache head, and its #splits blocks take turns at 64 tokens each.
// Launch (#splits, cache heads, sequences) blocks. TMA pads the group to 64 rows with zeros.
//
// Preconditions: the group is at most 64, each length is at least 1, and the unused end of
// a sequence's last page of V holds finite numbers. #page is 16, 32 or 64.

#page = #kopt.param<page = 64>
#splits = #kopt.param<splits = 1>
#stages = #kopt.param<stages = 4>
!tile = memref<2x64x64xbf16, 3>
!ring = !kopt.ring<#stages x (!tile)>
!single = !kopt.ring<1 x (!tile)>
!q_map = !kopt.tensor_map<1x1x64x64xbf16, swizzle = 128>
!kv_map = !kopt.tensor_map<1x1 x #page x 64xbf16, swizzle = 128>
// A thread's part of the 64 x 64 scores and of the 64 x 128 outputs. Each part spans two rows.
!scores = vector<32xf32>
!output = vector<64xf32>
!per_row = vector<2xf32>
!share = !kopt.vector<(64 / #splits) x f32>

gpu.module @kernels [#nvvm.target<chip = "sm_90a", flags = {ftz}>] {
  gpu.func @paged_decode(%q: !q_map, %k: !kv_map, %v: !kv_map, %o: memref<?x?x?x128xbf16>,
                         %table: memref<?x?xi32>, %lengths: memref<?xi32>) kernel
      attributes {nvvm.cluster_dim = #kopt.sizes<#splits, 1, 1>, kopt.smem_layout = "pack"} {
    %q_ring = kopt.ring.alloc {name = "q"} : !single
    %ring = kopt.ring.alloc {name = "kv"} : !ring
    %i0 = arith.constant 0 : index
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %stride = arith.constant #kopt.size<64 * #splits>
    %split = kopt.index "rank"
    %head = kopt.index "block" {dimension = 1}
    %sequence = kopt.index "block" {dimension = 2}
    %sequence_i = arith.index_castui %sequence : i32 to index
    %begin = arith.muli %split, %c64 : i32
    // The grid is not released early: the next grid's blocks would crowd onto the SMs that have room.
    kopt.grid.wait
    %length = memref.load %lengths[%sequence_i] : memref<?xi32>

    kopt.warp_specialize
    role "consumer" warpgroups 1 {
      %false = arith.constant false
      %scale = arith.constant dense<0.12751743> : !scores  // log2(e) / sqrt(128)
      %hidden = arith.constant dense<0xFF800000> : !scores
      %no_max = arith.constant dense<0xFF800000> : !per_row
      %no_sum = arith.constant dense<0.0> : !per_row
      %no_output = arith.constant dense<0.0> : !output
      %rows, %columns = kopt.wgmma.coordinates : vector<32xi32>
      %q_tile = kopt.ring.wait %q_ring : !single
      %queries = kopt.smem.descriptor %q_tile[%i0, %i0, %i0] : !tile
      %last:3 = scf.for %seen = %begin to %length step %stride
          iter_args(%max = %no_max, %sum = %no_sum, %output = %no_output) -> (!per_row, !per_row, !output) : i32 {
        %k_tile = kopt.ring.wait %ring : !ring
        %keys = kopt.smem.descriptor %k_tile[%i0, %i0, %i0] : !tile
        %unset = ub.poison : !scores
        kopt.wgmma.fence none
        %scoring = kopt.wgmma bf16 %queries, %keys, %unset depth 128 accumulate %false : i64, !scores
        kopt.wgmma.commit
        %raw = kopt.wgmma.wait 0, %scoring : !scores
        kopt.ring.release %ring : !ring

        %left = arith.subi %length, %seen : i32
        %limits = vector.broadcast %left : i32 to vector<32xi32>
        %exists = arith.cmpi slt, %columns, %limits : vector<32xi32>
        %scaled = arith.mulf %raw, %scale : !scores
        %scores = arith.select %exists, %scaled, %hidden : vector<32xi1>, !scores
        %by_row = vector.shape_cast %scores : !scores to vector<8x2x2xf32>
        %own_max = vector.multi_reduction <maxnumf>, %by_row, %max [0, 2] : vector<8x2x2xf32> to !per_row
        %next_max = gpu.subgroup_reduce maxnumf %own_max cluster(size = 4) : (!per_row) -> !per_row
        %max_column = vector.shape_cast %next_max : !per_row to vector<2x1xf32>
        %maxima = vector.broadcast %max_column : vector<2x1xf32> to vector<8x2x2xf32>
        %exponents = arith.subf %by_row, %maxima : vector<8x2x2xf32>
        %powers = math.exp2 %exponents : vector<8x2x2xf32>
        %drop = arith.subf %max, %next_max : !per_row
        %decay = math.exp2 %drop : !per_row
        %decayed = arith.mulf %sum, %decay : !per_row
        %next_sum = vector.multi_reduction <add>, %powers, %decayed [0, 2] : vector<8x2x2xf32> to !per_row
        %flat = vector.shape_cast %powers : vector<8x2x2xf32> to !scores
        %weights = arith.truncf %flat : !scores to vector<32xbf16>
        %shrunk = func.call @scale_rows(%output, %decay) : (!output, !per_row) -> !output

        %v_tile = kopt.ring.wait %ring : !ring
        %values = kopt.smem.descriptor %v_tile[%i0, %i0, %i0] : !tile
        %ready:2 = kopt.wgmma.fence %weights, %shrunk : vector<32xbf16>, !output
        %adding = kopt.wgmma bf16 %ready#0, %values, %ready#1 depth 64 {transpose_b} : vector<32xbf16>, !output
        kopt.wgmma.commit
        %added = kopt.wgmma.wait 0, %adding : !output
        kopt.ring.release %ring : !ring
        scf.yield %next_max, %next_sum, %added : !per_row, !per_row, !output
      }
      kopt.ring.dealloc %ring : !ring

      // The cluster combines each row's maximum and sum. Each block then gets a share of O's columns.
      %max = kopt.cluster.reduce max %last#0 along "x" : !per_row -> !per_row
      %drop = arith.subf %last#0, %max : !per_row
      %decay = math.exp2 %drop : !per_row
      %own_sum = arith.mulf %last#1, %decay : !per_row
      %block_sum = gpu.subgroup_reduce add %own_sum cluster(size = 4) : (!per_row) -> !per_row
      %sum = kopt.cluster.reduce add %block_sum along "x" : !per_row -> !per_row
      %factors = arith.divf %decay, %sum fastmath<afn> : !per_row
      %part = func.call @scale_rows(%last#2, %factors) : (!output, !per_row) -> !output
      %result = kopt.cluster.reduce add %part along "x" : !output -> !share
      %width = arith.constant #kopt.size<128 / #splits>
      %column = arith.muli %split, %width : i32
      kopt.wgmma.store_global %result, %o[%sequence, %head, %c0, %column] : !share -> memref<?x?x?x128xbf16>
    }
    role "producer" warps 1 {
      %c1 = arith.constant 1 : i32
      %c2 = arith.constant 2 : i32
      %page = arith.constant #page
      %last_token = arith.subi %length, %c1 : i32
      %queries = kopt.ring.acquire %q_ring : !single
      kopt.tma.load %q[%sequence, %head, %c0, %c0], %queries : !q_map -> !tile
      kopt.ring.commit %q_ring : !single
      scf.for %seen = %begin to %length step %stride : i32 {
        scf.for %is_v = %c0 to %c2 step %c1 : i32 {
          %takes_v = arith.trunci %is_v : i32 to i1
          %cache = arith.select %takes_v, %v, %k : !kv_map
          %tile = kopt.ring.acquire %ring : !ring
          // Past the sequence's end, its last page is loaded again.
          scf.for %row = %c0 to %c64 step %page : i32 {
            %wanted = arith.addi %seen, %row : i32
            %token = arith.minsi %wanted, %last_token : i32
            %entry = arith.divui %token, %page : i32
            %entry_i = arith.index_castui %entry : i32 to index
            %frame = memref.load %table[%sequence_i, %entry_i] : memref<?x?xi32>
            kopt.tma.load %cache[%frame, %head, %c0, %c0], %tile[%row] {cache = "evict_first"} : !kv_map -> !tile
          }
          kopt.ring.commit %ring : !ring
        }
      }
    }
    gpu.return
  }

  func.func private @scale_rows(%block: !output, %factors: !per_row) -> !output {
    %column = vector.shape_cast %factors : !per_row to vector<2x1xf32>
    %all = vector.broadcast %column : vector<2x1xf32> to vector<16x2x2xf32>
    %flat = vector.shape_cast %all : vector<16x2x2xf32> to !output
    %scaled = arith.mulf %block, %flat : !output
    return %scaled : !output
  }
}
