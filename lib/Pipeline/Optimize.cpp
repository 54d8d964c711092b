//===- Optimize.cpp - The passes that run on LLVM's IR --------------------===//

#include "Pipeline/Optimize.h"

#include "kopt/Hardware/Arch.h"

#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/Passes/PassBuilder.h"

using namespace kopt;
using namespace llvm;

/// LLVM's O3 pipeline, without the passes for CPUs, libraries and language
/// features that kernels do not have. instcombine runs three times instead of
/// nine: it is slow on wide accumulators, and ptxas repeats most of its work.
/// Its first run must stay before the loop passes.
static constexpr StringLiteral kKernelPipeline =
    "nvvm-reflect,function(nvvm-intr-range),inferattrs,"
    "function(lower-expect,simplifycfg,sroa,early-cse),"
    "ipsccp,called-value-propagation,globalopt,always-inline,"
    "require<globals-aa>,function(invalidate<aa>),"
    "cgscc(devirt<4>(inline,function-attrs,argpromotion,function("
    "sroa,early-cse<memssa>,speculative-execution,jump-threading,"
    "correlated-propagation,simplifycfg<switch-range-to-icmp>,"
    "instcombine<no-verify-fixpoint>,aggressive-instcombine,tailcallelim,"
    "simplifycfg<switch-range-to-icmp>,reassociate,constraint-elimination,"
    "loop-mssa(loop-instsimplify,loop-simplifycfg,licm<no-allowspeculation>,"
    "loop-rotate,licm,simple-loop-unswitch<nontrivial>),"
    "simplifycfg<switch-range-to-icmp>,"
    "loop(indvars,loop-deletion,loop-unroll-full),"
    "sroa,vector-combine,gvn,sccp,instcombine<no-verify-fixpoint>,"
    "jump-threading,correlated-propagation,adce,memcpyopt,dse,loop-mssa(licm),"
    "simplifycfg<switch-range-to-icmp;hoist-common-insts;sink-common-insts>),"
    "function-attrs)),"
    "deadargelim,globalopt,globaldce,elim-avail-extern,rpo-function-attrs,"
    "function(lower-constant-intrinsics,loop(loop-rotate,loop-deletion),"
    "simplifycfg<forward-switch-cond;switch-range-to-icmp;no-keep-loops;"
    "hoist-common-insts;sink-common-insts>,"
    "slp-vectorizer,vector-combine,loop-unroll<O3>,sroa<preserve-cfg>,"
    "infer-alignment,instcombine<no-verify-fixpoint>,loop-mssa(licm),"
    "alignment-from-assumptions,div-rem-pairs,"
    "simplifycfg<switch-range-to-icmp>),"
    "globaldce,constmerge";

/// Whether the function has arithmetic for which the GPU has instructions on
/// pairs of values.
static bool hasPairableArithmetic(const Function &function, bool pairsFloats) {
  return any_of(instructions(function), [&](const Instruction &instruction) {
    const Type *type = instruction.getType();
    return (isa<BinaryOperator, UnaryOperator, IntrinsicInst, FPTruncInst>(
                instruction) &&
            (type->is16bitFPTy() || type->isIntegerTy(16) ||
             (pairsFloats && type->isFloatTy())));
  });
}

void kopt::optimizeModule(Module &module, TargetMachine &machine,
                          unsigned level,
                          PassInstrumentationCallbacks &callbacks) {
  // Skip the SLP vectorizer if it can pair nothing, since it is slow on wide
  // accumulators.
  constexpr unsigned kFirstWithFloatPairs = 100;
  bool pairsFloats =
      Arch::parse(machine.getTargetCPU())->sm >= kFirstWithFloatPairs;
  callbacks.registerShouldRunOptionalPassCallback(
      [=](StringRef pass, const Any &unit) {
        return pass != "SLPVectorizerPass" ||
               hasPairableArithmetic(*any_cast<const Function *>(unit),
                                     pairsFloats);
      });
  LoopAnalysisManager loops;
  FunctionAnalysisManager functions;
  CGSCCAnalysisManager components;
  ModuleAnalysisManager modules;
  PassBuilder builder(&machine, {}, std::nullopt, &callbacks);
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(components);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, components, modules);
  ModulePassManager passes;
  const char *pipelines[] = {"default<O0>", "default<O1>",
                             kKernelPipeline.data()};
  cantFail(builder.parsePassPipeline(passes, pipelines[std::min(level, 2u)]));
  passes.run(module, modules);
}
