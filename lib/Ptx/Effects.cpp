//===- Effects.cpp - The event that a PTX instruction is ------------------===//

#include "Ptx/Effects.h"

#include "Ptx/Modifiers.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"

using namespace kopt;
using namespace llvm;

bool kopt::isPure(const PtxInstruction &instruction) {
  static const StringSet<> kPure = {
      "abs",          "add",   "and",      "bfe",        "bfi",      "bfind",
      "bmsk",         "brev",  "clz",      "cnot",       "copysign", "cos",
      "createpolicy", "cvt",   "cvta",     "div",        "dp2a",     "dp4a",
      "ex2",          "fma",   "fns",      "getctarank", "isspacep", "istypep",
      "lg2",          "lop3",  "mad",      "mad24",      "mapa",     "max",
      "min",          "mov",   "mul",      "mul24",      "neg",      "not",
      "or",           "popc",  "prmt",     "rcp",        "rem",      "rsqrt",
      "sad",          "selp",  "set",      "setp",       "shf",      "shl",
      "shr",          "sin",   "slct",     "sqrt",       "sub",      "szext",
      "tanh",         "testp", "vabsdiff", "vadd",       "vavrg",    "vmad",
      "vmax",         "vmin",  "vset",     "vshl",       "vshr",     "vsub",
      "xor"};
  StringRef name = instruction.mnemonic;
  return kPure.contains(name.starts_with("v") ? name.rtrim("24") : name) ||
         instruction.is("clusterlaunchcontrol.query_cancel");
}

bool kopt::hasResult(const PtxInstruction &instruction) {
  static const StringSet<> kOthers = {
      "activemask", "addc", "alloca",    "elect", "ld",   "ldu",       "madc",
      "match",      "mma",  "movmatrix", "redux", "shfl", "stacksave", "subc",
      "suld",       "suq",  "tex",       "tld4",  "txq",  "vote"};
  return isPure(instruction) || kOthers.contains(instruction.mnemonic) ||
         instruction.is("wmma.mma") || instruction.is("wmma.load") ||
         instruction.is("mbarrier.pending_count");
}

/// Control flow, hints, and fences that no proof asks about.
static bool isSilent(const PtxInstruction &instruction) {
  static const StringSet<> kSilent = {
      "applypriority", "bra",       "brx",          "call",
      "discard",       "exit",      "fence",        "griddepcontrol",
      "membar",        "nanosleep", "pmevent",      "prefetch",
      "prefetchu",     "ret",       "stackrestore", "trap"};
  return kSilent.contains(instruction.mnemonic) || hasResult(instruction) ||
         instruction.is("wgmma.fence") ||
         instruction.is("cp.async.bulk.prefetch");
}

static SmallVector<StringRef, 2>
stateSpacesOf(const PtxInstruction &instruction) {
  SmallVector<StringRef, 2> spaces;
  for (StringRef modifier : instruction.modifiers)
    if (StringRef space = modifier.split("::").first;
        is_contained({"global", "shared", "local", "const", "param"}, space))
      spaces.push_back(space);
  return spaces;
}

StringRef kopt::stateSpaceOf(const PtxInstruction &instruction) {
  SmallVector<StringRef, 2> spaces = stateSpacesOf(instruction);
  return spaces.empty() ? "" : spaces.front();
}

unsigned kopt::elementBitsOf(const PtxInstruction &instruction) {
  for (StringRef modifier : reverse(instruction.modifiers)) {
    StringRef digits = modifier.ltrim("bsuf");
    unsigned count = digits.consume_back("x2") ? 2 : 1, bits = 0;
    if (digits.size() < modifier.size() && to_integer(digits, bits, 10) &&
        bits % 8 == 0 && bits <= 1024)
      return bits * count;
  }
  return 0;
}

namespace {

class EffectReader {
public:
  explicit EffectReader(const PtxInstruction &instruction)
      : in(instruction), operands(instruction.operands) {}

  std::optional<PtxEffect> run() {
    StringRef name = in.mnemonic;
    bool hasEffect = true;
    if (name == "setmaxnreg")
      readRegisterChange();
    else if (name == "bar" || name == "barrier")
      readBarrier();
    else if (name == "mbarrier" && !hasResult(in))
      readMBarrier();
    else if (name == "cp" && !isSilent(in))
      readCopy();
    else if (name == "wgmma" && !isSilent(in))
      readWgmma();
    else if (name == "tcgen05")
      hasEffect = readTcgen05();
    else if (is_contained({"ld", "ldmatrix"}, name) || in.is("wmma.load"))
      hasEffect = readLoad();
    else if (is_contained({"st", "stmatrix", "atom", "red", "tensormap"},
                          name) ||
             in.is("wmma.store"))
      hasEffect = readStore();
    else
      hasEffect = readOther();
    if (!hasEffect)
      return std::nullopt;
    if (isMalformed || effect.event.kind == Event::Unknown) {
      effect = {{Event::Unknown}};
      effect.event.text = "'" + in.opcode() + "'";
      return effect;
    }
    readTraits();
    return effect;
  }

private:
  void become(Event::Kind kind, std::optional<AsyncQueue> queue = {}) {
    effect.event.kind = kind;
    effect.event.queue = queue;
  }

  /// Each takes the next operand.
  const PtxOperand *next() {
    isMalformed |= operands.empty();
    return operands.empty() ? nullptr : &operands.consume_front();
  }
  bool nextIs(PtxOperand::Kind kind) const {
    return !operands.empty() && operands.front().kind == kind;
  }
  void takeResult() { effect.result = next(); }
  void take(Operand operand) { effect.bindings.push_back({operand, next()}); }
  void takeIfAny(Operand operand) {
    if (!operands.empty())
      take(operand);
  }
  void give(Operand operand, uint64_t constant) {
    effect.bindings.push_back({operand, nullptr, constant});
  }

  void readTraits() {
    Event &event = effect.event;
    event.set(Trait::Cluster, in.has("shared::cluster"));
    event.set(Trait::Multicast, any_of(in.modifiers, [](StringRef modifier) {
                return modifier.starts_with("multicast");
              }));
    event.set(Trait::Pair, in.has("cta_group::2"));
    event.set(Trait::Relaxed, in.has("relaxed"));
    event.set(Trait::Parity, in.has("parity"));
    event.set(Trait::Drop, in.has("arrive_drop"));
    event.set(Trait::NoIncrement, in.has("noinc"));
    event.set(Trait::Tensor, in.has("tensor"));
    event.set(Trait::SourcesOnly, in.has("read"));
  }

  void readRegisterChange() {
    if (std::optional<RegisterChange> change = in.asRegisterChange()) {
      become(Event::RegisterChange);
      effect.event.change = *change;
    }
  }

  void readBarrier() {
    if (in.has("cluster"))
      return become(in.has("arrive") ? Event::ClusterArrive
                                     : Event::ClusterWait);
    if (in.has("warp")) {
      become(Event::WarpSync);
      return take(Operand::Mask);
    }
    become(in.has("arrive") ? Event::BarrierArrive : Event::BarrierSync);
    if (in.has("red")) {
      takeResult();
      operands = operands.drop_back(!operands.empty());
    }
    take(Operand::Id);
    takeIfAny(Operand::Threads);
  }

  void readMBarrier() {
    bool arrives = in.has("arrive") || in.has("arrive_drop");
    bool tests = in.has("try_wait") || in.has("test_wait");
    if (arrives || tests)
      takeResult();
    take(Operand::Barrier);
    effect.event.set(Trait::Generic, stateSpaceOf(in).empty());
    if (arrives) {
      become(Event::MBarrierArrive);
      takeIfAny(in.has("expect_tx") ? Operand::Bytes : Operand::Count);
    } else if (tests) {
      become(Event::MBarrierTest);
      take(Operand::Phase);
    } else if (in.has("init")) {
      become(Event::MBarrierInit);
      take(Operand::Count);
    } else if (in.has("inval")) {
      become(Event::MBarrierInvalidate);
    } else if (in.has("expect_tx") || in.has("complete_tx")) {
      become(in.has("expect_tx") ? Event::MBarrierExpect
                                 : Event::MBarrierComplete);
      take(Operand::Bytes);
    }
  }

  /// False unless it is a commit or a wait.
  bool readGroupOp(AsyncQueue queue) {
    if (in.has("commit_group")) {
      become(Event::GroupCommit, queue);
    } else if (in.has("wait_group")) {
      become(Event::GroupWait, queue);
      take(Operand::Count);
    } else if (in.has("wait_all")) {
      // With no count, it covers what has not been committed too.
      become(Event::GroupWait, queue);
    }
    return effect.event.kind != Event::Unknown;
  }

  void readCopy() {
    bool isBulk = in.has("bulk");
    AsyncQueue queue = isBulk ? AsyncQueue::Bulk : AsyncQueue::Copy;
    if (readGroupOp(queue))
      return;
    if (in.is("cp.async.mbarrier")) {
      become(Event::MBarrierArrive, queue);
      return take(Operand::Barrier);
    }
    SmallVector<StringRef, 2> spaces = stateSpacesOf(in);
    bool signals = in.has("mbarrier::complete_tx::bytes");
    if (spaces.size() != 2 || (isBulk && !signals && spaces[0] == "shared"))
      return;
    become(Event::AsyncCopy, signals ? std::nullopt : std::optional(queue));
    effect.event.set(Trait::AsyncProxy, isBulk);
    take(spaces[0] == "shared" ? Operand::Destination : Operand::Global);
    if (spaces[1] == "shared")
      take(Operand::Source);
    else if (in.has("tensor"))
      take(Operand::Map);
    else
      next();
    if (!in.has("tensor"))
      take(Operand::Bytes);
    if (signals)
      take(Operand::Barrier);
    if (!in.has("multicast::cluster"))
      return;
    // The offsets of the im2col modes come before the mask.
    if (nextIs(PtxOperand::List))
      next();
    take(Operand::Mask);
  }

  void readWgmma() {
    if (readGroupOp(AsyncQueue::Wgmma) || !in.isWgmma())
      return;
    become(Event::Mma, AsyncQueue::Wgmma);
    effect.event.set(Trait::AsyncProxy);
    takeResult();
    takeDescriptors();
    effect.event.matrices = shapeOfWgmma(in);
  }

  /// A stands in braces if it is in registers, and in brackets if it is in
  /// tensor memory.
  void takeDescriptors() {
    if (nextIs(PtxOperand::List))
      next();
    else
      take(nextIs(PtxOperand::Address) ? Operand::TmemSource : Operand::Source);
    take(Operand::SecondSource);
  }

  void readTmemTransfer(bool loads) {
    become(loads ? Event::TmemLoad : Event::TmemStore);
    if (loads)
      takeResult();
    take(Operand::Tmem);
    TmemShape shape = shapeOfTmemTransfer(in);
    // The reducing form has a second result, which is not understood.
    isMalformed |= in.has("red") || !shape.columns;
    give(Operand::Count, shape.columns);
    give(Operand::Lanes, shape.lanes);
    if (in.has("16x32bx2"))
      take(Operand::Width);
  }

  void readTmemCopy(bool shifts) {
    constexpr unsigned kShiftedColumns = 8;
    become(Event::TmemStore, AsyncQueue::Tcgen05);
    take(Operand::Tmem);
    if (shifts)
      return give(Operand::Count, kShiftedColumns);
    take(Operand::Source);
    effect.event.set(Trait::AsyncProxy);
    effect.event.matrices = shapeOfTmemCopy(in);
    give(Operand::Count, effect.event.matrices.depthBytes / 4);
  }

  void readTcgen05Mma() {
    become(Event::Mma, AsyncQueue::Tcgen05);
    effect.event.set(Trait::AsyncProxy);
    effect.event.set(Trait::WeightStationary, in.has("ws"));
    take(Operand::Tmem);
    takeDescriptors();
    if (in.has("sp"))
      take(Operand::Metadata);
    take(Operand::Shape);
    if (in.has("block_scale")) {
      take(Operand::Scales);
      take(Operand::SecondScales);
    }
    effect.event.matrices = shapeOfTcgen05Mma(in);
  }

  bool readTcgen05() {
    StringRef action =
        in.modifiers.empty() ? "" : in.modifiers.front().split("::").first;
    if (action == "alloc" || action == "dealloc") {
      become(action == "alloc" ? Event::TmemAlloc : Event::TmemDealloc);
      take(action == "alloc" ? Operand::Destination : Operand::Tmem);
      take(Operand::Count);
      // Its counts have other rules.
      isMalformed |= in.has("exclusive");
    } else if (action == "relinquish_alloc_permit") {
      become(Event::TmemRelinquish);
    } else if (action == "ld" || action == "st") {
      readTmemTransfer(action == "ld");
    } else if (action == "wait") {
      become(in.has("wait::ld") ? Event::TmemLoadWait : Event::TmemStoreWait);
    } else if (action == "cp" || action == "shift") {
      readTmemCopy(action == "shift");
    } else if (action == "mma") {
      readTcgen05Mma();
    } else if (action == "commit") {
      become(Event::MBarrierArrive, AsyncQueue::Tcgen05);
      take(Operand::Barrier);
      takeIfAny(Operand::Mask);
    }
    return action != "fence";
  }

  bool isStrong() const {
    return in.has("volatile") || in.has("relaxed") || in.has("acquire") ||
           in.has("release");
  }

  /// A wmma gives none, as its extent depends on its stride.
  void giveBytes(const PtxOperand *data) {
    constexpr uint64_t kMatrixRowBytes = 16;
    if (in.mnemonic.ends_with("matrix")) {
      give(Operand::Bytes, kMatrixRowBytes);
      give(Operand::Lanes, rowsMovedBy(in));
    } else if (data && elementBitsOf(in) && in.mnemonic != "wmma") {
      give(Operand::Bytes, elementBitsOf(in) / 8 * data->elements().size());
    }
  }

  bool readLoad() {
    StringRef space = stateSpaceOf(in);
    takeResult();
    if (space == "global" && isStrong()) {
      become(Event::GlobalAcquire);
      return true;
    }
    become(Event::SharedLoad);
    effect.event.set(Trait::Generic, space.empty());
    effect.event.set(Trait::Strong, isStrong());
    take(Operand::Source);
    giveBytes(effect.result);
    return space.empty() || space == "shared";
  }

  bool readStore() {
    constexpr uint64_t kTensorMapBytes = 128;
    StringRef space = stateSpaceOf(in);
    bool isAtomic = in.is("atom") || in.is("red");
    if (in.is("atom"))
      takeResult();
    if (isAtomic)
      effect.event.atomic = atomicOpOf(in);
    if (space == "global") {
      become(Event::GlobalWrite);
      take(Operand::Global);
      if (in.is("tensormap.cp_fenceproxy")) {
        take(Operand::Source);
      } else if (isAtomic && !operands.empty()) {
        giveBytes(&operands.front());
        take(Operand::Value);
      }
      return true;
    }
    become(isAtomic ? Event::SharedAtomic : Event::SharedStore);
    effect.event.set(Trait::Generic, space.empty());
    effect.event.set(Trait::Strong, isStrong());
    take(Operand::Destination);
    if (in.is("st.bulk")) {
      take(Operand::Bytes);
    } else if (in.is("tensormap")) {
      give(Operand::Bytes, kTensorMapBytes);
      effect.event.mapField = mapFieldOf(in);
      if (operands.size() > 1)
        take(Operand::Id);
      take(Operand::Count);
    } else {
      const PtxOperand *data = next();
      giveBytes(data);
      if (data && (in.is("st") || isAtomic))
        effect.bindings.push_back({Operand::Value, data});
      if (in.has("async"))
        takeIfAny(Operand::Barrier);
    }
    return space.empty() || space == "shared";
  }

  bool readOther() {
    constexpr uint64_t kResponseBytes = 16;
    if (in.is("fence.proxy.async")) {
      become(Event::ProxyFence);
      return !in.has("global");
    }
    if (in.is("clusterlaunchcontrol.try_cancel")) {
      become(Event::AsyncCopy);
      effect.event.set(Trait::LaunchControl);
      take(Operand::Destination);
      give(Operand::Bytes, kResponseBytes);
      take(Operand::Barrier);
    } else if (in.is("multimem.ld_reduce")) {
      become(Event::GlobalAcquire);
      takeResult();
    } else if (is_contained({"multimem", "sust", "sured"}, in.mnemonic)) {
      become(Event::GlobalWrite);
      take(Operand::Global);
    } else if (in.is("brkpt")) {
      become(Event::Wait);
    }
    return !isSilent(in);
  }

  const PtxInstruction &in;
  ArrayRef<PtxOperand> operands;
  PtxEffect effect;
  bool isMalformed = false;
};

} // namespace

std::optional<PtxEffect> kopt::effectOf(const PtxInstruction &instruction) {
  return EffectReader(instruction).run();
}
