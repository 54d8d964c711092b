//===- SketchValues.cpp - What each MLIR op computes, in a sketch ---------===//

#include "Dialect/Analysis/KernelSketch.h"
#include "kopt/Dialect/IR/Kopt.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Index/IR/IndexOps.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/StringSwitch.h"

using namespace kopt;
using namespace mlir;

static bool isScalarInteger(Type type) {
  return type.isIndex() ||
         (type.isInteger() && type.getIntOrFloatBitWidth() - 1 < 64);
}

unsigned SketchValues::bitsOf(Value value) {
  Type type = value.getType();
  return type.isInteger() && isScalarInteger(type)
             ? type.getIntOrFloatBitWidth()
             : 64;
}

llvm::AllocaInst *SketchValues::variableOf(Value value) {
  llvm::AllocaInst *&variable = variables[value];
  if (!variable)
    variable = sketch.addVariable(bitsOf(value));
  return variable;
}

SmallVector<llvm::Value *> SketchValues::read(ValueRange values) {
  return llvm::map_to_vector(values, [&](Value value) { return read(value); });
}

void SketchValues::write(ValueRange values, ArrayRef<llvm::Value *> contents) {
  for (auto [value, content] : llvm::zip(values, contents))
    write(value, content);
}

void SketchValues::forget(ValueRange values) {
  for (Value value : values)
    write(value, sketch.varying(bitsOf(value)));
}

/// The three dialects spell their predicates alike.
static std::optional<llvm::CmpInst::Predicate> predicateOf(Operation *op) {
  StringRef name;
  if (auto compare = dyn_cast<arith::CmpIOp>(op))
    name = stringifyEnum(compare.getPredicate());
  else if (auto compare = dyn_cast<index::CmpOp>(op))
    name = stringifyEnum(compare.getPred());
  else if (auto compare = dyn_cast<LLVM::ICmpOp>(op))
    name = stringifyEnum(compare.getPredicate());
  for (llvm::CmpInst::Predicate predicate : llvm::ICmpInst::predicates())
    if (llvm::CmpInst::getPredicateName(predicate) == name)
      return predicate;
  return std::nullopt;
}

static llvm::Value *divideRounding(llvm::IRBuilder<> &b, llvm::Value *left,
                                   llvm::Value *right, bool isSigned, bool up) {
  llvm::Value *quotient =
      isSigned ? b.CreateSDiv(left, right) : b.CreateUDiv(left, right);
  llvm::Value *inexact = b.CreateICmpNE(b.CreateMul(quotient, right), left);
  llvm::Value *negative =
      isSigned ? b.CreateIsNeg(b.CreateXor(left, right)) : b.getFalse();
  llvm::Value *step =
      b.CreateZExt(b.CreateAnd(inexact, up ? b.CreateNot(negative) : negative),
                   left->getType());
  return up ? b.CreateAdd(quotient, step) : b.CreateSub(quotient, step);
}

static llvm::Value *evaluateBinary(llvm::IRBuilder<> &b, StringRef name,
                                   llvm::Value *left, llvm::Value *right) {
  using I = llvm::Instruction;
  auto opcode = llvm::StringSwitch<std::optional<I::BinaryOps>>(name)
                    .Cases({"addi", "add"}, I::Add)
                    .Cases({"subi", "sub"}, I::Sub)
                    .Cases({"muli", "mul"}, I::Mul)
                    .Cases({"divui", "divu", "udiv"}, I::UDiv)
                    .Cases({"divsi", "divs", "sdiv"}, I::SDiv)
                    .Cases({"remui", "remu", "urem"}, I::URem)
                    .Cases({"remsi", "rems", "srem"}, I::SRem)
                    .Cases({"shli", "shl"}, I::Shl)
                    .Cases({"shrui", "shru", "lshr"}, I::LShr)
                    .Cases({"shrsi", "shrs", "ashr"}, I::AShr)
                    .Cases({"andi", "and"}, I::And)
                    .Cases({"ori", "or"}, I::Or)
                    .Cases({"xori", "xor"}, I::Xor)
                    .Default(std::nullopt);
  if (opcode)
    return b.CreateBinOp(*opcode, left, right);
  if (name.starts_with("ceildiv") || name.starts_with("floordiv"))
    return divideRounding(b, left, right, name.contains("divs"),
                          name.starts_with("ceil"));
  using P = llvm::CmpInst::Predicate;
  auto keepsLeft = llvm::StringSwitch<std::optional<P>>(name)
                       .Cases({"minui", "minu", "intr.umin"}, P::ICMP_ULT)
                       .Cases({"minsi", "mins", "intr.smin"}, P::ICMP_SLT)
                       .Cases({"maxui", "maxu", "intr.umax"}, P::ICMP_UGT)
                       .Cases({"maxsi", "maxs", "intr.smax"}, P::ICMP_SGT)
                       .Default(std::nullopt);
  return keepsLeft ? b.CreateSelect(b.CreateICmp(*keepsLeft, left, right), left,
                                    right)
                   : nullptr;
}

static llvm::Value *evaluateAffine(llvm::IRBuilder<> &b, AffineExpr expression,
                                   ArrayRef<llvm::Value *> operands,
                                   unsigned dimensions) {
  if (auto constant = dyn_cast<AffineConstantExpr>(expression))
    return b.getInt64(constant.getValue());
  if (auto dimension = dyn_cast<AffineDimExpr>(expression))
    return operands[dimension.getPosition()];
  if (auto symbol = dyn_cast<AffineSymbolExpr>(expression))
    return operands[dimensions + symbol.getPosition()];
  auto binary = cast<AffineBinaryOpExpr>(expression);
  llvm::Value *left = evaluateAffine(b, binary.getLHS(), operands, dimensions);
  llvm::Value *right = evaluateAffine(b, binary.getRHS(), operands, dimensions);
  AffineExprKind kind = binary.getKind();
  if (kind == AffineExprKind::Add || kind == AffineExprKind::Mul)
    return kind == AffineExprKind::Add ? b.CreateAdd(left, right)
                                       : b.CreateMul(left, right);
  llvm::Value *quotient = divideRounding(b, left, right, /*isSigned=*/true,
                                         kind == AffineExprKind::CeilDiv);
  return kind == AffineExprKind::Mod
             ? b.CreateSub(left, b.CreateMul(quotient, right))
             : quotient;
}

llvm::Value *SketchValues::evaluateArithmetic(Operation *op) {
  llvm::IRBuilder<> &b = sketch.builder;
  unsigned bits = bitsOf(op->getResult(0));
  if (!isScalarInteger(op->getResult(0).getType()) ||
      !llvm::all_of(op->getOperandTypes(), isScalarInteger))
    return nullptr;
  if (APInt constant; matchPattern(op, m_ConstantInt(&constant)))
    return b.getInt(constant.sextOrTrunc(bits));
  if (isa<LLVM::ZeroOp>(op))
    return b.getIntN(bits, 0);
  if (auto apply = dyn_cast<affine::AffineApplyOp>(op))
    return evaluateAffine(b, apply.getMap().getResult(0),
                          read(op->getOperands()), apply.getMap().getNumDims());
  if (!llvm::is_contained({"arith", "index", "llvm", "builtin"},
                          op->getName().getDialectNamespace()))
    return nullptr;

  StringRef name = op->getName().stripDialect();
  SmallVector<llvm::Value *> operands = read(op->getOperands());
  if (std::optional<llvm::CmpInst::Predicate> predicate = predicateOf(op))
    return b.CreateICmp(*predicate, operands[0], operands[1]);
  if (name == "select")
    return b.CreateSelect(operands[0], operands[1], operands[2]);
  bool extendsSign =
      llvm::is_contained({"extsi", "index_cast", "casts", "sext"}, name);
  if (operands.size() == 1 &&
      (extendsSign ||
       llvm::is_contained({"extui", "index_castui", "castu", "zext", "trunci",
                           "trunc", "bitcast", "freeze",
                           "unrealized_conversion_cast"},
                          name)))
    return sketch.resize(operands[0], bits, extendsSign);
  return operands.size() == 2
             ? evaluateBinary(b, name, operands[0], operands[1])
             : nullptr;
}

llvm::Value *SketchValues::evaluateThreadQuery(Operation *op) {
  llvm::IRBuilder<> &b = sketch.builder;
  StringRef name = op->getName().getStringRef();
  if (auto intrinsic = dyn_cast<LLVM::CallIntrinsicOp>(op))
    name = intrinsic.getIntrin();
  unsigned dimension = 0;
  if (name.contains("read.ptx.sreg.")) {
    name = name.split("read.ptx.sreg.").second;
    dimension = name.consume_back(".z") ? 2 : name.consume_back(".y");
    name.consume_back(".x");
  } else if (name.consume_front("gpu.") && op->getNumOperands() == 0) {
    if (auto axis = op->getAttrOfType<gpu::DimensionAttr>("dimension"))
      dimension = unsigned(axis.getValue());
  } else {
    return nullptr;
  }

  if (name == "thread_id" || name == "tid")
    return sketch.threadId(dimension);
  if (name == "block_dim" || name == "ntid")
    return sketch.blockSize(dimension);
  if (name == "lane_id" || name == "laneid")
    return sketch.laneId();
  if (name == "subgroup_size" || name == "warpsize")
    return b.getInt32(kWarpSize);
  if (name == "subgroup_id")
    return b.CreateUDiv(sketch.linearThreadId(), b.getInt32(kWarpSize));
  // A hardware slot, and not the thread id divided by 32.
  if (name == "warpid")
    return sketch.varying(32, Scope::Warp);
  if (name == "ctaid")
    name = "block_id";
  if (name == "block_id" || name == "grid_dim" || name == "num_subgroups" ||
      name.contains("cluster") || name.contains("ctaid") || name.contains("sm"))
    return sketch.input(name + Twine(dimension), 32);
  return sketch.varying(32);
}

llvm::Value *SketchValues::evaluateWarpOp(Operation *op) {
  llvm::IRBuilder<> &b = sketch.builder;
  llvm::Value *wholeWarp = b.getInt32(kWarpSize - 1);
  if (auto shuffle = dyn_cast<gpu::ShuffleOp>(op)) {
    StringRef mode = stringifyEnum(shuffle.getMode());
    llvm::Value *width = read(shuffle.getWidth());
    return sketch.shuffle(mode == "xor" ? "bfly" : mode,
                          read(shuffle.getValue()), read(shuffle.getOffset()),
                          mode == "up"
                              ? b.CreateSub(b.getInt32(kWarpSize), width)
                              : b.CreateSub(width, b.getInt32(1)));
  }
  if (auto shuffle = dyn_cast<NVVM::ShflOp>(op)) {
    if (shuffle.getReturnValueAndIsValid())
      return nullptr;
    llvm::Value *value = read(shuffle.getVal()),
                *offset = read(shuffle.getOffset());
    return sketch.shuffle(stringifyEnum(shuffle.getKind()), value, offset,
                          read(shuffle.getMaskAndClamp()));
  }
  if (auto broadcast = dyn_cast<gpu::SubgroupBroadcastOp>(op))
    return sketch.shuffle("idx", read(broadcast.getSrc()),
                          broadcast.getLane() ? read(broadcast.getLane())
                                              : b.getInt32(0),
                          wholeWarp);
  if (isa<NVVM::ElectSyncOp>(op))
    return b.CreateIsNull(sketch.laneId());
  if (isa<NVVM::VoteSyncOp, NVVM::ReduxOp>(op))
    return sketch.varying(32, Scope::Warp);
  if (auto barrier = dyn_cast<NVVM::BarrierOp>(op);
      barrier && !barrier.getNumberOfThreads())
    return sketch.varying(32, Scope::Block);
  return nullptr;
}

static bool isOrdinaryLoad(Operation *op) {
  if (auto load = dyn_cast<LLVM::LoadOp>(op))
    return !load.getVolatile_() &&
           load.getOrdering() == LLVM::AtomicOrdering::not_atomic;
  return isa<memref::LoadOp, vector::LoadOp, affine::AffineLoadOp, SmemLoadOp>(
      op);
}

/// Another dialect's op can read the thread id and still call itself pure.
static bool dependsOnOperandsAlone(Operation *op) {
  static constexpr StringLiteral kTrusted[] = {
      "affine", "arith", "builtin", "complex", "index",
      "kopt",   "llvm",  "math",    "memref",  "vector"};
  return llvm::is_contained(kTrusted, op->getName().getDialectNamespace()) &&
         isMemoryEffectFree(op) &&
         !isa<LLVM::InlineAsmOp, LLVM::CallIntrinsicOp>(op);
}

void SketchValues::evaluate(Operation *op) {
  if (op->getNumResults() == 0)
    return;
  for (auto attempt :
       {&SketchValues::evaluateArithmetic, &SketchValues::evaluateThreadQuery,
        &SketchValues::evaluateWarpOp}) {
    if (llvm::Value *value = (this->*attempt)(op)) {
      write(op->getResult(0), value);
      return forget(op->getResults().drop_front());
    }
  }
  if (isa<SmemAllocOp, gpu::DynamicSharedMemoryOp>(op))
    return write(op->getResult(0), sketch.pure(Twine(uintptr_t(op)), 64, {}));
  if (isOrdinaryLoad(op))
    return write(op->getResult(0), sketch.load(bitsOf(op->getResult(0)),
                                               read(op->getOperands())));
  if (!dependsOnOperandsAlone(op))
    return forget(op->getResults());
  size_t hash = OperationEquivalence::computeHash(
      op, OperationEquivalence::ignoreHashValue,
      OperationEquivalence::ignoreHashValue,
      OperationEquivalence::IgnoreLocations);
  for (OpResult result : op->getResults())
    write(result,
          sketch.pure(Twine(hash) + "#" + Twine(result.getResultNumber()),
                      bitsOf(result), read(op->getOperands())));
}
