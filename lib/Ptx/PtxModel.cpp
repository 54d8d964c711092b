//===- PtxModel.cpp - From PTX to the kernel model ------------------------===//

#include "Ptx/PtxModel.h"

#include "Ptx/Computation.h"
#include "Ptx/Markers.h"
#include "Ptx/Meanings.h"
#include "Ptx/RegisterUses.h"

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

  /// Whether any function of the kernel copies into shared memory in bulk.
  bool hasBulkLoads = false;

  void run() {
    if (!function.unknownDirective.empty())
      b.addUnknown(assemblyLocation.value_or(module.locationOf(function)),
                   "the directive '" + function.unknownDirective + "'");
    std::vector<DecodedInstruction> decoded;
    decoded.reserve(function.body.size());
    returnBlock = b.addBlock();
    for (const PtxInstruction &instruction : function.body) {
      decoded.push_back(decode(instruction));
      for (unsigned target : instruction.targets)
        if (!blocks.count(target))
          blocks[target] = b.addBlock();
    }
    EventsBefore uses;
    if (!assemblyLocation) {
      findLoadUses(function, decoded, hasBulkLoads, uses);
      findWgmmaRegisterUses(function, decoded, uses);
    }
    for (unsigned index = 0; index <= function.body.size(); ++index) {
      if (BasicBlock *block = blocks.lookup(index))
        b.continueAt(block);
      if (index == function.body.size())
        break;
      current = &function.body[index];
      if (auto found = uses.find(index); found != uses.end())
        for (EventKind &use : found->second)
          b.addEvent(eventHere(std::move(use), decoded[index].opcode));
      writeGuarded(decoded[index]);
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

  Event eventHere(EventKind kind, StringRef opcode = "") const {
    return {std::move(kind), here(), current->begin, call, opcode};
  }

  void writeGuarded(DecodedInstruction &decoded) {
    guard = nullptr;
    if (isUnreadable(decoded.result))
      decoded = {InstructionRole::Effect,
                 "",
                 nullptr,
                 {event::Unknown{"an operand of '" + current->opcode() + "'"}}};
    if (!current->guard)
      return writeBody(decoded);
    Value *condition = read(*current->guard, 1);
    if (!is_contained({InstructionRole::Integer, InstructionRole::Pure},
                      decoded.role))
      return b.when(condition, here(), [&] { writeBody(decoded); });
    guard = condition;
    writeBody(decoded);
  }

  void writeBody(DecodedInstruction &decoded) {
    static const PtxOperand kNoResult;
    const PtxOperand &result = decoded.result ? *decoded.result : kNoResult;
    switch (decoded.role) {
    case InstructionRole::Integer:
    case InstructionRole::Warp:
      return writeComputation(decoded, result);
    case InstructionRole::Pure:
      return writePure(result);
    case InstructionRole::Varies:
      return forget(result);
    case InstructionRole::Load:
      return writeLoad(result);
    case InstructionRole::PrivateStore:
      return stateSpaceOf(*current) == "param" ? writeParameterStore() : void();
    case InstructionRole::Effect:
      return writeEffect(decoded);
    case InstructionRole::Hint:
      return;
    case InstructionRole::Branch:
      return writeBranch();
    case InstructionRole::Call:
      return writeCall();
    case InstructionRole::Return:
      return assemblyLocation ? b.addUnknown(here(), "'ret' in assembly")
                              : b.jump(returnBlock);
    case InstructionRole::Exit:
      return b.exit();
    case InstructionRole::Trap:
      return b.trap(here());
    }
  }

  void writeBranch() {
    for (auto [index, target] :
         enumerate(ArrayRef(current->targets).drop_back()))
      b.when(b.CreateICmpEQ(read(current->operands[0], 32), b.getInt32(index)),
             here(), [&, target = target] { b.jump(blocks[target]); });
    b.jump(blocks[current->targets.back()]);
  }

  /// The width of each result that the event gives, or 0 if it gives none.
  static unsigned resultBitsOf(const Event &event) {
    const auto *write = event.as<event::GlobalWrite>();
    unsigned bytes = event.asAccess() ? event.asAccess()->elementBytes
                     : write          ? write->elementBytes
                                      : 0;
    if (bytes)
      return bytes <= sizeof(uint64_t) ? 8 * bytes : 0;
    return event.is<event::NamedBarrier>()
               ? 32
               : event.is<event::MBarrierTest, event::MBarrierArrive>();
  }

  void writeEffect(DecodedInstruction &decoded) {
    Event event = eventHere(std::move(decoded.event.kind), decoded.opcode);
    bool isUnknown = event.is<event::Unknown>();
    unsigned bits = resultBitsOf(event);
    for (const PtxOperand *operand : decoded.inputs)
      b.input(read(*operand));
    Value *first = b.addEvent(std::move(event), std::max(bits, 1u));
    if (isUnknown && !current->operands.empty())
      forget(current->operands.front());
    if (decoded.secondResult)
      forget(*decoded.secondResult);
    if (decoded.result && bits)
      writeEach(
          *decoded.result,
          [&](unsigned index, unsigned) { return b.resultOf(first, index); },
          isSignedAccess());
    else if (decoded.result)
      forget(*decoded.result);
  }

  bool isSignedAccess() const {
    return any_of(current->modifiers, [](StringRef modifier) {
      return PtxType::parse(modifier).isSigned;
    });
  }

  void writeComputation(const DecodedInstruction &decoded,
                        const PtxOperand &result) {
    if (writeMarker(result))
      return;
    bool isOfWarp = decoded.role == InstructionRole::Warp;
    Computation computation(
        b, *this, *current,
        isOfWarp ? eventHere(event::Unknown{}, decoded.opcode) : Event());
    PtxResults values = decoded.compute(computation);
    if (!computation.isMalformed && values.size() >= result.elements().size())
      writeEach(
          result, [&](unsigned index, unsigned) { return values[index]; },
          computation.types.front().isSigned);
    else
      forget(result);
  }

  /// False unless the instruction is one of Markers.h.
  bool writeMarker(const PtxOperand &result) {
    if (!result.text.starts_with("kopt_") || current->operands.size() != 2 ||
        current->guard)
      return false;
    ArrayRef<PtxOperand> sources = current->operands[1].elements();
    if (result.text == kRequireRegister && sources.size() == 1)
      b.addEvent(eventHere(event::Require{b.input(read(sources[0], 1)),
                                          messageOf(module, *current)}));
    else if (result.text == kSameInBlocksRegister && sources.size() == 2)
      b.addEvent(eventHere(event::SameInBlocks{b.input(read(sources[0], 32)),
                                               b.input(read(sources[1], 32))}));
    else
      return false;
    return true;
  }

  void writePure(const PtxOperand &result) {
    SmallVector<Value *> sources;
    for (const PtxOperand &operand :
         drop_begin(current->operands, !current->operands.empty()))
      for (const PtxOperand &element : operand.elements())
        sources.push_back(read(element));
    // All the uses of an opcode share one meaning, which reads these operands.
    if (sources.size() < (current->is("selp") ? 3 : 1))
      return forget(result);
    if (current->is("isspacep") &&
        (current->has("shared") || current->has("shared::cta")))
      sources.push_back(b.specialRegister("cluster_ctarank"));
    std::string opcode = current->opcode();
    size_t count = result.elements().size();
    writeEach(result, [&](unsigned index, unsigned bits) {
      Value *value =
          b.pure(count > 1 ? opcode + "#" + Twine(index) + "/" + Twine(count)
                           : Twine(opcode),
                 bits, sources);
      b.explain(value, meaningOf(*current, index));
      if (current->has("is_canceled"))
        b.addEvent(eventHere(event::QueryCancel{b.input(value)}));
      return value;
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
    // A register of 128 bits is a pair.
    unsigned bits = elementBitsOf(*current);
    if (bits == 128 && result.elements().size() == 2)
      bits = 64;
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
      inner.hasBulkLoads = hasBulkLoads;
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
    b.addEvent({event::SystemCall{}, here()});
    if (name == "__assertfail")
      b.trap(here());
  }

  const PtxModule &module;
  FunctionWriter *caller;
  std::optional<unsigned> call;
  const PtxInstruction *current = nullptr;
  BasicBlock *returnBlock = nullptr;
  DenseMap<unsigned, BasicBlock *> blocks;
};

} // namespace

std::unique_ptr<KernelModel> kopt::buildModel(const PtxModule &module,
                                              const PtxFunction &kernel) {
  auto model = std::make_unique<KernelModel>();
  ModelBuilder b(*model);
  FunctionWriter writer(b, module, kernel);
  for (const PtxFunction *function : module.callTreeOf(kernel))
    writer.hasBulkLoads |=
        any_of(function->body, [](const PtxInstruction &next) {
          return next.mnemonic == "cp" &&
                 next.has("mbarrier::complete_tx::bytes");
        });
  writer.run();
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
