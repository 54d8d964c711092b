//===- ReduceWriter.cpp - The lowering of kopt.cluster.reduce -------------===//

#include "Dialect/Transforms/Rings/ReduceWriter.h"

#include "Dialect/IR/AddressSpace.h"
#include "Dialect/Transforms/DependentDialects.h"

#include "mlir/IR/TypeUtilities.h"

using namespace kopt;
using namespace mlir;

static int64_t countOf(Type type) {
  auto vector = dyn_cast<VectorType>(type);
  return vector ? vector.getNumElements() : 1;
}

namespace {

class ReduceWriter {
public:
  ReduceWriter(SyncBuilder &b, const RingPlan &plan, ClusterReduceOp op)
      : b(b), plan(plan), op(op), group(plan.threadGroupOf(op)),
        blocks(plan.blocksAlong(op.getAlong())),
        threads(group.span.warps * kopt::kWarpSize),
        width(std::gcd(countOf(op.getType()), 4)),
        pieces(countOf(op.getType()) / width),
        piece(VectorType::get(width, getElementTypeOrSelf(op.getType()))) {}

  Value write() {
    initialise();
    b.moveTo(op);
    position = b.positionAlong(op.getAlong());
    thread = b.toIndex(arith::SubIOp::create(
        b, b.thread(), b.number(group.span.firstWarp * kopt::kWarpSize)));
    // Neighbouring threads take neighbouring pieces, which avoids bank
    // conflicts.
    buffer = SmemAllocOp::create(
        b,
        MemRefType::get({blocks - 1, pieces, threads, width},
                        piece.getElementType(), nullptr,
                        b.getI64IntegerAttr(kSharedSpace)),
        "reduce");
    Value ready = b.addressOf(barriers, b.number(0)),
          full = b.addressOf(barriers, b.number(1));
    Value phase = b.read(parity);
    b.write(parity, arith::XOrIOp::create(b, phase, b.number(1)));
    b.when(b.isLeader(group), [&] {
      NVVM::MBarrierArriveExpectTxOp::create(
          b, b.getI64Type(), full,
          b.number((blocks - 1) * pieces * threads * width * 4),
          NVVM::MemScopeKind::CTA, /*relaxed=*/false, Value());
    });
    Peers peers;
    peers.add(op.getAlong());
    b.arriveForWarp(
        ready, [&](unsigned rank) { return peers.of(rank, plan.cluster); },
        /*releases=*/true);
    b.wait(ready, phase, "the other blocks of a reduction", /*forPeers=*/true);
    SmallVector<SmallVector<Value>> shares = splitIntoShares();
    for (auto [block, share] : llvm::enumerate(shares))
      send(share, int64_t(block), full);
    b.wait(full, phase, "the values of a reduction", /*forPeers=*/true);
    return combine(shares);
  }

private:
  void initialise() {
    b.setLoc(op.getLoc());
    // Insert before the cluster barrier and before the first branch. A variable
    // that is allocated after a branch would stay in memory.
    b.setInsertionPoint(
        &*llvm::find_if(plan.kernel->body().front(), [](Operation &next) {
          return next.getNumRegions() || isa<NVVM::FenceMbarrierInitOp>(next);
        }));
    barriers = b.addWords("reduce.barriers", 2, 64);
    parity = b.addVariable(0);
    b.when(b.equals(b.thread(), 0), [&] {
      for (auto [index, count] : llvm::enumerate(
               std::array<int64_t, 2>{group.span.warps * blocks, 1}))
        NVVM::MBarrierInitOp::create(
            b, b.addressOf(barriers, b.number(int64_t(index))), b.number(count),
            Value());
    });
  }

  /// For each block, the pieces of the operand that its result is made from.
  SmallVector<SmallVector<Value>> splitIntoShares() {
    auto whole = dyn_cast<VectorType>(op.getValue().getType());
    SmallVector<Value> values{op.getValue()};
    if (whole)
      values = vector::ToElementsOp::create(b, op.getValue()).getResults();
    int64_t wholeRow = whole ? whole.getShape().back() : 1,
            ownRow =
                whole ? cast<VectorType>(op.getType()).getShape().back() : 1;
    SmallVector<SmallVector<Value>> shares(blocks);
    for (int64_t block = 0; block < blocks; ++block) {
      SmallVector<Value> own;
      for (int64_t index = 0; index < pieces * width; ++index)
        own.push_back(values[index / ownRow * wholeRow +
                             block * ownRow % wholeRow + index % ownRow]);
      for (int64_t index = 0; index < pieces; ++index)
        shares[block].push_back(vector::FromElementsOp::create(
            b, piece, ArrayRef(own).slice(index * width, width)));
    }
    return shares;
  }

  /// A block has no slot for itself, so the later blocks' slots move up by one.
  /// For the block itself, this returns a neighbour's slot.
  Value slotOf(Value sender, Value receiver) {
    Value isLater =
        arith::CmpIOp::create(b, arith::CmpIPredicate::ugt, sender, receiver);
    Value slot = arith::SubIOp::create(
        b, sender, arith::ExtUIOp::create(b, b.getI32Type(), isLater));
    return b.toIndex(arith::MinUIOp::create(b, slot, b.number(blocks - 2)));
  }

  SmallVector<Value> indicesOf(Value slot, size_t index) {
    return {slot, arith::ConstantIndexOp::create(b, int64_t(index)), thread,
            arith::ConstantIndexOp::create(b, 0)};
  }

  void send(ArrayRef<Value> share, int64_t block, Value full) {
    Value receiver = b.number(block);
    b.when(arith::CmpIOp::create(b, arith::CmpIPredicate::ne, position.index,
                                 receiver),
           [&] {
             Value slot = slotOf(position.index, receiver),
                   rank =
                       arith::AddIOp::create(b, position.firstRank,
                                             b.number(block * position.stride));
             for (auto [index, value] : llvm::enumerate(share))
               ClusterSendOp::create(
                   b, value,
                   SmemAddressOp::create(b, buffer, indicesOf(slot, index),
                                         nullptr),
                   full, rank);
           });
  }

  Value apply(Value left, Value right) {
    using Kind = vector::CombiningKind;
    bool isFloat = piece.getElementType().isF32();
    Kind kind = op.getKind() == "add" ? Kind::ADD
                : op.getKind() == "min"
                    ? (isFloat ? Kind::MINNUMF : Kind::MINSI)
                    : (isFloat ? Kind::MAXNUMF : Kind::MAXSI);
    return vector::makeArithReduction(b, b.getLoc(), kind, left, right);
  }

  Value combine(ArrayRef<SmallVector<Value>> shares) {
    SmallVector<Value> totals(pieces), results;
    for (auto [block, share] : llvm::enumerate(shares)) {
      Value isOwn = b.equals(position.index, int64_t(block)),
            slot = slotOf(b.number(int64_t(block)), position.index);
      for (auto [index, own, total] : llvm::enumerate(share, totals)) {
        Value received = SmemLoadOp::create(b, piece, buffer,
                                            indicesOf(slot, index), nullptr);
        Value term = arith::SelectOp::create(b, isOwn, own, received);
        total = total ? apply(total, term) : term;
      }
    }
    for (Value total : totals)
      llvm::append_range(results,
                         vector::ToElementsOp::create(b, total).getResults());
    auto vector = dyn_cast<VectorType>(op.getType());
    return vector ? vector::FromElementsOp::create(b, vector, results)
                  : results.front();
  }

  SyncBuilder &b;
  const RingPlan &plan;
  ClusterReduceOp op;
  ThreadGroup group;
  /// A share is sent in `pieces`, each of `width` values.
  int64_t blocks, threads, width, pieces;
  VectorType piece;
  SyncBuilder::BlockPosition position = {};
  Value barriers, parity, buffer, thread;
};

} // namespace

void kopt::writeReduction(SyncBuilder &b, const RingPlan &plan,
                          ClusterReduceOp op) {
  op.replaceAllUsesWith(plan.blocksAlong(op.getAlong()) > 1
                            ? ReduceWriter(b, plan, op).write()
                            : op.getValue());
  op.erase();
}
