//===- KoptClusterOps.td - Values between blocks -----------*- tablegen -*-===//
//
// KoptOps.td includes this file.
//
//===----------------------------------------------------------------------===//

def Kopt_Words : AnyTypeOf<[F32, I32, FixedVectorOfRankAndType<[1, 2], [F32, I32]>]>;

def Kopt_ClusterReduceOp : Kopt_Op<"cluster.reduce"> {
  let summary = "Combine each thread's value with that thread's in other blocks";
  let description = [{
    `kind` is add, min or max. Integers count as signed, and min and max pass over a
    NaN. `along` is "cluster", "x" or "y", and names the blocks as `multicast` does. Every
    thread of the role runs the op, equally often in each of those blocks. The values are
    combined in the order of the blocks, so the result is the same in every run.

    If the result has the operand's type, each block gets all of it. Otherwise the last
    dimension is split evenly, and each block gets the share at its own place along
    `along`. A share of an accumulator is an accumulator of that share of the columns.

    kopt adds two mbarriers, and a buffer named "reduce" for what the other blocks send.
    The buffer is in use only during the op, so under the layout `pack` it takes the
    bytes of a ring that the role has drained with `kopt.ring.dealloc`. The op is no
    barrier for other memory.

    `kopt-lower-rings` lowers it. With several blocks it needs sm_90.

    ```mlir
    %sums = arith.constant dense<1.0> : vector<128xf32>
    %mine = kopt.cluster.reduce add %sums along "x" : vector<128xf32> -> vector<64xf32>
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
    `kopt-lower-rings` makes these from `kopt.cluster.reduce`. The address and the
    mbarrier are this block's, and stand for the same in the block of that rank. It
    lowers to `st.async`.

    For the layout `pack` it counts as a store to this block's own buffer. So the blocks
    must exchange: each receives only while its own threads send and wait.
  }];
  let arguments = (ins FixedVectorOfLengthAndType<[1, 2, 4], [F32, I32]>:$value,
                       Arg<Kopt_SharedPointer, "", [MemWrite]>:$address,
                       Arg<Kopt_SharedPointer, "", [MemWrite]>:$barrier, I32:$rank);
  let assemblyFormat = "$value `,` $address `,` $barrier `rank` $rank attr-dict `:` type($value)";
  let hasVerifier = 0;
}
