//===- PtxSketch.cpp - From a PTX kernel to a sketch ----------------------===//

#include "Ptx/Ptx.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSwitch.h"

using namespace kopt;
using namespace llvm;

/// The names and numbers in an operand.
static SmallVector<StringRef> wordsOf(StringRef operand) {
  SmallVector<StringRef> words;
  SplitString(operand, words, " \t\n,{}()[]|+!");
  return words;
}

namespace {

/// An integer type, as an opcode's modifier names it.
struct IntType {
  unsigned bits = 0;
  bool isSigned = false;

  static IntType parse(StringRef modifier) {
    if (modifier == "pred")
      return {1, false};
    unsigned bits = 0;
    bool valid = !modifier.empty() &&
                 StringRef("bsu").contains(modifier.front()) &&
                 !modifier.drop_front().getAsInteger(10, bits) &&
                 is_contained({8u, 16u, 32u, 64u}, bits);
    return valid ? IntType{bits, modifier.front() == 's'} : IntType{};
  }
};

/// Writes one activation of one function.
class PtxSketcher {
public:
  PtxSketcher(const PtxModule &module, const PtxFunction &function,
              Sketch &sketch, PtxSketcher *caller)
      : module(module), function(function), sketch(sketch), b(sketch.builder),
        caller(caller) {}

  void run() {
    returnBlock = sketch.addBlock();
    for (const PtxInstruction &instruction : function.body)
      for (unsigned target : instruction.targets)
        if (!blocks.count(target))
          blocks[target] = sketch.addBlock();
    for (unsigned index = 0; index <= function.body.size(); ++index) {
      if (BasicBlock *block = blocks.lookup(index)) {
        b.CreateBr(block);
        b.SetInsertPoint(block);
      }
      if (index < function.body.size())
        writeGuarded(function.body[index]);
    }
    b.CreateBr(returnBlock);
    b.SetInsertPoint(returnBlock);
  }

private:
  SourceLocation here() const { return module.locationOf(*current); }

  /// Null if `name` is not a register.
  AllocaInst *registerNamed(StringRef name) {
    std::string family = name.rtrim("0123456789").str() + "<";
    for (unsigned scope = current->scope;;
         scope = function.scopes[scope].parent) {
      const StringMap<unsigned> &declared = function.scopes[scope].registers;
      if (unsigned bits =
              std::max(declared.lookup(name), declared.lookup(family))) {
        AllocaInst *&variable = variables[{scope, name}];
        return variable = variable ? variable : sketch.addVariable(bits);
      }
      if (scope == 0)
        return nullptr;
    }
  }

  /// The variable for a call's argument or result, at offset 0.
  AllocaInst *parameterNamed(StringRef name) {
    AllocaInst *&variable = parameters[name];
    return variable = variable ? variable : sketch.addVariable(64);
  }

  Value *readSpecial(StringRef name, unsigned bits) {
    auto [stem, axis] = name.split('.');
    size_t dimension = StringRef("xyz").find(axis);
    if (stem == "%tid" && dimension < 3)
      return sketch.threadId(dimension);
    if (stem == "%ntid" && dimension < 3)
      return sketch.blockSize(dimension);
    if (stem == "%laneid")
      return sketch.laneId();
    if (stem == "WARP_SZ")
      return b.getInt32(kWarpSize);
    // A hardware slot, and not the thread id divided by 32.
    if (stem == "%warpid")
      return sketch.varying(bits, Scope::Warp);
    if (!stem.starts_with("%") || stem.contains("cta") ||
        stem.contains("cluster") || stem.contains("smem") ||
        stem.starts_with("%envreg") || stem.ends_with("smid") ||
        stem == "%gridid")
      return sketch.input(name, bits);
    return sketch.varying(bits);
  }

  Value *read(StringRef operand, IntType type) {
    if (operand.consume_front("!"))
      return b.CreateNot(read(operand.ltrim("! "), {1}));
    if (std::optional<uint64_t> number = parsePtxInteger(operand))
      return b.getIntN(type.bits,
                       type.bits == 1
                           ? *number != 0
                           : *number & maskTrailingOnes<uint64_t>(type.bits));
    AllocaInst *variable = registerNamed(operand);
    return sketch.resize(variable ? sketch.read(variable)
                                  : readSpecial(operand, type.bits),
                         type.bits, type.isSigned);
  }

  void write(StringRef name, Value *value, bool isSigned = false) {
    if (AllocaInst *variable = registerNamed(name.trim()))
      sketch.write(
          variable,
          sketch.resize(value,
                        variable->getAllocatedType()->getIntegerBitWidth(),
                        isSigned));
  }

  /// Gives each register of the first operand the value that `make` returns.
  void writeAll(function_ref<Value *(unsigned index, unsigned bits)> make) {
    if (operands.empty() || operands[0].starts_with("["))
      return;
    for (auto [index, name] : enumerate(wordsOf(operands[0])))
      if (AllocaInst *variable = registerNamed(name))
        sketch.write(
            variable,
            make(index, variable->getAllocatedType()->getIntegerBitWidth()));
  }

  SmallVector<Value *> readSources() {
    SmallVector<Value *> values;
    for (StringRef operand :
         drop_begin(operands, std::min<size_t>(1, operands.size())))
      for (StringRef word : wordsOf(operand)) {
        AllocaInst *variable = registerNamed(word);
        values.push_back(variable ? sketch.read(variable) : read(word, {64}));
      }
    return values;
  }

  void writeGuarded(const PtxInstruction &instruction) {
    current = &instruction;
    operands = instruction.operands();
    if (instruction.predicate.empty())
      return writeInstruction();
    Value *guard = read(instruction.predicate, {1});
    sketch.when(instruction.negated ? b.CreateNot(guard) : guard, here(),
                [&] { writeInstruction(); });
  }

  void writeInstruction() {
    if (!writeControl() && !writeSynchronization() && !writeMemory() &&
        !writeArithmetic())
      writeOpaque();
  }

  bool writeControl() {
    StringRef name = current->mnemonic();
    if (name == "bra" || name == "brx") {
      for (auto [index, target] :
           enumerate(ArrayRef(current->targets).drop_back()))
        sketch.when(b.CreateICmpEQ(read(operands[0], {32}), b.getInt32(index)),
                    here(),
                    [&, target = target] { sketch.jump(blocks[target]); });
      sketch.jump(blocks[current->targets.back()]);
    } else if (name == "ret") {
      sketch.jump(returnBlock);
    } else if (name == "exit") {
      sketch.exit();
    } else if (name == "trap") {
      sketch.trap();
    } else if (name == "call") {
      writeCall();
    } else {
      return false;
    }
    return true;
  }

  bool isActive(const PtxFunction *callee) const {
    size_t depth = 0;
    for (const PtxSketcher *frame = this; frame; frame = frame->caller)
      if (&frame->function == callee || ++depth > kDeepestCall)
        return true;
    return false;
  }

  void writeCall() {
    StringRef name = current->callee();
    const PtxFunction *callee = module.findFunction(name);
    SmallVector<StringRef> results, arguments;
    const StringRef *position = find(operands, name);
    if (position != operands.begin())
      results = wordsOf(operands.front());
    if (operands.end() - position > 1)
      arguments = wordsOf(position[1]);
    auto variableFor = [&](StringRef name) {
      AllocaInst *variable = registerNamed(name);
      return variable ? variable : parameterNamed(name);
    };
    for (StringRef result : results)
      sketch.write(variableFor(result), sketch.varying(64));

    if (isSystemCall(name)) {
      sketch.addEvent({Event::SystemCall, here()});
      if (name == "__assertfail")
        sketch.trap();
    } else if (!callee || isActive(callee) || sketch.isTooLarge()) {
      bool mayChange = callee && !module.registerChangesOf(*callee).empty();
      sketch.addEvent({mayChange ? Event::OpaqueCall : Event::Wait, here()});
    } else {
      PtxSketcher inner(module, *callee, sketch, this);
      for (auto [formal, actual] : zip(callee->parameters, arguments))
        sketch.write(inner.parameterNamed(formal),
                     sketch.read(variableFor(actual)));
      inner.run();
      for (auto [formal, actual] : zip(callee->results, results))
        sketch.write(variableFor(actual),
                     sketch.read(inner.parameterNamed(formal)));
    }
  }

  bool writeSynchronization() {
    StringRef name = current->mnemonic();
    if (std::optional<RegisterChange> change = current->asRegisterChange()) {
      sketch.addEvent({Event::RegisterChange, here(), *change});
      return true;
    }
    if (name == "mbarrier" && current->opcode.contains("_wait")) {
      sketch.addEvent({Event::Wait, here()});
      return false;
    }
    if (name != "bar" && name != "barrier")
      return false;
    Event::Kind kind =
        current->has("arrive") ? Event::BarrierArrive : Event::BarrierSync;
    if (current->has("cluster") && kind == Event::BarrierArrive) {
      sketch.addBarrier(kind, here(), b.getInt32(kClusterBarrier));
    } else if (current->has("cluster")) {
      sketch.addEvent({Event::ClusterWait, here()});
    } else if (!current->has("warp")) {
      ArrayRef<StringRef> rest = operands;
      if (current->has("red") && rest.size() > 2) {
        writeAll([&](unsigned, unsigned bits) {
          return sketch.varying(bits,
                                rest.size() > 3 ? Scope::Warp : Scope::Block);
        });
        rest = rest.drop_front().drop_back();
      }
      sketch.addBarrier(kind, here(),
                        rest.empty() ? nullptr : read(rest[0], {32}),
                        rest.size() > 1 ? read(rest[1], {32}) : nullptr);
    }
    return true;
  }

  bool writeMemory() {
    StringRef name = current->mnemonic();
    if (!is_contained({"ld", "ldu", "st"}, name) || operands.size() < 2)
      return false;
    bool isParameter = current->opcode.contains(".param");
    StringRef address = operands[name == "st" ? 0 : 1];
    SmallVector<StringRef> words = wordsOf(address);
    if (words.empty())
      return false;
    bool isWhole = !current->opcode.contains(".v") &&
                   (words.size() == 1 || words[1] == "0");
    IntType type = IntType::parse(current->opcode.rsplit('.').second);
    if (name == "st") {
      if (isParameter)
        sketch.write(parameterNamed(words[0]), isWhole && type.bits
                                                   ? read(operands[1], type)
                                                   : sketch.varying(64));
    } else if (isParameter && function.isKernel &&
               is_contained(function.parameters, words[0])) {
      writeAll([&](unsigned index, unsigned bits) {
        return sketch.input(current->opcode + address + Twine(index), bits);
      });
    } else if (isParameter && !registerNamed(words[0])) {
      if (!isWhole || !type.bits)
        return false;
      write(operands[0],
            sketch.resize(sketch.read(parameterNamed(words[0])), type.bits),
            type.isSigned);
    } else if (isParameter || current->has("const") || current->has("nc")) {
      writePure();
    } else if ((current->has("global") ||
                current->opcode.contains(".shared")) &&
               !current->has("volatile") && !current->has("relaxed") &&
               !current->has("acquire")) {
      SmallVector<Value *> sources = readSources();
      writeAll(
          [&](unsigned, unsigned bits) { return sketch.load(bits, sources); });
    } else {
      return false;
    }
    return true;
  }

  Value *compare(IntType type) {
    using P = CmpInst::Predicate;
    P predicate =
        StringSwitch<P>(current->opcode.split('.').second.split('.').first)
            .Case("eq", P::ICMP_EQ)
            .Case("ne", P::ICMP_NE)
            .Cases({"lt", "lo"}, P::ICMP_ULT)
            .Cases({"le", "ls"}, P::ICMP_ULE)
            .Cases({"gt", "hi"}, P::ICMP_UGT)
            .Cases({"ge", "hs"}, P::ICMP_UGE)
            .Default(P::BAD_ICMP_PREDICATE);
    if (predicate == P::BAD_ICMP_PREDICATE)
      return sketch.varying(1);
    Value *left = read(operands[1], type), *right = read(operands[2], type);
    return b.CreateICmp(type.isSigned ? ICmpInst::getSignedPredicate(predicate)
                                      : predicate,
                        left, right);
  }

  void writeComparison(IntType type) {
    Value *result = compare(type);
    auto logic = current->has("and")  ? Instruction::And
                 : current->has("or") ? Instruction::Or
                                      : Instruction::Xor;
    Value *other = operands.size() > 3 ? read(operands[3], {1}) : nullptr;
    writeAll([&](unsigned index, unsigned) {
      Value *own = index ? b.CreateNot(result) : result;
      return other ? b.CreateBinOp(logic, own, other) : own;
    });
  }

  /// Null for a form that is not modelled.
  Value *multiply(IntType type) {
    bool isLow = current->has("lo");
    if (!isLow && type.bits == 64)
      return nullptr;
    unsigned bits = isLow ? type.bits : 2 * type.bits;
    Value *left = sketch.resize(read(operands[1], type), bits, type.isSigned);
    Value *product = b.CreateMul(
        left, sketch.resize(read(operands[2], type), bits, type.isSigned));
    if (current->has("hi"))
      product = sketch.resize(b.CreateLShr(product, type.bits), type.bits);
    if (operands.size() < 4)
      return product;
    return b.CreateAdd(
        product, read(operands[3], {product->getType()->getIntegerBitWidth()}));
  }

  Value *compute(StringRef name, IntType type) {
    auto source = [&](unsigned index) { return read(operands[index], type); };
    if (operands.size() == 2) {
      if (name == "cvt")
        return IntType::parse(
                   current->opcode.rsplit('.').first.rsplit('.').second)
                       .bits
                   ? source(1)
                   : nullptr;
      return name == "mov"   ? source(1)
             : name == "not" ? b.CreateNot(source(1))
             : name == "neg" ? b.CreateNeg(source(1))
                             : nullptr;
    }
    if (name == "mul" || name == "mad")
      return multiply(type);
    if (name == "selp" && operands.size() == 4)
      return b.CreateSelect(read(operands[3], {1}), source(1), source(2));
    if (name == "bfe" && operands.size() == 4 && !type.isSigned) {
      Value *mask = b.CreateNot(b.CreateShl(read("-1", type), source(3)));
      return b.CreateAnd(b.CreateLShr(source(1), source(2)), mask);
    }
    if (name == "min" || name == "max") {
      Value *left = source(1), *right = source(2);
      Value *less = type.isSigned ? b.CreateICmpSLT(left, right)
                                  : b.CreateICmpULT(left, right);
      return name == "min" ? b.CreateSelect(less, left, right)
                           : b.CreateSelect(less, right, left);
    }
    using I = Instruction;
    auto opcode = StringSwitch<std::optional<I::BinaryOps>>(name)
                      .Case("add", I::Add)
                      .Case("sub", I::Sub)
                      .Case("and", I::And)
                      .Case("or", I::Or)
                      .Case("xor", I::Xor)
                      .Case("shl", I::Shl)
                      .Case("shr", type.isSigned ? I::AShr : I::LShr)
                      .Case("div", type.isSigned ? I::SDiv : I::UDiv)
                      .Case("rem", type.isSigned ? I::SRem : I::URem)
                      .Default(std::nullopt);
    if (!opcode)
      return nullptr;
    Value *left = source(1);
    return b.CreateBinOp(*opcode, left, source(2));
  }

  bool writeArithmetic() {
    StringRef name = current->mnemonic();
    if (name == "elect") {
      writeAll([&](unsigned, unsigned bits) {
        return bits == 1 ? b.CreateICmpEQ(sketch.laneId(), b.getInt32(0))
                         : b.getInt32(0);
      });
      return true;
    }
    IntType type = IntType::parse(current->opcode.rsplit('.').second);
    if (!type.bits || operands.size() < 2 ||
        current->operandText.contains('{') || current->has("sat") ||
        current->has("relu"))
      return false;
    if (name == "setp" && operands.size() >= 3) {
      writeComparison(type);
    } else if (name == "shfl" && operands.size() >= 4) {
      StringRef mode = current->opcode.rsplit('.').first.rsplit('.').second;
      Value *result =
          sketch.shuffle(mode, read(operands[1], type), read(operands[2], {32}),
                         read(operands[3], {32}));
      writeAll([&](unsigned index, unsigned) {
        return index ? sketch.varying(1) : result;
      });
    } else if (Value *result = compute(name, type)) {
      write(operands[0], result, type.isSigned);
    } else {
      return false;
    }
    return true;
  }

  void writePure() {
    SmallVector<Value *> sources = readSources();
    writeAll([&](unsigned index, unsigned bits) {
      return sketch.pure(current->opcode + "#" + Twine(index), bits, sources);
    });
  }

  void writeOpaque() {
    static constexpr StringLiteral kPure[] = {
        "abs",   "add",  "and",      "bfe",  "bfi",   "bfind", "bmsk",  "brev",
        "clz",   "cnot", "copysign", "cos",  "cvt",   "cvta",  "div",   "ex2",
        "fma",   "lg2",  "lop3",     "mad",  "mad24", "mapa",  "max",   "min",
        "mov",   "mul",  "mul24",    "neg",  "not",   "or",    "popc",  "prmt",
        "rcp",   "rem",  "rsqrt",    "sad",  "selp",  "set",   "setp",  "shf",
        "shl",   "shr",  "sin",      "slct", "sqrt",  "sub",   "szext", "tanh",
        "testp", "xor"};
    StringRef name = current->mnemonic();
    if (is_contained(kPure, name))
      return writePure();
    // Their first operand is an input.
    if (name == "nanosleep" || (name == "tcgen05" && !current->has("ld")))
      return;
    Scope scope =
        name == "vote" || name == "redux" ? Scope::Warp : Scope::Thread;
    writeAll(
        [&](unsigned, unsigned bits) { return sketch.varying(bits, scope); });
  }

  const PtxModule &module;
  const PtxFunction &function;
  Sketch &sketch;
  IRBuilder<> &b;
  PtxSketcher *caller;
  const PtxInstruction *current = nullptr;
  SmallVector<StringRef> operands;
  BasicBlock *returnBlock = nullptr;
  DenseMap<unsigned, BasicBlock *> blocks;
  DenseMap<std::pair<unsigned, StringRef>, AllocaInst *> variables;
  StringMap<AllocaInst *> parameters;
};

} // namespace

void kopt::sketchPtxKernel(const PtxModule &module, const PtxFunction &kernel,
                           Sketch &sketch) {
  PtxSketcher(module, kernel, sketch, nullptr).run();
  sketch.finish();
}
