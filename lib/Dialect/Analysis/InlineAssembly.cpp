//===- InlineAssembly.cpp - The PTX that an op represents -----------------===//

#include "Dialect/Analysis/InlineAssembly.h"

#include "Ptx/Instructions.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/IR/InlineAsm.h"

using namespace kopt;
using namespace mlir;

unsigned kopt::bitsInModel(Type type) {
  return type.isInteger() && type.getIntOrFloatBitWidth() - 1 < 64
             ? type.getIntOrFloatBitWidth()
             : 64;
}

bool kopt::isInlineAssembly(Operation *op) {
  return isa<LLVM::InlineAsmOp, NVVM::InlinePtxOp>(op);
}

StringRef kopt::intrinsicOf(Operation *op) {
  if (auto intrinsic = dyn_cast<LLVM::CallIntrinsicOp>(op))
    return intrinsic.getIntrin();
  auto call = dyn_cast<LLVM::CallOp>(op);
  StringRef name = call ? call.getCallee().value_or("") : "";
  return name.starts_with("llvm.") ? name : "";
}

namespace {

/// Collects an op's registers, and names each for the PTX text to be parsed.
class Reader {
public:
  /// Returns the register's name, `%N`.
  std::string bind(InlineAssembly::Binding binding) {
    Type type = (binding.output ? binding.output : binding.input).getType();
    if (binding.member)
      type = cast<LLVM::LLVMStructType>(type).getBody()[*binding.member];
    bits.push_back(bitsInModel(type));
    assembly.bindings.push_back(binding);
    return "%" + std::to_string(bits.size() - 1);
  }

  /// LLVM prints a constant into the text where the constraint allows that.
  std::string bindInput(Value value, bool canBeImmediate) {
    APInt constant;
    if (canBeImmediate && value.getType().isInteger() &&
        matchPattern(value, m_ConstantInt(&constant)))
      return toString(constant, 10, /*Signed=*/true);
    return bind({value, nullptr});
  }

  SmallVector<std::string> bindResults(Operation *op) {
    SmallVector<std::string> names;
    for (Value result : op->getResults()) {
      auto members = dyn_cast<LLVM::LLVMStructType>(result.getType());
      for (unsigned member :
           llvm::seq<unsigned>(members ? members.getBody().size() : 1))
        names.push_back(bind(
            {nullptr, result, members ? std::optional(member) : std::nullopt}));
    }
    return names;
  }

  /// With no text, the assembly is unreadable.
  InlineAssembly finish(std::optional<std::string> text) {
    if (text)
      assembly.ptx = llvm::expectedToOptional(
                         PtxModule::parseAssembly(std::move(*text), bits))
                         .value_or(nullptr);
    return std::move(assembly);
  }

  InlineAssembly assembly;

private:
  SmallVector<unsigned> bits;
};

} // namespace

/// Replaces LLVM's `$0`, `${0}`, `${:uid}` and `$$`. Null for anything else.
static std::optional<std::string> substitute(StringRef text,
                                             ArrayRef<std::string> operands) {
  std::string result;
  while (true) {
    result += text.take_front(text.find('$'));
    text = text.substr(text.find('$'));
    if (!text.consume_front("$"))
      return result;
    if (text.starts_with("$") || text.starts_with("|")) {
      result += text.front();
      text = text.drop_front();
      continue;
    }
    if (text.consume_front("{:uid}")) {
      result += '0';
      continue;
    }
    size_t number = 0;
    bool hasBraces = text.consume_front("{");
    if (text.consumeInteger(10, number) || number >= operands.size() ||
        (hasBraces && !text.consume_front("}")))
      return std::nullopt;
    result += operands[number];
  }
}

static bool hasSideEffects(const PtxModule &assembly) {
  return llvm::any_of(
      assembly.functions.front().body, [](const PtxInstruction &instruction) {
        std::optional<Event> effect = effectOf(instruction);
        return effect ? !effect->is<event::MemoryLoad>()
                      : instruction.is("exit") || instruction.is("trap");
      });
}

static InlineAssembly readInlineAsm(LLVM::InlineAsmOp op) {
  Reader reader;
  SmallVector<std::string> operands = reader.bindResults(op);
  size_t outputs = operands.size(), position = 0;
  ValueRange inputs = op.getOperands();
  for (const llvm::InlineAsm::ConstraintInfo &constraint :
       llvm::InlineAsm::ParseConstraints(op.getConstraints())) {
    if (constraint.Type == llvm::InlineAsm::isClobber)
      continue;
    bool isOutput = constraint.Type == llvm::InlineAsm::isOutput;
    if (constraint.isIndirect || constraint.Codes.size() != 1 ||
        isOutput != (position++ < outputs) || (!isOutput && inputs.empty()))
      return reader.finish(std::nullopt);
    if (isOutput)
      continue;
    StringRef code = constraint.Codes.front();
    if (size_t tied = 0; llvm::to_integer(code, tied) && tied < outputs) {
      reader.assembly.bindings[tied].input = inputs.front();
      operands.push_back(std::string(operands[tied]));
    } else {
      operands.push_back(
          reader.bindInput(inputs.front(), code == "n" || code == "i"));
    }
    inputs = inputs.drop_front();
  }
  InlineAssembly assembly =
      reader.finish(substitute(op.getAsmString(), operands));
  // LLVM may move or delete such assembly, so no proof can rely on its effects.
  if (assembly.ptx && !op.getHasSideEffects() && hasSideEffects(*assembly.ptx))
    assembly.ptx = nullptr;
  return assembly;
}

static void replaceAll(std::string &text, StringRef from, StringRef to) {
  for (size_t at = 0; (at = text.find(from, at)) != std::string::npos;
       at += to.size())
    text.replace(at, from.size(), to);
}

/// Follows upstream's lowering: every `%` is a `$`, a constant is an immediate,
/// and the predicate guards only the first statement.
static InlineAssembly readInlinePtx(NVVM::InlinePtxOp op) {
  Reader reader;
  // Upstream gives these operands' other uses the new value, even earlier ones,
  // and miscounts the predicate's position if there are results.
  if (!op.getReadWriteArgs().empty() ||
      (op.getPredicate() && op->getNumResults()))
    return reader.finish(std::nullopt);
  SmallVector<std::string> operands = reader.bindResults(op);
  std::string text = op.getPtxCode().str();
  for (size_t index : llvm::seq(operands.size()))
    replaceAll(text, "{$w" + std::to_string(index) + "}",
               "$" + std::to_string(index));
  for (auto [index, input] : llvm::enumerate(op.getReadOnlyArgs())) {
    replaceAll(text, "{$r" + std::to_string(index) + "}",
               "$" + std::to_string(operands.size()));
    operands.push_back(reader.bindInput(input, !input.getType().isInteger(1)));
  }
  replaceAll(text, "%", "$");
  if (op.getPredicate()) {
    text.insert(0, "@$" + std::to_string(operands.size()) + " ");
    operands.push_back(reader.bindInput(op.getPredicate(), false));
  }
  return reader.finish(substitute(text, operands));
}

namespace {

/// The instruction behind a family of intrinsics.
struct IntrinsicForm {
  /// The name after `llvm.nvvm.`. The first matching entry is used.
  StringLiteral prefix;
  /// `$0` is the results, `$1` and up are the operands, and `$*` is all
  /// operands.
  StringLiteral text;
};

constexpr IntrinsicForm kIntrinsicForms[] = {
    {"barrier.cta.sync", "barrier.sync $*"},
    {"barrier.cta.arrive", "barrier.arrive $*"},
    {"barrier.cta.red", "barrier.red $0, $*"},
    {"barrier.cluster.arrive.relaxed", "barrier.cluster.arrive.relaxed"},
    {"barrier.cluster.arrive", "barrier.cluster.arrive"},
    {"barrier.cluster.wait", "barrier.cluster.wait"},
    {"exit", "exit"},
    {"setmaxnreg.inc", "setmaxnreg.inc $1"},
    {"setmaxnreg.dec", "setmaxnreg.dec $1"},
    {"elect.sync", "elect.sync $0, $1"},
    {"shfl.sync.idx", "shfl.sync.idx.b32 $0, $2, $3, $4, $1"},
    {"shfl.sync.up", "shfl.sync.up.b32 $0, $2, $3, $4, $1"},
    {"shfl.sync.down", "shfl.sync.down.b32 $0, $2, $3, $4, $1"},
    {"shfl.sync.bfly", "shfl.sync.bfly.b32 $0, $2, $3, $4, $1"},
    {"vote.all.sync", "vote.sync.all.pred $0, $2, $1"},
    {"vote.any.sync", "vote.sync.any.pred $0, $2, $1"},
    {"vote.uni.sync", "vote.sync.uni.pred $0, $2, $1"},
    {"vote.ballot.sync", "vote.sync.ballot.b32 $0, $2, $1"},
    {"redux.sync.add", "redux.sync.add.u32 $0, $*"},
    {"redux.sync.and", "redux.sync.and.b32 $0, $*"},
    {"redux.sync.or", "redux.sync.or.b32 $0, $*"},
    {"redux.sync.xor", "redux.sync.xor.b32 $0, $*"},
    {"redux.sync.min", "redux.sync.min.s32 $0, $*"},
    {"redux.sync.max", "redux.sync.max.s32 $0, $*"},
    {"redux.sync.umin", "redux.sync.min.u32 $0, $*"},
    {"redux.sync.umax", "redux.sync.max.u32 $0, $*"},
    {"mbarrier.init", "mbarrier.init [$1], $2"},
    {"mbarrier.inval", "mbarrier.inval [$1]"},
    {"mbarrier.test.wait", "mbarrier.test_wait $0, [$1], $2"},
    {"mbarrier.try.wait", "mbarrier.try_wait $0, [$1], $2"},
    {"fence.proxy.async.global", "fence.proxy.async.global"},
    {"fence.proxy.async_generic", "fence.proxy.async::generic"},
    {"fence.proxy.async", "fence.proxy.async"},
    {"cp.async.commit.group", "cp.async.commit_group"},
    {"cp.async.wait.group", "cp.async.wait_group $1"},
    {"cp.async.wait.all", "cp.async.wait_all"},
    {"cp.async.ca", "cp.async.ca.shared.global [$1], [$2], 16"},
    {"cp.async.cg", "cp.async.cg.shared.global [$1], [$2], 16"},
    {"cp.async.bulk.commit.group", "cp.async.bulk.commit_group"},
    {"cp.async.bulk.wait.group", "cp.async.bulk.wait_group $1"},
    {"cp.async.bulk.shared.cta.to.global",
     "cp.async.bulk.global.shared [$1], [$2], $3"},
    {"cp.async.bulk.tensor.s2g",
     "cp.async.bulk.tensor.global.shared [$2], [$1]"},
    {"cp.async.bulk.tensor.reduce",
     "cp.async.bulk.tensor.global.shared [$2], [$1]"},
    // Their flags may ask for a multicast.
    {"cp.async.bulk.tensor.g2s",
     "cp.async.bulk.tensor.shared::cluster.global.mbarrier::complete_tx::bytes."
     "multicast::cluster [$1], [$3], [$2], _"},
    {"cp.async.bulk.global.to.shared",
     "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes."
     "multicast::cluster [$1], [$3], $4, [$2], _"},
    {"cp.async.bulk.shared.cta.to.cluster",
     "cp.async.bulk.shared::cluster.shared.mbarrier::complete_tx::bytes [$1], "
     "[$3], $4, [$2]"},
    {"mapa", "mapa.u64 $0, $*"},
    {"wgmma.commit_group", "wgmma.commit_group"},
    {"wgmma.wait_group", "wgmma.wait_group $1"},
};

} // namespace

/// These ops take the operands of their intrinsics.
static std::string nvvmIntrinsicOf(Operation *op) {
  return llvm::TypeSwitch<Operation *, std::string>(op)
      .Case([](NVVM::ElectSyncOp) { return "elect.sync"; })
      .Case([](NVVM::ShflOp shuffle) {
        return ("shfl.sync." + stringifyEnum(shuffle.getKind())).str();
      })
      .Case([](NVVM::VoteSyncOp vote) {
        return ("vote." + stringifyEnum(vote.getKind()) + ".sync").str();
      })
      .Case([](NVVM::ReduxOp redux) {
        return ("redux.sync." + stringifyEnum(redux.getKind())).str();
      })
      .Default([](Operation *other) {
        StringRef name = intrinsicOf(other);
        return name.consume_front("llvm.nvvm.") ? name.str() : "";
      });
}

std::optional<InlineAssembly> kopt::readAssembly(Operation *op) {
  if (auto assembly = dyn_cast<LLVM::InlineAsmOp>(op))
    return readInlineAsm(assembly);
  if (auto ptx = dyn_cast<NVVM::InlinePtxOp>(op))
    return readInlinePtx(ptx);
  std::string name = nvvmIntrinsicOf(op);
  if (name.empty())
    return std::nullopt;
  const IntrinsicForm *form =
      llvm::find_if(kIntrinsicForms, [&](const IntrinsicForm &known) {
        return StringRef(name).starts_with(known.prefix);
      });
  if (form == std::end(kIntrinsicForms))
    return std::nullopt;

  Reader reader;
  SmallVector<std::string> results = reader.bindResults(op), operands(1);
  for (Value operand : op->getOperands())
    operands.push_back(reader.bindInput(operand, /*canBeImmediate=*/true));
  // The op gives only the predicate, and its mask is optional.
  if (isa<NVVM::ElectSyncOp>(op)) {
    results.insert(results.begin(), "_");
    operands.emplace_back("-1");
  }
  operands.front() = llvm::join(results, "|");
  std::string text = (form->text + ";").str();
  replaceAll(text, "$*", llvm::join(llvm::drop_begin(operands), ", "));
  return reader.finish(substitute(text, operands));
}
