// RUN: kopt run %s --arch sm_90a --grid 1,2 --arg x=1.5 --quiet 2>%t | FileCheck %s --match-full-lines
// RUN: FileCheck %s --check-prefix=REMARK < %t
// The GPU's code has no trace of a print.
// RUN: %if nvdisasm %{ %kopt-compile %s --kernel show --emit sass | FileCheck %s --check-prefix=SASS %}

// CHECK:      block (0, 0), thread 0: {$0} 100% = 1.5, 0, -3, 1
// CHECK-NEXT: block (0, 0), thread 1: {$0} 100% = 1.5, 1, -3, 1
// CHECK-NEXT: block (0, 0), thread 0: tile = ( ( 0.1, 2 ), ( -inf, 4 ) )
// CHECK:      block (0, 0), thread 0: here
// CHECK:      block (0, 0), thread 1: ( 448, -0.5 )
// CHECK:      block (0, 1), thread 1: ( 448, -0.5 )
// REMARK: remark: only `kopt run` shows what vector.print prints [print-not-on-gpu]
// SASS-NOT: CALL
// SASS: EXIT

gpu.module @kernels {
  gpu.func @show(%x: f32) kernel attributes {known_block_size = array<i32: 2, 1, 1>} {
    %thread = gpu.thread_id x
    %small = arith.constant -3 : i8
    %true = arith.constant true
    %tile = arith.constant dense<[[0.1, 2.0], [0xFC00, 4.0]]> : vector<2x2xf16>
    %narrow = arith.constant dense<[448.0, -0.5]> : vector<2xf8E4M3FN>
    kopt.print "{$0} 100%", %x, %thread, %small, %true : f32, index, i8, i1
    kopt.print "tile", %tile : vector<2x2xf16>
    kopt.print "here"
    vector.print %narrow : vector<2xf8E4M3FN>
    gpu.return
  }
}
