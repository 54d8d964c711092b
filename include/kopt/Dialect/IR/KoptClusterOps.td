//===- KoptClusterOps.td - Values between blocks -----------*- tablegen -*-===//
//
// KoptOps.td includes this file.
//
//===----------------------------------------------------------------------===//

def Kopt_Words : AnyTypeOf<[F32, I32, FixedVectorOfRankAndType<[1, 2], [F32, I32]>]>;

def Kopt_ClusterReduceOp : Kopt_Op<"cluster.reduce"> {
  let summary = "Reduce each thread's value across the blocks of a cluster";
  let description = [{
    Combines each thread's value with the value of the same thread in other blocks of the
    cluster. `kind` is add, min or max. Integers are treated as signed, and min and max ignore a
    NaN. `along` selects the blocks: "cluster" for all of them, or "x" or "y" for those along
    one dimension.

    Every thread of the role must run the op, the same number of times in each of those blocks.
    The values are combined in block order, so the result is deterministic.

    If the result has the operand's type, each block gets the whole result. Otherwise the last
    dimension is split evenly, and the block at position i along `along` gets part i. A part of
    a wgmma accumulator is itself an accumulator, for that part of the columns.

    kopt adds two mbarriers, and a buffer named "reduce" that receives the other blocks' values.
    The buffer is in use only during the op, so under the layout `pack` it can reuse the bytes
    of a ring that the role has drained with `kopt.ring.dealloc`. The op does not act as a
    barrier for any other memory.

    `kopt-lower-rings` lowers the op. A reduction over more than one block needs sm_90.

    ```mlir
    %acc = arith.constant dense<1.0> : vector<128xf32>
    %part = kopt.cluster.reduce add %acc along "x" : vector<128xf32> -> vector<64xf32>
    ```
  }];
  let arguments = (ins StrAttr:$kind, Kopt_Words:$value, StrAttr:$along);
  let results = (outs Kopt_Words:$result);
  let assemblyFormat = [{
    custom<Keyword>($kind) $value `along` $along attr-dict `:` type($value) `->` type($result)
  }];
}

def Kopt_ClusterSendOp : Kopt_Op<"cluster.send"> {
  let summary = "Store up to 16 bytes in another block, and count them on its mbarrier";
  let description = [{
    `kopt-lower-rings` creates this op when it lowers `kopt.cluster.reduce`. `address` and
    `barrier` point into this block's shared memory, and the op accesses the same offsets in the
    block whose rank is `rank`. Lowers to `st.async`.

    The layout `pack` treats the op as a store to this block's own buffer. The exchange must
    therefore be mutual: a block may receive data only while its own threads are sending and
    waiting.
  }];
  let arguments = (ins FixedVectorOfLengthAndType<[1, 2, 4], [F32, I32]>:$value,
                       Arg<Kopt_SharedPointer, "", [MemWrite]>:$address,
                       Arg<Kopt_SharedPointer, "", [MemWrite]>:$barrier, I32:$rank);
  let assemblyFormat = "$value `,` $address `,` $barrier `rank` $rank attr-dict `:` type($value)";
  let hasVerifier = 0;
}
