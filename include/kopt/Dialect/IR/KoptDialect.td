//===- KoptDialect.td - The kopt dialect and its types -----*- tablegen -*-===//

#ifndef KOPT_DIALECT_TD
#define KOPT_DIALECT_TD

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/BuiltinTypeInterfaces.td"
include "mlir/IR/OpBase.td"

def Kopt_Dialect : Dialect {
  let name = "kopt";
  let cppNamespace = "::kopt";
  let summary = "Memory, pipeline and register ops for NVIDIA GPUs";
  let description = [{
    The ops work in `gpu.func`, `gpu.launch` bodies, `llvm.func` kernels and device functions.
    Shared memory is memory space `3` or `#gpu.address_space<workgroup>`, and tensor memory is
    space `6`.

    The ops use only builtin attributes, so a frontend on another version of MLIR can build them
    in generic form. An attribute that an op does not define is an error, unless its name has a
    dialect prefix.

    Sizes can be computed from [parameters](cli.md), which `--param` sets.

    `{kopt.constant}` on a kernel's array, pointer or tensor map promises that no kernel writes
    the array while this kernel may be running. Such an array may be read before
    `kopt.grid.wait`.

    A kernel chooses the layout of its buffers with `kopt.smem_layout = "bump"` or `"pack"`. The
    passes record `kopt.smem_plan`, `kopt.tmem_plan`, `kopt.roles` and `kopt.signature` on the
    kernel for later passes. The result of a check is never read from an attribute.

    `kopt.allow` and `kopt.deny` on the module are lists of finding ids, like those of the
    options `--allow` and `--deny`. An unknown id is an error. `kopt compile`, `kopt check` and
    `kopt-prepare` discard an input's `kopt.allow`, so that a file cannot suppress its own
    findings.
  }];
  let dependentDialects = ["::mlir::LLVM::LLVMDialect"];
  let hasOperationAttrVerify = 1;
  let extraClassDeclaration = [{
    /// Null if each `#kopt.param` keeps the value that its file gives it.
    Parameters *parameters = nullptr;

    ::mlir::Type parseType(::mlir::DialectAsmParser &parser) const override;
    void printType(::mlir::Type type, ::mlir::DialectAsmPrinter &printer) const override;
    ::mlir::Attribute parseAttribute(::mlir::DialectAsmParser &parser,
                                     ::mlir::Type type) const override;
    void printAttribute(::mlir::Attribute attribute,
                        ::mlir::DialectAsmPrinter &printer) const override;

  private:
    void registerAttributes();
  }];
}

class Kopt_Aggregate<string name, string keyword>
    : TypeDef<Kopt_Dialect, name, [MemRefElementTypeInterface]> {
  let mnemonic = keyword;
  let parameters = (ins ArrayRefParameter<"::kopt::Member">:$members);
  let hasCustomAssemblyFormat = 1;
  let genVerifyDecl = 1;
}

def Kopt_StructType : Kopt_Aggregate<"Struct", "struct"> {
  let summary = "A struct, whose members are laid out as in C";
  let description = [{
    A member is a number, a vector, another struct or union, or a static memref
    of those. `align` raises its alignment, as `alignas` does, and `swizzle`
    gives it a hardware swizzle. The size is padded to the largest alignment.

    ```mlir
    %stages = kopt.smem.alloc : memref<4x!kopt.struct<
        tile: memref<64x64xf16> swizzle 128, full: i64, scale: f32 align 16>, 3>
    ```
  }];
}

def Kopt_UnionType : Kopt_Aggregate<"Union", "union"> {
  let summary = "A union, whose members all start at offset 0";
  let description = [{
    A union shares bytes between buffers by hand. The kernel must order the uses of the members
    itself.

    ```mlir
    %scratch = kopt.smem.alloc
        : memref<!kopt.union<in: memref<256xf16>, out: memref<256xf32>>, 3>
    ```
  }];
}

def Kopt_RingType : TypeDef<Kopt_Dialect, "Ring"> {
  let mnemonic = "ring";
  let summary = "Stages of buffers that producers fill and consumers read in turn";
  let description = [{
    A ring has 1 to 32 stages, and each stage holds one tile for each member. A member is a
    static, row-major memref in shared or tensor memory, and may have a name. A member takes its
    swizzle from the tensor maps that load or store it, or else from `swizzle`.

    ```mlir
    %ring = kopt.ring.alloc : !kopt.ring<4 x (a: memref<128x64xbf16, 3> swizzle 128, memref<128xf32, 3>)>
    ```
  }];
  let parameters = (ins "int64_t":$stages, ArrayRefParameter<"::kopt::Member">:$members);
  let hasCustomAssemblyFormat = 1;
  let genVerifyDecl = 1;
}

def Kopt_TensorMapType : TypeDef<Kopt_Dialect, "TensorMap"> {
  let mnemonic = "tensor_map";
  let summary = "A kernel argument that tells TMA how to move boxes of an array";
  let description = [{
    `!kopt.tensor_map<128x64xbf16, swizzle = 128>` moves boxes of 128 rows of 64 elements. The
    argument is passed by value, as a `CUtensorMap`. The report records the type, so Python's
    `launch` can build the map from a plain array.

    Constraints:
    - The box has 1 to 5 sizes, each at most 256, in the order of the array's dimensions.
    - A row of the box is a multiple of 16 bytes, and as wide as the swizzle if there
      is one.
  }];
  let parameters = (ins ArrayRefParameter<"int64_t">:$box, "::mlir::Type":$element, "int64_t":$swizzle);
  let hasCustomAssemblyFormat = 1;
  let genVerifyDecl = 1;
}

#endif // KOPT_DIALECT_TD
