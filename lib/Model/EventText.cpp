//===- EventText.cpp - An event as `--emit model` shows it ----------------===//

#include "Model/EventText.h"

using namespace kopt;
using namespace kopt::event;
using namespace llvm;

namespace {

struct EventFormatter {
  function_ref<std::string(Input)> formatInput;
  SmallVector<std::string> words;

  void word(const Twine &text) { words.push_back(text.str()); }
  void flag(StringRef name, bool holds) {
    if (holds)
      word(name);
  }
  void number(StringRef name, unsigned value) {
    word(name + "=" + Twine(value));
  }
  void field(StringRef name, Input input) {
    if (input)
      word(name + "=" + formatInput(input));
  }
  void field(StringRef name, SharedPointer pointer) {
    field(name, pointer.address);
    flag("(cluster)", pointer && pointer.window == Window::Cluster);
    flag("(generic)", pointer && pointer.window == Window::Generic);
  }
  void fields(StringRef name, ArrayRef<Input> inputs) {
    for (Input input : inputs)
      field(name, input);
  }
  void queue(AsyncQueue queue) {
    constexpr StringLiteral kNames[] = {"copy", "bulk", "wgmma", "tcgen05"};
    word("queue=" + kNames[size_t(queue)]);
  }
  void access(const Access &access) {
    field("at", access.at);
    number("bytes", access.bytes());
    if (access.matrixRows)
      number("rows", access.matrixRows);
    flag("strong", access.isStrong);
  }

  void operator()(const SetRegisters &e) { word(e.change.str()); }
  void operator()(const NamedBarrier &e) {
    words.front() += e.waits ? ".sync" : ".arrive";
    field("id", e.id);
    field("threads", e.threads);
    field("predicate", e.predicate);
  }
  void operator()(const ClusterArrive &e) { flag("relaxed", e.isRelaxed); }
  void operator()(const ClusterWait &e) {
    flag("follows_release", e.followsRelease);
  }
  void operator()(const WarpSync &e) { field("mask", e.mask); }
  void operator()(const WarpExchange &e) { field("mask", e.mask); }
  void operator()(const MBarrierInit &e) {
    field("barrier", e.barrier);
    field("count", e.count);
  }
  void operator()(const MBarrierInvalidate &e) { field("barrier", e.barrier); }
  void operator()(const MBarrierArrive &e) {
    if (e.after)
      queue(*e.after);
    field("barrier", e.barrier);
    field("count", e.count);
    field("bytes", e.bytes);
    field("mask", e.mask);
    flag("relaxed", e.isRelaxed);
    flag("drop", e.drops);
    flag("holds_open", !e.counts);
  }
  void operator()(const MBarrierBytes &e) {
    field("barrier", e.barrier);
    field(e.completes ? "complete" : "expect", e.bytes);
  }
  void operator()(const MBarrierTest &e) {
    field("barrier", e.barrier);
    field("phase", e.phase);
    flag("relaxed", e.isRelaxed);
  }
  void operator()(const MemoryLoad &e) { access(e); }
  void operator()(const MemoryStore &e) {
    access(e);
    field("barrier", e.barrier);
    fields("value", e.values);
  }
  void operator()(const MemoryAtomic &e) {
    access(e);
    field("barrier", e.barrier);
    fields("value", e.values);
  }
  void operator()(const SharedFill &e) {
    field("at", e.at);
    field("bytes", e.bytes);
  }
  void operator()(const FragmentAccess &e) {
    field(e.writes ? "to" : "from", e.at);
    number("rows", e.rows);
    field("stride", e.stride);
  }
  void operator()(const GlobalWrite &e) {
    field("at", e.address);
    flag("atomic", e.atomic.has_value());
  }
  void operator()(const ThreadCopy &e) {
    field("to", e.to);
    number("bytes", e.bytes);
    field("source_bytes", e.sourceBytes);
  }
  void operator()(const BulkCopy &e) {
    field("to", e.to);
    field("from", e.from);
    field(e.mode == BulkCopy::Plain ? "global" : "map", e.global);
    fields("coordinate", e.coordinates);
    field("bytes", e.bytes);
    field("barrier", e.barrier);
    field("mask", e.mask);
    flag("reduces", e.reduces);
    flag("pair", e.isPair);
  }
  void operator()(const MapEdit &e) {
    field("at", e.inShared);
    field("global", e.inGlobal);
    field("dimension", e.dimension);
    field("value", e.value);
  }
  void operator()(const MapPublish &e) {
    field("to", e.to);
    field("from", e.from);
  }
  void operator()(const TryCancel &e) {
    field("to", e.to);
    field("barrier", e.barrier);
    flag("multicast", e.isMulticast);
  }
  void operator()(const GroupCommit &e) { queue(e.queue); }
  void operator()(const GroupWait &e) {
    queue(e.queue);
    if (e.pending)
      number("pending", *e.pending);
  }
  void operator()(const ProxyFence &e) {
    flag("release", e.half == ProxyFence::Release);
    flag("acquire", e.half == ProxyFence::Acquire);
    flag("own_block", !e.coversPeers);
    flag("loads", !e.coversStores);
  }
  void operator()(const MapFence &e) { field("map", e.map); }
  void operator()(const MemoryFence &e) {
    flag("release", e.releases);
    flag("acquire", e.acquires);
    flag("own_block", !e.coversPeers);
  }
  void operator()(const Wgmma &e) {
    field("a", e.a);
    field("b", e.b);
  }
  void operator()(const TmemMma &e) {
    field("accumulator", e.accumulator);
    field("a", e.a);
    field("a_in_tmem", e.aInTmem);
    field("b", e.b);
    field("instruction", e.instruction);
    field("metadata", e.metadata);
    field("a_scales", e.aScales);
    field("b_scales", e.bScales);
    flag("pair", e.isPair);
  }
  void operator()(const TmemCopy &e) {
    field("to", e.to);
    field("source", e.source);
    number("columns", e.columns);
  }
  void operator()(const TmemAlloc &e) {
    field("slot", e.slot);
    field("columns", e.columns);
    flag("pair", e.isPair);
  }
  void operator()(const TmemDealloc &e) {
    field("at", e.address);
    field("columns", e.columns);
    flag("pair", e.isPair);
  }
  void operator()(const TmemTransfer &e) {
    field(e.writes ? "to" : "from", e.address);
    number("lanes", e.lanes);
    number("columns", e.columns);
  }
  void operator()(const TmemWait &e) {
    word(e.isForStores ? "stores" : "loads");
  }
  void operator()(const Require &e) { field("condition", e.condition); }
  void operator()(const SameInBlocks &e) {
    field("value", e.value);
    field("mask", e.mask);
  }
  void operator()(const Unknown &e) { word("(" + e.what + ")"); }
  /// The other kinds print only their name.
  template <typename Kind>
  void operator()(const Kind &) {}
};

} // namespace

std::string kopt::formatEvent(const Event &event,
                              function_ref<std::string(Input)> formatInput) {
  static constexpr StringLiteral kNames[] = {
#define EVENT(type, name) name,
#include "Model/Events.def"
      "unknown"};
  EventFormatter formatter{formatInput, {kNames[event.kind.index()].str()}};
  std::visit(formatter, event.kind);
  return join(formatter.words, " ");
}
