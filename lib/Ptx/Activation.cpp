//===- Activation.cpp - One call of a function, and its own calls ---------===//

#include "Ptx/Activation.h"

#include "Ptx/Instructions.h"

#include "llvm/ADT/SmallVectorExtras.h"

using namespace kopt;
using namespace llvm;

void Activation::writeEntry() {
  b.write(returnSite = b.addVariable(32), b.getInt32(0));
  b.continueAt(entryBlock = b.addBlock());
  enterFrame({event::Unknown{}, module.locationOf(function)});
}

void Activation::writeReturn() {
  leaveFrame();
  for (auto [index, block] : enumerate(recursiveReturns))
    b.when(b.CreateICmpEQ(b.read(returnSite), b.getInt32(index + 1)),
           module.locationOf(function), [&, block = block] { b.jump(block); });
}

SourceLocation Activation::here() const {
  return assemblyLocation ? *assemblyLocation : module.locationOf(*current);
}

Event Activation::eventHere(EventKind kind, StringRef opcode) const {
  return {std::move(kind), here(), current->begin, call, opcode};
}

Activation *Activation::activationOf(const PtxFunction *callee) {
  Activation *frame = this;
  while (frame && &frame->function != callee)
    frame = frame->caller;
  return frame;
}

size_t Activation::depth() const { return caller ? caller->depth() + 1 : 1; }

void Activation::writeRecursion(Activation &callee, Operands results,
                                Operands arguments) {
  SmallVector<AllocaInst *> saved;
  for (Activation *frame = this; frame != callee.caller;
       frame = frame->caller) {
    append_range(saved, frame->allVariables());
    saved.push_back(frame->returnSite);
  }
  Event prototype = eventHere(event::Unknown{}, "call");
  memory->stack.save(prototype, saved);
  auto words = map_to_vector(
      arguments, [&](const PtxOperand &actual) { return readWords(actual); });
  for (auto [formal, own] : zip(callee.function.parameters, words))
    callee.writeWords(formal, own);
  BasicBlock *after = callee.recursiveReturns.emplace_back(b.addBlock());
  b.write(callee.returnSite, b.getInt32(callee.recursiveReturns.size()));
  b.jump(callee.entryBlock, here());

  b.continueAt(after);
  words = map_to_vector(callee.function.results, [&](const PtxOperand &formal) {
    return callee.readWords(formal);
  });
  memory->stack.restore(prototype, saved);
  for (auto [actual, own] : zip(results, words))
    writeWords(actual, own);
}

bool Activation::writeCallOf(const PtxFunction &callee, Operands results,
                             Operands arguments) {
  Activation *active = activationOf(&callee);
  if (b.isTooLarge() || (active ? !memory : depth() > kDeepestCall))
    return false;
  if (active) {
    writeRecursion(*active, results, arguments);
    return true;
  }
  inlineCall(callee, results, arguments);
  return true;
}

void Activation::writeIndirectCall(const PtxOperand &pointer, Operands results,
                                   Operands arguments) {
  Value *address = read(pointer, 64);
  BasicBlock *after = b.addBlock();
  for (const PtxFunction *callee : memory->data.indirectCallees())
    if (!callee->isKernel && callee->parameters.size() == arguments.size() &&
        callee->results.size() == results.size())
      b.when(b.CreateICmpEQ(address, b.getInt64(*memory->data.addressOfFunction(
                                         callee->name))),
             here(), [&] {
               if (writeCallOf(*callee, results, arguments))
                 b.jump(after);
             });
  b.addUnknown(here(), "this indirect call, whose pointer matches no function "
                       "that kopt can call");
  b.continueAt(after);
}

void Activation::writeSystemCall(bool isAssert, Operands results,
                                 Operands arguments) {
  event::SystemCall system{isAssert};
  for (const PtxOperand &argument : arguments) {
    SmallVector<Value *> words = readWords(argument);
    words.resize(2, b.getInt32(0));
    Value *high = b.CreateShl(b.resize(words[1], 64), 32);
    system.arguments.push_back(
        b.input(b.CreateOr(high, b.resize(words[0], 64))));
  }
  Value *result = b.addEvent(eventHere(std::move(system), "call"), 32);
  for (const PtxOperand &own : results)
    writeWords(own, result);
}

void Activation::writeCall() {
  Operands operands = current->operands, results, arguments;
  size_t position = current->calleePosition();
  if (position)
    results = operands.front().parts;
  if (position + 1 < operands.size())
    arguments = operands[position + 1].parts;
  StringRef name = current->callee();
  if (memory && position < operands.size() &&
      operands[position].kind == PtxOperand::Register)
    return writeIndirectCall(operands[position], results, arguments);
  if (const PtxFunction *callee = module.findFunction(name);
      callee && writeCallOf(*callee, results, arguments))
    return;

  bool isAssert = name == "__assertfail";
  if (memory ? !isAssert && name != "vprintf" : !isSystemCall(name))
    b.addUnknown(here(), "the call of '" + name + "'");
  else if (memory)
    writeSystemCall(isAssert, results, arguments);
  else
    b.addEvent({event::SystemCall{}, here()});
  if (isAssert)
    b.trap(here());
  for (const PtxOperand &result :
       results.take_front(memory ? 0 : results.size())) {
    forget(result);
    if (result.variable)
      for (auto [word, variable] : parameterWords[result.variable])
        b.write(variable, b.varying(32));
  }
}
