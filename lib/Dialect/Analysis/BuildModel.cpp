//===- BuildModel.cpp - From an MLIR kernel to the kernel model -----------===//

#include "Dialect/Analysis/BuildModel.h"

#include "Dialect/Analysis/Findings.h"
#include "Dialect/Analysis/ModelValues.h"
#include "Dialect/IR/RoleSpans.h"
#include "Ptx/Ptx.h"
#include "kopt/Dialect/IR/Kopt.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/NVGPU/IR/NVGPUDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Transforms/RegionUtils.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/IR/Intrinsics.h"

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

/// Whether kopt knows all that the op can do. An op of any other dialect may be
/// a barrier.
static bool isUnderstood(Operation *op) {
  static constexpr StringLiteral kDialects[] = {
      "affine", "arith", "builtin", "cf",   "complex", "func",
      "gpu",    "index", "kopt",    "llvm", "math",    "memref",
      "nvgpu",  "nvvm",  "scf",     "ub",   "vector"};
  if (StringRef intrinsic = intrinsicOf(op); !intrinsic.empty())
    return llvm::Intrinsic::lookupIntrinsicID(intrinsic) !=
           llvm::Intrinsic::not_intrinsic;
  return op->isRegistered() && !isa<gpu::AllReduceOp>(op) &&
         (llvm::is_contained(kDialects, op->getName().getDialectNamespace()) ||
          isMemoryEffectFree(op));
}

namespace {

struct Context {
  ModelBuilder &b;
  SymbolTableCollection &symbols;
  function_ref<void(Operation *, ModelBuilder &)> beforeOp;
  SmallVector<Operation *> callStack;
  PureOpNames pureOps = {};
  unsigned unknownRegions = 0;
};

/// Writes one activation of one function.
class FunctionWriter {
public:
  explicit FunctionWriter(Context &context)
      : values(context.b, context.pureOps), context(context), b(context.b) {}

  /// `leave` is called at each terminator that leaves the region, and must end
  /// the model's block or let it fall through to the region's end.
  void writeRegion(Region &region, function_ref<void(Operation *)> leave) {
    BasicBlock *end = b.addBlock();
    for (Block &block : region)
      blocks[&block] = b.addBlock();
    b.CreateBr(region.empty() ? end : blocks[&region.front()]);
    for (Block &block : region) {
      b.SetInsertPoint(blocks[&block]);
      for (Operation &op : block) {
        if (context.beforeOp)
          context.beforeOp(&op, b);
        if (op.getNumSuccessors())
          writeBranch(&op);
        else if (isa<LLVM::UnreachableOp>(op))
          b.trap(toSourceLocation(op.getLoc()));
        else if (op.hasTrait<OpTrait::IsTerminator>())
          leave(&op);
        else
          writeOp(&op);
      }
      b.CreateBr(end);
    }
    b.SetInsertPoint(end);
  }

  ModelValues values;

private:
  void writeYielding(Region &region, ValueRange results) {
    writeRegion(region, [&](Operation *yield) {
      values.write(results, values.read(yield->getOperands()));
    });
  }

  /// Runs the first case whose condition holds, or else the last case.
  void writeCases(Operation *op, unsigned count,
                  function_ref<llvm::Value *(unsigned)> condition,
                  function_ref<void(unsigned)> body) {
    BasicBlock *end = b.addBlock();
    for (unsigned index = 0; index + 1 < count; ++index) {
      b.when(condition(index), toSourceLocation(op->getLoc()), [&] {
        body(index);
        b.jump(end);
      });
    }
    body(count - 1);
    b.continueAt(end);
  }

  llvm::Value *equals(Value flag, const APInt &constant) {
    return b.CreateICmpEQ(values.read(flag), b.getInt(constant.sextOrTrunc(
                                                 ModelValues::bitsOf(flag))));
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
                 : b.varying(1);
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
      b.jump(blocks[target]);
    });
  }

  void writeFor(scf::ForOp loop) {
    BasicBlock *header = b.addBlock();
    Value counter = loop.getInductionVar();
    values.write(counter, values.read(loop.getLowerBound()));
    values.write(loop.getResults(), values.read(loop.getInitArgs()));
    b.continueAt(header);
    llvm::Value *current = values.read(counter),
                *bound = values.read(loop.getUpperBound());
    b.when(loop.getUnsignedCmp() ? b.CreateICmpULT(current, bound)
                                 : b.CreateICmpSLT(current, bound),
           toSourceLocation(loop.getLoc()), [&] {
             values.write(loop.getRegionIterArgs(),
                          values.read(loop.getResults()));
             writeYielding(loop.getRegion(), loop.getResults());
             values.write(counter,
                          b.CreateAdd(current, values.read(loop.getStep())));
             b.jump(header);
           });
  }

  void writeWhile(scf::WhileOp loop) {
    BasicBlock *header = b.addBlock();
    values.write(loop.getBeforeArguments(), values.read(loop.getInits()));
    b.continueAt(header);
    writeRegion(loop.getBefore(), [](Operation *) {});
    scf::ConditionOp test = loop.getConditionOp();
    values.write(loop.getResults(), values.read(test.getArgs()));
    b.when(
        values.read(test.getCondition()), toSourceLocation(loop.getLoc()), [&] {
          values.write(loop.getAfterArguments(), values.read(test.getArgs()));
          writeYielding(loop.getAfter(), loop.getBeforeArguments());
          b.jump(header);
        });
  }

  /// Each thread may run any of the regions, in any order, any number of times.
  void writeUnknownRegions(Operation *op) {
    BasicBlock *header = b.addBlock();
    b.continueAt(header);
    for (Region &region : op->getRegions()) {
      // A function of the thread id, so that the loop does not count as a spin.
      b.when(b.pure("region" + Twine(context.unknownRegions++), 1,
                    {b.linearThreadId()}),
             toSourceLocation(op->getLoc()), [&] {
               values.forget(region.getArguments());
               writeYielding(region, {});
               b.jump(header);
             });
    }
    values.forget(op->getResults());
  }

  /// Models only which warps run each role. The register ops and barriers
  /// appear once the op is lowered.
  void writeRoles(WarpSpecializeOp roles) {
    llvm::Value *warp =
        b.CreateUDiv(b.linearThreadId(), b.getInt32(kopt::kWarpSize));
    SmallVector<RoleSpan> spans = spansOf(roles);
    auto warpWithin = [&](unsigned role) {
      return b.CreateSub(warp, b.getInt32(spans[role].firstWarp));
    };
    // The last case is that of the idle warps.
    bool hasIdleWarps = roles.getWarps().has_value();
    writeCases(
        roles, spans.size() + hasIdleWarps,
        [&](unsigned role) {
          return b.CreateICmpULT(warpWithin(role),
                                 b.getInt32(spans[role].warps));
        },
        [&](unsigned role) {
          if (role == spans.size())
            return;
          Region &body = roles->getRegion(role);
          unsigned unit = roles.getWarpgroups()[role] ? kWarpsPerWarpgroup : 1;
          values.write(body.getArguments(),
                       {b.CreateUDiv(warpWithin(role), b.getInt32(unit))});
          writeYielding(body, {});
        });
  }

  void writeUnknown(Operation *op) {
    b.addUnknown(toSourceLocation(op->getLoc()),
                 "'" + op->getName().getStringRef() + "'");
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
        .Case([&](WarpSpecializeOp roles) { writeRoles(roles); })
        .Case([&](scf::ForOp loop) { writeFor(loop); })
        .Case([&](scf::WhileOp loop) { writeWhile(loop); })
        .Case<scf::ExecuteRegionOp, memref::AllocaScopeOp>(
            [&](auto) { writeYielding(op->getRegion(0), op->getResults()); })
        .Default([&](Operation *) {
          if (!isUnderstood(op))
            writeUnknown(op);
          writeUnknownRegions(op);
        });
  }

  void writeCall(CallOpInterface call) {
    SourceLocation location = toSourceLocation(call.getLoc());
    FunctionOpInterface callee = calleeOf(call, context.symbols);
    if (callee && !llvm::is_contained(context.callStack, callee) &&
        context.callStack.size() < kDeepestCall && !b.isTooLarge()) {
      FunctionWriter inner(context);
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
    // libdevice's functions only compute.
    if (isSystemCall(name))
      b.addEvent({event::SystemCall{}, location});
    else if (!name.starts_with("__nv_"))
      b.addUnknown(location, name.empty() ? "this indirect call"
                                          : "the call of '" + name.str() + "'");
  }

  void writeEvents(Operation *op) {
    auto here = [&] { return toSourceLocation(op->getLoc()); };
    auto addBarrier = [&](bool waits, Value id, Value threads) {
      llvm::Value *number = id ? values.read(id) : b.getInt32(0);
      b.addEvent({event::NamedBarrier{b.input(number),
                                      b.input(values.read(threads)), waits},
                  here()});
    };
    if (std::optional<RegisterChange> change = asRegisterChange(op)) {
      b.addEvent({event::SetRegisters{*change}, here()});
      return;
    }
    llvm::TypeSwitch<Operation *>(op)
        .Case<gpu::BarrierOp, NVVM::Barrier0Op>(
            [&](auto) { addBarrier(/*waits=*/true, {}, {}); })
        .Case<NVVM::BarrierOp, NVVM::BarrierArriveOp>([&](auto barrier) {
          addBarrier(isa<NVVM::BarrierOp>(op), barrier.getBarrierId(),
                     barrier.getNumberOfThreads());
        })
        .Case<NVVM::ClusterArriveOp, NVVM::ClusterArriveRelaxedOp>(
            [&](auto) { b.addEvent({event::ClusterArrive{}, here()}); })
        .Case([&](NVVM::ClusterWaitOp) {
          b.addEvent({event::ClusterWait{/*isAligned=*/false,
                                         completesClusterBarrier(op)},
                      here()});
        })
        .Case<NVVM::MBarrierTryWaitParityOp, NVVM::MBarrierTryWaitOp,
              NVVM::MBarrierTestWaitOp, nvgpu::MBarrierTryWaitParityOp,
              nvgpu::MBarrierTestWaitOp, NVVM::Breakpoint>(
            [&](auto) { b.addEvent({event::Wait{}, here()}); })
        .Case([&](gpu::PrintfOp) { b.addEvent({event::SystemCall{}, here()}); })
        .Case([&](cf::AssertOp check) {
          b.when(b.CreateNot(values.read(check.getArg())), here(), [&] {
            b.addEvent({event::SystemCall{}, here()});
            b.trap(here());
          });
        })
        .Case([&](NVVM::Exit) { b.exit(); })
        .Default([&](Operation *) {
          if (isa<LLVM::Trap>(op) || intrinsicOf(op) == "llvm.trap")
            b.trap(here());
          else if (!isUnderstood(op))
            writeUnknown(op);
        });
  }

  void writeOp(Operation *op) {
    if (op->getNumRegions())
      return writeRegionOp(op);
    if (std::optional<InlineAssembly> assembly = readAssembly(op))
      return values.evaluate(op, *assembly);
    if (auto call = dyn_cast<CallOpInterface>(op);
        call && intrinsicOf(op).empty())
      return writeCall(call);
    values.evaluate(op);
    writeEvents(op);
  }

  Context &context;
  ModelBuilder &b;
  DenseMap<Block *, BasicBlock *> blocks;
};

} // namespace

static void bindLaunchValues(gpu::LaunchOp launch, ModelValues &values,
                             ModelBuilder &b) {
  llvm::SetVector<Value> captured;
  getUsedValuesDefinedAbove(launch.getBody(), captured);
  for (Value value : captured) {
    if (matchPattern(value, m_Constant()))
      values.evaluate(value.getDefiningOp());
    else
      values.write(value, b.varying(64, Scope::Block));
  }
  for (auto [name, given] : {std::pair("tid", launch.getThreadIds()),
                             {"ntid", launch.getBlockSize()},
                             {"ctaid", launch.getBlockIds()},
                             {"nctaid", launch.getGridSize()}})
    values.write(ValueRange{given.x, given.y, given.z},
                 {b.specialRegister(name, "x"), b.specialRegister(name, "y"),
                  b.specialRegister(name, "z")});
}

std::unique_ptr<KernelModel>
kopt::buildModel(const Kernel &kernel, SymbolTableCollection &symbols,
                 function_ref<void(Operation *, ModelBuilder &)> beforeOp) {
  auto model = std::make_unique<KernelModel>();
  ModelBuilder b(*model);
  Context context{b, symbols, beforeOp, {kernel.op}};
  FunctionWriter writer(context);
  // The arguments that follow a function's own are its attributions.
  auto function = dyn_cast<FunctionOpInterface>(kernel.op);
  for (BlockArgument argument : kernel.body().getArguments()) {
    unsigned position = argument.getArgNumber();
    writer.values.write(
        argument,
        function && position < function.getNumArguments()
            ? b.parameter({"argument " + std::to_string(position), position, 0,
                           ModelValues::bitsOf(argument)})
            : b.varying(64, Scope::Block));
  }
  if (auto own = dyn_cast<gpu::GPUFuncOp>(kernel.op))
    writer.values.forget(own.getPrivateAttributions());
  if (auto launch = dyn_cast<gpu::LaunchOp>(kernel.op)) {
    writer.values.forget(launch.getPrivateAttributions());
    bindLaunchValues(launch, writer.values, b);
  }
  writer.writeRegion(kernel.body(), [](Operation *) {});
  b.finish();
  return model;
}
