//===- KoptTmemOps.td - Blackwell's tensor memory ----------*- tablegen -*-===//
//
// KoptOps.td includes this file.
//
//===----------------------------------------------------------------------===//

def Kopt_TensorMemRef
    : Type<CPred<"::kopt::isTmemTile($_self)">,
           "a memref in space 6 with 128 rows of 8-, 16- or 32-bit numbers in whole 32-bit cells",
           "::mlir::MemRefType">;

def Kopt_Tile : AnyTypeOf<[Kopt_SharedMemRef, Kopt_TensorMemRef], "", "::mlir::MemRefType">;

def Kopt_TensorPointer
    : Type<CPred<"$_self == ::mlir::LLVM::LLVMPointerType::get($_self.getContext(), 6)">,
           "!llvm.ptr<6>", "::mlir::LLVM::LLVMPointerType">,
      BuildableType<"::mlir::LLVM::LLVMPointerType::get($_builder.getContext(), 6)">;

def Kopt_TmemAllocOp : Kopt_Op<"tmem.alloc"> {
  let summary = "Allocate a buffer in tensor memory";
  let description = [{
    Creates a buffer at a constant column of tensor memory, by the rules of `kopt.smem.alloc`.
    The buffer's rows are the 128 lanes of tensor memory. Each 32 bits of a row form one cell,
    which takes one column. `alignment` is in columns, and defaults to 16.

    At the start of the kernel, kopt emits one `tcgen05.alloc` for all buffers, with the total
    rounded up. It passes the address to every thread, and gives up the right to allocate more
    with `tcgen05.relinquish_alloc_permit`. It frees the columns at every exit.

    With `pair`, blocks 2i and 2i + 1 of the cluster allocate together, and each gets a buffer
    of this type.

    Constraints:
    - The target has tensor memory, as sm_100a does, and the block's size is known.
    - Either all of a kernel's allocations in tensor memory have `pair`, or none has.
    - The buffer is used only by kopt's ops, selects and control flow.

    `kopt-lower-rings` adds the allocation's address as `in %base`, and
    `kopt-plan-smem` sets `offset`.

    ```mlir
    %acc = kopt.tmem.alloc {name = "acc"} : memref<128x256xf32, 6>
    ```
  }];
  let arguments = (ins Optional<I32>:$base, OptionalAttr<StrAttr>:$name,
                       OptionalAttr<Kopt_IntAttr>:$alignment, OptionalAttr<Kopt_IntAttr>:$offset,
                       UnitAttr:$pair);
  let results = (outs Res<Kopt_TensorMemRef, "", [MemAlloc]>:$buffer);
  let assemblyFormat = "(`in` $base^)? attr-dict `:` type($buffer)";
}

def Kopt_TmemSizeOp : Kopt_Op<"tmem.size", [Pure]> {
  let summary = "The number of columns of tensor memory that the kernel allocates";
  let description = [{
    The result is a power of two from 32 to 512, or 0 if the kernel has no buffer in tensor
    memory. `kopt-plan-smem` replaces the op with a constant.

    ```mlir
    %columns = kopt.tmem.size : index
    ```
  }];
  let results = (outs Index:$columns);
  let assemblyFormat = "attr-dict `:` type($columns)";
  let hasVerifier = 0;
}

def Kopt_TmemViewOp : Kopt_Op<"tmem.view", [Pure]> {
  let summary = "A view of some columns of a buffer, with any element type";
  let description = [{
    The view starts at element `index` of each row of the source. kopt must be able to prove
    that this element starts a 32-bit cell. For elements of fewer than 32 bits, the index must
    therefore be a suitable constant, a multiple of such a constant, or a loop counter with such
    a step.

    ```mlir
    %acc = kopt.tmem.alloc : memref<128x256xf32, 6>
    %half = kopt.tmem.view %acc[%i] : memref<128x256xf32, 6> -> memref<128x128xbf16, 6>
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
    The index must start a 32-bit cell, as for `kopt.tmem.view`.

    ```mlir
    %acc = kopt.tmem.alloc : memref<128x256xf32, 6>
    %address = kopt.tmem.address %acc[%i, %i] : memref<128x256xf32, 6>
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
    Thread t of the block owns row t % 128, so a warpgroup loads a whole tile. All threads of a
    warp must run the op with the same index, which must start a 32-bit cell, as for
    `kopt.tmem.view`. The vector has the buffer's element type, and covers a power of two of
    cells, from 1 to 128. The op includes the wait and the fences that it needs.

    ```mlir
    %acc = kopt.tmem.alloc : memref<128x256xf32, 6>
    %part = kopt.tmem.load %acc[%i] : memref<128x256xf32, 6> -> vector<32xf32>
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
    %acc = kopt.tmem.alloc : memref<128x256xf32, 6>
    %zeros = arith.constant dense<0.0> : vector<32xf32>
    kopt.tmem.store %zeros, %acc[%i] : vector<32xf32> -> memref<128x256xf32, 6>
    ```
  }];
  let arguments = (ins Kopt_VectorOfRank<[1]>:$value, Arg<Kopt_TensorMemRef, "", [MemWrite]>:$view,
                       Index:$index);
  let assemblyFormat = "$value `,` $view `[` $index `]` attr-dict `:` type($value) `->` type($view)";
}

def Kopt_TmemMmaOp : Kopt_Op<"tmem.mma"> {
  let summary = "Start a matrix multiply of two tiles into an accumulator in tensor memory";
  let description = [{
    Adds A x B^T to the accumulator `sums`, or overwrites the accumulator if `accumulate` is
    false. The op issues one `tcgen05.mma` for each 32 bytes along K, with descriptors that kopt
    derives from the types.

    A tile in shared memory has rows as wide as its swizzle: 32, 64 or 128 bytes. A is M x K and
    B is N x K. With `transpose_a` A is K x M, and with `transpose_b` B is K x N. A matrix that
    is wider than one row has a third, leading dimension, along which its rows continue. A may
    instead be in tensor memory, as 128 x K. In a pair of blocks, each block has its own 128
    rows of A and of the accumulator, and half of B's N.

    Every thread of the role must run the op, and kopt picks the thread that issues the MMA. If
    the role itself writes A or B, or accesses the accumulator, kopt inserts a fence and a
    barrier for the role before the op.

    The op does not wait for the MMA; `kopt.tmem.wait` does. A `kopt.ring.release` or
    `kopt.ring.commit` of a stage that the MMA uses takes effect when the MMA has ended. The
    tensor cores keep MMAs in order only if they have the same accumulator. So kopt inserts a
    `kopt.tmem.wait` before an MMA that shares columns in any other way with an MMA in flight.

    With `by_thread`, kopt picks no thread and inserts nothing, and each thread that runs the op
    issues the MMA.

    Constraints:
    - A and B are both f16, both bf16, both f32 (multiplied as tf32), or each f8E4M3FN or
      f8E5M2. The accumulator is f32. A tile of f32 cannot be transposed.
    - M is 128. N is at most 256, and is a multiple of 16, or of 32 for a pair.
    - A tile in shared memory starts at a multiple of 8 rows of its buffer. For a tile in tensor
      memory, kopt must be able to prove that it starts at a multiple of 4 columns.

    ```mlir
    %a = kopt.smem.alloc {swizzle = 128} : memref<128x64xbf16, 3>
    %b = kopt.smem.alloc {swizzle = 128} : memref<256x64xbf16, 3>
    %acc = kopt.tmem.alloc : memref<128x256xf32, 6>
    kopt.tmem.mma %a, %b, %acc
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
    Every thread of the role must run the op, which is also a barrier for the role. In a pair of
    blocks, the barrier covers that role in both blocks.

    ```mlir
    kopt.tmem.wait
    ```
  }];
  let assemblyFormat = "attr-dict";
  let hasVerifier = 0;
}
