// Planning twice allocates once, and the plan survives in the IR.
// RUN: kopt %s --kopt-plan-smem --kopt-plan-smem | FileCheck %s --check-prefix PLAN
// RUN: kopt %s --kopt-plan-smem --convert-kopt-to-nvvm -o %t.mlir
// RUN: kopt compile %t.mlir --arch sm_100a | FileCheck %s --check-prefix REPORT
// RUN: kopt compile %s --arch sm_100a --emit ptx -o - | FileCheck %s --check-prefix PTX
// RUN: kopt compile %s --arch sm_100a --html %t.html && FileCheck %s --check-prefix PAGE < %t.html

// PLAN: kopt.tmem_plan = #kopt.tmem_plan<[{{.*}}"left", offset = 0, size = 8{{.*}}"sums", offset = 16, size = 256
// PLAN: arith.constant 512 : index
// PLAN: tcgen05.alloc
// PLAN-NOT: tcgen05.alloc
// PLAN: kopt.tmem.alloc in %{{.*}} {name = "sums", offset = 16 : i64}
// PLAN: kopt.tmem.mma {{.*}} {by_thread}

// REPORT: tensor memory 512 columns
// REPORT: sync safe
// REPORT: 16 256 16 sums

// Sums of f32 (1 << 4) from bf16 (1 << 7, 1 << 10), with N = 256 (32 << 17) and M = 128 (8 << 24).
// PTX: mov.b32 [[SHAPE:%r[0-9]+]], [[#0x08400490]];
// PTX: tcgen05.mma.cta_group::1.kind::f16 [%r{{[0-9]+}}], [%r{{[0-9]+}}], %rd{{[0-9]+}}, [[SHAPE]], p;
// PTX-NOT: tcgen05.mma
// PTX: tcgen05.commit
// PTX: tcgen05.dealloc

// PAGE: Tensor memory
// PAGE: sums: 256 columns at 16

gpu.module @kernels {
  gpu.func @k() kernel attributes {known_block_size = array<i32: 128, 1, 1>} {
    %a = kopt.tmem.alloc {name = "left"} : memref<128x16xbf16, 6>
    %b = kopt.smem.alloc {swizzle = 32} : memref<256x16xbf16, 3>
    %sums = kopt.tmem.alloc {name = "sums"} : memref<128x256xf32, 6>
    kopt.tmem.mma %a, %b, %sums
        : memref<128x16xbf16, 6>, memref<256x16xbf16, 3> -> memref<128x256xf32, 6>
    kopt.tmem.wait
    gpu.return
  }
}
