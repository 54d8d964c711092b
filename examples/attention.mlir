// Forward attention in bf16 with a head size of 128, causal or not, on sm_90a.
//
// A block handles 128 queries of one head: launch (length / 128, heads) blocks. The
// producer streams tiles of 128 keys and values through two rings. Each consumer owns
// 64 queries, and computes one tile's softmax while the tensor cores multiply the
// previous tile's weights by its values.
//
// Each array has (heads * length) x 128 elements.
//
// The buffers add up to more shared memory than a block may have. They fit because kopt
// proves that the output tile can reuse the memory of the query tile.

// A tile of 128 x 128 is two halves of 64 columns.
!tile = memref<2x128x64xbf16, 3>
!ring = !kopt.ring<3 x (!tile)>
!single = !kopt.ring<1 x (!tile)>
!map = !kopt.tensor_map<128x64xbf16, swizzle = 128>
#rolled = #llvm.loop_annotation<unroll = <disable = true>>

// A thread holds 64 values of a 64 x 128 block: in each of 16 groups of columns,
// two columns of each of its two rows.
!block = vector<64xf32>
!by_row = vector<16x2x2xf32>
!per_row = vector<2xf32>
!weights = vector<64xbf16>

gpu.module @kernels [#nvvm.target<chip = "sm_90a", flags = {ftz}>] {
  gpu.func @attention(%q: !map, %k: !map, %v: !map, %o: !map, %length: i32, %causal: i1) kernel
      attributes {kopt.smem_layout = "pack"} {
    %q_ring = kopt.ring.alloc {name = "q"} : !single
    %k_ring = kopt.ring.alloc {name = "k"} : !ring
    %v_ring = kopt.ring.alloc {name = "v"} : !ring
    %o_tile = kopt.smem.alloc {name = "o", swizzle = 128} : !tile

    %i0 = arith.constant 0 : index
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %c128 = arith.constant 128 : i32

    // The longest rows start first. Key tiles go from the last to the first, so
    // that only the first one needs the causal mask.
    %head = kopt.index "block" {dimension = 1}
    %place = kopt.index "block"
    %all_tiles = arith.divui %length, %c128 : i32
    %blocks = kopt.index "blocks"
    %rest = arith.remui %length, %c128 : i32
    %is_whole = arith.cmpi eq, %rest, %c0 : i32
    %is_covered = arith.cmpi eq, %all_tiles, %blocks : i32
    %fits = arith.andi %is_whole, %is_covered : i1
    kopt.require %fits, "length is 128 times the grid along x"
    %causal_tiles = arith.subi %all_tiles, %place : i32
    %tiles = arith.select %causal, %causal_tiles, %all_tiles : i32
    %head_row = arith.muli %head, %length : i32
    %query_row = func.call @row_of(%head_row, %causal_tiles) : (i32, i32) -> i32

    kopt.warp_specialize
    role "producer" warps 1 registers auto {
      %queries = kopt.ring.acquire %q_ring : !single
      kopt.tma.load %q[%query_row, %c0], %queries : !map -> !tile
      kopt.ring.commit %q_ring : !single
      scf.for %done = %c0 to %tiles step %c1 : i32 {
        %left = arith.subi %tiles, %done : i32
        %row = func.call @row_of(%head_row, %left) : (i32, i32) -> i32
        %keys = kopt.ring.acquire %k_ring : !ring
        kopt.tma.load %k[%row, %c0], %keys : !map -> !tile
        kopt.ring.commit %k_ring : !ring
        %values = kopt.ring.acquire %v_ring : !ring
        kopt.tma.load %v[%row, %c0], %values : !map -> !tile
        kopt.ring.commit %v_ring : !ring
      } {loop_annotation = #rolled}
    }
    role "consumer" (%consumer) warpgroups 2 registers auto {
      %i1 = arith.constant 1 : index
      %i64 = arith.constant 64 : index
      %false = arith.constant false
      %own_rows = arith.muli %consumer, %i64 : index
      %q_tile = kopt.ring.wait %q_ring : !single
      %queries = kopt.smem.descriptor %q_tile[%i0, %own_rows, %i0] : !tile

      %issued = func.call @score(%queries, %k_ring) : (i64, !ring) -> !block
      %unmasked = kopt.wgmma.wait 0, %issued : !block
      kopt.ring.release %k_ring : !ring
      %scores = func.call @mask(%unmasked, %own_rows, %causal) : (!block, index, i1) -> !block
      %no_max = arith.constant dense<0xFF800000> : !per_row
      %no_sum = arith.constant dense<0.0> : !per_row
      %no_output = arith.constant dense<0.0> : !block
      %first:4 = func.call @softmax(%scores, %no_max, %no_sum)
          : (!block, !per_row, !per_row) -> (!block, !per_row, !per_row, !per_row)
      %first_weights = arith.truncf %first#0 : !block to !weights

      %last:4 = scf.for %tile = %c1 to %tiles step %c1
          iter_args(%weights = %first_weights, %max = %first#1, %sum = %first#2, %output = %no_output)
          -> (!weights, !per_row, !per_row, !block) : i32 {
        %scoring = func.call @score(%queries, %k_ring) : (i64, !ring) -> !block
        %adding = func.call @add_values(%weights, %output, %v_ring) : (!weights, !block, !ring) -> !block

        %next_scores = kopt.wgmma.wait 1, %scoring : !block
        kopt.ring.release %k_ring : !ring
        %powers, %next_max, %next_sum, %decay = func.call @softmax(%next_scores, %max, %sum)
            : (!block, !per_row, !per_row) -> (!block, !per_row, !per_row, !per_row)

        // The exponentials pass through the wait too. Rounding them before it would
        // overwrite the registers of a wgmma in flight.
        %added, %held = kopt.wgmma.wait 0, %adding, %powers : !block, !block
        kopt.ring.release %v_ring : !ring
        %decays = func.call @spread(%decay) : (!per_row) -> !block
        %next_output = arith.mulf %added, %decays : !block
        %next_weights = arith.truncf %held : !block to !weights
        scf.yield %next_weights, %next_max, %next_sum, %next_output
            : !weights, !per_row, !per_row, !block
      }
      %adding = func.call @add_values(%last#0, %last#3, %v_ring) : (!weights, !block, !ring) -> !block
      %ones = arith.constant dense<1.0> : !per_row
      %total = func.call @across_row(%last#2, %false) : (!per_row, i1) -> !per_row
      %inverse = arith.divf %ones, %total fastmath<afn> : !per_row
      %inverses = func.call @spread(%inverse) : (!per_row) -> !block
      %added = kopt.wgmma.wait 0, %adding : !block
      %result = arith.mulf %added, %inverses : !block

      // Both consumers are done with the queries before either writes its output.
      kopt.ring.dealloc %q_ring : !single
      kopt.wgmma.store %result block (%i0, %i0), %o_tile[%i0, %own_rows, %i0] : !block -> !tile
      kopt.wgmma.store %result block (%i0, %i1), %o_tile[%i1, %own_rows, %i0] : !block -> !tile
      kopt.tma.store %o_tile, %o[%query_row, %c0] : !tile -> !map
    }
    gpu.return
  }

  //===--------------------------------------------------------------------===//
  // The two products
  //===--------------------------------------------------------------------===//

  // Starts queries * keys^T.
  func.func private @score(%queries: i64, %ring: !ring) -> !block {
    %i0 = arith.constant 0 : index
    %false = arith.constant false
    %unset = ub.poison : !block
    %tile = kopt.ring.wait %ring : !ring
    %keys = kopt.smem.descriptor %tile[%i0, %i0, %i0] : !tile
    kopt.wgmma.fence none
    %scores = kopt.wgmma bf16 %queries, %keys, %unset depth 128 accumulate %false : i64, !block
    kopt.wgmma.commit
    return %scores : !block
  }

  // Starts output += weights * values.
  func.func private @add_values(%weights: !weights, %output: !block, %ring: !ring) -> !block {
    %i0 = arith.constant 0 : index
    %tile = kopt.ring.wait %ring : !ring
    %values = kopt.smem.descriptor %tile[%i0, %i0, %i0] : !tile
    %ready:2 = kopt.wgmma.fence %weights, %output : !weights, !block
    %sum = kopt.wgmma bf16 %ready#0, %values, %ready#1 depth 128 {transpose_b} : !weights, !block
    kopt.wgmma.commit
    return %sum : !block
  }

  //===--------------------------------------------------------------------===//
  // Softmax
  //===--------------------------------------------------------------------===//

  // Processes one more tile of scores. Returns their exponentials, the new maximum, this
  // thread's part of the new sum, and the factor that rescales the earlier exponentials.
  func.func private @softmax(%scores: !block, %max: !per_row, %sum: !per_row)
      -> (!block, !per_row, !per_row, !per_row) {
    %true = arith.constant true
    // log2(e) / sqrt(128)
    %scale = arith.constant dense<0.12751743> : !per_row
    %rows = vector.shape_cast %scores : !block to !by_row
    %own_max = vector.multi_reduction <maxnumf>, %rows, %max [0, 2] : !by_row to !per_row
    %next_max = func.call @across_row(%own_max, %true) : (!per_row, i1) -> !per_row

    %negated = arith.negf %next_max : !per_row
    %shift = arith.mulf %negated, %scale : !per_row
    %scales = func.call @spread(%scale) : (!per_row) -> !block
    %shifts = func.call @spread(%shift) : (!per_row) -> !block
    %exponents = vector.fma %scores, %scales, %shifts : !block
    %powers = math.exp2 %exponents : !block
    %drop = vector.fma %max, %scale, %shift : !per_row
    %decay = math.exp2 %drop : !per_row

    %decayed = arith.mulf %sum, %decay : !per_row
    %power_rows = vector.shape_cast %powers : !block to !by_row
    %next_sum = vector.multi_reduction <add>, %power_rows, %decayed [0, 2] : !by_row to !per_row
    return %powers, %next_max, %next_sum, %decay : !block, !per_row, !per_row, !per_row
  }

  // Masks the keys that come after their query, in the tile on the diagonal.
  func.func private @mask(%scores: !block, %own_rows: index, %causal: i1) -> !block {
    %top = arith.index_castui %own_rows : index to i32
    %never = arith.constant 1024 : i32
    %limit = arith.select %causal, %top, %never : i32
    %rows, %columns = kopt.wgmma.coordinates : vector<64xi32>
    %ahead = arith.subi %columns, %rows : vector<64xi32>
    %limits = vector.broadcast %limit : i32 to vector<64xi32>
    %hidden = arith.cmpi sgt, %ahead, %limits : vector<64xi32>
    %minus_infinity = arith.constant dense<0xFF800000> : !block
    %masked = arith.select %hidden, %minus_infinity, %scores : vector<64xi1>, !block
    return %masked : !block
  }

  // The maximum (if %is_max) or the sum over the four threads that share the same rows.
  func.func private @across_row(%own: !per_row, %is_max: i1) -> !per_row {
    %c1 = arith.constant 1 : i32
    %c3 = arith.constant 3 : i32
    %c32 = arith.constant 32 : i32
    %all = scf.for %distance = %c1 to %c3 step %c1 iter_args(%mine = %own) -> !per_row : i32 {
      %rows:2 = vector.to_elements %mine : !per_row
      %upper, %valid0 = gpu.shuffle xor %rows#0, %distance, %c32 : f32
      %lower, %valid1 = gpu.shuffle xor %rows#1, %distance, %c32 : f32
      %theirs = vector.from_elements %upper, %lower : !per_row
      %max = arith.maxnumf %mine, %theirs : !per_row
      %sum = arith.addf %mine, %theirs : !per_row
      %both = arith.select %is_max, %max, %sum : !per_row
      scf.yield %both : !per_row
    }
    return %all : !per_row
  }

  // Broadcasts each row's value to this thread's elements of that row.
  func.func private @spread(%rows: !per_row) -> !block {
    %column = vector.shape_cast %rows : !per_row to vector<2x1xf32>
    %all = vector.broadcast %column : vector<2x1xf32> to !by_row
    %block = vector.shape_cast %all : !by_row to !block
    return %block : !block
  }

  // The first row of a head's n-th tile, counted from 1.
  func.func private @row_of(%head_row: i32, %n: i32) -> i32 {
    %c1 = arith.constant 1 : i32
    %c128 = arith.constant 128 : i32
    %before = arith.subi %n, %c1 : i32
    %rows_before = arith.muli %before, %c128 : i32
    %row = arith.addi %head_row, %rows_before : i32
    return %row : i32
  }
}
