//===- TmemWriter.cpp - Allocating tensor memory, and issuing MMAs --------===//

#include "Dialect/Transforms/Rings/TmemWriter.h"

#include "Dialect/IR/Assembly.h"
#include "Dialect/IR/Attributes.h"
#include "Dialect/IR/NamedBarrier.h"
#include "Dialect/IR/ThreadId.h"
#include "Dialect/Transforms/DependentDialects.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "llvm/Support/FormatVariadic.h"

using namespace kopt;
using namespace mlir;

static SmallVector<Operation *> returnsOf(const Kernel &kernel) {
  SmallVector<Operation *> returns;
  for (Block &block : kernel.body())
    if (!block.getNumSuccessors() &&
        !block.getTerminator()->getName().stripDialect().ends_with(
            "unreachable"))
      returns.push_back(block.getTerminator());
  return returns;
}

void kopt::mergeReturns(const Kernel &kernel) {
  SmallVector<Operation *> returns = returnsOf(kernel);
  if (returns.size() < 2)
    return;
  OpBuilder b(kernel.op);
  Block *exit = b.createBlock(&kernel.body(), kernel.body().end());
  b.clone(*returns.back());
  for (Operation *op : returns) {
    b.setInsertionPoint(op);
    cf::BranchOp::create(b, op->getLoc(), exit);
    op->erase();
  }
}

namespace {

class TmemWriter {
public:
  TmemWriter(SyncBuilder &b, const RingPlan &plan)
      : b(b), plan(plan), work(plan.tmem), body(plan.kernel->body()),
        block{&body, {0, plan.blockWarps}} {}

  void run() {
    Location location = work.first->getLoc();
    b.setLoc(location);
    b.setInsertionPointToStart(&body.front());
    writeStart();
    for (const TmemWork::Mma &mma : work.mmas)
      issue(mma);
    for (TmemWaitOp wait : work.waits)
      writeWait(wait);
    SmallVector<Operation *> exits = returnsOf(*plan.kernel);
    body.walk([&](NVVM::Exit exit) { exits.push_back(exit); });
    b.setLoc(location);
    for (Operation *exit : exits)
      writeExit(exit);
  }

private:
  /// Some mbarriers that count one arrival, and how often the thread group has
  /// used them.
  struct Signal {
    Value barriers, uses;
  };
  using Signals = llvm::MapVector<Region *, Signal>;

  void addSignal(Signals &signals, Operation *op, StringRef name,
                 int64_t count) {
    Signal &signal = signals[plan.threadGroupOf(op).region];
    if (signal.barriers)
      return;
    signal = {b.addWords(name, count, 64), b.addVariable(0)};
    b.when(b.isLeader(block), [&] {
      for (int64_t index = 0; index < count; ++index) {
        Value barrier = b.addressOf(signal.barriers, b.number(index));
        NVVM::MBarrierInitOp::create(b, barrier, b.number(1), Value());
      }
      NVVM::FenceMbarrierInitOp::create(b);
    });
  }

  void manage(StringRef action, StringRef rest, ValueRange operands = {}) {
    buildAssembly(b, nullptr, operands,
                  llvm::formatv("tcgen05.{0}.cta_group::{1}.sync.aligned{2};",
                                action, 1 + work.isOfPair, rest)
                      .str(),
                  operands.empty() ? "~{memory}" : "r,r,~{memory}");
  }

  Value readBase() {
    return memref::LoadOp::create(b, slot, b.toIndex(b.number(0)));
  }

  Value columns() {
    return arith::IndexCastUIOp::create(
        b, b.getI32Type(), TmemSizeOp::create(b, b.getIndexType()));
  }

  void allocate() {
    slot = b.addWords("tmem.address", 1, 32);
    // The other block must have started.
    if (work.isOfPair)
      b.syncCluster();
    b.when(b.equals(buildGroupIndex(b, kopt::kWarpSize), 0), [&] {
      Value address = LLVM::PtrToIntOp::create(b, b.getI32Type(),
                                               b.addressOf(slot, b.number(0)));
      manage("alloc", ".shared::cta.b32 [$0], $1", {address, columns()});
      manage("relinquish_alloc_permit", "");
    });
  }

  void writeStart() {
    for (TmemWaitOp wait : work.waits)
      addSignal(doneSignals, wait, "tmem.done", 1);
    if (work.isOfPair) {
      for (TmemWaitOp wait : work.waits)
        addSignal(pairSignals, wait, "tmem.pair", 2);
      for (const TmemWork::Mma &mma : work.mmas)
        if (mma.needsBarrier)
          addSignal(pairSignals, mma.op, "tmem.pair", 2);
    }
    if (work.allocates)
      allocate();
    b.fenceTmem("before");
    work.isOfPair ? b.syncCluster(/*ordersMemory=*/true) : b.syncGroup(block);
    b.fenceTmem("after");
    if (!work.allocates)
      return;
    Value base = readBase();
    body.walk([&](TmemAllocOp alloc) {
      if (!alloc.getBase())
        alloc.getBaseMutable().assign(base);
    });
  }

  /// Returns the number of uses before this one, modulo 4. A count that only
  /// grew could be merged with a loop's, and its parity would be harder to
  /// prove.
  Value countUse(const Signal &signal) {
    Value uses = b.read(signal.uses);
    Value more = arith::AddIOp::create(b, uses, b.number(1));
    b.write(signal.uses, arith::AndIOp::create(b, more, b.number(3)));
    return uses;
  }

  /// A barrier of the thread group, in both blocks of a pair. Two mbarriers
  /// alternate, so that neither block can get a whole phase ahead of the
  /// other's wait.
  void syncGroupAndPair(ThreadGroup group) {
    b.syncGroup(group);
    if (!work.isOfPair)
      return;
    const Signal &signal = pairSignals[group.region];
    Value uses = countUse(signal), one = b.number(1);
    b.when(b.isLeader(group), [&] {
      Value barrier =
          b.addressOf(signal.barriers, arith::AndIOp::create(b, uses, one));
      b.arriveInPeer(barrier, arith::XOrIOp::create(b, b.rank(), one),
                     /*releases=*/true);
      b.wait(
          barrier,
          arith::AndIOp::create(b, arith::ShRUIOp::create(b, uses, one), one),
          "the other block of the pair", /*forPeers=*/true);
    });
    b.syncGroup(group);
  }

  void issue(TmemWork::Mma mma) {
    ThreadGroup group = plan.threadGroupOf(mma.op);
    b.moveTo(mma.op);
    if (mma.needsProxyFence && !plan.fencedOps.contains(mma.op))
      b.fenceProxy();
    if (mma.needsBarrier) {
      b.fenceTmem("before");
      syncGroupAndPair(group);
    }
    mma.op.setByThread(true);
    b.whenIssuing(group, [&] {
      b.fenceTmem("after");
      b.clone(*mma.op);
    });
    mma.op.erase();
  }

  void writeWait(TmemWaitOp wait) {
    ThreadGroup group = plan.threadGroupOf(wait);
    const Signal &signal = doneSignals[group.region];
    b.moveTo(wait);
    Value barrier = b.addressOf(signal.barriers, b.number(0)),
          uses = countUse(signal);
    b.arriveAfterMmas(group, barrier, [&](unsigned rank) {
      return 1u << rank | 1u << (rank ^ work.isOfPair);
    });
    b.when(b.isFirstWarp(group), [&] {
      b.wait(barrier, arith::AndIOp::create(b, uses, b.number(1)),
             "the end of the MMAs", /*forPeers=*/work.isOfPair);
    });
    b.fenceTmem("before")->setAttr(kDrainedAttr, b.getUnitAttr());
    syncGroupAndPair(group);
    b.fenceTmem("after");
    wait.erase();
  }

  void writeExit(Operation *exit) {
    b.setInsertionPoint(exit);
    b.fenceTmem("before");
    if (work.isOfPair)
      b.syncCluster(/*ordersMemory=*/true);
    if (!work.allocates)
      return;
    b.syncWarp();
    Value frees = b.isFirstWarp(block);
    if (!work.isOfPair && plan.blockWarps > 1) {
      Value id = b.number(b.reserveBarriers(nullptr, 1)),
            threads = b.number(int64_t(plan.blockWarps) * kopt::kWarpSize);
      auto branch = scf::IfOp::create(b, frees, /*withElseRegion=*/true);
      b.setInsertionPointToStart(branch.thenBlock());
      buildBarrierSync(b, id, threads);
      b.setInsertionPointToStart(branch.elseBlock());
      buildBarrierArrive(b, id, threads);
      b.setInsertionPoint(exit);
    }
    b.when(frees, [&] {
      b.fenceTmem("after");
      manage("dealloc", ".b32 $0, $1", {readBase(), columns()});
    });
  }

  SyncBuilder &b;
  const RingPlan &plan;
  const TmemWork &work;
  Region &body;
  ThreadGroup block;
  Value slot;
  /// Keyed by the region of each thread group.
  Signals doneSignals, pairSignals;
};

} // namespace

void kopt::writeTmemWork(SyncBuilder &b, const RingPlan &plan) {
  TmemWriter(b, plan).run();
}
