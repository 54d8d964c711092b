//===- ModelValues.cpp - What each MLIR op computes, in the kernel model --===//

#include "Dialect/Analysis/ModelValues.h"

#include "Dialect/Analysis/Findings.h"
#include "Ptx/PtxModel.h"
#include "kopt/Dialect/IR/Kopt.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/Index/IR/IndexOps.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace kopt;
using namespace mlir;

static bool isScalarInteger(Type type) {
  return type.isIndex() ||
         (type.isInteger() && type.getIntOrFloatBitWidth() - 1 < 64);
}

std::string PureOpNames::nameOf(OpResult result) {
  Operation *op = result.getOwner();
  // The dictionary includes the op's properties.
  Attribute attributes = op->getAttrDictionary();
  Type type = FunctionType::get(op->getContext(), op->getOperandTypes(),
                                op->getResultTypes());
  unsigned number = numbers
                        .try_emplace({op->getName(), attributes, type,
                                      result.getResultNumber()},
                                     numbers.size())
                        .first->second;
  return (op->getName().getStringRef() + "#" + Twine(number)).str();
}

llvm::AllocaInst *ModelValues::variableOf(Value value) {
  llvm::AllocaInst *&variable = variables[value];
  if (!variable)
    variable = b.addVariable(bitsOf(value));
  return variable;
}

SmallVector<llvm::Value *> ModelValues::read(ValueRange values) {
  return llvm::map_to_vector(values, [&](Value value) { return read(value); });
}

void ModelValues::write(ValueRange values, ArrayRef<llvm::Value *> contents) {
  for (auto [value, content] : llvm::zip(values, contents))
    write(value, content);
}

void ModelValues::forget(ValueRange values) {
  for (Value value : values)
    write(value, b.varying(bitsOf(value)));
}

/// The three dialects use the same names for their predicates.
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

llvm::Value *ModelValues::evaluateArithmetic(Operation *op) {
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
  std::string asOp =
      ("intr." + intrinsicOf(op).split('.').second.split('.').first).str();
  if (!intrinsicOf(op).empty())
    name = asOp;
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
    return b.resize(operands[0], bits, extendsSign);
  return operands.size() == 2
             ? evaluateBinary(b, name, operands[0], operands[1])
             : nullptr;
}

/// The name of the special register that a gpu op reads, or empty.
static StringRef specialRegisterOf(Operation *op) {
  return llvm::TypeSwitch<Operation *, StringRef>(op)
      .Case([](gpu::ThreadIdOp) { return "tid"; })
      .Case([](gpu::BlockDimOp) { return "ntid"; })
      .Case([](gpu::BlockIdOp) { return "ctaid"; })
      .Case([](gpu::GridDimOp) { return "nctaid"; })
      .Case([](gpu::LaneIdOp) { return "laneid"; })
      .Case([](gpu::ClusterIdOp) { return "clusterid"; })
      .Case([](gpu::ClusterDimOp) { return "nclusterid"; })
      .Case([](gpu::ClusterBlockIdOp) { return "cluster_ctaid"; })
      .Case([](gpu::ClusterDimBlocksOp) { return "cluster_nctaid"; })
      .Default(StringRef());
}

llvm::Value *ModelValues::evaluateThreadQuery(Operation *op) {
  if (StringRef name = specialRegisterOf(op); !name.empty()) {
    auto axis = op->getAttrOfType<gpu::DimensionAttr>("dimension");
    return b.specialRegister(name, axis ? stringifyEnum(axis.getValue()) : "");
  }
  if (isa<gpu::SubgroupIdOp>(op))
    return b.CreateUDiv(b.linearThreadId(), b.getInt32(kWarpSize));
  StringRef name =
      intrinsicOf(op).empty() ? op->getName().getStringRef() : intrinsicOf(op);
  name = name.split("nvvm.read.ptx.sreg.").second;
  if (name == "warpsize" || isa<gpu::SubgroupSizeOp>(op))
    return b.getInt32(kWarpSize);
  StringRef axis;
  if (name.rsplit('.').second.size() == 1)
    std::tie(name, axis) = name.rsplit('.');
  std::string inPtx = name.str();
  llvm::replace(inPtx, '.', '_');
  return name.empty() ? nullptr : b.specialRegister(inPtx, axis);
}

llvm::Value *ModelValues::evaluateWarpOp(Operation *op) {
  if (auto shuffle = dyn_cast<gpu::ShuffleOp>(op)) {
    StringRef mode = stringifyEnum(shuffle.getMode());
    llvm::Value *value = read(shuffle.getValue()),
                *offset = read(shuffle.getOffset()),
                *width = read(shuffle.getWidth());
    return b
        .shuffle(mode == "xor" ? "bfly" : mode, value, offset,
                 mode == "up" ? b.CreateSub(b.getInt32(kWarpSize), width)
                              : b.CreateSub(width, b.getInt32(1)))
        .first;
  }
  if (auto broadcast = dyn_cast<gpu::SubgroupBroadcastOp>(op)) {
    llvm::Value *value = read(broadcast.getSrc());
    return b
        .shuffle("idx", value,
                 broadcast.getLane() ? read(broadcast.getLane())
                                     : b.varying(32, Scope::Warp),
                 b.getInt32(kWarpSize - 1))
        .first;
  }
  if (auto barrier = dyn_cast<NVVM::BarrierOp>(op))
    return b.varying(32,
                     barrier.getNumberOfThreads() ? Scope::Warp : Scope::Block);
  auto extract = dyn_cast<LLVM::ExtractValueOp>(op);
  llvm::AllocaInst *member =
      extract && extract.getPosition().size() == 1
          ? members.lookup({extract.getContainer(), extract.getPosition()[0]})
          : nullptr;
  return member ? b.read(member) : nullptr;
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
         !isa<LLVM::InlineAsmOp, LLVM::CallIntrinsicOp, LLVM::UndefOp>(op);
}

void ModelValues::evaluate(Operation *op) {
  if (op->getNumResults() == 0)
    return;
  for (auto attempt :
       {&ModelValues::evaluateArithmetic, &ModelValues::evaluateThreadQuery,
        &ModelValues::evaluateWarpOp}) {
    if (llvm::Value *value = (this->*attempt)(op)) {
      write(op->getResult(0), value);
      return forget(op->getResults().drop_front());
    }
  }
  if (isa<SmemAllocOp, gpu::DynamicSharedMemoryOp>(op))
    return write(op->getResult(0), b.varying(64, Scope::Block));
  if (isOrdinaryLoad(op))
    return write(op->getResult(0), b.load("load", bitsOf(op->getResult(0)),
                                          read(op->getOperands())));
  if (!dependsOnOperandsAlone(op))
    return forget(op->getResults());
  for (OpResult result : op->getResults())
    write(result, b.pure(names.nameOf(result), bitsOf(result),
                         read(op->getOperands())));
}

void ModelValues::evaluate(Operation *op, const InlineAssembly &assembly) {
  SourceLocation location = toSourceLocation(op->getLoc());
  forget(op->getResults());
  if (!assembly.ptx)
    return b.addUnknown(location, "this assembly");
  auto registers =
      llvm::map_to_vector(assembly.bindings, [&](const auto &binding) {
        return read(binding.input);
      });
  writeAssembly(b, *assembly.ptx, location, registers);
  for (auto [binding, content] :
       llvm::zip_equal(assembly.bindings, registers)) {
    if (binding.member)
      b.write(members[{binding.output, *binding.member}] =
                  b.addVariable(ModelBuilder::bitsOf(content)),
              content);
    else if (binding.output)
      write(binding.output, content);
  }
}
