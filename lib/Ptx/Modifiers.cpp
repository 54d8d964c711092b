//===- Modifiers.cpp - The shapes and ops that an opcode spells out -------===//

#include "Ptx/Modifiers.h"

#include "Ptx/Semantics.h"

using namespace kopt;
using namespace llvm;

/// A sparse first matrix stands for one that is twice as deep.
static unsigned depthBytesOf(const PtxInstruction &mma) {
  return mma.has("sp") ? 64 : 32;
}

MatrixShape kopt::shapeOfWgmma(const PtxInstruction &in) {
  MatrixShape shape;
  for (StringRef modifier : in.modifiers)
    if (modifier.consume_front("m64n") &&
        !modifier.consumeInteger(10, shape.rows))
      shape.depthBytes = depthBytesOf(in);
  // Only 16-bit types can be transposed, by the last operands.
  if (!is_contained({"f16", "bf16"}, in.modifiers.back()) ||
      in.operands.size() < 3)
    return shape;
  shape.elementBytes = 2;
  size_t upToScales = in.has("sp") ? 8 : 6;
  if (in.operands.size() > upToScales)
    shape.transposes = {in.operands.size() > upToScales + 1 &&
                            in.operands.end()[-2].value,
                        in.operands.back().value != 0};
  return shape;
}

MatrixShape kopt::shapeOfTcgen05Mma(const PtxInstruction &in) {
  return {0, depthBytesOf(in),
          in.has("kind::tf32")  ? 4u
          : in.has("kind::f16") ? 2u
                                : 1u};
}

MatrixShape kopt::shapeOfTmemCopy(const PtxInstruction &in) {
  MatrixShape shape;
  for (StringRef modifier : in.modifiers) {
    auto [rows, bits] = modifier.split('x');
    if (is_contained({"128b", "256b"}, bits) &&
        !rows.getAsInteger(10, shape.rows))
      shape.depthBytes = bits == "128b" ? 16 : 32;
  }
  return shape;
}

TmemShape kopt::shapeOfTmemTransfer(const PtxInstruction &in) {
  unsigned lanes = 0, bits = 0, repeats = 0;
  for (StringRef modifier : in.modifiers)
    if (modifier.consume_front("x"))
      modifier.consumeInteger(10, repeats);
    else if (!modifier.consumeInteger(10, lanes) && modifier.consume_front("x"))
      modifier.consumeInteger(10, bits);
  // A register then holds the low halves of two columns.
  bool packs = in.has("pack::16b") || in.has("unpack::16b");
  return {lanes, bits / 32 * repeats << packs};
}

unsigned kopt::rowsMovedBy(const PtxInstruction &in) {
  unsigned matrices = in.has("x4") ? 4 : in.has("x2") ? 2 : 1;
  return matrices * (in.has("m16n16") ? 16 : 8);
}

template <typename Enum>
static Enum
firstNamed(const PtxInstruction &in,
           std::initializer_list<std::pair<StringRef, Enum>> names) {
  for (auto [name, value] : names)
    if (in.has(name))
      return value;
  return Enum::Other;
}

AtomicOp kopt::atomicOpOf(const PtxInstruction &in) {
  if (in.modifiers.empty() || !PtxType::parse(in.modifiers.back()).bits)
    return AtomicOp::Other;
  return firstNamed<AtomicOp>(in, {{"add", AtomicOp::Add},
                                   {"inc", AtomicOp::Increment},
                                   {"dec", AtomicOp::Decrement},
                                   {"exch", AtomicOp::Exchange},
                                   {"and", AtomicOp::And},
                                   {"or", AtomicOp::Or},
                                   {"xor", AtomicOp::Xor}});
}

MapField kopt::mapFieldOf(const PtxInstruction &in) {
  return firstNamed<MapField>(in,
                              {{"rank", MapField::Rank},
                               {"elemtype", MapField::ElementType},
                               {"box_dim", MapField::Box},
                               {"element_stride", MapField::ElementStride}});
}
