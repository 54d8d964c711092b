//===- ModelBuilder.cpp - How a reader writes a kernel model --------------===//

#include "Model/ModelBuilder.h"

#include "llvm/ADT/StringSwitch.h"

using namespace kopt;
using namespace llvm;

ModelBuilder::ModelBuilder(KernelModel &model)
    : IRBuilder(model.context), model(model) {
  assert(model.function().empty() && "a model is written once");
  // The entry block is kept for variables.
  SetInsertPoint(addBlock());
  continueAt(addBlock());
}

BasicBlock *ModelBuilder::addBlock() {
  ++nodeCount;
  return BasicBlock::Create(model.context, "", model.kernel);
}

AllocaInst *ModelBuilder::addVariable(unsigned bits) {
  return new AllocaInst(
      getIntNTy(bits), 0, nullptr, Align(), "",
      model.kernel->getEntryBlock().getTerminator()->getIterator());
}

Value *ModelBuilder::read(AllocaInst *variable) {
  return CreateAlignedLoad(variable->getAllocatedType(), variable, Align());
}

void ModelBuilder::write(AllocaInst *variable, Value *value) {
  ++nodeCount;
  CreateAlignedStore(
      resize(value, variable->getAllocatedType()->getIntegerBitWidth()),
      variable, Align());
}

Value *ModelBuilder::resize(Value *value, unsigned bits, bool isSigned) {
  return CreateIntCast(value, getIntNTy(bits), isSigned);
}

Value *ModelBuilder::mark(Marker marker, unsigned bits,
                          ArrayRef<Value *> operands) {
  assert(bits >= 1 && bits <= 64 && "a value has at most 64 bits");
  ++nodeCount;
  FunctionCallee &callee = markersByBits[bits];
  if (!callee)
    callee = model.module.getOrInsertFunction(
        "marker" + std::to_string(bits),
        FunctionType::get(getIntNTy(bits), /*isVarArg=*/true));
  SmallVector<Value *> arguments{getInt32(marker.kind),
                                 getInt32(marker.detail)};
  append_range(arguments, operands);
  return CreateCall(callee, arguments);
}

unsigned ModelBuilder::numberOf(const Twine &name) {
  auto [entry, isNew] = nameNumbers.try_emplace(name.str(), model.names.size());
  if (isNew) {
    model.names.push_back(entry->first().str());
    model.meanings.emplace_back();
  }
  return entry->second;
}

static Meaning meaningOfRegister(StringRef name, size_t dimension) {
  if (dimension >= 3)
    return {StringSwitch<Meaning::Kind>(name)
                .Case("dynamic_smem_size", Meaning::DynamicSmemBytes)
                .Case("cluster_ctarank", Meaning::ClusterRank)
                .Case("cluster_nctarank", Meaning::ClusterVolume)
                .Default(Meaning::Opaque)};
  return {StringSwitch<Meaning::Kind>(name)
              .Case("cluster_ctaid", Meaning::BlockInCluster)
              .Case("cluster_nctaid", Meaning::ClusterSize)
              .Case("clusterid", Meaning::ClusterId)
              .Case("nclusterid", Meaning::ClusterCount)
              .Default(Meaning::Opaque),
          dimension};
}

Value *ModelBuilder::specialRegister(StringRef name, StringRef axis) {
  size_t dimension = axis.size() == 1 ? StringRef("xyz").find(axis) : 3;
  auto kind = StringSwitch<std::optional<Marker::Kind>>(name)
                  .Case("tid", Marker::ThreadId)
                  .Case("ntid", Marker::BlockSize)
                  .Case("ctaid", Marker::BlockId)
                  .Case("nctaid", Marker::GridSize)
                  .Default(std::nullopt);
  if (kind)
    return dimension < 3 ? mark({*kind, unsigned(dimension)}, 32) : nullptr;
  if (name == "laneid")
    return laneId();
  if (name.consume_front("lanemask_")) {
    Value *own = CreateShl(getInt32(1), laneId());
    Value *below = CreateSub(own, getInt32(1));
    Value *mask = name == "eq"                       ? own
                  : is_contained({"lt", "ge"}, name) ? below
                                                     : CreateOr(below, own);
    return name.starts_with("g") ? CreateNot(mask) : mask;
  }
  // Both can change after preemption. A warp's id is a hardware slot, and not
  // the thread id divided by 32.
  if (name == "warpid" || name == "smid")
    return varying(32, Scope::Warp);
  if (name.starts_with("clock") || name.starts_with("globaltimer") ||
      name.starts_with("pm"))
    return varying(64);
  if (name.contains("cluster") || name.contains("smem") ||
      name.starts_with("envreg") ||
      is_contained({"nwarpid", "nsmid", "gridid", "current_graph_exec"}, name))
    return explain(pure("%" + name + (axis.empty() ? "" : ".") + axis, 64),
                   meaningOfRegister(name, dimension));
  return nullptr;
}

Value *ModelBuilder::parameter(KernelParameter parameter) {
  unsigned bits = parameter.bits;
  auto [entry, isNew] = parameterNumbers.try_emplace(
      {parameter.position, parameter.offset, bits}, model.parameters.size());
  if (isNew)
    model.parameters.push_back(std::move(parameter));
  return mark({Marker::Parameter, entry->second}, bits);
}

Value *ModelBuilder::sharedVariable(const Twine &name) {
  return mark({Marker::SharedVariable, numberOf(name)}, 32);
}

Value *ModelBuilder::pure(const Twine &name, unsigned bits,
                          ArrayRef<Value *> operands) {
  return mark({Marker::Pure, numberOf(name)}, bits, operands);
}

Value *ModelBuilder::load(const Twine &name, unsigned bits,
                          ArrayRef<Value *> address, bool canBeStable) {
  unsigned number = numberOf(name);
  if (canBeStable)
    namesThatCanBeStable.insert(number);
  return mark({Marker::Load, number}, bits, address);
}

Value *ModelBuilder::explain(Value *named, Meaning meaning) {
  madeUnknownValue |= meaning.kind == Meaning::Opaque;
  model.meanings[Marker::of(named)->detail] = std::move(meaning);
  return named;
}

Value *ModelBuilder::varying(unsigned bits, Scope scope) {
  madeUnknownValue = true;
  return mark({Marker::Varying, unsigned(scope)}, bits);
}

std::pair<Value *, Value *> ModelBuilder::shuffle(StringRef mode, Value *value,
                                                  Value *lane, Value *clamp) {
  // The PTX ISA's rule for the source lane.
  lane = CreateAnd(resize(lane, 32), kWarpSize - 1);
  clamp = resize(clamp, 32);
  if (mode == "idx" && clamp == getInt32(kWarpSize - 1))
    return {mark({Marker::Shuffle, 0}, bitsOf(value), {value, lane}),
            getTrue()};
  Value *self = laneId();
  Value *segmentMask = CreateAnd(CreateLShr(clamp, 8), kWarpSize - 1);
  Value *withinSegment = CreateXor(segmentMask, kWarpSize - 1);
  Value *first = CreateAnd(self, segmentMask);
  Value *limit = CreateOr(first, CreateAnd(clamp, withinSegment));
  Value *source = mode == "up"     ? CreateSub(self, lane)
                  : mode == "down" ? CreateAdd(self, lane)
                  : mode == "bfly"
                      ? CreateXor(self, lane)
                      : CreateOr(first, CreateAnd(lane, withinSegment));
  Value *inRange = mode == "up" ? CreateICmpSGE(source, limit)
                                : CreateICmpSLE(source, limit);
  const auto *butterfly =
      mode == "bfly" ? dyn_cast<ConstantInt>(lane) : nullptr;
  return {mark({Marker::Shuffle,
                butterfly ? unsigned(butterfly->getZExtValue()) : 0},
               bitsOf(value), {value, CreateSelect(inRange, source, self)}),
          inRange};
}

Value *ModelBuilder::reduce(Reduction how, Value *value, Value *mask) {
  return mark({Marker::Reduce, unsigned(how)}, bitsOf(value),
              {value, resize(mask, 32)});
}

Input ModelBuilder::input(Value *value) {
  if (!value)
    return {};
  inputsOfNextEvent.push_back(value);
  return {uint16_t(inputsOfNextEvent.size() - 1)};
}

Value *ModelBuilder::addEvent(Event event, unsigned resultBits) {
  Value *result = mark({Marker::Event, unsigned(model.events.size())},
                       resultBits, std::exchange(inputsOfNextEvent, {}));
  if (model.events.emplace_back(std::move(event)).endsBlock())
    continueAt(addBlock());
  return result;
}

Value *ModelBuilder::resultOf(Value *event, unsigned index) {
  return index ? mark({Marker::Result, index}, bitsOf(event), event) : event;
}

unsigned ModelBuilder::addCall(InlinedCall call) {
  model.calls.push_back(call);
  return model.calls.size() - 1;
}

void ModelBuilder::addUnknown(SourceLocation location, const Twine &what) {
  addEvent({event::Unknown{what.str()}, std::move(location)});
}

void ModelBuilder::setIndex(Instruction *instruction, StringRef key,
                            size_t index) {
  instruction->setMetadata(
      key,
      MDNode::get(model.context, ConstantAsMetadata::get(getInt32(index))));
}

void ModelBuilder::locate(Instruction *branch, const SourceLocation &location) {
  setIndex(branch, KernelModel::kLocationKey, model.branchLocations.size());
  model.branchLocations.push_back(location);
}

void ModelBuilder::noteNarrow(Instruction *instruction, Event source) {
  setIndex(instruction, KernelModel::kNarrowKey, model.narrowSources.size());
  model.narrowSources.push_back(std::move(source));
}

void ModelBuilder::when(Value *condition, const SourceLocation &location,
                        function_ref<void()> body) {
  BasicBlock *inside = addBlock(), *after = addBlock();
  locate(CreateCondBr(resize(condition, 1), inside, after), location);
  SetInsertPoint(inside);
  body();
  continueAt(after);
}

void ModelBuilder::continueAt(BasicBlock *block) {
  CreateBr(block);
  SetInsertPoint(block);
}

void ModelBuilder::jump(BasicBlock *target, const SourceLocation &location) {
  Instruction *branch = CreateBr(target);
  // Only a real launch needs a location for a loop with no other branch.
  if (hasValues())
    locate(branch, location);
  SetInsertPoint(addBlock());
}

void ModelBuilder::exit() {
  CreateRetVoid();
  SetInsertPoint(addBlock());
}

void ModelBuilder::trap(SourceLocation location) {
  addEvent({event::Trap{}, std::move(location)});
  CreateUnreachable();
  SetInsertPoint(addBlock());
}

bool ModelBuilder::isTooLarge() const {
  constexpr uint64_t kMostNodes = 2'000'000;
  return nodeCount > kMostNodes;
}
