//===- KoptRingOps.td - Rings, and the copies of TMA -------*- tablegen -*-===//
//
// KoptOps.td includes this file.
//
//===----------------------------------------------------------------------===//

def Kopt_RingAllocOp : Kopt_Op<"ring.alloc"> {
  let summary = "Allocate a ring, with its mbarriers";
  let description = [{
    kopt derives each mbarrier's arrival count and byte count from the ops that use the ring,
    and tracks each role's current stage and phase. Every thread of a role must run each of the
    role's ring ops, and kopt picks the threads that do the work. Code outside any role counts
    as one role that has the whole block.

    `per_warpgroup` is for a ring whose tiles go to `kopt.tma.store`. Each warpgroup of the role
    then gets its own stages, and stores independently. `pair` applies to the members in tensor
    memory, and has the same meaning as on `kopt.tmem.alloc`.

    Constraints:
    - The op is in the kernel's entry block, outside any role, branch or loop.
    - The target is sm_80 or later.

    `kopt-lower-rings` lowers all ring ops.

    ```mlir
    %ring = kopt.ring.alloc {name = "tiles"} : !kopt.ring<4 x (memref<128xf32, 3>)>
    ```
  }];
  let arguments = (ins OptionalAttr<StrAttr>:$name, UnitAttr:$per_warpgroup, UnitAttr:$pair);
  let results = (outs Res<Kopt_RingType, "", [MemAlloc]>:$ring);
  let assemblyFormat = "attr-dict `:` qualified(type($ring))";
  let hasVerifier = 0;
}

class Kopt_RingStepOp<string mnemonic, list<Trait> traits = []> : Kopt_Op<mnemonic, traits> {
  let arguments = (ins Kopt_RingType:$ring);
  let assemblyFormat = "$ring attr-dict `:` qualified(type($ring))";
  let hasVerifier = 0;
}

class Kopt_RingStageOp<string mnemonic>
    : Kopt_RingStepOp<mnemonic, [InferTypeOpAdaptor]> {
  let results = (outs Variadic<Kopt_Tile>:$tiles);
}

def Kopt_RingAcquireOp : Kopt_RingStageOp<"ring.acquire"> {
  let summary = "Wait until the next stage is free, and return its tiles for filling";
  let description = [{
    Fill the tiles with `kopt.tma.load`, cp.async, ordinary stores, `kopt.tmem.mma`, or any mix
    of these. A role fills one stage at a time. If a ring has several producer roles, each fills
    its own part of every stage.

    ```mlir
    %ring = kopt.ring.alloc : !kopt.ring<2 x (memref<128xf32, 3>)>
    %tile = kopt.ring.acquire %ring : !kopt.ring<2 x (memref<128xf32, 3>)>
    kopt.ring.commit %ring : !kopt.ring<2 x (memref<128xf32, 3>)>
    ```
  }];
}

def Kopt_RingCommitOp : Kopt_RingStepOp<"ring.commit"> {
  let summary = "Pass the acquired stage to the consumers, once its copies and MMAs have ended";
  let description = [{
    The op does not block. A stage that goes to `kopt.tma.store` needs no commit.
  }];
}

def Kopt_RingWaitOp : Kopt_RingStageOp<"ring.wait"> {
  let summary = "Wait until the next stage is full, and return its tiles for reading";
  let description = [{
    Every role that waits on a ring receives every stage, unless the consumers take turns with
    `kopt.ring.begin_turn`. A role may hold several stages at once.

    ```mlir
    %ring = kopt.ring.alloc : !kopt.ring<2 x (memref<128xf32, 3>)>
    %tile = kopt.ring.wait %ring : !kopt.ring<2 x (memref<128xf32, 3>)>
    kopt.ring.release %ring : !kopt.ring<2 x (memref<128xf32, 3>)>
    ```
  }];
}

def Kopt_RingReleaseOp : Kopt_RingStepOp<"ring.release"> {
  let summary = "Release the oldest stage that the role holds, so that it can be refilled";
  let description = [{
    The caller must first wait for any wgmma that reads the stage. A `kopt.tmem.mma` needs no
    wait, because the release takes effect when the MMA ends.

    If the ring is filled by multicast, the op signals every block that shares the loads, and
    kopt adds a cluster barrier before the kernel exits.
  }];
}

def Kopt_RingBeginTurnOp : Kopt_RingStepOp<"ring.begin_turn"> {
  let summary = "Wait until it is this warpgroup's turn to take stages";
  let description = [{
    The consumer warpgroups take turns in thread order, and each stage goes to only one of them.
    A turn starts at the stage after the last one that the previous turn waited for, and may
    cover any number of stages. A warpgroup must release all its stages before it begins its
    next turn.
  }];
}

def Kopt_RingEndTurnOp : Kopt_RingStepOp<"ring.end_turn"> {
  let summary = "Let the next warpgroup take the stages that follow";
  let description = [{
    The warpgroup may go on reading and releasing the stages that it holds.
  }];
}

def Kopt_RingDeallocOp : Kopt_RingStepOp<"ring.dealloc"> {
  let summary = "Declare that the ring is drained, so that `pack` can reuse its tiles";
  let description = [{
    The ring must have exactly one consumer role. That role runs the op after it has waited for
    every stage that is ever committed. The op is a barrier for that role. The synchronisation
    check reports any copy that the role has not waited for.
  }];
}

class Kopt_TmaCopyOp<string mnemonic> : Kopt_Op<mnemonic> {
  let extraClassDeclaration = [{
    /// The box's first element in the array.
    ::mlir::ValueRange getCorner() { return getCoordinates().drop_back(getHasRow()); }
    /// The first row of the tile that the box covers. Null if the box covers every row.
    ::mlir::Value getRow() { return getHasRow() ? getCoordinates().back() : ::mlir::Value(); }
  }];
}

def Kopt_TmaLoadOp : Kopt_TmaCopyOp<"tma.load"> {
  let summary = "Copy a box of an array into a tile of an acquired stage";
  let description = [{
    The coordinates are those of the box's first element, in the order of the array's
    dimensions. The tile has the map's element type and the box's shape, without any leading
    sizes of 1. The tile may have one extra leading dimension, to hold several boxes that are
    side by side in the array.

    `multicast` is "cluster" for all blocks of the cluster, or "x" or "y" for the blocks along
    one dimension. Those blocks run the op with the same coordinates and receive the same tile.
    Each block loads an equal share of the tile's rows, so the box has only the rows of one
    share.

    `%tile[%row]` loads a box that has fewer rows than the tile, such as a page of a cache, and
    writes it from row `%row` on. That row must start at a multiple of 128 bytes. In generic
    form, the row is an extra coordinate at the end, and `has_row` is set.

    `cache` is the L2 cache policy for the box: "evict_first" for data that is read once,
    "evict_last" for data to keep, or "evict_normal".
  }];
  let arguments = (ins Kopt_TensorMapType:$map, Variadic<I32>:$coordinates,
                       Kopt_SharedMemRef:$tile, OptionalAttr<StrAttr>:$multicast,
                       OptionalAttr<StrAttr>:$cache, UnitAttr:$has_row);
  let assemblyFormat = [{
    custom<LoadOperands>($map, $coordinates, $tile, $has_row) attr-dict
    `:` qualified(type($map)) `->` type($tile)
  }];
  // Version 1 of the bytecode has `multicast` alone.
  let useCustomPropertiesEncoding = 1;
}

def Kopt_TmaStoreOp : Kopt_TmaCopyOp<"tma.store"> {
  let summary = "Copy a tile that the role has written to a box of an array";
  let description = [{
    The rules for the tile, its row, the coordinates and `cache` are those of `kopt.tma.load`.
    kopt adds the proxy fence, a barrier for the role, and the waits.

    A tile in an ordinary buffer may be overwritten as soon as the op returns. To overlap the
    copy with other work, take the tile from `kopt.ring.acquire`, on a ring that is used for
    nothing else.

    The store completes before the kernel next runs a fence, an atomic or a barrier, or accesses
    an array that may alias this one. `llvm.noalias` on the map promises that no other argument
    refers to the stored bytes.

    With `reduce`, each element is combined atomically with the element in the array, so that
    several blocks can add to one box. "add" takes f16, bf16, f32 and integers of 32 bits. "min"
    and "max" take f16 and bf16. "and", "or" and "xor" take integers of 32 bits.
  }];
  let arguments = (ins Kopt_SharedMemRef:$tile, Kopt_TensorMapType:$map, Variadic<I32>:$coordinates,
                       OptionalAttr<StrAttr>:$reduce, OptionalAttr<StrAttr>:$cache,
                       UnitAttr:$has_row);
  let assemblyFormat = [{
    custom<StoreOperands>($map, $coordinates, $tile, $has_row) attr-dict
    `:` type($tile) `->` qualified(type($map))
  }];
}

def Kopt_TmaPrefetchOp : Kopt_Op<"tma.prefetch"> {
  let summary = "Fetch a tensor map ahead of its first copy";
  let description = [{
    The first copy through a map otherwise waits for TMA to read the map. The role's first
    thread issues the prefetch. The op accesses no array, so it may come before
    `kopt.grid.wait`.
  }];
  let arguments = (ins Kopt_TensorMapType:$map);
  let assemblyFormat = "$map attr-dict `:` qualified(type($map))";
  let hasVerifier = 0;
}
