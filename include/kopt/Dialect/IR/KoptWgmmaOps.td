//===- KoptWgmmaOps.td - Hopper's tensor cores -------------*- tablegen -*-===//
//
// KoptOps.td includes this file.
//
//===----------------------------------------------------------------------===//

def Kopt_Accumulator : FixedVectorOfRankAndType<[1, 2], [F32, I32]>;

def Kopt_WgmmaOp : Kopt_Op<"wgmma", [AllTypesMatch<["accumulator", "result"]>]> {
  let summary = "Issue a warpgroup's matrix multiply of two tiles";
  let description = [{
    Issues one `wgmma.mma_async` for each 64 rows and each 32 bytes of `depth`. Unlike
    `nvvm.wgmma.mma_async`, this op has an accumulator that `arith` and `vector` ops can use,
    chooses at run time whether to accumulate, and can take `a` from registers.

    `element` is f16, bf16, tf32, f8E4M3FN or f8E5M2, with an accumulator of f32. It may also be
    si8 (also written i8) or ui8, with an accumulator of i32, which wraps on overflow.

    A thread holds N / 2 values of each 64 x N block, so a 128 x 192 accumulator is
    `vector<2x96xf32>`. Value i of thread t is in row 16 (t / 32) + t % 32 / 4 + 8 (i / 2 % 2),
    and in column 8 (i / 4) + 2 (t % 4) + i % 2.

    `b` is a descriptor from `kopt.smem.descriptor`. `a` is either such a descriptor, or a
    vector of `depth` / 2 values in the order of an accumulator. For tf32 and the 8-bit types
    the hardware needs a different order, so kopt adds four shuffles for each instruction. To
    avoid the shuffles, pass a vector of i32, which kopt takes to be in PTX's register order
    already.

    Both operands are K-major unless `transpose_a` or `transpose_b` is set. Only f16 and bf16
    can be transposed.

    Constraints:
    - N is a multiple of 8 up to 256. For integers, an N above 32 is a multiple of 16.
    - A tile or a vector holds `element`, or f32 for tf32, or signless integers.
    - Each matrix lies within its descriptor's view. A matrix that is wider than one row starts
      at column 0.

    The caller must run `kopt.wgmma.fence` before the first wgmma of a group, close the group
    with `kopt.wgmma.commit`, and run `kopt.wgmma.wait` before reading the result. The op needs
    sm_90a.

    A loop's accumulator may start as zeros. If the loop's first wgmma does not accumulate, the
    accumulator may instead start as `ub.poison`. That saves writing the zeros, but ptxas 12.4
    serialises the wgmmas of such a loop.

    ```mlir
    %zero = arith.constant dense<0.0> : vector<64xf32>
    %tile = kopt.smem.alloc {swizzle = 128} : memref<128x64xbf16, 3>
    %d = kopt.smem.descriptor %tile[%i, %i] : memref<128x64xbf16, 3>
    %ready = kopt.wgmma.fence %zero : vector<64xf32>
    %issued = kopt.wgmma bf16 %d, %d, %ready depth 64 : i64, vector<64xf32>
    kopt.wgmma.commit
    %done = kopt.wgmma.wait 0, %issued : vector<64xf32>
    ```
  }];
  let arguments = (ins TypeAttr:$element, AnyTypeOf<[I64, Kopt_VectorOfRank<[1]>]>:$a, I64:$b,
                       Kopt_Accumulator:$accumulator, Kopt_IntAttr:$depth, Optional<I1>:$accumulate,
                       UnitAttr:$transpose_a, UnitAttr:$transpose_b);
  let results = (outs Kopt_Accumulator:$result);
  let assemblyFormat = [{
    $element $a `,` $b `,` $accumulator `depth` custom<Count>($depth)
    (`accumulate` $accumulate^)? attr-dict `:` type($a) `,` type($accumulator)
  }];
  let extraClassDeclaration = [{
    /// The depth of one instruction.
    int64_t getStepDepth() { return getElement().isTF32() ? 8 : 256 / getElement().getIntOrFloatBitWidth(); }
  }];
}

def Kopt_WgmmaStoreOp : Kopt_Op<"wgmma.store"> {
  let summary = "Round a block of an accumulator and store it in a tile";
  let description = [{
    Stores one block of the accumulator: 64 rows, and as many columns as the view's last
    dimension has. `row` and `column` select the block, in units of whole blocks, and should be
    constant once loops are unrolled. The indices are those of the block's first element in the
    view. The whole warpgroup must run the op.

    An f32 accumulator can be stored as f32, f16, bf16, f8E4M3FN or f8E5M2, and is rounded as by
    `arith.truncf`. An i32 accumulator is stored as i32. An accumulator that has already been
    rounded to f16 or bf16, and so takes half the registers, is stored in its own type.

    With `transpose`, column j of the block becomes row j of the view. The block then has as
    many columns as the view has rows, and fills 64 elements of each row.

    The op applies the buffer's swizzle. `kopt-plan-smem` expands it into `nvvm.stmatrix` if the
    elements have 16 bits and each row starts at a multiple of 16 bytes, and into
    `kopt.smem.store` otherwise. If the view's offset is not constant, it must be a multiple of
    16 bytes.

    ```mlir
    %acc = arith.constant dense<0.0> : vector<2x96xf32>
    %tile = kopt.smem.alloc {swizzle = 128} : memref<64x64xbf16, 3>
    %c0 = arith.constant 0 : index
    kopt.wgmma.store %acc block (%c0, %i), %tile[%c0, %c0]
        : vector<2x96xf32> -> memref<64x64xbf16, 3>
    ```
  }];
  let arguments = (ins FixedVectorOfRankAndType<[1, 2], [F32, I32, F16, BF16]>:$accumulator,
                       Index:$row, Index:$column,
                       Arg<Kopt_SharedMemRef, "", [MemWrite]>:$view, Variadic<Index>:$indices,
                       UnitAttr:$transpose);
  let assemblyFormat = [{
    $accumulator `block` ` ` `(` $row `,` $column `)` `,` $view `[` $indices `]` attr-dict
    `:` type($accumulator) `->` type($view)
  }];
  let extraClassDeclaration = [{
    /// How many of the accumulator's columns a block has.
    int64_t getBlockColumns() { return getView().getType().getShape().end()[getTranspose() ? -2 : -1]; }
  }];
}

def Kopt_WgmmaStoreGlobalOp : Kopt_Op<"wgmma.store_global", [AttrSizedOperandSegments]> {
  let summary = "Round an accumulator, and store the part that fits in an array";
  let description = [{
    Stores straight from registers to global memory. The coordinates are the position in the
    array of the accumulator's first value. The accumulator's rows and columns run along the
    array's last two dimensions, and with `transpose` its columns become the array's rows. The
    element types are those of `kopt.wgmma.store`.

    Values past the end of those two dimensions are not stored. `rows` and `columns` limit the
    store further, to that many of the array's rows and columns from the coordinates on. They
    may be 0 or negative. A tile of a grouped GEMM can thus end at its expert's last row, which
    TMA cannot do.

    Neighbouring values are stored in pairs where the array's address and strides allow it.

    Constraints:
    - The coordinates are not negative, and all but the last two are in bounds.

    ```mlir
    %c = memref.alloca() : memref<100x64xbf16>
    %acc = arith.constant dense<0.0> : vector<32xf32>
    %top = arith.constant 64 : i32
    %left = arith.constant 0 : i32
    %valid = arith.constant 10 : i32
    kopt.wgmma.store_global %acc, %c[%top, %left] rows %valid
        : vector<32xf32> -> memref<100x64xbf16>
    ```
  }];
  let arguments = (ins FixedVectorOfRankAndType<[1, 2], [F32, I32, F16, BF16]>:$accumulator,
                       Arg<AnyStridedMemRef, "", [MemWrite]>:$array, Variadic<I32>:$coordinates,
                       Optional<I32>:$rows, Optional<I32>:$columns, UnitAttr:$transpose);
  let assemblyFormat = [{
    $accumulator `,` $array `[` $coordinates `]` (`rows` $rows^)? (`columns` $columns^)? attr-dict
    `:` type($accumulator) `->` type($array)
  }];
}

class Kopt_WgmmaOrderOp<string mnemonic>
    : Kopt_Op<mnemonic, [RangedTypesMatchWith<"results match the operands", "registers", "results",
                                              "::mlir::TypeRange($_self)">]> {
  let results = (outs Variadic<Kopt_VectorOfRank<[1, 2]>>:$results);
}

def Kopt_WgmmaFenceOp : Kopt_WgmmaOrderOp<"wgmma.fence"> {
  let summary = "Fence before wgmma, with its register operands complete";
  let description = [{
    Returns its operands unchanged, which keeps the code that computes them above the fence.
    Below the fence, that code would make ptxas serialise the wgmma. Write `none` in place of
    the operands if no ordinary code has written the wgmma's registers.

    ```mlir
    %zero = arith.constant dense<0.0> : vector<64xf32>
    %ready = kopt.wgmma.fence %zero : vector<64xf32>
    ```
  }];
  let arguments = (ins Variadic<Kopt_VectorOfRank<[1, 2]>>:$registers);
  let assemblyFormat = "($registers^):(`none`)? attr-dict (`:` type($registers)^)?";
}

def Kopt_WgmmaWaitOp : Kopt_WgmmaOrderOp<"wgmma.wait"> {
  let summary = "Wait until at most `pending` wgmma groups are in flight";
  let description = [{
    Returns its operands unchanged, so that no read of them can move above the wait. The op
    needs no operands if it only waits for the wgmmas to finish reading a stage.

    ```mlir
    %issued = arith.constant dense<0.0> : vector<64xf32>
    %done = kopt.wgmma.wait 0, %issued : vector<64xf32>
    ```
  }];
  let arguments = (ins Kopt_IntAttr:$pending, Variadic<Kopt_VectorOfRank<[1, 2]>>:$registers);
  let assemblyFormat = "custom<Count>($pending) (`,` $registers^)? attr-dict (`:` type($registers)^)?";
}

def Kopt_WgmmaCommitOp : Kopt_Op<"wgmma.commit"> {
  let summary = "Close a group of wgmma, which `kopt.wgmma.wait` counts";
  let description = [{
    ```mlir
    kopt.wgmma.commit
    kopt.wgmma.wait 1
    ```
  }];
  let assemblyFormat = "attr-dict";
  let hasVerifier = 0;
}

def Kopt_WgmmaCoordinatesOp : Kopt_Op<"wgmma.coordinates", [Pure, AllTypesMatch<["rows", "columns"]>]> {
  let summary = "The row and the column of each value of an accumulator";
  let description = [{
    Both results have the accumulator's shape. They count from the first row and column of the
    warpgroup's own tile.

    ```mlir
    %rows, %columns = kopt.wgmma.coordinates : vector<2x96xi32>
    ```
  }];
  let results = (outs FixedVectorOfRankAndType<[1, 2], [I32]>:$rows,
                      FixedVectorOfRankAndType<[1, 2], [I32]>:$columns);
  let assemblyFormat = "attr-dict `:` type($rows)";
}
