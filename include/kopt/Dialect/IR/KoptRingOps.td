//===- KoptRingOps.td - Rings, and the copies of TMA -------*- tablegen -*-===//
//
// KoptOps.td includes this file.
//
//===----------------------------------------------------------------------===//

def Kopt_RingAllocOp : Kopt_Op<"ring.alloc"> {
  let summary = "Allocate a ring, with its mbarriers";
  let description = [{
    kopt counts the threads and the bytes from the ops that use the ring, and keeps
    each role's stage and phase. Every thread of a role runs each of the role's ring
    ops, and kopt picks those that act. Code outside any role counts as one role of
    the whole block.

    With `per_warpgroup`, a ring whose tiles go to `kopt.tma.store` has its stages
    once for each warpgroup of the role, and each stores on its own. `pair`
    is that of `kopt.tmem.alloc`, for the members in tensor memory.

    Constraints:
    - It stands in the kernel's own first block, outside any role, branch or loop.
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
  let summary = "Wait until the next stage is free, and give its tiles to fill";
  let description = [{
    Fill them with `kopt.tma.load`, with cp.async, with ordinary stores, with
    `kopt.tmem.mma`, or with any mix of those. A role fills one stage at a time. If
    several roles produce, each fills its part of every stage.

    ```mlir
    %ring = kopt.ring.alloc : !kopt.ring<2 x (memref<128xf32, 3>)>
    %tile = kopt.ring.acquire %ring : !kopt.ring<2 x (memref<128xf32, 3>)>
    kopt.ring.commit %ring : !kopt.ring<2 x (memref<128xf32, 3>)>
    ```
  }];
}

def Kopt_RingCommitOp : Kopt_RingStepOp<"ring.commit"> {
  let summary = "Hand the acquired stage to the consumers, once its copies and MMAs have ended";
  let description = [{
    It does not wait. A stage that goes to `kopt.tma.store` needs no commit.
  }];
}

def Kopt_RingWaitOp : Kopt_RingStageOp<"ring.wait"> {
  let summary = "Wait until the next stage is full, and give its tiles to read";
  let description = [{
    Every role that waits on a ring gets every stage, unless they take turns. A role
    may hold several stages.

    ```mlir
    %ring = kopt.ring.alloc : !kopt.ring<2 x (memref<128xf32, 3>)>
    %tile = kopt.ring.wait %ring : !kopt.ring<2 x (memref<128xf32, 3>)>
    kopt.ring.release %ring : !kopt.ring<2 x (memref<128xf32, 3>)>
    ```
  }];
}

def Kopt_RingReleaseOp : Kopt_RingStepOp<"ring.release"> {
  let summary = "Give back the oldest stage that the role holds";
  let description = [{
    The caller first waits for any wgmma that reads it. A `kopt.tmem.mma` needs no
    wait, as its end releases the stage. If the ring is filled by multicast, each block
    that shares the loads is told, and the kernel gets a barrier of the cluster before
    it exits.
  }];
}

def Kopt_RingBeginTurnOp : Kopt_RingStepOp<"ring.begin_turn"> {
  let summary = "Wait until it is this warpgroup's turn to take stages";
  let description = [{
    The consumers' warpgroups take turns in the order of their threads, and each stage
    goes to one of them. A turn starts at the stage after the last one that the turn
    before has waited for, and may have any length. A warpgroup releases all its stages
    before it begins its next turn.
  }];
}

def Kopt_RingEndTurnOp : Kopt_RingStepOp<"ring.end_turn"> {
  let summary = "Let the next warpgroup take the stages that follow";
  let description = [{
    The warpgroup may go on reading and releasing the stages that it holds.
  }];
}

def Kopt_RingDeallocOp : Kopt_RingStepOp<"ring.dealloc"> {
  let summary = "Say that the ring is drained, so that `pack` can reuse its tiles";
  let description = [{
    The one role that consumes the ring runs it, after it has waited for every stage
    that is ever committed. It is a barrier of that role. The synchronisation check
    reports a copy that it has not waited for.
  }];
}

class Kopt_TmaCopyOp<string mnemonic> : Kopt_Op<mnemonic> {
  let extraClassDeclaration = [{
    /// The box's first element in the array.
    ::mlir::ValueRange getCorner() { return getCoordinates().drop_back(getHasRow()); }
    /// The tile's first row that the box covers. Null if it covers all.
    ::mlir::Value getRow() { return getHasRow() ? getCoordinates().back() : ::mlir::Value(); }
  }];
}

def Kopt_TmaLoadOp : Kopt_TmaCopyOp<"tma.load"> {
  let summary = "Copy a box of an array into a tile of an acquired stage";
  let description = [{
    The coordinates give the box's first element, in the array's order. The tile has
    the map's element and box, less any leading sizes of 1. It may have one more
    dimension in front, for boxes that lie side by side in the array.

    `multicast` is "cluster", "x" or "y": all blocks of the cluster, or those along
    one dimension, run the op with the same coordinates and get the same tile. Each
    loads an equal share of its rows, so the box is only that high.

    `%tile[%row]` takes a box with fewer rows than the tile, such as a page of a cache,
    and fills the tile's rows from that one on. The row must start at a multiple of
    128 bytes. In generic form it is one more coordinate, and `has_row` is set.

    `cache` is L2's policy for the box: "evict_first" for data that is read once,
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
    The rules for the tile, its row, the coordinates and `cache` are those of
    `kopt.tma.load`. kopt adds
    the fence, a barrier of the role, and the waits. The tile of an ordinary buffer may
    be written again when the op returns. To overlap the copy with other work, store
    the tile of a stage from `kopt.ring.acquire`, of a ring that has no other use.

    The bytes have arrived before the kernel next accesses an array that may be this one,
    or runs a fence, an atomic or a barrier. `llvm.noalias` on the map says that no other
    argument reaches the bytes that it stores.

    With `reduce`, each element is combined atomically with the array's, so that several
    blocks can add to one box. "add" takes f16, bf16, f32 and integers of 32 bits. "min"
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
    The first copy through a map otherwise waits for TMA to read the map. The role's
    first thread issues the prefetch. It touches no array, so it may stand before
    `kopt.grid.wait`.
  }];
  let arguments = (ins Kopt_TensorMapType:$map);
  let assemblyFormat = "$map attr-dict `:` qualified(type($map))";
  let hasVerifier = 0;
}
