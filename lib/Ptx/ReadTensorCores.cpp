//===- ReadTensorCores.cpp - The events of wgmma and tcgen05 --------------===//

#include "Ptx/EffectReader.h"
#include "Ptx/FloatMeanings.h"

using namespace kopt;
using namespace kopt::event;
using namespace llvm;

static bool isPair(const EffectReader &r) { return r.has("cta_group::2"); }

/// A sparse A represents a matrix that is twice as deep.
static unsigned depthBytesOf(const EffectReader &r) {
  return r.has("sp") ? 64 : 32;
}

static MatrixShape shapeOfWgmma(const EffectReader &r) {
  MatrixShape shape;
  for (StringRef modifier : r.in.modifiers)
    if (modifier.consume_front("m64n") &&
        !modifier.consumeInteger(10, shape.rows))
      shape.depthBytes = depthBytesOf(r);
  // Only 16-bit types can be transposed, and the last operands say whether they
  // are.
  if (!is_contained({"f16", "bf16"}, r.in.modifiers.back()))
    return shape;
  shape.elementBytes = 2;
  ArrayRef<PtxOperand> operands = r.in.operands;
  size_t upToScales = r.has("sp") ? 8 : 6;
  if (operands.size() > upToScales)
    shape.transposes = {operands.size() > upToScales + 1 &&
                            operands.end()[-2].value,
                        operands.back().value != 0};
  return shape;
}

EventKind kopt::readWgmma(EffectReader &r) {
  const PtxOperand &accumulatorOperand = r.takeResult(), &a = r.next();
  Wgmma wgmma{a.kind == PtxOperand::List ? Input() : r.bind(a), r.take(),
              shapeOfWgmma(r)};
  if (r.withValues)
    readWgmmaValues(r, accumulatorOperand, a, wgmma);
  return wgmma;
}

EventKind kopt::readTmemMma(EffectReader &r) {
  TmemMma mma;
  mma.kind = r.has("kind::f16")        ? TmemMma::F16
             : r.has("kind::tf32")     ? TmemMma::Tf32
             : r.has("kind::i8")       ? TmemMma::I8
             : r.has("kind::f8f6f4")   ? TmemMma::F8F6F4
             : r.has("kind::mxf8f6f4") ? TmemMma::ScaledF8F6F4
                                       : TmemMma::ScaledF4;
  mma.accumulator = r.take();
  Input &a = r.nextIs(PtxOperand::Address) ? mma.aInTmem : mma.a;
  a = r.take();
  mma.b = r.take();
  mma.metadata = r.takeIf(r.has("sp"));
  mma.instruction = r.take();
  mma.aScales = r.takeIf(r.has("block_scale"));
  mma.bScales = r.takeIf(r.has("block_scale"));
  mma.shape = {0, depthBytesOf(r),
               mma.kind == TmemMma::Tf32  ? 4u
               : mma.kind == TmemMma::F16 ? 2u
                                          : 1u};
  mma.isPair = isPair(r);
  mma.isWeightStationary = r.has("ws");
  if (!r.withValues)
    return mma;
  r.lacksValues = mma.isWeightStationary || mma.metadata || r.has("ashift");
  if (r.nextIs(PtxOperand::List))
    mma.disabledLanes = r.bindEach(r.next());
  mma.addsToAccumulator = r.take();
  mma.accumulatorShift = r.takeIf(r.operandsLeft());
  if (mma.kind == TmemMma::ScaledF4)
    mma.scalesPerRow = r.has("scale_vec::4X") || r.has("block16") ? 4 : 2;
  return mma;
}

EventKind kopt::readTmemCopy(EffectReader &r) {
  TmemCopy copy{r.take(), r.take()};
  for (StringRef modifier : r.in.modifiers) {
    auto [rows, bits] = modifier.split('x');
    if (is_contained({"128b", "256b"}, bits) &&
        !rows.getAsInteger(10, copy.shape.rows))
      copy.shape.depthBytes = bits == "128b" ? 16 : 32;
  }
  copy.columns = copy.shape.depthBytes / sizeof(uint32_t);
  if (r.has("warpx4"))
    copy.sourceQuarters = {0, 0, 0, 0};
  else if (r.has("warpx2::02_13"))
    copy.sourceQuarters = {0, 1, 0, 1};
  else if (r.has("warpx2::01_23"))
    copy.sourceQuarters = {0, 0, 1, 1};
  r.lacksValues = r.has("b8x16");
  copy.isPair = isPair(r);
  return copy;
}

EventKind kopt::readTmemShift(EffectReader &r) {
  constexpr unsigned kShiftedColumns = 8;
  r.lacksValues = true;
  return TmemCopy{r.take(), {}, kShiftedColumns, {}, isPair(r)};
}

EventKind kopt::readTmemCommit(EffectReader &r) {
  MBarrierArrive arrive{{r.take(), Window::Cluster}};
  arrive.mask = r.takeIf(r.operandsLeft());
  arrive.after = AsyncQueue::Tcgen05;
  arrive.hasClusterScope = true;
  return arrive;
}

EventKind kopt::readTmemAlloc(EffectReader &r) {
  return TmemAlloc{r.takePointer(), r.take(), isPair(r)};
}

EventKind kopt::readTmemDealloc(EffectReader &r) {
  return TmemDealloc{r.take(), r.take(), isPair(r)};
}

EventKind kopt::readTmemRelinquish(EffectReader &r) {
  return TmemRelinquish{isPair(r)};
}

EventKind kopt::readTmemTransfer(EffectReader &r) {
  bool writes = r.has("st");
  if (!writes)
    r.takeResult();
  if (r.has("red"))
    r.takeSecondResult();
  TmemTransfer transfer{r.take(), writes};
  unsigned bits = 0, repeats = 0;
  for (StringRef modifier : r.in.modifiers)
    if (modifier.consume_front("x"))
      modifier.consumeInteger(10, repeats);
    else if (!modifier.consumeInteger(10, transfer.lanes) &&
             modifier.consume_front("x"))
      modifier.consumeInteger(10, bits);
  // With packing, a register holds the low halves of two columns.
  bool packs = r.has("pack::16b") || r.has("unpack::16b");
  transfer.columns = bits / 32 * repeats << packs;
  r.isMalformed |= !transfer.columns;
  if (r.has("16x32bx2"))
    transfer.secondHalf = r.takeConstant();
  transfer.shapeBits = bits;
  transfer.packs = packs;
  if (writes && r.withValues)
    transfer.values = r.bindEach(r.next());
  r.lacksValues = r.has("red");
  return transfer;
}

EventKind kopt::readTmemWait(EffectReader &r) {
  return TmemWait{r.has("wait::st")};
}
