//===- PtxModel.cpp - From PTX to the kernel model ------------------------===//

#include "Ptx/PtxModel.h"

#include "Ptx/Activation.h"
#include "Ptx/Computation.h"
#include "Ptx/FloatMeanings.h"
#include "Ptx/Markers.h"
#include "Ptx/Meanings.h"
#include "Ptx/RegisterUses.h"

#include "llvm/ADT/SmallVectorExtras.h"

using namespace kopt;
using namespace llvm;

/// False for instructions that discard bits on purpose, such as one with a
/// carry.
static bool mayOverflow(const PtxInstruction &instruction) {
  return is_contained({"add", "sub", "mul", "mad", "shl", "cvt"},
                      instruction.mnemonic) &&
         !instruction.has("cc") && !instruction.has("hi") &&
         !instruction.has("sat");
}

namespace {

/// Writes one activation of one function, or one piece of inline assembly.
class FunctionWriter : public Activation {
public:
  FunctionWriter(ModelBuilder &b, const PtxModule &module,
                 const PtxFunction &function, FunctionWriter *caller = nullptr)
      : Activation(b, module, function, caller) {
    if (!caller)
      return;
    memory = caller->memory;
    hasBulkLoads = caller->hasBulkLoads;
  }

  using PtxFrame::memory;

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
      decoded.push_back(decode(instruction, memory));
      for (unsigned target : instruction.targets)
        if (!blocks.count(target))
          blocks[target] = b.addBlock();
    }
    EventsBefore uses;
    if (!assemblyLocation) {
      findLoadUses(function, decoded, hasBulkLoads, uses);
      findWgmmaRegisterUses(function, decoded, uses);
    }
    if (memory)
      writeEntry();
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
    if (memory)
      writeReturn();
  }

private:
  /// Whether the instruction uses a guard or a result that is undeclared or
  /// unreadable. In inline assembly, any undeclared name counts, since another
  /// piece of assembly may declare it.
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

  void writeGuarded(DecodedInstruction &decoded) {
    guard = nullptr;
    if (isUnreadable(decoded.result))
      decoded = {InstructionRole::Effect,
                 "",
                 nullptr,
                 {event::Unknown{"an operand of '" + current->opcode() + "'"}}};
    if (memory)
      return writeWithValues(decoded);
    if (!current->guard)
      return writeBody(decoded);
    Value *condition = read(*current->guard, 1);
    if (!is_contained({InstructionRole::Integer, InstructionRole::Pure},
                      decoded.role))
      return b.when(condition, here(), [&] { writeBody(decoded); });
    guard = condition;
    writeBody(decoded);
  }

  /// With values, a run stops at an instruction that makes an unknown value,
  /// provided that its guard holds.
  void writeWithValues(DecodedInstruction &decoded) {
    SmallVector<PackedType, 4> types = typesOf(*current);
    takesDoubles =
        !types.empty() &&
        formatOf(types[current->is("slct") ? 0 : types.size() - 1].type).bits ==
            64;
    auto write = [&] {
      writeBody(decoded);
      if (b.hasMadeUnknownValue())
        b.addEvent(
            eventHere(event::Unknown{"this form of '" + current->opcode() +
                                     "', or one of its operands"}));
    };
    if (!current->guard)
      return write();
    Value *condition = read(*current->guard, 1);
    if (decoded.role != InstructionRole::Integer &&
        decoded.role != InstructionRole::Pure)
      return b.when(condition, here(), write);
    guard = condition;
    write();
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
    case InstructionRole::Stack:
      return memory                        ? writeStackChange()
             : current->is("stackrestore") ? void()
                                           : forget(current->operands.front());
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
    b.jump(blocks[current->targets.back()], memory ? here() : SourceLocation());
  }

  void writeStackChange() {
    constexpr unsigned kLeastAlignment = 8;
    ArrayRef<PtxOperand> operands = current->operands;
    ThreadStack &stack = memory->stack;
    if (current->is("stackrestore"))
      return stack.popTo(read(operands.front(), 64));
    if (current->is("stacksave"))
      return write(operands.front(), stack.top());
    stack.noteUnbounded();
    write(operands.front(),
          stack.push(
              read(operands[operands.size() > 1], 64),
              std::max<unsigned>(operands.size() > 2 ? operands[2].value : 0,
                                 kLeastAlignment)));
  }

  /// With values, an event takes a generic address for all but shared memory.
  Value *readInput(const PtxOperand &operand) {
    Value *value = read(operand);
    StringRef space = memory && operand.kind == PtxOperand::Address
                          ? stateSpaceOf(*current)
                          : "";
    if (space == "local" || (space == "param" && !function.isKernel &&
                             !current->has("param::entry")))
      return memory->stack.genericAddressOf(value);
    if (space != "param" && space != "const")
      return value;
    return b.CreateAdd(b.resize(b.resize(value, 32), 64),
                       b.getInt64(space == "const"
                                      ? kConstantBank
                                      : kParameterWindow << kWindowShift));
  }

  /// The width of each result that the event gives, or 0 if it gives none.
  unsigned resultBitsOf(const Event &event) const {
    if (event.asAccess()
            ? event.asAccess()->matrixRows
            : memory &&
                  event.is<event::WarpMma, event::Wgmma, event::FragmentAccess,
                           event::TmemTransfer, event::TextureFetch>())
      return current->has("f64") ? 64 : 32;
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
    if (auto *copy = std::get_if<event::ThreadCopy>(&event.kind);
        copy && copy->sourceBytes)
      if (const PtxOperand &size = *decoded.inputs[copy->sourceBytes.position];
          size.kind == PtxOperand::Register)
        copy->hasPredicate = function.registers[size.index].bits == 1;
    unsigned bits = resultBitsOf(event);
    // A model without values only compares matrix data, and never computes it.
    bool isOpaque = !memory && event.asAccess() && event.asAccess()->matrixRows;
    for (Value *value :
         map_to_vector(decoded.inputs, [&](const PtxOperand *operand) {
           return readInput(*operand);
         }))
      b.input(value);
    Value *first = b.addEvent(std::move(event), std::max(bits, 1u));
    if (isUnknown && !memory && !current->operands.empty())
      forget(current->operands.front());
    if (decoded.secondResult)
      forget(*decoded.secondResult);
    if (decoded.result && bits)
      writeEach(
          *decoded.result,
          [&](unsigned index, unsigned) {
            Value *result = b.resultOf(first, index);
            return isOpaque ? b.explain(b.pure("fragment", bits, result), {})
                            : result;
          },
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
    BasicBlock *block = b.GetInsertBlock();
    const Instruction *before = block->empty() ? nullptr : &block->back();
    PtxResults values = decoded.compute(computation);
    if (memory && mayOverflow(*current))
      for (Instruction &added : reverse(*block)) {
        if (&added == before)
          break;
        if (added.getType()->isIntegerTy(32) &&
            isa<OverflowingBinaryOperator, TruncInst>(added))
          b.noteNarrow(&added, eventHere(event::Unknown{}, decoded.opcode));
      }
    if (!computation.isMalformed && values.size() >= result.elements().size())
      writeEach(
          result, [&](unsigned index, unsigned) { return values[index]; },
          computation.types.front().isSigned);
    else
      forget(result);
  }

  /// Returns false unless the instruction is one of the markers in Markers.h.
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
    else if (result.text == kPrintRegister && memory)
      writePrint(sources.front());
    else
      return false;
    return true;
  }

  void writePrint(const PtxOperand &source) {
    auto [text, type] = printedBy(module, *current);
    b.addEvent(
        eventHere(event::Print{text, type ? b.input(read(source)) : Input(),
                               type.value_or(NumberType::U32)}));
  }

  void writePure(const PtxOperand &result) {
    // A cache policy changes no result.
    if (memory && current->is("createpolicy"))
      return write(result, b.getInt64(0));
    SmallVector<Value *> sources;
    for (const PtxOperand &operand :
         drop_begin(current->operands, !current->operands.empty()))
      for (const PtxOperand &element : operand.elements())
        sources.push_back(read(element));
    if (memory && current->is("mov") &&
        sources.size() == result.elements().size())
      return writeEach(
          result, [&](unsigned index, unsigned) { return sources[index]; });
    // All the uses of an opcode share one meaning, which reads these operands.
    if (sources.size() < (current->is("selp") ? 3 : 1))
      return forget(result);
    // With a real select, the operand that is not chosen may be unknown or
    // undefined.
    if (unsigned bits = current->has("f64") ? 64 : 32;
        memory && current->is("selp"))
      return write(result, b.CreateSelect(b.resize(sources[2], 1),
                                          b.resize(sources[0], bits),
                                          b.resize(sources[1], bits)));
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
      b.explain(value, meaningOf(*current, index, memory));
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
    if (memory)
      return writeAccess();
    // These cannot change while the kernel runs.
    if (space == "param" || space == "const" || current->has("nc") ||
        current->is("ldu"))
      return writePure(result);
    Value *address = read(current->operands[1]);
    writeEach(result, [&](unsigned index, unsigned width) {
      return b.explain(b.load(current->opcode() + "#" + Twine(index), width,
                              address,
                              /*canBeStable=*/!assemblyLocation),
                       meaningOf(*current, index, /*withValues=*/false));
    });
  }

  /// Loads a parameter that is known only by its address.
  void writeAccess() {
    DecodedInstruction access = decodeAccess(*current);
    writeEffect(access);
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

  void inlineCall(const PtxFunction &callee, ArrayRef<PtxOperand> results,
                  ArrayRef<PtxOperand> arguments) override {
    FunctionWriter inner(b, module, callee, this);
    inner.call = b.addCall({current->begin, call});
    for (auto [formal, actual] : zip(callee.parameters, arguments))
      pass(*this, actual, inner, formal);
    inner.run();
    for (auto [formal, actual] : zip(callee.results, results))
      pass(inner, formal, *this, actual);
  }

  BasicBlock *returnBlock = nullptr;
  DenseMap<unsigned, BasicBlock *> blocks;
};

} // namespace

std::unique_ptr<KernelModel> kopt::buildModel(const PtxModule &module,
                                              const PtxFunction &kernel,
                                              bool withValues) {
  auto model = std::make_unique<KernelModel>();
  model->hasValues = withValues;
  ModelBuilder b(*model);
  FunctionWriter writer(b, module, kernel);
  std::optional<ThreadMemory> memory;
  if (withValues)
    writer.memory =
        &memory.emplace(ThreadMemory{{module, *model}, {b, *model}});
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
