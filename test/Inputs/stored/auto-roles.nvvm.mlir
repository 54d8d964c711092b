module attributes {gpu.container_module} {
  gpu.module @kernels [#nvvm.target<O = 3, chip = "sm_90a", verifyTarget = false>] {
    llvm.mlir.global external @kopt_smem() {addr_space = 3 : i32, alignment = 4 : i64} : !llvm.array<0 x i8>
    llvm.func @stored(%arg0: !llvm.ptr, %arg1: !llvm.ptr, %arg2: i64, %arg3: i64, %arg4: i64) attributes {gpu.kernel, kopt.pool = {verdict = "safe", warpgroups = [array<i32: 168>, array<i32: 168>, array<i32: 168>]}, kopt.roles = {registers = array<i32: 0, 0>, warpgroups = array<i32: 1, 2>}, kopt.signature = {bare_pointers = false, types = [memref<384xf32>]}, kopt.smem_plan = {alignment = 4 : i64, buffers = [{alignment = 4 : i64, at = "auto-roles.mlir:3:13", lifetime = array<i32: 23, 29>, name = "tile", offset = 0 : i64, size = 1536 : i64}], bytes = 1536 : i64, layout = "bump"}, nvvm.kernel, nvvm.minctasm = 1 : i32, nvvm.reqntid = array<i32: 384, 1, 1>} {
      %0 = llvm.mlir.poison : !llvm.struct<(ptr, ptr, i64, array<1 x i64>, array<1 x i64>)>
      %1 = llvm.insertvalue %arg0, %0[0] : !llvm.struct<(ptr, ptr, i64, array<1 x i64>, array<1 x i64>)> 
      %2 = llvm.insertvalue %arg1, %1[1] : !llvm.struct<(ptr, ptr, i64, array<1 x i64>, array<1 x i64>)> 
      %3 = llvm.insertvalue %arg2, %2[2] : !llvm.struct<(ptr, ptr, i64, array<1 x i64>, array<1 x i64>)> 
      %4 = llvm.insertvalue %arg3, %3[3, 0] : !llvm.struct<(ptr, ptr, i64, array<1 x i64>, array<1 x i64>)> 
      %5 = llvm.insertvalue %arg4, %4[4, 0] : !llvm.struct<(ptr, ptr, i64, array<1 x i64>, array<1 x i64>)> 
      %6 = llvm.mlir.constant(1 : i32) : i32
      %7 = llvm.mlir.constant(32 : i32) : i32
      %8 = llvm.mlir.constant(0 : i32) : i32
      %9 = llvm.mlir.constant(128 : i32) : i32
      %10 = llvm.mlir.constant(1 : i64) : i64
      %11 = llvm.mlir.constant(384 : i64) : i64
      %12 = llvm.mlir.constant(0 : i64) : i64
      %13 = llvm.mlir.poison : !llvm.struct<(ptr<3>, ptr<3>, i64, array<1 x i64>, array<1 x i64>)>
      %14 = llvm.mlir.addressof @kopt_smem : !llvm.ptr<3>
      %15 = llvm.insertvalue %14, %13[0] : !llvm.struct<(ptr<3>, ptr<3>, i64, array<1 x i64>, array<1 x i64>)> 
      %16 = llvm.insertvalue %14, %15[1] : !llvm.struct<(ptr<3>, ptr<3>, i64, array<1 x i64>, array<1 x i64>)> 
      %17 = llvm.insertvalue %12, %16[2] : !llvm.struct<(ptr<3>, ptr<3>, i64, array<1 x i64>, array<1 x i64>)> 
      %18 = llvm.insertvalue %11, %17[3, 0] : !llvm.struct<(ptr<3>, ptr<3>, i64, array<1 x i64>, array<1 x i64>)> 
      %19 = llvm.insertvalue %10, %18[4, 0] : !llvm.struct<(ptr<3>, ptr<3>, i64, array<1 x i64>, array<1 x i64>)> 
      %20 = nvvm.read.ptx.sreg.tid.x : i32
      %21 = llvm.sext %20 : i32 to i64
      %22 = nvvm.read.ptx.sreg.tid.z : i32
      %23 = llvm.sext %22 : i32 to i64
      %24 = nvvm.read.ptx.sreg.ntid.y : i32
      %25 = llvm.sext %24 : i32 to i64
      %26 = llvm.mul %23, %25 : i64
      %27 = nvvm.read.ptx.sreg.tid.y : i32
      %28 = llvm.sext %27 : i32 to i64
      %29 = llvm.add %26, %28 : i64
      %30 = nvvm.read.ptx.sreg.ntid.x : i32
      %31 = llvm.sext %30 : i32 to i64
      %32 = llvm.mul %29, %31 : i64
      %33 = nvvm.read.ptx.sreg.tid.x : i32
      %34 = llvm.sext %33 : i32 to i64
      %35 = llvm.add %32, %34 : i64
      %36 = llvm.trunc %35 : i64 to i32
      %37 = llvm.udiv %36, %9 : i32
      %38 = llvm.mlir.constant(1 : i32) : i32
      %39 = llvm.mlir.constant(-1 : i32) : i32
      %40 = llvm.mlir.constant(32 : i32) : i32
      %41 = llvm.sub %40, %7 : i32
      %42 = llvm.lshr %39, %41 : i32
      %43 = llvm.sub %7, %38 : i32
      %44 = nvvm.shfl.sync  idx %42, %37, %8, %43 : i32 -> i32
      %45 = llvm.icmp "ult" %44, %6 : i32
      llvm.cond_br %45, ^bb1, ^bb2
    ^bb1:  // pred: ^bb0
      llvm.inline_asm has_side_effects "setmaxnreg.inc.sync.aligned.u32 168; // kopt role 0", "~{memory}"  : () -> ()
      %46 = llvm.extractvalue %5[1] : !llvm.struct<(ptr, ptr, i64, array<1 x i64>, array<1 x i64>)> 
      %47 = llvm.getelementptr inbounds|nuw %46[%21] : (!llvm.ptr, i64) -> !llvm.ptr, f32
      %48 = llvm.load %47 : !llvm.ptr -> f32
      %49 = llvm.extractvalue %19[1] : !llvm.struct<(ptr<3>, ptr<3>, i64, array<1 x i64>, array<1 x i64>)> 
      %50 = llvm.getelementptr inbounds|nuw %49[%21] : (!llvm.ptr<3>, i64) -> !llvm.ptr<3>, f32
      llvm.store %48, %50 : f32, !llvm.ptr<3>
      nvvm.barrier0
      llvm.br ^bb3
    ^bb2:  // pred: ^bb0
      llvm.inline_asm has_side_effects "setmaxnreg.inc.sync.aligned.u32 168; // kopt role 1", "~{memory}"  : () -> ()
      nvvm.barrier0
      %51 = llvm.extractvalue %19[1] : !llvm.struct<(ptr<3>, ptr<3>, i64, array<1 x i64>, array<1 x i64>)> 
      %52 = llvm.getelementptr inbounds|nuw %51[%21] : (!llvm.ptr<3>, i64) -> !llvm.ptr<3>, f32
      %53 = llvm.load %52 : !llvm.ptr<3> -> f32
      %54 = llvm.extractvalue %5[1] : !llvm.struct<(ptr, ptr, i64, array<1 x i64>, array<1 x i64>)> 
      %55 = llvm.getelementptr inbounds|nuw %54[%21] : (!llvm.ptr, i64) -> !llvm.ptr, f32
      llvm.store %53, %55 : f32, !llvm.ptr
      llvm.br ^bb3
    ^bb3:  // 2 preds: ^bb1, ^bb2
      llvm.return
    }
  }
}
