//===- KoptTmemOps.td - Blackwell's tensor memory ----------*- tablegen -*-===//
//
// KoptOps.td includes this file.
//
//===----------------------------------------------------------------------===//

def Kopt_TensorMemRef
    : Type<CPred<"::kopt::isTmemTile($_self)">,
           "a memref in space 6 of 128 rows, each whole 32-bit cells of 8-, 16- or 32-bit numbers",
           "::mlir::MemRefType">;

def Kopt_Tile : AnyTypeOf<[Kopt_SharedMemRef, Kopt_TensorMemRef], "", "::mlir::MemRefType">;

def Kopt_TensorPointer
    : Type<CPred<"$_self == ::mlir::LLVM::LLVMPointerType::get($_self.getContext(), 6)">,
           "!llvm.ptr<6>", "::mlir::LLVM::LLVMPointerType">,
      BuildableType<"::mlir::LLVM::LLVMPointerType::get($_builder.getContext(), 6)">;

def Kopt_TmemAllocOp : Kopt_Op<"tmem.alloc"> {
  let summary = "Allocate a buffer in tensor memory";
  let description = [{
    Gives a buffer at a constant column, by the rules of `kopt.smem.alloc`. Its rows
    are the 128 lanes, and each 32 bits of a row take a column. `alignment` counts
    columns, and is 16 unless it is given.

    kopt writes one `tcgen05.alloc` of the rounded total at the kernel's start, hands
    its address to every thread, gives up the permit, and frees the columns on every
    way out. With `pair`, blocks 2i and 2i + 1 of the cluster allocate together, and
    each gets a buffer of this type.

    Constraints:
    - The target has tensor memory, as sm_100a does, and the block's size is known.
    - All of a kernel's buffers are of a pair, or none is.
    - Only kopt's ops, selects and control flow take the buffer.

    `kopt-lower-rings` adds the allocation's address as `in %base`, and
    `kopt-plan-smem` sets `offset`.

    ```mlir
    %sums = kopt.tmem.alloc {name = "sums"} : memref<128x256xf32, 6>
    ```
  }];
  let arguments = (ins Optional<I32>:$base, OptionalAttr<StrAttr>:$name,
                       OptionalAttr<Kopt_IntAttr>:$alignment, OptionalAttr<Kopt_IntAttr>:$offset,
                       UnitAttr:$pair);
  let results = (outs Res<Kopt_TensorMemRef, "", [MemAlloc]>:$buffer);
  let assemblyFormat = "(`in` $base^)? attr-dict `:` type($buffer)";
}

def Kopt_TmemSizeOp : Kopt_Op<"tmem.size", [Pure]> {
  let summary = "The columns of tensor memory that the kernel allocates";
  let description = [{
    A power of two from 32 to 512, or 0 with no buffer. `kopt-plan-smem` replaces it
    with a constant.

    ```mlir
    %columns = kopt.tmem.size : index
    ```
  }];
  let results = (outs Index:$columns);
  let assemblyFormat = "attr-dict `:` type($columns)";
  let hasVerifier = 0;
}

def Kopt_TmemViewOp : Kopt_Op<"tmem.view", [Pure]> {
  let summary = "Some columns of a buffer, as a tile of any element";
  let description = [{
    The result starts at this index into the rows of the source. The index must be
    seen to start a 32-bit cell: for narrower elements it is a constant, a multiple of
    one, or a loop's counter with such a step.

    ```mlir
    %sums = kopt.tmem.alloc : memref<128x256xf32, 6>
    %half = kopt.tmem.view %sums[%i] : memref<128x256xf32, 6> -> memref<128x128xbf16, 6>
    ```
  }];
  let arguments = (ins Kopt_TensorMemRef:$view, Index:$index);
  let results = (outs Kopt_TensorMemRef:$result);
  let assemblyFormat = "$view `[` $index `]` attr-dict `:` type($view) `->` type($result)";
  let hasVerifier = 0;
}

def Kopt_TmemAddressOp : Kopt_Op<"tmem.address", [Pure]> {
  let summary = "The address of a cell, for the `tcgen05` instructions";
  let description = [{
    The index starts a cell, as that of `kopt.tmem.view` does.

    ```mlir
    %sums = kopt.tmem.alloc : memref<128x256xf32, 6>
    %address = kopt.tmem.address %sums[%i, %i] : memref<128x256xf32, 6>
    ```
  }];
  let arguments = (ins Kopt_TensorMemRef:$view, Index:$row, Index:$index);
  let results = (outs Kopt_TensorPointer:$address);
  let assemblyFormat = "$view `[` $row `,` $index `]` attr-dict `:` type($view)";
  let hasVerifier = 0;
}

def Kopt_TmemLoadOp : Kopt_Op<"tmem.load"> {
  let summary = "Load part of the thread's own row";
  let description = [{
    Thread t of the block owns row t % 128, so a warpgroup loads a whole tile. All
    threads of a warp run the op with one index, which starts a cell as that of
    `kopt.tmem.view` does. The vector has the buffer's element, and takes 1, 2, 4 and
    so on up to 128 cells. The op has its own wait and fences.

    ```mlir
    %sums = kopt.tmem.alloc : memref<128x256xf32, 6>
    %part = kopt.tmem.load %sums[%i] : memref<128x256xf32, 6> -> vector<32xf32>
    ```
  }];
  let arguments = (ins Arg<Kopt_TensorMemRef, "", [MemRead]>:$view, Index:$index);
  let results = (outs Kopt_VectorOfRank<[1]>:$value);
  let assemblyFormat = "$view `[` $index `]` attr-dict `:` type($view) `->` type($value)";
}

def Kopt_TmemStoreOp : Kopt_Op<"tmem.store"> {
  let summary = "Store part of the thread's own row";
  let description = [{
    The rules are those of `kopt.tmem.load`.

    ```mlir
    %sums = kopt.tmem.alloc : memref<128x256xf32, 6>
    %zeros = arith.constant dense<0.0> : vector<32xf32>
    kopt.tmem.store %zeros, %sums[%i] : vector<32xf32> -> memref<128x256xf32, 6>
    ```
  }];
  let arguments = (ins Kopt_VectorOfRank<[1]>:$value, Arg<Kopt_TensorMemRef, "", [MemWrite]>:$view,
                       Index:$index);
  let assemblyFormat = "$value `,` $view `[` $index `]` attr-dict `:` type($value) `->` type($view)";
}

def Kopt_TmemMmaOp : Kopt_Op<"tmem.mma"> {
  let summary = "Start a matrix multiply of two tiles, with sums in tensor memory";
  let description = [{
    Adds A x B^T to the sums, or replaces them if `accumulate` is false. It issues one
    `tcgen05.mma` for each 32 bytes of depth, with descriptors that follow from the types.

    A tile in shared memory has rows as wide as its swizzle: 32, 64 or 128 bytes. It is
    M x K or N x K, or with `transpose_a` or `transpose_b` it is K x M or K x N. One that
    is wider than a row has a third dimension in front, along which the rows continue.
    A may instead be in tensor memory, as 128 x K. For a pair, each block has its own
    128 rows of A and of the sums, and half of B's N.

    Every thread of the role runs the op, and kopt picks the one that issues. If the
    role itself writes a tile, or touches the sums, kopt puts a fence and a barrier of
    the role in front. The op does not wait: a `kopt.ring.release` or a
    `kopt.ring.commit` of a stage that it uses takes effect when it has ended, and
    `kopt.tmem.wait` waits for it. The tensor cores keep only MMAs with the same sums in
    order, so kopt puts that wait in front of an MMA that shares columns in any other way
    with one in flight. With `by_thread` kopt does none of this, and each
    thread that runs the op issues it.

    Constraints:
    - A and B are both f16, both bf16, both f32, which multiplies as tf32, or each
      f8E4M3FN or f8E5M2. The sums are f32. Tiles of f32 are not transposed.
    - M is 128. N is a multiple of 16 up to 256, and for a pair of 32.
    - A tile in shared memory starts at a multiple of 8 rows of its buffer. One in tensor
      memory is seen to start at a multiple of 4 columns.

    ```mlir
    %a = kopt.smem.alloc {swizzle = 128} : memref<128x64xbf16, 3>
    %b = kopt.smem.alloc {swizzle = 128} : memref<256x64xbf16, 3>
    %sums = kopt.tmem.alloc : memref<128x256xf32, 6>
    kopt.tmem.mma %a, %b, %sums
        : memref<128x64xbf16, 3>, memref<256x64xbf16, 3> -> memref<128x256xf32, 6>
    kopt.tmem.wait
    ```
  }];
  let arguments = (ins Kopt_Tile:$a, Kopt_SharedMemRef:$b, Kopt_TensorMemRef:$sums,
                       Optional<I1>:$accumulate, UnitAttr:$transpose_a, UnitAttr:$transpose_b,
                       UnitAttr:$by_thread);
  let assemblyFormat = [{
    $a `,` $b `,` $sums (`accumulate` $accumulate^)? attr-dict
    `:` type($a) `,` type($b) `->` type($sums)
  }];
  let extraClassDeclaration = [{
    /// Whether two blocks multiply together. The op must be valid.
    bool isOfPair();
  }];
}

def Kopt_TmemWaitOp : Kopt_Op<"tmem.wait"> {
  let summary = "Wait until the role's `kopt.tmem.mma` ops have ended";
  let description = [{
    Every thread of the role runs it, and it is a barrier of the role. For a pair, it is
    one of that role in both blocks.

    ```mlir
    kopt.tmem.wait
    ```
  }];
  let assemblyFormat = "attr-dict";
  let hasVerifier = 0;
}
