// The producer and the consumer each run once for each row. Each case changes a bound.
//
// DEFINE: %{check} = kopt check - --arch sm_90a 2>&1 | FileCheck %s
// DEFINE: %{proven} = %{check} --check-prefix PROVEN --implicit-check-not=remark --implicit-check-not=warning
// PROVEN: cannot hang on any launch

// RUN: cat %s | %{proven}
// RUN: kopt check %s --arch sm_90a --json | FileCheck %s --check-prefix JSON
// JSON-DAG: "hang_free": true
// JSON-DAG: "any_launch": true

// The proof reads the final PTX, and so holds for a launch that is given too.
// RUN: kopt compile %s --arch sm_90a --emit ptx -o %t.ptx
// RUN: kopt check %t.ptx --copy-bytes 0=512 | FileCheck %s --check-prefix PROVEN
// RUN: kopt check %s --arch sm_90a --grid 1 --arg 'in=f32[4,128]' --arg 'out=f32[128]' --arg 'counts=i32[4]:1,2,3,4' \
// RUN:   --arg rows=4 --arg step=1 | FileCheck %s --check-prefix PROVEN

// One number of rows in thousands, which no search would try.
// RUN: sed 's|^ *%%filled = .*|%%shifted = arith.addi %%rows, %%c977 : i32 %%rest = arith.remui %%shifted, %%c4093 : i32 %%is_rare = arith.cmpi eq, %%rest, %%c1 : i32 %%filled = arith.select %%is_rare, %%c1, %%rows : i32|' %s \
// RUN:   | %{check} --check-prefixes RARE,LOOPS --implicit-check-not='cannot hang'
// RARE: warning: {{.*}} wait forever {{.*}} [sync-deadlock]
// RARE: note: in a launch with grid 1, rows=3117;

// The number is in memory.
// RUN: sed 's|^ *%%filled = .*|%%is_rare = arith.cmpi eq, %%count, %%c977 : i32 %%filled = arith.select %%is_rare, %%c1, %%rows : i32|' %s \
// RUN:   | %{check} --check-prefixes MEMORY,LOOPS --implicit-check-not='cannot hang'
// MEMORY: note: in a launch with {{.*}}counts[0]=977

// The bounds are two arguments, until a requirement ties them.
// RUN: sed 's|^ *%%filled = .*|%%filled = arith.addi %%step, %%c0 : i32|' %s | %{check} --check-prefix LOOPS --implicit-check-not='cannot hang'
// RUN: sed 's|^ *%%filled = .*|%%filled = arith.addi %%step, %%c0 : i32 %%same = arith.cmpi eq, %%step, %%rows : i32 kopt.require %%same, "same"|' %s | %{proven}

// A launch that hangs is too long to run, so the remark is all that shows it.
// DEFINE: %{long} = sed 's|^ *%%filled = .*|%%most = arith.constant 1000000000 : i32 %%filled = arith.minsi %%rows, %%most : i32|' %s
// RUN: %{long} | %{check} --check-prefix LOOPS --implicit-check-not='cannot hang' --implicit-check-not=warning
// RUN: %{long} | not kopt check - --arch sm_90a --deny hang-unproven

// Both roles read the count from memory, which must then stay as it is.
// DEFINE: %{loads} = sed 's|to %%[rf][a-z]* step|to %%own_count step|; s|^ *role .*{|& %%own_count = memref.load %%counts[%%i0] : memref<?xi32>|'
// RUN: %{loads} %s | %{proven} --check-prefix TRUSTS
// TRUSTS: assumes while the kernel runs, nothing writes the global memory that its waits depend on
// RUN: %{loads} %s | sed 's|^ *gpu.return|memref.store %%c977, %%counts[%%i0] : memref<?xi32> gpu.return|' \
// RUN:   | %{check} --check-prefix UNPROVEN --implicit-check-not='cannot hang'
// UNPROVEN: remark: cannot prove that no launch hangs

// A step of 0 would never get there.
// RUN: sed 's|step %%c1|step %%step|' %s | %{check} --check-prefix ENDLESS --implicit-check-not='cannot hang'
// ENDLESS: remark: cannot prove that no launch hangs: this loop may never end
// RUN: sed 's|step %%c1|step %%step|; s|^ *kopt.warp_specialize|%%moves = arith.cmpi sgt, %%step, %%c0 : i32 kopt.require %%moves, "step is positive" &|' %s \
// RUN:   | %{proven} --check-prefix OVERFLOW
// OVERFLOW: assumes no loop's counter overflows

// Only one launch reads past the tile, so the kernel cannot hang but is not safe on any launch.
// RUN: sed 's|%%x = memref.load %%tile.%%own.|%%is_rare = arith.cmpi eq, %%row, %%c4093 : i32 %%far = arith.constant 100000 : index %%at = arith.select %%is_rare, %%far, %%own : index %%x = memref.load %%tile[%%at]|' %s \
// RUN:   | %{proven} --implicit-check-not='safe on any launch'

// So with a race that only one round has.
// RUN: sed 's|^ *%%more = .*|& %%is_rare = arith.cmpi eq, %%row, %%c4093 : i32 scf.if %%is_rare { memref.store %%x, %%scratch[%%i0] : !tile }|' %s \
// RUN:   | %{proven} --implicit-check-not='safe on any launch'

!tile = memref<128xf32, 3>
!ring = !kopt.ring<4 x (!tile)>
!map = !kopt.tensor_map<1x128xf32>

gpu.module @kernels {
  gpu.func @sum_rows(%in: !map, %out: memref<128xf32>, %counts: memref<?xi32>, %rows: i32, %step: i32) kernel {
    %ring = kopt.ring.alloc {name = "rows"} : !ring
    %scratch = kopt.smem.alloc {name = "scratch"} : !tile
    %i0 = arith.constant 0 : index
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %c977 = arith.constant 977 : i32
    %c4093 = arith.constant 4093 : i32
    %count = memref.load %counts[%i0] : memref<?xi32>
    %filled = arith.addi %rows, %c0 : i32
    kopt.warp_specialize
    role "consumer" warpgroups 1 {
      %own = gpu.thread_id x
      %zero = arith.constant 0.0 : f32
      // LOOPS: :[[@LINE+1]]:{{.*}} remark: cannot prove that no launch hangs: kopt could not match this loop of 'consumer' with a loop of 'producer' [hang-unproven]
      %sum = scf.for %row = %c0 to %rows step %c1 iter_args(%so_far = %zero) -> f32 : i32 {
        %tile = kopt.ring.wait %ring : !ring
        %x = memref.load %tile[%own] : !tile
        kopt.ring.release %ring : !ring
        %more = arith.addf %so_far, %x : f32
        scf.yield %more : f32
      }
      memref.store %sum, %out[%own] : memref<128xf32>
    }
    role "producer" warps 1 {
      // LOOPS: :[[@LINE+1]]:{{.*}} note: the loop of 'producer' is here
      scf.for %row = %c0 to %filled step %c1 : i32 {
        %tile = kopt.ring.acquire %ring : !ring
        kopt.tma.load %in[%row, %c0], %tile : !map -> !tile
        kopt.ring.commit %ring : !ring
      }
    }
    gpu.return
  }
}
