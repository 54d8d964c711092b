//===- ThreadStack.cpp - A thread's local memory, in a model with values --===//

#include "Ptx/ThreadStack.h"

using namespace kopt;
using namespace llvm;

static constexpr uint64_t kSavedBytes = sizeof(uint64_t);

ThreadStack::ThreadStack(ModelBuilder &b, KernelModel &model)
    : b(b), model(model), topVariable(b.addVariable(64)) {
  popTo(b.getInt64(0));
}

Value *ThreadStack::push(Value *bytes, unsigned alignment) {
  Value *offset = b.CreateAnd(b.CreateAdd(top(), b.getInt64(alignment - 1)),
                              -uint64_t(alignment));
  popTo(b.CreateAdd(offset, b.resize(bytes, 64)));
  return offset;
}

void ThreadStack::noteGrowth(int64_t bytes) {
  // A frame that follows another may need padding.
  constexpr int64_t kMostPadding = 128;
  bool isFirst = bytes > 0 ? !depthInBytes : depthInBytes + bytes == 0;
  depthInBytes += bytes + (isFirst     ? 0
                           : bytes > 0 ? kMostPadding
                                       : -kMostPadding);
  model.localBytes =
      std::min(std::max(model.localBytes, depthInBytes), kMostLocalBytes);
}

Value *ThreadStack::genericAddressOf(Value *offset) {
  return b.CreateAdd(b.resize(offset, 64),
                     b.getInt64(kLocalWindow << kWindowShift));
}

event::Access ThreadStack::accessAt(Value *offset, unsigned bytes) {
  return {{b.input(genericAddressOf(offset)), Window::Global}, bytes};
}

void ThreadStack::store(Event prototype, Value *offset, Value *value) {
  event::Access access = accessAt(offset, ModelBuilder::bitsOf(value) / 8);
  prototype.kind = event::MemoryStore{access, {b.input(value)}};
  b.addEvent(std::move(prototype));
}

void ThreadStack::save(const Event &prototype,
                       ArrayRef<AllocaInst *> variables) {
  noteUnbounded();
  // The old top comes last, since `push` may have skipped some bytes.
  Value *oldTop = top();
  Value *first =
      push(b.getInt64((variables.size() + 1) * kSavedBytes), kSavedBytes);
  for (auto [index, variable] : enumerate(variables))
    store(prototype, b.CreateAdd(first, b.getInt64(index * kSavedBytes)),
          b.resize(b.read(variable), 64));
  store(prototype,
        b.CreateAdd(first, b.getInt64(variables.size() * kSavedBytes)), oldTop);
}

void ThreadStack::restore(const Event &prototype,
                          ArrayRef<AllocaInst *> variables) {
  Value *first =
      b.CreateSub(top(), b.getInt64((variables.size() + 1) * kSavedBytes));
  for (auto [index, variable] :
       enumerate(concat<AllocaInst *const>(variables, ArrayRef(topVariable)))) {
    Event load = prototype;
    load.kind = event::MemoryLoad{accessAt(
        b.CreateAdd(first, b.getInt64(index * kSavedBytes)), kSavedBytes)};
    b.write(variable, b.addEvent(std::move(load), 64));
  }
}
