//===- PtxModel.cpp - From PTX to the kernel model ------------------------===//

#include "Ptx/PtxModel.h"

#include "Ptx/Effects.h"
#include "Ptx/Frame.h"
#include "Ptx/Meanings.h"
#include "Ptx/Semantics.h"

using namespace kopt;
using namespace llvm;

namespace {

/// Writes one activation of one function, or one piece of inline assembly.
class FunctionWriter : public PtxFrame {
public:
  FunctionWriter(ModelBuilder &b, const PtxModule &module,
                 const PtxFunction &function, FunctionWriter *caller = nullptr)
      : PtxFrame(b, function), module(module), caller(caller) {}

  /// Set for inline assembly, all of which stands at its op.
  std::optional<SourceLocation> assemblyLocation;

  void run() {
    returnBlock = b.addBlock();
    for (const PtxInstruction &instruction : function.body)
      for (unsigned target : instruction.targets)
        if (!blocks.count(target))
          blocks[target] = b.addBlock();
    for (unsigned index = 0; index <= function.body.size(); ++index) {
      if (BasicBlock *block = blocks.lookup(index)) {
        b.continueAt(block);
        endedLoads.clear();
      }
      if (index < function.body.size())
        writeGuarded(function.body[index]);
    }
    b.continueAt(returnBlock);
  }

private:
  SourceLocation here() const {
    return assemblyLocation ? *assemblyLocation : module.locationOf(*current);
  }

  /// Whether it writes a name that is not declared here, or that the reader
  /// could not make out. In assembly, any such name may be another piece's.
  bool isUnreadable(const PtxOperand *result) const {
    bool found = current->guard && current->guard->kind != PtxOperand::Register;
    if (result)
      for (const PtxOperand &element : result->elements())
        found |= element.kind != PtxOperand::Register &&
                 element.kind != PtxOperand::Sink;
    if (assemblyLocation && current->targets.empty())
      for (const PtxOperand &operand : current->operands)
        operand.walk([&](const PtxOperand &part) {
          found |=
              part.kind == PtxOperand::Symbol && !part.text.starts_with("%");
        });
    return found;
  }

  /// A warp that reads a register of a tcgen05.ld has waited for that load.
  /// FlashAttention-4 has no other wait.
  void endLoadsInto(ArrayRef<PtxOperand> operands) {
    for (const PtxOperand &operand : operands)
      operand.walk([&](const PtxOperand &part) {
        const PtxInstruction *load = part.kind == PtxOperand::Register
                                         ? tmemLoads.lookup(part.index)
                                         : nullptr;
        if (load && endedLoads.insert(load).second)
          b.addEvent({Event::TmemLoadWait, here()},
                     {{Operand::Id, b.getInt64(load->begin)}});
      });
  }

  void writeGuarded(const PtxInstruction &instruction) {
    current = &instruction;
    guard = nullptr;
    std::optional<PtxEffect> effect = effectOf(instruction);
    bool computes =
        !effect && hasResult(instruction) && !instruction.operands.empty();
    const PtxOperand *result = computes ? &instruction.operands.front()
                               : effect ? effect->result
                                        : nullptr;
    if (!tmemLoads.empty())
      endLoadsInto(
          ArrayRef(instruction.operands).drop_front(result != nullptr));
    if (result && effect && effect->event.kind == Event::TmemLoad)
      for (const PtxOperand &element : result->elements())
        tmemLoads[element.index] = current;
    auto writeBody = [&] {
      if (isUnreadable(result))
        b.addUnknown(here(), "an operand of '" + instruction.opcode() + "'");
      else if (effect)
        writeEffect(*effect);
      else if (computes)
        writeComputation(*result);
      else
        writeControl();
    };
    if (!instruction.guard)
      return writeBody();
    Value *condition = read(*instruction.guard, 1);
    if (!computes || !isPure(instruction) || isUnreadable(result))
      return b.when(condition, here(), writeBody);
    guard = condition;
    writeBody();
  }

  void writeControl() {
    StringRef name = current->mnemonic;
    if (name == "bra" || name == "brx") {
      for (auto [index, target] :
           enumerate(ArrayRef(current->targets).drop_back()))
        b.when(
            b.CreateICmpEQ(read(current->operands[0], 32), b.getInt32(index)),
            here(), [&, target = target] { b.jump(blocks[target]); });
      b.jump(blocks[current->targets.back()]);
    } else if (name == "ret" && assemblyLocation) {
      b.addUnknown(here(), "'ret' in assembly");
    } else if (name == "ret") {
      b.jump(returnBlock);
    } else if (name == "exit") {
      b.exit();
    } else if (name == "trap") {
      b.trap(here());
    } else if (name == "call") {
      writeCall();
    } else if (name == "st" && stateSpaceOf(*current) == "param") {
      writeParameterStore();
    }
  }

  void writeEffect(PtxEffect &effect) {
    Event &event = effect.event;
    event.location = here();
    event.origin = current->begin;
    event.call = call;
    SmallVector<ModelBuilder::EventOperand> operands;
    const PtxOperand *stored = nullptr;
    for (const PtxEffect::Binding &binding : effect.bindings) {
      if (binding.operand == Operand::Value)
        stored = binding.source;
      else
        operands.emplace_back(binding.operand,
                              binding.source ? read(*binding.source)
                                             : b.getInt32(binding.constant));
    }
    unsigned bits = elementBitsOf(*current);
    bool movesElements =
        (current->is("ld") && event.kind == Event::SharedLoad) || stored;
    if (movesElements && bits >= 8 && bits <= 64)
      return writeAccess(effect, operands, stored);

    bool isWide = current->is("ld") && event.kind == Event::SharedLoad &&
                  bits == 128 && effect.result->elements().size() == 1;
    Value *outcome = b.addEvent(event, operands, isWide ? 64 : 1);
    if (event.kind == Event::Unknown && !current->operands.empty())
      forget(current->operands.front());
    else if (isWide)
      write(*effect.result,
            b.explain(b.pure("halves", 64, {outcome, b.varying(64)}),
                      {Meaning::Same}));
    else if (effect.result &&
             is_contained({Event::MBarrierTest, Event::MBarrierArrive},
                          event.kind))
      write(*effect.result, outcome);
    else if (effect.result && event.kind == Event::BarrierSync)
      forget(*effect.result, operands.size() == 1 ? Scope::Block : Scope::Warp);
    else if (effect.result)
      forget(*effect.result);
  }

  /// One event for each element, so that each has its address and its value.
  void writeAccess(PtxEffect &effect,
                   SmallVector<ModelBuilder::EventOperand> operands,
                   const PtxOperand *stored) {
    unsigned bits = elementBitsOf(*current);
    Value *address = operands[0].second;
    assert(operands[1].first == Operand::Bytes);
    ArrayRef<PtxOperand> elements =
        (stored ? stored : effect.result)->elements();
    Value *width = std::exchange(operands[1].second, b.getInt32(bits / 8));
    operands.emplace_back(Operand::Width, nullptr);
    operands.emplace_back(Operand::Value, nullptr);
    SmallVector<Value *> results;
    for (auto [index, element] : enumerate(elements)) {
      effect.event.set(Trait::LaterElement, index > 0);
      operands.end()[-2].second =
          !index && elements.size() > 1 ? width : nullptr;
      if (index)
        operands[0].second = b.CreateAdd(
            address,
            ConstantInt::get(address->getType(), index * bits / 8,
                             /*IsSigned=*/false, /*ImplicitTrunc=*/true));
      operands.back().second = stored ? read(element, bits) : nullptr;
      results.push_back(b.addEvent(effect.event, operands, bits));
    }
    if (effect.result && effect.result->elements().size() == results.size())
      writeEach(
          *effect.result,
          [&](unsigned index, unsigned) { return results[index]; },
          isSignedAccess());
    else if (effect.result)
      forget(*effect.result);
  }

  bool isSignedAccess() const {
    return any_of(current->modifiers, [](StringRef modifier) {
      return PtxType::parse(modifier).isSigned;
    });
  }

  void writeComputation(const PtxOperand &result) {
    if (current->is("ld") || current->is("ldu"))
      return writeLoad(result);
    std::optional<PtxResults> exact = computeResults(
        b, *current, [&](const PtxOperand &operand, unsigned bits) {
          return read(operand, bits);
        });
    if (exact && exact->values.size() >= result.elements().size())
      writeEach(
          result,
          [&](unsigned index, unsigned) { return exact->values[index]; },
          exact->isSigned);
    else if (isPure(*current))
      writePure(result);
    else
      forget(result);
  }

  void writePure(const PtxOperand &result) {
    SmallVector<Value *> sources;
    for (const PtxOperand &operand : drop_begin(current->operands))
      for (const PtxOperand &element : operand.elements())
        sources.push_back(read(element));
    // All the uses of an opcode share one meaning, which reads these operands.
    if (sources.size() < (current->is("selp") ? 3 : 1))
      return forget(result);
    std::string opcode = current->opcode();
    size_t count = result.elements().size();
    writeEach(result, [&](unsigned index, unsigned bits) {
      Value *value =
          b.pure(count > 1 ? opcode + "#" + Twine(index) + "/" + Twine(count)
                           : Twine(opcode),
                 bits, sources);
      return b.explain(value, meaningOf(*current, index));
    });
  }

  /// Null unless the operand is `[variable + offset]`.
  static const PtxOperand *variableIn(const PtxOperand &address) {
    return address.kind == PtxOperand::Address &&
                   address.parts.front().kind == PtxOperand::Variable
               ? &address.parts.front()
               : nullptr;
  }

  void writeLoad(const PtxOperand &result) {
    StringRef space = stateSpaceOf(*current);
    unsigned bits = elementBitsOf(*current);
    if (current->operands.size() < 2 || space == "local" || !bits)
      return forget(result);
    const PtxOperand *place = variableIn(current->operands[1]);
    std::optional<PtxOperand> field =
        space == "param" && !place ? parameterBehind(current->operands[1])
                                   : std::nullopt;
    place = field ? &*field : place;
    if (space == "param" && place && bits <= 64) {
      const PtxVariable &variable = *place->variable;
      auto load = [&](unsigned index, unsigned) {
        uint64_t offset = place->value + index * bits / 8;
        return variable.kernelParameter
                   ? b.parameter({variable.name.str(),
                                  *variable.kernelParameter, offset, bits})
                   : loadParameter(variable, offset, bits);
      };
      return writeEach(result, load, isSignedAccess());
    }
    // These cannot change while the kernel runs.
    if (space == "param" || space == "const" || current->has("nc") ||
        current->is("ldu"))
      return writePure(result);
    Value *address = read(current->operands[1]);
    writeEach(result, [&](unsigned index, unsigned width) {
      return b.explain(b.load(current->opcode() + "#" + Twine(index), width,
                              address,
                              /*canBeStable=*/!assemblyLocation),
                       meaningOf(*current, index));
    });
  }

  void writeParameterStore() {
    unsigned bits = elementBitsOf(*current);
    const PtxOperand *place = current->operands.size() == 2
                                  ? variableIn(current->operands[0])
                                  : nullptr;
    if (!place || !has_single_bit(bits) || place->value % (bits / 8))
      return b.addUnknown(here(), "an operand of '" + current->opcode() + "'");
    storeParameter(*place, current->operands[1], bits);
  }

  bool isActive(const PtxFunction *callee) const {
    size_t depth = 0;
    for (const FunctionWriter *frame = this; frame; frame = frame->caller)
      if (&frame->function == callee || ++depth > kDeepestCall)
        return true;
    return false;
  }

  void writeCall() {
    ArrayRef<PtxOperand> operands = current->operands, results, arguments;
    size_t position = current->calleePosition();
    if (position)
      results = operands.front().parts;
    if (position + 1 < operands.size())
      arguments = operands[position + 1].parts;
    StringRef name = current->callee();
    const PtxFunction *callee = module.findFunction(name);
    if (callee && !isActive(callee) && !b.isTooLarge()) {
      FunctionWriter inner(b, module, *callee, this);
      inner.call = b.addCall({current->begin, call});
      for (auto [formal, actual] : zip(callee->parameters, arguments))
        pass(*this, actual, inner, formal);
      inner.run();
      for (auto [formal, actual] : zip(callee->results, results))
        pass(inner, formal, *this, actual);
      return;
    }
    for (const PtxOperand &result : results) {
      forget(result);
      if (result.variable)
        for (auto [word, variable] : parameterWords[result.variable])
          b.write(variable, b.varying(32));
    }
    if (!isSystemCall(name))
      return b.addUnknown(here(), "the call of '" + name + "'");
    b.addEvent({Event::SystemCall, here()});
    if (name == "__assertfail")
      b.trap(here());
  }

  const PtxModule &module;
  FunctionWriter *caller;
  std::optional<unsigned> call;
  const PtxInstruction *current = nullptr;
  BasicBlock *returnBlock = nullptr;
  DenseMap<unsigned, BasicBlock *> blocks;
  /// By register, and those that have been read since the last label.
  DenseMap<unsigned, const PtxInstruction *> tmemLoads;
  DenseSet<const PtxInstruction *> endedLoads;
};

} // namespace

std::unique_ptr<KernelModel> kopt::buildModel(const PtxModule &module,
                                              const PtxFunction &kernel) {
  auto model = std::make_unique<KernelModel>();
  ModelBuilder b(*model);
  FunctionWriter(b, module, kernel).run();
  b.finish();
  return model;
}

void kopt::writeAssembly(ModelBuilder &b, const PtxModule &assembly,
                         const SourceLocation &location,
                         MutableArrayRef<Value *> operands) {
  const PtxFunction &function = assembly.functions.front();
  FunctionWriter writer(b, assembly, function);
  writer.assemblyLocation = location;
  for (auto [parameter, value] : zip_equal(function.parameters, operands))
    b.write(writer.variableOf(parameter), value ? value : b.varying(64));
  writer.run();
  for (auto [parameter, value] : zip_equal(function.parameters, operands))
    value = b.read(writer.variableOf(parameter));
}
