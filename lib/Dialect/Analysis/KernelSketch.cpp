//===- KernelSketch.cpp - An MLIR kernel's control flow, in a sketch ------===//

#include "Dialect/Analysis/KernelSketch.h"

#include "Dialect/Analysis/Findings.h"
#include "Ptx/Ptx.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/NVGPU/IR/NVGPUDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Transforms/RegionUtils.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/Regex.h"

using namespace kopt;
using namespace mlir;
using llvm::BasicBlock;

/// Whether the wait follows a releasing arrive with no side effect between
/// them.
static bool completesClusterBarrier(Operation *wait) {
  Operation *previous = wait->getPrevNode();
  while (previous && isMemoryEffectFree(previous))
    previous = previous->getPrevNode();
  return isa_and_nonnull<NVVM::ClusterArriveOp>(previous);
}

namespace {

struct SketchContext {
  Sketch &sketch;
  SymbolTableCollection &symbols;
  function_ref<void(Operation *)> beforeOp;
  SmallVector<Operation *> callStack;
};

/// Writes one activation of one function.
class Sketcher {
public:
  explicit Sketcher(SketchContext &context)
      : values(context.sketch), context(context), sketch(context.sketch),
        b(context.sketch.builder) {}

  /// `leave` is called at each terminator that leaves the region, and must end
  /// the sketch's block or let it fall through to the region's end.
  void writeRegion(Region &region, function_ref<void(Operation *)> leave) {
    BasicBlock *end = sketch.addBlock();
    for (Block &block : region)
      blocks[&block] = sketch.addBlock();
    b.CreateBr(region.empty() ? end : blocks[&region.front()]);
    for (Block &block : region) {
      b.SetInsertPoint(blocks[&block]);
      for (Operation &op : block) {
        if (context.beforeOp)
          context.beforeOp(&op);
        if (op.getNumSuccessors())
          writeBranch(&op);
        else if (isa<LLVM::UnreachableOp>(op))
          sketch.trap();
        else if (op.hasTrait<OpTrait::IsTerminator>())
          leave(&op);
        else
          writeOp(&op);
      }
      b.CreateBr(end);
    }
    b.SetInsertPoint(end);
  }

  SketchValues values;

private:
  void writeYielding(Region &region, ValueRange results) {
    writeRegion(region, [&](Operation *yield) {
      values.write(results, values.read(yield->getOperands()));
    });
  }

  void continueAt(BasicBlock *block) {
    b.CreateBr(block);
    b.SetInsertPoint(block);
  }

  /// Runs the first case whose condition holds, or else the last case.
  void writeCases(Operation *op, unsigned count,
                  function_ref<llvm::Value *(unsigned)> condition,
                  function_ref<void(unsigned)> body) {
    BasicBlock *end = sketch.addBlock();
    for (unsigned index = 0; index + 1 < count; ++index) {
      sketch.when(condition(index), toSourceLocation(op->getLoc()), [&] {
        body(index);
        sketch.jump(end);
      });
    }
    body(count - 1);
    continueAt(end);
  }

  llvm::Value *equals(Value flag, const APInt &constant) {
    return b.CreateICmpEQ(values.read(flag), b.getInt(constant.sextOrTrunc(
                                                 SketchValues::bitsOf(flag))));
  }

  void writeBranch(Operation *op) {
    bool isSwitch = isa<cf::SwitchOp, LLVM::SwitchOp>(op);
    unsigned count = op->getNumSuccessors();
    auto condition = [&](unsigned index) -> llvm::Value * {
      if (isSwitch)
        return equals(op->getOperand(0),
                      op->getAttrOfType<DenseIntElementsAttr>("case_values")
                          .getValues<APInt>()[index]);
      return isa<cf::CondBranchOp, LLVM::CondBrOp>(op)
                 ? values.read(op->getOperand(0))
                 : sketch.varying(1);
    };
    writeCases(op, count, condition, [&](unsigned index) {
      // A switch lists its default first.
      unsigned successor = (index + isSwitch) % count;
      Block *target = op->getSuccessor(successor);
      auto branch = dyn_cast<BranchOpInterface>(op);
      if (branch &&
          !branch.getSuccessorOperands(successor).getProducedOperandCount())
        values.write(
            target->getArguments(),
            values.read(
                branch.getSuccessorOperands(successor).getForwardedOperands()));
      else
        values.forget(target->getArguments());
      sketch.jump(blocks[target]);
    });
  }

  void writeFor(scf::ForOp loop) {
    BasicBlock *header = sketch.addBlock();
    Value counter = loop.getInductionVar();
    values.write(counter, values.read(loop.getLowerBound()));
    values.write(loop.getResults(), values.read(loop.getInitArgs()));
    continueAt(header);
    llvm::Value *current = values.read(counter),
                *bound = values.read(loop.getUpperBound());
    sketch.when(loop.getUnsignedCmp() ? b.CreateICmpULT(current, bound)
                                      : b.CreateICmpSLT(current, bound),
                toSourceLocation(loop.getLoc()), [&] {
                  values.write(loop.getRegionIterArgs(),
                               values.read(loop.getResults()));
                  writeYielding(loop.getRegion(), loop.getResults());
                  values.write(
                      counter,
                      b.CreateAdd(current, values.read(loop.getStep())));
                  sketch.jump(header);
                });
  }

  void writeWhile(scf::WhileOp loop) {
    BasicBlock *header = sketch.addBlock();
    values.write(loop.getBeforeArguments(), values.read(loop.getInits()));
    continueAt(header);
    writeRegion(loop.getBefore(), [](Operation *) {});
    scf::ConditionOp test = loop.getConditionOp();
    values.write(loop.getResults(), values.read(test.getArgs()));
    sketch.when(
        values.read(test.getCondition()), toSourceLocation(loop.getLoc()), [&] {
          values.write(loop.getAfterArguments(), values.read(test.getArgs()));
          writeYielding(loop.getAfter(), loop.getBeforeArguments());
          sketch.jump(header);
        });
  }

  /// Each thread may run any of the regions, in any order, any number of times.
  void writeUnknownRegions(Operation *op) {
    BasicBlock *header = sketch.addBlock();
    continueAt(header);
    for (Region &region : op->getRegions()) {
      // A function of the thread id, so that the loop does not count as a spin.
      sketch.when(
          sketch.pure(Twine(uintptr_t(&region)), 1, {sketch.linearThreadId()}),
          toSourceLocation(op->getLoc()), [&] {
            values.forget(region.getArguments());
            writeYielding(region, {});
            sketch.jump(header);
          });
    }
    values.forget(op->getResults());
  }

  void writeRegionOp(Operation *op) {
    llvm::TypeSwitch<Operation *>(op)
        .Case([&](scf::IfOp fork) {
          writeCases(
              op, 2, [&](unsigned) { return values.read(fork.getCondition()); },
              [&](unsigned index) {
                writeYielding(op->getRegion(index), op->getResults());
              });
        })
        .Case([&](scf::IndexSwitchOp fork) {
          unsigned count = op->getNumRegions();
          writeCases(
              op, count,
              [&](unsigned index) {
                return equals(fork.getArg(), APInt(64, fork.getCases()[index]));
              },
              [&](unsigned index) {
                writeYielding(op->getRegion((index + 1) % count),
                              op->getResults());
              });
        })
        .Case([&](scf::ForOp loop) { writeFor(loop); })
        .Case([&](scf::WhileOp loop) { writeWhile(loop); })
        .Case<scf::ExecuteRegionOp, memref::AllocaScopeOp>(
            [&](auto) { writeYielding(op->getRegion(0), op->getResults()); })
        .Default([&](Operation *) {
          if (isa<gpu::AllReduceOp>(op))
            sketch.addEvent({Event::Wait, toSourceLocation(op->getLoc())});
          writeUnknownRegions(op);
        });
  }

  void writeCall(CallOpInterface call) {
    SourceLocation location = toSourceLocation(call.getLoc());
    FunctionOpInterface callee = calleeOf(call, context.symbols);
    if (callee && !llvm::is_contained(context.callStack, callee) &&
        context.callStack.size() < kDeepestCall && !sketch.isTooLarge()) {
      Sketcher inner(context);
      inner.values.write(callee.getArguments(),
                         values.read(call.getArgOperands()));
      context.callStack.push_back(callee);
      inner.writeRegion(callee.getFunctionBody(), [&](Operation *exit) {
        values.write(call->getResults(),
                     inner.values.read(exit->getOperands()));
      });
      context.callStack.pop_back();
      return;
    }
    values.forget(call->getResults());
    auto symbol =
        dyn_cast_if_present<SymbolRefAttr>(call.getCallableForCallee());
    StringRef name = symbol ? symbol.getLeafReference().getValue() : "";
    if (name.starts_with("__nv_"))
      return;
    bool mayChange = callee && Kernel{callee}.changesRegisters(context.symbols);
    sketch.addEvent({isSystemCall(name) ? Event::SystemCall
                     : mayChange        ? Event::OpaqueCall
                                        : Event::Wait,
                     location});
  }

  /// Barriers and waits inside inline assembly or a raw intrinsic call.
  void writeOpaqueSynchronization(Operation *op, StringRef text,
                                  const SourceLocation &location) {
    static const llvm::Regex kBarrier(
        "(^|[^m])bar(rier)?(\\.cta)?\\.(sync|arrive|red)[.a-z0-9]*[ "
        "\t]*([$0-9]*)[ \t]*,?[ \t]*([$0-9]*)");
    auto operand = [&](StringRef word) -> llvm::Value * {
      unsigned number = 0;
      if (llvm::to_integer(word, number))
        return b.getInt32(number);
      bool isInput = word.consume_front("$") &&
                     llvm::to_integer(word, number) && !op->getNumResults() &&
                     number < op->getNumOperands();
      return isInput ? values.read(op->getOperand(number)) : sketch.varying(32);
    };
    SmallVector<StringRef> parts;
    if (kBarrier.match(text, &parts))
      sketch.addBarrier(parts[4] == "arrive" ? Event::BarrierArrive
                                             : Event::BarrierSync,
                        location, operand(parts[5]),
                        parts[6].empty() ? nullptr : operand(parts[6]));
    else if (text.contains("barrier.cluster.arrive"))
      sketch.addBarrier(Event::BarrierArrive, location,
                        b.getInt32(kClusterBarrier));
    if (text.contains("barrier.cluster.wait"))
      sketch.addEvent({Event::ClusterWait, location});
    if (text.contains("try_wait") || text.contains("test_wait") ||
        text.contains("bra"))
      sketch.addEvent({Event::Wait, location});
  }

  void writeEvents(Operation *op) {
    auto here = [&] { return toSourceLocation(op->getLoc()); };
    if (std::optional<RegisterChange> change = asRegisterChange(op))
      return sketch.addEvent({Event::RegisterChange, here(), *change});
    llvm::TypeSwitch<Operation *>(op)
        .Case<gpu::BarrierOp, NVVM::Barrier0Op>(
            [&](auto) { sketch.addBarrier(Event::BarrierSync, here()); })
        .Case<NVVM::BarrierOp, NVVM::BarrierArriveOp>([&](auto barrier) {
          llvm::Value *id = values.read(barrier.getBarrierId());
          sketch.addBarrier(isa<NVVM::BarrierOp>(op) ? Event::BarrierSync
                                                     : Event::BarrierArrive,
                            here(), id,
                            values.read(barrier.getNumberOfThreads()));
        })
        .Case<NVVM::ClusterArriveOp, NVVM::ClusterArriveRelaxedOp>([&](auto) {
          sketch.addBarrier(Event::BarrierArrive, here(),
                            b.getInt32(kClusterBarrier));
        })
        .Case([&](NVVM::ClusterWaitOp) {
          sketch.addEvent(
              {Event::ClusterWait, here(), {}, 0, completesClusterBarrier(op)});
        })
        .Case<NVVM::MBarrierTryWaitParityOp, NVVM::MBarrierTryWaitOp,
              NVVM::MBarrierTestWaitOp, nvgpu::MBarrierTryWaitParityOp,
              nvgpu::MBarrierTestWaitOp>(
            [&](auto) { sketch.addEvent({Event::Wait, here()}); })
        .Case<gpu::PrintfOp, cf::AssertOp>(
            [&](auto) { sketch.addEvent({Event::SystemCall, here()}); })
        .Case([&](NVVM::Exit) { sketch.exit(); })
        .Case([&](LLVM::Trap) { sketch.trap(); })
        .Case([&](LLVM::CallIntrinsicOp call) {
          writeOpaqueSynchronization(op, call.getIntrin(), here());
        })
        .Case<LLVM::InlineAsmOp, NVVM::InlinePtxOp>([&](auto) {
          writeOpaqueSynchronization(op, assemblyOf(op), here());
        });
  }

  void writeOp(Operation *op) {
    if (op->getNumRegions())
      return writeRegionOp(op);
    if (auto call = dyn_cast<CallOpInterface>(op))
      return writeCall(call);
    values.evaluate(op);
    writeEvents(op);
  }

  SketchContext &context;
  Sketch &sketch;
  llvm::IRBuilder<> &b;
  DenseMap<Block *, BasicBlock *> blocks;
};

} // namespace

static void bindLaunchValues(gpu::LaunchOp launch, SketchValues &values,
                             Sketch &sketch) {
  llvm::SetVector<Value> captured;
  getUsedValuesDefinedAbove(launch.getBody(), captured);
  for (auto [index, value] : llvm::enumerate(captured)) {
    if (matchPattern(value, m_Constant()))
      values.evaluate(value.getDefiningOp());
    else
      values.write(value, sketch.input("captured" + Twine(index),
                                       SketchValues::bitsOf(value)));
  }
  gpu::KernelDim3 ids = launch.getThreadIds(), sizes = launch.getBlockSize();
  values.write(ValueRange{ids.x, ids.y, ids.z},
               {sketch.threadId(0), sketch.threadId(1), sketch.threadId(2)});
  values.write(ValueRange{sizes.x, sizes.y, sizes.z},
               {sketch.blockSize(0), sketch.blockSize(1), sketch.blockSize(2)});
}

void kopt::sketchKernel(const Kernel &kernel, SymbolTableCollection &symbols,
                        Sketch &sketch,
                        function_ref<void(Operation *)> beforeOp) {
  SketchContext context{sketch, symbols, beforeOp, {kernel.op}};
  Sketcher sketcher(context);
  for (BlockArgument argument : kernel.body().getArguments())
    sketcher.values.write(
        argument, sketch.input("argument" + Twine(argument.getArgNumber()),
                               SketchValues::bitsOf(argument)));
  if (auto function = dyn_cast<gpu::GPUFuncOp>(kernel.op))
    sketcher.values.forget(function.getPrivateAttributions());
  if (auto launch = dyn_cast<gpu::LaunchOp>(kernel.op)) {
    sketcher.values.forget(launch.getPrivateAttributions());
    bindLaunchValues(launch, sketcher.values, sketch);
  }
  sketcher.writeRegion(kernel.body(), [](Operation *) {});
  sketch.finish();
}
