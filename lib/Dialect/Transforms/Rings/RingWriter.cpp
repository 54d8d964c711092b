//===- RingWriter.cpp - The lowering of one ring --------------------------===//

#include "Dialect/Transforms/Rings/RingWriter.h"

#include "Dialect/IR/Attributes.h"
#include "Dialect/IR/TmemTiles.h"
#include "Dialect/Transforms/DependentDialects.h"
#include "Model/Events.h"

using namespace kopt;
using namespace mlir;

RingWriter::RingWriter(SyncBuilder &b, const RingPlan &plan, const Ring &ring)
    : b(b), plan(plan), ring(ring), protocol(plan, ring),
      perWarpgroup(RingAllocOp(ring.alloc).getPerWarpgroup()) {
  b.moveTo(ring.alloc);
  allocateTiles();
  // The stages start empty, so the first wait for each has to pass.
  filling = {b.addVariable(0), b.addVariable(1)};
  if (!ring.isOutgoing)
    initialise();
}

void RingWriter::allocateTiles() {
  int64_t copies = perWarpgroup ? ring.roles.front().second.group.span.warps /
                                      kWarpsPerWarpgroup
                                : 1;
  for (auto [index, member, swizzle] : llvm::enumerate(
           RingAllocOp(ring.alloc).getType().getMembers(), ring.swizzles)) {
    auto tile = cast<MemRefType>(member.type);
    std::string name = ring.name;
    if (ring.swizzles.size() > 1 || !member.name.empty())
      name +=
          "." + (member.name.empty() ? llvm::utostr(index) : member.name.str());
    if (isTensorMemRef(tile)) {
      auto stride = int64_t(llvm::alignTo(columnsOf(tile), kTmemAlignment));
      auto all = MemRefType::get(
          {tile.getDimSize(0),
           std::min<int64_t>(stride * ring.stages(), INT32_MAX)},
          b.getI32Type(), nullptr, tile.getMemorySpace());
      buffers.emplace_back(TmemAllocOp::create(b, all, Value(),
                                               b.getStringAttr(name), nullptr,
                                               nullptr, plan.tmem.isOfPair),
                           stride);
      holdsTmem = true;
      continue;
    }
    uint64_t alignment =
        swizzle ? cantFail(Swizzle::ofMode(swizzle)).periodInBytes()
                : kTensorAlignment;
    auto stride =
        int64_t(llvm::alignTo(cantFail(extentOf(tile)).sizeInBytes, alignment));
    auto bytes = SmemAllocOp::create(
        b,
        MemRefType::get({stride * ring.stages() * copies}, b.getI8Type(),
                        nullptr, tile.getMemorySpace()),
        name);
    bytes.setAlignment(int64_t(alignment));
    if (swizzle)
      bytes.setSwizzle(swizzle);
    buffers.emplace_back(bytes, stride);
  }
}

Value RingWriter::fullCount() {
  int64_t issuing = protocol.fullCount(true), other = protocol.fullCount(false);
  Value count = b.number(other);
  if (issuing == other)
    return count;
  Value issues = b.isIssuingBlock();
  return arith::SelectOp::create(b, issues, b.number(issuing), count);
}

void RingWriter::initialise() {
  reading = {b.addVariable(0), b.addVariable(0)};
  releasing = {b.addVariable(0), nullptr};
  full = b.addWords(ring.name + ".full", ring.stages(), 64);
  empty = b.addWords(ring.name + ".empty", ring.stages(), 64);
  Value thread = b.thread();
  auto forFirst = [&](int64_t count, function_ref<void()> body) {
    b.when(arith::CmpIOp::create(b, arith::CmpIPredicate::ult, thread,
                                 b.number(count)),
           body);
  };
  auto init = [&](Value barriers, Value count) {
    NVVM::MBarrierInitOp::create(b, b.addressOf(barriers, thread), count,
                                 Value());
  };
  forFirst(ring.stages(), [&] {
    init(full, fullCount());
    init(empty, b.number(protocol.emptyCount()));
    if (llvm::any_of(llvm::make_second_range(ring.roles),
                     std::mem_fn(&RingRole::byTma)))
      b.fenceProxy();
  });
  int64_t turnWarpgroups = protocol.turnWarpgroups();
  if (!turnWarpgroups)
    return;
  turns = b.addWords(ring.name + ".turns", turnWarpgroups, 64);
  savedCursors = b.addWords(ring.name + ".places", turnWarpgroups, 32);
  turnParity = b.addVariable(0);
  forFirst(turnWarpgroups, [&] {
    init(turns, b.number(kWarpsPerWarpgroup));
    Value start = b.number(0);
    memref::StoreOp::create(b, start, savedCursors, b.toIndex(thread));
  });
}

Value RingWriter::advance(Cursor cursor) {
  Value stage = ring.stages() > 1 ? b.read(cursor.stage) : b.number(0);
  Value next = arith::AddIOp::create(b, stage, b.number(1));
  Value wraps = b.equals(next, ring.stages());
  b.write(cursor.stage, arith::SelectOp::create(b, wraps, b.number(0), next));
  if (cursor.parity) {
    Value parity = b.read(cursor.parity);
    b.write(cursor.parity,
            arith::XOrIOp::create(
                b, parity, arith::ExtUIOp::create(b, b.getI32Type(), wraps)));
  }
  return stage;
}

void RingWriter::replaceTiles(Operation *op, Value stage) {
  for (auto [tile, buffer] : llvm::zip(op->getResults(), buffers)) {
    Value offset =
        b.toIndex(arith::MulIOp::create(b, stage, b.number(buffer.second)));
    tile.replaceAllUsesWith(
        isTensorMemRef(tile.getType())
            ? Value(TmemViewOp::create(b, tile.getType(), buffer.first, offset))
            : memref::ViewOp::create(b, tile.getType(), buffer.first, offset,
                                     ValueRange()));
  }
}

void RingWriter::waitIn(Waiters waiters, const RingRole &role,
                        function_ref<void()> wait) {
  switch (waiters) {
  case Waiters::AllThreads:
    return wait();
  case Waiters::Leader:
    return b.when(b.isLeader(role.group), wait);
  case Waiters::FirstWarp:
    return b.when(b.isFirstWarp(role.group), wait);
  case Waiters::FirstWarpOfIssuingBlock:
    return b.when(b.isIssuingBlock(),
                  [&] { waitIn(Waiters::FirstWarp, role, wait); });
  }
}

void RingWriter::acquire(Operation *op, const RingRole &role) {
  Value stage = b.read(filling.stage);
  waitIn(waitersForFreeStage(role), role, [&] {
    Value barrier = b.addressOf(empty, stage);
    b.wait(barrier, b.read(filling.parity),
           "a free stage of ring '" + ring.name + "'", protocol.spansBlocks());
  });
  if (holdsTmem)
    b.fenceTmem("after");
  replaceTiles(op, ring.stages() > 1 ? stage : b.number(0));
}

/// With several stages, the previous store has already waited until this stage
/// was read.
void RingWriter::acquireOutgoing(Operation *op, const RingRole &role) {
  if (ring.stages() == 1) {
    b.waitForStores(0);
    b.syncGroup(role.group, perWarpgroup);
  }
  Value stage = advance({filling.stage, nullptr});
  if (perWarpgroup) {
    Value warpgroup = b.warpgroupIn(role.group);
    stage = arith::AddIOp::create(
        b, stage, arith::MulIOp::create(b, warpgroup, b.number(ring.stages())));
  }
  replaceTiles(op, stage);
}

void RingWriter::load(TmaLoadOp op, const TileCopy &copy,
                      const RingRole &role) {
  uint64_t bytes = boxBytesOf(copy.map) * copy.boxes * copy.sharers;
  // The commit is sure to follow if it is the next one in the same block.
  auto isCommit = [&](Operation *other) {
    return isa<RingCommitOp>(other) &&
           other->getOperand(0) == ring.alloc->getResult(0);
  };
  Operation *commit = op;
  while (commit && !commit
                        ->walk([&](Operation *inner) {
                          return isCommit(inner) ? WalkResult::interrupt()
                                                 : WalkResult::advance();
                        })
                        .wasInterrupted())
    commit = commit->getNextNode();
  bool isSure = commit && isCommit(commit);
  if (isSure)
    bytesAt[commit] += bytes;
  b.when(b.isLeader(role.group), [&] {
    Value barrier = b.addressOf(full, b.read(filling.stage));
    if (!isSure)
      NVVM::MBarrierExpectTxOp::create(b, barrier, b.number(int64_t(bytes)));
    if (plan.fencedOps.contains(op))
      b.fenceProxy();
    b.load(op, copy, barrier, /*isDrained=*/ring.dealloc && copy.sharers == 1 &&
                                  !plan.tmem.isOfPair);
  });
}

void RingWriter::commit(Operation *op, const RingRole &role) {
  Value barrier = b.addressOf(full, advance(filling));
  auto bytes = int64_t(bytesAt.lookup(op));
  if (role.byMma)
    b.arriveAfterMmas(role.group, barrier, [&](unsigned rank) {
      return protocol.filledByMmas(rank);
    });
  if (producerOf(role) == Producer::TensorCores)
    return;
  if (holdsTmem)
    b.fenceTmem("before");
  if (producerOf(role) != Producer::AllThreads)
    return b.when(b.isLeader(role.group), [&] {
      if (bytes)
        NVVM::MBarrierArriveExpectTxOp::create(b, b.getI64Type(), barrier,
                                               b.number(bytes),
                                               NVVM::MemScopeKind::CTA,
                                               /*relaxed=*/false, Value());
      else
        b.arrive(barrier);
    });
  if (bytes)
    b.when(b.isLeader(role.group), [&] {
      NVVM::MBarrierExpectTxOp::create(b, barrier, b.number(bytes));
    });
  if (role.byCopyAsync)
    NVVM::CpAsyncMBarrierArriveOp::create(b, barrier, /*noinc=*/false);
  if (role.fencesAtCommit)
    b.fenceProxy();
  b.arriveForWarp(barrier);
}

void RingWriter::wait(Operation *op, const RingRole &role) {
  Value parity = b.read(reading.parity), stage = advance(reading);
  Value barrier = b.addressOf(full, stage);
  waitIn(waitersForFullStage(role), role, [&] {
    b.wait(barrier, parity, "a full stage of ring '" + ring.name + "'",
           protocol.spansBlocks());
  });
  if (role.fencesAtWait)
    b.fenceProxy();
  if (holdsTmem)
    b.fenceTmem("after");
  if (protocol.forwardsFullStages(role))
    signalIssuingBlock(barrier, role);
  replaceTiles(op, stage);
}

void RingWriter::signalIssuingBlock(Value barrier, const RingRole &role) {
  Value rank = b.rank(), one = b.number(1);
  b.when(b.equals(arith::AndIOp::create(b, rank, one), 1), [&] {
    b.whenElected(role.group, [&] {
      b.arriveInPeer(barrier, arith::XOrIOp::create(b, rank, one),
                     ring.sharesOrdinaryAccesses);
    });
  });
}

void RingWriter::release(const RingRole &role) {
  Value barrier = b.addressOf(empty, advance(releasing));
  if (role.readsByMma)
    b.arriveAfterMmas(role.group, barrier, [&](unsigned rank) {
      return protocol.releasedByMmas(rank);
    });
  if (!readsWithWarps(role))
    return;
  if (holdsTmem)
    b.fenceTmem("before");
  if (role.fencesAtRelease)
    b.fenceProxy();
  b.arriveForWarp(
      barrier, [&](unsigned rank) { return protocol.releasedByWarps(rank); },
      ring.sharesOrdinaryAccesses);
}

void RingWriter::turn(Operation *op, const RingRole &role) {
  int64_t before = protocol.turnWarpgroups(role.group.span.firstWarp),
          turnWarpgroups = protocol.turnWarpgroups();
  Value own = b.warpgroupIn(role.group);
  own = arith::AddIOp::create(b, own, b.number(before));
  Value one = b.number(1);
  if (isa<RingBeginTurnOp>(op)) {
    // The first warpgroup's first wait must pass at once.
    Value rounds = b.read(turnParity);
    Value parity = arith::XOrIOp::create(
        b, rounds, arith::ExtUIOp::create(b, b.getI32Type(), b.equals(own, 0)));
    b.wait(b.addressOf(turns, own), parity,
           "a turn at ring '" + ring.name + "'");
    b.write(turnParity, arith::XOrIOp::create(b, rounds, one));
    Value packedCursor =
        memref::LoadOp::create(b, savedCursors, b.toIndex(own));
    Value stage = arith::ShRUIOp::create(b, packedCursor, one);
    b.write(reading.stage, stage);
    b.write(releasing.stage, stage);
    return b.write(reading.parity, arith::AndIOp::create(b, packedCursor, one));
  }
  Value next = arith::AddIOp::create(b, own, one);
  next = arith::RemUIOp::create(b, next, b.number(turnWarpgroups));
  // With one warpgroup, its other warps may not have read the word yet.
  if (turnWarpgroups == 1)
    b.syncGroup(role.group);
  b.when(b.isLeader(role.group, /*perWarpgroup=*/true),
         [&] { saveCursorFor(next); });
  b.arriveForWarp(b.addressOf(turns, next));
}

void RingWriter::saveCursorFor(Value warpgroupIndex) {
  Value stage = b.read(reading.stage);
  Value packedCursor = arith::ShLIOp::create(b, stage, b.number(1));
  packedCursor = arith::OrIOp::create(b, packedCursor, b.read(reading.parity));
  memref::StoreOp::create(b, packedCursor, savedCursors,
                          b.toIndex(warpgroupIndex));
}

/// Every copy ends before the consumer's wait for it. So for `pack`, the tiles
/// are in use from the start of that role up to here, and no longer.
void RingWriter::drain() {
  ThreadGroup group = plan.threadGroupOf(ring.dealloc);
  Operation *start = group.region == &plan.kernel->body()
                         ? ring.alloc->getNextNode()
                         : &group.region->front().front();
  for (Operation *before :
       {start, RingDeallocOp(ring.dealloc).getOperation()}) {
    b.setInsertionPoint(before);
    for (Value buffer : llvm::make_first_range(buffers))
      if (isSharedMemRef(buffer.getType()))
        SmemInUseOp::create(b, buffer);
  }
  b.syncGroup(group);
}

void RingWriter::writeSteps() {
  for (const RingRole &role : llvm::make_second_range(ring.roles)) {
    auto writeEach = [&](ArrayRef<Operation *> ops,
                         function_ref<void(Operation *)> write) {
      for (Operation *op : ops) {
        b.moveTo(op);
        write(op);
      }
    };
    writeEach(role.acquires, [&](Operation *op) {
      ring.isOutgoing ? acquireOutgoing(op, role) : acquire(op, role);
    });
    DenseSet<Operation *> acquires(llvm::from_range, role.acquires);
    for (auto &[op, copy] : plan.copies)
      if (isa<TmaLoadOp>(op) && acquires.contains(copy.stage))
        writeEach(op, [&, &copy = copy](Operation *own) {
          load(cast<TmaLoadOp>(own), copy, role);
        });
    writeEach(role.commits, [&](Operation *op) { commit(op, role); });
    writeEach(role.waits, [&](Operation *op) { wait(op, role); });
    writeEach(role.releases, [&](Operation *) { release(role); });
    writeEach(role.turns, [&](Operation *op) { turn(op, role); });
  }
  if (ring.dealloc) {
    b.moveTo(ring.dealloc);
    drain();
  }
}
