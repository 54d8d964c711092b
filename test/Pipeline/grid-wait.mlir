// RUN: %kopt-compile %s --emit sass -o %t
// RUN: FileCheck %s --check-prefix PLAIN < %t
// RUN: FileCheck %s --check-prefix ASSEMBLY < %t
// RUN: FileCheck %s --check-prefix CALLEE < %t
// RUN: FileCheck %s --check-prefix TWICE < %t

// ACQBULK is the wait, and ptxas moves an LDG with CONSTANT above it.

gpu.module @kernels {
  llvm.func @read(%in: !llvm.ptr<1> {llvm.noalias, llvm.readonly}) -> i32 {
    %x = llvm.load %in invariant : !llvm.ptr<1> -> i32
    llvm.return %x : i32
  }

  // PLAIN: .text.without_a_wait:
  // PLAIN: LDG.E.CONSTANT
  llvm.func @without_a_wait(%in: !llvm.ptr<1> {llvm.noalias}, %out: !llvm.ptr<1>) attributes {nvvm.kernel} {
    %x = llvm.load %in : !llvm.ptr<1> -> i32
    llvm.store %x, %out : i32, !llvm.ptr<1>
    llvm.return
  }

  // ASSEMBLY: .text.in_assembly:
  // ASSEMBLY: ACQBULK
  // ASSEMBLY-NOT: CONSTANT
  // ASSEMBLY: LDG.E R
  llvm.func @in_assembly(%in: !llvm.ptr<1>, %out: !llvm.ptr<1>) attributes {nvvm.kernel} {
    llvm.inline_asm has_side_effects "griddepcontrol.wait;", "" : () -> ()
    %x = llvm.inline_asm "ld.global.nc.u32 $0, [$1];", "=r,l" %in : (!llvm.ptr<1>) -> i32
    llvm.store %x, %out : i32, !llvm.ptr<1>
    llvm.return
  }

  // CALLEE: .text.in_a_callee:
  // CALLEE: ACQBULK
  // CALLEE-NOT: CONSTANT
  // CALLEE: LDG.E R
  llvm.func @in_a_callee(%in: !llvm.ptr<1>, %out: !llvm.ptr<1>) attributes {nvvm.kernel} {
    nvvm.griddepcontrol wait
    %x = llvm.call @read(%in) : (!llvm.ptr<1>) -> i32
    llvm.store %x, %out : i32, !llvm.ptr<1>
    llvm.return
  }

  // The load after the wait is not merged with the one before.
  // TWICE: .text.twice:
  // TWICE: LDG.E R
  // TWICE: ACQBULK
  // TWICE-NOT: CONSTANT
  // TWICE: LDG.E R
  llvm.func @twice(%in: !llvm.ptr<1> {llvm.noalias}, %out: !llvm.ptr<1>) attributes {nvvm.kernel} {
    %x = llvm.load %in : !llvm.ptr<1> -> i32
    nvvm.griddepcontrol wait
    %y = llvm.load %in : !llvm.ptr<1> -> i32
    %sum = llvm.add %x, %y : i32
    llvm.store %sum, %out : i32, !llvm.ptr<1>
    llvm.return
  }
}
