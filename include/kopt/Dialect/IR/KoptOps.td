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

/// Any width, so that `{alignment = 128}` and `{alignment = 128 : i32}` both do.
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
    Makes one buffer for each call path that reaches the op. All threads of the
    block get the same buffer. In a loop its contents are undefined at each
    iteration, and carrying it into the next one is an error.

    The size is (highest element offset + 1) x the element's stride in memory.
    Sub-byte elements are packed, and `i1` takes a byte. The alignment is the
    largest of `alignment`, the element's own, the swizzle's period, and what the
    ops that use the buffer need.

    Constraints:
    - Shape, strides and offset are static and not negative, and the size is
      whole bytes.
    - `alignment` is a power of two, at most 1024.
    - `swizzle` is 32, 64 or 128, the TMA and wgmma modes. `swizzle_bits` is
      B, M, S: address bits [M+S, M+S+B) are XORed into bits [M, M+B). S is at
      least B, 2^M at least the element size, and 2^(B+M+S) at most 1024. Only
      one of the two may be given.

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
    Emits no code and no barrier. A later use is an error. Under the layout
    `pack` it ends the life of a buffer whose address has escaped; other buffers
    end at their last use without it. Every thread must run it.

    ```mlir
    %a = kopt.smem.alloc : memref<64xf32, 3>
    kopt.smem.dealloc %a : memref<64xf32, 3>
    ```
  }];
  let arguments = (ins Arg<Kopt_SharedMemRef, "", [MemFree]>:$buffer);
  let assemblyFormat = "$buffer attr-dict `:` type($buffer)";
  let hasVerifier = 0;
}

def Kopt_SmemSizeOp : Kopt_Op<"smem.size", [Pure]> {
  let summary = "The kernel's dynamic shared bytes";
  let description = [{
    The total of the whole kernel, wherever the op stands. `kopt-plan-smem`
    replaces it with a constant.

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
    The indices choose the struct. An array member gives a memref of its shape,
    and any other member a memref of rank 0.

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

/// `kopt-plan-smem` copies the buffer's swizzle into `swizzle_bits`, unless it is
/// given.
class Kopt_AccessorOp<string mnemonic, list<Trait> traits = []>
    : Kopt_Op<mnemonic, traits> {
  dag pattern = (ins OptionalAttr<DenseI32ArrayAttr>:$swizzle_bits);
}

def Kopt_SmemAddressOp : Kopt_AccessorOp<"smem.address", [Pure]> {
  let summary = "The address of an element";
  let description = [{
    Honours the buffer's swizzle and a subview's offset. Use it for the `nvvm`
    ops that take a pointer: mbarriers, TMA, `ldmatrix` and `stmatrix`. An address
    that goes to TMA or to a bulk copy is not swizzled, as those take the place
    where a row starts. A sub-byte element must start a byte, and its indices must
    show that.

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
    Honours the buffer's swizzle, which `memref.load` does not, and sub-byte
    packing. A vector is contiguous, has a power-of-two size, and must start at a
    multiple of that size. It cannot be wider than the swizzle's 2^M bytes.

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
    The rules are those of `kopt.smem.load`. A single sub-byte element is stored
    with atomics, so that threads can write neighbours at the same time.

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
    Describes the matrix that starts at the indices. The last dimension is
    contiguous and as wide as the swizzle. The matrix starts at a multiple of 8
    rows of the buffer, and of 16 bytes within its row. One that is wider than a
    row continues along the third dimension from the end.

    It has the format of the instruction that reads it: `tcgen05.mma`'s on a target
    with tensor memory, and wgmma's on any other.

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
    Waits until the block's pool can give each thread `count` registers. Every
    thread of the warpgroup must run it, and the warpgroup must synchronise
    before its next change. `kopt-check-registers` proves both. Lowers to
    `setmaxnreg.inc`.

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
    Returns the rest to the block's pool. The rules are those of
    `kopt.reg.alloc`. Lowers to `setmaxnreg.dec`.

    ```mlir
    kopt.reg.dealloc 40
    ```
  }];
}

def Kopt_WarpSpecializeOp : Kopt_Op<"warp_specialize", [NoTerminator, SingleBlock]> {
  let summary = "Give each group of warps its own code and registers";
  let description = [{
    The roles take the block's warps in order, and run at the same time. A role
    counts `warpgroups` or `warps`, and may name an argument: the index of the
    warpgroup, or of the warp, within the role. One that counts warpgroups starts at
    a whole warpgroup, and any warps before that stay idle. Every thread of the block
    must run the op. It gives the kernel its block size if nothing else does.

    A count of `auto` is found with ptxas in the loop. A role with no count keeps
    the registers that it has, so an op with no count at all works on any target.
    Roles that share a warpgroup share its count: the largest of theirs, or `auto` if
    one asks for that. If any role has a count, the block is whole warpgroups.

    In generic form `auto` is 0 and no count is -1. A role that counts warps has 0
    in `warpgroups`, and its count in the attribute `warps`.

    Threads keep their role's count after the op. If another such op can follow,
    the roles end with a block barrier and return to the entry count.

    Constraints:
    - The roles add up to the block.
    - A kernel that uses `auto` has no other register op.

    `kopt-lower-roles` turns it into branches and register ops.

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
    /// It is no property, as one more of those would change the op's bytecode.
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
  let summary = "Where the thread stands in its launch";
  let description = [{
    `kind` is `thread`, `block` or `cluster` for an index, `blocks` or `clusters` for
    the grid's size, or `rank` for the block's place in its cluster. `dimension` is 0
    for x, 1 or 2. It spares a frontend the ops of `gpu` and `nvvm`, whose syntax
    changes between versions of MLIR.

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
    A dependent launch that follows may start once a thread of each block has run
    the op, or the block has ended. The op orders no memory, so it is safe anywhere,
    and it is usually the kernel's first. It needs sm_90.

    ```mlir
    kopt.grid.release
    ```
  }];
}

def Kopt_GridWaitOp : Kopt_GridOp<"grid.wait"> {
  let summary = "Wait until the previous grid has ended, and its writes are visible";
  let description = [{
    In a launch that is not dependent it returns at once. It holds the threads that
    run it, and so also those that a ring or a barrier orders after them. Before it,
    a thread may touch only the arrays whose arguments are marked `{kopt.constant}`.
    `kopt run`, and `kopt check` with a launch, report any other. It needs sm_90.

    ```mlir
    kopt.grid.wait
    ```
  }];
}

def Kopt_RequireOp : Kopt_Op<"require"> {
  let summary = "State a precondition of the kernel";
  let description = [{
    Says that `condition` holds in every real launch, in each thread that gets here.
    The check leaves out the launches for which it fails, and refuses a given launch
    that breaks it. Python's `launch` raises `ValueError` with the message, if the
    condition depends only on scalars, sizes and the grid.

    It runs no instruction on the GPU, and the compiler assumes nothing from it. To
    stop a kernel on the GPU, use `cf.assert`.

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
    Under `kopt run`, each thread that gets here prints one line: its block and its
    index, the label, and the values. A vector is printed in parentheses.

    It runs no instruction on the GPU, so it can stand beside `wgmma` and register
    changes, which a call of `gpu.printf` spoils.

    Constraints:
    - Each value is an integer of at most 64 bits, an index, a float that PTX has, or
      a vector of at most 4096 of those.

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
