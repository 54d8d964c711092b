//===- ReadAccesses.cpp - The events of loads, stores and copies ----------===//

#include "Ptx/EffectReader.h"
#include "Ptx/FloatMeanings.h"

using namespace kopt;
using namespace kopt::event;
using namespace llvm;

/// Splits what the instruction moves evenly among the registers of `data`.
static Access accessOf(EffectReader &r, SharedPointer at,
                       const PtxOperand &data) {
  constexpr unsigned kMatrixRowBytes = 16;
  if (r.in.mnemonic.ends_with("matrix")) {
    unsigned matrices = r.has("x4") ? 4 : r.has("x2") ? 2 : 1;
    r.lacksValues = !r.has("b16");
    return {at,
            kMatrixRowBytes,
            1,
            matrices * (r.has("m16n16") ? 16 : 8),
            /*isStrong=*/false,
            r.has("trans")};
  }
  unsigned vector = r.has("v8") ? 8 : r.has("v4") ? 4 : r.has("v2") ? 2 : 1;
  unsigned bytes = elementBitsOf(r.in) / 8 * vector;
  unsigned elements = std::max<size_t>(data.elements().size(), 1);
  r.isMalformed |= !bytes || bytes % elements;
  Access access{at, bytes / elements, elements};
  access.scope = r.scope();
  access.releases = r.has("release") || r.has("acq_rel");
  access.acquires = r.has("acquire") || r.has("acq_rel");
  access.isStrong = r.has("volatile") || r.has("relaxed") || access.releases ||
                    access.acquires;
  return access;
}

static NumberType lastTypeOf(const EffectReader &r) {
  SmallVector<PackedType, 4> types = typesOf(r.in);
  return types.empty() ? NumberType::U64 : types.back().type;
}

static AtomicOp atomicOpOf(const EffectReader &r) {
  if (r.has("exch") || r.has("cas"))
    return r.has("cas") ? AtomicOp::CompareAndSwap : AtomicOp::Exchange;
  bool isSigned = r.has("s32") || r.has("s64");
  if (any_of(typesOf(r.in),
             [](PackedType next) { return formatOf(next.type).isFloat(); }))
    return r.has("min")   ? AtomicOp::FloatMin
           : r.has("max") ? AtomicOp::FloatMax
                          : AtomicOp::FloatAdd;
  return r.has("inc")   ? AtomicOp::Increment
         : r.has("dec") ? AtomicOp::Decrement
         : r.has("and") ? AtomicOp::And
         : r.has("or")  ? AtomicOp::Or
         : r.has("xor") ? AtomicOp::Xor
         : r.has("min") ? (isSigned ? AtomicOp::SMin : AtomicOp::UMin)
         : r.has("max") ? (isSigned ? AtomicOp::SMax : AtomicOp::UMax)
                        : AtomicOp::Add;
}

EventKind kopt::readMemoryLoad(EffectReader &r) {
  const PtxOperand &data = r.takeResult();
  return MemoryLoad{accessOf(r, r.takePointer(), data)};
}

EventKind kopt::readMemoryStore(EffectReader &r) {
  SharedPointer at = r.takePointer();
  const PtxOperand &data = r.next();
  MemoryStore store{accessOf(r, at, data), r.bindEach(data)};
  if (r.has("mbarrier::complete_tx::bytes"))
    store.barrier = r.takePointer();
  return store;
}

EventKind kopt::readMemoryAtomic(EffectReader &r) {
  if (r.in.is("atom"))
    r.takeResult();
  SharedPointer at = r.takePointer();
  const PtxOperand &data = r.next();
  MemoryAtomic atomic{accessOf(r, at, data), atomicOpOf(r), r.bindEach(data)};
  if (r.has("cas"))
    atomic.values.append(r.bindEach(r.next()));
  if (r.has("mbarrier::complete_tx::bytes"))
    atomic.barrier = r.takePointer();
  atomic.type = lastTypeOf(r);
  return atomic;
}

EventKind kopt::readSharedFill(EffectReader &r) {
  return SharedFill{r.takePointer(), r.take()};
}

EventKind kopt::readTextureFetch(EffectReader &r) {
  r.isMalformed |=
      r.takeResult().elements().size() != 4 || r.operandsLeft() != 1;
  ArrayRef<PtxOperand> parts = r.next().parts;
  SmallVector<PackedType, 4> types = typesOf(r.in);
  r.lacksValues = parts.size() != 2 || types.size() != 2 ||
                  types[1].type != NumberType::S32 ||
                  formatOf(types[0].type).bits != 32 ||
                  parts[1].elements().empty();
  if (r.lacksValues)
    return Unknown{};
  return TextureFetch{r.bind(parts[0]), r.bind(parts[1].elements().front())};
}

EventKind kopt::readGlobalWrite(EffectReader &r) {
  if (r.in.is("atom"))
    r.takeResult();
  GlobalWrite write{r.take(), elementBitsOf(r.in) / 8};
  if (!r.in.is("st"))
    write.atomic = atomicOpOf(r);
  if (write.atomic || write.elementBytes == sizeof(uint64_t))
    write.values = r.bindEach(r.next());
  if (r.has("cas"))
    write.values.append(r.bindEach(r.next()));
  return write;
}

EventKind kopt::readOpaqueWrite(EffectReader &r) {
  return GlobalWrite{r.take()};
}

EventKind kopt::readGlobalAcquire(EffectReader &r) {
  r.takeResult();
  return GlobalAcquire{};
}

static AsyncQueue queueOf(const EffectReader &r) {
  return r.in.is("wgmma") ? AsyncQueue::Wgmma
         : r.has("bulk")  ? AsyncQueue::Bulk
                          : AsyncQueue::Copy;
}

EventKind kopt::readGroupCommit(EffectReader &r) {
  return GroupCommit{queueOf(r)};
}

EventKind kopt::readGroupWait(EffectReader &r) {
  return GroupWait{queueOf(r),
                   r.has("wait_all") ? std::nullopt
                                     : std::optional(r.takeConstant()),
                   r.has("read")};
}

EventKind kopt::readThreadCopy(EffectReader &r) {
  ThreadCopy copy{r.takePointer()};
  copy.from = r.takeData();
  copy.bytes = r.takeConstant();
  // A predicate in this position reads as 0 or 1, which is a legal size too.
  copy.sourceBytes =
      r.takeIf(r.operandsLeft() > size_t(r.has("L2::cache_hint")));
  return copy;
}

static BulkCopy::Mode modeOf(const EffectReader &r) {
  if (any_of(r.in.modifiers,
             [](StringRef word) { return word.starts_with("im2col"); }))
    return BulkCopy::Im2col;
  if (r.has("tile::gather4") || r.has("tile::scatter4"))
    return BulkCopy::FourRows;
  return r.has("tensor") ? BulkCopy::Tile : BulkCopy::Plain;
}

EventKind kopt::readBulkCopy(EffectReader &r) {
  BulkCopy copy{modeOf(r)};
  copy.reduces = r.has("reduce");
  copy.op = atomicOpOf(r);
  copy.type = lastTypeOf(r);
  r.lacksValues = copy.mode == BulkCopy::Im2col || r.in.is("multimem") ||
                  r.has("cp_mask") || r.has("ignore_oob");
  copy.isPair = r.has("cta_group::2");
  // The first state space is that of the destination.
  SmallVector<StringRef, 2> spaces;
  copy_if(r.in.modifiers, std::back_inserter(spaces), [](StringRef word) {
    return word == "global" || word.starts_with("shared");
  });
  r.isMalformed |= spaces.size() != 2;
  for (auto [space, pointer] : zip(spaces, std::array{&copy.to, &copy.from})) {
    const PtxOperand &address = r.next();
    if (space != "global") {
      *pointer = {r.bind(address), space == "shared::cluster"
                                       ? Window::Cluster
                                       : Window::OwnBlock};
      continue;
    }
    copy.global = r.bind(address);
    if (address.parts.size() > 1)
      copy.coordinates = r.bindEach(address.parts[1]);
  }
  copy.bytes = r.takeIf(copy.mode == BulkCopy::Plain);
  if (r.has("ignore_oob")) {
    r.next();
    r.next();
  }
  bool signals = r.has("mbarrier::complete_tx::bytes");
  r.isMalformed |= signals != bool(copy.to);
  if (signals)
    copy.barrier = {r.take(), copy.isPair ? Window::Cluster : copy.to.window};
  // The offsets of the im2col modes come before the mask.
  if (r.nextIs(PtxOperand::List))
    r.next();
  copy.mask =
      r.takeIf(r.has("multicast::cluster") || r.has("multicast::cluster::32b"));
  return copy;
}

EventKind kopt::readMapEdit(EffectReader &r) {
  MapEdit edit;
  if (r.has("global"))
    edit.inGlobal = r.take();
  else
    edit.inShared = r.takePointer();
  // In the order of the fields.
  constexpr StringLiteral kNames[] = {"rank",           "elemtype",
                                      "box_dim",        "element_stride",
                                      "global_address", "global_dim",
                                      "global_stride",  "interleave_layout",
                                      "swizzle_mode",   "swizzle_atomicity",
                                      "fill_mode"};
  const StringLiteral *name =
      find_if(kNames, [&](StringRef next) { return r.has(next); });
  r.isMalformed |= name == std::end(kNames);
  edit.field = r.isMalformed ? MapEdit::Rank : MapEdit::Field(name - kNames);
  edit.dimension = r.takeIf(r.operandsLeft() > 1);
  edit.value = r.take();
  return edit;
}

EventKind kopt::readMapPublish(EffectReader &r) {
  return MapPublish{r.take(), {r.take()}};
}

EventKind kopt::readTryCancel(EffectReader &r) {
  return TryCancel{r.takePointer(), r.takePointer(),
                   r.has("multicast::cluster::all")};
}
