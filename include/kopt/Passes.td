//===- Passes.td - kopt's passes ---------------------------*- tablegen -*-===//

#ifndef KOPT_PASSES_TD
#define KOPT_PASSES_TD

include "mlir/Pass/PassBase.td"

class KoptPass<string name> : Pass<name, "::mlir::ModuleOp"> {
  let dependentDialects = [
    "::kopt::KoptDialect", "::mlir::arith::ArithDialect", "::mlir::gpu::GPUDialect",
    "::mlir::LLVM::LLVMDialect", "::mlir::memref::MemRefDialect", "::mlir::NVVM::NVVMDialect",
    "::mlir::cf::ControlFlowDialect", "::mlir::scf::SCFDialect", "::mlir::vector::VectorDialect"];
}

defvar kArch = Option<"arch", "arch", "std::string", "",
                      "The target, if the gpu.module names none">;
defvar kPtxas = Option<"ptxas", "ptxas", "std::string", "", "The ptxas to run">;
defvar kPtxasArguments = ListOption<"ptxasArguments", "ptxas-args", "std::string",
                                    "Extra arguments for ptxas">;

def Prepare : KoptPass<"kopt-prepare"> {
  let summary = "Gather all kernels into one gpu.module, and check the input";
  let description = [{
    Flattens nested modules, outlines each `gpu.launch` with its attributes, merges the
    `gpu.module`s and attaches the target. The pass refuses input that would abort or be
    miscompiled later: names that are not valid in PTX, impossible block sizes, misspelt
    attributes, inline assembly that disagrees with its constraints, conflicting targets, and a
    module with no kernel.
  }];
  let options = [
    kArch,
    ListOption<"block", "block", "unsigned", "The block size of kernels that state none">,
    ListOption<"link", "link", "std::string", "MLIR files of device code to merge in">,
    ListOption<"allow", "allow", "std::string", "Errors that later passes lower to warnings">,
    ListOption<"deny", "deny", "std::string", "Warnings that later passes raise to errors">];
}

def LowerRings : KoptPass<"kopt-lower-rings"> {
  let summary = "Turn rings and TMA ops into buffers, mbarriers and copies";
  let description = [{
    Lowers the ring and TMA ops, and reports each misuse at the offending op. The pass emits the
    allocation of tensor memory, and picks the thread that issues each `kopt.tmem.mma`. It also
    lowers tensor maps, `kopt.cluster.reduce`, `kopt.tmem.wait`, `kopt.index`, the `kopt.grid`
    ops, `kopt.wgmma.commit`, `kopt.wgmma.coordinates` and `kopt.wgmma.store_global`. A later pass
    that is run alone, on IR that still has these ops, lowers them first.
  }];
  let options = [Option<"waitLimitMs", "wait-limit", "unsigned", "0",
                        "Milliseconds after which a wait traps with its ring's name; 0 for never">];
}

def LowerRoles : KoptPass<"kopt-lower-roles"> {
  let summary = "Turn kopt.warp_specialize into branches and register ops";
  let description = [{
    A role with `registers auto` gets a provisional count that fits the register pool, and
    `kopt-assemble` later searches for a better one. A later pass
    that is run alone, on IR that still has these ops, lowers them first.
  }];
  let options = [kPtxasArguments];
}

defvar kLayout = Option<"layout", "layout", "std::string", "\"bump\"",
                        "bump or pack, for kernels that do not choose">;

def PlanSmem : KoptPass<"kopt-plan-smem"> {
  let summary = "Give each buffer in shared and in tensor memory its offset";
  let description = [{
    A shorthand for a part of the pipeline. It runs
    `kopt-inline-into-kernels`, `kopt-lower-rings`, `kopt-adopt-globals`,
    `kopt-adopt-smem`, `kopt-propagate-swizzles`, `kopt-check-smem-uses`, `kopt-check-swizzles`,
    `kopt-check-wgmma`, `kopt-check-tmem-uses`, `kopt-expand-wgmma-store`, `kopt-place-buffers`
    and `kopt-size-launches`. The total size of dynamic shared memory replaces `kopt.smem.size`,
    and is recorded in each launch and in the report.
  }];
  let options = [kArch, kLayout];
}

def InlineIntoKernels : KoptPass<"kopt-inline-into-kernels"> {
  let summary = "Inline the functions that handle shared buffers";
  let description = [{
    After inlining, each call path has its own buffers, at constant offsets. In a kernel that
    uses wgmma the pass inlines every call, because any call makes ptxas serialise the wgmmas.
  }];
}

def ExpandWgmmaStore : KoptPass<"kopt-expand-wgmma-store"> {
  let summary = "Turn kopt.wgmma.store into stmatrix ops or plain stores";
}

def AdoptGlobals : KoptPass<"kopt-adopt-globals"> {
  let summary = "Give shared globals their true size, and store their initial values";
  let description = [{
    The contents of shared memory are undefined at launch. So each kernel that uses a global
    with an initial value gets code at its start that copies the value in, followed by a
    barrier.
  }];
}

def AdoptSmem : KoptPass<"kopt-adopt-smem"> {
  let summary = "Turn upstream's shared allocations into kopt.smem.alloc";
  let description = [{
    The pass also turns upstream's loads and stores of packed (sub-byte) elements into
    `kopt.smem.load` and `kopt.smem.store`.
  }];
}

def PropagateSwizzles : KoptPass<"kopt-propagate-swizzles"> {
  let summary = "Copy swizzles from tensor maps to buffers, and from buffers to their accesses";
}

def CheckSmemUses : KoptPass<"kopt-check-smem-uses"> {
  let summary = "Check each use of a shared buffer";
  let description = [{
    Finds constant indices out of bounds, misaligned addresses, ops that cannot handle a packed
    buffer, and uses after a dealloc. The pass does not change the IR.
  }];
}

def CheckSwizzles : KoptPass<"kopt-check-swizzles"> {
  let summary = "Find ops that ignore a swizzle, or that are too wide for it";
}

def CheckWgmma : KoptPass<"kopt-check-wgmma"> {
  let summary = "Check descriptors, MMAs and accumulator stores against their tiles";
}

def CheckTmemUses : KoptPass<"kopt-check-tmem-uses"> {
  let summary = "Check each use of a buffer in tensor memory";
  let description = [{
    Finds constant indices out of bounds, indices that may not start a 32-bit cell, and upstream
    ops that use a buffer in tensor memory. The pass does not change the IR.
  }];
}

def PlaceBuffers : KoptPass<"kopt-place-buffers"> {
  let summary = "Align and place the buffers, and check that they fit";
  let description = [{
    Sets each `offset`, replaces `kopt.smem.size` and `kopt.tmem.size`, and records
    the plans in `kopt.smem_plan` and `kopt.tmem_plan`. A kernel whose buffers are
    already lowered keeps its plans.
  }];
  let options = [kArch, kLayout];
}

def SizeLaunches : KoptPass<"kopt-size-launches"> {
  let summary = "Set each launch's dynamic shared memory size from its kernel's plan";
  let options = [kArch];
}

def CheckRegisters : KoptPass<"kopt-check-registers"> {
  let summary = "Prove that no register split can hang";
  let description = [{
    The proof uses the register count that the kernel will have at entry once
    `kopt-pin-registers` has added its launch bounds. The pass exists to report errors early and
    at the offending op. It does not change the IR, and the verdict in the report comes from the
    same proof on the final PTX.
  }];
  let options = [
    kArch, kPtxasArguments,
    Option<"errorsOnly", "errors-only", "bool", "false",
           "Leave warnings to kopt-verify-sass, which has more information">];
}

def PrintModel : KoptPass<"kopt-print-model"> {
  let summary = "Print the model that the checks on MLIR read";
  let description = [{
    Writes to standard output, and does not change the IR. `kopt compile --emit model` prints
    the model of the final PTX in the same form.
  }];
}

def PinRegisters : KoptPass<"kopt-pin-registers"> {
  let summary = "Add the launch bounds that make ptxas keep setmaxnreg";
  let description = [{
    Adds `nvvm.reqntid` and `nvvm.minctasm`, and keeps any bound that the kernel already has.
    The bounds activate a register split that ptxas might otherwise have ignored, so run
    `kopt-check-registers` first.

    The pass is for IR that another tool will assemble. `kopt-pipeline` adds the same bounds to
    the PTX instead.
  }];
  let options = [kPtxasArguments];
}

def ConvertKoptToNVVM : KoptPass<"convert-kopt-to-nvvm"> {
  let summary = "Lower kopt's ops to NVVM and LLVM";
  let description = [{
    Buffers become constant offsets from one external array, so `kopt-plan-smem` must run first.
    Ops of other dialects are left unchanged, except for `gpu.dynamic_shared_memory`.
  }];
}

def LowerToLLVM : KoptPass<"kopt-lower-to-llvm"> {
  let summary = "Run upstream's lowerings inside each gpu.module";
  let description = [{
    Besides running upstream's lowerings, the pass keeps `llvm.byval`, which upstream discards,
    and makes such an argument a grid constant if TMA reads it. It lowers FP8 conversions,
    strided copies and run-time indices into vectors, which upstream cannot lower. It adds line
    information in the only form that does not change the machine code. Host code is left
    unchanged.
  }];
  let options = [
    Option<"barePointers", "bare-pointers", "bool", "false", "Pass a static memref as one pointer">,
    Option<"lineInfo", "line-info", "bool", "true", "Keep source lines">];
}

def Assemble : KoptPass<"kopt-assemble"> {
  let summary = "Turn each lowered gpu.module into a gpu.binary";
  let description = [{
    Links libdevice, generates PTX, and runs ptxas. If a role's register count is `auto`, ptxas
    runs more than once. The resulting object keeps the PTX and ptxas's log for
    `kopt-verify-sass`.
  }];
  let options = [
    kArch, kPtxas, kPtxasArguments,
    Option<"timeoutSeconds", "ptxas-timeout", "unsigned", "600", "Seconds that ptxas may take">,
    Option<"pinRegisters", "pin-registers", "bool", "false",
           "Add the bounds of kopt-pin-registers to the PTX">,
    ListOption<"link", "link", "std::string", "LLVM IR or bitcode files to link">];
}

def VerifySass : KoptPass<"kopt-verify-sass"> {
  let summary = "Confirm that the machine code has what the kernels asked for";
  let description = [{
    Reads the cubin in each `gpu.binary` and leaves the JSON report in its `kopt.report`
    attribute. For a binary that upstream's passes produced, the pass reports what the binary
    contains and marks everything else as unknown.
  }];
}

#endif // KOPT_PASSES_TD
