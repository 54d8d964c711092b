//===- ReadFragments.cpp - The events of matrices that lanes hold ---------===//

#include "Ptx/EffectReader.h"
#include "Ptx/FloatMeanings.h"

using namespace kopt;
using namespace kopt::event;
using namespace llvm;

/// The four matrices of the instruction, with no registers yet.
static WarpMma shapesOf(EffectReader &r, NumberType a, NumberType b,
                        NumberType c, NumberType d) {
  unsigned m = 0, n = 0, k = 0;
  for (StringRef shape : r.in.modifiers)
    std::ignore = shape.consume_front("m") && !shape.consumeInteger(10, m) &&
                  shape.consume_front("n") && !shape.consumeInteger(10, n) &&
                  shape.consume_front("k") && !shape.consumeInteger(10, k);
  r.isMalformed |= !k;
  // Each warp of a wgmma has a quarter of the rows.
  m = r.in.isWgmma() ? m / 4 : m;
  bool isSparse = r.has("sp") || r.has("sp::ordered_metadata");
  WarpMma mma{{Fragment::A, a, m, k >> isSparse},
              {Fragment::B, b, n, k},
              {Fragment::Accumulator, c, m, n},
              {Fragment::Accumulator, d, m, n}};
  mma.rules.saturates = r.has("satfinite");
  mma.rules.xorsBits = r.has("xor");
  mma.rules.rounding = roundingOf(r.in);
  r.lacksValues |= isSparse && formatOf(a).bits < 8;
  return mma;
}

EventKind kopt::readFragmentAccess(EffectReader &r) {
  SmallVector<PackedType, 4> types = typesOf(r.in);
  r.isMalformed |= types.size() != 1;
  NumberType type = types.empty() ? NumberType::F32 : types.front().type;
  WarpMma mma = shapesOf(r, type, type, type, type);
  FragmentAccess access;
  access.fragment = r.has("a") ? mma.a : r.has("b") ? mma.b : mma.c;
  access.writes = r.has("store");
  if (!access.writes)
    r.takeResult();
  access.at = r.takePointer();
  if (access.writes)
    access.fragment.registers = r.bindData(r.next());
  access.stride = r.takeIf(r.operandsLeft());
  access.transposes = r.has("col") != r.has("b");
  access.rows = access.fragment.rows;
  access.rowElements = access.fragment.columns;
  if (access.transposes)
    std::swap(access.rows, access.rowElements);
  access.elementBits = formatOf(type).bits;
  return access;
}

/// The operands of a sparse A.
static void readMetadata(EffectReader &r, WarpMma &mma) {
  if (mma.a.columns == mma.b.columns)
    return;
  mma.metadata = r.take();
  mma.selector = r.takeConstant();
}

EventKind kopt::readFragmentProduct(EffectReader &r) {
  SmallVector<PackedType, 4> types = typesOf(r.in);
  // A wmma on f16 names only the types of D and C.
  if (types.size() == 2)
    types.insert(types.begin() + 1, 2, {NumberType::F16});
  r.lacksValues = types.size() != 4 || (r.has("m8n8k4") && !r.has("f64")) ||
                  any_of(r.in.modifiers, [](StringRef word) {
                    return word.starts_with("kind::");
                  });
  if (r.lacksValues)
    return Unknown{};
  WarpMma mma =
      shapesOf(r, types[1].type, types[2].type, types[3].type, types[0].type);
  r.lacksValues |= mma.rules.saturates && mma.d.type != NumberType::S32;
  // ptxas builds this form from two instructions.
  if (r.in.is("wmma") && mma.a.type == NumberType::TF32)
    mma.rules.groupSize = mma.a.columns / 2;
  r.takeResult();
  for (Fragment *fragment : {&mma.a, &mma.b, &mma.c})
    fragment->registers = r.bindEach(r.next());
  readMetadata(r, mma);
  return mma;
}

void kopt::readWgmmaValues(EffectReader &r,
                           const PtxOperand &accumulatorOperand,
                           const PtxOperand &a, Wgmma &wgmma) {
  constexpr unsigned kKeptBitsOfFp8 = 13;
  SmallVector<PackedType, 4> types = typesOf(r.in);
  r.isMalformed |= types.size() != 3;
  if (r.isMalformed)
    return;
  WarpMma &mma = wgmma.product =
      shapesOf(r, types[1].type, types[2].type, types[0].type, types[0].type);
  mma.c.registers = r.bindEach(accumulatorOperand);
  if (!wgmma.a)
    mma.a.registers = r.bindEach(a);
  readMetadata(r, mma);
  wgmma.addsToAccumulator = r.take();
  const NumberFormat &format = formatOf(mma.a.type);
  if (!format.isFloat())
    return;
  for (bool &negates : wgmma.negates)
    negates = r.takeConstant() != 1;
  if (format.bits == 8)
    mma.rules.keptBits = kKeptBitsOfFp8;
}
