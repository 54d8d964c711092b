// The producer hands out tiles through a ring of their own, and a tile of -1 ends the consumer.
// Each tile has as many steps as memory says.
//
// DEFINE: %{check} = kopt check - --arch sm_90a 2>&1 | FileCheck %s
// RUN: cat %s | %{check} --check-prefix PROVEN --implicit-check-not=remark --implicit-check-not=warning
// PROVEN: cannot hang on any launch

// RUN: sed 's|memref.store %%none,|memref.store %%c0,|' %s | not kopt check - --arch sm_90a --deny sync-deadlock 2>&1 \
// RUN:   | FileCheck %s --check-prefix HANGS --implicit-check-not='cannot hang'
// HANGS: [sync-deadlock]

// RUN: sed 's|^ *%%skips = .*|%%rare = arith.constant 41 : i32 %%skips = arith.cmpi eq, %%tile, %%rare : i32|' %s \
// RUN:   | %{check} --check-prefixes HANGS,BRANCH --implicit-check-not='cannot hang'

!word = memref<1xi32, 3>
!tile = memref<32xf32, 3>
!jobs = !kopt.ring<2 x (!word)>
!ring = !kopt.ring<3 x (!tile)>
!map = !kopt.tensor_map<1x32xf32>

gpu.module @kernels {
  gpu.func @k(%in: !map, %out: memref<?x32xf32>, %counts: memref<?xi32>, %tiles: i32) kernel {
    %jobs = kopt.ring.alloc {name = "jobs"} : !jobs
    %ring = kopt.ring.alloc {name = "rows"} : !ring
    %i0 = arith.constant 0 : index
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %none = arith.constant -1 : i32
    %lane = gpu.lane_id
    kopt.warp_specialize
    role "consumer" warps 1 {
      scf.while : () -> i32 {
        %job = kopt.ring.wait %jobs : !jobs
        %tile = memref.load %job[%i0] : !word
        kopt.ring.release %jobs : !jobs
        %goes_on = arith.cmpi sge, %tile, %c0 : i32
        scf.condition(%goes_on) %tile : i32
      } do {
      ^bb0(%tile: i32):
        %place = arith.index_castui %tile : i32 to index
        %steps = memref.load %counts[%place] : memref<?xi32>
        scf.for %step = %c0 to %steps step %c1 : i32 {
          %row = kopt.ring.wait %ring : !ring
          %x = memref.load %row[%lane] : !tile
          memref.store %x, %out[%place, %lane] : memref<?x32xf32>
          %skips = arith.constant false
          // BRANCH: :[[@LINE+1]]:{{.*}} remark: {{.*}} could not match this branch of 'consumer' with what 'producer' does
          scf.if %skips {
          } else {
            kopt.ring.release %ring : !ring
          }
        }
        scf.yield
      }
    }
    role "producer" warps 1 {
      scf.for %tile = %c0 to %tiles step %c1 : i32 {
        %job = kopt.ring.acquire %jobs : !jobs
        memref.store %tile, %job[%i0] : !word
        kopt.ring.commit %jobs : !jobs
        %place = arith.index_castui %tile : i32 to index
        %steps = memref.load %counts[%place] : memref<?xi32>
        scf.for %step = %c0 to %steps step %c1 : i32 {
          %row = kopt.ring.acquire %ring : !ring
          kopt.tma.load %in[%step, %c0], %row : !map -> !tile
          kopt.ring.commit %ring : !ring
        }
      }
      %last = kopt.ring.acquire %jobs : !jobs
      memref.store %none, %last[%i0] : !word
      kopt.ring.commit %jobs : !jobs
    }
    gpu.return
  }
}
