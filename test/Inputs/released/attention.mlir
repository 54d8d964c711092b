// Forward attention in bf16 with a head size of 128, causal or not, on sm_90a.
//
// A block takes 128 queries of one head: launch (length / 128, heads) of them. The
// producer streams tiles of 128 keys and values through a ring. Each consumer owns
// 64 queries, and computes one tile's softmax while the tensor cores multiply the
// tile before it by its values.
//
// Each tensor map views (heads * length) x 128 elements, in boxes of 128 x 64 with
// the 128-byte swizzle. `length` is a multiple of 128.
//
// The buffers add up to more than a block may have. They fit because kopt proves
// that the output tile can take the bytes of the query tile.

// A tile of 128 x 128 is two halves of 64 columns.
!tile = memref<2x128x64xbf16, 3>
!ring = memref<6x2x128x64xbf16, 3>
!barriers = memref<6xi64, 3>
!one_barrier = memref<1xi64, 3>
!tensor_map = !llvm.array<128 x i8>
#slots = 6 : i32
#tile_bytes = 32768 : i32
#rolled = #llvm.loop_annotation<unroll = <disable = true>>

// A thread holds 64 values of a 64 x 128 block: in each of 16 groups of columns,
// two columns of each of its two rows.
!block = vector<64xf32>
!by_row = vector<16x2x2xf32>
!per_row = vector<2xf32>
!weights = vector<64xbf16>

gpu.module @kernels [#nvvm.target<chip = "sm_90a", flags = {ftz}>] {
  gpu.func @attention(%q_map: !llvm.ptr {llvm.byval = !tensor_map},
                      %k_map: !llvm.ptr {llvm.byval = !tensor_map},
                      %v_map: !llvm.ptr {llvm.byval = !tensor_map},
                      %o_map: !llvm.ptr {llvm.byval = !tensor_map},
                      %length: i32, %causal: i1) kernel
      attributes {kopt.smem_layout = "pack"} {
    %q = kopt.smem.alloc {name = "q", swizzle = 128} : !tile
    %o = kopt.smem.alloc {name = "o", swizzle = 128} : !tile
    %ring = kopt.smem.alloc {name = "ring", swizzle = 128} : !ring
    %full = kopt.smem.alloc {name = "full"} : !barriers
    %empty = kopt.smem.alloc {name = "empty"} : !barriers
    %q_full = kopt.smem.alloc {name = "q_full"} : !one_barrier

    %i0 = arith.constant 0 : index
    %i1 = arith.constant 1 : index
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %c2 = arith.constant 2 : i32
    %c64 = arith.constant 64 : i32
    %c128 = arith.constant 128 : i32
    %slots = arith.constant #slots
    %thread = nvvm.read.ptx.sreg.tid.x : i32
    %member = arith.remui %thread, %c128 : i32
    %is_leader = arith.cmpi eq, %member, %c0 : i32

    // The longest rows start first. Key tiles go from the last to the first, so
    // that only the first one needs the causal mask.
    %head = nvvm.read.ptx.sreg.ctaid.y : i32
    %place = nvvm.read.ptx.sreg.ctaid.x : i32
    %all_tiles = arith.divui %length, %c128 : i32
    %causal_tiles = arith.subi %all_tiles, %place : i32
    %tiles = arith.select %causal, %causal_tiles, %all_tiles : i32
    %head_row = arith.muli %head, %length : i32
    %query_row = func.call @row_of(%head_row, %causal_tiles) : (i32, i32) -> i32

    %q_arrives = kopt.smem.address %q_full[%i0] : !one_barrier
    %initializes = arith.cmpi ult, %thread, %slots : i32
    scf.if %initializes {
      %slot = arith.index_castui %thread : i32 to index
      %is_full = kopt.smem.address %full[%slot] : !barriers
      %is_empty = kopt.smem.address %empty[%slot] : !barriers
      nvvm.mbarrier.init %is_full, %c1 : !llvm.ptr<3>, i32
      nvvm.mbarrier.init %is_empty, %c2 : !llvm.ptr<3>, i32
      scf.if %is_leader {
        nvvm.mbarrier.init %q_arrives, %c1 : !llvm.ptr<3>, i32
      }
      nvvm.fence.proxy {kind = #nvvm.proxy_kind<async.shared>, space = #nvvm.shared_space<cta>}
    }
    gpu.barrier

    // Turn 2t of the ring holds the t-th key tile, and turn 2t + 1 its values.
    kopt.warp_specialize
    role "producer" warpgroups 1 registers auto {
      scf.if %is_leader {
        %turns = arith.muli %tiles, %c2 : i32
        scf.for %turn = %c0 to %turns step %c1 : i32 {
          // The ring starts empty, as if one lap had been read already.
          %lap_ahead = arith.addi %turn, %slots : i32
          %slot = func.call @wait(%empty, %lap_ahead) : (!barriers, i32) -> index
          %done = arith.divui %turn, %c2 : i32
          %left = arith.subi %tiles, %done : i32
          %row = func.call @row_of(%head_row, %left) : (i32, i32) -> i32
          %is_values = arith.trunci %turn : i32 to i1
          %map = arith.select %is_values, %v_map, %k_map : !llvm.ptr
          %is_full = kopt.smem.address %full[%slot] : !barriers
          %low = kopt.smem.address %ring[%slot, %i0, %i0, %i0] : !ring
          %high = kopt.smem.address %ring[%slot, %i1, %i0, %i0] : !ring
          func.call @load(%low, %high, %map, %row, %is_full)
              : (!llvm.ptr<3>, !llvm.ptr<3>, !llvm.ptr, i32, !llvm.ptr<3>) -> ()
        } {loop_annotation = #rolled}
      }
    }
    role "consumer" (%consumer) warpgroups 2 registers auto {
      %i64 = arith.constant 64 : index
      %c256 = arith.constant 256 : i32
      %ticks = arith.constant 10000000 : i32
      %false = arith.constant false
      %own_rows = arith.muli %consumer, %i64 : index
      %moves_tiles = arith.cmpi eq, %thread, %c128 : i32
      scf.if %moves_tiles {
        %low = kopt.smem.address %q[%i0, %i0, %i0] : !tile
        %high = kopt.smem.address %q[%i1, %i0, %i0] : !tile
        func.call @load(%low, %high, %q_map, %query_row, %q_arrives)
            : (!llvm.ptr<3>, !llvm.ptr<3>, !llvm.ptr, i32, !llvm.ptr<3>) -> ()
      }
      nvvm.mbarrier.try_wait.parity %q_arrives, %c0, %ticks : !llvm.ptr<3>, i32, i32
      %queries = kopt.smem.descriptor %q[%i0, %own_rows, %i0] : !tile

      %issued = func.call @score(%queries, %ring, %full, %c0) : (i64, !ring, !barriers, i32) -> !block
      %unmasked = kopt.wgmma.wait 0, %issued : !block
      func.call @release(%empty, %c0, %is_leader) : (!barriers, i32, i1) -> ()
      %scores = func.call @mask(%unmasked, %thread, %causal) : (!block, i32, i1) -> !block
      %no_max = arith.constant dense<0xFF800000> : !per_row
      %no_sum = arith.constant dense<0.0> : !per_row
      %no_output = arith.constant dense<0.0> : !block
      %first:4 = func.call @softmax(%scores, %no_max, %no_sum)
          : (!block, !per_row, !per_row) -> (!block, !per_row, !per_row, !per_row)
      %first_weights = arith.truncf %first#0 : !block to !weights

      %last:4 = scf.for %tile = %c1 to %tiles step %c1
          iter_args(%weights = %first_weights, %max = %first#1, %sum = %first#2, %output = %no_output)
          -> (!weights, !per_row, !per_row, !block) : i32 {
        %keys_turn = arith.muli %tile, %c2 : i32
        %values_turn = arith.subi %keys_turn, %c1 : i32
        %scoring = func.call @score(%queries, %ring, %full, %keys_turn)
            : (i64, !ring, !barriers, i32) -> !block
        %adding = func.call @add_values(%weights, %output, %ring, %full, %values_turn)
            : (!weights, !block, !ring, !barriers, i32) -> !block

        %next_scores = kopt.wgmma.wait 1, %scoring : !block
        func.call @release(%empty, %keys_turn, %is_leader) : (!barriers, i32, i1) -> ()
        %powers, %next_max, %next_sum, %decay = func.call @softmax(%next_scores, %max, %sum)
            : (!block, !per_row, !per_row) -> (!block, !per_row, !per_row, !per_row)

        // The powers pass through the wait too. Rounding them ahead of it would
        // write the registers of a wgmma in flight.
        %added, %held = kopt.wgmma.wait 0, %adding, %powers : !block, !block
        func.call @release(%empty, %values_turn, %is_leader) : (!barriers, i32, i1) -> ()
        %decays = func.call @spread(%decay) : (!per_row) -> !block
        %next_output = arith.mulf %added, %decays : !block
        %next_weights = arith.truncf %held : !block to !weights
        scf.yield %next_weights, %next_max, %next_sum, %next_output
            : !weights, !per_row, !per_row, !block
      }
      %turns = arith.muli %tiles, %c2 : i32
      %last_turn = arith.subi %turns, %c1 : i32
      %adding = func.call @add_values(%last#0, %last#3, %ring, %full, %last_turn)
          : (!weights, !block, !ring, !barriers, i32) -> !block
      %ones = arith.constant dense<1.0> : !per_row
      %total = func.call @across_row(%last#2, %false) : (!per_row, i1) -> !per_row
      %inverse = arith.divf %ones, %total fastmath<afn> : !per_row
      %inverses = func.call @spread(%inverse) : (!per_row) -> !block
      %added = kopt.wgmma.wait 0, %adding : !block
      %result = arith.mulf %added, %inverses : !block

      // Both consumers are done with the queries before either writes its output.
      nvvm.barrier id = %c1 number_of_threads = %c256
      kopt.wgmma.store %result block (%i0, %i0), %o[%i0, %own_rows, %i0] : !block -> !tile
      kopt.wgmma.store %result block (%i0, %i1), %o[%i1, %own_rows, %i0] : !block -> !tile
      nvvm.fence.proxy {kind = #nvvm.proxy_kind<async.shared>, space = #nvvm.shared_space<cta>}
      nvvm.barrier id = %c1 number_of_threads = %c256
      scf.if %moves_tiles {
        %low = kopt.smem.address %o[%i0, %i0, %i0] : !tile
        %high = kopt.smem.address %o[%i1, %i0, %i0] : !tile
        nvvm.cp.async.bulk.tensor.global.shared.cta %o_map, %low, box[%c0, %query_row]
            : !llvm.ptr, !llvm.ptr<3>
        nvvm.cp.async.bulk.tensor.global.shared.cta %o_map, %high, box[%c64, %query_row]
            : !llvm.ptr, !llvm.ptr<3>
        nvvm.cp.async.bulk.commit.group
        nvvm.cp.async.bulk.wait_group 0 {read}
      }
    }
    gpu.return
  }

  //===--------------------------------------------------------------------===//
  // The two products
  //===--------------------------------------------------------------------===//

  // Starts queries * keys^T.
  func.func private @score(%queries: i64, %ring: !ring, %full: !barriers, %turn: i32) -> !block {
    %i0 = arith.constant 0 : index
    %false = arith.constant false
    %unset = ub.poison : !block
    %slot = func.call @wait(%full, %turn) : (!barriers, i32) -> index
    %keys = kopt.smem.descriptor %ring[%slot, %i0, %i0, %i0] : !ring
    nvvm.wgmma.fence.aligned
    %scores = kopt.wgmma bf16 %queries, %keys, %unset depth 128 accumulate %false : i64, !block
    nvvm.wgmma.commit.group.sync.aligned
    return %scores : !block
  }

  // Starts output += weights * values.
  func.func private @add_values(%weights: !weights, %output: !block, %ring: !ring,
                                %full: !barriers, %turn: i32) -> !block {
    %i0 = arith.constant 0 : index
    %slot = func.call @wait(%full, %turn) : (!barriers, i32) -> index
    %values = kopt.smem.descriptor %ring[%slot, %i0, %i0, %i0] : !ring
    %ready:2 = kopt.wgmma.fence %weights, %output : !weights, !block
    %sum = kopt.wgmma bf16 %ready#0, %values, %ready#1 depth 128 {transpose_b} : !weights, !block
    nvvm.wgmma.commit.group.sync.aligned
    return %sum : !block
  }

  //===--------------------------------------------------------------------===//
  // Softmax
  //===--------------------------------------------------------------------===//

  // Takes in one more tile of scores. Returns their powers, the new maximum, this
  // thread's part of the new sum, and the factor by which earlier powers shrink.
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

  // Hides the keys that come after their query, in the tile on the diagonal.
  func.func private @mask(%scores: !block, %thread: i32, %causal: i1) -> !block {
    %c1 = arith.constant 1 : i32
    %c2 = arith.constant 2 : i32
    %c3 = arith.constant 3 : i32
    %c4 = arith.constant 4 : i32
    %c31 = arith.constant 31 : i32
    %c32 = arith.constant 32 : i32
    %c128 = arith.constant 128 : i32
    %among_consumers = arith.subi %thread, %c128 : i32
    %warp = arith.divui %among_consumers, %c32 : i32
    %lane = arith.andi %thread, %c31 : i32
    %warp_row = arith.shli %warp, %c4 : i32
    %lane_row = arith.shrui %lane, %c2 : i32
    %row = arith.addi %warp_row, %lane_row : i32
    %quad = arith.andi %lane, %c3 : i32
    %column = arith.shli %quad, %c1 : i32
    %lead = arith.subi %row, %column : i32
    %never = arith.constant 1024 : i32
    %limit = arith.select %causal, %lead, %never : i32

    // Value i is 8 * (i / 4) + i % 2 columns and 8 * (i / 2 % 2) rows from the first.
    %numbers = vector.step : vector<64xindex>
    %i = arith.index_castui %numbers : vector<64xindex> to vector<64xi32>
    %ones = arith.constant dense<1> : vector<64xi32>
    %twos = arith.constant dense<2> : vector<64xi32>
    %threes = arith.constant dense<3> : vector<64xi32>
    %group = arith.shrui %i, %twos : vector<64xi32>
    %pair = arith.shrui %i, %ones : vector<64xi32>
    %lower = arith.andi %pair, %ones : vector<64xi32>
    %odd = arith.andi %i, %ones : vector<64xi32>
    %eights = arith.subi %group, %lower : vector<64xi32>
    %even_lead = arith.shli %eights, %threes : vector<64xi32>
    %ahead = arith.addi %even_lead, %odd : vector<64xi32>

    %limits = vector.broadcast %limit : i32 to vector<64xi32>
    %hidden = arith.cmpi sgt, %ahead, %limits : vector<64xi32>
    %minus_infinity = arith.constant dense<0xFF800000> : !block
    %masked = arith.select %hidden, %minus_infinity, %scores : vector<64xi1>, !block
    return %masked : !block
  }

  // The maximum, or else the sum, over the four threads that share the rows.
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

  // Gives each value of a block its row's number.
  func.func private @spread(%rows: !per_row) -> !block {
    %column = vector.shape_cast %rows : !per_row to vector<2x1xf32>
    %all = vector.broadcast %column : vector<2x1xf32> to !by_row
    %block = vector.shape_cast %all : !by_row to !block
    return %block : !block
  }

  //===--------------------------------------------------------------------===//
  // The ring
  //===--------------------------------------------------------------------===//

  // The first row of a head's n-th tile, counted from 1.
  func.func private @row_of(%head_row: i32, %n: i32) -> i32 {
    %c1 = arith.constant 1 : i32
    %c128 = arith.constant 128 : i32
    %before = arith.subi %n, %c1 : i32
    %rows_before = arith.muli %before, %c128 : i32
    %row = arith.addi %head_row, %rows_before : i32
    return %row : i32
  }

  func.func private @load(%low: !llvm.ptr<3>, %high: !llvm.ptr<3>, %map: !llvm.ptr, %row: i32,
                          %barrier: !llvm.ptr<3>) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %bytes = arith.constant #tile_bytes
    %state = nvvm.mbarrier.arrive.expect_tx %barrier, %bytes : !llvm.ptr<3>, i32 -> i64
    %low_to = llvm.addrspacecast %low : !llvm.ptr<3> to !llvm.ptr<7>
    %high_to = llvm.addrspacecast %high : !llvm.ptr<3> to !llvm.ptr<7>
    nvvm.cp.async.bulk.tensor.shared.cluster.global %low_to, %map, %barrier, box[%c0, %row]
        : !llvm.ptr<7>, !llvm.ptr
    nvvm.cp.async.bulk.tensor.shared.cluster.global %high_to, %map, %barrier, box[%c64, %row]
        : !llvm.ptr<7>, !llvm.ptr
    return
  }

  // Waits for the given turn of the ring, and returns its slot.
  func.func private @wait(%barriers: !barriers, %turn: i32) -> index {
    %ticks = arith.constant 10000000 : i32
    %slots = arith.constant #slots
    %lap = arith.divui %turn, %slots : i32
    %odd_lap = arith.trunci %lap : i32 to i1
    %phase = arith.extui %odd_lap : i1 to i32
    %slot = func.call @slot_of(%turn) : (i32) -> index
    %barrier = kopt.smem.address %barriers[%slot] : !barriers
    nvvm.mbarrier.try_wait.parity %barrier, %phase, %ticks : !llvm.ptr<3>, i32, i32
    return %slot : index
  }

  func.func private @release(%empty: !barriers, %turn: i32, %is_leader: i1) {
    %slot = func.call @slot_of(%turn) : (i32) -> index
    %barrier = kopt.smem.address %empty[%slot] : !barriers
    scf.if %is_leader {
      %state = nvvm.mbarrier.arrive %barrier : !llvm.ptr<3> -> i64
    }
    return
  }

  func.func private @slot_of(%turn: i32) -> index {
    %slots = arith.constant #slots
    %place = arith.remui %turn, %slots : i32
    %slot = arith.index_castui %place : i32 to index
    return %slot : index
  }
}
