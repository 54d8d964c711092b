// Inputs that stock MLIR gets wrong in silence. Those that kopt refuses are in
// Transforms/*-invalid.mlir.

// RUN: rm -rf %t && split-file %s %t && cd %t

//--- dynamic.mlir
// RUN: %kopt-compile dynamic.mlir --emit ptx | FileCheck %s --check-prefix DYNAMIC
// DYNAMIC: .extern .shared .align 16 .b8 kopt_smem[];
// DYNAMIC: st.shared
gpu.module @m {
  gpu.func @k(%x: i8, %i: index) kernel {
    %all = gpu.dynamic_shared_memory : memref<?xi8, 3>
    memref.store %x, %all[%i] : memref<?xi8, 3>
    gpu.return
  }
}

//--- debug.mlir
// RUN: %kopt-compile debug.mlir --emit ptx | FileCheck %s --check-prefix DEBUG
// DEBUG: .target sm_90a{{$}}
// DEBUG: .loc 1 7 9
// DEBUG-NEXT: setmaxnreg
#file = #llvm.di_file<"frontend.py" in "">
#unit = #llvm.di_compile_unit<id = distinct[0]<>, sourceLanguage = DW_LANG_C, file = #file, isOptimized = false, emissionKind = Full>
#scope = #llvm.di_subprogram<id = distinct[1]<>, compileUnit = #unit, scope = #file, name = "k", file = #file, subprogramFlags = Definition, type = #llvm.di_subroutine_type<>>
gpu.module @m {
  llvm.func @k() attributes {nvvm.kernel, nvvm.reqntid = array<i32: 384>} {
    kopt.reg.dealloc 40 loc(fused<#scope>["frontend.py":7:9])
    llvm.return loc(fused<#scope>["frontend.py":8:9])
  } loc(fused<#scope>["frontend.py":1:1])
}

//--- byval.mlir
// RUN: %kopt-compile byval.mlir --emit ptx | FileCheck %s --check-prefix BYVAL --implicit-check-not .local
// BYVAL: .param .align 64 .b8 k_param_5[128]
// BYVAL: .param .align 64 .b8 k_param_6[128]
!map = !llvm.array<128 x i8>
gpu.module @m {
  gpu.func @k(%first: memref<4xf32>, %a: !llvm.ptr {llvm.byval = !map},
              %b: !llvm.ptr {llvm.byval = !map, llvm.align = 64, nvvm.grid_constant}) kernel {
    nvvm.prefetch tensormap, %a : !llvm.ptr
    nvvm.prefetch tensormap, %b : !llvm.ptr
    gpu.return
  }
}

//--- attributions.mlir
// RUN: %kopt-compile attributions.mlir --emit ptx | FileCheck %s --check-prefix STATIC
// STATIC-DAG: .shared .align 4 .b8 {{.*}}[12];
// STATIC-DAG: .shared .align 16 .b8 {{.*}}[4220];
!small = memref<3xf32, #gpu.address_space<workgroup>>
!padded = memref<32x32xf32, strided<[33, 1]>, #nvvm.memory_space<shared>>
gpu.module @m {
  gpu.func @k(%out: memref<4xf32>, %i: index, %j: index) workgroup(%a: !small, %b: !padded) kernel {
    %x = memref.load %out[%i] : memref<4xf32>
    memref.store %x, %a[%i] : !small
    memref.store %x, %b[%i, %j] : !padded
    gpu.barrier
    %y = memref.load %a[%j] : !small
    %z = memref.load %b[%j, %i] : !padded
    %sum = arith.addf %y, %z : f32
    memref.store %sum, %out[%i] : memref<4xf32>
    gpu.return
  }
}

//--- unsized.mlir
// RUN: not %kopt-compile unsized.mlir 2>&1 | FileCheck %s --check-prefix UNSIZED
// UNSIZED: unsized.mlir:{{[0-9]+}}:{{[0-9]+}}: error: a buffer's shape must be static
gpu.module @m {
  gpu.func @k() workgroup(%a: memref<?xf32, #gpu.address_space<workgroup>>) kernel {
    gpu.return
  }
}

//--- bounds.mlir
// Two bounds that agree give one directive, and a module's own target one object.
// RUN: %kopt-compile bounds.mlir --emit ptx | FileCheck %s --check-prefix BOUNDS --implicit-check-not .maxntid
// RUN: %kopt-compile bounds.mlir --emit mlir | grep -o '#gpu.object' | count 1
// BOUNDS: .reqntid 128, 1, 1
gpu.module @m [#nvvm.target<chip = "sm_90a">] {
  gpu.func @k() kernel attributes {known_block_size = array<i32: 128, 1, 1>, nvvm.reqntid = array<i32: 128, 1, 1>} {
    gpu.return
  }
}

//--- nvgpu.mlir
// An mbarrier takes no static memory, and a packed vector is addressed in bits.
// RUN: %kopt-compile nvgpu.mlir | FileCheck %s --check-prefix NVGPU
// NVGPU: 0 B static + 48 B dynamic
!group = !nvgpu.mbarrier.group<memorySpace = #gpu.address_space<workgroup>, num_barriers = 2>
gpu.module @m {
  gpu.func @k(%i: index, %four: vector<4xi4>) kernel {
    %barriers = nvgpu.mbarrier.create -> !group
    nvgpu.mbarrier.init %barriers[%i], %i : !group
    %packed = memref.alloca() : memref<64xi4, 3>
    vector.store %four, %packed[%i] : memref<64xi4, 3>, vector<4xi4>
    gpu.return
  }
}

//--- empty.mlir
// RUN: not %kopt-compile empty.mlir 2>&1 | FileCheck %s --check-prefix EMPTY
// EMPTY: error: the input has no kernel [no-kernel]

//--- layout.mlir
// Stock MLIR folds this address with an i64 that is aligned to 4 bytes.
// RUN: %kopt-compile layout.mlir --emit ptx | FileCheck %s --check-prefix LAYOUT
// LAYOUT: st.volatile.shared.b64 [{{.*}}pairs+24]
!pairs = !llvm.array<4 x struct<(i32, i64)>>
gpu.module @m {
  llvm.mlir.global internal @pairs() {addr_space = 3 : i32} : !pairs
  gpu.func @k(%x: i64) kernel {
    %start = llvm.mlir.addressof @pairs : !llvm.ptr<3>
    %member = llvm.getelementptr %start[0, 1, 1] : (!llvm.ptr<3>) -> !llvm.ptr<3>, !pairs
    llvm.store volatile %x, %member : i64, !llvm.ptr<3>
    gpu.return
  }
}

//--- unmarked.mlir
// Stock MLIR deletes assembly that does not declare its side effect.
// RUN: %kopt-compile unmarked.mlir --emit ptx | FileCheck %s --check-prefix UNMARKED
// UNMARKED: bar.sync 3;
gpu.module @m {
  gpu.func @k() kernel {
    llvm.inline_asm "bar.sync 3;", "" : () -> ()
    gpu.return
  }
}
