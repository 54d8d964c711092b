//===- KoptOps.td - The ops of the kopt dialect ------------*- tablegen -*-===//

#ifndef KOPT_OPS_TD
#define KOPT_OPS_TD

include "kopt/Dialect/IR/KoptDialect.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Kopt_KnownAttributesOnly : NativeOpTrait<"KnownAttributesOnly"> {
  let cppNamespace = "::kopt";
}

class Kopt_Op<string mnemonic, list<Trait> traits = []>
    : Op<Kopt_Dialect, mnemonic, !listconcat(traits, [Kopt_KnownAttributesOnly])> {
  let hasVerifier = 1;
}

def Kopt_SharedMemRef
    : Type<CPred<"::kopt::isSharedMemRef($_self)">,
           "a memref in shared memory", "::mlir::MemRefType">;

// Upstream's FixedVectorOfRank has no noun in its summary, which errors quote.
class Kopt_VectorOfRank<list<int> ranks>
    : Type<IsFixedVectorOfRankPred<ranks>,
           "fixed-length vector of ranks " # !interleave(ranks, "/"), "::mlir::VectorType">;

def Kopt_SharedPointer
    : Type<CPred<"$_self == ::mlir::LLVM::LLVMPointerType::get($_self.getContext(), 3)">,
           "!llvm.ptr<3>", "::mlir::LLVM::LLVMPointerType">,
      BuildableType<"::mlir::LLVM::LLVMPointerType::get($_builder.getContext(), 3)">;

/// An integer of any width, so that `{alignment = 128}` and `{alignment = 128 : i32}` both
/// work.
def Kopt_IntAttr : Attr<CPred<"::kopt::isSmallInteger($_self)">, "an integer"> {
  let storageType = "::mlir::IntegerAttr";
  let returnType = "int64_t";
  let convertFromStorage = "$_self.getValue().getSExtValue()";
  let constBuilderCall = "$_builder.getI64IntegerAttr($0)";
}

//===----------------------------------------------------------------------===//
// Shared memory
//===----------------------------------------------------------------------===//

def Kopt_SmemAllocOp : Kopt_Op<"smem.alloc"> {
  let summary = "Allocate a buffer in dynamic shared memory";
  let description = [{
    Creates one buffer for each call path that reaches the op. All threads of the block get the
    same buffer. In a loop, the buffer's contents are undefined at the start of each iteration,
    and carrying the buffer into the next iteration is an error.

    The size is (highest element offset + 1) x the element's stride in memory. Sub-byte elements
    are packed, and `i1` takes a byte. The alignment is the largest of `alignment`, the
    element's natural alignment, the swizzle's period, and the alignment that the buffer's users
    need.

    Constraints:
    - The shape, strides and offset are static and not negative, and the size is a whole number
      of bytes.
    - `alignment` is a power of two, at most 1024.
    - `swizzle` is 32, 64 or 128, the TMA and wgmma modes. `swizzle_bits` is B, M, S: address
      bits [M+S, M+S+B) are XORed into bits [M, M+B). S is at least B, 2^M at least the element
      size, and 2^(B+M+S) at most 1024. `swizzle` and `swizzle_bits` cannot both be given.

    `layout` takes a shape and strides as CuTe writes them, and flattens them.
    `kopt-plan-smem` sets `offset`, and sets `is_static` on a buffer that was a
    workgroup attribution. `convert-kopt-to-nvvm` lowers the op.

    ```mlir
    %a = kopt.smem.alloc {name = "a", swizzle = 128} : memref<4x128x64xbf16, 3>
    %b = kopt.smem.alloc layout ((2, 4), 8) : ((1, 16), 2) of f32
    ```
  }];
  let arguments = (ins OptionalAttr<StrAttr>:$name,
                       OptionalAttr<Kopt_IntAttr>:$alignment,
                       OptionalAttr<Kopt_IntAttr>:$swizzle,
                       OptionalAttr<DenseI32ArrayAttr>:$swizzle_bits,
                       OptionalAttr<Kopt_IntAttr>:$offset,
                       UnitAttr:$is_static);
  let results = (outs Res<Kopt_SharedMemRef, "", [MemAlloc]>:$buffer);
  let builders = [OpBuilder<(ins "::mlir::MemRefType":$type, "::llvm::StringRef":$name), [{
    $_state.addTypes(type);
    if (!name.empty())
      $_state.addAttribute("name", $_builder.getStringAttr(name));
  }]>];
  let assemblyFormat = "attr-dict custom<BufferType>(type($buffer))";
  let extraClassDeclaration = [{
    Swizzle getPattern();
    /// The op must be valid.
    Extent getExtent();
  }];
}

def Kopt_SmemDeallocOp : Kopt_Op<"smem.dealloc"> {
  let summary = "End this thread's use of a buffer";
  let description = [{
    Emits no code, and is not a barrier. Every thread must run the op, and any later use of the
    buffer is an error.

    Under the layout `pack`, the op ends the lifetime of a buffer whose address has escaped,
    that is, gone where kopt cannot follow it. Other buffers need no dealloc, because their
    lifetime ends at their last use.

    ```mlir
    %a = kopt.smem.alloc : memref<64xf32, 3>
    kopt.smem.dealloc %a : memref<64xf32, 3>
    ```
  }];
  let arguments = (ins Arg<Kopt_SharedMemRef, "", [MemFree]>:$buffer);
  let assemblyFormat = "$buffer attr-dict `:` type($buffer)";
  let hasVerifier = 0;
}

def Kopt_SmemInUseOp : Kopt_Op<"smem.in_use"> {
  let summary = "Mark a buffer as in use by copies that other threads start";
  let description = [{
    Emits no code. For the layout `pack`, the op counts as an asynchronous read of the buffer by
    the threads that run it, so no other buffer has the same bytes at that point.

    `kopt-lower-rings` writes this op, and a frontend does not need it. A consumer that runs
    `kopt.ring.dealloc` has waited for every TMA load into the ring. So one of these ops at the
    start of that role, and one at the dealloc, give the lifetime of all those loads.

    ```mlir
    %a = kopt.smem.alloc : memref<64xf32, 3>
    kopt.smem.in_use %a : memref<64xf32, 3>
    ```
  }];
  // The write keeps the op from being erased as dead.
  let arguments = (ins Arg<Kopt_SharedMemRef, "", [MemRead, MemWrite]>:$buffer);
  let assemblyFormat = "$buffer attr-dict `:` type($buffer)";
  let hasVerifier = 0;
}

def Kopt_SmemSizeOp : Kopt_Op<"smem.size", [Pure]> {
  let summary = "The size of the kernel's dynamic shared memory, in bytes";
  let description = [{
    Returns the total for the whole kernel, wherever the op appears. `kopt-plan-smem` replaces
    the op with a constant.

    ```mlir
    %bytes = kopt.smem.size : index
    ```
  }];
  let results = (outs Index:$bytes);
  let assemblyFormat = "attr-dict `:` type($bytes)";
  let hasVerifier = 0;
}

def Kopt_SmemFieldOp : Kopt_Op<"smem.field", [Pure]> {
  let summary = "A view of one member of a struct or union";
  let description = [{
    The indices select one struct or union in `view`. For an array member the result is a memref
    of the member's shape, and for any other member a memref of rank 0.

    ```mlir
    %pairs = kopt.smem.alloc : memref<8x!kopt.struct<key: i32, data: memref<4xf32>>, 3>
    %data = kopt.smem.field %pairs[%i] "data"
        : memref<8x!kopt.struct<key: i32, data: memref<4xf32>>, 3> -> memref<4xf32, 3>
    ```
  }];
  let arguments = (ins Kopt_SharedMemRef:$view, Variadic<Index>:$indices, StrAttr:$member);
  let results = (outs Kopt_SharedMemRef:$result);
  let assemblyFormat = "$view (`[` $indices^ `]`)? $member attr-dict `:` type($view) `->` type($result)";
  let extraClassDeclaration = [{
    /// The op must be valid.
    PlacedMember getPlacedMember();
  }];
}

/// An op that addresses a shared buffer through its swizzle. `kopt-plan-smem` copies the
/// buffer's swizzle into `swizzle_bits`, unless the op already has that attribute.
class Kopt_AccessorOp<string mnemonic, list<Trait> traits = []>
    : Kopt_Op<mnemonic, traits> {
  dag pattern = (ins OptionalAttr<DenseI32ArrayAttr>:$swizzle_bits);
}

def Kopt_SmemAddressOp : Kopt_AccessorOp<"smem.address", [Pure]> {
  let summary = "The address of an element";
  let description = [{
    Returns the address of an element, with the buffer's swizzle and a subview's offset applied.
    Use it for the `nvvm` ops that take a pointer: mbarriers, TMA, `ldmatrix` and `stmatrix`. An
    address that is passed to TMA or to a bulk copy is not swizzled, because those take the
    unswizzled start of a row.

    A sub-byte element must start on a byte boundary, and kopt must be able to prove that from
    the indices.

    ```mlir
    %full = kopt.smem.alloc : memref<4xi64, 3>
    %barrier = kopt.smem.address %full[%i] : memref<4xi64, 3>
    ```
  }];
  let arguments = !con((ins Kopt_SharedMemRef:$view, Variadic<Index>:$indices), pattern);
  let results = (outs Kopt_SharedPointer:$address);
  let assemblyFormat = "$view `[` $indices `]` attr-dict `:` type($view)";
}

def Kopt_SmemLoadOp : Kopt_AccessorOp<"smem.load"> {
  let summary = "Load an element, or a vector of them";
  let description = [{
    Applies the buffer's swizzle, unlike `memref.load`, and unpacks sub-byte elements. A vector
    must be contiguous, have a size in bytes that is a power of two, and start at a multiple of
    that size. In a swizzled buffer, a vector has at most 2^M bytes, the unit that the swizzle
    moves.

    ```mlir
    %tile = kopt.smem.alloc {swizzle = 128} : memref<64x64xf16, 3>
    %one = kopt.smem.load %tile[%i, %i] : memref<64x64xf16, 3> -> f16
    ```
  }];
  let arguments = !con((ins Arg<Kopt_SharedMemRef, "", [MemRead]>:$view, Variadic<Index>:$indices), pattern);
  let results = (outs AnyType:$value);
  let assemblyFormat = "$view `[` $indices `]` attr-dict `:` type($view) `->` type($value)";
}

def Kopt_SmemStoreOp : Kopt_AccessorOp<"smem.store"> {
  let summary = "Store an element, or a vector of them";
  let description = [{
    The rules are those of `kopt.smem.load`. A single sub-byte element is stored with atomics,
    so that threads can write neighbouring elements at the same time.

    ```mlir
    %tile = kopt.smem.alloc {swizzle = 128} : memref<64x64xf16, 3>
    %zeros = arith.constant dense<0.0> : vector<8xf16>
    kopt.smem.store %zeros, %tile[%i, %i] : vector<8xf16> -> memref<64x64xf16, 3>
    ```
  }];
  let arguments = !con((ins AnyType:$value, Arg<Kopt_SharedMemRef, "", [MemWrite]>:$view,
                            Variadic<Index>:$indices), pattern);
  let assemblyFormat = "$value `,` $view `[` $indices `]` attr-dict `:` type($value) `->` type($view)";
}

def Kopt_SmemDescriptorOp : Kopt_AccessorOp<"smem.descriptor", [Pure]> {
  let summary = "A matrix descriptor for a swizzled tile";
  let description = [{
    Describes the matrix that starts at the indices. The view's last dimension must be
    contiguous and as wide as the swizzle. The matrix must start at a multiple of 8 rows of the
    buffer, and at a multiple of 16 bytes within its row. A matrix that is wider than one row
    continues along the view's third dimension from the end.

    The descriptor has the format of `tcgen05.mma` on a target with tensor memory, and the
    format of wgmma on any other target.

    ```mlir
    %a = kopt.smem.alloc {swizzle = 128} : memref<4x128x64xbf16, 3>
    %c0 = arith.constant 0 : index
    %descriptor = kopt.smem.descriptor %a[%i, %c0, %c0] : memref<4x128x64xbf16, 3>
    ```
  }];
  let arguments = !con((ins Kopt_SharedMemRef:$view, Variadic<Index>:$indices), pattern);
  let results = (outs I64:$descriptor);
  let assemblyFormat = "$view `[` $indices `]` attr-dict `:` type($view)";
}

//===----------------------------------------------------------------------===//
// Registers
//===----------------------------------------------------------------------===//

/// The effects keep the op in place among the memory accesses around it.
class Kopt_RegOp<string mnemonic> : Kopt_Op<mnemonic, [MemoryEffects<[MemRead, MemWrite]>]> {
  let arguments = (ins Kopt_IntAttr:$count);
  let assemblyFormat = "custom<Count>($count) attr-dict";
}

def Kopt_RegAllocOp : Kopt_RegOp<"reg.alloc"> {
  let summary = "Raise the warpgroup's per-thread register limit";
  let description = [{
    Waits until the block's pool can give each thread `count` registers. Every thread of the
    warpgroup must run the op, and the warpgroup must synchronise before its next register
    change. `kopt-check-registers` proves both. Lowers to `setmaxnreg.inc`.

    Constraints:
    - `count` is a multiple of 8 in [24, 256].

    ```mlir
    kopt.reg.alloc 232
    ```
  }];
}

def Kopt_RegDeallocOp : Kopt_RegOp<"reg.dealloc"> {
  let summary = "Lower the warpgroup's per-thread register limit";
  let description = [{
    Keeps `count` registers for each thread, and returns the others to the block's pool. The
    rules are those of `kopt.reg.alloc`. Lowers to `setmaxnreg.dec`.

    ```mlir
    kopt.reg.dealloc 40
    ```
  }];
}

def Kopt_WarpSpecializeOp : Kopt_Op<"warp_specialize", [NoTerminator, SingleBlock]> {
  let summary = "Give each group of warps its own code and registers";
  let description = [{
    Divides the block into roles, which run at the same time. The roles take the block's warps
    in order. Every thread of the block must run the op. If nothing else sets the kernel's block
    size, the roles set it.

    A role's size is given in `warpgroups` or in `warps`. A role that is sized in warpgroups
    starts at a warpgroup boundary, and any warps that it skips stay idle. A role may have one
    argument: the index of the thread's warpgroup, or warp, within the role.

    `registers` is the role's register count for each thread. With `auto`, kopt chooses the
    count by running ptxas on candidates. A role with no count keeps the registers that it has,
    so an op with no counts works on any target. Roles in the same warpgroup share one count:
    `auto` if any of them asks for it, and otherwise the largest. If any role has a count, the
    block is rounded up to whole warpgroups.

    In generic form, `registers` holds 0 for `auto` and -1 for no count. A role that is sized in
    warps has 0 in `warpgroups`, and its size in the attribute `warps`.

    Threads keep their role's register count after the op. If another `kopt.warp_specialize` can
    run afterwards, the roles end with a block barrier and return to the register count that the
    kernel had at entry.

    Constraints:
    - The sizes of the roles add up to the block size.
    - A kernel that uses `auto` has no other register op.

    `kopt-lower-roles` turns the op into branches and register ops.

    ```mlir
    kopt.warp_specialize
    role "producer" warps 1 registers 40 {
    }
    role "consumer" (%warpgroup) warpgroups 2 registers auto {
    }
    ```
  }];
  let arguments = (ins DenseI32ArrayAttr:$warpgroups, DenseI32ArrayAttr:$registers,
                       OptionalAttr<StrArrayAttr>:$names);
  let regions = (region VariadicRegion<SizedRegion<1>>:$roles);
  let hasCustomAssemblyFormat = 1;
  let extraClassDeclaration = [{
    static constexpr int32_t kAuto = 0, kNoCount = -1;
    /// A discardable attribute, because one more property would change the op's bytecode.
    static constexpr ::llvm::StringLiteral kWarpsAttr = "warps";
    std::optional<::llvm::ArrayRef<int32_t>> getWarps() {
      auto warps = (*this)->getAttrOfType<::mlir::DenseI32ArrayAttr>(kWarpsAttr);
      return warps ? std::optional(warps.asArrayRef()) : std::nullopt;
    }
  }];
}

//===----------------------------------------------------------------------===//
// The launch
//===----------------------------------------------------------------------===//

def Kopt_IndexOp : Kopt_Op<"index", [Pure]> {
  let summary = "The index of the thread, block or cluster, or the size of the grid";
  let description = [{
    `kind` is `thread`, `block` or `cluster` for an index, `blocks` or `clusters` for the size
    of the grid, or `rank` for the block's rank in its cluster. `dimension` is 0 for x, 1 for y
    or 2 for z. With this op, a frontend can avoid the equivalent ops of `gpu` and `nvvm`, whose
    syntax changes between versions of MLIR.

    ```mlir
    %row = kopt.index "block" {dimension = 1}
    ```
  }];
  let arguments = (ins StrAttr:$kind, DefaultValuedAttr<Kopt_IntAttr, "0">:$dimension);
  let results = (outs I32:$index);
  let assemblyFormat = "$kind attr-dict";
}

class Kopt_GridOp<string mnemonic> : Kopt_Op<mnemonic> {
  let assemblyFormat = "attr-dict";
  let hasVerifier = 0;
}

def Kopt_GridReleaseOp : Kopt_GridOp<"grid.release"> {
  let summary = "Let the next grid start before this one has ended";
  let description = [{
    A dependent launch that follows this kernel may start once every block has either run the op
    in one thread or ended. The op orders no memory accesses, so it is safe anywhere, and it is
    usually the kernel's first op. It needs sm_90.

    ```mlir
    kopt.grid.release
    ```
  }];
}

def Kopt_GridWaitOp : Kopt_GridOp<"grid.wait"> {
  let summary = "Wait until the previous grid has ended, and its writes are visible";
  let description = [{
    Blocks the threads that run it, and therefore also any threads that a ring or a barrier
    orders after them. In a launch that is not dependent, the op returns at once. It needs
    sm_90.

    Before the op, a thread may access only the arrays whose arguments are marked
    `{kopt.constant}`. An access to any other array is reported by `kopt run`, and by
    `kopt check` when it is given a launch.

    ```mlir
    kopt.grid.wait
    ```
  }];
}

def Kopt_RequireOp : Kopt_Op<"require"> {
  let summary = "State a precondition of the kernel";
  let description = [{
    States that `condition` holds in every real launch, in each thread that reaches the op.
    kopt's checks skip the launches in which the condition is false, and refuse such a launch if
    you give one. If the condition depends only on scalars, sizes and the grid, Python's
    `launch` tests it and raises `ValueError` with the message.

    The op runs no instruction on the GPU, and the compiler does not optimise on the condition.
    To stop a kernel on the GPU, use `cf.assert`.

    ```mlir
    %is_positive = arith.cmpi sgt, %i, %c0 : index
    kopt.require %is_positive, "i is positive"
    ```
  }];
  let arguments = (ins I1:$condition, StrAttr:$message);
  let assemblyFormat = "$condition `,` $message attr-dict";
}

def Kopt_PrintOp : Kopt_Op<"print"> {
  let summary = "Show values when the kernel runs on the CPU";
  let description = [{
    Under `kopt run`, each thread that reaches the op prints one line: its block index and
    thread index, the label, and the values. A vector is printed in parentheses.

    The op runs no instruction on the GPU. Unlike a call of `gpu.printf`, it therefore does not
    interfere with `wgmma` or with register changes.

    Constraints:
    - Each value is an integer of at most 64 bits, an index, a float of a type that PTX
      supports, or a vector of at most 4096 such elements.

    ```mlir
    kopt.print "row", %i : index
    ```
  }];
  let arguments = (ins StrAttr:$label,
    Variadic<AnyTypeOf<[AnyInteger, Index, AnyFloat, AnyVectorOfAnyRank]>>:$values);
  let assemblyFormat = "$label (`,` $values^ `:` type($values))? attr-dict";
  let hasVerifier = 1;
}

include "kopt/Dialect/IR/KoptWgmmaOps.td"
include "kopt/Dialect/IR/KoptTmemOps.td"
include "kopt/Dialect/IR/KoptRingOps.td"
include "kopt/Dialect/IR/KoptClusterOps.td"

#endif // KOPT_OPS_TD
