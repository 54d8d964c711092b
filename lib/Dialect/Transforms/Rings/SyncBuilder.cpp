//===- SyncBuilder.cpp - Building barriers, waits and copies --------------===//

#include "Dialect/Transforms/Rings/SyncBuilder.h"

#include "Dialect/IR/AddressSpace.h"
#include "Dialect/IR/Assembly.h"
#include "Dialect/IR/Attributes.h"
#include "Dialect/IR/NamedBarrier.h"
#include "Dialect/IR/PeerSignals.h"
#include "Dialect/IR/ThreadId.h"
#include "Dialect/Transforms/DependentDialects.h"
#include "Ptx/Markers.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/Matchers.h"
#include "llvm/Support/FormatVariadic.h"

using namespace kopt;
using namespace mlir;

SyncBuilder::SyncBuilder(const RingPlan &plan, Arch arch, unsigned waitLimitMs)
    : ImplicitLocOpBuilder(plan.kernel->location(),
                           plan.kernel->op->getContext()),
      arch(arch), plan(plan), waitLimitMs(waitLimitMs) {
  plan.kernel->body().walk([&](Operation *op) {
    hasComputedBarriers |= isa<LLVM::InlineAsmOp, NVVM::InlinePtxOp,
                               LLVM::CallIntrinsicOp, CallOpInterface>(op);
    if (!isa<NVVM::BarrierOp, NVVM::BarrierArriveOp>(op) ||
        op->getOperands().empty())
      return;
    std::optional<int64_t> id = getConstantIntValue(op->getOperand(0));
    hasComputedBarriers |= !id;
    takenBarriers |= 1u << id.value_or(0) % kNamedBarriers;
  });
}

void SyncBuilder::moveTo(Operation *op) {
  setInsertionPoint(op);
  setLoc(op->getLoc());
}

Value SyncBuilder::number(int64_t value) {
  return arith::ConstantIntOp::create(*this, value, 32);
}

Value SyncBuilder::toIndex(Value value) {
  return arith::IndexCastUIOp::create(*this, getIndexType(), value);
}

Value SyncBuilder::equals(Value left, int64_t right) {
  return arith::CmpIOp::create(*this, arith::CmpIPredicate::eq, left,
                               number(right));
}

Value SyncBuilder::thread() {
  return arith::IndexCastUIOp::create(*this, getI32Type(),
                                      buildLinearThreadId(*this));
}

Value SyncBuilder::warpgroupIn(ThreadGroup group) {
  if (!warpgroup) {
    auto entry = ImplicitLocOpBuilder::atBlockBegin(
        getLoc(), &plan.kernel->body().front());
    warpgroup = buildGroupIndex(entry, kWarpgroupSize);
  }
  return arith::SubIOp::create(
      *this, warpgroup, number(group.span.firstWarp / kWarpsPerWarpgroup));
}

Value SyncBuilder::isLeader(ThreadGroup group, bool perWarpgroup) {
  Value own = thread();
  return perWarpgroup ? equals(arith::RemUIOp::create(*this, own,
                                                      number(kWarpgroupSize)),
                               0)
                      : equals(own, group.span.firstWarp * kopt::kWarpSize);
}

void SyncBuilder::when(Value condition, function_ref<void()> body) {
  if (matchPattern(condition, m_One()))
    return body();
  auto branch = scf::IfOp::create(*this, condition, /*withElseRegion=*/false);
  InsertionGuard guard(*this);
  setInsertionPointToStart(branch.thenBlock());
  body();
}

Value SyncBuilder::rank() {
  return NVVM::ClusterId::create(*this, getI32Type());
}

SyncBuilder::BlockPosition SyncBuilder::positionAlong(StringRef along) {
  int64_t stride = along == "y" ? plan.cluster[0] : 1;
  Value own = rank();
  Value index = arith::DivUIOp::create(*this, own, number(stride));
  index = arith::RemUIOp::create(*this, index, number(plan.blocksAlong(along)));
  Value before = arith::MulIOp::create(*this, index, number(stride));
  return {index, arith::SubIOp::create(*this, own, before), stride};
}

Value SyncBuilder::isFirstWarp(ThreadGroup group) {
  if (group.span.warps == 1)
    return arith::ConstantIntOp::create(*this, 1, 1);
  if (!warp) {
    auto entry = ImplicitLocOpBuilder::atBlockBegin(
        getLoc(), &plan.kernel->body().front());
    warp = buildGroupIndex(entry, kopt::kWarpSize);
  }
  return equals(warp, group.span.firstWarp);
}

Value SyncBuilder::isIssuingBlock() {
  if (!plan.tmem.isOfPair)
    return arith::ConstantIntOp::create(*this, 1, 1);
  Value own = rank();
  return equals(arith::AndIOp::create(*this, own, number(1)), 0);
}

/// elect.sync picks the same thread each time, and lets ptxas know that only
/// one thread runs the body.
void SyncBuilder::whenElected(ThreadGroup group, function_ref<void()> body) {
  when(isFirstWarp(group), [&] {
    when(NVVM::ElectSyncOp::create(*this, getI1Type(), Value()), body);
  });
}

void SyncBuilder::whenIssuing(ThreadGroup group, function_ref<void()> body) {
  when(isIssuingBlock(), [&] { whenElected(group, body); });
}

Value SyncBuilder::addVariable(int64_t first) {
  // LLVM promotes only the allocas of the entry block to registers.
  auto entry = ImplicitLocOpBuilder::atBlockBegin(getLoc(),
                                                  &plan.kernel->body().front());
  Value variable =
      memref::AllocaOp::create(entry, MemRefType::get({}, getI32Type()));
  write(variable, number(first));
  return variable;
}

Value SyncBuilder::read(Value variable) {
  return memref::LoadOp::create(*this, variable);
}

void SyncBuilder::write(Value variable, Value value) {
  memref::StoreOp::create(*this, value, variable);
}

Value SyncBuilder::addWords(const Twine &name, int64_t count, unsigned bits) {
  return SmemAllocOp::create(*this,
                             MemRefType::get({count}, getIntegerType(bits),
                                             nullptr, getI64IntegerAttr(3)),
                             name.str());
}

Value SyncBuilder::addressOf(Value words, Value index) {
  return SmemAddressOp::create(*this, words, toIndex(index), nullptr);
}

void SyncBuilder::wait(Value barrier, Value parity, const Twine &what,
                       bool forPeers) {
  constexpr int64_t kTicks = 10'000'000, kNanosecondsPerMs = 1'000'000;
  if (forPeers && !waitLimitMs) {
    Value address = LLVM::PtrToIntOp::create(*this, getI32Type(), barrier);
    buildAssembly(*this, nullptr, {address, parity, number(kTicks)},
                  kWaitForPeers.text, "r,r,r,~{memory}");
    return;
  }
  if (arch.sm >= 90 && !waitLimitMs) {
    NVVM::MBarrierTryWaitParityOp::create(*this, barrier, parity,
                                          number(kTicks));
    return;
  }
  auto now = [&]() -> Value {
    return NVVM::GlobalTimerOp::create(*this, getI64Type());
  };
  Value start = waitLimitMs ? now() : nullptr;
  auto loop = scf::WhileOp::create(*this, TypeRange(), ValueRange());
  InsertionGuard guard(*this);
  createBlock(&loop.getBefore());
  Value isOver = NVVM::MBarrierTestWaitOp::create(
      *this, getI1Type(), barrier, parity,
      forPeers ? NVVM::MemScopeKind::CLUSTER : NVVM::MemScopeKind::CTA);
  scf::ConditionOp::create(
      *this,
      arith::XOrIOp::create(*this, isOver,
                            arith::ConstantIntOp::create(*this, 1, 1)),
      ValueRange());
  createBlock(&loop.getAfter());
  if (waitLimitMs) {
    Value waited = arith::SubIOp::create(*this, now(), start);
    Value limit = arith::ConstantIntOp::create(
        *this, waitLimitMs * kNanosecondsPerMs, 64);
    cf::AssertOp::create(
        *this,
        arith::CmpIOp::create(*this, arith::CmpIPredicate::ult, waited, limit),
        ("gave up waiting for " + what).str());
  }
  scf::YieldOp::create(*this);
}

void SyncBuilder::arrive(Value barrier) {
  NVVM::MBarrierArriveOp::create(*this, getI64Type(), barrier, Value());
}

void SyncBuilder::syncWarp() { NVVM::SyncWarpOp::create(*this, number(-1)); }

void SyncBuilder::arriveInPeer(Value barrier, Value rank, bool releases) {
  Value address = buildPeerAddress(*this, barrier, rank);
  if (releases)
    buildAssembly(*this, nullptr, {}, kReleaseToPeers.text, "~{memory}");
  buildAssembly(*this, nullptr, address, kArriveInPeer.text, "r,~{memory}");
}

bool SyncBuilder::isOnlyOwn(Ranks ranks) const {
  return !ranks ||
         llvm::all_of(llvm::seq<unsigned>(volume(plan.cluster)),
                      [&](unsigned own) { return ranks(own) == 1u << own; });
}

Value SyncBuilder::maskOf(Ranks ranks) {
  Value own = rank(), mask = number(ranks(0));
  for (unsigned other = 1; other < volume(plan.cluster); ++other) {
    Value isOwn = equals(own, other);
    mask = arith::SelectOp::create(*this, isOwn, number(ranks(other)), mask);
  }
  return mask;
}

void SyncBuilder::arriveForWarp(Value barrier, Ranks ranks, bool releases) {
  syncWarp();
  Value own = thread();
  Value lane = arith::RemUIOp::create(*this, own, number(kopt::kWarpSize));
  if (isOnlyOwn(ranks))
    return when(equals(lane, 0), [&] { arrive(barrier); });
  // Lane i signals the block of rank i.
  int count = llvm::popcount(ranks(0));
  Value isSignaller =
      uint64_t(count) == volume(plan.cluster)
          ? Value(arith::CmpIOp::create(*this, arith::CmpIPredicate::ult, lane,
                                        number(count)))
          : arith::TruncIOp::create(
                *this, getI1Type(),
                arith::ShRUIOp::create(*this, maskOf(ranks), lane));
  Value block = rank();
  auto signalsBlocks = [&](arith::CmpIPredicate relation) -> Value {
    return arith::AndIOp::create(
        *this, isSignaller,
        arith::CmpIOp::create(*this, relation, lane, block));
  };
  when(signalsBlocks(arith::CmpIPredicate::ne),
       [&] { arriveInPeer(barrier, lane, releases); });
  when(signalsBlocks(arith::CmpIPredicate::eq), [&] { arrive(barrier); });
}

void SyncBuilder::arriveAfterMmas(ThreadGroup group, Value barrier,
                                  Ranks ranks) {
  whenIssuing(group, [&] {
    bool multicasts = !isOnlyOwn(ranks);
    SmallVector<Value> operands{
        LLVM::PtrToIntOp::create(*this, getI32Type(), barrier)};
    if (multicasts)
      operands.push_back(
          arith::TruncIOp::create(*this, getI16Type(), maskOf(ranks)));
    buildAssembly(
        *this, nullptr, operands,
        llvm::formatv("tcgen05.commit.cta_group::{0}.mbarrier::arrive::one"
                      ".shared::cluster{1};",
                      1 + plan.tmem.isOfPair,
                      multicasts ? ".multicast::cluster.b64 [$0], $1"
                                 : ".b64 [$0]")
            .str(),
        multicasts ? "r,h,~{memory}" : "r,~{memory}");
  });
}

Operation *SyncBuilder::fenceTmem(StringRef side) {
  return buildAssembly(*this, nullptr, {},
                       ("tcgen05.fence::" + side + "_thread_sync;").str(),
                       "~{memory}");
}

void SyncBuilder::fenceProxy(bool isRemote) {
  // Older chips have no async proxy.
  if (arch.sm < 90)
    return;
  NVVM::FenceProxyOp::create(
      *this, NVVM::ProxyKind::async_shared,
      NVVM::SharedSpaceAttr::get(context,
                                 isRemote ? NVVM::SharedSpace::shared_cluster
                                          : NVVM::SharedSpace::shared_cta));
}

void SyncBuilder::syncCluster(bool ordersMemory) {
  if (ordersMemory)
    NVVM::ClusterArriveOp::create(*this, UnitAttr());
  else
    NVVM::ClusterArriveRelaxedOp::create(*this, UnitAttr());
  NVVM::ClusterWaitOp::create(*this, UnitAttr());
}

unsigned SyncBuilder::reserveBarriers(Region *key, unsigned count) {
  unsigned mask = (1u << count) - 1;
  auto [id, isNew] = barrierIds.try_emplace({key, count});
  // Low ids let more blocks share an SM. But if the kernel has barrier ids that
  // kopt cannot see, they are probably low, so search from the top.
  for (unsigned step = 0;
       isNew && step + count <= kNamedBarriers && !id->second; ++step)
    if (unsigned first =
            hasComputedBarriers ? kNamedBarriers - count - step : step;
        !(takenBarriers & mask << first))
      id->second = first;
  takenBarriers |= mask << id->second;
  lacksBarriers |= !id->second;
  return id->second;
}

void SyncBuilder::syncGroup(ThreadGroup group, bool perWarpgroup) {
  if (group.region == &plan.kernel->body() && !perWarpgroup) {
    gpu::BarrierOp::create(*this);
    return;
  }
  if (group.span.warps == 1)
    return syncWarp();
  unsigned count = perWarpgroup ? group.span.warps / kWarpsPerWarpgroup : 1;
  Value own = number(reserveBarriers(group.region, count));
  if (count > 1)
    own = arith::AddIOp::create(*this, own, warpgroupIn(group));
  buildBarrierSync(*this, own,
                   number(group.span.warps / count * kopt::kWarpSize));
}

void SyncBuilder::waitForStores(int64_t allowed) {
  NVVM::CpAsyncBulkWaitGroupOp::create(
      *this, getI32IntegerAttr(int32_t(allowed)), getUnitAttr());
}

void SyncBuilder::completeStores() {
  NVVM::CpAsyncBulkWaitGroupOp::create(*this, getI32IntegerAttr(0), nullptr);
}

Value SyncBuilder::cachePolicy(std::optional<StringRef> name) {
  if (!name)
    return nullptr;
  LLVM::InlineAsmOp policy = buildAssembly(
      *this, getI64Type(), {},
      ("createpolicy.fractional.L2::" + *name + ".b64 $0, 1.0;").str(), "=l");
  policy.setHasSideEffects(false);
  return policy.getRes();
}

void SyncBuilder::fenceGlobalProxy(const TileCopy &copy) {
  if (copy.followsStores)
    NVVM::FenceProxyOp::create(*this, NVVM::ProxyKind::async_global, nullptr);
}

void SyncBuilder::forEachBox(Value tile, ValueRange coordinates,
                             const TileCopy &copy, Value share,
                             function_ref<void(Value, ValueRange)> visit) {
  ArrayRef<int64_t> box = copy.map.getBox();
  size_t rows = box.size() - copy.rank;
  size_t rank = cast<MemRefType>(tile.getType()).getRank(),
         ownRows = rank - (box.size() - rows);
  for (int64_t index = 0; index < copy.boxes; ++index) {
    SmallVector<Value> indices(rank, arith::ConstantIndexOp::create(*this, 0)),
        corner(coordinates);
    if (index) {
      indices[ownRows - 1] = arith::ConstantIndexOp::create(*this, index);
      corner.back() = arith::AddIOp::create(
          *this, corner.back(),
          number(index * box.back() *
                 (box.size() - rows == 1 ? copy.sharers : 1)));
    }
    Value row = copy.row;
    if (share) {
      Value skipped = arith::MulIOp::create(*this, share, number(box[rows]));
      row = row ? arith::AddIOp::create(*this, row, skipped) : skipped;
      corner[rows] = arith::AddIOp::create(*this, corner[rows], skipped);
    }
    if (row)
      indices[ownRows] = toIndex(row);
    std::reverse(corner.begin(), corner.end());
    visit(SmemAddressOp::create(*this, tile, indices, nullptr), corner);
  }
}

void SyncBuilder::load(TmaLoadOp op, const TileCopy &copy, Value barrier,
                       bool isDrained) {
  fenceGlobalProxy(copy);
  Value share, mask;
  if (copy.sharers > 1) {
    BlockPosition position = positionAlong(*op.getMulticast());
    int64_t pattern = 0;
    for (int64_t sharer = 0; sharer < copy.sharers; ++sharer)
      pattern |= int64_t(1) << sharer * position.stride;
    share = position.index;
    Value blocks =
        arith::ShLIOp::create(*this, number(pattern), position.firstRank);
    mask = arith::TruncIOp::create(*this, getI16Type(), blocks);
    // Each block loads its share of one tile, so all must pass the same
    // coordinates.
    for (Value coordinate : op.getCoordinates())
      if (!matchPattern(coordinate, m_Constant()))
        buildAssembly(*this, nullptr, {coordinate, blocks},
                      formatSameInBlocks(), "r,r");
  }
  Value policy = cachePolicy(op.getCache());
  forEachBox(op.getTile(), op.getCorner(), copy, share,
             [&](Value address, ValueRange corner) {
               Value target = LLVM::AddrSpaceCastOp::create(
                   *this, LLVM::LLVMPointerType::get(context, kClusterSpace),
                   address);
               Operation *started =
                   NVVM::CpAsyncBulkTensorGlobalToSharedClusterOp::create(
                       *this, target, op->getOperand(0), corner, barrier,
                       ValueRange(), mask, policy, NVVM::TMALoadMode::TILE,
                       /*isCTAOnly=*/false, nullptr, Value());
               if (isDrained)
                 started->setAttr(kDrainedAttr, getUnitAttr());
             });
}

void SyncBuilder::store(TmaStoreOp op, const TileCopy &copy) {
  fenceGlobalProxy(copy);
  Value map = op->getOperand(1), policy = cachePolicy(op.getCache());
  forEachBox(op.getTile(), op.getCorner(), copy, nullptr,
             [&](Value address, ValueRange corner) {
               if (op.getReduce())
                 NVVM::CpAsyncBulkTensorReduceOp::create(
                     *this, map, address,
                     *NVVM::symbolizeTMAReduxKind(*op.getReduce()),
                     NVVM::TMAStoreMode::TILE, corner, policy);
               else
                 NVVM::CpAsyncBulkTensorSharedCTAToGlobalOp::create(
                     *this, map, address, corner, policy,
                     NVVM::TMAStoreMode::TILE, Value());
             });
  NVVM::CpAsyncBulkCommitGroupOp::create(*this);
}

void SyncBuilder::prefetch(TmaPrefetchOp op) {
  when(isLeader(plan.threadGroupOf(op)), [&] {
    NVVM::PrefetchOp::create(*this, /*cacheLevel=*/nullptr,
                             /*evictPriority=*/nullptr, op->getOperand(0),
                             /*predicate=*/nullptr, /*tensormap=*/true);
  });
}
