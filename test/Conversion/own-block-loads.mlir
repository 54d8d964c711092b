// RUN: kopt compile %s --arch sm_120a --emit ptx -o - --allow barrier-misuse | FileCheck %s --implicit-check-not=shared::cluster
// RUN: kopt compile %s --arch sm_121a --allow barrier-misuse --require-setmaxnreg k -o %t
// RUN: kopt compile %s --arch sm_110a --allow barrier-misuse --require-setmaxnreg k -o %t

// On sm_120 a load to shared::cluster is a call, for which ptxas drops setmaxnreg.

!tile = memref<1x128xf32, 3>
!ring = !kopt.ring<2 x (!tile)>
!map = !kopt.tensor_map<1x128xf32>
!descriptor = !nvgpu.tensormap.descriptor<tensor = !tile, swizzle = none, l2promo = none, oob = zero, interleave = none>
!group = !nvgpu.mbarrier.group<memorySpace = #gpu.address_space<workgroup>>

gpu.module @kernels {
  gpu.func @k(%map: !map, %descriptor: !descriptor, %in: !llvm.ptr<1>, %x: i32, %flag: i1) kernel {
    %ring = kopt.ring.alloc : !ring
    %own = kopt.smem.alloc : !tile
    %group = nvgpu.mbarrier.create -> !group
    %c0 = arith.constant 0 : index
    kopt.warp_specialize
    role warpgroups 2 registers 232 {
      %tile = kopt.ring.wait %ring : !ring
      kopt.ring.release %ring : !ring
    }
    role warpgroups 1 registers 40 {
      %tile = kopt.ring.acquire %ring : !ring
      // CHECK-DAG: cp.async.bulk.tensor.2d.shared::cta.global
      kopt.tma.load %map[%x, %x], %tile : !map -> !tile
      kopt.ring.commit %ring : !ring
      %data = llvm.load %in : !llvm.ptr<1> -> i1
      scf.if %data {
        // CHECK-DAG: cp.async.bulk.tensor.2d.shared::cta.global
        nvgpu.tma.async.load %descriptor[%c0, %c0], %group[%c0] to %own, predicate = %flag : !descriptor, !group -> !tile
        %start = kopt.smem.address %own[%c0, %c0] : !tile
        %to = llvm.addrspacecast %start : !llvm.ptr<3> to !llvm.ptr<7>
        // CHECK-DAG: cp.async.bulk.shared::cta.global
        nvvm.cp.async.bulk.shared.cluster.global %to, %in, %start, %x : !llvm.ptr<7>, !llvm.ptr<1>
      }
    }
    gpu.return
  }
}
